//! Executes steps: which lanes are active, and arithmetic on rows.

use std::mem::{swap, take};
use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::code::*;
use super::races::Races;
use super::sampling::SamplingOrder;
use super::watchdog::{Watchdog, create_timeout_error};
use super::{Config, Counts, DispatchTrace, Fault, FaultKind, InterpreterError, Order, Selection, Trace};
use crate::ir::eval::{self, Lanes, lanewise};
use crate::ir::{Module, Op, Scalar, Space, Type, Words};
use crate::launch::{Contents, Dispatch, Launch, zeroed};
use crate::{Error, Result, Span};

/// Small workgroups run together up to this many lanes, which spreads the cost of a step and still fits a cache.
const LANES: u64 = 256;

/// The most words in all lanes' rows and variables.
const WORDS: u64 = 1 << 27;

/// The time that some steps take for each lane, relative to an addition.
const INDEXED_ACCESS_COST: u64 = 8;
const CHECKED_ACCESS_COST: u64 = 48;
const ATOMIC_COST: u64 = 64;
const FULL_VALUE_COST: u64 = 384;

/// The most faults that are reported.
const FAULTS: usize = 20;

pub struct Machine<'a> {
    pub module: &'a Module,
    pub launch: &'a Launch,
    pub code: &'a Code,
    pub config: &'a Config,
    pub contents: &'a mut Contents,
    pub trace: &'a mut Trace,
    pub statistics: DispatchTrace,
    reported: FxHashSet<(FaultKind, Span, Span)>,
    /// The lanes in a row.
    pub width: usize,
    pub rows: Vec<Box<[u32]>>,
    /// Scalar after scalar, a word for each lane.
    pub private: Vec<u32>,
    /// For each memory that is a workgroup variable, its bytes in each workgroup at hand.
    pub workgroup: Vec<Vec<u8>>,
    /// For each lane, which of the workgroups at hand it belongs to.
    pub slots: Vec<u32>,
    /// The active lanes, in order.
    pub active: Vec<u32>,
    pub waiting: Vec<Vec<u32>>,
    spare: Vec<u32>,
    /// For each lane, the offset of the access at hand.
    pub offsets: Vec<u32>,
    pub races: Races,
    /// For each lane, whether its invocation has stored to a resource.
    pub has_stored: Vec<bool>,
    pub subgroup_size: u32,
    pub random: fastrand::Rng,
    pub dispatch: &'a Dispatch,
    /// Absent if workgroups run by index.
    pub sampling_order: Option<SamplingOrder>,
    /// The workgroups that the current repetition will run, unless a budget ends it sooner.
    pub planned_workgroups: u64,
    /// The turn of the first workgroup at hand.
    pub turn: u64,
    /// How many lanes went through each run of steps.
    executed: Vec<u64>,
    /// The trips of each loop since it was entered, by the label that repeats it.
    trips: Vec<u64>,
}

/// The program counter and call stack of lanes that run in step.
#[derive(Default)]
pub struct Continuation {
    next_step: usize,
    callers: Vec<usize>,
}

/// The time that a lanewise `op` takes, relative to an addition.
fn get_relative_cost(op: Op) -> u64 {
    use Op::*;
    match op {
        Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => 32,
        Exp | Exp2 | Log | Log2 | Pow => 32,
        Div | Rem | Floor | Ceil | Round | Trunc | Fract | Convert | QuantizeToF16 => 6,
        _ => 1,
    }
}

/// Applies a lanewise function to slices of rows.
struct OverRows<'a> {
    out: &'a mut [u32],
    args: [&'a [u32]; 4],
}

impl Lanes for OverRows<'_> {
    type Output = ();

    #[inline(never)]
    fn map<const N: usize>(self, compute: impl Fn([u32; N]) -> u32) {
        let len = self.out.len();
        let [a, b, c, d] = self.args;
        let (a, b, c, d) = (&a[..len], &b[..len], &c[..len], &d[..len]);
        for (lane, out) in self.out.iter_mut().enumerate() {
            let all = [a[lane], b[lane], c[lane], d[lane]];
            *out = all.first_chunk().map_or(0, |&words| compute(words));
        }
    }
}

pub fn is_lanewise(op: Op, from: Scalar, to: Scalar) -> bool {
    lanewise(op, from, to, OverRows { out: &mut [], args: [&[]; 4] }).is_some()
}

