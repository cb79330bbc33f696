//! Text in, text out: what the command and the page both call.

use serde::{Deserialize, Serialize};

use crate::analysis::{NonUniformBarrier, Variables, find_non_uniform_barrier};
use crate::ir::text::{self, Listing, Numbering};
use crate::ir::{Module, verify};
use crate::pipeline::{Context, PassManager, Remark, Settings, Step};
use crate::{Error, ErrorKind, LineIndex, Result, limits, passes, wgsl};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum Language {
    #[default]
    Wgsl,
    Ir,
}

impl Language {
    /// The language of a file or URL path: IR if it ends in `.kir`.
    pub fn of_path(path: &str) -> Language {
        if path.to_ascii_lowercase().ends_with(".kir") { Language::Ir } else { Language::Wgsl }
    }

    pub fn read(self, source: &str) -> Result<Module> {
        if source.len() > limits::SOURCE_BYTES {
            return Err(Error::input(format!("the source is longer than {} MiB", limits::SOURCE_BYTES >> 20)));
        }
        match self {
            Language::Wgsl => wgsl::read(source).and_then(|module| check_barriers(&module).map(|()| module)),
            Language::Ir => text::parse(source),
        }
        .map_err(|error| error.naming_stray(source))
    }

    pub fn write(self, module: &Module) -> Listing {
        match self {
            Language::Wgsl => wgsl::write(module),
            Language::Ir => text::print(module, Numbering::InOrder),
        }
    }
}

/// Rejects a barrier in non-uniform control flow, as browsers do and naga does not.
fn check_barriers(module: &Module) -> Result<()> {
    if find_non_uniform_barrier(module, Variables::Merged).is_none() {
        return Ok(());
    }
    let promoted = optimize_module(module.clone(), &Options::with_passes("sroa,ssa"))?.module;
    let Some(NonUniformBarrier { barrier, call }) = find_non_uniform_barrier(&promoted, Variables::Ignored) else {
        return Ok(());
    };
    Err(Error::input("a barrier must be in uniform control flow, and not all invocations may reach this one")
        .at(barrier)
        .label(call.unwrap_or_default(), "called here")
        .note("a branch, loop or early `return` before it depends on an invocation id or on writable memory"))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The language of the source.
    pub from: Language,
    /// A pass list, or a level such as `O2`.
    pub passes: String,
    /// Out-of-range reads give zero, and out-of-range writes do nothing.
    pub checked: bool,
    #[serde(flatten)]
    pub settings: Settings,
}

impl Default for Options {
    fn default() -> Options {
        Options { from: Language::Wgsl, passes: "O2".into(), checked: false, settings: Settings::default() }
    }
}

impl Options {
    pub fn with_passes(passes: &str) -> Options {
        Options { passes: passes.into(), ..Options::default() }
    }

    fn manager(&self) -> Result<PassManager> {
        let mut manager = PassManager::new(passes::registry());
        // First, since other passes may assume that no access is out of range.
        if self.checked {
            manager.add("check-bounds")?;
        }
        manager.add(&self.passes).map(|()| manager)
    }
}

pub struct Optimized {
    pub original: Module,
    pub module: Module,
    pub steps: Vec<Step>,
}

impl Optimized {
    pub fn wgsl(&self) -> String {
        wgsl::write(&self.module).text
    }
}

/// Reads `source` and runs a pass list on it.
///
/// ```
/// let source = "@group(0) @binding(0) var<storage, read_write> out: u32;
///               @compute @workgroup_size(1) fn main() { var x = 20u; x++; out = x * 2u; }";
/// assert!(kerf::optimize(source, &kerf::Options::default())?.wgsl().contains("out = 42u;"));
/// # Ok::<(), kerf::Error>(())
/// ```
pub fn optimize(source: &str, options: &Options) -> Result<Optimized> {
    let manager = options.manager()?;
    run(options.from.read(source)?, manager, options)
}

/// Like [`optimize`], for a module that has been read.
pub fn optimize_module(original: Module, options: &Options) -> Result<Optimized> {
    run(original, options.manager()?, options)
}

fn run(original: Module, mut manager: PassManager, options: &Options) -> Result<Optimized> {
    let mut module = original.clone();
    let steps = manager.run(&mut module, &mut Context::new(options.settings.clone()))?;
    verify(&module).map_err(|error| Error { kind: ErrorKind::Internal, ..error }.note("the IR is broken"))?;
    Ok(Optimized { original, module, steps })
}

impl Remark {
    /// The message, with the line of its cause filled in.
    pub fn text(&self, lines: &LineIndex) -> String {
        let place = lines.line(self.cause).map_or("other code".into(), |line| format!("line {line}"));
        self.message.replace("{line}", &place)
    }
}
