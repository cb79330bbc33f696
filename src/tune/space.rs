//! Which schedules are worth trying for a kernel: where to start, and where to go from each.

use super::TuneOptions;
use super::schedule::{Schedule, Specialize};
use crate::analysis::{Analyses, Divergence, Varies, is_mutable};
use crate::exec::Experiment;
use crate::ir::*;
use crate::passes::schedule::{cooperation, get_invocation_limit};

const BUDGETS: [u32; 5] = [0, 256, 1024, 4096, 16_384];
const UNROLLS: [u32; 6] = [1, 2, 4, 8, 16, 32];
const LOCKSTEPS: [u32; 5] = [0, 1, 2, 4, 8];
const TILES: [u32; 5] = [0, 8, 16, 32, 64];
const ROUNDS: [u32; 5] = [1, 4, 16, 64, 256];
const MOST_LANES: u32 = 256;

/// What the analyses say of the kernels being tuned. Where there are several, of any of them.
#[derive(Default)]
pub struct Space {
    /// The workgroup size of the kernel with the most invocations, and how many it has along each axis.
    size: [u32; 3],
    extent: [u64; 3],
    /// The fewest invocations that keep the device's vector unit busy.
    width: u32,
    fixed_launch: bool,
    may_specialize: bool,
    has_loop: bool,
    /// Some loop runs longer in some invocations than in others.
    has_uneven_loop: bool,
    has_atomics: bool,
    cooperates: bool,
    /// Along some axis, invocations read the same data in a loop.
    has_reuse: bool,
    /// The constants by which the id along x is divided, which are the row lengths of a flat index.
    rows: Vec<u32>,
}

/// The values on either side of `value`.
fn around(values: &[u32], value: u32) -> impl Iterator<Item = u32> {
    let position = values.iter().position(|&other| other >= value).unwrap_or(0);
    [position.checked_sub(1), Some(position + 1)].into_iter().flatten().filter_map(|at| values.get(at).copied())
}

impl Space {
    /// `module` is the experiment's, inlined and cleaned up, and specialized if that is allowed.
    pub fn new(experiment: &Experiment, module: &Module, options: &TuneOptions, width: u32) -> Space {
        let (fixed_launch, may_specialize) = (options.fixed_launch, options.specialize && !experiment.is_proposed);
        let mut space = Space { size: [1; 3], width, fixed_launch, may_specialize, ..Space::default() };
        let chosen = |name: &String| options.kernel.as_ref().is_none_or(|kernel| kernel == name);
        for dispatch in experiment.launch.dispatches.iter().filter(|dispatch| chosen(&dispatch.kernel)) {
            let Some(id) = module.find_function(&dispatch.kernel) else { continue };
            let size = module.workgroup_size(&module[id]).unwrap_or([1; 3]);
            let extent: [u64; 3] =
                std::array::from_fn(|axis| u64::from(size[axis]) * u64::from(dispatch.workgroups[axis]));
            let count = |extent: [u64; 3]| extent.iter().map(|&side| side as f64).product::<f64>();
            if count(extent) > count(space.extent) {
                (space.size, space.extent) = (size, extent);
            }
            space.survey(module, id);
        }
        space
    }

