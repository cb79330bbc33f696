//! The original against its optimized version: results first, and then counts and times.

use super::MAX_FINDINGS;
use crate::exec::baseline::Interpretation;
use crate::exec::interpreter::{Config, InterpreterError};
use crate::exec::{
    Backend, Baseline, Device, Experiment, Finding, Mismatch, Outcome, Prepared, Profile, Program, Progress, Report,
    Screening, ScreeningError, Session, Timer, compile,
};
use crate::ir::Module;
use crate::launch::{Difference, Precision};
use crate::pipeline::Step;
use crate::{Error, ErrorKind, LineIndex, Options, Result, optimize_module, wgsl};

/// How often a device runs the original again, to see whether it agrees with itself.
const MAX_RERUNS: usize = 4;

/// The interpreter's budget for each version when a device's results differ and the usual sample does not say why.
const THOROUGH_SCREENING: Screening = Screening { budget_seconds: 3.0, check_races: true };

/// What is blamed when results differ before any pass has run.
const TRANSLATION: &str = "reading and writing WGSL";

/// An optimized version, and how it came about.
#[derive(Clone, Copy)]
pub struct Optimization<'a> {
    pub module: &'a Module,
    /// Those that were traced can be blamed.
    pub steps: &'a [Step],
    /// Whether floats may differ within the tolerance in the interpreter too.
    pub fast_math: bool,
}

