//! A cheap guess at what a module costs, used only to choose what to measure next.
//!
//! It follows a few workgroups through the code, with the header's values, and weighs the instructions
//! that they meet.

use crate::exec::Adapter;
use crate::ir::*;
use crate::launch::{Dispatch, Launch};
use crate::passes::schedule::{Input, Known, Tuned};

/// The iterations of a loop that the header does not decide.
const USUAL_TRIPS: f64 = 32.0;

/// What things cost on a kind of device, in simple instructions.
#[derive(Clone, Copy)]
pub struct Machine {
    /// How many invocations run as one.
    pub width: u32,
    /// How many such groups it takes to keep the device busy.
    capacity: f64,
    /// The share of its cost that code has even when no invocation is in it.
    idle: f64,
    buffer_access: f64,
    workgroup_access: f64,
    division: f64,
    atomic: f64,
    barrier: f64,
    start: f64,
    workgroup_start: f64,
    /// The cost of as much code as runs at full speed. More overflows a cache.
    roomy: f64,
}

impl Machine {
    pub fn of(adapter: &Adapter) -> Machine {
        let gpu = Machine {
            width: 32,
            capacity: 512.0,
            idle: 0.0,
            buffer_access: 12.0,
            workgroup_access: 4.0,
            division: 20.0,
            atomic: 60.0,
            barrier: 20.0,
            start: 30.0,
            workgroup_start: 20.0,
            roomy: 6000.0,
        };
        let cpu =
            Machine { width: 8, capacity: 4.0, buffer_access: 30.0, workgroup_access: 24.0, atomic: 100.0, ..gpu };
        match adapter.software {
            false => gpu,
            // It runs both arms of every branch, and every loop once more, under a mask.
            true if adapter.name.to_lowercase().contains("swiftshader") => Machine {
                width: 4,
                idle: 0.7,
                barrier: 1500.0,
                start: 60.0,
                workgroup_start: 1200.0,
                roomy: 2500.0,
                ..cpu
            },
            true => Machine { idle: 0.1, barrier: 100.0, workgroup_start: 200.0, ..cpu },
        }
    }

    /// `lockstep` iterations make one trip of a loop that is not counted.
    pub fn cost(&self, module: &Module, launch: &Launch, lockstep: u32) -> f64 {
        let mut module = module.clone();
        let dispatches = launch.dispatches_for(&module);
        dispatches
            .iter()
            .map(|dispatch| self.dispatch_cost(&mut module, launch, dispatch, lockstep).unwrap_or(0.0))
            .sum()
    }

    fn dispatch_cost(&self, module: &mut Module, launch: &Launch, dispatch: &Dispatch, lockstep: u32) -> Option<f64> {
        let function = module.functions[module.find_function(&dispatch.kernel)?.index()].clone();
        let (size, counts) = (module.workgroup_size(&function).unwrap_or([64, 1, 1]), dispatch.workgroups);
        let tuned = Tuned::new(module, launch.clone(), &dispatch.kernel);
        let mut cost_of = |group: [u32; 3]| {
            let mut known = Known::default();
            for (&param, attributes) in function.params().iter().zip(&function.head.param_attributes) {
                let words = match Input::of(attributes) {
                    Some(Input::Group) => group,
                    Some(Input::Count) => counts,
                    _ => continue,
                };
                known.insert(param, module.constant(Type::vector(Scalar::U32, 3), words[..].into()));
            }
            let uneven_trips = USUAL_TRIPS / f64::from(lockstep.max(1));
            let mut walk =
                Walk { machine: self, module, function: &function, tuned: &tuned, known, uneven_trips, crowding: 1.0 };
            let each = walk.repeated(Function::BODY, true) + self.start;
            each + self.workgroup_start / f64::from(size.iter().product::<u32>().div_ceil(self.width))
        };
        // Where workgroups were merged, only the first along each axis have work.
        let (first, last) = (cost_of([0; 3]), cost_of(counts.map(|count| count.saturating_sub(1))));
        let mut working = 1.0;
        for axis in (0..3).filter(|_| last < 0.9 * first) {
            let at = |shift: u32| {
                std::array::from_fn(|other| if other == axis { (counts[axis] * 3 / 4) >> shift } else { 0 })
            };
            working /= f64::from(1 << (0..10).take_while(|&shift| cost_of(at(shift)) < first.midpoint(last)).count());
        }
        let groups = counts.iter().map(|&count| f64::from(count)).product::<f64>()
            * f64::from(size.iter().product::<u32>().div_ceil(self.width));
        Some(
            f64::from(dispatch.repeat)
                * (first * (groups * working).max(self.capacity) + last * groups * (1.0 - working)),
        )
    }
}

struct Walk<'a> {
    machine: &'a Machine,
    module: &'a mut Module,
    function: &'a Function,
    tuned: &'a Tuned,
    known: Known,
    uneven_trips: f64,
    /// How much slower the code here is for its size.
    crowding: f64,
}