/// One lanewise op on two words.
pub fn combine(op: Op, scalar: Scalar, a: u32, b: u32) -> u32 {
    let mut out = [0];
    lanewise(op, scalar, scalar, OverRows { out: &mut out, args: [&[a], &[b], &[0], &[0]] });
    if scalar == Scalar::F16 { eval::round_to_half(out[0]) } else { out[0] }
}

/// The lanes from the first of `active` to its last.
pub fn extent(active: &[u32]) -> Range<usize> {
    active[0] as usize..active[active.len() - 1] as usize + 1
}

pub fn copy_lanes(to: &mut [u32], from: &[u32], active: &[u32]) {
    let extent = extent(active);
    if extent.len() == active.len() {
        to[extent.clone()].copy_from_slice(&from[extent]);
    } else {
        active.iter().for_each(|&lane| to[lane as usize] = from[lane as usize]);
    }
}

/// Moves `arrivals` into `waiting`, keeping lanes in order.
fn merge(waiting: &mut Vec<u32>, arrivals: &mut Vec<u32>, spare: &mut Vec<u32>) {
    if waiting.is_empty() {
        return swap(waiting, arrivals);
    }
    let mut rest = &waiting[..];
    spare.clear();
    for &lane in arrivals.iter() {
        while let [first, later @ ..] = rest
            && *first < lane
        {
            spare.push(*first);
            rest = later;
        }
        spare.push(lane);
    }
    spare.extend_from_slice(rest);
    swap(waiting, spare);
    arrivals.clear();
}

/// The position along `axis` of the thing with this `index` in a grid.
pub fn coordinate(index: u64, grid: [u32; 3], axis: usize) -> u32 {
    (index / grid[..axis].iter().map(|&side| u64::from(side)).product::<u64>() % u64::from(grid[axis])) as u32
}

