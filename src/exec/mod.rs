//! Two ways to run a launch, and the checks that are built on them.
//!
//! An [`Experiment`] is a source text with its launch. [`Experiment::run`] runs it as written, and
//! [`Experiment::check`] runs it beside its optimized version, on any kind of [`Device`]. The interpreter screens
//! every launch before a [`Backend`] gets it.

mod backend;
mod baseline;
mod check;
mod device;
mod experiment;
#[cfg(feature = "gpu")]
pub mod gpu;
mod infer;
pub mod interpreter;
mod player;
mod probe;
mod report;
mod screening;
mod timing;

pub use backend::{Adapter, Backend, Batch, Compiled, Program, Sample, Session, compile, compile_within};
pub use baseline::{Baseline, Mismatch};
pub use check::Optimization;
pub use device::{Device, On};
pub use experiment::{Experiment, Limits, Setup};
pub use infer::LaunchQuality;
pub use player::Player;
pub use probe::Probe;
pub use report::{Coverage, Finding, LineCounts, NonFinite, Outcome, Profile, Progress, Report};
pub use screening::{Prepared, Screening, ScreeningError};
pub use timing::{Benchmark, Clock, Timer, Timing, estimate_overrun_ms, median};