    fn survey(&mut self, module: &Module, id: FunctionId) {
        let (function, divergence) = (&module[id], Analyses::default().get::<Divergence>(module, id));
        let mut ids = Vec::new();
        self.cooperates |= cooperation(module, function).is_some();
        function.walk(Function::BODY, &mut |id, inst| {
            let divisor = inst.args.last().and_then(|&last| module.as_word(last)).and_then(|word| match inst.op {
                Op::Div | Op::Rem => Some(word),
                Op::Shr => 1u32.checked_shl(word),
                _ => None,
            });
            let is_row = |&row: &u32| {
                let is_id = module.type_of(function, inst.args[0]).is_int() && ids.contains(&inst.args[0]);
                is_id && row > 2 && u64::from(row) * 2 <= self.extent[0] && !self.rows.contains(&row)
            };
            self.rows.extend(divisor.filter(is_row));
            let is_global = |&whole: &Value| module.builtin(function, whole) == Some("global_invocation_id");
            let is_id = match (inst.op, &inst.args[..]) {
                (Op::Extract, [whole, axis]) => is_global(whole) && module.as_word(*axis) == Some(0),
                (op, [from]) => op == Op::Convert && ids.contains(from),
                _ => false,
            };
            ids.extend(inst.result().filter(|_| is_id));
            self.has_atomics |= inst.op.effect() == Effect::Atomic;
            if !inst.op.is_loop() {
                return;
            }
            self.has_loop = true;
            self.has_uneven_loop |= !divergence.of_construct(id).is_uniform();
            function.walk(inst.regions[0], &mut |_, inner| {
                if inner.op == Op::Load && !is_mutable(module, function, inner.args[0]) {
                    let varies = divergence.of(inner.args[0]);
                    let is_shared = |axis: usize| !varies.meets(Varies::local(axis));
                    self.has_reuse |= (0..3).any(|axis| is_shared(axis) && self.size[axis] > 1);
                }
            });
        });
    }

    fn is_gpu(&self) -> bool {
        self.width > 16
    }

    /// The workgroup size that coarsening leaves.
    fn shrunken(&self, schedule: &Schedule) -> [u32; 3] {
        let shrink = |side: u32, factor: u32| side >> side.trailing_zeros().min(factor.trailing_zeros());
        let mut size = self.size;
        if !schedule.merge {
            size = std::array::from_fn(|axis| shrink(size[axis], schedule.lanes[axis]));
        }
        [shrink(size[0], schedule.rows * schedule.rounds), size[1], size[2]]
    }

    /// Whether the invocations that coarsening leaves may be put in other workgroups.
    fn is_free(&self, schedule: &Schedule) -> bool {
        !self.cooperates || schedule.lanes == self.size
    }

    fn allows(&self, schedule: &Schedule) -> bool {
        let folded = schedule.folded();
        let fits = |axis: usize| u64::from(folded[axis]) < 2 * self.extent[axis].max(1);
        let stays_whole = !schedule.merge
            && folded == schedule.lanes
            && (0..3).all(|axis| self.size[axis].is_multiple_of(folded[axis]));
        let has_rows = schedule.rows == 1 || !schedule.strided && schedule.row.is_multiple_of(schedule.lanes[0]);
        let can_resize = |size: [u32; 3]| {
            self.is_free(schedule) && u64::from(size.iter().product::<u32>()) <= get_invocation_limit(self.size)
        };
        schedule.lane_count() * schedule.rows <= MOST_LANES
            && (0..3).all(fits)
            && (stays_whole || !self.cooperates)
            && has_rows
            && schedule.workgroup.is_none_or(can_resize)
    }

    /// About `count` lanes, spread over the axes that can have them. Only with `grow` do they exceed a workgroup.
    fn spread(&self, count: u32, grow: bool) -> [u32; 3] {
        let mut lanes = [1; 3];
        for _ in 0..count.ilog2() {
            let has_room = |&axis: &usize| match grow && !self.cooperates {
                true => u64::from(2 * lanes[axis]) <= self.extent[axis],
                false => self.size[axis].is_multiple_of(2 * lanes[axis]),
            };
            (0..3).filter(has_room).min_by_key(|&axis| lanes[axis]).into_iter().for_each(|axis| lanes[axis] *= 2);
        }
        lanes
    }

    /// How many invocations a schedule leaves along each axis.
    fn remaining(&self, schedule: &Schedule) -> [u64; 3] {
        std::array::from_fn(|axis| self.extent[axis].div_ceil(schedule.folded()[axis].into()))
    }

