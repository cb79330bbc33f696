//! Runs a launch on the CPU, deterministically, and checks it on the way.
//!
//! Invocations run in step, as the lanes of a GPU do, so an instruction is decoded once for a whole
//! workgroup, or for several small ones. Each scalar of each value has a *row*: one word for every
//! lane. Arithmetic fills whole rows with the folder's own functions. Lanes that branch away wait at
//! a label until the others come to it, and only memory and jumps heed which lanes are active.
//!
//! An out-of-bounds read gives zero, and such a write does nothing.

mod code;
mod compile;
mod floats;
mod lower;
mod machine;
mod memory;
mod races;
mod sampling;
mod scheduler;
mod subgroups;
mod textures;
mod trace;
mod watchdog;

pub use self::floats::RandomRounding;
use self::machine::Machine;
pub use self::sampling::{Selection, may_wait_for_other_workgroups};
pub use self::scheduler::Order;
pub use self::trace::{Counts, DispatchTrace, Fault, FaultKind, ResourceTrace, Trace};
use self::watchdog::Watchdog;
use crate::Error;
use crate::ir::Module;
use crate::launch::{Contents, Dispatch, Launch};

#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// Look for races too. Out-of-bounds accesses and barriers that not all reach are always reported.
    pub check_races: bool,
    pub order: Order,
    pub selection: Selection,
    pub max_seconds: f64,
    /// The most iterations of all loops in a batch of workgroups: a limit that is the same on every machine.
    pub max_loop_iterations: u64,
    /// A power of two from 4 to 128. The default is 32, or less if that would leave a subgroup partly empty.
    pub subgroup_size: Option<u32>,
    pub random_rounding: Option<RandomRounding>,
    /// Record every stored offset, and the first operation that produces a NaN or an infinity.
    pub track_outputs: bool,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            check_races: false,
            order: Order::Forward,
            selection: Selection::All,
            max_seconds: f64::INFINITY,
            max_loop_iterations: u64::MAX,
            subgroup_size: None,
            random_rounding: None,
            track_outputs: false,
        }
    }
}

/// Why the interpreter gave no trace.
#[derive(Clone, Debug)]
pub enum InterpreterError {
    /// `max_seconds` or `max_loop_iterations` was reached.
    Timeout(Error),
    /// The launch is invalid, or is past one of the interpreter's own limits.
    Unsupported(Error),
}

impl From<Error> for InterpreterError {
    fn from(error: Error) -> InterpreterError {
        InterpreterError::Unsupported(error)
    }
}

impl From<InterpreterError> for Error {
    fn from((InterpreterError::Timeout(error) | InterpreterError::Unsupported(error)): InterpreterError) -> Error {
        error
    }
}

/// Runs `dispatches` of `module` on `contents`. `progress` receives the fraction done, from 0 to 1.
pub fn interpret(
    module: &Module,
    launch: &Launch,
    dispatches: &[Dispatch],
    contents: &mut Contents,
    config: &Config,
    progress: &mut dyn FnMut(f64),
) -> Result<Trace, InterpreterError> {
    let compile = |dispatch| compile::compile(module, launch, dispatch);
    let kernels = dispatches.iter().map(compile).collect::<crate::Result<Vec<_>>>()?;
    let invocation_counts = kernels.iter().zip(dispatches).map(|(code, dispatch)| {
        let limit = if let Selection::Count(count) = config.selection { count } else { u64::MAX };
        (dispatch.count_workgroups().min(limit) as f64 * f64::from(code.group_lanes)).max(dispatch.repeat.into())
    });
    let mut watchdog =
        Watchdog::new(config, invocation_counts.sum(), launch.header.place("step.0.workgroups"), progress);
    let mut trace = Trace { resources: vec![ResourceTrace::default(); launch.resources.len()], ..Trace::default() };
    for (code, dispatch) in kernels.iter().zip(dispatches) {
        let result = Machine::new(module, launch, code, dispatch, contents, config, &mut trace)?.run(&mut watchdog);
        match (result, trace.faults.first()) {
            (Err(InterpreterError::Timeout(error)), Some(fault)) => {
                return Err(InterpreterError::Timeout(error.note(format!("before that: {}", fault.summary))));
            }
            (result, _) => result?,
        }
        if !trace.is_complete() {
            break;
        }
    }
    Ok(trace)
}
