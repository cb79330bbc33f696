//! Removes partial redundancy: a value that some arms have computed already is not computed again
//! after they meet.
//!
//! ```text
//! if %c { %a = add %x, 4u … }            %b = if %c { %a = add %x, 4u … exit %a }
//! %b = add %x, 4u                  =>         else { exit (add %x, 4u) }
//! ```
//!
//! The other arms get a copy, so every path computes it once, and none that did not before. Operands
//! that are results of the branch are followed into its arms. A value that WGSL must know to be
//! uniform never becomes a phi. Linear.

use rustc_hash::FxHashMap;

use super::gvn::Expression;
use crate::analysis::{Jumps, MustBeUniform, Preserved};
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo =
    PassInfo::new("pre", "Computes a value once on each path, when some arms have it already.", |_| {
        Action::function(|module, id, context| {
            let (jumps, uniform) =
                (context.analyses.get::<Jumps>(module, id), context.analyses.get::<MustBeUniform>(module, id));
            module.edit(id, |module, function| {
                Eliminator { module, function, context, jumps: &jumps, uniform: &uniform }.region(Function::BODY);
            });
            Preserved::Nothing
        })
    })
    .requires(&["gvn"]);

struct Eliminator<'a> {
    module: &'a mut Module,
    function: &'a mut Function,
    context: &'a mut Context,
    jumps: &'a Jumps,
    uniform: &'a MustBeUniform,
}

/// What the branches of one region have on offer, since the last place where control could leave.
#[derive(Default)]
struct Offers {
    /// Each branch's position in the region.
    branches: FxHashMap<InstId, usize>,
    /// By the arm that computes it.
    values: FxHashMap<(RegionId, Expression), Value>,
    /// The last branch to compute it.
    latest: FxHashMap<Expression, InstId>,
}

impl Eliminator<'_> {
    fn expression(&self, inst: &Inst, args: &[Value]) -> Option<Expression> {
        let ty = self.module.type_of(self.function, inst.result()?);
        let is_work =
            inst.op.is_pure() && !matches!(inst.op, Op::Access | Op::Extract | Op::Swizzle(_) | Op::Construct);
        (is_work && ty.shape().is_some()).then(|| Expression::new(self.module, self.function, inst.op, args, ty))
    }

    fn region(&mut self, region: RegionId) {
        let mut offers = Offers::default();
        let mut positions = FxHashMap::default();
        for (position, id) in std::mem::take(&mut self.function[region].insts).into_iter().enumerate() {
            self.function[id].regions.clone().into_iter().for_each(|inner| self.region(inner));
            positions.insert(id, position);
            if self.jumps.escapes(id) {
                offers = Offers::default();
            }
            if !offers.branches.is_empty() && self.eliminate(id, &mut offers, &positions).is_some() {
                continue;
            }
            self.function[region].insts.push(id);
            let function = &*self.function;
            if matches!(function[id].op, Op::If | Op::Switch) && !self.jumps.exits_early(id) {
                offers.branches.insert(id, position);
                for arm in self.joining_arms(id) {
                    for inst in function[arm].insts.iter().map(|&inst| &function[inst]) {
                        let Some(computed) = self.expression(inst, &inst.args) else { continue };
                        offers.values.insert((arm, computed.clone()), inst.results[0]);
                        offers.latest.insert(computed, id);
                    }
                }
            }
        }
    }

    fn joining_arms(&self, branch: InstId) -> Vec<RegionId> {
        let joins = |&arm: &RegionId| self.function[self.function.terminator(arm)].op == Op::Exit(branch);
        self.function[branch].regions.iter().copied().filter(joins).collect()
    }

    /// Makes the result of `id` a result of an earlier branch, if that saves work on some path.
    fn eliminate(&mut self, id: InstId, offers: &mut Offers, positions: &FxHashMap<InstId, usize>) -> Option<()> {
        let (function, inst) = (&*self.function, &self.function[id]);
        let wanted = self.expression(inst, &inst.args)?;
        let last_input = inst
            .args
            .iter()
            .filter_map(|&arg| function.def(arg))
            .filter(|def| positions.contains_key(def))
            .max_by_key(|def| positions[def]);
        let branch = offers.latest.get(&wanted).copied().or(last_input)?;
        let position = *offers.branches.get(&branch)?;
        if last_input.is_some_and(|def| positions[&def] > position) {
            return None;
        }
        let in_arm = |arm: RegionId| {
            let exit = &function[function.terminator(arm)];
            let translate = |arg: &Value| {
                let result = arg.local().filter(|_| function.def(*arg) == Some(branch));
                result.map_or(*arg, |result| exit.args[function.position(result)])
            };
            let args: Values = inst.args.iter().map(translate).collect();
            let computed = self.expression(inst, &args)?;
            Some((arm, offers.values.get(&(arm, computed.clone())).copied(), computed, args))
        };
        let arms: Vec<_> = self.joining_arms(branch).into_iter().map(in_arm).collect::<Option<_>>()?;
        arms.iter().find(|arm| arm.1.is_some())?;
        let (op, origin, result) = (inst.op, inst.origin, inst.results[0]);
        if self.uniform.contains(result) {
            self.context
                .declined(origin.span, || "computed again: WGSL must be able to tell that it is uniform".into());
            return None;
        }
        let cause = function[branch].origin.span;
        self.context.count("values reused");
        self.context.remark(RemarkKind::Done, origin.span, cause, || {
            format!("this `{}` now comes out of the branch on {{line}}", op.name())
        });
        let ty = self.module.type_of(function, result);
        for (arm, available, computed, args) in arms {
            let exit = self.function.terminator(arm);
            let value = available.or_else(|| super::fold::evaluate(self.module, op, &args, ty)).unwrap_or_else(|| {
                let copy = self.function.add_inst(op, args, origin);
                let before_exit = self.function[arm].insts.len() - 1;
                self.function[arm].insts.insert(before_exit, copy);
                self.function.add_result(copy, ty, None)
            });
            offers.values.insert((arm, computed), value);
            self.function[exit].args.push(value);
        }
        self.function.adopt_result(branch, result);
        Some(())
    }
}
