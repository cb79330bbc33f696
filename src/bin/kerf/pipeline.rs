//! The arguments that say how to optimize.

use kerf::pipeline::Settings;
use kerf::{Language, Options};

#[derive(clap::Args)]
#[group(id = "pipeline")]
pub struct Args {
    /// The level of optimization [default: 2]
    #[arg(short = 'O', value_name = "0-3", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: Option<u8>,
    /// A pass list, such as 'inline,combine(ssa,fold),fix(gvn,dce)'
    #[arg(short, long, value_name = "LIST", conflicts_with = "level", allow_hyphen_values = true)]
    passes: Option<String>,
    /// Optimize only this entry point
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Let float arithmetic be reassociated, and ignore signed zeros, NaN and infinity
    #[arg(long)]
    fast_math: bool,
    /// Promise that the header's uniform values, lengths and dispatch hold for every call
    #[arg(long)]
    fixed_launch: bool,
    /// Make out-of-range reads give zero and out-of-range writes do nothing
    #[arg(long)]
    checked: bool,
}

impl Args {
    pub fn options(&self, from: Language) -> Options {
        let passes = self.passes.clone().unwrap_or_else(|| format!("O{}", self.level.unwrap_or(2)));
        let Args { fast_math, fixed_launch, checked, .. } = *self;
        Options {
            from,
            passes,
            checked,
            settings: Settings { fast_math, fixed_launch, kernel: self.kernel.clone(), ..Settings::default() },
        }
    }
}
