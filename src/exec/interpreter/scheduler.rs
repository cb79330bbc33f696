//! Decides which workgroups and invocations run when, and gives them their built-in values.

use std::mem::swap;

use super::code::{Builtin, Step};
use super::machine::{Continuation, Machine, coordinate};
use super::watchdog::Watchdog;
use super::{InterpreterError, Selection};

/// Starting a sampled workgroup costs about as much as this many steps, which also bounds a sample's memory.
const WORKGROUP_START_COST: u64 = 32;

/// The order in which workgroups run, and in which invocations reach an atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Forward,
    Backward,
    /// Odd indices upwards, then even ones downwards, with several small workgroups in step.
    Scattered,
    /// Each invocation, or each subgroup if there are subgroup operations, runs alone from one barrier to the next.
    /// This finds no faults, and is far slower than running in step.
    Serial,
}

impl Order {
    /// Which of `count` items runs at `index`.
    pub(super) fn permute_index(self, index: u64, count: u64) -> u64 {
        match self {
            Order::Forward | Order::Serial => index,
            Order::Backward => count - 1 - index,
            Order::Scattered if index < count / 2 => 2 * index + 1,
            Order::Scattered => 2 * (count - 1 - index),
        }
    }
}

impl Machine<'_> {
    /// Runs the selected workgroups of every repetition of the dispatch.
    pub fn run(mut self, watchdog: &mut Watchdog) -> Result<(), InterpreterError> {
        let start_seconds = watchdog.get_work_seconds();
        let grid_size: u64 = self.dispatch.workgroups.iter().map(|&count| u64::from(count)).product();
        let limit = if let Selection::Count(count) = self.config.selection { count } else { u64::MAX };
        let limit = limit.min(self.statistics.total_workgroups);
        if grid_size == 0 {
            watchdog.add_finished_invocations(self.dispatch.repeat as usize);
        }
        while self.statistics.interpreted_workgroups < limit && !self.is_budget_spent(watchdog) {
            self.planned_workgroups = grid_size.min(limit - self.statistics.interpreted_workgroups);
            self.run_repetition(watchdog)?;
        }
        self.statistics.work_seconds = watchdog.get_work_seconds() - start_seconds;
        self.finish();
        Ok(())
    }

    fn is_budget_spent(&self, watchdog: &Watchdog) -> bool {
        matches!(self.config.selection, Selection::Budget(_))
            && self.statistics.interpreted_workgroups > 0
            && (watchdog.get_budget_fraction() >= 1.0 || self.races.is_nearly_full())
    }

    fn run_repetition(&mut self, watchdog: &mut Watchdog) -> Result<(), InterpreterError> {
        let lanes = self.code.group_lanes as usize;
        self.races.forget();
        self.reset_stored_offsets(watchdog);
        self.turn = 0;
        while self.turn < self.planned_workgroups && !self.is_budget_spent(watchdog) {
            let batch_size = ((self.width / lanes) as u64).min(self.planned_workgroups - self.turn);
            if let Some(order) = &mut self.sampling_order {
                let is_in_order = matches!(self.config.order, Order::Forward | Order::Serial);
                order.extend_to(if is_in_order { self.turn + batch_size } else { self.planned_workgroups });
                watchdog.consume_fuel(WORKGROUP_START_COST * batch_size, 0);
            }
            self.active.clear();
            self.active.extend(0..batch_size as u32 * lanes as u32);
            self.set_builtins();
            self.workgroup.iter_mut().for_each(|bytes| bytes.fill(0));
            self.has_stored.fill(false);
            self.races.start(self.turn * lanes as u64);
            match self.config.order {
                Order::Serial => self.execute_serially(watchdog)?,
                _ => _ = self.execute(&mut Continuation::default(), watchdog)?,
            }
            self.races.within_limits()?;
            for workgroup in self.has_stored.chunks(lanes) {
                let storing_count = workgroup.iter().filter(|&&has_stored| has_stored).count() as u64;
                self.statistics.storing_invocations += storing_count;
                self.statistics.storing_workgroups += storing_count.min(1);
            }
            watchdog.add_finished_invocations(batch_size as usize * lanes);
            self.statistics.interpreted_workgroups += batch_size;
            self.turn += batch_size;
        }
        Ok(())
    }

    fn reset_stored_offsets(&mut self, watchdog: &mut Watchdog) {
        let is_sampled = match self.config.selection {
            Selection::All => false,
            Selection::Budget(_) => true,
            Selection::Count(count) => count != u64::MAX,
        };
        if !is_sampled && !self.config.track_outputs {
            return;
        }
        let resources = self.launch.resources.iter().zip(&mut self.trace.resources);
        for (resource, trace) in resources.filter(|(resource, _)| resource.writable) {
            trace.stored_offsets.grow(resource.bytes as usize);
            if !self.config.track_outputs {
                trace.stored_offsets.clear();
                watchdog.consume_fuel(1, resource.bytes as usize / 64);
            }
        }
    }

    fn execute_serially(&mut self, watchdog: &mut Watchdog) -> Result<(), InterpreterError> {
        let has_subgroup_ops = self.code.steps.iter().any(|step| matches!(step, Step::Subgroup(_)));
        let lanes_per_task = if has_subgroup_ops { self.subgroup_size as usize } else { 1 };
        let create_task = |lanes: &[u32]| (Continuation::default(), lanes.to_vec(), self.waiting.clone());
        let workgroups = self.active.chunks(self.code.group_lanes as usize);
        let mut tasks: std::collections::VecDeque<_> =
            workgroups.flat_map(|lanes| lanes.chunks(lanes_per_task)).map(create_task).collect();
        while let Some((mut continuation, mut active, mut waiting)) = tasks.pop_front() {
            swap(&mut self.active, &mut active);
            swap(&mut self.waiting, &mut waiting);
            let is_finished = self.execute(&mut continuation, watchdog)?;
            swap(&mut self.active, &mut active);
            swap(&mut self.waiting, &mut waiting);
            tasks.extend((!is_finished).then_some((continuation, active, waiting)));
        }
        Ok(())
    }

    /// The linear index in the grid of the workgroup that runs at `turn`.
    pub fn get_workgroup_index(&self, turn: u64) -> u64 {
        let index = self.config.order.permute_index(turn, self.planned_workgroups);
        self.sampling_order.as_ref().map_or(index, |order| order.get_workgroup(index))
    }

    fn set_builtins(&mut self) {
        let (code, grid, subgroup) = (self.code, self.dispatch.workgroups, self.subgroup_size);
        let size = code.workgroup_size;
        for &(row, builtin) in &code.builtins {
            // Only the ids of workgroups change between one batch and the next.
            if self.turn > 0 && !matches!(builtin, Builtin::GlobalId(_) | Builtin::GroupId(_)) {
                continue;
            }
            let mut words = std::mem::take(&mut self.rows[row as usize]);
            for (turn, lanes) in (self.turn..).zip(words[..self.active.len()].chunks_mut(code.group_lanes as usize)) {
                let get_workgroup_id = |axis| coordinate(self.get_workgroup_index(turn), grid, axis);
                let mut fill_ids = |axis: usize, first: u32| {
                    let runs = lanes.chunks_mut(size[..axis].iter().product::<u32>() as usize);
                    runs.zip((0..size[axis]).cycle()).for_each(|(lanes, id)| lanes.fill(first + id));
                };
                match builtin {
                    Builtin::LocalId(axis) => fill_ids(axis, 0),
                    Builtin::GlobalId(axis) => fill_ids(axis, get_workgroup_id(axis) * size[axis]),
                    Builtin::GroupId(axis) => lanes.fill(get_workgroup_id(axis)),
                    Builtin::Groups(axis) => lanes.fill(grid[axis]),
                    Builtin::SubgroupSize => lanes.fill(subgroup),
                    Builtin::Subgroups => lanes.fill(code.group_lanes.div_ceil(subgroup)),
                    Builtin::LocalIndex => (0..).zip(lanes).for_each(|(index, word)| *word = index),
                    Builtin::SubgroupLane => (0..).zip(lanes).for_each(|(index, word)| *word = index % subgroup),
                    Builtin::SubgroupId => (0..).zip(lanes).for_each(|(index, word)| *word = index / subgroup),
                }
            }
            self.rows[row as usize] = words;
        }
    }
}
