//! An optimistic pass of your own, which finds loop parameters that are always even.
//! Run it with `cargo run --example optimistic_pass`.
//!
//! It guesses that a parameter that starts even stays so, and folds `x % 2` on that belief. A `repeat`
//! that gives it another value refutes the guess, and the rewriter goes back to the start of the loop.
//! Below, `a` is even only because the branch that would spoil it never runs, and that branch never
//! runs only because `a` is even.

use std::collections::HashSet;

use kerf::ir::{FunctionId, InstId, Op, Value};
use kerf::pipeline::{
    Action, Checkpoint, Context, Hooks, Node, PassInfo, PassManager, Rewrite, Rewriter, Settings, Snapshot,
};
use kerf::{Language, LineIndex};

#[derive(Default)]
struct Even {
    /// The parameters believed to be even, and where to go back to if not. A rollback shortens this.
    guesses: Vec<(Value, Checkpoint)>,
    /// Loops of the old code, and their parameters that turned out odd. A rollback leaves this alone.
    lessons: HashSet<(Option<(FunctionId, InstId)>, usize)>,
}

impl Even {
    fn is_even(&self, rewriter: &Rewriter, value: Value) -> bool {
        let is_given = |value: Value| {
            rewriter.module.as_int(value).is_some_and(|number| number % 2 == 0)
                || self.guesses.iter().any(|guess| guess.0 == value)
        };
        match rewriter.function.computed(value) {
            Some((Op::Add | Op::Sub, &[a, b])) => is_given(a) && is_given(b),
            _ => is_given(value),
        }
    }
}

impl Hooks for Even {
    fn name(&self) -> &'static str {
        "even"
    }

    fn prepare(&mut self, _: &mut Rewriter) {
        *self = Even::default();
    }

    fn enter(&mut self, rewriter: &mut Rewriter, construct: InstId) {
        let checkpoint = rewriter.checkpoint();
        for position in 0..rewriter.function.carried(construct).len() {
            let param = rewriter.function.carried(construct)[position];
            let starts_even = self.is_even(rewriter, rewriter.function[construct].inits()[position]);
            if starts_even && !self.lessons.contains(&(checkpoint.place, position)) {
                rewriter.guess(|code| format!("{} is even", code.describe(param)));
                self.guesses.push((param, checkpoint));
            }
        }
    }

    fn rewrite(&mut self, rewriter: &mut Rewriter, node: &mut Node) -> Rewrite {
        match (node.op, &node.args[..], node.ty) {
            (Op::Rem, &[x, two], Some(ty)) if rewriter.module.as_int(two) == Some(2) && self.is_even(rewriter, x) => {
                Rewrite::Value(rewriter.module.zero(ty))
            }
            _ => Rewrite::Keep,
        }
    }

    fn analyze(&mut self, rewriter: &mut Rewriter, inst: InstId) {
        let Op::Repeat(construct) = rewriter.function[inst].op else { return };
        for (position, next) in rewriter.function[inst].args.clone().into_iter().enumerate() {
            let param = rewriter.function.carried(construct)[position];
            if let Some(&(_, checkpoint)) = self.guesses.iter().find(|guess| guess.0 == param)
                && !self.is_even(rewriter, next)
            {
                self.lessons.insert((checkpoint.place, position));
                rewriter.refute(checkpoint, |code| format!("{} may be odd", code.describe(param)));
            }
        }
    }

    fn snapshot(&self) -> Option<Snapshot> {
        Some(Box::new(self.guesses.len()))
    }

    fn restore(&mut self, _: &mut Rewriter, snapshot: Snapshot) {
        self.guesses.truncate(*snapshot.downcast().expect("this pass made the snapshot"));
    }
}

const SOURCE: &str = "
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(1)
fn main() {
  var a = 0u;
  for (var k = 0u; k < data[0]; k++) {
    if a % 2u == 1u { a = 7u; }
    a += 2u;
    data[1] += k % 2u;
  }
  data[2] = a;
}";

fn main() -> kerf::Result<()> {
    let mut registry = kerf::passes::registry();
    registry
        .passes
        .push(PassInfo::new("even", "Folds the parity of even values.", |_| Action::rewrite(Even::default())));

    let mut manager = PassManager::new(registry);
    manager.add("ssa,combine(even,fold),dce")?;
    let mut module = Language::Wgsl.read(SOURCE)?;
    let steps = manager.run(&mut module, &mut Context::new(Settings { remarks: true, ..Settings::default() }))?;
    for remark in steps.iter().flat_map(|step| &step.remarks).filter(|remark| remark.pass != "ssa") {
        eprintln!("{:?}: {}", remark.kind, remark.text(&LineIndex::new(SOURCE)));
    }

    let output = Language::Wgsl.write(&module).text;
    assert!(!output.contains("7u") && output.contains("k % 2u"));
    print!("{output}");
    Ok(())
}

#[test]
fn runs_and_gives_what_it_claims() {
    main().unwrap();
}
