//! Searches for the schedule that runs a launch fastest on one device.
//!
//! `space` says which schedules suit a kernel, `candidates` applies them, `model` guesses their cost,
//! `validator` checks them on the launches of `cases`, `evaluator` times them, and `search` spends the budget.
//! Nothing here does I/O but through a [`Backend`].

mod candidates;
mod cases;
mod evaluator;
mod model;
mod report;
mod schedule;
mod search;
mod space;
mod validator;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

pub use self::report::{Event, Phase, Trial, TuneReport};
use crate::exec::{Backend, Experiment};
use crate::{Error, Language, Options, Result, optimize_module};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct TuneOptions {
    /// How long to take, in seconds.
    pub budget: f64,
    /// Try schedules that are fast only for the header's sizes. They are right for any.
    pub specialize: bool,
    /// The next four are as in [`Options`](crate::Options). The winner's pass list needs them again.
    pub fixed_launch: bool,
    pub fast_math: bool,
    pub checked: bool,
    pub kernel: Option<String>,
}

impl Default for TuneOptions {
    fn default() -> TuneOptions {
        TuneOptions {
            budget: 20.0,
            specialize: true,
            fixed_launch: false,
            fast_math: false,
            checked: false,
            kernel: None,
        }
    }
}

/// Finds the fastest schedule for `experiment` on `backend`. `observe` hears of each step, and ends the
/// search by returning [`ControlFlow::Break`]; the best schedule so far is still confirmed and returned.
pub async fn tune(
    experiment: &Experiment,
    backend: &impl Backend,
    options: &TuneOptions,
    observe: &mut dyn FnMut(Event) -> ControlFlow<()>,
) -> Result<TuneReport> {
    if options.budget.is_nan() || options.budget <= 0.0 {
        return Err(Error::input("the budget must be above zero"));
    }
    if options.fixed_launch && experiment.is_proposed {
        return Err(Error::input("a fixed launch needs a launch header that says what is fixed")
            .note(format!("this one would run:\n{}", experiment.launch.header)));
    }
    if !options.checked {
        return search::Search::new(experiment, backend, options, observe).await?.run().await;
    }
    // The original of a checked kernel has the checks too: they define its results, and it is returned if nothing wins.
    let mut checking = Options { checked: true, ..Options::with_passes("O0") };
    checking.settings.kernel = options.kernel.clone();
    let module = optimize_module(experiment.module.clone(), &checking)?.module;
    let checked = Experiment { module, language: Language::Ir, ..experiment.clone() };
    search::Search::new(&checked, backend, options, observe).await?.run().await
}