impl Walk<'_> {
    fn number(&mut self, value: Value) -> Option<i64> {
        let constant = self.tuned.constant(self.module, &self.known, value)?;
        self.module.as_int(constant).or_else(|| self.module.as_word(constant).map(i64::from))
    }

    /// The cost of one trip through a region that runs again and again.
    fn repeated(&mut self, region: RegionId, mut is_live: bool) -> f64 {
        let mut size = 0.0;
        self.function.walk(region, &mut |_, inst| size += self.weight(inst).min(4.0 * self.machine.buffer_access));
        let crowding = 1.0 + 0.6 * (size / self.machine.roomy - 1.0).clamp(0.0, 1.0);
        let outer = std::mem::replace(&mut self.crowding, crowding);
        let cost = self.region(region, &mut is_live);
        self.crowding = outer;
        cost
    }

    /// `is_live` says whether the invocation gets here, and then whether it comes out at the end.
    fn region(&mut self, region: RegionId, is_live: &mut bool) -> f64 {
        let function = self.function;
        let mut cost = 0.0;
        for &id in &function[region].insts {
            let inst = &function[id];
            let share = if *is_live { 1.0 } else { self.machine.idle };
            cost += share * self.crowding * self.weight(inst);
            match inst.op {
                Op::If => cost += self.branch(id, is_live),
                op if op.is_loop() => cost += self.repetition(inst, *is_live),
                op if op.is_construct() => {
                    cost += inst.regions.iter().map(|&arm| self.region(arm, &mut { *is_live })).sum::<f64>()
                }
                _ if *is_live => self.tuned.evaluate(self.module, function, inst, &mut self.known),
                _ => {}
            }
        }
        cost
    }

    fn branch(&mut self, id: InstId, is_live: &mut bool) -> f64 {
        let (function, inst) = (self.function, &self.function[id]);
        let taken = self.number(inst.args[0]).map(|holds| usize::from(holds == 0));
        let mut cost = 0.0;
        for (position, &arm) in inst.regions.iter().enumerate() {
            cost += self.region(arm, &mut (*is_live && taken.is_none_or(|taken| taken == position)));
        }
        if let Some(exit) = taken.map(|taken| &function[function.terminator(inst.regions[taken])]) {
            // A loop's own test and its `continue` end only one iteration, and the others may be longer.
            *is_live &= exit.op.target().is_some_and(|target| target == id || function[target].op.is_loop());
            for (&result, &value) in inst.results.iter().zip(&exit.args).filter(|_| exit.op == Op::Exit(id)) {
                let constant = self.tuned.constant(self.module, &self.known, value);
                self.known.extend(constant.map(|constant| (result, constant)));
            }
        }
        cost
    }

    fn repetition(&mut self, inst: &Inst, is_live: bool) -> f64 {
        let mut trips = self.uneven_trips;
        if let Op::For(test) = inst.op {
            let counted = [0, 1, 2].map(|position| self.number(inst.args[position]));
            trips = match counted {
                [begin, Some(end), Some(step)] if step != 0 && (begin.is_some() || test.counts_up()) => {
                    let begin = begin.unwrap_or(0);
                    let distance =
                        if test.counts_up() { end - begin } else { begin - end } + i64::from(!test.is_strict());
                    (distance.max(0) as f64 / f64::from((step as i32).unsigned_abs())).ceil()
                }
                _ => USUAL_TRIPS,
            };
        }
        let overhead = 8.0 + 2.0 * inst.inits().len() as f64 * self.machine.idle;
        let body = self.repeated(inst.regions[0], is_live);
        if is_live { (body + overhead) * (trips + self.machine.idle) } else { body + overhead * self.machine.idle }
    }

    fn weight(&self, inst: &Inst) -> f64 {
        let (machine, types) = (self.machine, &self.module.types);
        let type_of = |value: Value| self.module.type_of(self.function, value);
        let data = inst.result().or(inst.args.last().copied()).map(type_of);
        let scalars = data.map_or(1.0, |ty| types.scalars(ty) as f64);
        let is_int = data.and_then(Type::component).is_some_and(Scalar::is_int);
        match (inst.op, inst.op.effect()) {
            (Op::Access | Op::Extract | Op::Construct | Op::Swizzle(_) | Op::Bitcast, _) | (_, Effect::Terminator) => {
                0.0
            }
            (Op::Convert, _) if is_int && type_of(inst.args[0]).is_int() => 0.0,
            (_, Effect::Construct) => 4.0,
            (_, Effect::Read | Effect::Write) => {
                let is_fixed = self.function.path(inst.args[0]).1.iter().all(|index| index.is_const());
                let each = match type_of(inst.args[0]).pointee().map(|pointee| pointee.0) {
                    Some(Space::Function | Space::Private) if is_fixed => 1.0,
                    Some(Space::Uniform) if is_fixed => machine.workgroup_access / 4.0,
                    Some(Space::Function | Space::Private | Space::Workgroup) => machine.workgroup_access,
                    _ => machine.buffer_access,
                };
                // The address and its bounds check are paid once for a vector.
                each * (0.4 + 0.6 * scalars)
            }
            (_, Effect::Atomic)
                if self
                    .function
                    .root(inst.args[0])
                    .global()
                    .is_some_and(|id| self.module[id].space == Space::Storage) =>
            {
                machine.atomic
            }
            (_, Effect::Atomic) => machine.atomic / 3.0,
            (_, Effect::Barrier) => machine.barrier,
            (Op::Div | Op::Rem, _) if is_int => machine.division * scalars,
            (Op::Div | Op::Sqrt | Op::InverseSqrt | Op::Dot | Op::Length, _) => 4.0 * scalars,
            (Op::Exp | Op::Exp2 | Op::Log | Op::Log2 | Op::Pow | Op::Sin | Op::Cos | Op::Tan | Op::Tanh, _) => {
                16.0 * scalars
            }
            _ => scalars,
        }
    }
}
