//! The interpreter's run of the original, complete or sampled, and comparing other runs with it.

use std::cell::OnceCell;
use std::ops::Range;

use super::check::RoundingBound;
use super::interpreter::{Config, DispatchTrace, Fault, InterpreterError, Selection, Trace};
use super::{Coverage, Experiment, Program};
use crate::Result;
use crate::launch::{Contents, Deviation, Difference, Dispatch, Precision};

/// The writable contents after some dispatches, and what the interpreter recorded.
pub(super) struct Interpretation {
    pub results: Contents,
    pub trace: Trace,
}

/// Consecutive dispatches that were interpreted completely, or one dispatch that was sampled.
pub(super) struct Segment {
    pub dispatches: Range<usize>,
    /// The writable contents before them. After a sampled dispatch, those come from the device.
    pub initial: Contents,
    pub run: Interpretation,
}

#[derive(Default)]
pub struct Baseline {
    pub(super) segments: Vec<Segment>,
    /// Whether workgroups ran in sampling order rather than by index.
    pub(super) is_in_sampling_order: bool,
    pub(super) has_checked_races: bool,
    /// Why some dispatch was not interpreted at all.
    pub(super) skip_reason: Option<String>,
    pub(super) total_workgroups: u64,
    /// The iteration limit under which the device's probe finished.
    pub(super) probe_iteration_limit: u32,
    /// By resource, for each strength of random rounding.
    pub(super) rounding_bounds: [OnceCell<Vec<RoundingBound>>; 2],
}

/// How another version's run departs from the baseline.
pub struct Mismatch {
    pub difference: Option<Difference>,
    pub faults: Vec<Fault>,
}

impl Segment {
    /// The statistics of its one dispatch, if that was sampled.
    pub fn get_sampled_dispatch(&self) -> Option<&DispatchTrace> {
        self.run.trace.dispatches.last().filter(|dispatch| !dispatch.is_complete())
    }
}

impl Baseline {
    pub fn iter_faults(&self) -> impl Iterator<Item = &Fault> {
        self.segments.iter().flat_map(|segment| &segment.run.trace.faults)
    }

    pub fn iter_dispatches(&self) -> impl Iterator<Item = &DispatchTrace> + Clone {
        self.segments.iter().flat_map(|segment| &segment.run.trace.dispatches)
    }

    fn count_interpreted_workgroups(&self) -> u64 {
        self.iter_dispatches().map(|dispatch| dispatch.interpreted_workgroups).sum()
    }

    pub fn is_complete(&self) -> bool {
        self.count_interpreted_workgroups() == self.total_workgroups
    }

    pub fn has_stores(&self) -> bool {
        self.segments.iter().any(|segment| segment.run.trace.has_stores())
    }

    pub fn get_coverage(&self) -> Coverage {
        let checked_workgroups = if self.has_checked_races { self.count_interpreted_workgroups() } else { 0 };
        Coverage { checked_workgroups: checked_workgroups as f64, total_workgroups: self.total_workgroups as f64 }
    }

    /// What was not checked for races and out-of-bounds accesses, if anything.
    pub fn describe_gap(&self) -> Option<String> {
        let (checked, total) = (self.count_interpreted_workgroups(), self.total_workgroups);
        let extent = match (self.has_checked_races, checked) {
            (true, _) if checked == total => return None,
            (false, _) | (_, 0) => "not checked".into(),
            _ => format!("checked in only {checked} of {total} workgroups"),
        };
        let reason = self.skip_reason.as_ref().map_or_default(|reason| format!(" ({reason})"));
        Some(format!("races and out-of-bounds accesses were {extent}{reason}"))
    }

    /// The selection that covers the same part of `segment` in a version that has `dispatches`.
    pub(super) fn get_selection(&self, segment: &Segment, dispatches: &[Dispatch]) -> Selection {
        match segment.get_sampled_dispatch() {
            _ if !self.is_in_sampling_order => Selection::All,
            None => Selection::Count(u64::MAX),
            Some(sampled) => {
                let total = u128::from(dispatches[segment.dispatches.start].count_workgroups());
                let count =
                    (total * u128::from(sampled.interpreted_workgroups)).div_ceil(sampled.total_workgroups.into());
                Selection::Count(count as u64)
            }
        }
    }
}

