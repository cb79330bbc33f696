//! The pass manager.
//!
//! Passes run in the order given. A run of passes over functions forms a wave: one function goes
//! through the whole wave before the next starts, so its analyses and instructions stay at hand.

use std::sync::Arc;

use indexmap::IndexMap;
use web_time::{Duration, Instant};

use super::{Action, Context, Item, Options, Registry, Remark, parse_list, rewrite};
use crate::analysis::Preserved;
use crate::ir::{Function, FunctionId, Module, verify};
use crate::{Error, ErrorKind, Result};

/// `fix(...)` gives up after this many rounds in all, since two passes can undo each other.
const FIX_ROUNDS: usize = 32;

/// What one pass did.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The pass as a list would name it.
    pub pass: String,
    pub time: Duration,
    pub remarks: Vec<Remark>,
    pub statistics: IndexMap<&'static str, u64>,
    /// The module after the pass, when tracing.
    pub module: Option<Module>,
}

struct Pass {
    name: &'static str,
    label: String,
    action: Action,
}

enum Entry {
    Pass(Pass),
    Fix(Vec<Entry>),
}

pub struct PassManager {
    registry: Registry,
    entries: Vec<Entry>,
    /// The names of all passes added so far, which satisfy later ones' prerequisites.
    added: Vec<&'static str>,
    /// Verify the module after every pass. On by default in debug builds.
    pub verify_each: bool,
}

impl PassManager {
    pub fn new(registry: Registry) -> PassManager {
        PassManager { registry, entries: Vec::new(), added: Vec::new(), verify_each: cfg!(debug_assertions) }
    }

    /// Appends the passes of a list, each after any prerequisites that are not there yet. On an
    /// error nothing is added.
    pub fn add(&mut self, list: &str) -> Result<()> {
        let mut added = self.added.clone();
        let entries = self.schedule(parse_list(list, &self.registry)?, &mut added)?;
        self.entries.extend(entries);
        self.added = added;
        Ok(())
    }

    /// Appends a pass that is not in the registry.
    pub fn add_pass(&mut self, name: &'static str, action: Action) {
        self.added.push(name);
        self.entries.push(Entry::Pass(Pass { name, label: name.into(), action }));
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.added.clear();
    }

    fn schedule(&self, items: Vec<Item>, added: &mut Vec<&'static str>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for item in items {
            let label = item.to_string();
            let (members, combined) = match item {
                Item::Fix(members) => {
                    entries.push(Entry::Fix(self.schedule(members, added)?));
                    continue;
                }
                Item::Combine(members) => (members, true),
                pass => (vec![pass], false),
            };
            let mut hooks = Vec::new();
            for member in members {
                let Item::Pass { info, options: given, span } = member else { continue };
                for first in self.registry.prerequisites(&info).map_err(|error| error.at(span))? {
                    if !added.contains(&first.name) {
                        entries.extend(
                            self.schedule(vec![Item::Pass { info: *first, options: Vec::new(), span }], added)?,
                        );
                    }
                }
                added.push(info.name);
                match (info.create)(&Options { declared: info.options, given, combined }) {
                    Action::Rewrite(more) if combined => hooks.extend(more),
                    _ if combined => {
                        return Err(Error::usage(format!("`{}` cannot run inside `combine`", info.name)).at(span));
                    }
                    action => entries.push(Entry::Pass(Pass { name: info.name, label: label.clone(), action })),
                }
            }
            entries.extend(combined.then_some(Entry::Pass(Pass {
                name: "combine",
                label,
                action: Action::Rewrite(hooks),
            })));
        }
        Ok(entries)
    }

    /// Runs the passes, and reports on each run of each.
    pub fn run(&mut self, module: &mut Module, context: &mut Context) -> Result<Vec<Step>> {
        if let Some(kernel) = &context.settings.kernel {
            let names = || module.entry_points().map(|id| module[id].head.name.as_str());
            if !names().any(|name| name == kernel) {
                let known = format!("the entry points are: {}", names().collect::<Vec<_>>().join(", "));
                return Err(Error::input(format!("there is no entry point `{kernel}`"))
                    .suggest(kernel, names())
                    .note(known));
            }
        }
        context.analyses.keep_everywhere(Preserved::Nothing);
        let mut runner = Runner { module, context, steps: Vec::new(), verify_each: self.verify_each };
        runner.entries(&mut self.entries, &mut { FIX_ROUNDS }, true)?;
        Ok(runner.steps)
    }
}

