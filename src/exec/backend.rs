//! What checks, timing and tuning need from a device and its clocks. `gpu` implements it, and tests simulate it.

#![allow(async_fn_in_trait, reason = "a browser's futures cannot be `Send`")]

use serde::Serialize;

use super::On;
use crate::Result;
use crate::ir::{Effect, Function, FunctionId, Module, Op, Space};
use crate::launch::{Contents, Dispatch, Launch};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Adapter {
    pub on: On,
    pub name: String,
    /// A CPU stands in for a GPU, so its times say little about a real one.
    pub software: bool,
}

/// A module, and the dispatches to run it with.
#[derive(Clone)]
pub struct Program<'a> {
    pub module: &'a Module,
    /// The WGSL that a GPU gets. Without it the module is printed.
    pub text: Option<&'a str>,
    pub dispatches: Vec<Dispatch>,
}

pub trait Backend {
    /// The compiled entry points of one program, one for each of its dispatches.
    type Pipelines: Clone;
    type Session: Session<Pipelines = Self::Pipelines>;

    fn get_adapter(&self) -> &Adapter;

    /// Whether the device has been lost or has hung, so that a new one must be opened.
    fn is_lost(&self) -> bool;

    /// The host's monotonic clock, from any origin.
    fn read_clock_ms(&self) -> f64;

    /// Fails if the device lacks a feature that the launch needs, or is known to crash or hang on it.
    fn check_support(&self, module: &Module, launch: &Launch) -> Result<()>;

    /// The iterations after which the driver silently ends a kernel's loops, if it does.
    fn get_loop_iteration_limit(&self) -> Option<u64> {
        None
    }

    /// The pipelines, with a note if the device would not take the program's own text. `None` if the driver takes over
    /// `max_seconds`. They run in any session whose launch has the same bindings and overrides as `launch`.
    async fn create_pipelines(
        &self,
        program: &Program<'_>,
        launch: &Launch,
        max_seconds: f64,
    ) -> Result<Option<(Self::Pipelines, Option<String>)>>;

    /// Uploads `initial`. Where the device can be abandoned, work that takes over `max_seconds` is.
    async fn open_session(&self, launch: &Launch, initial: &Contents, max_seconds: f64) -> Result<Self::Session>;
}

/// One launch's resources on a device.
pub trait Session {
    type Pipelines;

    /// Puts the initial contents back.
    async fn restore_contents(&self) -> Result<()>;

    /// The contents after one launch from the current ones.
    async fn run_without_restore(&self, compiled: &Compiled<Self::Pipelines>) -> Result<Contents>;

    /// Submits `batch` in one command buffer, and waits for it.
    async fn time_batch(&self, compiled: &Compiled<Self::Pipelines>, batch: Batch) -> Result<Sample>;

    /// The contents after one launch from the initial ones.
    async fn run(&self, compiled: &Compiled<Self::Pipelines>) -> Result<Contents> {
        self.restore_contents().await?;
        self.run_without_restore(compiled).await
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Batch {
    /// This many launches, with the contents restored between them if the program reads its own results.
    Launches(u32),
    /// The same commands without the dispatches. Its time is the overhead of `Launches`.
    Overhead(u32),
    /// One repetition of one dispatch, with other workgroup counts.
    Partial { dispatch_index: usize, workgroups: [u32; 3] },
}

/// What the two clocks showed for one batch.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// From submission until the host learned of completion, which a browser may poll for.
    pub wall_ms: f64,
    /// The device's timestamps around the batch, in nanoseconds. They may be coarse, zero or in the wrong unit.
    pub timestamps: Option<[u64; 2]>,
}

/// A program that is ready to run.
#[derive(Clone)]
pub struct Compiled<Pipelines> {
    pub pipelines: Pipelines,
    pub dispatches: Vec<Dispatch>,
    /// Whether a launch may read what the one before it wrote.
    pub reads_results: bool,
    /// Set if the device would not take the program's own text.
    pub note: Option<String>,
}

/// An error with a source location points into the program's own text.
pub async fn compile<B: Backend>(
    backend: &B,
    program: &Program<'_>,
    launch: &Launch,
) -> Result<Compiled<B::Pipelines>> {
    Ok(compile_within(backend, program, launch, f64::INFINITY).await?.expect("there is no timeout"))
}

/// `None` if the driver takes over `max_seconds` for a pipeline. A browser is always waited for.
pub async fn compile_within<B: Backend>(
    backend: &B,
    program: &Program<'_>,
    launch: &Launch,
    max_seconds: f64,
) -> Result<Option<Compiled<B::Pipelines>>> {
    let mut kernels = program.dispatches.iter().filter_map(|dispatch| program.module.find_function(&dispatch.kernel));
    let reads_results = kernels.any(|kernel| reads_writable_resource(program.module, kernel));
    let created = backend.create_pipelines(program, launch, max_seconds).await?;
    Ok(created.map(|(pipelines, note)| Compiled {
        pipelines,
        dispatches: program.dispatches.clone(),
        reads_results,
        note,
    }))
}

fn reads_writable_resource(module: &Module, kernel: FunctionId) -> bool {
    module.reachable([kernel]).into_iter().map(|id| &module[id]).any(|function| {
        let mut reads = false;
        function.walk(Function::BODY, &mut |_, inst| {
            let get_source_type = || module.type_of(function, inst.args[0]);
            reads |= match inst.op {
                Op::TextureLoad => {
                    module.types.as_texture(get_source_type()).is_some_and(|texture| texture.is_writable())
                }
                op if op == Op::Load || op.effect() == Effect::Atomic => {
                    matches!(get_source_type().pointee(), Some((Space::Storage, _)))
                }
                _ => false,
            };
        });
        reads
    })
}
