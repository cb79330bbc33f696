//! `kerf passes`

use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let registry = kerf::passes::registry();
    if args.json {
        let json = serde_json::to_string_pretty(&registry.passes).map_err(Failure::new)?;
        return output::write_stdout((json + "\n").as_bytes());
    }
    let mut text = String::new();
    for pass in &registry.passes {
        text += &format!("{:<19}{}\n", pass.name, pass.summary);
        for option in pass.options {
            text += &format!("{:<21}{}={}: {}\n", "", option.name, option.default, option.summary);
        }
    }
    text.push('\n');
    for (name, list) in registry.levels.iter().filter(|level| !level.1.is_empty()) {
        text += &format!("{name:<19}{list}\n");
    }
    output::write_stdout(text.as_bytes())
}
