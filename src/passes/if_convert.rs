//! Replaces a short branch that only chooses values with `select`.
//!
//! ```text
//! %y = if %c { exit (mul %x, 2f) } else { exit %x }      =>      %y = select %x, (mul %x, 2f), %c
//! ```
//!
//! Both arms then always run, so all that is in them must be safe to run unasked, and cheap. Nested
//! branches go too, and so do the early exits that inlining leaves. Linear.

use super::fold::{part, with_fold};
use crate::analysis::{Jumps, is_speculable};
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo =
    PassInfo::new("if-convert", "Turns short branches that only choose values into `select`.", |options| {
        with_fold(options, IfConvert { budget: options.number("budget") as usize })
    })
    .options(&[OptionInfo::number(
        "budget",
        6,
        (0, 256),
        "The most instructions, in both arms together, to run unasked.",
    )]);

struct IfConvert {
    budget: usize,
}

/// How many `select`s choose a value of `ty`. A struct takes them member by member.
fn selects(module: &Module, ty: Type) -> Option<usize> {
    match module.types.as_struct(ty) {
        Some(declared) => declared.members.iter().map(|member| selects(module, member.ty)).sum(),
        None => ty.lanes().map(|_| 1),
    }
}

/// Spends `budget` on running all of `construct`, or says what is in the way. Jumps inside it may leave
/// their own `if`, or `top`.
fn price(
    module: &Module,
    source: &Function,
    construct: InstId,
    top: InstId,
    budget: &mut usize,
) -> Result<(), &'static str> {
    for &result in &source[construct].results {
        let selects = selects(module, module.type_of(source, result)).ok_or("`select` takes no matrix or array")?;
        *budget = budget.checked_sub(selects - 1).ok_or("it chooses too large a struct")?;
    }
    for &id in source[construct].regions.iter().flat_map(|&arm| &source[arm].insts) {
        let inst = &source[id];
        let cost = match inst.op {
            Op::Exit(target) if target == construct || target == top => 0,
            Op::Unreachable | Op::Access | Op::Swizzle(_) | Op::Construct => 0,
            Op::If => 1,
            _ if !is_speculable(module, source, inst) || inst.op.is_texture() => {
                return Err("an arm has an effect, or might go out of bounds");
            }
            Op::Extract => 0,
            Op::Div | Op::Rem => 4,
            Op::Select | Op::Min | Op::Max | Op::Clamp | Op::Abs | Op::Floor | Op::Fma => 1,
            op if op.syntax() == Syntax::Call => 4,
            _ => 1,
        };
        *budget = budget.checked_sub(cost).ok_or("its arms do too much")?;
        if inst.op == Op::If {
            price(module, source, id, top, budget)?;
        }
    }
    Ok(())
}

/// The way out of some straight code: values for the `if` that it is an arm of, and a condition under
/// which it leaves `top` instead, with the values for that.
#[derive(Default)]
struct Outcome {
    onward: Option<Values>,
    /// No condition means always.
    leaves: Option<(Option<Value>, Values)>,
}

fn choose(rw: &mut Rewriter, condition: Value, yes: Values, no: Values) -> Values {
    let choose_one = |(yes, no)| {
        let ty = rw.type_of(yes);
        match rw.module.types.as_struct(ty).map(|declared| declared.members.len() as u32) {
            _ if yes == no => yes,
            None => rw.emit(Op::Select, &[no, yes, condition], None),
            Some(count) => {
                let [yes, no] = [yes, no].map(|whole| (0..count).map(|index| part(rw, whole, index)).collect());
                let members = choose(rw, condition, yes, no);
                rw.emit(Op::Construct, &members, Some(ty))
            }
        }
    };
    yes.into_iter().zip(no).map(choose_one).collect()
}

/// Either of two lists, or whichever there is.
fn choose_any(rw: &mut Rewriter, condition: Value, yes: Option<Values>, no: Option<Values>) -> Option<Values> {
    match (yes, no) {
        (Some(yes), Some(no)) => Some(choose(rw, condition, yes, no)),
        (yes, no) => yes.or(no),
    }
}

fn flatten_if(rw: &mut Rewriter, source: &Function, id: InstId, top: InstId) -> Outcome {
    let condition = rw.lookup(source[id].args[0]);
    let [yes, no] = [0, 1].map(|arm| flatten(rw, source, source[id].regions[arm], top));
    let onward = choose_any(rw, condition, yes.onward, no.onward);
    let [when_yes, when_no] = [&yes.leaves, &no.leaves].map(|leaves| match leaves {
        Some((Some(when), _)) => *when,
        _ => rw.module.bool(leaves.is_some()),
    });
    let values = choose_any(rw, condition, yes.leaves.map(|leaves| leaves.1), no.leaves.map(|leaves| leaves.1));
    let leaves = values
        .map(|values| (onward.is_some().then(|| rw.emit(Op::Select, &[when_no, when_yes, condition], None)), values));
    Outcome { onward, leaves }
}

fn flatten(rw: &mut Rewriter, source: &Function, region: RegionId, top: InstId) -> Outcome {
    let (mut outcome, mut early) = (Outcome::default(), Vec::new());
    for &id in &source[region].insts {
        let values = |rw: &Rewriter| source[id].args.iter().map(|&arg| rw.lookup(arg)).collect();
        match source[id].op {
            Op::Exit(target) if target == top => outcome.leaves = Some((None, values(rw))),
            Op::Exit(_) => outcome.onward = Some(values(rw)),
            Op::Unreachable => {}
            Op::If => {
                let Outcome { onward, leaves } = flatten_if(rw, source, id, top);
                source[id]
                    .results
                    .iter()
                    .zip(onward.into_iter().flatten())
                    .for_each(|(&result, value)| rw.bind(result, value));
                match leaves {
                    Some((Some(when), values)) => early.push((when, values)),
                    always => outcome.leaves = always,
                }
            }
            _ => rw.copy_insts(&[id]),
        }
    }
    for (when, values) in early.into_iter().rev() {
        outcome.leaves = Some(match outcome.leaves {
            Some((later, others)) => {
                (later.map(|later| rw.emit(Op::Or, &[when, later], None)), choose(rw, when, values, others))
            }
            None => (Some(when), values),
        });
    }
    outcome
}

impl Hooks for IfConvert {
    fn name(&self) -> &'static str {
        PASS.name
    }

    fn rewrite(&mut self, rw: &mut Rewriter, node: &mut Node) -> Rewrite {
        let Some(old) = node.old.filter(|_| matches!(node.op, Op::If | Op::Block)) else { return Rewrite::Keep };
        let source = rw.source().clone();
        let is_choice = !source[old].results.is_empty() && !node.args.iter().any(|arg| arg.is_const());
        if !is_choice || rw.analysis::<Jumps>().exits(old).len() < 2 || rw.module.shadows(Op::Select.name()) {
            return Rewrite::Keep;
        }
        if let Err(why) = price(rw.module, &source, old, old, &mut { self.budget }) {
            rw.declined(|_| format!("this stays a branch: {why}"));
            return Rewrite::Keep;
        }
        rw.done("branches converted", |_| "this branch became `select`".into());
        Rewrite::expand(move |rw, node| {
            let outcome = if node.op == Op::If {
                flatten_if(rw, &source, old, old)
            } else {
                flatten(rw, &source, source[old].regions[0], old)
            };
            outcome.leaves.expect("the construct has exits").1
        })
    }
}
