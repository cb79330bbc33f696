//! The verdicts: running the original, and comparing it with its optimized version.
//!
//! The interpreter decides whether the versions mean the same: it finds faults, and they must agree in it exactly. A
//! device shows whether they also agree once a driver has compiled them, and how long they take.

mod compare;
mod non_finite;
mod rounding;
mod variation;

pub use self::compare::Optimization;
pub(super) use self::rounding::RoundingBound;
use super::{
    Adapter, Backend, Baseline, Device, Experiment, Finding, Outcome, Prepared, Profile, Progress, Report, Screening,
    ScreeningError, Session,
};
use crate::launch::Contents;
use crate::{LineIndex, Result};

/// The most findings in a report.
const MAX_FINDINGS: usize = 20;

impl Experiment {
    /// Runs the source as written, and checks what its header expects.
    pub async fn run(&self, device: &Device, progress: &mut dyn FnMut(Progress)) -> Result<Report> {
        match device {
            #[cfg(feature = "gpu")]
            Device::Both(gpu) | Device::Gpu(gpu) => self.run_on(gpu, matches!(device, Device::Both(_)), progress).await,
            Device::Cpu { reason } => self.run_in_interpreter(reason.as_deref(), progress),
        }
    }

    /// With `may_interpret`, a launch that `backend` does not support runs in the interpreter.
    pub async fn run_on<B: Backend>(
        &self,
        backend: &B,
        may_interpret: bool,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report> {
        let prepared = self.prepare(backend, Screening::MINIMAL, &mut Progress::start_stage("Running", progress)).await;
        let Prepared { session, original, baseline, .. } = match prepared {
            Err(ScreeningError::Unsupported(error)) if may_interpret => {
                return self.run_in_interpreter(Some(&error.message), progress);
            }
            prepared => prepared?,
        };
        let mut report = self.create_report(backend.get_adapter().clone(), &baseline, session.run(&original).await?);
        report.notes.extend(original.note);
        Ok(self.conclude_run(report, &baseline))
    }

    fn run_in_interpreter(&self, reason: Option<&str>, progress: &mut dyn FnMut(Progress)) -> Result<Report> {
        let baseline = self.interpret_baseline(false, &mut Progress::start_stage("Running", progress))?;
        Ok(self.conclude_run(self.create_interpreter_report(&baseline, reason), &baseline))
    }

    fn conclude_run(&self, mut report: Report, baseline: &Baseline) -> Report {
        let lines = LineIndex::new(&self.source);
        report.notes.extend(baseline.iter_faults().take(MAX_FINDINGS).map(|fault| Finding::new(fault, &lines).message));
        if !self.report_bad_outputs(&mut report, baseline) {
            let verdict = match self.launch.resources.iter().map(|resource| resource.expectations()).sum() {
                0 => "Ran; the header expects no values".into(),
                1 => "Ran; the 1 expected value holds".into(),
                count => format!("Ran; all {count} expected values hold"),
            };
            report.conclude(Outcome::Ran, verdict);
        }
        report
    }

    /// A report with the original's `results`, and no verdict yet.
    fn create_report(&self, adapter: Adapter, baseline: &Baseline, results: Contents) -> Report {
        let mut report = Report { original: results, coverage: baseline.get_coverage(), ..Report::new(adapter) };
        report.proposed_header = self.is_proposed.then(|| self.launch.header.to_string());
        if let ([segment], true) = (&baseline.segments[..], baseline.is_complete()) {
            report.original_counts = Some(Profile::new(&segment.run.trace, &LineIndex::new(&self.source)));
        }
        let names = self.module.entry_points().map(|id| &self.module[id].head.name);
        let unused = names.filter(|&name| self.launch.dispatches.iter().all(|dispatch| dispatch.kernel != *name));
        report.notes.extend(unused.map(|name| format!("the entry point `{name}` was not run")));
        for resource in self.launch.resources.iter().filter(|resource| !resource.len_is_stated) {
            let describe = |len| format!("the header gives no `len` for `{}`, so it has {len} elements", resource.name);
            report.notes.extend(resource.len.map(describe));
        }
        report
    }

    /// `reason` says why no GPU is used, if one would have been.
    fn create_interpreter_report(&self, baseline: &Baseline, reason: Option<&str>) -> Report {
        let results = self.launch.merge_contents(&baseline.segments[0].run.results, &self.initial);
        let mut report = self.create_report(Adapter::describe_interpreter(), baseline, results);
        report.notes.splice(..0, reason.map(|reason| format!("{reason}, so this ran on Kerf's CPU interpreter")));
        report
    }

    /// Concludes the report and returns `true` if the original has faults that leave its results undefined.
    fn report_faults(&self, report: &mut Report, baseline: &Baseline) -> bool {
        let lines = LineIndex::new(&self.source);
        report.findings = baseline.iter_faults().take(MAX_FINDINGS).map(|fault| Finding::new(fault, &lines)).collect();
        let Some(first) = report.findings.first() else { return false };
        report.conclude(Outcome::Undefined, format!("The original's results are undefined: {}", first.message));
        let advice = "the fault may lie in the inferred launch: give the kernel a header with its real sizes";
        report.notes.extend(self.is_proposed.then(|| advice.into()));
        true
    }

    /// Concludes the report and returns `true` if an `expect` fails or nothing finite was written. Otherwise it adds the
    /// caveats that the outputs call for.
    fn report_bad_outputs(&self, report: &mut Report, baseline: &Baseline) -> bool {
        report.non_finite = self.find_non_finite(baseline, &report.original);
        let versions = [(&report.original, "kernel"), (&report.optimized, "optimized version")];
        let unmet =
            versions.into_iter().find_map(|(results, name)| Some((self.launch.unmet_expectation(results)?, name)));
        if let Some((unmet, name)) = unmet {
            let (element, more) = (&unmet.element, Report::and_more(&unmet));
            let verdict = format!(
                "Unexpected result: the {name} gives {element} = {}, but the header expects {}{more}",
                unmet.actual, unmet.expected
            );
            report.notes.append(&mut report.caveats);
            report.notes.extend(report.non_finite.as_ref().map(ToString::to_string));
            report.conclude(Outcome::Unexpected, verdict);
            report.difference = Some(unmet);
            return true;
        }
        if let Some(non_finite) = report.non_finite.clone() {
            if self.has_only_non_finite_outputs(&non_finite) {
                report.conclude(Outcome::NonFinite, format!("No finite result: {non_finite}"));
                return true;
            }
            report.caveats.push(non_finite.to_string());
        }
        if self.has_written_nothing(baseline, &report.original) {
            let extent = if baseline.is_complete() { "" } else { " in the sampled workgroups" };
            report.caveats.push(format!("the kernel wrote nothing{extent}: every buffer is unchanged"));
        } else if let Some(quality) = self.inferred_quality.filter(|quality| quality.active_fraction < 0.5) {
            let percent = (100.0 * quality.active_fraction).ceil();
            report.caveats.push(format!("only {percent}% of the inferred launch's invocations store a result"));
        }
        false
    }

    /// Whether the interpreter saw no store, and the device's `results` show none either.
    pub fn has_written_nothing(&self, baseline: &Baseline, results: &Contents) -> bool {
        !baseline.has_stores() && *results == self.initial
    }
}