impl Experiment {
    /// Interprets every workgroup of the original.
    pub fn interpret_baseline(&self, check_races: bool, progress: &mut dyn FnMut(f64)) -> Result<Baseline> {
        let (dispatches, initial) = (0..self.launch.dispatches.len(), self.launch.clone_writable(&self.initial));
        let config = Config { check_races, ..Config::default() };
        let run = self.interpret_dispatches(&self.original(), dispatches.clone(), &initial, config, progress)?;
        Ok(Baseline {
            segments: vec![Segment { dispatches, initial, run }],
            has_checked_races: check_races,
            total_workgroups: self.launch.count_workgroups(),
            ..Baseline::default()
        })
    }

    /// Interprets some of `program`'s dispatches from the writable contents `initial`, under the launch's time limit.
    pub(super) fn interpret_dispatches(
        &self,
        program: &Program,
        dispatches: Range<usize>,
        initial: &Contents,
        config: Config,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Interpretation, InterpreterError> {
        let mut contents = self.launch.merge_contents(initial, &self.initial);
        let config = Config { max_seconds: self.limits.max_seconds.min(config.max_seconds), ..config };
        let dispatches = &program.dispatches[dispatches];
        let trace =
            super::interpreter::interpret(program.module, &self.launch, dispatches, &mut contents, &config, progress)?;
        let constants = contents.iter_mut().zip(&self.launch.resources).filter(|(_, resource)| !resource.writable);
        constants.for_each(|(bytes, _)| *bytes = Vec::new());
        Ok(Interpretation { results: contents, trace })
    }

    /// Interprets `program` on the workgroups of `baseline`, giving one run for each segment.
    pub(super) fn replay_baseline(
        &self,
        baseline: &Baseline,
        program: &Program,
        config: Config,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Vec<Interpretation>, InterpreterError> {
        let mut runs: Vec<Interpretation> = Vec::new();
        for (index, segment) in baseline.segments.iter().enumerate() {
            let previous = index.checked_sub(1).map(|index| (&baseline.segments[index], &runs[index]));
            let initial = match previous {
                Some((previous, run))
                    if run.trace.is_complete()
                        && previous.get_sampled_dispatch().is_none()
                        && previous.dispatches.end == segment.dispatches.start =>
                {
                    &run.results
                }
                _ => &segment.initial,
            };
            let config = Config { selection: baseline.get_selection(segment, &program.dispatches), ..config };
            let run = self.interpret_dispatches(program, segment.dispatches.clone(), initial, config, progress)?;
            runs.push(run);
        }
        Ok(runs)
    }

    /// Compares each resource of `run` with `segment`.
    ///
    /// Two versions may divide the work among workgroups differently, so that their samples differ. Without races a
    /// location is stored by one workgroup only, so samples are compared where both stored or neither did. That does
    /// not hold for atomics, which are then left out.
    pub(super) fn measure_deviations(
        &self,
        segment: &Segment,
        run: &Interpretation,
        precision: Precision,
    ) -> impl Iterator<Item = Deviation> {
        let is_sampled = segment.get_sampled_dispatch().is_some();
        (0..self.launch.resources.len()).map(move |index| {
            let [expected, actual] = [&segment.run, run].map(|run| &run.trace.resources[index]);
            let is_compared = |offset: usize| {
                !is_sampled
                    || !expected.has_atomic_updates
                        && !actual.has_atomic_updates
                        && expected.stored_offsets.contains(offset) == actual.stored_offsets.contains(offset)
            };
            self.launch.measure_deviation(
                index,
                [&segment.run.results[index], &run.results[index]],
                precision,
                &is_compared,
            )
        })
    }

    pub(super) fn find_mismatch(
        &self,
        baseline: &Baseline,
        runs: &[Interpretation],
        precision: Precision,
    ) -> Option<Mismatch> {
        let mut pairs = baseline.segments.iter().zip(runs);
        let difference = pairs.find_map(|(segment, run)| {
            self.measure_deviations(segment, run, precision).find_map(|deviation| deviation.difference)
        });
        let faults = runs.iter().flat_map(|run| &run.trace.faults).filter(|fault| !fault.may_be_speculated);
        let faults: Vec<Fault> = faults.cloned().collect();
        (difference.is_some() || !faults.is_empty()).then_some(Mismatch { difference, faults })
    }
}
