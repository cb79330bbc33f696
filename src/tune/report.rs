//! What the tuner tells its caller.

use serde::Serialize;

use crate::exec::{Adapter, Timing};

/// One schedule that was tried.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Trial {
    /// A few words, such as "specialize, unroll 4, coarsen 4x4".
    pub label: String,
    /// The pass list that gives it.
    pub passes: String,
    /// The time of one launch, unless it was rejected.
    pub milliseconds: Option<f64>,
    /// Why it was not timed.
    pub rejected: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum Phase {
    Searching,
    /// The finalists are being timed again, against the original.
    Confirming,
}

/// How the search stands.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Event {
    pub phase: Phase,
    /// The share of the budget that is spent, from 0 to 1.
    pub done: f64,
    pub original_ms: f64,
    /// The trial that has just ended, if one has.
    pub trial: Option<Trial>,
    /// The fastest so far, once one beats the original. Its results have been checked.
    pub best: Option<Trial>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct TuneReport {
    /// One sentence.
    pub verdict: String,
    /// The winner's WGSL, or the original's if nothing was faster beyond noise. Under `checked`, either has the checks.
    pub code: String,
    /// The pass list that gives `code`: `O0` for the original.
    pub passes: String,
    pub winner: Option<Trial>,
    /// The last finalist against the original.
    pub timing: Option<Timing>,
    pub original_ms: f64,
    /// In the order tried.
    pub trials: Vec<Trial>,
    pub adapter: Adapter,
    pub cancelled: bool,
    pub notes: Vec<String>,
}