    /// The workgroup with as many invocations as the schedule asks for, if coarsening leaves another.
    fn workgroup(&self, schedule: &Schedule) -> Option<[u32; 3]> {
        let (left, remaining) = (self.shrunken(schedule), self.remaining(schedule));
        let (mut size, count) = (left, |size: [u32; 3]| size.iter().product::<u32>());
        while count(size) < schedule.invocations {
            let has_room = |&axis: &usize| u64::from(size[axis]) < remaining[axis];
            let Some(axis) = (0..3).filter(has_room).min_by_key(|&axis| size[axis]) else { break };
            size[axis] *= 2;
        }
        while self.fixed_launch && schedule.invocations > 0 && count(size) >= 2 * schedule.invocations {
            let axis = (0..3).max_by_key(|&axis| size[axis])?;
            size[axis] = size[axis].div_ceil(2);
        }
        (size != left).then_some(size)
    }

    /// Where the dispatch may change: workgroups large enough to be worth starting, and enough of them to share out.
    fn fill(&self, schedule: Schedule) -> Schedule {
        let total = self.remaining(&schedule).iter().fold(1u64, |all, &side| all.saturating_mul(side));
        let count = 1 << (total / 32).clamp(self.width.into(), 64).ilog2();
        Schedule { invocations: if self.fixed_launch && self.is_free(&schedule) { count } else { 0 }, ..schedule }
    }

    /// Where the search starts, likeliest first. Of each group, the model picks one to measure.
    pub fn seeds(&self) -> Vec<Vec<Schedule>> {
        let specialize = match (self.may_specialize, self.fixed_launch) {
            (false, _) => Specialize::Nothing,
            (true, false) => Specialize::Integers,
            (true, true) => Specialize::Everything,
        };
        let lockstep = if self.has_uneven_loop { 4 } else { 1 };
        let (vector_memory, reorder, strided) = (self.fixed_launch, !self.is_gpu(), self.cooperates);
        let base = Schedule { specialize, lockstep, vector_memory, reorder, strided, ..Schedule::PLAIN };
        let coarse = |count: u32| Schedule { lanes: self.spread(count, self.fixed_launch), ..base };
        let mut kinds = if self.is_gpu() { vec![coarse(4), coarse(16)] } else { vec![coarse(16), coarse(64)] };
        if self.cooperates {
            // With all its lanes in one invocation, a workgroup needs no barriers.
            kinds.push(Schedule { lanes: self.size, strided: false, ..base });
        }
        for (&row, count) in self.rows.iter().take(2).flat_map(|row| [(row, 16u32), (row, 64)]) {
            let width = (1 << (count.ilog2() / 2)).min(1 << row.trailing_zeros());
            kinds.push(Schedule { lanes: [width, 1, 1], row, rows: count / width, ..base });
        }
        if self.has_atomics {
            let long = Schedule { rounds: if self.fixed_launch { 64 } else { 16 }, ..coarse(4) };
            kinds.extend([Schedule { workgroup_atomics: true, ..long }, Schedule { invocation_atomics: true, ..long }]);
        }
        if self.is_gpu() {
            let wide = Schedule { merge: !self.cooperates, strided: true, ..coarse(16) };
            kinds.extend([wide, Schedule { tile: if self.has_reuse { 16 } else { 0 }, ..wide }]);
        }
        kinds.extend([coarse(4), base]);
        let unrollings: &[_] = if self.has_loop { &[(256, 1), (256, 4), (1024, 8)] } else { &[(0, 1)] };
        // Two versions of a kernel with barriers can cost more than one gains.
        let versions =
            [specialize, if self.cooperates && !self.fixed_launch { Specialize::Nothing } else { specialize }];
        let group = |kind: Schedule| {
            let variants = unrollings.iter().flat_map(|&(budget, unroll)| {
                versions.map(|specialize| Schedule { budget, unroll, specialize, ..kind })
            });
            self.sift(variants.map(|variant| self.fill(variant)).collect())
        };
        kinds.into_iter().map(group).chain([vec![Schedule::PLAIN]]).collect()
    }

