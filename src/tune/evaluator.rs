//! Compiles a candidate, has it validated, and times it.

use std::cell::Cell;

use super::TuneOptions;
use super::validator::Validator;
use crate::exec::interpreter::FaultKind;
use crate::exec::{
    Backend, Baseline, Benchmark, Compiled, Experiment, Finding, Prepared, Probe, Program, Screening, ScreeningError,
    Session, Timer, Timing, compile, compile_within, estimate_overrun_ms, median,
};
use crate::ir::Module;
use crate::launch::{Contents, Difference, Precision};
use crate::{Error, LineIndex, Result};

/// Windows resets a GPU whose dispatch takes two seconds. A CPU device has only a browser's ten.
const WATCHDOG_MS: f64 = 1000.0;
const SOFTWARE_WATCHDOG_MS: f64 = 5000.0;

/// How much slower than the original a bad schedule may be.
const MAX_SLOWDOWN: f64 = 100.0;

/// A driver may always take this many seconds over a schedule, and this many times what it took over the original.
const MIN_COMPILE_TIMEOUT_SECONDS: f64 = 10.0;
const MAX_COMPILE_SLOWDOWN: f64 = 20.0;

/// The most of the search's budget for interpreting the original.
const SCREENING_BUDGET_SHARE: f64 = 0.025;

/// Early-stop bounds `(upper, lower)` for each extra measurement round. Sampling stops once the median of
/// `candidate_ms / best_ms` is outside `lower..upper`.
const EARLY_STOP_BOUNDS: [(f64, f64); 6] = [(3.0, 0.0), (1.5, 0.4), (1.25, 0.6), (1.1, 0.6), (1.0, 0.8), (1.0, 0.8)];

/// How much faster a schedule must be to become the best, so that the search does not wander on noise.
const MIN_IMPROVEMENT_RATIO: f64 = 1.02;

/// A program with the right results on the header's launch, and its time.
pub struct Timed<Pipelines> {
    benchmark: Benchmark<Pipelines>,
    /// Derived from its ratio to the best schedule before it.
    pub milliseconds: f64,
    /// Noise only ever adds to a sample.
    pub min_sample_ms: f64,
    /// Whether it is known to be right on the other launches too.
    is_validated: Cell<bool>,
}

pub struct Evaluator<'a, B: Backend> {
    experiment: &'a Experiment,
    backend: &'a B,
    timer: Timer<B::Session>,
    validator: Validator<B>,
    baseline: Baseline,
    pub original: Timed<B::Pipelines>,
    expected: Contents,
    compile_timeout_seconds: f64,
    /// The driver is still busy with a schedule that was abandoned, which disturbs the clock.
    pub is_stalled: Cell<bool>,
    notes: Vec<String>,
}

fn get_watchdog_ms(backend: &impl Backend) -> f64 {
    if backend.get_adapter().software { SOFTWARE_WATCHDOG_MS } else { WATCHDOG_MS }
}

/// Whether one dispatch of `program` would take long enough for the system to reset the device.
async fn may_trigger_watchdog<B: Backend>(
    backend: &B,
    experiment: &Experiment,
    program: &Program<'_>,
    session: &B::Session,
) -> Result<bool> {
    let mut program = program.clone();
    program.dispatches.iter_mut().for_each(|dispatch| dispatch.repeat = 1);
    let probe = Probe::new(&program, &experiment.launch, None)?;
    let compiled = compile(backend, &probe.get_program(), &experiment.launch).await?;
    Ok(estimate_overrun_ms(session, &compiled, get_watchdog_ms(backend)).await?.is_some())
}

