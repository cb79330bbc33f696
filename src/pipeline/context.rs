//! What every pass is given, and where it reports.

use serde::{Deserialize, Serialize};

use crate::analysis::Analyses;
use crate::ir::{FunctionId, Module};
use crate::launch::Files;
use crate::{Error, Span};

/// What the user has allowed or asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// Float arithmetic may be reassociated, and signed zeros, NaN and infinity ignored.
    pub fast_math: bool,
    /// The header's uniform values, lengths and dispatch hold for every call.
    pub fixed_launch: bool,
    /// The one entry point to change.
    pub kernel: Option<String>,
    /// Record remarks.
    pub remarks: bool,
    /// Record the module, and its size, after each pass.
    pub trace: bool,
    /// The launch's data files, from which `specialize` reads uniform values.
    #[serde(skip)]
    pub files: Files,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum RemarkKind {
    Done,
    Declined,
    /// An optimistic assumption.
    Guess,
    /// What proved a guess wrong.
    Refuted,
    /// Work thrown away because of that.
    Rollback,
}

#[derive(Clone, Debug)]
pub struct Remark {
    pub kind: RemarkKind,
    pub pass: &'static str,
    pub span: Span,
    /// `{line}` in it stands for the line of `cause`.
    pub message: String,
    pub cause: Span,
}

#[derive(Default)]
pub struct Context {
    pub settings: Settings,
    pub analyses: Analyses,
    /// The pass that is running.
    pub(super) pass: &'static str,
    pub(super) remarks: Vec<Remark>,
    /// One entry for each thing done, so that undoing is truncating.
    pub(super) tally: Vec<&'static str>,
    pub(super) failure: Option<Error>,
}

impl Context {
    pub fn new(settings: Settings) -> Context {
        Context { settings, ..Context::default() }
    }

    /// The functions that passes may change, callees first. With a kernel chosen, that is the kernel
    /// and the helpers that no other entry point uses.
    pub fn selected(&self, module: &Module) -> Vec<FunctionId> {
        let Some(name) = &self.settings.kernel else { return module.function_ids().collect() };
        let (chosen, others): (Vec<_>, Vec<_>) = module.entry_points().partition(|&id| module[id].head.name == *name);
        let shared = module.reachable(others);
        module.reachable(chosen).into_iter().filter(|id| shared.binary_search(id).is_err()).collect()
    }

    /// Adds one to a statistic, such as "loads forwarded".
    pub fn count(&mut self, statistic: &'static str) {
        self.tally.push(statistic);
    }

    /// `message` is called only if remarks are wanted.
    pub fn remark(&mut self, kind: RemarkKind, span: Span, cause: Span, message: impl FnOnce() -> String) {
        if self.settings.remarks {
            self.remarks.push(Remark { kind, pass: self.pass, span, message: message(), cause });
        }
    }

    /// Counts a change, and remarks on it.
    pub fn done(&mut self, statistic: &'static str, span: Span, message: impl FnOnce() -> String) {
        self.count(statistic);
        self.remark(RemarkKind::Done, span, Span::default(), message);
    }

    /// Ends the run with `error` once this pass returns. It is for a pass whose work is not optional.
    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Says why a change that a user might expect was not made.
    pub fn declined(&mut self, span: Span, message: impl FnOnce() -> String) {
        self.remark(RemarkKind::Declined, span, Span::default(), message);
    }
}
