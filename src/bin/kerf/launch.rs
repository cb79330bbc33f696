//! What the commands that run a kernel share: the launch's arguments, and the context of a report.

use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use kerf::exec::{Device, Experiment, Limits, On, Progress, Report, Setup};
use kerf::{Error, Language};

use crate::Failure;
use crate::input::{Input, parse_binding_and_path};
use crate::output::write_stderr;

#[derive(clap::Args)]
pub struct LaunchArgs {
    /// A WGSL or IR file; standard input if there is none
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// The language of the input [default: ir for .kir files, otherwise wgsl]
    #[arg(long)]
    from: Option<Language>,
    /// Where to run [default: the gpu if there is one, checked by the interpreter; otherwise cpu]
    #[arg(long)]
    on: Option<On>,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Fill a binding from a .npy, .npz, .csv, .png or raw file
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_binding_and_path)]
    pub load: Vec<(String, PathBuf)>,
    /// Stop a launch that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().max_seconds, value_parser = seconds)]
    max_seconds: f64,
    /// Refuse a launch whose buffers and textures take more than this
    #[arg(long, value_name = "MIB", default_value_t = (Limits::default().max_bytes >> 20) as u32)]
    max_memory: u32,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&seconds| seconds > 0.0).ok_or("write a number above zero")
}

impl LaunchArgs {
    pub fn read(&self) -> Result<Input, Failure> {
        Input::read(self.file.as_deref(), self.from, &self.load)
    }

    /// Reads the launch and its files.
    pub fn experiment(&self, input: &Input, kernel: Option<String>) -> Result<Experiment, Failure> {
        let limits = Limits { max_bytes: u64::from(self.max_memory) << 20, max_seconds: self.max_seconds };
        let setup = Setup { kernel, limits, files: input.load_data_files(limits.max_bytes)? };
        Experiment::new(&input.text, input.language, &setup).map_err(|error| input.explain(error, ""))
    }

    /// Opens the device and does `work` on it, with a progress bar on a terminal.
    pub fn perform(
        &self,
        work: impl AsyncFnOnce(&Device, &mut dyn FnMut(Progress)) -> kerf::Result<Report>,
    ) -> kerf::Result<Report> {
        let style = ProgressStyle::with_template("{spinner} {msg} {percent}%").unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::new(100).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(100));
        let mut progress = |Progress { stage, done }| {
            bar.set_message(stage);
            bar.set_position((done * 100.0) as u64);
        };
        let report = pollster::block_on(async { work(&Device::open(self.on).await?, &mut progress).await });
        bar.finish_and_clear();
        report
    }
}

/// Says on standard error where the launch ran, and what the report has besides its verdict.
pub fn print_context(input: &Input, report: &Report) {
    if let Some(header) = &report.proposed_header {
        write_stderr(format!("note: {} has no launch header, so this one was used:\n{header}", input.name));
    }
    report.notes.iter().for_each(|note| write_stderr(format!("note: {note}")));
    let is_emulated = report.adapter.software && report.adapter.on == On::Gpu;
    write_stderr(format!("on {}{}", report.adapter.name, if is_emulated { ", a software adapter" } else { "" }));
    for finding in &report.findings {
        let error = Error { labels: finding.places.clone(), ..Error::input(&finding.message) };
        write_stderr(error.render(&input.name, &input.text));
    }
}
