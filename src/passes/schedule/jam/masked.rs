//! Runs control flow that differs between lanes as straight-line code under a mask.
//!
//! Both arms of a branch are emitted, a loop goes on while any lane is in it, and a jump is only
//! noted, with the lanes that take it, until its target is reached. An active lane always holds the
//! values that the original had. What the others hold is never stored or selected.

use super::lanes::axes_of;
use super::{Axes, Jam, Lanes, Mask};
use crate::ir::*;
use crate::limits;
use crate::passes::schedule::kernel::{Input, contains};

/// A jump of the original that some lanes have taken.
#[derive(Clone)]
pub(super) struct Pending {
    pub op: Op,
    taken: Lanes,
    pub args: Vec<Lanes>,
}

fn take(pending: &mut Vec<Pending>, op: Op) -> Option<Pending> {
    pending.iter().position(|jump| jump.op == op).map(|position| pending.remove(position))
}

/// The jumps' lanes and values, one after another.
fn unpack(pending: &[Pending]) -> Vec<Lanes> {
    pending.iter().flat_map(|jump| std::iter::once(&jump.taken).chain(&jump.args)).cloned().collect()
}

fn repack(pending: &mut [Pending], values: Vec<Lanes>) {
    let slots = pending.iter_mut().flat_map(|jump| std::iter::once(&mut jump.taken).chain(&mut jump.args));
    slots.zip(values).for_each(|(slot, value)| *slot = value);
}

