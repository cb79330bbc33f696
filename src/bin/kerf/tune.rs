//! `kerf tune`

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use kerf::exec::On;
use kerf::exec::gpu::Gpu;
use kerf::tune::{Event, Phase, Trial, TuneOptions, TuneReport};

use crate::Failure;
use crate::launch::LaunchArgs;
use crate::output::{self, print_json, write_stderr};

#[derive(clap::Args)]
// The interpreter's times would say nothing about a GPU.
#[command(mut_arg("on", |on| on.hide(true).value_parser(PossibleValuesParser::new(["gpu"]).map(|_| On::Gpu))))]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// How long to search
    #[arg(long, value_name = "SECONDS", default_value_t = TuneOptions::default().budget, value_parser = seconds)]
    budget: f64,
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Tune only this entry point
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Promise that the header's uniform values, lengths and dispatch hold for every call
    #[arg(long)]
    fixed_launch: bool,
    /// Try only schedules that are fast for sizes other than the header's too
    #[arg(long, conflicts_with = "fixed_launch")]
    any_size: bool,
    /// Let float arithmetic be reassociated, and ignore signed zeros, NaN and infinity
    #[arg(long)]
    fast_math: bool,
    /// Make out-of-range reads give zero and out-of-range writes do nothing
    #[arg(long)]
    checked: bool,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&seconds: &f64| seconds > 0.0 && seconds.is_finite()).ok_or("write a number above zero")
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn run(args: &Args) -> Result<(), Failure> {
    let input = args.launch.read()?;
    let output_path = args.output.as_deref().unwrap_or(Path::new("-"));
    output::check_outputs(&[output_path], &input)?;
    let experiment = args.launch.experiment(&input, args.kernel.clone())?;
    let Args { budget, fixed_launch, fast_math, checked, .. } = *args;
    let options = TuneOptions {
        budget,
        specialize: !args.any_size,
        fixed_launch,
        fast_math,
        checked,
        kernel: args.kernel.clone(),
    };
    if experiment.is_proposed && !fixed_launch {
        write_stderr(format!(
            "note: {} has no launch header, so this one is used:\n{}",
            input.name, experiment.launch.header
        ));
    }
    // The first interrupt keeps the best so far, and a second gives up. Where none can be caught, each just ends the process.
    _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
    });
    let style = ProgressStyle::with_template("{spinner} {percent}% {msg}").unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::new(100).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(100));
    let mut observe = |event: Event| {
        event.trial.iter().for_each(|trial| bar.suspend(|| write_stderr(row(trial, event.original_ms))));
        bar.set_position((event.done * 100.0) as u64);
        bar.set_message(status(&event));
        if INTERRUPTED.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let report = pollster::block_on(async {
        let gpu =
            Gpu::open().await.map_err(|error| error.note("tuning measures on a GPU; `kerf opt -O3` needs none"))?;
        write_stderr(format!(
            "on {}{}",
            gpu.adapter.name,
            if gpu.adapter.software { ", a software adapter" } else { "" }
        ));
        kerf::tune::tune(&experiment, &gpu, &options, &mut observe).await
    });
    bar.finish_and_clear();
    let report = report.map_err(|error| input.explain(error, ""))?;
    write_stderr(summary(&report, args));
    if args.launch.json {
        print_json(&report)?;
    }
    if args.launch.json && args.output.is_none() {
        Ok(())
    } else {
        output::write_files(&[(output_path, output::rebase_file_paths(&report.code, &input, output_path).as_bytes())])
    }
}

fn row(trial: &Trial, original_ms: f64) -> String {
    match (trial.milliseconds, &trial.rejected) {
        (Some(time), _) => format!("{time:>10.4} ms {:>7.2}x  {}", original_ms / time, trial.label),
        (None, why) => format!("{:>22}  {}: {}", "rejected", trial.label, why.as_deref().unwrap_or_default()),
    }
}

fn status(event: &Event) -> String {
    let speedup = event.best.as_ref().and_then(|best| best.milliseconds).map(|time| event.original_ms / time);
    match (event.phase, speedup) {
        (Phase::Confirming, _) => "timing the finalists again".into(),
        (_, Some(speedup)) => format!("searching, {speedup:.2}x so far (Ctrl-C stops and keeps it)"),
        (_, None) => "searching".into(),
    }
}

fn summary(report: &TuneReport, args: &Args) -> String {
    let mut text: String = report.notes.iter().map(|note| format!("note: {note}\n")).collect();
    text += &format!("{}\n", report.verdict);
    if let (Some(timing), Some(_)) = (&report.timing, &report.winner) {
        text += &format!("{:.4} ms -> {:.4} ms\n", timing.original_ms, timing.optimized_ms);
    }
    if report.winner.is_some() {
        let flags =
            [(args.fixed_launch, " --fixed-launch"), (args.fast_math, " --fast-math"), (args.checked, " --checked")];
        let flags: String = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
        let kernel = args.kernel.as_ref().map_or_default(|name| format!(" --kernel {name}"));
        let loads = if args.launch.load.is_empty() { "" } else { ", with the same `--load`" };
        text += &format!("to reproduce{loads}: kerf opt{flags}{kernel} -p '{}'\n", report.passes);
    }
    text
}
