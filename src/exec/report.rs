//! What a run or a check found, for the command to print and the page to show.

use std::collections::BTreeMap;

use serde::Serialize;

use super::interpreter::{Counts, Fault, FaultKind, Trace};
use super::{Adapter, Timing};
use crate::launch::{Contents, Difference};
use crate::{LineIndex, Span};

/// How far a long piece of work has come.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Progress {
    pub stage: &'static str,
    /// Of this stage, from 0 to 1.
    pub done: f64,
}

impl Progress {
    /// Reports that `stage` has begun, and returns the callback for its later progress.
    pub(super) fn start_stage<'a>(stage: &'static str, report: &'a mut dyn FnMut(Progress)) -> impl FnMut(f64) + 'a {
        report(Progress { stage, done: 0.0 });
        move |done| report(Progress { stage, done })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum Outcome {
    /// A run met every expectation.
    Ran,
    /// Both versions agree, and meet every expectation.
    Same,
    /// An `expect` does not hold.
    Unexpected,
    /// The versions disagree, or the optimized one has a fault that the original has not.
    Different,
    /// The original has a race, an out-of-bounds access or a barrier that not all reach.
    Undefined,
    /// The versions disagree, but so does the original with itself when invocations run in another order.
    Scheduling,
    /// Every value that the kernel wrote is a NaN or an infinity, and no `expect` asks for one.
    NonFinite,
}

/// How much of the original was checked for races and out-of-bounds accesses. A count may exceed 2^53.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Coverage {
    pub checked_workgroups: f64,
    pub total_workgroups: f64,
}

/// The NaNs and infinities among the values that a kernel wrote.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct NonFinite {
    pub nan_count: u64,
    pub infinity_count: u64,
    pub finite_count: u64,
    /// The source line that first produced one, if the interpreter saw that.
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Report {
    pub outcome: Outcome,
    pub passed: bool,
    /// One sentence. It begins with "Same results" for [`Outcome::Same`] only.
    pub verdict: String,
    /// What limits a passing verdict, which includes each of them.
    pub caveats: Vec<String>,
    pub notes: Vec<String>,
    pub coverage: Coverage,
    pub non_finite: Option<NonFinite>,
    pub adapter: Adapter,
    /// The `//!` lines that were used because the source has none.
    pub proposed_header: Option<String>,
    /// `expected` is the original's value, or for [`Outcome::Unexpected`] the header's.
    pub difference: Option<Difference>,
    /// The first pass after which the results differ.
    pub blame: Option<String>,
    pub findings: Vec<Finding>,
    /// Only if the interpreter ran every workgroup.
    pub original_counts: Option<Profile>,
    pub optimized_counts: Option<Profile>,
    /// From a GPU only, and only if the results agree.
    pub timing: Option<Timing>,
    /// The contents after each version, or nothing if it did not run.
    #[serde(skip)]
    pub original: Contents,
    #[serde(skip)]
    pub optimized: Contents,
}

impl Report {
    pub(super) fn new(adapter: Adapter) -> Report {
        Report {
            outcome: Outcome::Ran,
            passed: true,
            verdict: String::new(),
            caveats: Vec::new(),
            notes: Vec::new(),
            coverage: Coverage::default(),
            non_finite: None,
            adapter,
            proposed_header: None,
            difference: None,
            blame: None,
            findings: Vec::new(),
            original_counts: None,
            optimized_counts: None,
            timing: None,
            original: Vec::new(),
            optimized: Vec::new(),
        }
    }

    pub(super) fn conclude(&mut self, outcome: Outcome, verdict: String) {
        (self.outcome, self.passed, self.verdict) = (outcome, matches!(outcome, Outcome::Ran | Outcome::Same), verdict);
        if !self.passed {
            self.caveats.clear();
        } else if !self.caveats.is_empty() {
            self.verdict += &format!(", but {}", self.caveats.join("; and "));
        }
    }

    pub(super) fn and_more(difference: &Difference) -> String {
        match difference.count {
            1 => String::new(),
            count => format!(" ({count} numbers of `{}` differ)", difference.binding),
        }
    }
}

/// A fault that the checker found, in the terms of the source text.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Finding {
    pub kind: FaultKind,
    pub message: String,
    /// Each place concerned, with what happened there.
    pub places: Vec<(Span, String)>,
}

impl Finding {
    pub fn new(fault: &Fault, lines: &LineIndex) -> Finding {
        let told = fault.events.iter().map(|(span, what)| match lines.line(*span) {
            Some(line) => format!("on line {line}, {what}"),
            None => what.clone(),
        });
        let message = format!("{}: {}", fault.summary, told.collect::<Vec<_>>().join(", and "));
        Finding { kind: fault.kind, message, places: fault.events.clone() }
    }
}

/// The operations that one version executed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Profile {
    pub total: Counts,
    /// In order, for the source lines that executed any.
    pub lines: Vec<LineCounts>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct LineCounts {
    pub line: u32,
    pub counts: Counts,
}

impl Profile {
    pub fn new(trace: &Trace, index: &LineIndex) -> Profile {
        let mut lines = BTreeMap::<u32, Counts>::new();
        for &(span, counts) in &trace.counts {
            index.line(span).into_iter().for_each(|line| *lines.entry(line).or_default() += counts);
        }
        Profile {
            total: trace.total(),
            lines: lines.into_iter().map(|(line, counts)| LineCounts { line, counts }).collect(),
        }
    }
}
