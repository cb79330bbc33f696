//! The `kerf` command.

#![deny(clippy::print_stderr, clippy::print_stdout, reason = "those macros panic if the stream is closed or full")]

mod check;
mod input;
mod launch;
mod opt;
mod output;
mod passes;
mod pipeline;
mod run;
mod share;
mod tune;

use std::process::ExitCode;

use clap::Parser;

use crate::output::write_stderr;

/// An optimizer for WebGPU kernels.
#[derive(Parser)]
#[command(name = "kerf", version)]
enum Command {
    /// Optimize WGSL or IR text
    Opt(opt::Args),
    /// Run a kernel as written, print its buffers, and check what its header expects
    Run(run::Args),
    /// Run the original and the optimized kernel, and compare results and times
    Check(check::Args),
    /// Search for the fastest schedule on this GPU, and print its WGSL
    Tune(tune::Args),
    /// Print a playground link
    Share(share::Args),
    /// List every pass and its options
    Passes(passes::Args),
}

/// A message that is ready to print, and the exit status that goes with it.
pub struct Failure {
    pub text: String,
    pub status: u8,
}

impl Failure {
    /// Bad input, or a failed check.
    pub fn new(message: impl std::fmt::Display) -> Failure {
        Failure { text: format!("error: {message}\n"), status: 1 }
    }

    pub fn usage(message: impl std::fmt::Display) -> Failure {
        Failure { status: 2, ..Failure::new(message) }
    }
}

pub const BUG_REPORT: &str =
    "this is a bug in Kerf, not in your shader: please report it with this command and its input";

fn main() -> ExitCode {
    std::panic::set_hook(Box::new(|panic| write_stderr(format!("error: {panic}\n{BUG_REPORT}"))));
    let run = || match Command::parse() {
        Command::Opt(args) => opt::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Tune(args) => tune::run(&args),
        Command::Share(args) => share::run(&args),
        Command::Passes(args) => passes::run(&args),
    };
    // A main thread gets whatever stack the system gives it.
    let outcome =
        std::thread::Builder::new().stack_size(kerf::limits::STACK_BYTES).spawn(run).map(|thread| thread.join());
    match outcome {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        Ok(Ok(Err(failure))) => {
            write_stderr(failure.text);
            failure.status.into()
        }
        Ok(Err(_)) => ExitCode::FAILURE,
        Err(error) => {
            write_stderr(format!("error: cannot start a thread: {error}"));
            ExitCode::FAILURE
        }
    }
}
