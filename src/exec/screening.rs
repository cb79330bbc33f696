//! Keeps an endless or far too long launch away from a device, and records a [`Baseline`] on the way.
//!
//! Each dispatch is interpreted in turn, within a budget. If that completes it, nothing more is needed. Otherwise the
//! workgroups outside the sample might still be endless, so the device first gets a [`Probe`], whose results are also the
//! input of the next dispatch's sample.

use super::baseline::Segment;
use super::device::{RAISE_TIME_LIMIT, USE_CPU, create_device_error};
use super::interpreter::{Config, DispatchTrace, InterpreterError, Selection, may_wait_for_other_workgroups};
use super::{Backend, Baseline, Compiled, Experiment, Probe, Program, Session, compile, estimate_overrun_ms};
use crate::launch::Contents;
use crate::{Error, Result, Span};

/// A probe's loops may make this many times the iterations of the sample's longest, and at least the minimum.
const ITERATION_HEADROOM: u64 = 8;
const MIN_ITERATION_LIMIT: u64 = 1 << 14;
const MAX_ITERATION_LIMIT: u64 = 1 << 31;

/// The share of the launch's time limit that the loops outside the sample may add to a probe.
const MAX_PROBE_EXCESS: f64 = 0.05;

/// No device of the kind is more than this many times as fast as the interpreter.
const MAX_SOFTWARE_SPEEDUP: f64 = 1e3;
const MAX_HARDWARE_SPEEDUP: f64 = 1e5;

/// A workgroup that waits for others, or does their work, is interpreted for at most this long.
const MAX_WAITING_SECONDS: f64 = 2.0;

/// How thoroughly to interpret a launch.
#[derive(Clone, Copy, Debug)]
pub struct Screening {
    pub budget_seconds: f64,
    pub check_races: bool,
}

impl Screening {
    /// Enough to estimate the work and to see what the kernel stores.
    pub const MINIMAL: Screening = Screening { budget_seconds: 0.1, check_races: false };
    /// A check interprets two versions, so this makes about a second in all.
    pub const DEFAULT: Screening = Screening { budget_seconds: 0.5, check_races: true };
}

#[derive(Debug)]
pub enum ScreeningError {
    /// This device cannot run the launch, but the interpreter may.
    Unsupported(Error),
    Failed(Error),
}

impl ScreeningError {
    /// The error without the advice to use the interpreter.
    pub fn into_cause(self) -> Error {
        let (ScreeningError::Unsupported(error) | ScreeningError::Failed(error)) = self;
        error
    }
}

impl From<Error> for ScreeningError {
    fn from(error: Error) -> ScreeningError {
        ScreeningError::Failed(error)
    }
}

impl From<ScreeningError> for Error {
    fn from(error: ScreeningError) -> Error {
        match error {
            ScreeningError::Unsupported(error) => error.note(USE_CPU),
            ScreeningError::Failed(error) => error,
        }
    }
}

/// The original on a device, screened and ready to run.
pub struct Prepared<B: Backend> {
    pub session: B::Session,
    pub original: Compiled<B::Pipelines>,
    pub baseline: Baseline,
    pub compile_ms: f64,
}

fn create_iteration_limit_error<B: Backend>(backend: &B, limit: u64, span: Span) -> ScreeningError {
    let name = backend.get_adapter().name.split(' ').next().unwrap_or_default();
    let message = format!("{name} ends a kernel's loops after {limit} iterations, and this one may make more");
    ScreeningError::Unsupported(create_device_error(message).at(span))
}

