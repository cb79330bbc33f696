//! `kerf check`

use kerf::exec::interpreter::Counts;
use kerf::exec::{Clock, Profile, Report, Timing};

use crate::launch::{LaunchArgs, print_context};
use crate::output::{self, print_json, write_stderr};
use crate::{Failure, pipeline};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    pipeline: pipeline::Args,
    /// Also show the operations that each source line executed
    #[arg(long)]
    lines: bool,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let input = args.launch.read()?;
    let options = args.pipeline.options(input.language);
    let experiment = args.launch.experiment(&input, options.settings.kernel.clone())?;
    let report = args.launch.perform(async |device, progress| experiment.check(&options, device, progress).await);
    let report = report.map_err(|error| input.explain(error, &options.passes))?;
    print_context(&input, &report);
    if args.lines && report.original_counts.is_none() {
        write_stderr("note: operations are counted only if the interpreter runs every workgroup: add `--on cpu`");
    }
    if args.launch.json {
        print_json(&report)?;
    } else {
        output::write_stdout(describe(&report, args.lines.then_some(&input.text)).as_bytes())?;
    }
    if report.passed { Ok(()) } else { Err(Failure::new("the check failed")) }
}

fn describe(report: &Report, source: Option<&String>) -> String {
    let mut text = format!("{}\n", report.verdict);
    text.extend(report.timing.as_ref().map(times));
    if let (Some(before), Some(after)) = (&report.original_counts, &report.optimized_counts) {
        text += &totals(before.total, after.total);
        text.extend(source.map(|source| by_line(before, after, source)));
    }
    text
}

fn times(timing: &Timing) -> String {
    let Timing { original_ms, optimized_ms, summary, low, high, batch, optimized_batch, .. } = timing;
    let clock = if timing.clock == Clock::Timestamps { "GPU timestamps" } else { "the wall clock" };
    let interval = if timing.conclusive { format!("speed-up between {low:.2} and {high:.2}; ") } else { String::new() };
    format!(
        "original  {original_ms:>10.4} ms\noptimized {optimized_ms:>10.4} ms\n\
         {summary} ({interval}{} rounds in batches of {batch} and {optimized_batch}, by {clock})\n",
        timing.original.len()
    )
}

fn kinds(counts: Counts) -> [(&'static str, u64); 5] {
    let Counts { arithmetic, loads, stores, atomics, barriers } = counts;
    [("arithmetic", arithmetic), ("loads", loads), ("stores", stores), ("atomics", atomics), ("barriers", barriers)]
}

fn totals(before: Counts, after: Counts) -> String {
    let rows = kinds(before).into_iter().zip(kinds(after)).map(|((kind, before), (_, after))| {
        let percent = (after as f64 / before as f64 - 1.0) * 100.0;
        let change = if before == after || before == 0 { String::new() } else { format!("{percent:>+9.1}%") };
        format!("{kind:<10} {before:>13} {after:>13}{change}\n")
    });
    format!("{:<10} {:>13} {:>13}\n{}", "executed", "original", "optimized", rows.collect::<String>())
}

fn by_line(before: &Profile, after: &Profile, source: &str) -> String {
    let rows = (1..).zip(source.lines()).filter_map(|(line, code)| {
        let [before, after] = [before, after].map(|profile| {
            let found = profile.lines.binary_search_by_key(&line, |entry| entry.line);
            found.map_or(0, |at| kinds(profile.lines[at].counts).iter().map(|kind| kind.1).sum::<u64>())
        });
        (before + after > 0).then(|| format!("{line:<10} {before:>13} {after:>13}  {}\n", code.trim()))
    });
    format!("\n{:<10} {:>13} {:>13}\n{}", "line", "original", "optimized", rows.collect::<String>())
}
