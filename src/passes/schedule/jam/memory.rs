//! Emits the instructions that are not constructs.
//!
//! Under a mask, memory that never changes is read by every lane at an index clamped into range, so
//! that the load stays unconditional and can be shared. All other accesses are skipped by lanes that
//! are not active.

use super::lanes::axes_of;
use super::{Axes, Jam, Lanes};
use crate::ir::*;
use crate::passes::schedule::code::clamp_index;
use crate::passes::schedule::kernel::Declined;

impl Declined {
    pub(super) fn divergent_barrier(barrier: &Inst) -> Declined {
        Declined::new("cannot tell that every invocation reaches this barrier").at(barrier.origin.span)
    }
}

impl Jam<'_> {
    pub(super) fn operation(&mut self, id: InstId) {
        let inst = &self.old[id];
        let mut args = self.get_all(&inst.args);
        let ty = inst.result().map(|result| self.out.module.type_of(self.old, result));
        let component = |this: &Self| {
            let index = this.out.module.as_word(inst.args[1])?;
            Some(this.narrow(this.components.get(&inst.args[0])?.get(index as usize)?))
        };
        let result = match (inst.op, inst.op.effect()) {
            (Op::Construct, _) if ty.and_then(Type::lanes).is_some_and(|lanes| lanes.1 as usize == args.len()) => {
                return self.bind_components(inst.results[0], args);
            }
            (Op::Extract, _) => component(self).or_else(|| {
                args[1] = self.clamp(&args[1], self.type_of(&args[0]), None);
                Some(self.map(Op::Extract, &args, None))
            }),
            (op, Effect::Pure) => Some(self.map(op, &args, ty)),
            (_, Effect::Allocate) => {
                // A variable's contents are uniform to WGSL only if it can see every store to be.
                let axes = if self.plan.ballot.is_some() { self.all_axes() } else { self.assume(id, &args)[0] };
                self.declared_under.insert(inst.results[0], self.mask.active.clone());
                self.perform(Op::Var, &args, axes, None)
            }
            (_, Effect::Read) => self.read(inst, args),
            (_, Effect::Write) => self.write(inst, args),
            (op, Effect::Atomic) => self.perform(op, &args, self.all_axes(), Some(self.mask.active.clone())),
            (op, _) => {
                if !self.mask.active.is_shared() || axes_of(&args) != 0 {
                    self.declined = Some(Declined::divergent_barrier(inst));
                }
                self.perform(op, &args, 0, Some(self.mask.active.clone()))
            }
        };
        self.bind(&inst.results, result);
    }

    /// Emits an op for each position along `axes`, where `guard` holds.
    fn perform(&mut self, op: Op, args: &[Lanes], axes: Axes, guard: Option<Lanes>) -> Option<Lanes> {
        let guard = guard.filter(|guard| !(guard.is_shared() && self.mask.some_active));
        let guard = guard.unwrap_or_else(|| self.truth(true));
        let mut results = Vec::new();
        for lane in self.factors.lanes(axes) {
            let args = self.at(args, lane);
            results.extend(self.only_if(self.factors.at(&guard, lane), |this| {
                this.out.try_emit(op, &args, None).expect("the types are the original's").into_iter().collect()
            }));
        }
        (!results.is_empty()).then(|| Lanes { axes, values: results.into() })
    }

    fn read(&mut self, inst: &Inst, mut args: Vec<Lanes>) -> Option<Lanes> {
        let root = self.old.root(inst.args[0]);
        let is_private = root.local().is_some() || !self.facts.written.contains(&root);
        let axes = match root.global().filter(|_| self.plan.ballot.is_some()) {
            Some(global) if self.out.module[global].space.is_writable() || inst.op != Op::Load => self.all_axes(),
            _ => axes_of(&args),
        };
        if inst.op == Op::Load && is_private && self.can_clamp(root) {
            args[0] = self.clamped_pointer(inst.args[0]);
            return self.perform(Op::Load, &args, axes, None);
        }
        // Two invocations that read one place between the same barriers see the same, or else they race.
        let wanted = self.any_at(&self.mask.active.clone(), axes);
        self.perform(inst.op, &args, axes, Some(wanted))
    }

    fn write(&mut self, inst: &Inst, mut args: Vec<Lanes>) -> Option<Lanes> {
        let root = self.old.root(inst.args[0]);
        // Lanes that were not active at a variable's declaration never read it.
        let guard = Some(self.mask.active.clone()).filter(|active| self.declared_under.get(&root) != Some(active));
        if guard.is_none() {
            args[0] = self.clamped_pointer(inst.args[0]);
        }
        let axes = axes_of(args.iter().chain(&guard));
        self.widen_variable(root, axes);
        self.perform(inst.op, &args, axes, guard)
    }

    /// Notes that lanes along `axes` store different things, if `root` is a variable.
    pub(super) fn widen_variable(&mut self, root: Value, axes: Axes) {
        if let Some(var) = self.old.def(root) {
            self.learn(var, &[self.get(root).axes], [axes]);
        }
    }

    fn can_clamp(&self, root: Value) -> bool {
        let module = &self.out.module;
        let kind = root.global().map(|global| module.types.kind(module[global].ty));
        !matches!(kind, Some(TypeKind::Array(_, ArrayLen::Override(_))))
    }

    fn clamped_pointer(&mut self, pointer: Value) -> Lanes {
        let (root, indices) = self.old.path(pointer);
        let mut pointer = self.get(root);
        for &index in indices {
            let whole = self.type_of(&pointer).pointee().expect("it is a pointer").1;
            let index = self.clamp(&self.get(index), whole, Some(&pointer));
            pointer = self.map(Op::Access, &[pointer, index], None);
        }
        pointer
    }

    /// An index into `whole` that is in range in every lane, and unchanged in the active ones.
    fn clamp(&mut self, index: &Lanes, whole: Type, pointer: Option<&Lanes>) -> Lanes {
        // Then each of its values is also that of some active lane.
        if self.mask.some_active && index.axes & self.mask.active.axes == 0 {
            return index.clone();
        }
        let array = pointer.map(|pointer| pointer.values[0]);
        let values = index.values.iter().map(|&index| clamp_index(&mut self.out, index, whole, array));
        Lanes { axes: index.axes, values: values.collect() }
    }
}
