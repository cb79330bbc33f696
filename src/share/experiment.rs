//! Everything that the playground shows, as data.
//!
//! Links and drafts store these types, so a field or variant may be added but never renamed, removed or given
//! another default.

use serde::{Deserialize, Serialize};

use crate::pipeline::{Item, Settings, parse_list};
use crate::{Language, Options, Result, passes};

/// How to optimize.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Recipe {
    /// The language of the source. The default is WGSL.
    pub from: Language,
    /// A pass list, or a level such as `O3`. The default is `O2`.
    pub passes: String,
    /// Passes to leave out wherever the list names them.
    pub off: Vec<String>,
    /// Out-of-range reads give zero, and out-of-range writes do nothing.
    pub checked: bool,
    /// Float arithmetic may be reassociated, and signed zeros, NaN and infinity ignored.
    pub fast_math: bool,
    /// The header's uniform values, lengths and dispatch hold for every call.
    pub fixed_launch: bool,
    /// The one entry point to change.
    pub kernel: Option<String>,
}

impl Default for Recipe {
    fn default() -> Recipe {
        Recipe::from(Options::with_passes("O2"))
    }
}

impl From<Options> for Recipe {
    fn from(Options { from, passes, checked, settings }: Options) -> Recipe {
        let Settings { fast_math, fixed_launch, kernel, .. } = settings;
        Recipe { from, passes, off: Vec::new(), checked, fast_math, fixed_launch, kernel }
    }
}

impl Recipe {
    /// The options to optimize with, whose pass list lacks the passes that are switched off.
    pub fn options(&self) -> Result<Options> {
        let Recipe { from, checked, fast_math, fixed_launch, .. } = *self;
        let mut passes = self.passes.clone();
        if !self.off.is_empty() {
            let mut items = parse_list(&passes, &passes::registry())?;
            self.remove_off(&mut items);
            passes = items.iter().map(Item::to_string).collect::<Vec<_>>().join(",");
        }
        let settings = Settings { fast_math, fixed_launch, kernel: self.kernel.clone(), ..Settings::default() };
        Ok(Options { from, passes, checked, settings })
    }

    fn remove_off(&self, items: &mut Vec<Item>) {
        items.retain_mut(|item| match item {
            Item::Pass { info, .. } => !self.off.iter().any(|name| name == info.name),
            Item::Fix(members) | Item::Combine(members) => {
                self.remove_off(members);
                !members.is_empty()
            }
        });
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum View {
    #[default]
    Output,
    Diff,
    Graph,
    Remarks,
}

/// The language in which a step is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum Output {
    #[default]
    Wgsl,
    Ir,
    Spirv,
    Msl,
    Hlsl,
}

/// What the selected step is compared with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum Baseline {
    #[default]
    Previous,
    Original,
    Pinned,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Experiment {
    /// A file name for the source.
    pub name: String,
    pub source: String,
    pub recipe: Recipe,
    /// A second pipeline to compare with.
    pub pinned: Option<Recipe>,
    /// How many passes have run in the step that is shown. Without it, all have.
    pub step: Option<u32>,
    pub view: View,
    pub output: Output,
    pub baseline: Baseline,
}
