//! Takes a test that never changes out of a loop, and keeps one loop for each answer.
//!
//! ```text
//! for … { if %c { A } else { B } }      =>      if %c { for … { A } } else { for … { B } }
//! ```
//!
//! The whole workgroup must agree on the test, or it would run both loops. A loop on which WGSL's
//! uniformity rules have a claim stays. One test leaves each nest in a run, so code at most doubles.

use rustc_hash::FxHashSet;

use super::fold::with_fold;
use crate::analysis::{Divergence, Effects, Jumps, MustBeUniform};
use crate::ir::*;
use crate::limits::{GROWN_DEPTH, GROWN_INSTRUCTIONS, SEARCHED_LEVELS};
use crate::pipeline::*;

pub const PASS: PassInfo =
    PassInfo::new("unswitch", "Moves an invariant branch out of a loop, copying the loop.", |options| {
        with_fold(options, Unswitch { budget: options.number("budget") as usize, copies: Vec::new() })
    })
    .options(&[OptionInfo::number("budget", 120, (0, 10_000), "The most instructions in a loop that is copied.")])
    .requires(&["hoist"]);

struct Unswitch {
    budget: usize,
    /// The open constructs, and whether each is one that this pass made.
    copies: Vec<bool>,
}

/// The first condition in the loop that comes from outside it.
fn invariant_test(rw: &Rewriter, old: InstId) -> Option<Value> {
    let (source, mut inside, mut found) = (rw.source(), FxHashSet::default(), None);
    if source.is_deeper(source[old].regions[0], SEARCHED_LEVELS) {
        return None;
    }
    source.walk_inst(old, &mut |_, inst| {
        inside.extend(inst.regions.iter().flat_map(|&region| &source[region].params).chain(&inst.results).copied());
        let is_invariant = |&condition: &Value| {
            !inside.contains(&condition) && condition.local().is_some() && !rw.lookup(condition).is_const()
        };
        found = found.or(inst.args.first().copied().filter(|_| inst.op == Op::If).filter(is_invariant));
    });
    found
}

impl Unswitch {
    fn obstacle(&self, rw: &mut Rewriter, old: InstId, condition: Value) -> Option<&'static str> {
        let (source, effects, uniform) =
            (rw.source().clone(), rw.analysis::<Effects>(), rw.analysis::<MustBeUniform>());
        let (body, inside) = (source[old].regions[0], effects.of(old));
        let decides_uniformity = uniform.applies
            && (inside.convergent
                || rw.analysis::<Jumps>().escapes(old)
                || source[old].results.iter().chain(&inside.writes).any(|&value| uniform.contains(value)));
        match () {
            () if decides_uniformity => Some("WGSL must be able to tell that the loop is uniform"),
            () if source.head.entry.is_some() && !rw.analysis::<Divergence>().of(condition).is_uniform() => {
                Some("invocations may disagree on it")
            }
            () if source.size(body) > self.budget || rw.function.insts.len() > GROWN_INSTRUCTIONS => {
                Some("the loop is too large to copy")
            }
            () if rw.depth() + source.depth(body) + 2 > GROWN_DEPTH => Some("the code would nest too deeply"),
            () => None,
        }
    }
}

impl Hooks for Unswitch {
    fn name(&self) -> &'static str {
        PASS.name
    }

    fn rewrite(&mut self, rw: &mut Rewriter, node: &mut Node) -> Rewrite {
        let Some(old) = node.old.filter(|_| node.op.is_loop() && !self.copies.contains(&true)) else {
            return Rewrite::Keep;
        };
        let Some(condition) = invariant_test(rw, old) else { return Rewrite::Keep };
        let tested = rw.lookup(condition);
        if let Some(why) = self.obstacle(rw, old, condition) {
            rw.declined(|builder| format!("the test of {} stays in this loop: {why}", builder.describe(tested)));
            return Rewrite::Keep;
        }
        rw.done("loops unswitched", |builder| {
            format!("{} is now tested once, before this loop", builder.describe(tested))
        });
        self.copies.push(true);
        Rewrite::expand(move |rw, node| {
            let source = rw.source().clone();
            let results = rw.branch(tested, source.likenesses(&source[old].results), |rw, holds| {
                let known = rw.module.bool(holds);
                rw.bind(condition, known);
                rw.copy_construct(old, node.op, node.args.clone())
            });
            rw.bind(condition, tested);
            results
        })
    }

    fn analyze(&mut self, rw: &mut Rewriter, inst: InstId) {
        // The entry for an `if` of this pass's is there already.
        if rw.function[inst].op.is_construct() && self.copies.len() < rw.depth() {
            self.copies.push(false);
        }
    }

    fn close(&mut self, _: &mut Rewriter, _: InstId, _: &mut Values) {
        self.copies.pop();
    }
}
