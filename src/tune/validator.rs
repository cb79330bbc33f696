//! Decides whether a schedule gives the original's results, in the interpreter and on the device.

use std::cell::Cell;

use super::TuneOptions;
use super::cases::{BOUNDARY_SECONDS, Case, SAMPLE_SECONDS, derive_boundary_case, derive_data_cases};
use crate::Result;
use crate::exec::{Backend, Baseline, Compiled, Experiment, Mismatch, Program, Screening, Session};
use crate::ir::Module;
use crate::launch::{Contents, Difference, Precision};

/// The share of the search's budget that deriving the variations of each launch may take.
const CASE_BUDGET_SHARE: f64 = 0.025;

/// A candidate may take this many times the original's limit in the interpreter.
const MAX_INTERPRETER_SLOWDOWN: f64 = 20.0;

/// A launch that is ready on the device, with the original's results.
struct DeviceCase<S> {
    case: Case,
    baseline: Baseline,
    session: S,
    expected: Contents,
}

pub struct Validator<B: Backend> {
    /// Every candidate is interpreted on this.
    boundary: Option<(Case, Baseline)>,
    /// Only a candidate that would be the result is run on these.
    device_cases: Vec<DeviceCase<B::Session>>,
    fast_math: bool,
    is_drop_in: bool,
    /// Whether any accepted result differed as rounding allows.
    has_seen_rounding: Cell<bool>,
}

fn describe_difference(difference: &Difference) -> String {
    format!("{} is {}, and {} in the original", difference.element, difference.actual, difference.expected)
}

impl<B: Backend> Validator<B> {
    /// `original` is `experiment`'s, compiled for `backend`.
    pub async fn new(
        experiment: &Experiment,
        backend: &B,
        original: &Compiled<B::Pipelines>,
        options: &TuneOptions,
    ) -> Result<Validator<B>> {
        let mut boundary = (!options.fixed_launch).then(|| derive_boundary_case(experiment)).flatten();
        let derive_variations = |base: &Case, may_change_parameters| {
            let deadline_ms = backend.read_clock_ms() + 1e3 * CASE_BUDGET_SHARE * options.budget;
            derive_data_cases(base, may_change_parameters, &|| backend.read_clock_ms() < deadline_ms)
        };
        // A specialized kernel takes its fast path only at the header's own sizes.
        let mut cases = derive_variations(
            &Case { description: "on the header's launch".into(), experiment: experiment.clone() },
            false,
        );
        let launch_bytes: u64 = experiment.initial.iter().map(|bytes| bytes.len() as u64).sum();
        cases.truncate((experiment.limits.max_bytes / launch_bytes.max(1)).max(1) as usize);
        if let Some((case, _)) = &mut boundary {
            cases.extend(derive_variations(case, true));
            cases.push(Case { description: case.description.clone(), experiment: case.experiment.clone() });
            case.experiment.limits.max_seconds = MAX_INTERPRETER_SLOWDOWN * BOUNDARY_SECONDS;
        }
        let mut device_cases = Vec::new();
        for case in cases {
            let Experiment { launch, initial, limits, .. } = &case.experiment;
            let screening = Screening { budget_seconds: SAMPLE_SECONDS, check_races: true };
            let baseline = case.experiment.screen_launch(backend, screening, &mut |_| {}).await.ok();
            let Some(baseline) = baseline.filter(|baseline| baseline.iter_faults().next().is_none()) else { continue };
            let session = backend.open_session(launch, initial, limits.max_seconds).await?;
            let expected = session.run(&Compiled { dispatches: launch.dispatches.clone(), ..original.clone() }).await?;
            let expected = launch.clone_writable(&expected);
            device_cases.push(DeviceCase { case, baseline, session, expected });
        }
        Ok(Validator {
            boundary,
            device_cases,
            fast_math: options.fast_math,
            is_drop_in: !options.fixed_launch,
            has_seen_rounding: Cell::new(false),
        })
    }

    /// What was not covered, or not exact.
    pub fn list_notes(&self) -> Vec<String> {
        let notes = [
            (
                self.is_drop_in && self.boundary.is_none(),
                "no smaller launch could be derived, so only the header's sizes were checked",
            ),
            (self.device_cases.is_empty(), "no other sound data could be derived, so only the header's was checked"),
            (
                self.has_seen_rounding.get(),
                "on this device some schedules round floats differently from the original, as WGSL allows",
            ),
        ];
        notes.into_iter().filter(|note| note.0).map(|note| note.1.into()).collect()
    }

    /// A drop-in takes each launch's own dispatches, whatever its header says.
    fn create_program<'a>(&self, experiment: &Experiment, module: &'a Module) -> Program<'a> {
        let program = experiment.version(module);
        if self.is_drop_in { Program { dispatches: experiment.launch.dispatches.clone(), ..program } } else { program }
    }

    /// An interpreter error is a rejection too, since it leaves the schedule unchecked.
    fn check_in_interpreter(
        &self,
        experiment: &Experiment,
        baseline: &Baseline,
        module: &Module,
    ) -> Result<(), String> {
        match experiment.verify_version(baseline, &self.create_program(experiment, module), self.fast_math) {
            Ok(None) => Ok(()),
            Ok(Some(Mismatch { faults, .. })) if !faults.is_empty() => Err(faults[0].summary.clone()),
            Ok(Some(Mismatch { difference, .. })) => Err(difference.as_ref().map_or_default(describe_difference)),
            Err(error) => Err(format!("the interpreter failed: {}", error.message)),
        }
    }

    pub fn check_boundary(&self, module: &Module) -> Result<(), String> {
        let Some((case, baseline)) = &self.boundary else { return Ok(()) };
        self.check_in_interpreter(&case.experiment, baseline, module)
            .map_err(|reason| format!("{}, {reason}", case.description))
    }

    /// Compares two results from the device.
    pub fn compare_results(
        &self,
        experiment: &Experiment,
        baseline: &Baseline,
        [expected, actual]: [&Contents; 2],
    ) -> Result<(), String> {
        let Some(difference) = experiment.launch.find_difference(expected, actual, Precision::Tolerance) else {
            return Ok(());
        };
        if !experiment.is_explained_by_rounding(baseline, expected, actual) {
            return Err(describe_difference(&difference));
        }
        self.has_seen_rounding.set(true);
        Ok(())
    }

    /// Runs `module`, which `compiled` is, on every other launch.
    pub async fn check_other_launches(&self, module: &Module, compiled: &Compiled<B::Pipelines>) -> Result<(), String> {
        for DeviceCase { case: Case { description, experiment }, baseline, session, expected } in &self.device_cases {
            let check_case = async {
                self.check_in_interpreter(experiment, baseline, module)?;
                let dispatches = self.create_program(experiment, module).dispatches;
                let actual =
                    session.run(&Compiled { dispatches, ..compiled.clone() }).await.map_err(|error| error.message)?;
                self.compare_results(experiment, baseline, [expected, &actual])
            };
            check_case.await.map_err(|reason| format!("{description}, {reason}"))?;
        }
        Ok(())
    }
}
