//! `cargo xtask`: sets up whatever is missing, then builds, serves, tests or measures Kerf.

mod bench;
mod build;
mod check;
mod packages;
mod setup;
mod shell;
mod split;
mod vello;

use std::process::ExitCode;

use anyhow::{Result, bail};
use build::Profile;

const USAGE: &str = "usage: cargo xtask TASK

  serve [--dev] [--port N]   build the playground and serve it
  build [--dev]              the static site in www/dist, and the npm package in pkg
  test [--dev]               every test: Rust, TypeScript and browser
  lint                       rustfmt, clippy, Biome and tsc
  packages                   install the npm package and the crate outside the checkout, and use them
  bench                      time the library, the command, Node and the page
  vello                      fetch Vello's shaders into target/vello, as large inputs to try

  --dev makes WebAssembly that is quick to build and slow to run.";

fn run(task: &str, args: &[String]) -> Result<()> {
    let (dev, rest): (Vec<_>, Vec<_>) = args.iter().map(String::as_str).partition(|&arg| arg == "--dev");
    let profile = if dev.is_empty() { Profile::Release } else { Profile::Dev };
    match (task, &rest[..]) {
        ("serve", vite_args) => build::serve(profile, vite_args),
        ("build", []) => build::site(profile),
        ("test", []) => check::test(profile),
        ("lint", []) => check::lint(),
        ("packages", []) => packages::check(profile),
        ("bench", []) => bench::run(),
        ("vello", []) => vello::fetch().map(drop),
        _ => bail!("there is no such task\n\n{USAGE}"),
    }
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match args.split_first() {
        Some((task, args)) if !["help", "--help", "-h"].contains(&task.as_str()) => run(task, args),
        _ => {
            println!("{USAGE}");
            Ok(())
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
