//! Applies schedules to the experiment's module, sharing the work of those that begin alike.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::TuneOptions;
use super::schedule::Schedule;
use crate::exec::Experiment;
use crate::ir::{Effect, Function, Module};
use crate::passes::schedule::is_schedule;
use crate::pipeline::{RemarkKind, Settings};
use crate::{LineIndex, Options, optimize_module};

/// Why a schedule cannot be applied.
#[derive(Clone)]
pub struct Refusal {
    /// The pass that declined, if that is why.
    pub pass: Option<&'static str>,
    pub why: String,
}

type Built = Result<Rc<Module>, Refusal>;

pub struct Candidates<'a> {
    experiment: &'a Experiment,
    options: &'a TuneOptions,
    /// By the passes that have run.
    prefixes: FxHashMap<String, Built>,
}

impl<'a> Candidates<'a> {
    pub fn new(experiment: &'a Experiment, options: &'a TuneOptions) -> Candidates<'a> {
        Candidates { experiment, options, prefixes: FxHashMap::default() }
    }

    /// What the schedule's pass list gives.
    pub fn build(&mut self, schedule: &Schedule) -> Built {
        let (mut module, mut prefix) = (Rc::new(self.experiment.module.clone()), String::new());
        for stage in schedule.stages() {
            prefix += &stage.passes;
            let known = self.prefixes.get(&prefix).cloned();
            let built = known.unwrap_or_else(|| self.apply(&module, &stage.passes));
            module = self.prefixes.entry(prefix.clone()).or_insert(built).clone()?;
        }
        Ok(module)
    }

    /// Runs some passes. It is an error if a schedule pass among them changes no kernel.
    fn apply(&self, module: &Module, list: &str) -> Built {
        let TuneOptions { fixed_launch, fast_math, ref kernel, .. } = *self.options;
        let settings = Settings {
            fixed_launch,
            fast_math,
            kernel: kernel.clone(),
            remarks: true,
            trace: false,
            files: self.experiment.files.clone(),
        };
        let options = Options { settings, ..Options::with_passes(list) };
        let failed = |error: crate::Error| Refusal { pass: None, why: error.to_string() };
        let optimized = optimize_module(module.clone(), &options).map_err(failed)?;
        let idle =
            optimized.steps.iter().filter(|step| step.remarks.iter().all(|remark| remark.kind == RemarkKind::Declined));
        let Some(remark) = idle.filter_map(|step| step.remarks.first()).find(|remark| is_schedule(remark.pass)) else {
            return Ok(Rc::new(optimized.module));
        };
        let why = format!("{} declined: {}", remark.pass, remark.text(&LineIndex::new(&self.experiment.source)));
        Err(Refusal { pass: Some(remark.pass), why })
    }
}

/// A measure of how long a driver takes over a module, which is mostly a matter of its branches and accesses.
pub fn bulk(module: &Module) -> f64 {
    let mut bulk = 0.0;
    for function in &module.functions {
        function.walk(Function::BODY, &mut |_, inst| {
            bulk += if matches!(inst.op.effect(), Effect::Pure | Effect::Terminator) { 1.0 / 16.0 } else { 1.0 };
        });
    }
    bulk
}