impl Jam<'_> {
    /// Emits a construct that nothing escapes, and returns its results.
    pub(super) fn mask_construct(&mut self, id: InstId) -> Vec<Lanes> {
        let everyone = self.truth(true);
        let exit = take(&mut self.flatten(id, &everyone), Op::Exit(id));
        exit.map_or_else(|| self.old[id].results.iter().map(|&result| self.rubbish(result)).collect(), |exit| exit.args)
    }

    /// Emits instructions for those active lanes that are `here`, and returns the jumps that they leave by.
    pub(super) fn masked(&mut self, mut insts: &[InstId], mut here: Lanes) -> Vec<Pending> {
        let (old, outer) = (self.old, self.mask.clone());
        let mut pending = Vec::new();
        while let Some(&last) = insts.last() {
            self.restrict(&here);
            let straight = insts.iter().take_while(|&&id| id != last && !self.facts.jumps.escapes(id)).count();
            let (before, next) = (&insts[..straight], insts[straight]);
            if self.is_worth_skipping(insts) {
                // `here` is part of the mask by now, so the jumps that come back need it again.
                let everyone = self.truth(true);
                for jump in self.jumps_if_any_active(|this| this.masked(insts, everyone)) {
                    let taken = self.and(&here, &jump.taken);
                    self.merge(&mut pending, Pending { taken, ..jump }, None);
                }
                break;
            }
            for &id in before {
                self.out.origin = old[id].origin;
                self.inst(id);
            }
            self.out.origin = old[next].origin;
            if next == last {
                let jump = Pending { op: old[next].op, taken: here, args: self.get_all(&old[next].args) };
                if jump.op != Op::Unreachable {
                    self.merge(&mut pending, jump, None);
                }
                break;
            }
            let mut inner = self.flatten(next, &here);
            let through = take(&mut inner, Op::Exit(next));
            inner.into_iter().for_each(|jump| self.merge(&mut pending, jump, None));
            let Some(through) = through else { break };
            self.bind(&old[next].results, through.args);
            (insts, here, self.mask) = (&insts[straight + 1..], through.taken, outer.clone());
        }
        self.mask = outer;
        pending
    }

    fn restrict(&mut self, here: &Lanes) {
        if self.known(here) != Some(true) {
            let active = self.mask.active.clone();
            self.mask = Mask { active: self.and(&active, here), some_active: false };
        }
    }

    /// Skipping hides what is computed from the code after it, so it is for loops and for the rest of the kernel.
    fn is_worth_skipping(&self, insts: &[InstId]) -> bool {
        let [.., _, last] = *insts else { return false };
        let ends_kernel = || self.facts.chain(self.old[last].op).last() == Some(Op::Return);
        let has_loop = || insts.iter().any(|&id| contains(self.old, id, Op::is_loop));
        !self.mask.some_active
            && self.depth < limits::GROWN_DEPTH / 4
            && (has_loop() || self.plan.ballot.is_none() && ends_kernel())
    }

    /// Adds a jump to those pending. Its values replace those of an earlier one to the same place in
    /// the lanes that take it, or in `chosen`.
    fn merge(&mut self, pending: &mut Vec<Pending>, jump: Pending, chosen: Option<&Lanes>) {
        let Some(earlier) = pending.iter_mut().find(|earlier| earlier.op == jump.op) else { return pending.push(jump) };
        for (earlier, later) in earlier.args.iter_mut().zip(&jump.args) {
            *earlier = self.select(earlier, later, chosen.unwrap_or(&jump.taken));
        }
        earlier.taken = self.or(&earlier.taken, &jump.taken);
    }

    /// Emits every region of a construct for the lanes `here` that enter it.
    fn flatten(&mut self, id: InstId, here: &Lanes) -> Vec<Pending> {
        let (old, inst) = (self.old, &self.old[id]);
        if inst.op.is_loop() {
            return self.jumps_if_any_active(|this| this.lockstep(id));
        }
        let deciders = self.deciders(id);
        let (mut pending, mut matched) = (Vec::new(), self.truth(false));
        for (position, &region) in inst.regions.iter().enumerate() {
            let mut test = if (inst.op, position) == (Op::If, 0) { deciders[0].clone() } else { self.truth(false) };
            for &case in &old[region].cases {
                let equal = self.map(Op::Eq, &[deciders[0].clone(), case.into()], None);
                test = self.or(&test, &equal);
            }
            if position + 1 == inst.regions.len() {
                test = self.not(&matched);
            }
            matched = self.or(&matched, &test);
            // Values merge by this construct's own tests, so that they depend on no more axes than they must.
            for jump in self.masked(&old[region].insts, test) {
                self.merge(&mut pending, jump, None);
            }
        }
        pending.into_iter().map(|jump| Pending { taken: self.and(here, &jump.taken), ..jump }).collect()
    }

    /// Emits a loop that goes on while any lane is in it.
    fn lockstep(&mut self, id: InstId) -> Vec<Pending> {
        let (inst, outer) = (&self.old[id], self.mask.clone());
        let counter = inst.args.first().filter(|_| inst.op != Op::Loop).map(|&begin| self.get(begin));
        let inits: Vec<Lanes> =
            [outer.active.clone()].into_iter().chain(counter).chain(self.get_all(inst.inits())).collect();
        let axes = self.assume(id, &inits);
        let is_innermost = !self.old[inst.regions[0]].insts.iter().any(|&inner| contains(self.old, inner, Op::is_loop));
        let new = self.out.push(Op::Loop, Values::new());
        let (mut left, results) = self.in_new_region(new, |this| {
            let params = this.carry(new, &inits, &axes);
            let (entered, mut state, mut left) = (params[0].clone(), Some(params), Vec::new());
            for step in 0..if is_innermost { this.plan.lockstep.max(1) } else { 1 } {
                let Some(now) = state else { break };
                this.mask = Mask { active: now[0].clone(), some_active: step == 0 };
                state = this.iteration(id, &now, &mut left);
            }
            // Lanes that left on earlier trips keep what they left with.
            let (mut earlier, values) = (left.clone(), unpack(&left));
            let zeros: Vec<Lanes> =
                values.iter().map(|value| this.out.module.zero(this.type_of(value)).into()).collect();
            let wide = vec![entered.axes | axes_of(&values); values.len()];
            repack(&mut earlier, this.carry(new, &zeros, &wide));
            left.into_iter().for_each(|jump| this.merge(&mut earlier, jump, Some(&entered)));
            let results = this.factors.spread(&unpack(&earlier), &wide);
            match state {
                Some(next) => {
                    this.learn(id, &axes, next.iter().map(|value| value.axes));
                    let (goes_on, mut again) = (this.any(&next[0]), this.factors.spread(&next, &axes));
                    let test = this.out.push(Op::If, [goes_on][..].into());
                    this.in_new_region(test, |this| this.out.push(Op::Exit(test), Values::new()));
                    this.in_new_region(test, |this| this.out.push(Op::Exit(new), results.clone()));
                    again.extend(results);
                    this.out.push(Op::Repeat(new), again)
                }
                None => this.out.push(Op::Exit(new), results),
            };
            let result = |(value, &axes): (&Lanes, &Axes)| {
                let ty = this.type_of(value);
                this.factors.each(axes, |_| this.out.function.add_result(new, ty, None))
            };
            (earlier, zeros.iter().zip(&wide).map(result).collect())
        });
        self.mask = outer;
        repack(&mut left, results);
        left
    }

    /// Gives the loop being built parameters that start as `inits`.
    fn carry(&mut self, new: InstId, inits: &[Lanes], axes: &[Axes]) -> Vec<Lanes> {
        self.out.function[new].args.extend(self.factors.spread(inits, axes));
        let param = |(init, &axes): (&Lanes, &Axes)| {
            let (ty, region) = (self.type_of(init), self.out.region);
            self.factors.each(axes, |_| self.out.function.add_param(region, ty, None))
        };
        inits.iter().zip(axes).map(param).collect()
    }

    /// Emits one iteration from `state`: the active lanes, then the loop's parameters. Returns the next state.
    fn iteration(&mut self, id: InstId, state: &[Lanes], left: &mut Vec<Pending>) -> Option<Vec<Lanes>> {
        let (old, inst) = (self.old, &self.old[id]);
        let body = &old[inst.regions[0]];
        self.bind(&body.params, state[1..].iter().cloned());
        let (mut pending, mut enters, mut counter) = (Vec::new(), self.truth(true), None);
        if let Op::For(test) = inst.op {
            enters = self.map(test.op(), &[state[1].clone(), self.get(inst.args[1])], None);
            counter = Some(self.map(Op::Add, &[state[1].clone(), self.get(inst.args[2])], None));
            pending.push(Pending { op: Op::Exit(id), taken: self.not(&enters), args: state[2..].to_vec() });
        }
        for jump in self.masked(&body.insts, enters) {
            self.merge(&mut pending, jump, None);
        }
        let mut next = None;
        for jump in pending {
            let taken = self.and(&state[0], &jump.taken);
            if jump.op == Op::Repeat(id) {
                next = Some([taken].into_iter().chain(counter.take()).chain(jump.args).collect());
            } else {
                // A lane that stays will overwrite these values or never use them, so it may take them too.
                self.merge(left, Pending { taken, ..jump }, Some(&state[0]));
            }
        }
        next
    }

    fn any(&mut self, test: &Lanes) -> Value {
        match self.plan.ballot.filter(|_| !test.is_shared()) {
            Some(ballot) => self.vote(ballot, test.values[0]),
            None => self.any_at(test, 0).values[0],
        }
    }

    /// Whether `test` holds in any invocation of the workgroup, as a uniform value.
    fn vote(&mut self, ballot: GlobalId, test: Value) -> Value {
        let [zero, one] = [0, 1].map(|word| self.out.module.u32(word));
        let [votes, outcome] = [zero, one].map(|member| self.out.emit(Op::Access, &[ballot.into(), member], None));
        self.only_if(test, |this| {
            this.out.push(Op::AtomicStore, [votes, one][..].into());
            Values::new()
        });
        self.out.push(Op::WorkgroupBarrier, Values::new());
        let index = self.out.function.params()[Input::Index as usize];
        let is_first = self.out.emit(Op::Eq, &[index, zero], None);
        self.only_if(is_first, |this| {
            let cast = this.out.emit(Op::AtomicExchange, &[votes, zero], None);
            this.out.push(Op::Store, [outcome, cast][..].into());
            Values::new()
        });
        let outcome = self.out.emit(Op::WorkgroupUniformLoad, &[outcome], None);
        self.out.emit(Op::Ne, &[outcome, zero], None)
    }

    /// Runs `build` only if some lane is active.
    pub(super) fn if_any_active(&mut self, build: impl FnOnce(&mut Self) -> Vec<Lanes>) -> Vec<Lanes> {
        if self.mask.some_active {
            return build(self);
        }
        let test = self.any(&self.mask.active.clone());
        let mut built = Vec::new();
        self.mask.some_active = true;
        let values = self.only_if(test, |this| {
            built = build(this);
            built.iter().flat_map(|lanes| lanes.values.iter().copied()).collect()
        });
        self.mask.some_active = false;
        let mut values = values.into_iter();
        let outside =
            |lanes: &Lanes| Lanes { axes: lanes.axes, values: values.by_ref().take(lanes.values.len()).collect() };
        built.iter().map(outside).collect()
    }

    fn jumps_if_any_active(&mut self, build: impl FnOnce(&mut Self) -> Vec<Pending>) -> Vec<Pending> {
        let mut pending = Vec::new();
        let values = self.if_any_active(|this| {
            pending = build(this);
            unpack(&pending)
        });
        repack(&mut pending, values);
        pending
    }
}