impl Experiment {
    pub async fn prepare<B: Backend>(
        &self,
        backend: &B,
        screening: Screening,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Prepared<B>, ScreeningError> {
        backend.check_support(&self.module, &self.launch).map_err(ScreeningError::Unsupported)?;
        let session = backend.open_session(&self.launch, &self.initial, self.limits.max_seconds).await?;
        let start_ms = backend.read_clock_ms();
        let original = compile(backend, &self.original(), &self.launch).await?;
        let compile_ms = backend.read_clock_ms() - start_ms;
        let baseline = self.screen_launch(backend, screening, progress).await?;
        Ok(Prepared { session, original, baseline, compile_ms })
    }

    /// Fails unless the device can be given the original.
    pub async fn screen_launch<B: Backend>(
        &self,
        backend: &B,
        screening: Screening,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Baseline, ScreeningError> {
        let mut baseline = Baseline {
            is_in_sampling_order: true,
            has_checked_races: screening.check_races,
            total_workgroups: self.launch.count_workgroups(),
            probe_iteration_limit: MIN_ITERATION_LIMIT as u32,
            ..Baseline::default()
        };
        let (mut contents, dispatch_count) = (self.launch.clone_writable(&self.initial), self.launch.dispatches.len());
        let writable_bytes: u64 = contents.iter().map(|bytes| bytes.len() as u64).sum();
        let mut seconds_left = screening.budget_seconds;
        for index in 0..dispatch_count {
            let budget_seconds = seconds_left.max(1e-3) / (dispatch_count - index) as f64;
            let mut report = |fraction| progress((index as f64 + fraction) / dispatch_count as f64);
            let segment = match baseline.segments.len() as u64 * writable_bytes > self.limits.max_bytes {
                true => Err("the launch's dispatches take too much memory".into()),
                false => {
                    self.sample_dispatch(index, &contents, Screening { budget_seconds, ..screening }, &mut report)?
                }
            };
            let sample = segment.as_ref().ok().and_then(|segment| segment.run.trace.dispatches.last());
            let iteration_count = sample.map_or(0, |sample| sample.max_loop_iterations);
            if let Some(limit) = backend.get_loop_iteration_limit().filter(|&limit| iteration_count > limit) {
                return Err(create_iteration_limit_error(backend, limit, Span::default()));
            }
            let limit = (ITERATION_HEADROOM * iteration_count).min(MAX_ITERATION_LIMIT) as u32;
            baseline.probe_iteration_limit = baseline.probe_iteration_limit.max(limit);
            seconds_left -= sample.map_or(0.0, |sample| sample.work_seconds);
            contents = match &segment {
                Ok(segment) if segment.run.trace.is_complete() => segment.run.results.clone(),
                _ => self.probe_dispatch(backend, index, contents, sample, &mut baseline.probe_iteration_limit).await?,
            };
            match segment {
                Ok(segment) => append_segment(&mut baseline.segments, segment),
                Err(reason) => baseline.skip_reason = Some(reason),
            }
        }
        Ok(baseline)
    }

    /// The segment for one dispatch, or the reason why the interpreter has none and the device must decide.
    fn sample_dispatch(
        &self,
        index: usize,
        initial: &Contents,
        screening: Screening,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Result<Segment, String>> {
        let kernel = self.module.find_function(&self.launch.dispatches[index].kernel);
        let may_wait = kernel.is_some_and(|kernel| may_wait_for_other_workgroups(&self.module, kernel));
        let config = Config {
            check_races: screening.check_races,
            selection: Selection::Budget(screening.budget_seconds),
            max_seconds: if may_wait { MAX_WAITING_SECONDS.max(4.0 * screening.budget_seconds) } else { f64::INFINITY },
            ..Config::default()
        };
        let dispatches = index..index + 1;
        match self.interpret_dispatches(&self.original(), dispatches.clone(), initial, config, progress) {
            Ok(run) => Ok(Ok(Segment { dispatches, initial: initial.clone(), run })),
            Err(InterpreterError::Timeout(_)) if may_wait => {
                Ok(Err("a loop on an atomic does not end in the interpreter".into()))
            }
            Err(InterpreterError::Timeout(error)) => Err(error),
            Err(InterpreterError::Unsupported(error)) => Ok(Err(error.message)),
        }
    }

    /// Proves on the device that one dispatch ends in time. Returns the writable contents after it, unless it is the last.
    async fn probe_dispatch<B: Backend>(
        &self,
        backend: &B,
        index: usize,
        initial: Contents,
        sample: Option<&DispatchTrace>,
        iteration_limit: &mut u32,
    ) -> Result<Contents, ScreeningError> {
        let (dispatch, max_seconds) = (&self.launch.dispatches[index], self.limits.max_seconds);
        let interpreter_seconds = sample.map(DispatchTrace::estimate_total_seconds);
        let max_speedup = if backend.get_adapter().software { MAX_SOFTWARE_SPEEDUP } else { MAX_HARDWARE_SPEEDUP };
        if let Some(seconds) = interpreter_seconds.filter(|seconds| seconds / max_speedup > max_seconds) {
            return Err(self.create_overrun_error(index, seconds / max_speedup).into());
        }
        let may_overrun = interpreter_seconds.is_none_or(|seconds| seconds > max_seconds / 4.0);
        let is_last = index + 1 == self.launch.dispatches.len();
        let driver_limit = backend.get_loop_iteration_limit();
        if let Some(limit) = driver_limit {
            // The driver counts the iterations of all loops together, and the probe counts each loop's own.
            let sampled = sample.map_or(0, |sample| sample.max_loop_iterations);
            *iteration_limit = (limit - sampled).max(sampled + 1).min(limit - 1) as u32;
        }
        let program = Program { dispatches: vec![dispatch.clone()], ..self.original() };
        let mut first_probe_ms = None;
        loop {
            let mut probe = Probe::new(&program, &self.launch, Some(*iteration_limit))?;
            if is_last && !may_overrun && !probe.has_bounded_loops() {
                return Ok(initial);
            }
            let compiled = probe.compile_or_unbound(backend, &program, &self.launch).await?;
            let contents = probe.extend_contents(self.launch.merge_contents(&initial, &self.initial));
            let session = backend.open_session(&probe.launch, &contents, max_seconds).await?;
            drop(contents);
            if may_overrun
                && first_probe_ms.is_none()
                && let Some(estimate_ms) = estimate_overrun_ms(&session, &compiled, 1e3 * max_seconds).await?
            {
                return Err(self.create_overrun_error(index, estimate_ms / 1e3).into());
            }
            if is_last && !probe.has_bounded_loops() {
                return Ok(initial);
            }
            let start_ms = backend.read_clock_ms();
            let mut results = session.run(&compiled).await?;
            let probe_ms = backend.read_clock_ms() - start_ms;
            let Some(span) = probe.take_exhausted_loop(&mut results) else {
                return Ok(self.launch.clone_writable(&results));
            };
            if let Some(limit) = driver_limit {
                return Err(create_iteration_limit_error(backend, limit, span));
            }
            let excess_ms = probe_ms - *first_probe_ms.get_or_insert(probe_ms);
            let allowed_ms = MAX_PROBE_EXCESS * 1e3 * max_seconds;
            if excess_ms > allowed_ms || u64::from(*iteration_limit) >= MAX_ITERATION_LIMIT {
                let error = Error::input("this loop may be endless: a trial run on the device had to end it")
                    .label(span, format!("still running after {iteration_limit} iterations"));
                return Err(error.note(format!("if it does end, {RAISE_TIME_LIMIT}")).into());
            }
            let growth = (allowed_ms / probe_ms).clamp(2.0, 8.0) as u64;
            *iteration_limit = (u64::from(*iteration_limit) * growth).min(MAX_ITERATION_LIMIT) as u32;
        }
    }

    fn create_overrun_error(&self, dispatch_index: usize, min_seconds: f64) -> Error {
        let (seconds, limit) = (min_seconds.ceil(), self.limits.max_seconds);
        Error::input(format!("this launch would take the device at least {seconds} s, and the limit is {limit} s"))
            .at(self.launch.header.place(&format!("step.{dispatch_index}.workgroups")))
            .note(format!("make the launch smaller, or {RAISE_TIME_LIMIT}"))
    }
}

/// Merges consecutive complete dispatches, so that only their first and last contents are kept.
fn append_segment(segments: &mut Vec<Segment>, segment: Segment) {
    match segments.last_mut() {
        Some(last)
            if last.dispatches.end == segment.dispatches.start
                && last.run.trace.is_complete()
                && segment.run.trace.is_complete() =>
        {
            (last.dispatches.end, last.run.results) = (segment.dispatches.end, segment.run.results);
            last.run.trace.faults.extend(segment.run.trace.faults);
            last.run.trace.counts.extend(segment.run.trace.counts);
            last.run.trace.dispatches.extend(segment.run.trace.dispatches);
        }
        _ => segments.push(segment),
    }
}
