//! What a launch header says, and how it is printed.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::Span;

/// A launch header, not yet checked against a module. `Display` prints its `//!` lines.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// At least one.
    pub steps: Vec<Step>,
    /// By name or `@id`. `true` and `false` are 1 and 0.
    pub overrides: Vec<(String, f64)>,
    pub tolerance: Option<f64>,
    pub bindings: Vec<Bind>,
    /// Where each key stands in the text, by its dotted path.
    pub(super) places: Vec<(String, Span)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kernel: Option<String>,
    pub workgroups: [u32; 3],
    pub repeat: u32,
}

/// The keys under `bind.NAME`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bind {
    pub name: String,
    pub len: Option<u64>,
    pub size: Option<[u32; 3]>,
    pub format: Option<String>,
    pub file: Option<String>,
    pub fill: Option<Fill>,
    pub range: Option<[f64; 2]>,
    pub value: Option<Data>,
    pub expect: Option<Data>,
    pub show: Option<Show>,
    pub width: Option<u32>,
    pub filter: Option<Filter>,
    pub address: Option<Address>,
    pub compare: Option<Compare>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    Random,
    Zero,
    Iota,
    Number(f64),
}

/// A `value` or an `expect`: numbers, nested like the type that they belong to.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Number(f64),
    List(Vec<Data>),
    Table(Vec<(String, Data)>),
}

/// A choice that the header spells as a string.
pub trait Word: Copy + PartialEq + 'static {
    const ALL: &[(&str, Self)];

    fn word(self) -> &'static str {
        Self::ALL.iter().find(|choice| choice.1 == self).map_or("", |choice| choice.0)
    }
}

macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($variant),* }

        impl Word for $name {
            const ALL: &[(&str, Self)] = &[$(($word, $name::$variant)),*];
        }
    )*};
}

words! {
    /// How the page presents a buffer.
    Show { Table "table", Plot "plot", Heatmap "heatmap", Image "image" }
    Filter { Nearest "nearest", Linear "linear" }
    /// What a sampler does past a texture's edge.
    Address { Clamp "clamp", Repeat "repeat", Mirror "mirror" }
    Compare {
        Less "less", LessEqual "less-equal", Greater "greater", GreaterEqual "greater-equal",
        Equal "equal", NotEqual "not-equal", Always "always", Never "never"
    }
}

impl Word for Fill {
    const ALL: &[(&str, Self)] = &[("random", Fill::Random), ("zero", Fill::Zero), ("iota", Fill::Iota)];
}

impl Header {
    pub fn bind(&self, name: &str) -> Option<&Bind> {
        self.bindings.iter().find(|bind| bind.name == name)
    }

    /// The keys of a binding, which is added if the header does not mention it.
    pub fn bind_mut(&mut self, name: &str) -> &mut Bind {
        let found = self.bindings.iter().position(|bind| bind.name == name).unwrap_or(self.bindings.len());
        if found == self.bindings.len() {
            self.bindings.push(Bind { name: name.into(), ..Bind::default() });
        }
        &mut self.bindings[found]
    }

    /// Where the key with this dotted path stands, or failing that the table that would hold it.
    pub fn place(&self, path: &str) -> Span {
        let found = self.places.iter().find(|place| place.0 == path).map(|place| place.1);
        found.or_else(|| Some(self.place(path.rsplit_once('.')?.0))).unwrap_or_default()
    }
}

impl Bind {
    /// Describes the same bytes after `array<T>` became `array<vecN<T>>`. `lanes` must divide the length.
    pub fn regroup(&mut self, lanes: u32) {
        self.len = self.len.map(|len| len / u64::from(lanes));
        for data in [&mut self.value, &mut self.expect].into_iter().flatten() {
            if let Data::List(items) = data {
                *items = items.chunks(lanes as usize).map(|group| Data::List(group.to_vec())).collect();
            }
        }
        // Rows of vectors would not look like the rows of scalars that these asked for.
        (self.show, self.width) = (None, None);
    }

