//! `kerf run`

use std::path::PathBuf;

use kerf::Error;
use kerf::exec::Report;
use kerf::launch::formats;

use crate::Failure;
use crate::input::parse_binding_and_path;
use crate::launch::{LaunchArgs, print_context};
use crate::output::{self, print_json, write_stderr};

/// How many numbers of a buffer are printed, unless the header expects more.
const PRINTED_NUMBERS: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// The entry point to run, where the header does not say
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Save a binding after the run: as .npy, .npz, .csv, .png or raw bytes, by the file's name
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_binding_and_path)]
    save: Vec<(String, PathBuf)>,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let input = args.launch.read()?;
    output::check_outputs(&args.save.iter().map(|(_, path)| path.as_path()).collect::<Vec<_>>(), &input)?;
    let create_save_error = |path: &PathBuf, error| Failure::new(format!("cannot save {}: {error}", path.display()));
    for (_, path) in &args.save {
        formats::check_file_name(&path.to_string_lossy()).map_err(|error| create_save_error(path, error))?;
    }
    let experiment = args.launch.experiment(&input, args.kernel.clone())?;
    let resources = &experiment.launch.resources;
    let find = |name: &str| {
        let unknown = || Error::input(format!("there is no buffer or texture `{name}` to save"));
        let unknown = || Failure::usage(unknown().suggest(name, resources.iter().map(|resource| &resource.name[..])));
        experiment.launch.position(name).filter(|&index| resources[index].bytes > 0).ok_or_else(unknown)
    };
    let saved = args.save.iter().map(|(name, path)| Ok((find(name)?, path))).collect::<Result<Vec<_>, Failure>>()?;
    let report = args.launch.perform(async |device, progress| experiment.run(device, progress).await);
    let report = report.map_err(|error| input.explain(error, ""))?;
    print_context(&input, &report);
    let results = resources.iter().zip(&report.original).filter(|(resource, _)| resource.writable);
    if args.launch.json {
        #[derive(serde::Serialize)]
        struct Json<'a, T: serde::Serialize> {
            #[serde(flatten)]
            report: &'a Report,
            buffers: std::collections::BTreeMap<&'a str, T>,
        }
        let buffers = results.map(|(resource, bytes)| (&resource.name[..], resource.json(bytes))).collect();
        print_json(&Json { report: &report, buffers })?;
    } else {
        let lines = results.map(|(resource, bytes)| {
            format!("{} = {}\n", resource.name, resource.text(bytes, PRINTED_NUMBERS.max(resource.expectations())))
        });
        output::write_stdout(lines.collect::<String>().as_bytes())?;
    }
    let mut files = Vec::new();
    for (index, path) in saved {
        let file = resources[index].encode_file(&path.to_string_lossy(), &report.original[index]);
        files.push((path.as_path(), file.map_err(|error| create_save_error(path, error))?));
    }
    output::write_files(&files.iter().map(|(path, bytes)| (*path, &bytes[..])).collect::<Vec<_>>())?;
    if !report.passed {
        return Err(Failure::new(&report.verdict));
    }
    write_stderr(&report.verdict);
    Ok(())
}