struct Runner<'a> {
    module: &'a mut Module,
    context: &'a mut Context,
    steps: Vec<Step>,
    verify_each: bool,
}

impl Runner<'_> {
    /// Nested `fix`es share the `rounds` of the outermost, so that nesting cannot multiply the work.
    fn entries(&mut self, entries: &mut [Entry], rounds: &mut usize, outermost: bool) -> Result<()> {
        let is_local =
            |entry: &Entry| matches!(entry, Entry::Pass(Pass { action: Action::Function(_) | Action::Rewrite(_), .. }));
        for wave in entries.chunk_by_mut(|a, b| is_local(a) && is_local(b)) {
            let [Entry::Fix(members)] = wave else {
                let passes =
                    wave.iter_mut().filter_map(|entry| if let Entry::Pass(pass) = entry { Some(pass) } else { None });
                self.wave(&mut passes.collect::<Vec<_>>())?;
                continue;
            };
            if outermost {
                *rounds = FIX_ROUNDS;
            }
            let mut seen = vec![self.module.fingerprint()];
            loop {
                self.entries(members, rounds, false)?;
                let now = self.module.fingerprint();
                if seen.contains(&now) || *rounds == 0 {
                    break;
                }
                seen.push(now);
                *rounds -= 1;
            }
        }
        Ok(())
    }

    fn wave(&mut self, passes: &mut [&mut Pass]) -> Result<()> {
        let mut steps: Vec<Step> =
            passes.iter().map(|pass| Step { pass: pass.label.clone(), ..Step::default() }).collect();
        let mut results: Vec<Vec<(FunctionId, Arc<Function>)>> = vec![Vec::new(); passes.len()];
        let functions = match passes[0].action {
            Action::Module(_) | Action::ReadOnly(_) => vec![None],
            _ => self.context.selected(self.module).into_iter().map(Some).collect(),
        };
        for function in functions {
            for ((pass, step), results) in passes.iter_mut().zip(&mut steps).zip(&mut results) {
                self.pass(pass, function, step)?;
                let traced = function.filter(|_| self.context.settings.trace);
                results.extend(traced.map(|id| (id, self.module.functions[id.index()].clone())));
            }
        }
        for (step, results) in steps.iter_mut().zip(results).filter(|_| self.context.settings.trace) {
            let module = step.module.insert(self.module.clone());
            results.into_iter().for_each(|(id, function)| module.functions[id.index()] = function);
        }
        self.steps.extend(steps);
        Ok(())
    }

    fn pass(&mut self, pass: &mut Pass, function: Option<FunctionId>, step: &mut Step) -> Result<()> {
        let (module, context) = (&mut *self.module, &mut *self.context);
        context.pass = pass.name;
        let start = Instant::now();
        let preserved = match (&mut pass.action, function) {
            (Action::Module(run), _) => run(module, context),
            (Action::ReadOnly(run), _) => {
                run(module, context);
                Preserved::Everything
            }
            (Action::Function(run), Some(id)) => run(module, id, context),
            (Action::Rewrite(hooks), Some(id)) => {
                rewrite(module, id, context, hooks.iter_mut().map(|hooks| &mut **hooks as _))
            }
            (_, None) => unreachable!("a wave over functions has only passes over functions"),
        };
        match function {
            Some(id) => context.analyses.keep(id, preserved),
            None => context.analyses.keep_everywhere(preserved),
        }
        step.time += start.elapsed();
        step.remarks.append(&mut context.remarks);
        for run in context.tally.chunk_by(|a, b| std::ptr::eq(*a, *b)) {
            *step.statistics.entry(run[0]).or_default() += run.len() as u64;
        }
        context.tally.clear();
        context.failure.take().map_or(Ok(()), Err)?;
        if !self.verify_each {
            return Ok(());
        }
        function.map_or_else(|| verify(module), |id| crate::ir::verify_function(module, id)).map_err(|error| Error {
            kind: ErrorKind::Internal,
            message: format!("`{}` broke the IR: {}", pass.label, error.message),
            ..error
        })
    }
}
