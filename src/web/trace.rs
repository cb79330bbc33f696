//! Optimizing: for the result alone, or keeping every step to look at.

use std::collections::BTreeMap;

use kerf::analysis::Diagram;
use kerf::ir::text::{self, Numbering};
use kerf::ir::{Module, Stage};
use kerf::launch::Header;
use kerf::pipeline::{RemarkKind, Step};
use kerf::share::Recipe;
use kerf::{Language, LineIndex};
use rustc_hash::FxHashMap;
use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::files::DataFiles;
use crate::graph::Graph;
use crate::problem::Problem;
use crate::values::{self, typed};

/// Something that a pass did, declined, guessed or took back.
#[derive(Serialize, Tsify)]
pub struct Remark {
    kind: RemarkKind,
    pass: &'static str,
    /// How many passes had run when this one was done.
    step: usize,
    line: Option<u32>,
    message: String,
    /// How many times it was made, as for each copy of an inlined function.
    times: u32,
}

#[derive(Serialize, Tsify)]
pub struct PassStatistics {
    pass: String,
    milliseconds: f64,
    /// Such as `{ "loads forwarded": 3 }`.
    #[tsify(type = "Record<string, number>")]
    counts: BTreeMap<&'static str, u64>,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Statistics {
    instructions_before: usize,
    instructions_after: usize,
    passes: Vec<PassStatistics>,
}

#[derive(Serialize, Tsify)]
pub struct Optimized {
    /// The optimized WGSL.
    code: String,
    remarks: Vec<Remark>,
    statistics: Statistics,
}

/// The module after one pass. The first step is the source as read.
#[derive(Serialize, Tsify)]
pub struct TraceStep {
    pass: String,
    milliseconds: f64,
    instructions: usize,
    changed: bool,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    steps: Vec<TraceStep>,
    entry_points: Vec<String>,
    launch: LaunchSource,
    /// The data files that the header names: a binding, and a path.
    files: Vec<(String, String)>,
}

/// Where the launch would come from.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "lowercase")]
pub enum LaunchSource {
    Header,
    Proposed,
    /// There is no compute entry point.
    None,
}

#[derive(Serialize, Tsify)]
pub struct Listing {
    text: String,
    /// For each line of the text, the source line that it stands for, or 0.
    lines: Vec<u32>,
}

/// The functions of a step, and the graph of one.
#[derive(Serialize, Tsify)]
pub struct Graphs {
    functions: Vec<String>,
    graph: Option<Graph>,
}

#[wasm_bindgen]
pub fn optimize(source: String, options: Ts<Recipe>, files: DataFiles) -> Result<Ts<Optimized>, Problem> {
    let trace = Trace::record(source, &options, files, false)?;
    let kerf::Optimized { original, module, steps } = &trace.optimized;
    let passes = steps.iter().map(|step| PassStatistics {
        pass: step.pass.clone(),
        milliseconds: milliseconds(step),
        counts: step.statistics.iter().map(|(name, count)| (*name, *count)).collect(),
    });
    let statistics = Statistics {
        instructions_before: original.size(),
        instructions_after: module.size(),
        passes: passes.collect(),
    };
    Ok(typed(&Optimized { code: trace.optimized.wgsl(), remarks: trace.remarks_of(1, steps.len()), statistics }))
}

fn milliseconds(step: &Step) -> f64 {
    step.time.as_secs_f64() * 1e3
}

/// A run of the optimizer that keeps the module after each pass.
#[wasm_bindgen]
pub struct Trace {
    source: String,
    options: kerf::Options,
    optimized: kerf::Optimized,
}

impl Trace {
    fn record(source: String, recipe: &Ts<Recipe>, files: DataFiles, every_step: bool) -> Result<Trace, Problem> {
        let recipe = values::options(recipe)?;
        let explain = |error| Problem::new(error, &source, &recipe.passes);
        let mut options = recipe.options().map_err(explain)?;
        options.settings.files = files.into_files();
        options.settings.remarks = true;
        options.settings.trace = every_step;
        let optimized = kerf::optimize(&source, &options).map_err(explain)?;
        Ok(Trace { source, options, optimized })
    }

    fn module(&self, step: usize) -> &Module {
        let Some(index) = step.checked_sub(1) else { return &self.optimized.original };
        self.optimized.steps.get(index).and_then(|step| step.module.as_ref()).unwrap_or(&self.optimized.module)
    }