impl Experiment {
    /// Optimizes the source, runs both versions, and compares them.
    pub async fn check(
        &self,
        options: &Options,
        device: &Device,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report> {
        progress(Progress { stage: "Optimizing", done: 0.0 });
        let mut options = options.clone();
        (options.settings.trace, options.settings.files) = (true, self.files.clone());
        let crate::Optimized { module, steps, .. } = &optimize_module(self.with_header(), &options)?;
        self.compare(Optimization { module, steps, fast_math: options.settings.fast_math }, device, progress).await
    }

    pub async fn compare(
        &self,
        optimization: Optimization<'_>,
        device: &Device,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report> {
        match device {
            #[cfg(feature = "gpu")]
            Device::Both(gpu) | Device::Gpu(gpu) => {
                self.compare_on(optimization, gpu, matches!(device, Device::Both(_)), progress).await
            }
            Device::Cpu { reason } => self.compare_in_interpreter(optimization, reason.as_deref(), progress),
        }
    }

    fn compare_in_interpreter(
        &self,
        optimization: Optimization,
        reason: Option<&str>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report> {
        let baseline = self.interpret_baseline(true, &mut Progress::start_stage("Running the original", progress))?;
        let mut report = self.create_interpreter_report(&baseline, reason);
        if self.report_interpreter_failure(&mut report, &baseline, optimization, progress)? {
            return Ok(report);
        }
        // The counts belong to the IR, which knows the source's lines, but what users get is the text.
        let written = wgsl::read(&wgsl::write(optimization.module).text).map_err(wrap_text_error)?;
        let mut report_progress = Progress::start_stage("Running the output as written", progress);
        let (results, _) = self
            .interpret(&self.version(&written), Config::default(), &mut report_progress)
            .map_err(wrap_text_error)?;
        let difference = self.launch.find_difference(&report.optimized, &results, Precision::Exact);
        report.optimized = results;
        match difference {
            Some(difference) => {
                report.blame = Some(TRANSLATION.into());
                self.report_mismatch(&mut report, Mismatch { difference: Some(difference), faults: Vec::new() });
            }
            None => self.conclude_agreement(&mut report, &baseline),
        }
        Ok(report)
    }

    /// Without `use_interpreter`, the interpreter only screens the launch, and explains a difference.
    pub async fn compare_on<B: Backend>(
        &self,
        optimization: Optimization<'_>,
        backend: &B,
        use_interpreter: bool,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report> {
        let screening = if use_interpreter { Screening::DEFAULT } else { Screening::MINIMAL };
        let prepared =
            self.prepare(backend, screening, &mut Progress::start_stage("Running the original", progress)).await;
        let Prepared { session, original, mut baseline, compile_ms } = match prepared {
            Err(ScreeningError::Unsupported(error)) if use_interpreter => {
                return self.compare_in_interpreter(optimization, Some(&error.message), progress);
            }
            prepared => prepared?,
        };
        let mut report = self.create_report(backend.get_adapter().clone(), &baseline, session.run(&original).await?);
        report.notes.extend(original.note.clone());
        let program = self.version(optimization.module);
        if !use_interpreter {
            self.replay_version(&baseline, &program, progress)?;
        } else if self.report_interpreter_failure(&mut report, &baseline, optimization, progress)? {
            return Ok(report);
        }
        let optimized = compile(backend, &program, &self.launch).await.map_err(wrap_output_error)?;
        report.optimized = session.run(&optimized).await.map_err(wrap_output_error)?;
        if let Some(difference) = self.launch.find_difference(&report.original, &report.optimized, Precision::Tolerance)
        {
            progress(Progress { stage: "Looking for the cause", done: 0.0 });
            let mut caveat =
                use_interpreter.then(|| self.explain_difference(&report, &baseline, &difference)).flatten();
            if caveat.is_none() && !(use_interpreter && baseline.is_complete()) {
                baseline = self.screen_launch(backend, THOROUGH_SCREENING, &mut |_| {}).await?;
                report.coverage = baseline.get_coverage();
                let device_results = std::mem::take(&mut report.optimized);
                let has_failed = self.report_interpreter_failure(&mut report, &baseline, optimization, progress)?;
                report.optimized = device_results;
                if has_failed {
                    return Ok(report);
                }
                caveat = self.explain_difference(&report, &baseline, &difference);
            }
            let Some(caveat) = caveat else {
                let prepared = Prepared::<B> { session, original, baseline, compile_ms };
                self.report_device_difference(&mut report, backend, &prepared, optimization, difference).await;
                return Ok(report);
            };
            report.caveats.push(caveat);
        }
        self.conclude_agreement(&mut report, &baseline);
        if report.passed {
            let mut report_progress = Progress::start_stage("Timing", progress);
            let (timer, original) = Timer::new(session, original).await?;
            let optimized = timer.calibrate(optimized).await?;
            report.timing = Some(timer.compare([&original, &optimized], &mut report_progress).await?);
        }
        Ok(report)
    }

    /// `None` if the version is past one of the interpreter's limits and the device can run it instead.
    fn replay_version(
        &self,
        baseline: &Baseline,
        program: &Program,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Option<Vec<Interpretation>>> {
        let config = Config { check_races: baseline.has_checked_races, ..Config::default() };
        match self.replay_baseline(
            baseline,
            program,
            config,
            &mut Progress::start_stage("Running the optimized version", progress),
        ) {
            Ok(runs) => Ok(Some(runs)),
            Err(InterpreterError::Unsupported(_)) if baseline.is_in_sampling_order => Ok(None),
            Err(InterpreterError::Unsupported(error)) => Err(wrap_output_error(error)),
            Err(InterpreterError::Timeout(error)) => Err(Error { kind: ErrorKind::Input, ..wrap_output_error(error) }),
        }
    }

    /// How `program` departs from `baseline` in the interpreter, if it does.
    pub fn verify_version(&self, baseline: &Baseline, program: &Program, fast_math: bool) -> Result<Option<Mismatch>> {
        let config = Config { check_races: baseline.has_checked_races, ..Config::default() };
        let runs = self.replay_baseline(baseline, program, config, &mut |_| {})?;
        Ok(self.find_illegal_mismatch(baseline, &runs, fast_math))
    }

    /// Versions must agree exactly, unless `fast_math` or the order of atomics lets floats round differently.
    fn find_illegal_mismatch(&self, baseline: &Baseline, runs: &[Interpretation], fast_math: bool) -> Option<Mismatch> {
        let exact = self.find_mismatch(baseline, runs, Precision::Exact)?;
        let may_round = fast_math || self.find_order_dependence(baseline, Precision::Exact).is_some();
        if may_round { self.find_mismatch(baseline, runs, Precision::Tolerance) } else { Some(exact) }
    }

    /// Concludes the report and returns `true` if the original has a fault, or the versions disagree in the interpreter.
    fn report_interpreter_failure(
        &self,
        report: &mut Report,
        baseline: &Baseline,
        optimization: Optimization,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<bool> {
        if self.report_faults(report, baseline) {
            return Ok(true);
        }
        let Some(runs) = self.replay_version(baseline, &self.version(optimization.module), progress)? else {
            report.caveats.push("the optimized version is too large for the interpreter to check".into());
            return Ok(false);
        };
        if let ([run], true) = (&runs[..], baseline.is_complete()) {
            report.optimized_counts = Some(Profile::new(&run.trace, &LineIndex::new(&self.source)));
            report.optimized = self.launch.merge_contents(&run.results, &self.initial);
        }
        let Some(mismatch) = self.find_illegal_mismatch(baseline, &runs, optimization.fast_math) else {
            return Ok(false);
        };
        progress(Progress { stage: "Looking for the cause", done: 0.0 });
        if mismatch.faults.is_empty()
            && let Some(dependence) = self.find_order_dependence(baseline, Precision::Tolerance)
        {
            report.difference = mismatch.difference;
            report_order_dependence(report, &dependence);
            return Ok(true);
        }
        let is_wrong =
            |module| !matches!(self.verify_version(baseline, &self.version(module), optimization.fast_math), Ok(None));
        report.blame = self
            .list_versions(optimization)
            .into_iter()
            .find(|version| is_wrong(version.1))
            .map(|version| version.0.into());
        self.report_mismatch(report, mismatch);
        Ok(true)
    }

    /// The module as read, and after each traced step that changed it.
    fn list_versions<'a>(&'a self, optimization: Optimization<'a>) -> Vec<(&'a str, &'a Module)> {
        let traced = optimization.steps.iter().filter_map(|step| Some((&step.pass[..], step.module.as_ref()?)));
        let mut versions: Vec<_> = std::iter::once((TRANSLATION, &self.module)).chain(traced).collect();
        versions.dedup_by_key(|version| version.1.fingerprint());
        versions
    }

    fn report_mismatch(&self, report: &mut Report, mismatch: Mismatch) {
        let lines = LineIndex::new(&self.source);
        report.findings = mismatch.faults.iter().take(MAX_FINDINGS).map(|fault| Finding::new(fault, &lines)).collect();
        let summary = match (&mismatch.difference, report.findings.first()) {
            (Some(difference), _) => format!("Different results: {}", describe_difference(difference)),
            (None, first) => format!("The optimized version has a fault: {}", first.map_or("", |first| &first.message)),
        };
        let blame = report.blame.as_ref().map_or_default(|pass| format!(". The first step to blame is `{pass}`"));
        report.difference = mismatch.difference;
        report.conclude(Outcome::Different, summary + &blame);
    }

    /// The caveat for a legal difference on the device, between versions that agree in the interpreter.
    fn explain_difference(&self, report: &Report, baseline: &Baseline, difference: &Difference) -> Option<String> {
        let Difference { count, binding, .. } = difference;
        if self.find_order_dependence(baseline, Precision::Tolerance).is_some() {
            return Some(format!("on this device {count} numbers of `{binding}` differ"));
        }
        self.is_explained_by_rounding(baseline, &report.original, &report.optimized).then(|| {
            format!(
                "this device rounds floats differently in the two versions, as WGSL allows: {}",
                describe_difference(difference)
            )
        })
    }

    /// Concludes the report on a difference that the device shows and the interpreter does not.
    async fn report_device_difference<B: Backend>(
        &self,
        report: &mut Report,
        backend: &B,
        Prepared { session, original, baseline, .. }: &Prepared<B>,
        optimization: Optimization<'_>,
        difference: Difference,
    ) {
        let compare_results =
            |results: &[Vec<u8>]| self.launch.find_difference(&report.original, results, Precision::Tolerance);
        let mut instability = None;
        for _ in 0..MAX_RERUNS {
            if instability.is_none() {
                instability = session.run(original).await.ok().and_then(|results| compare_results(&results));
            }
        }
        let mut verdict = format!("Different results on this device: {}", describe_difference(&difference));
        if baseline.is_complete() {
            verdict += ". They agree in the interpreter, so the device's compiler is at fault";
        } else if instability.is_none() {
            for (pass, module) in self.list_versions(optimization) {
                let results =
                    async { session.run(&compile(backend, &self.version(module), &self.launch).await?).await };
                if !results.await.is_ok_and(|results| compare_results(&results).is_none()) {
                    verdict += &format!(". They agree in the interpreter's sample, and on the device until `{pass}`");
                    break;
                }
            }
        }
        let kinds = self.launch.resource(&difference.binding).map_or_default(|resource| resource.layout.kinds());
        if instability.is_none() && kinds.iter().any(|kind| !kind.is_integer()) {
            report.notes.push("the difference is more than rounding floats differently would explain".into());
        }
        report.difference = Some(difference);
        match instability {
            Some(instability) => report_order_dependence(report, &instability),
            None => report.conclude(Outcome::Different, verdict),
        }
    }

    /// Concludes the report on versions that agree.
    fn conclude_agreement(&self, report: &mut Report, baseline: &Baseline) {
        let order_dependence = self.find_order_dependence(baseline, Precision::Tolerance);
        report.caveats.splice(..0, order_dependence.as_ref().map(describe_order_dependence));
        report.caveats.extend(self.find_subgroup_size_dependence(baseline));
        if !self.report_bad_outputs(report, baseline) {
            report.caveats.extend(baseline.describe_gap());
            report.conclude(Outcome::Same, "Same results".into());
        }
    }
}

fn describe_difference(difference: &Difference) -> String {
    let Difference { element, expected, actual, .. } = difference;
    format!("{element} is {expected} in the original and {actual} once optimized{}", Report::and_more(difference))
}

fn describe_order_dependence(Difference { element, expected, actual, .. }: &Difference) -> String {
    format!(
        "the result depends on scheduling: the original gives {element} = {expected} or {actual} as the order varies"
    )
}

fn report_order_dependence(report: &mut Report, dependence: &Difference) {
    let verdict = format!("The versions cannot be compared, since {}", describe_order_dependence(dependence));
    report.conclude(Outcome::Scheduling, verdict);
}

/// What the original could do, its optimized version must be able to.
fn wrap_output_error(error: Error) -> Error {
    let message = format!("the optimized version failed: {}", error.message);
    Error { kind: if error.kind == ErrorKind::Input { ErrorKind::Internal } else { error.kind }, message, ..error }
}

/// For an error whose spans are in the output, and so mean nothing in the source.
fn wrap_text_error(error: Error) -> Error {
    wrap_output_error(Error { labels: Vec::new(), ..error })
}