/// Fails unless the original's results are defined, as expected, and able to tell schedules apart.
fn check_original(experiment: &Experiment, baseline: &Baseline, results: &Contents) -> Result<()> {
    if let Some(Difference { element, expected, actual, .. }) = experiment.launch.unmet_expectation(results) {
        return Err(Error::input(format!("the kernel gives {element} = {actual}, but the header expects {expected}")));
    }
    let advice = "give the header uniform values and inputs on which it has work to do";
    if experiment.has_written_nothing(baseline, results) {
        return Err(
            Error::input("the kernel writes nothing on this launch, so no schedule can be checked").note(advice)
        );
    }
    match experiment.find_non_finite(baseline, results) {
        Some(non_finite) if experiment.has_only_non_finite_outputs(&non_finite) => {
            Err(Error::input(format!("no schedule can be checked on this launch: {non_finite}")).note(advice))
        }
        _ => Ok(()),
    }
}

fn check_faults(experiment: &Experiment, baseline: &Baseline) -> Result<()> {
    let Some(fault) = baseline.iter_faults().next() else { return Ok(()) };
    let finding = Finding::new(fault, &LineIndex::new(&experiment.source));
    let mut error = Error {
        labels: finding.places,
        ..Error::input(format!("the original's results are undefined: {}", finding.message))
    };
    error.notes.extend((fault.kind == FaultKind::Bounds).then(|| "`--checked` defines out-of-bounds accesses".into()));
    error
        .notes
        .extend(experiment.is_proposed.then(|| "the fault may lie in the inferred launch: write a header".into()));
    Err(error)
}

