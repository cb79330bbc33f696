//! Tests of the IR, the analyses, the passes and the command that runs them.

mod analyses;
mod arithmetic;
mod cases;
mod command;
mod hard_input;
mod manager;
mod manual;
#[path = "../../examples/optimistic_pass.rs"]
mod optimistic_example;
#[path = "../../examples/plain_pass.rs"]
mod plain_example;
#[path = "../common/process.rs"]
mod process;
mod text;

use std::path::{Path, PathBuf};

use kerf::exec::{Device, Experiment, Optimization, Outcome, Setup};
use kerf::ir::Module;
use kerf::{Language, Options};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files of a folder with their texts, in order.
fn files(folder: &str) -> Vec<(PathBuf, String)> {
    let mut paths: Vec<_> = std::fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn wgsl(source: &str, passes: &str) -> String {
    kerf::optimize(source, &Options::with_passes(passes)).unwrap_or_else(|error| panic!("{error}")).wgsl()
}

/// Runs `source` beside `optimized`, and beside what that reads back as from both kinds of text.
fn same_results(source: &str, language: Language, optimized: &Module, fast_math: bool) -> Result<(), String> {
    let experiment = Experiment::new(source, language, &Setup::default()).map_err(|error| error.to_string())?;
    for language in [Language::Ir, Language::Wgsl] {
        let text = language.write(optimized).text;
        let module = language.read(&text).map_err(|error| error.render("output", &text))?;
        let report = pollster::block_on(experiment.compare(
            Optimization { module: &module, steps: &[], fast_math },
            &Device::CPU,
            &mut |_| {},
        ));
        let report = report.map_err(|error| error.to_string())?;
        if report.outcome != Outcome::Same {
            return Err(report.verdict);
        }
    }
    Ok(())
}
