//! Removes a barrier when no access before it conflicts with one after it.
//!
//! ```text
//! store @tile[%local_index], %x;  workgroupBarrier;  %y = load @tile[%local_index]
//! ```
//!
//! The accesses on each side are those that the CFG reaches without passing another barrier for the
//! same memory. Two conflict if they touch one variable and either writes, unless their affine indices
//! show that they meet only within one invocation, or never. Every barrier is taken to order all shared
//! memory, since programs lean on that. Linear, as each search gives up after so many instructions.

use std::rc::Rc;

use petgraph::Direction;
use rustc_hash::FxHashSet;

use crate::Span;
use crate::analysis::{Access, Affine, BlockId, Cfg, Divergence, Effects, Form, Preserved, Term, is_shared};
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo =
    PassInfo::new("elide-barriers", "Removes barriers across which no accesses conflict.", |_| Action::function(run));

const SEARCH_INSTRUCTIONS: usize = 4096;
const SIDE_ACCESSES: usize = 128;

const BARRIERS: [Op; 3] = [Op::WorkgroupBarrier, Op::StorageBarrier, Op::TextureBarrier];

#[derive(Clone, Copy)]
struct Touch {
    root: Value,
    /// For a plain load or store.
    pointer: Option<Value>,
    writes: bool,
    span: Span,
}

struct Elider<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: Rc<Cfg>,
    effects: Rc<Effects>,
    affine: Rc<Affine>,
    divergence: Rc<Divergence>,
    /// The values that are computed once at most.
    outside_loops: FxHashSet<Value>,
    removed: FxHashSet<InstId>,
}

fn run(module: &mut Module, id: FunctionId, context: &mut Context) -> Preserved {
    let (function, analyses) = (&module[id], &mut context.analyses);
    if !function.insts.iter().any(|inst| BARRIERS.contains(&inst.op)) {
        return Preserved::Everything;
    }
    let (cfg, effects, affine, divergence) =
        (analyses.get(module, id), analyses.get(module, id), analyses.get(module, id), analyses.get(module, id));
    let mut elider = Elider {
        module,
        function,
        cfg,
        effects,
        affine,
        divergence,
        outside_loops: FxHashSet::default(),
        removed: FxHashSet::default(),
    };
    elider.note_outside_loops(Function::BODY);
    let cfg = elider.cfg.clone();
    for block in cfg.graph.node_indices() {
        for (position, &barrier) in
            cfg[block].insts.iter().enumerate().filter(|(_, id)| BARRIERS.contains(&function[**id].op))
        {
            let span = function[barrier].origin.span;
            match BARRIERS.into_iter().try_for_each(|kind| elider.check(block, position, kind)) {
                Ok(()) => {
                    elider.removed.insert(barrier);
                    context.done("barriers removed", span, || "no access conflicts across this barrier".into());
                }
                Err(Some(Touch { root, span: cause, .. })) => context.remark(RemarkKind::Declined, span, cause, || {
                    format!(
                        "this barrier stays: it orders the write to {} on {{line}}",
                        module.describe(function, root)
                    )
                }),
                Err(None) => {
                    context.declined(span, || "this barrier stays: not all the accesses around it can be seen".into())
                }
            }
        }
    }
    let removed = elider.removed;
    module[id].regions.iter_mut().for_each(|region| region.insts.retain(|inst| !removed.contains(inst)));
    Preserved::Structure
}

