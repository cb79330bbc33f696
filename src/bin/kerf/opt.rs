//! `kerf opt`

use std::path::{Path, PathBuf};

use kerf::launch::{Files, MAX_PARAMETER_BYTES};
use kerf::pipeline::RemarkKind;
use kerf::{Format, Language, LineIndex, Optimized};

use crate::input::{Input, parse_binding_and_path};
use crate::output::{self, write_stderr};
use crate::{Failure, pipeline};

#[derive(clap::Args)]
pub struct Args {
    /// WGSL or IR files; standard input if there is none
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    pipeline: pipeline::Args,
    /// The language of the input [default: ir for .kir files, otherwise wgsl]
    #[arg(long)]
    from: Option<Language>,
    /// What to write
    #[arg(long, default_value = "wgsl")]
    emit: Format,
    /// The file to write, or the directory if there are several inputs
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Fill a binding from a data file, for `specialize`
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_binding_and_path)]
    load: Vec<(String, PathBuf)>,
    /// Say what each pass did and declined, by source line
    #[arg(long)]
    remarks: bool,
    /// Show each pass's time, change in size and counts
    #[arg(long)]
    stats: bool,
    /// Show the IR after each pass that changed it, and each guess and rollback
    #[arg(long)]
    trace: bool,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let is_directory = |path: &&Path| {
        args.files.len() > 1 || path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
    };
    let output_directory = args.output.as_deref().filter(is_directory);
    let output_paths: Vec<PathBuf> = match (output_directory, &args.files[..]) {
        (None, [_, _, ..]) => {
            return Err(Failure::usage("several inputs need an output directory: add `-o DIRECTORY`"));
        }
        (None, _) => vec![args.output.clone().unwrap_or("-".into())],
        (Some(_), []) => return Err(Failure::usage("standard input has no name to give a file in a directory")),
        (Some(directory), files) => {
            let get_path = |file: &PathBuf| {
                directory.join(file.file_name().unwrap_or_default()).with_extension(args.emit.extension())
            };
            files.iter().map(get_path).collect()
        }
    };
    let output_paths: Vec<&Path> = output_paths.iter().map(PathBuf::as_path).collect();
    let read_input = |index| Input::read(args.files.get(index).map(PathBuf::as_path), args.from, &args.load);
    let inputs = (0..output_paths.len()).map(read_input).collect::<Result<Vec<_>, _>>()?;
    output::protect_inputs(&output_paths, &inputs)?;
    let mut results = inputs.iter().map(|input| optimize(args, input)).collect::<Result<Vec<_>, _>>()?;
    if let Some(directory) = output_directory {
        std::fs::create_dir_all(directory)
            .map_err(|error| Failure::new(format!("cannot create {}: {error}", directory.display())))?;
    }
    for ((input, path), result) in inputs.iter().zip(&output_paths).zip(&mut results) {
        if matches!(args.emit, Format::Wgsl | Format::Ir) && !input.data_paths.is_empty() {
            *result = output::rebase_file_paths(&String::from_utf8_lossy(result), input, path).into();
        }
    }
    output::write_files(&output_paths.into_iter().zip(results.iter().map(Vec::as_slice)).collect::<Vec<_>>())
}

/// The data files that a pass may read. One that the header names need not exist, since optimizing needs no launch.
fn load_parameter_files(args: &Args, input: &Input) -> Result<Files, Failure> {
    let is_requested = |binding: &str| args.load.iter().any(|load| load.0 == binding);
    let max_bytes = if args.load.is_empty() { MAX_PARAMETER_BYTES } else { kerf::launch::DEFAULT_MAX_BYTES };
    let files = input.iter_data_files(max_bytes).filter(|(binding, file)| file.is_ok() || is_requested(binding));
    files.map(|(binding, file)| Ok((binding.into(), file?))).collect()
}

fn optimize(args: &Args, input: &Input) -> Result<Vec<u8>, Failure> {
    let mut options = args.pipeline.options(input.language);
    options.settings.files = load_parameter_files(args, input)?;
    options.settings.remarks = args.remarks || args.trace;
    options.settings.trace = args.stats || args.trace;
    let explain = |error| input.explain(error, &options.passes);
    let optimized = kerf::optimize(&input.text, &options).map_err(explain)?;
    if args.remarks || args.stats || args.trace {
        report(args, input, &optimized);
    }
    args.emit.emit(&optimized.module).map_err(explain)
}

fn report(args: &Args, input: &Input, optimized: &Optimized) {
    let lines = LineIndex::new(&input.text);
    let mut before = &optimized.original;
    for step in &optimized.steps {
        let after = step.module.as_ref().unwrap_or(before);
        if args.stats || args.trace {
            let milliseconds = step.time.as_secs_f64() * 1e3;
            write_stderr(format!(
                "{}: {milliseconds:.3} ms, {} -> {} instructions",
                step.pass,
                before.size(),
                after.size()
            ));
            step.statistics.iter().for_each(|(statistic, count)| write_stderr(format!("  {count:>6} {statistic}")));
        }
        let mut shown = std::collections::HashSet::new();
        for remark in step
            .remarks
            .iter()
            .filter(|remark| args.trace || matches!(remark.kind, RemarkKind::Done | RemarkKind::Declined))
        {
            let place = lines.line(remark.span).map_or_default(|line| format!(":{line}"));
            let line = format!("{}{place}: {}: {}", input.name, remark.pass, remark.text(&lines));
            if args.trace || shown.insert(line.clone()) {
                write_stderr(line);
            }
        }
        if args.trace && after.fingerprint() != before.fingerprint() {
            write_stderr(format!(
                "\n{}",
                after.to_string().strip_prefix(&after.preamble).unwrap_or_default().trim_start()
            ));
        }
        before = after;
    }
}
