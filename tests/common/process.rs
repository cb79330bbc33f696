//! Runs the `kerf` command as a shell would.

use std::io::Write;
use std::process::{Command, Stdio};

pub fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_kerf"))
}

/// The exit status, standard output and standard error.
pub fn feed(command: &mut Command, input: &str) -> (i32, String, String) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It may end over its arguments before it reads anything.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [printed, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), printed, said)
}