    /// The keys that are present, each with its value as TOML.
    pub fn entries(&self) -> Vec<(&'static str, String)> {
        let fill = |fill: Fill| if let Fill::Number(number) = fill { number_text(number) } else { quoted(fill.word()) };
        let entries = [
            ("len", self.len.map(|len| len.to_string())),
            ("size", self.size.map(counts_text)),
            ("format", self.format.as_deref().map(quoted)),
            ("file", self.file.as_deref().map(quoted)),
            ("fill", self.fill.map(fill)),
            ("range", self.range.map(|range| Data::List(range.map(Data::Number).into()).to_string())),
            ("value", self.value.as_ref().map(Data::to_string)),
            ("expect", self.expect.as_ref().map(Data::to_string)),
            ("show", self.show.map(|show| quoted(show.word()))),
            ("width", self.width.map(|width| width.to_string())),
            ("filter", self.filter.map(|filter| quoted(filter.word()))),
            ("address", self.address.map(|address| quoted(address.word()))),
            ("compare", self.compare.map(|compare| quoted(compare.word()))),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

impl Data {
    pub fn member(&self, name: &str) -> Option<&Data> {
        let Data::Table(members) = self else { return None };
        members.iter().find(|member| member.0 == name).map(|member| &member.1)
    }

    /// Offers every number to `visit`, which may change it.
    pub fn visit_numbers(&mut self, visit: &mut impl FnMut(&mut f64)) {
        match self {
            Data::Number(number) => visit(number),
            Data::List(items) => items.iter_mut().for_each(|item| item.visit_numbers(visit)),
            Data::Table(members) => members.iter_mut().for_each(|member| member.1.visit_numbers(visit)),
        }
    }
}

/// A TOML basic string. JSON's escapes are a subset of TOML's.
pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn key_text(key: &str) -> String {
    let bare = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if bare { key.into() } else { quoted(key) }
}

pub(super) fn number_text(number: f64) -> String {
    match number {
        _ if number.is_nan() => "nan".into(),
        _ if number.fract() == 0.0 && number.abs() < 1e15 && number.to_bits() != (-0f64).to_bits() => {
            (number as i64).to_string()
        }
        _ => format!("{number:?}"),
    }
}

fn counts_text(counts: [u32; 3]) -> String {
    let axes = counts.iter().rposition(|&count| count != 1).unwrap_or(0) + 1;
    format!("{:?}", &counts[..axes])
}

fn table_text<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let entries: Vec<_> = entries.into_iter().map(|(key, value)| format!("{} = {value}", key_text(key))).collect();
    format!("{{ {} }}", entries.join(", "))
}

impl Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Data::Number(number) => f.write_str(&number_text(*number)),
            Data::List(items) => write!(f, "[{}]", items.iter().map(Data::to_string).collect::<Vec<_>>().join(", ")),
            Data::Table(members) => f.write_str(&table_text(members.iter().map(|(k, v)| (&k[..], v.to_string())))),
        }
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kernel) = &self.kernel {
            writeln!(f, "//! kernel = {}", quoted(kernel))?;
        }
        writeln!(f, "//! workgroups = {}", counts_text(self.workgroups))?;
        if self.repeat == 1 { Ok(()) } else { writeln!(f, "//! repeat = {}", self.repeat) }
    }
}

impl Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = &self.steps[..] {
            only.fmt(f)?;
        }
        if let Some(tolerance) = self.tolerance {
            writeln!(f, "//! tolerance = {}", number_text(tolerance))?;
        }
        for (name, value) in &self.overrides {
            writeln!(f, "//! override.{} = {}", key_text(name), number_text(*value))?;
        }
        for bind in &self.bindings {
            writeln!(f, "//! bind.{} = {}", key_text(&bind.name), table_text(bind.entries()))?;
        }
        self.steps.iter().filter(|_| self.steps.len() > 1).try_for_each(|step| write!(f, "//! [[step]]\n{step}"))
    }
}
