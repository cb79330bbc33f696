//! Tunes every example kernel on this machine's adapter, and prints a table of the speed-ups.
//!
//! ```sh
//! cargo run --release --example tune_suite -- --gpu-sized
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::ControlFlow;
use std::path::Path;

use clap::Parser;
use kerf::Language;
use kerf::exec::gpu::Gpu;
use kerf::exec::{Backend, Experiment, Setup};
use kerf::launch::Header;
use kerf::tune::{TuneOptions, TuneReport, tune};

const FOLDERS: [&str; 2] = ["kernels", "more-kernels"];

#[derive(Parser)]
struct Args {
    /// Use launches large enough to keep a real GPU busy
    #[arg(long)]
    gpu_sized: bool,
    #[arg(long)]
    fixed_launch: bool,
    /// The seconds for each kernel
    #[arg(long, default_value_t = TuneOptions::default().budget)]
    budget: f64,
    /// Only these kernels, such as `matmul`
    names: Vec<String>,
}

async fn tune_one(gpu: &Gpu, source: &str, args: &Args) -> kerf::Result<TuneReport> {
    let experiment = Experiment::new(source, Language::Wgsl, &Setup::default())?;
    let options = TuneOptions { budget: args.budget, fixed_launch: args.fixed_launch, ..TuneOptions::default() };
    tune(&experiment, gpu, &options, &mut |_| ControlFlow::Continue(())).await
}

async fn suite(args: &Args) -> Result<(), Box<dyn Error>> {
    let large: BTreeMap<String, String> = toml::from_str(include_str!("more-kernels/gpu-sized.toml"))?;
    if let Some(stray) = args.names.iter().find(|&name| !large.contains_key(name)) {
        return Err(format!("there is no kernel `{stray}`").into());
    }
    let mut gpu = Gpu::open().await?;
    println!("{}{}", gpu.adapter.name, if gpu.adapter.software { ", a CPU device" } else { "" });
    let mut failures = 0;
    for folder in FOLDERS {
        println!("\n| {folder} | Original, ms | Speed-up | Schedule |\n|---|--:|--:|---|");
        let mut speedups = Vec::new();
        for (name, header) in large.iter().filter(|(name, _)| args.names.is_empty() || args.names.contains(name)) {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(folder).join(format!("{name}.wgsl"));
            let Some(mut source) = path.exists().then(|| std::fs::read_to_string(&path)).transpose()? else { continue };
            if let Some(header) = Header::parse(header)?.filter(|_| args.gpu_sized) {
                source = header.write_into(&source);
            }
            if gpu.is_lost() {
                gpu = Gpu::open().await?;
            }
            match tune_one(&gpu, &source, args).await {
                Ok(TuneReport { winner, timing, original_ms, .. }) => {
                    let speedup = timing.filter(|_| winner.is_some()).map_or(1.0, |timing| timing.speedup);
                    let label = winner.map_or("the original".into(), |winner| winner.label);
                    println!("| {name} | {original_ms:.4} | {speedup:.2}x | {label} |");
                    speedups.push(speedup);
                }
                Err(error) => {
                    println!("| {name} | | | {} |", error.message);
                    failures += 1;
                }
            }
        }
        if !speedups.is_empty() {
            let geomean = (speedups.iter().map(|speedup| speedup.ln()).sum::<f64>() / speedups.len() as f64).exp();
            println!("| Geomean of {} | | {geomean:.2}x | |", speedups.len());
        }
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} kernels could not be tuned").into()) }
}

fn main() -> Result<(), Box<dyn Error>> {
    pollster::block_on(suite(&Args::parse()))
}
