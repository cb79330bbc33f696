//! Launches, the interpreter and the GPU runner. These tests need a WebGPU adapter, and fail without one.

mod checker;
mod command;
mod data_files;
mod headers;
mod inference;
mod outputs;
#[path = "../common/process.rs"]
mod process;
mod rendering;
mod screening;
mod simulated;
mod suites;
mod timing;
mod tuning;
mod verdicts;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kerf::exec::gpu::Gpu;
use kerf::exec::{Device, Experiment, Optimization, Report, Setup};
use kerf::{Language, Options};
use pollster::block_on;

const LEVELS: [&str; 4] = ["O0", "O1", "O2", "O3"];

fn gpu() -> Gpu {
    static GPU: LazyLock<Gpu> = LazyLock::new(|| {
        block_on(Gpu::open()).expect("these tests need a WebGPU adapter: on Linux, install mesa-vulkan-drivers")
    });
    GPU.clone()
}

/// The path and text of each WGSL file in one of the project's folders.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    paths.sort();
    assert!(!paths.is_empty());
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn get_regression_path(relative_path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/regressions").join(relative_path)
}

fn read_regression(relative_path: &str) -> String {
    std::fs::read_to_string(get_regression_path(relative_path)).unwrap()
}

/// A check under default settings on a simulated device.
fn check_on_model(experiment: &Experiment, model: simulated::DeviceModel, passes: &str) -> Report {
    let mut options = Options::with_passes(passes);
    options.settings.trace = true;
    let kerf::Optimized { module, steps, .. } = &kerf::optimize_module(experiment.module.clone(), &options).unwrap();
    let (optimization, device) =
        (Optimization { module, steps, fast_math: false }, simulated::SimulatedDevice::new(model));
    block_on(experiment.compare_on(optimization, &device, true, &mut |_| {})).unwrap()
}

fn try_experiment(source: &str) -> kerf::Result<Experiment> {
    let mut setup = Setup::default();
    // A busy machine must not turn into a failure.
    setup.limits.max_seconds = 120.0;
    Experiment::new(source, Language::Wgsl, &setup)
}

fn experiment(source: &str) -> Experiment {
    try_experiment(source).unwrap_or_else(|error| panic!("{}", error.render("source", source)))
}

fn check_on_cpu(source: &str, passes: &str) -> Report {
    block_on(experiment(source).check(&Options::with_passes(passes), &Device::CPU, &mut |_| {})).unwrap()
}

/// A kernel with `out: array<u32>` and the ids `lid` and `gid`. `header` is its first line, and `body` starts on line 5.
fn kernel(header: &str, declarations: &str, size: u32, body: &str) -> String {
    format!(
        "//! workgroups = {header}\n//! bind.out.len = 16\n\
         @group(0) @binding(0) var<storage, read_write> out: array<u32>; {declarations}\n\
         @compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) lid: u32, \
         @builtin(global_invocation_id) id: vec3u) {{ let gid = id.x;\n{body}\n}}\n"
    )
}
