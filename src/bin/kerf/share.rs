//! `kerf share`

use std::path::PathBuf;

use kerf::Language;
use kerf::share::{self, Experiment, Output, View};

use crate::input::Input;
use crate::output::{self, write_stderr};
use crate::{Failure, pipeline};

#[derive(clap::Args)]
pub struct Args {
    /// A WGSL or IR file; standard input if there is none
    file: Option<PathBuf>,
    #[command(flatten)]
    pipeline: pipeline::Args,
    /// The language of the input [default: ir for .kir files, otherwise wgsl]
    #[arg(long)]
    from: Option<Language>,
    /// The address of the playground
    #[arg(long, visible_alias = "base-url", value_name = "URL", default_value = "http://localhost:4173/")]
    base: String,
    /// The tab that the link opens on
    #[arg(long, default_value = "output")]
    view: View,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let input = Input::read(args.file.as_deref(), args.from, &[])?;
    let options = args.pipeline.options(input.language);
    let explain = |error| input.explain(error, &options.passes);
    // A broken shader is worth sharing, but a misspelt pass list is a slip.
    kerf::pipeline::parse_list(&options.passes, &kerf::passes::registry()).map_err(explain)?;
    // Only the file's own name goes in: its folders are nobody else's business.
    let name = args.file.as_ref().and_then(|file| file.file_name()).filter(|name| *name != "-");
    let experiment = Experiment {
        name: name.unwrap_or_default().to_string_lossy().into(),
        source: input.text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        recipe: options.clone().into(),
        view: args.view,
        output: if input.language == Language::Ir { Output::Ir } else { Output::Wgsl },
        ..Experiment::default()
    };
    let link = share::link(&args.base, &experiment).map_err(explain)?;
    if let Some(warning) = share::length_warning(&link) {
        write_stderr(format!("warning: {warning}"));
    }
    output::write_stdout(format!("{link}\n").as_bytes())
}
