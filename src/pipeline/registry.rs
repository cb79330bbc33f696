//! What a pass is, and the passes that a list may name.

use std::fmt;

use petgraph::graphmap::DiGraphMap;
use serde::Serialize;

use super::{Context, Hooks};
use crate::analysis::Preserved;
use crate::ir::{FunctionId, Module};
use crate::{Error, Result};

type ModulePass = dyn FnMut(&mut Module, &mut Context) -> Preserved;
type FunctionPass = dyn FnMut(&mut Module, FunctionId, &mut Context) -> Preserved;
type ReadOnlyPass = dyn FnMut(&Module, &mut Context);

/// What a pass does, and how much it may touch.
pub enum Action {
    /// May change anything in the functions that are [selected](Context::selected).
    Module(Box<ModulePass>),
    /// Runs on each selected function, callees first. It must not add or remove functions.
    Function(Box<FunctionPass>),
    ReadOnly(Box<ReadOnlyPass>),
    /// Rewrites each selected function, with all these hooks in one traversal.
    Rewrite(Vec<Box<dyn Hooks>>),
}

impl Action {
    pub fn module(run: impl FnMut(&mut Module, &mut Context) -> Preserved + 'static) -> Action {
        Action::Module(Box::new(run))
    }

    pub fn function(run: impl FnMut(&mut Module, FunctionId, &mut Context) -> Preserved + 'static) -> Action {
        Action::Function(Box::new(run))
    }

    pub fn read_only(run: impl FnMut(&Module, &mut Context) + 'static) -> Action {
        Action::ReadOnly(Box::new(run))
    }

    pub fn rewrite(hooks: impl Hooks + 'static) -> Action {
        Action::Rewrite(vec![Box::new(hooks)])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum OptionValue {
    Bool(bool),
    Number(u32),
    Word(&'static str),
}

impl fmt::Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OptionValue::Bool(value) => value.fmt(f),
            OptionValue::Number(value) => value.fmt(f),
            OptionValue::Word(value) => value.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct OptionInfo {
    pub name: &'static str,
    pub summary: &'static str,
    /// Also gives the option's type.
    pub default: OptionValue,
    /// The values that a word may have.
    pub choices: &'static [&'static str],
    /// The least and greatest that a number may be.
    pub range: (u32, u32),
}

impl OptionInfo {
    pub const fn flag(name: &'static str, default: bool, summary: &'static str) -> OptionInfo {
        OptionInfo { name, summary, default: OptionValue::Bool(default), choices: &[], range: (0, 0) }
    }

    pub const fn number(name: &'static str, default: u32, range: (u32, u32), summary: &'static str) -> OptionInfo {
        OptionInfo { name, summary, default: OptionValue::Number(default), choices: &[], range }
    }

    /// The first choice is the default.
    pub const fn word(name: &'static str, choices: &'static [&'static str], summary: &'static str) -> OptionInfo {
        OptionInfo { name, summary, default: OptionValue::Word(choices[0]), choices, range: (0, 0) }
    }

    pub(super) fn parse(&self, text: &str) -> Result<OptionValue> {
        let (least, greatest) = self.range;
        let (value, expected) = match self.default {
            OptionValue::Bool(_) => (text.parse().ok().map(OptionValue::Bool), "`true` or `false`".into()),
            OptionValue::Number(_) => (
                text.parse().ok().filter(|number| (least..=greatest).contains(number)).map(OptionValue::Number),
                format!("a whole number from {least} to {greatest}"),
            ),
            OptionValue::Word(_) => (
                self.choices.iter().find(|&&choice| choice == text).map(|choice| OptionValue::Word(choice)),
                format!("one of {}", self.choices.join(", ")),
            ),
        };
        value.ok_or_else(|| Error::usage(format!("`{}` must be {expected}", self.name)))
    }
}

/// The options of one use of a pass. Asking for one that the pass did not declare is a bug.
pub struct Options {
    pub(super) declared: &'static [OptionInfo],
    pub(super) given: Vec<(&'static str, OptionValue)>,
    /// The pass is a member of `combine(...)`, so it must give hooks, and may guess.
    pub combined: bool,
}

impl Options {
    fn get(&self, name: &str) -> OptionValue {
        let given = self.given.iter().find(|option| option.0 == name).map(|option| option.1);
        let default = || self.declared.iter().find(|option| option.name == name).map(|option| option.default);
        given.or_else(default).unwrap_or_else(|| panic!("no option `{name}` was declared"))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == OptionValue::Bool(true)
    }

    pub fn number(&self, name: &str) -> u32 {
        let OptionValue::Number(number) = self.get(name) else { panic!("`{name}` is not a number") };
        number
    }

    pub fn word(&self, name: &str) -> &'static str {
        let OptionValue::Word(word) = self.get(name) else { panic!("`{name}` is not a word") };
        word
    }
}

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct PassInfo {
    pub name: &'static str,
    /// One sentence.
    pub summary: &'static str,
    pub options: &'static [OptionInfo],
    /// Passes that are run first, unless the list has run them already.
    pub requires: &'static [&'static str],
    #[serde(skip)]
    pub create: fn(&Options) -> Action,
}

impl PassInfo {
    pub const fn new(name: &'static str, summary: &'static str, create: fn(&Options) -> Action) -> PassInfo {
        PassInfo { name, summary, options: &[], requires: &[], create }
    }

    pub const fn options(self, options: &'static [OptionInfo]) -> PassInfo {
        PassInfo { options, ..self }
    }

    pub const fn requires(self, requires: &'static [&'static str]) -> PassInfo {
        PassInfo { requires, ..self }
    }
}

/// The passes, and the named lists such as `O2`, that a pass list can use.
#[derive(Clone, Default)]
pub struct Registry {
    pub passes: Vec<PassInfo>,
    /// A name, and the list that it stands for.
    pub levels: Vec<(&'static str, &'static str)>,
}

impl Registry {
    pub fn find(&self, name: &str) -> Option<&PassInfo> {
        self.passes.iter().find(|pass| pass.name == name)
    }

    /// What must run before `pass`, in an order that suits each.
    pub(super) fn prerequisites(&self, pass: &PassInfo) -> Result<Vec<&PassInfo>> {
        if pass.requires.is_empty() {
            return Ok(Vec::new());
        }
        let mut needs = DiGraphMap::<&str, (), rustc_hash::FxBuildHasher>::new();
        let mut pending = vec![pass];
        while let Some(next) = pending.pop() {
            for &name in next.requires.iter().rev() {
                let missing = || Error::usage(format!("`{}` requires `{name}`, which is not a pass", next.name));
                pending.extend((!needs.contains_node(name)).then(|| self.find(name).ok_or_else(missing)).transpose()?);
                needs.add_edge(next.name, name, ());
            }
        }
        let order = petgraph::algo::toposort(&needs, None).map_err(|cycle| {
            Error::usage(format!("`{}` requires itself, through a cycle of passes", cycle.node_id()))
        })?;
        Ok(order.into_iter().rev().filter(|&name| name != pass.name).filter_map(|name| self.find(name)).collect())
    }
}