    fn sift(&self, schedules: Vec<Schedule>) -> Vec<Schedule> {
        let settle = |schedule: Schedule| Schedule { workgroup: self.workgroup(&schedule), ..schedule.canonical() };
        schedules.into_iter().map(settle).filter(|schedule| self.allows(schedule)).collect()
    }

    /// The schedules that differ from `from` in one choice, likeliest first.
    pub fn neighbours(&self, from: Schedule) -> Vec<Schedule> {
        let active = || (0..3).filter(|&axis| self.extent[axis] > 1);
        let scaled = |mut lanes: [u32; 3], axis: usize, more: bool| {
            lanes[axis] = if more { lanes[axis] * 2 } else { lanes[axis] / 2 };
            lanes
        };
        let with_lanes = |lanes| Schedule { lanes, ..from };
        let mut found = Vec::new();
        found.extend(
            [true, false]
                .into_iter()
                .flat_map(|more| active().map(move |axis| with_lanes(scaled(from.lanes, axis, more)))),
        );
        if self.has_loop {
            found.extend(around(&UNROLLS, from.unroll).map(|unroll| Schedule {
                unroll,
                budget: from.budget.max(BUDGETS[1]),
                ..from
            }));
            // The budget may be what holds the factor back.
            let larger = around(&BUDGETS, from.budget).max().unwrap_or(from.budget);
            found.push(Schedule { unroll: (from.unroll * 4).min(32), budget: larger, ..from });
            found.extend(around(&BUDGETS, from.budget).map(|budget| Schedule { budget, ..from }));
        }
        if self.may_specialize {
            let kinds = [Specialize::Everything, Specialize::Integers, Specialize::Nothing];
            let kinds = kinds.into_iter().filter(|_| !self.fixed_launch);
            found.extend(kinds.map(|specialize| Schedule { specialize, ..from }));
        }
        if self.has_uneven_loop {
            found.extend(around(&LOCKSTEPS, from.lockstep).map(|lockstep| Schedule { lockstep, ..from }));
        }
        if self.has_atomics {
            found.push(Schedule { workgroup_atomics: !from.workgroup_atomics, ..from });
            found.push(Schedule { invocation_atomics: !from.invocation_atomics, ..from });
        }
        for &row in self.rows.iter().take(4) {
            for rows in if row == from.row { vec![from.rows * 2, from.rows / 2] } else { vec![from.rows.max(2)] } {
                let narrower = [(from.lanes[0] * from.rows / rows).max(1), from.lanes[1], from.lanes[2]];
                found.extend([from.lanes, narrower].map(|lanes| Schedule { lanes, row, rows, ..from }));
            }
        }
        let count = from.workgroup.unwrap_or_else(|| self.shrunken(&from)).iter().product::<u32>();
        found.extend([count * 4, count / 4].map(|invocations| Schedule { invocations, ..from }));
        let trades =
            active().flat_map(|more| active().map(move |fewer| scaled(scaled(from.lanes, more, true), fewer, false)));
        found.extend(trades.map(with_lanes));
        found.extend(around(&ROUNDS, from.rounds).map(|rounds| Schedule { rounds, ..from }));
        let can_retype = self.fixed_launch || self.cooperates;
        found.extend([
            Schedule { strided: !from.strided, ..from },
            Schedule { reorder: !from.reorder, ..from },
            Schedule { vector_memory: can_retype && !from.vector_memory, vector_arithmetic: false, ..from },
            Schedule { transpose: self.size[1] > 1 && !from.transpose, ..from },
            Schedule { merge: !from.merge, invocations: 0, ..from },
            Schedule { vector_arithmetic: !from.vector_arithmetic, vector_memory: self.fixed_launch, ..from },
        ]);
        if self.has_reuse {
            found.extend(around(&TILES, from.tile).map(|tile| Schedule { tile, ..from }));
        }
        found.retain(|schedule| !schedule.lanes.contains(&0));
        self.sift(found)
    }
}
