//! Keeps a run within its time limit, measures its work, and reports its progress.

use web_time::Instant;

use super::{Config, InterpreterError, Selection};
use crate::exec::device::RAISE_TIME_LIMIT;
use crate::{Error, Span};

/// A unit of fuel is one addition in one lane. This is about the rate of a release build.
const FUEL_PER_SECOND: f64 = 4e9;

/// Decoding a step costs as much as executing it in this many lanes.
const STEP_OVERHEAD_LANES: u64 = 48;

/// The fuel between two readings of the clock.
const FUEL_PER_CLOCK_CHECK: u64 = 1 << 22;

/// On a machine this many times slower than [`FUEL_PER_SECOND`], the clock ends a budget before the fuel does.
const MAX_SLOWDOWN: f64 = 3.0;

pub struct Watchdog<'a> {
    max_seconds: f64,
    budget_seconds: Option<f64>,
    start: Instant,
    /// As of the last reading of the clock.
    elapsed_seconds: f64,
    fuel: u64,
    fuel_at_next_check: u64,
    total_invocations: f64,
    finished_invocations: f64,
    /// When `finished_invocations` was last seen to change, and its value then.
    last_advance: (f64, f64),
    last_report_seconds: f64,
    /// Of the header's `workgroups`.
    size_span: Span,
    progress: &'a mut dyn FnMut(f64),
}

impl<'a> Watchdog<'a> {
    pub fn new(
        config: &Config,
        total_invocations: f64,
        size_span: Span,
        progress: &'a mut dyn FnMut(f64),
    ) -> Watchdog<'a> {
        Watchdog {
            max_seconds: config.max_seconds,
            budget_seconds: if let Selection::Budget(seconds) = config.selection { Some(seconds) } else { None },
            start: Instant::now(),
            elapsed_seconds: 0.0,
            fuel: 0,
            fuel_at_next_check: FUEL_PER_CLOCK_CHECK,
            total_invocations,
            finished_invocations: 0.0,
            last_advance: (0.0, 0.0),
            last_report_seconds: 0.0,
            size_span,
            progress,
        }
    }

    pub fn add_finished_invocations(&mut self, count: usize) {
        self.finished_invocations += count as f64;
    }

    /// Counts steps of total cost `step_cost` in `lane_count` lanes, and returns whether
    /// [`check_timeout`](Self::check_timeout) is due.
    #[inline]
    pub fn consume_fuel(&mut self, step_cost: u64, lane_count: usize) -> bool {
        self.fuel += step_cost * (STEP_OVERHEAD_LANES + lane_count as u64);
        self.fuel > self.fuel_at_next_check
    }

    pub fn get_work_seconds(&self) -> f64 {
        self.fuel as f64 / FUEL_PER_SECOND
    }

    /// The fraction of a [`Selection::Budget`] that is used, or 0 without one.
    pub fn get_budget_fraction(&self) -> f64 {
        self.budget_seconds.map_or(0.0, |budget| {
            let wall_limit = (MAX_SLOWDOWN * budget).min(self.max_seconds / 2.0);
            (self.get_work_seconds() / budget).max(self.elapsed_seconds / wall_limit)
        })
    }

    /// `find_busiest_loop` gives the running loop with the most iterations, and their count.
    pub fn check_timeout(
        &mut self,
        find_busiest_loop: impl FnOnce() -> Option<(Span, u64)>,
    ) -> Result<(), InterpreterError> {
        let (now, limit) = (self.start.elapsed().as_secs_f64(), self.max_seconds);
        (self.elapsed_seconds, self.fuel_at_next_check) = (now, self.fuel + FUEL_PER_CLOCK_CHECK);
        if now > self.last_report_seconds + 0.05 {
            self.last_report_seconds = now;
            let fraction = (self.finished_invocations / self.total_invocations).max(self.get_budget_fraction());
            (self.progress)(fraction.min(1.0));
        }
        if self.finished_invocations > self.last_advance.1 {
            self.last_advance = (now, self.finished_invocations);
        }
        if now > limit && now - self.last_advance.0 > limit / 2.0 {
            let reason = format!("the interpreter stopped at its limit of {limit} s");
            let error = create_timeout_error(&reason, find_busiest_loop());
            return Err(InterpreterError::Timeout(error.note(format!("if it does end, {RAISE_TIME_LIMIT}"))));
        }
        // Only a launch that is far too large is abandoned early, since some workgroups are slower than others.
        let estimate = self.last_advance.0 * self.total_invocations / self.last_advance.1;
        if self.budget_seconds.is_none() && (now > limit || now > limit / 10.0 && estimate > 20.0 * limit) {
            let (invocations, estimate) = (self.total_invocations, estimate.max(now).ceil());
            let message = format!(
                "this launch of {invocations} invocations would take the interpreter about {estimate} s, and its limit is {limit} s"
            );
            let error = Error::input(message).at(self.size_span);
            return Err(InterpreterError::Timeout(
                error.note(format!("make the launch smaller, or {RAISE_TIME_LIMIT}")),
            ));
        }
        Ok(())
    }
}

pub fn create_timeout_error(reason: &str, busiest_loop: Option<(Span, u64)>) -> Error {
    match busiest_loop {
        Some((span, iterations)) => Error::input(format!("this loop may be endless: {reason}"))
            .label(span, format!("still running after {iterations} iterations")),
        None => Error::input(format!("one workgroup takes too long: {reason}")),
    }
}
