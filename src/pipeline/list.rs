//! Parses a pass list, such as `inline,combine(ssa,fold),fix(gvn,dce),unroll(factor=4)`.

use std::fmt;

use super::{OptionValue, PassInfo, Registry};
use crate::{Error, Result, Span, limits};

#[derive(Clone)]
pub enum Item {
    Pass { info: PassInfo, options: Vec<(&'static str, OptionValue)>, span: Span },
    Fix(Vec<Item>),
    Combine(Vec<Item>),
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, inside): (_, Vec<String>) = match self {
            Item::Pass { info, options, .. } => {
                (info.name, options.iter().map(|(name, value)| format!("{name}={value}")).collect())
            }
            Item::Fix(items) => ("fix", items.iter().map(Item::to_string).collect()),
            Item::Combine(items) => ("combine", items.iter().map(Item::to_string).collect()),
        };
        if inside.is_empty() && matches!(self, Item::Pass { .. }) {
            f.write_str(name)
        } else {
            write!(f, "{name}({})", inside.join(","))
        }
    }
}

/// The items of a list, with levels such as `O2` spelt out. The spans of errors point into `text`.
pub fn parse_list(text: &str, registry: &Registry) -> Result<Vec<Item>> {
    Parser { text, at: 0, registry }.whole(0)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    registry: &'a Registry,
}

impl<'a> Parser<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, symbol: char) -> bool {
        let found = self.rest().starts_with(symbol);
        self.at += usize::from(found);
        found
    }

    fn expected(&mut self, what: &str) -> Error {
        match self.rest().chars().next() {
            Some(found) => {
                Error::usage(format!("expected {what}, found `{found}`")).at(self.at..self.at + found.len_utf8())
            }
            None => {
                Error::usage(format!("expected {what}, but the pass list ends")).at(self.at.saturating_sub(1)..self.at)
            }
        }
    }

    fn word(&mut self, what: &str) -> Result<(&'a str, Span)> {
        let rest = self.rest();
        let len = rest.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).unwrap_or(rest.len());
        if len == 0 {
            return Err(self.expected(what));
        }
        self.at += len;
        Ok((&rest[..len], (self.at - len..self.at).into()))
    }

    fn close(&mut self) -> Result<()> {
        if self.eat(')') { Ok(()) } else { Err(self.expected("`,` or `)`")) }
    }

    fn whole(&mut self, depth: usize) -> Result<Vec<Item>> {
        let items = self.items(depth)?;
        if self.rest().is_empty() { Ok(items) } else { Err(self.expected("`,`")) }
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while !self.rest().is_empty() && !self.rest().starts_with(')') {
            let (name, span) = self.word("a pass")?;
            if depth > limits::PASS_LIST_DEPTH {
                return Err(Error::usage(format!("groups nest more than {} deep", limits::PASS_LIST_DEPTH)).at(span));
            }
            if let Some((_, list)) = self.registry.levels.iter().find(|level| level.0 == name.trim_start_matches('-')) {
                let mut level = Parser { text: list, at: 0, registry: self.registry }.whole(depth + 1)?;
                point_at(&mut level, span);
                items.extend(level);
            } else if name == "fix" || name == "combine" {
                if !self.eat('(') {
                    return Err(self.expected("`(`"));
                }
                let members = self.items(depth + 1)?;
                self.close()?;
                if name == "combine" && members.iter().any(|member| !matches!(member, Item::Pass { .. })) {
                    return Err(Error::usage("`combine` takes passes, not groups").at(span));
                }
                items.push(if name == "fix" { Item::Fix(members) } else { Item::Combine(members) });
            } else {
                items.push(self.pass(name, span)?);
            }
            if !self.eat(',') {
                break;
            }
        }
        Ok(items)
    }

    fn pass(&mut self, name: &str, span: Span) -> Result<Item> {
        let registry = self.registry;
        let info = *registry.find(name).ok_or_else(|| {
            let known = registry.passes.iter().map(|pass| pass.name).chain(registry.levels.iter().map(|level| level.0));
            Error::usage(format!("there is no pass `{name}`")).at(span).suggest(name, known.chain(["fix", "combine"]))
        })?;
        let mut options: Vec<(&str, OptionValue)> = Vec::new();
        if self.eat('(') {
            while !self.rest().starts_with(')') {
                let (key, at) = self.word("an option")?;
                let option = info.options.iter().find(|option| option.name == key).ok_or_else(|| {
                    Error::usage(format!("`{name}` has no option `{key}`"))
                        .at(at)
                        .suggest(key, info.options.iter().map(|option| option.name))
                })?;
                if options.iter().any(|given| given.0 == key) {
                    return Err(Error::usage(format!("`{key}` is given twice")).at(at));
                }
                if !self.eat('=') {
                    return Err(self.expected("`=`"));
                }
                let (value, at) = self.word("a value")?;
                options.push((option.name, option.parse(value).map_err(|error| error.at(at))?));
                if !self.eat(',') {
                    break;
                }
            }
            self.close()?;
        }
        Ok(Item::Pass { info, options, span })
    }
}

fn point_at(items: &mut [Item], place: Span) {
    for item in items {
        match item {
            Item::Pass { span, .. } => *span = place,
            Item::Fix(members) | Item::Combine(members) => point_at(members, place),
        }
    }
}