    fn remarks_of(&self, first: usize, last: usize) -> Vec<Remark> {
        let lines = LineIndex::new(&self.source);
        let mut remarks: Vec<Remark> = Vec::new();
        for (step, ran) in (1..=last).zip(&self.optimized.steps).skip(first.saturating_sub(1)) {
            let mut seen = FxHashMap::default();
            for remark in &ran.remarks {
                let (line, message) = (lines.line(remark.span), remark.text(&lines));
                let index = *seen.entry((line, message.clone())).or_insert(remarks.len());
                match remarks.get_mut(index) {
                    Some(same) => same.times += 1,
                    None => {
                        remarks.push(Remark { kind: remark.kind, pass: remark.pass, step, line, message, times: 1 })
                    }
                }
            }
        }
        remarks
    }
}

#[wasm_bindgen]
impl Trace {
    #[wasm_bindgen(constructor)]
    pub fn new(source: String, options: Ts<Recipe>, files: DataFiles) -> Result<Trace, Problem> {
        Trace::record(source, &options, files, true)
    }

    pub fn summary(&self) -> Ts<Summary> {
        let original = &self.optimized.original;
        let mut fingerprint = original.fingerprint();
        let mut steps = vec![TraceStep {
            pass: "original".into(),
            milliseconds: 0.0,
            instructions: original.size(),
            changed: true,
        }];
        for step in &self.optimized.steps {
            let module = self.module(steps.len());
            let before = std::mem::replace(&mut fingerprint, module.fingerprint());
            steps.push(TraceStep {
                pass: step.pass.clone(),
                milliseconds: milliseconds(step),
                instructions: module.size(),
                changed: before != fingerprint,
            });
        }
        let heads = || original.entry_points().map(|id| &original[id].head);
        let has_kernel = heads().any(|head| head.entry.as_ref().is_some_and(|entry| entry.stage == Stage::Compute));
        let header = Header::parse(&self.source);
        let launch = match header {
            _ if !has_kernel => LaunchSource::None,
            Ok(None) => LaunchSource::Proposed,
            _ => LaunchSource::Header,
        };
        let bindings = header.into_iter().flatten().flat_map(|header| header.bindings);
        typed(&Summary {
            steps,
            entry_points: heads().map(|head| head.name.clone()).collect(),
            launch,
            files: bindings.filter_map(|bind| Some((bind.name, bind.file?))).collect(),
        })
    }

    /// The text of a step. With `stable`, a value in IR text has the same number in every step.
    pub fn listing(&self, step: usize, language: Ts<Language>, stable: bool) -> Result<Ts<Listing>, Problem> {
        let listing = match values::read(&language)? {
            Language::Ir if stable => text::print(self.module(step), Numbering::BySource),
            language => language.write(self.module(step)),
        };
        let index = LineIndex::new(&self.source);
        let lines = listing.origins.iter().map(|&origin| index.line(origin).unwrap_or(0)).collect();
        Ok(typed(&Listing { text: listing.text, lines }))
    }

    /// The remarks of the steps from `first` to `last`.
    pub fn remarks(&self, first: usize, last: usize) -> Vec<Ts<Remark>> {
        self.remarks_of(first, last).iter().map(typed).collect()
    }

    /// The graph of `function`, or else of the first entry point.
    pub fn graph(&self, step: usize, function: Option<String>) -> Ts<Graphs> {
        let module = self.module(step);
        let named = function.and_then(|name| module.find_function(&name));
        let chosen = named.or(module.entry_points().next()).or(module.function_ids().next_back());
        let lines = LineIndex::new(&self.source);
        typed(&Graphs {
            functions: module.function_ids().map(|id| module[id].head.name.clone()).collect(),
            graph: chosen.map(|id| Graph::new(Diagram::of(module, id, Numbering::BySource), &lines)),
        })
    }

    /// The shell command that does the same to the file `name`.
    pub fn command(&self, name: &str, emit: &str) -> String {
        let kerf::Options { from, passes, checked, settings } = &self.options;
        let passes: String = passes.split_whitespace().collect();
        let is_level = kerf::passes::registry().levels.iter().any(|level| level.0 == passes);
        let pipeline = if is_level { format!("-{passes}") } else { format!("-p {}", quoted(&passes)) };
        let from = (*from != Language::of_path(name)).then_some(if *from == Language::Ir { "ir" } else { "wgsl" });
        let words = [
            Some(format!("kerf opt {pipeline}")),
            settings.kernel.as_ref().map(|kernel| format!("--kernel {}", quoted(kernel))),
            settings.fast_math.then(|| "--fast-math".into()),
            settings.fixed_launch.then(|| "--fixed-launch".into()),
            checked.then(|| "--checked".into()),
            from.map(|from| format!("--from {from}")),
            (emit != "wgsl").then(|| format!("--emit {}", quoted(emit))),
            name.starts_with('-').then(|| "--".into()),
            Some(quoted(name)),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// `text` as one word of a POSIX shell.
fn quoted(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