impl Elider<'_> {
    fn note_outside_loops(&mut self, region: RegionId) {
        let function = self.function;
        for inst in function[region].insts.iter().map(|&id| &function[id]) {
            self.outside_loops.extend(&inst.results);
            inst.regions.iter().filter(|_| !inst.op.is_loop()).for_each(|&inner| self.note_outside_loops(inner));
        }
    }

    /// The barrier that is meant for the memory behind `root`, if invocations share it.
    fn barrier_for(&self, root: Value) -> Option<Op> {
        is_shared(self.module, self.function, root).then(|| match self.module.type_of(self.function, root).pointee() {
            Some((Space::Workgroup, _)) => Op::WorkgroupBarrier,
            Some(_) => Op::StorageBarrier,
            None => Op::TextureBarrier,
        })
    }

    /// The accesses to the memory of `kind` on one side of a position. `None` if they cannot all be found.
    fn side(&self, block: BlockId, position: usize, kind: Op, direction: Direction) -> Option<Vec<Touch>> {
        let (function, cfg, forwards) = (self.function, &*self.cfg, direction == Direction::Outgoing);
        let mut pending =
            vec![(block, if forwards { &cfg[block].insts[position + 1..] } else { &cfg[block].insts[..position] })];
        let (mut seen, mut touches, mut budget) = (FxHashSet::default(), Vec::new(), SEARCH_INSTRUCTIONS);
        let (barrier, is_helper) = (cfg[block].insts[position], function.head.entry.is_none());
        'blocks: while let Some((block, insts)) = pending.pop() {
            for id in (0..insts.len()).map(|step| insts[if forwards { step } else { insts.len() - 1 - step }]) {
                let inst = &function[id];
                budget = budget.checked_sub(1).filter(|_| touches.len() < SIDE_ACCESSES)?;
                let op = if inst.op == Op::WorkgroupUniformLoad { Op::WorkgroupBarrier } else { inst.op };
                // The barrier in question stops nothing, as it may be about to go.
                if op == kind && id != barrier && !self.removed.contains(&id) {
                    continue 'blocks;
                }
                if op.effect() != Effect::Barrier {
                    self.effects.accesses(self.module, function, op, &inst.args, |root, access| {
                        let (pointer, span) =
                            (matches!(op, Op::Load | Op::Store).then(|| inst.args[0]), inst.origin.span);
                        let touch = Touch { root, pointer, writes: access == Access::Write, span };
                        touches.extend((self.barrier_for(root) == Some(kind)).then_some(touch));
                    });
                }
            }
            if is_helper && (block == cfg.entry || block == cfg.exit) {
                return None;
            }
            let next = cfg.graph.neighbors_directed(block, direction).filter(|&next| seen.insert(next));
            pending.extend(next.map(|next| (next, &cfg[next].insts[..])));
        }
        Some(touches)
    }

    /// Fails with a write to the memory of `kind` that the barrier at this position orders.
    fn check(&self, block: BlockId, position: usize, kind: Op) -> Result<(), Option<Touch>> {
        let [before, after] =
            [Direction::Incoming, Direction::Outgoing].map(|way| self.side(block, position, kind, way));
        let (before, after) = match (before, after) {
            (Some(none), _) | (_, Some(none)) if none.is_empty() => return Ok(()),
            (before, after) => before.zip(after).ok_or(None)?,
        };
        let mut pairs = before.iter().flat_map(|a| after.iter().map(move |b| (a, b)));
        let conflict = pairs.find(|(a, b)| a.root == b.root && (a.writes || b.writes) && !self.stay_apart(a, b));
        conflict.map_or(Ok(()), |(a, b)| Err(Some(if a.writes { *a } else { *b })))
    }

    /// Whether two invocations of a workgroup never make these accesses to the same place.
    fn stay_apart(&self, a: &Touch, b: &Touch) -> bool {
        let (Some(size), Some((a, b))) = (self.module.workgroup_size(self.function), a.pointer.zip(b.pointer)) else {
            return false;
        };
        let is_steady = |&(term, _): &(Term, u32)| match term {
            Term::Value(value) => {
                value.local().is_none()
                    || (self.outside_loops.contains(&value) && self.divergence.of(value).is_uniform())
            }
            _ => true,
        };
        let mut settled = size.map(|size| size == 1);
        for (&a, &b) in self.function.path(a).1.iter().zip(self.function.path(b).1) {
            let (a, b) = (self.affine.of(self.module, a), self.affine.of(self.module, b));
            if a.terms != b.terms || !a.terms.iter().all(is_steady) {
                continue;
            }
            let factors = [0, 1, 2].map(|axis| a.factor(Term::Local(axis)));
            let gap = a.constant.wrapping_sub(b.constant);
            if gap.trailing_zeros() < factors.map(u32::trailing_zeros).into_iter().fold(32, u32::min) {
                return true;
            }
            if gap == 0 && is_one_to_one(&a, size) {
                (0..3).for_each(|axis| settled[axis] |= factors[axis] != 0);
            }
        }
        settled == [true; 3]
    }
}

/// Whether `form` gives away each component of the local id that it has.
fn is_one_to_one(form: &Form, size: [u32; 3]) -> bool {
    let mut axes = [0, 1, 2]
        .map(|axis| (u64::from(form.factor(Term::Local(axis)).cast_signed().unsigned_abs()), u64::from(size[axis])));
    axes.sort_unstable();
    let span = axes
        .into_iter()
        .filter(|axis| axis.0 > 0)
        .try_fold(0, |span, (factor, size)| (factor > span).then(|| span + factor * size.saturating_sub(1)));
    span.is_some_and(|span| span <= u32::MAX.into())
}