impl<'a, B: Backend> Evaluator<'a, B> {
    /// Screens, runs and times the original.
    pub async fn new(experiment: &'a Experiment, backend: &'a B, options: &TuneOptions) -> Result<Evaluator<'a, B>> {
        let budget_seconds = (SCREENING_BUDGET_SHARE * options.budget).min(Screening::DEFAULT.budget_seconds);
        let Prepared { session, original, baseline, compile_ms } = experiment
            .prepare(backend, Screening { budget_seconds, check_races: true }, &mut |_| {})
            .await
            .map_err(ScreeningError::into_cause)?;
        check_faults(experiment, &baseline)?;
        if !baseline.is_complete()
            && may_trigger_watchdog(backend, experiment, &experiment.original(), &session).await?
        {
            let seconds = get_watchdog_ms(backend) / 1e3;
            let message = format!("a dispatch would take over {seconds} s, for which the system may reset the GPU");
            return Err(Error::input(message).note("tune on a smaller launch"));
        }
        let expected = session.run(&original).await?;
        check_original(experiment, &baseline, &expected)?;
        let mut notes: Vec<String> = original.note.iter().cloned().chain(baseline.describe_gap()).collect();
        if let Some(difference) =
            experiment.launch.find_difference(&expected, &session.run(&original).await?, Precision::Tolerance)
        {
            let element = difference.element;
            notes.push(format!("{element} differs between runs of the original, so right schedules may be rejected"));
        }
        let validator = Validator::new(experiment, backend, &original, options).await?;
        let (timer, benchmark) = Timer::new(session, original).await?;
        let milliseconds = timer.take_sample_ms(&benchmark).await?.min(benchmark.first_sample_ms);
        Ok(Evaluator {
            experiment,
            backend,
            timer,
            validator,
            baseline,
            original: Timed { benchmark, milliseconds, min_sample_ms: milliseconds, is_validated: Cell::new(true) },
            expected,
            compile_timeout_seconds: (MAX_COMPILE_SLOWDOWN * compile_ms / 1e3).max(MIN_COMPILE_TIMEOUT_SECONDS),
            is_stalled: Cell::new(false),
            notes,
        })
    }

    pub fn list_notes(&self) -> Vec<String> {
        [self.notes.clone(), self.validator.list_notes()].concat()
    }

    /// Times `module`, or says why it is rejected. `best` is the schedule to beat, and one that does is validated fully.
    pub async fn evaluate_candidate(
        &self,
        module: &Module,
        predicted_ms: f64,
        best: Option<&Timed<B::Pipelines>>,
    ) -> Result<Timed<B::Pipelines>, String> {
        const TOO_LONG: &str = "a dispatch might take long enough for the system to reset the GPU";
        let (experiment, get_message) = (self.experiment, |error: Error| error.message);
        let dispatch_count: f64 = experiment.launch.dispatches.iter().map(|dispatch| f64::from(dispatch.repeat)).sum();
        let max_launch_ms = get_watchdog_ms(self.backend) * dispatch_count;
        if predicted_ms > max_launch_ms {
            return Err(TOO_LONG.into());
        }
        self.validator.check_boundary(module)?;
        let program = experiment.version(module);
        let compiled = compile_within(self.backend, &program, &experiment.launch, self.compile_timeout_seconds).await;
        let Some(compiled) = compiled.map_err(get_message)? else {
            self.is_stalled.set(true);
            return Err(format!("the driver did not compile it within {:.0} s", self.compile_timeout_seconds));
        };
        if self.original.milliseconds * MAX_SLOWDOWN > max_launch_ms
            && may_trigger_watchdog(self.backend, experiment, &program, &self.timer.session)
                .await
                .map_err(get_message)?
        {
            return Err(TOO_LONG.into());
        }
        let actual = self.timer.session.run(&compiled).await.map_err(get_message)?;
        self.validator.compare_results(experiment, &self.baseline, [&self.expected, &actual])?;
        let timed = self.time_candidate(compiled, best.unwrap_or(&self.original)).await.map_err(get_message)?;
        if best.is_none_or(|best| timed.milliseconds < best.milliseconds) {
            self.validate_candidate(module, &timed).await?;
        }
        Ok(timed)
    }

    /// Checks a timed candidate on the other launches, unless that has been done.
    pub async fn validate_candidate(&self, module: &Module, timed: &Timed<B::Pipelines>) -> Result<(), String> {
        if !timed.is_validated.get() {
            self.validator.check_other_launches(module, &timed.benchmark.compiled).await?;
            timed.is_validated.set(true);
        }
        Ok(())
    }

    /// A device's speed drifts with its clock and its other work, so a candidate is sampled in turn with `best`.
    async fn time_candidate(
        &self,
        compiled: Compiled<B::Pipelines>,
        best: &Timed<B::Pipelines>,
    ) -> Result<Timed<B::Pipelines>> {
        let benchmark = self.timer.calibrate(compiled).await?;
        let min_sample_ms = benchmark.first_sample_ms;
        let mut timed = Timed { benchmark, milliseconds: 0.0, min_sample_ms, is_validated: Cell::new(false) };
        let mut ratios = vec![min_sample_ms / self.take_sample_ms(best).await?];
        for (upper, lower) in EARLY_STOP_BOUNDS {
            if !(lower..upper).contains(&median(ratios.iter().copied())) {
                break;
            }
            let (candidate_ms, best_ms) = (self.take_sample_ms(&timed).await?, self.take_sample_ms(best).await?);
            timed.min_sample_ms = timed.min_sample_ms.min(candidate_ms);
            ratios.push(candidate_ms / best_ms);
        }
        // A winner is credited with no more than was seen, or a run of lucky wins would compound.
        timed.milliseconds = match median(ratios) * MIN_IMPROVEMENT_RATIO {
            ..1.0 => timed.min_sample_ms.min(best.milliseconds / MIN_IMPROVEMENT_RATIO.sqrt()),
            ratio => best.milliseconds * ratio,
        };
        Ok(timed)
    }

    pub async fn take_sample_ms(&self, timed: &Timed<B::Pipelines>) -> Result<f64> {
        self.timer.take_sample_ms(&timed.benchmark).await
    }

    pub async fn compare_with_original(&self, finalist: &Timed<B::Pipelines>) -> Result<Timing> {
        self.timer.compare([&self.original.benchmark, &finalist.benchmark], &mut |_| {}).await
    }
}