impl<'a> Machine<'a> {
    pub fn new(
        module: &'a Module,
        launch: &'a Launch,
        code: &'a Code,
        dispatch: &'a Dispatch,
        contents: &'a mut Contents,
        config: &'a Config,
        trace: &'a mut Trace,
    ) -> Result<Machine<'a>> {
        let grid = dispatch.workgroups;
        let (lanes, words) = (u64::from(code.group_lanes), u64::from(code.rows + code.private_scalars));
        if lanes * words > WORDS {
            let (needed, limit) = ((lanes * words) >> 18, WORDS >> 18);
            return Err(Error::input(format!(
                "a workgroup's variables take {needed} MiB, and the interpreter has {limit}"
            )));
        }
        if grid.iter().any(|&count| count > u16::MAX.into()) {
            let refusal = Error::input(format!("WebGPU runs at most {} workgroups along an axis", u16::MAX));
            return Err(refusal.at(launch.header.place("step.0.workgroups")));
        }
        // A workgroup may wait on an atomic for one before it, which must then have run to its end.
        let has_atomics = code.steps.iter().any(|step| matches!(step, Step::Atomic { .. }));
        let may_wait = code.may_wait_for_workgroups || has_atomics && config.order != Order::Scattered;
        let fitting = if may_wait { 1 } else { LANES.min(WORDS / 32 / words) / lanes };
        let groups = fitting.min(grid.iter().map(|&count| u64::from(count)).product()).max(1);
        let width = (groups * lanes) as usize;
        let mut rows = vec![vec![0; width].into_boxed_slice(); code.rows as usize];
        code.constants.iter().for_each(|&(row, word)| rows[row as usize].fill(word));
        let workgroup = code.memories.iter().map(|memory| match memory.home {
            Home::Workgroup(_, bytes) => zeroed(groups * u64::from(bytes)),
            Home::Resource(_) => Ok(Vec::new()),
        });
        Ok(Machine {
            private: zeroed(u64::from(code.private_scalars) * width as u64)?,
            workgroup: workgroup.collect::<Result<_>>()?,
            slots: (0..width as u32).map(|lane| lane / code.group_lanes).collect(),
            active: Vec::new(),
            waiting: vec![Vec::new(); code.labels],
            spare: Vec::new(),
            offsets: vec![0; width],
            races: Races::new(code, launch, width, config.check_races),
            has_stored: vec![false; width],
            subgroup_size: config.subgroup_size.unwrap_or(1 << code.group_lanes.trailing_zeros().clamp(2, 5)),
            random: fastrand::Rng::with_seed(config.random_rounding.map_or(0, |rounding| rounding.seed)),
            sampling_order: (config.selection != Selection::All && !code.may_wait_for_workgroups)
                .then(|| SamplingOrder::new(grid)),
            planned_workgroups: 0,
            statistics: DispatchTrace {
                total_workgroups: dispatch.count_workgroups(),
                invocations_per_workgroup: code.group_lanes,
                divergent_branches: FixedBitSet::with_capacity(code.labels),
                ..DispatchTrace::default()
            },
            reported: FxHashSet::default(),
            turn: 0,
            executed: vec![0; code.runs.len()],
            trips: vec![0; code.labels],
            module,
            launch,
            code,
            config,
            contents,
            trace,
            width,
            rows,
            dispatch,
        })
    }

    /// Adds the counts and the statistics to the trace.
    pub fn finish(mut self) {
        self.statistics.executed_blocks = (0..self.executed.len()).filter(|&run| self.executed[run] > 0).collect();
        let count_operations = |run: usize| {
            let counts = self.code.runs[run].iter().map(|entry| entry.1);
            counts.map(|counts| counts.arithmetic + counts.loads + counts.stores + counts.atomics).sum::<u64>()
        };
        let total: u64 = (0..self.code.runs.len()).map(count_operations).sum();
        let executed: u64 = self.statistics.executed_blocks.ones().map(count_operations).sum();
        self.statistics.code_coverage = executed as f64 / total.max(1) as f64;
        self.trace.dispatches.push(self.statistics);
        for (run, &lanes) in self.code.runs.iter().zip(&self.executed).filter(|(_, lanes)| **lanes > 0) {
            let each = run.iter().map(|&(span, Counts { arithmetic, loads, stores, atomics, barriers })| {
                let [arithmetic, loads, stores, atomics, barriers] =
                    [arithmetic, loads, stores, atomics, barriers].map(|count| count * lanes);
                (span, Counts { arithmetic, loads, stores, atomics, barriers })
            });
            self.trace.counts.extend(each.filter(|place| place.1 != Counts::default()));
        }
    }

    /// Executes the active lanes from `continuation`, and returns whether they reached the end of the kernel.
    /// In [`Order::Serial`] they are suspended after each barrier.
    pub fn execute(
        &mut self,
        continuation: &mut Continuation,
        watchdog: &mut Watchdog,
    ) -> Result<bool, InterpreterError> {
        let (code, mut next, callers) = (self.code, continuation.next_step, &mut continuation.callers);
        let instruments_floats = self.config.track_outputs || self.config.random_rounding.is_some();
        // The cost of each lane's steps since the watchdog was last told, in additions.
        let mut steps = 0;
        let mut trips = 0;
        loop {
            let step = &code.steps[next];
            (next, steps) = (next + 1, steps + 1);
            match step {
                &Step::Count(run) => {
                    self.executed[run] += self.active.len() as u64;
                    if watchdog.consume_fuel(take(&mut steps), extent(&self.active).len()) {
                        self.races.within_limits()?;
                        watchdog.check_timeout(|| self.busiest_loop())?;
                    }
                }
                &Step::Map { op, from, to, out, args } => {
                    steps += get_relative_cost(op) - 1;
                    let (extent, mut row) = (extent(&self.active), take(&mut self.rows[out as usize]));
                    let arg = |index: usize| &self.rows[args[index] as usize][extent.clone()];
                    let operands = [arg(0), arg(1), arg(2), arg(3)];
                    lanewise(op, from, to, OverRows { out: &mut row[extent], args: operands });
                    self.rows[out as usize] = row;
                    if instruments_floats && to.is_float() {
                        self.instrument_float(op, if from.is_float() { &args } else { &[] }, out, code.spans[next - 1]);
                    }
                }
                Step::Copy(moves) => {
                    steps += moves.len() as u64;
                    for &(to, from) in moves {
                        let mut row = take(&mut self.rows[to as usize]);
                        copy_lanes(&mut row, &self.rows[from as usize], &self.active);
                        self.rows[to as usize] = row;
                    }
                }
                &Step::Branch { condition, wait, skip } => {
                    self.branch(condition, wait);
                    if !self.active.is_empty() && !self.waiting[wait].is_empty() {
                        self.statistics.divergent_branches.insert(wait);
                    }
                    next = if self.active.is_empty() { skip } else { next };
                }
                Step::Switch { selector, cases, default } => {
                    for lane in self.active.drain(..) {
                        let found =
                            cases.binary_search_by_key(&self.rows[*selector as usize][lane as usize], |case| case.0);
                        self.waiting[found.map_or(*default, |case| cases[case].1)].push(lane);
                    }
                }
                &Step::Jump(label) => merge(&mut self.waiting[label], &mut self.active, &mut self.spare),
                &Step::Join { label, skip } => {
                    swap(&mut self.active, &mut self.waiting[label]);
                    next = if self.active.is_empty() { skip } else { next };
                }
                &Step::Again { label, start, .. } => {
                    swap(&mut self.active, &mut self.waiting[label]);
                    if self.active.is_empty() {
                        self.trips[label] = 0;
                    } else {
                        next = start;
                        self.trips[label] += 1;
                    }
                    trips += 1;
                    self.statistics.max_loop_iterations = self.statistics.max_loop_iterations.max(trips);
                    if trips > self.config.max_loop_iterations {
                        let reason = format!("the limit is {} iterations", self.config.max_loop_iterations);
                        return Err(InterpreterError::Timeout(create_timeout_error(&reason, self.busiest_loop())));
                    }
                }
                &Step::Call(routine) => callers.push(std::mem::replace(&mut next, code.routines[routine])),
                Step::Return => match callers.pop() {
                    Some(caller) => next = caller,
                    None => {
                        watchdog.consume_fuel(steps, self.width);
                        return Ok(true);
                    }
                },
                Step::Barrier(..) if self.config.order == Order::Serial => {
                    continuation.next_step = next;
                    return Ok(false);
                }
                &Step::Barrier(space, span) => self.barrier(space, span),
                Step::Evaluate(call) => {
                    steps += FULL_VALUE_COST;
                    self.each_lane(call, &mut |machine, _, args| {
                        eval::evaluate(&machine.module.types, call.op, args, call.result?)
                    });
                    let is_float = |ty: Type| ty.component().is_some_and(Scalar::is_float);
                    if instruments_floats && call.result.is_some_and(is_float) {
                        let floats = call.args.iter().filter(|arg| is_float(arg.0));
                        let args: Rows = floats.flat_map(|arg| arg.1.iter().copied()).collect();
                        call.out.iter().for_each(|&out| self.instrument_float(call.op, &args, out, call.span));
                    }
                }
                Step::Subgroup(call) => {
                    steps += ATOMIC_COST * call.out.len() as u64;
                    self.subgroup(call);
                }
                Step::Texture(texture, sampler, call) => {
                    steps += FULL_VALUE_COST * if sampler.is_some() { 3 } else { 1 };
                    self.texture(*texture, *sampler, call);
                }
                Step::Locate(row, offset) => {
                    self.locate(offset);
                    copy_lanes(&mut self.rows[*row as usize], &self.offsets, &self.active);
                }
                Step::Pick { from, is_constant, access } => self.pick(from, *is_constant, access),
                Step::Clear(access, scalars) => {
                    steps += u64::from(*scalars);
                    self.clear(access, *scalars);
                }
                Step::Load(root, access) => {
                    steps += self.get_access_cost(*root, access);
                    self.load(*root, access);
                }
                Step::Store(root, access) => {
                    steps += self.get_access_cost(*root, access);
                    self.store(*root, access);
                }
                Step::Atomic { op, signed, memory, access, out } => {
                    steps += ATOMIC_COST;
                    self.atomic(*op, *signed, *memory, access, out);
                }
            }
        }
    }

    fn get_access_cost(&self, root: Root, access: &Access) -> u64 {
        let scalar_cost = match root {
            Root::Shared(memory) if self.races.watches(memory) => CHECKED_ACCESS_COST,
            _ if access.offset.terms.is_empty() => 1,
            _ => INDEXED_ACCESS_COST,
        };
        scalar_cost * access.scalars.len() as u64
    }

    /// The running loop that has made the most trips since it was entered.
    fn busiest_loop(&self) -> Option<(Span, u64)> {
        let loops = self.code.steps.iter().filter_map(|step| match *step {
            Step::Again { label, span, .. } if self.trips[label] > 0 => Some((span, self.trips[label])),
            _ => None,
        });
        loops.max_by_key(|found| found.1)
    }

    fn branch(&mut self, condition: Row, wait: Label) {
        let (condition, extent) = (&self.rows[condition as usize], extent(&self.active));
        let (any, all) = condition[extent].iter().fold((0, 1), |(any, all), &flag| (any | flag, all & flag));
        if all == 1 {
            return;
        }
        // Nothing else sends lanes to this label, so none wait there yet.
        let leaving = &mut self.waiting[wait];
        if any == 0 {
            return swap(leaving, &mut self.active);
        }
        let (mut stayed, mut left) = (0, 0);
        leaving.resize(self.active.len(), 0);
        for index in 0..self.active.len() {
            let lane = self.active[index];
            let stays = usize::from(condition[lane as usize] != 0);
            (self.active[stayed], leaving[left]) = (lane, lane);
            (stayed, left) = (stayed + stays, left + 1 - stays);
        }
        self.active.truncate(stayed);
        leaving.truncate(left);
    }

    /// Gives `compute` each active lane and its operands, and keeps what it returns.
    pub fn each_lane(&mut self, call: &Call, compute: &mut LaneWork<Self>) {
        let mut words: SmallVec<u32, 32> = SmallVec::new();
        for index in 0..self.active.len() {
            let lane = self.active[index];
            words.clear();
            words.extend(call.args.iter().flat_map(|arg| &arg.1).map(|&row| self.rows[row as usize][lane as usize]));
            let mut rest = &words[..];
            let args = call.args.iter().map(|(ty, rows)| (*ty, rest.split_off(..rows.len()).unwrap_or_default()));
            let result = compute(self, lane, &args.collect::<SmallVec<_, 4>>()).unwrap_or_default();
            for (&row, word) in call.out.iter().zip(result.into_iter().chain(std::iter::repeat(0))) {
                self.rows[row as usize][lane as usize] = word;
            }
        }
    }

    fn barrier(&mut self, space: Space, span: Span) {
        self.races.synchronize(space, &self.active);
        let lanes = self.code.group_lanes;
        let mut groups = self.active.chunk_by(|&a, &b| self.slots[a as usize] == self.slots[b as usize]);
        let Some(group) =
            (self.active.len() < self.width).then(|| groups.find(|group| group.len() < lanes as usize)).flatten()
        else {
            return;
        };
        let (present, first) = (group[0], group[0] / lanes * lanes);
        let absent = (first..).find(|lane| group.binary_search(lane).is_err()).unwrap_or(first);
        let missing = lanes as usize - group.len();
        self.report(FaultKind::Barrier, [span; 2], &|machine| {
            let [present, absent] = [present, absent].map(|lane| machine.invocation(machine.serial(lane)));
            let summary = format!("a barrier that {missing} of a workgroup's {lanes} invocations do not reach");
            (summary, vec![(span, format!("{present} waits for {absent}"))])
        });
    }

    /// The number of a lane's invocation in the order of running.
    pub fn serial(&self, lane: u32) -> u64 {
        self.turn * u64::from(self.code.group_lanes) + u64::from(lane)
    }

    /// Such as "invocation (3, 1) of workgroup (0, 2)".
    pub fn invocation(&self, serial: u64) -> String {
        let (lanes, size) = (u64::from(self.code.group_lanes), self.code.workgroup_size);
        let grid = self.dispatch.workgroups;
        let axes = (0..3).rfind(|&axis| size[axis] > 1 || grid[axis] > 1).unwrap_or(0) + 1;
        let id = |index, grid| {
            let parts: Vec<_> = (0..axes).map(|axis| coordinate(index, grid, axis).to_string()).collect();
            if axes == 1 { parts.concat() } else { format!("({})", parts.join(", ")) }
        };
        let group = self.get_workgroup_index(serial / lanes);
        format!("invocation {} of workgroup {}", id(serial % lanes, size), id(group, grid))
    }

    /// Records a fault, unless one of its kind is known between these places. `describe` gives its summary and events.
    pub fn report(&mut self, kind: FaultKind, [a, b]: [Span; 2], describe: &Description<Self>) -> Option<&mut Fault> {
        if self.trace.faults.len() >= FAULTS
            || self.reported.contains(&(kind, b, a))
            || !self.reported.insert((kind, a, b))
        {
            return None;
        }
        let (summary, events) = describe(self);
        self.trace.faults.push(Fault { kind, summary, events, may_be_speculated: false });
        self.trace.faults.last_mut()
    }
}

type Description<'a, M> = dyn Fn(&M) -> (String, Vec<(Span, String)>) + 'a;
type LaneWork<'a, M> = dyn FnMut(&mut M, u32, &[eval::Operand]) -> Option<Words> + 'a;
