//! Errors that point at a place in the user's text.

use std::fmt;
use std::ops::Range;

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;
use serde::Serialize;

/// A byte range of the source text. The empty range at zero means "nowhere".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn is_known(self) -> bool {
        self != Span::default()
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Span {
        Span { start: range.start as u32, end: range.end as u32 }
    }
}

/// A line and a column, both from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// WGSL also ends a line at a carriage return that stands alone. Offsets stay as they are.
fn with_line_feeds(text: &str) -> String {
    text.split("\r\n").map(|part| part.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n")
}

/// Turns byte offsets into positions.
pub struct LineIndex<'a> {
    source: &'a str,
    starts: Vec<usize>,
}

impl<'a> LineIndex<'a> {
    pub fn new(source: &'a str) -> Self {
        let bytes = source.as_bytes();
        let ends_line = |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        LineIndex {
            source,
            starts: [0].into_iter().chain((0..bytes.len()).filter(ends_line).map(|at| at + 1)).collect(),
        }
    }

    /// The line on which `span` starts, if it is known.
    pub fn line(&self, span: Span) -> Option<u32> {
        span.is_known().then(|| self.starts.partition_point(|&start| start <= span.start as usize) as u32)
    }

    pub fn position(&self, offset: u32) -> Position {
        let offset = self.source.floor_char_boundary(offset as usize);
        let line = self.starts.partition_point(|&start| start <= offset);
        let before = self.source[self.starts[line - 1]..offset].trim_start_matches('\u{feff}');
        Position { line: line as u32, column: before.chars().count() as u32 + 1 }
    }
}

/// Whose fault an error is, which decides the command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum ErrorKind {
    /// The source text or its header is wrong. Spans point into the source.
    Input,
    /// The pass list or an option is wrong. Spans point into the pass list.
    Usage,
    /// A device is missing or failed.
    Device,
    /// A bug in Kerf.
    Internal,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The places concerned, the main one first, each with an optional caption.
    pub labels: Vec<(Span, String)>,
    pub notes: Vec<String>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into(), labels: Vec::new(), notes: Vec::new() }
    }

    pub fn input(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Input, message)
    }

    pub fn usage(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Usage, message)
    }

    pub fn at(self, span: impl Into<Span>) -> Error {
        self.label(span, "")
    }

    pub fn label(mut self, span: impl Into<Span>, caption: impl Into<String>) -> Error {
        let span = span.into();
        if span.is_known() {
            self.labels.push((span, caption.into()));
        }
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Error {
        self.notes.push(note.into());
        self
    }

    /// Adds "did you mean …?" if one of `known` is close to `typed`.
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        let lowered = typed.to_lowercase();
        let closest = known
            .into_iter()
            .map(|name| (strsim::damerau_levenshtein(&lowered, &name.to_lowercase()), name))
            .filter(|&(distance, name)| name != typed && distance <= (typed.chars().count() / 3).max(1))
            .min_by_key(|&(distance, _)| distance);
        match closest {
            Some((_, name)) => self.note(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// Names a character at or just before the main place in `text`, if it cannot be seen or passes for another.
    pub(crate) fn naming_stray(self, text: &str) -> Error {
        if text.contains('\0') {
            return self.note("the text has NUL characters, as a UTF-16 file does: save it as UTF-8");
        }
        let Some((before, rest)) = self.span().and_then(|span| text.split_at_checked(span.start as usize)) else {
            return self;
        };
        let named = rest.chars().next().into_iter().chain(before.chars().next_back()).find_map(|stray| {
            let what = match stray {
                '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{3000}' => "a special space: type a plain one",
                '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}' => "an invisible character: delete it",
                '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash: type `-`",
                '\u{2018}'..='\u{201f}' => "a curly quote: type a straight one",
                '\u{1b}' => "the start of a terminal's colour code: copy the text without colours",
                _ => return None,
            };
            Some(format!("here is U+{:04X}, {what}", u32::from(stray)))
        });
        named.into_iter().fold(self, Error::note)
    }

    /// The main place concerned.
    pub fn span(&self) -> Option<Span> {
        self.labels.first().map(|label| label.0)
    }

    /// The message with an excerpt of `text`, which the spans point into and is called `name`.
    pub fn render(&self, name: &str, text: &str) -> String {
        // A byte-order mark takes up no column.
        let visible = text.trim_start_matches('\u{feff}');
        let clip =
            |offset: u32| visible.floor_char_boundary((offset as usize).saturating_sub(text.len() - visible.len()));
        let labels = self.labels.iter().enumerate().map(|(index, (span, caption))| {
            let label = if index == 0 { Label::primary } else { Label::secondary };
            label((), clip(span.start)..clip(span.end)).with_message(caption)
        });
        let diagnostic =
            Diagnostic::error().with_message(&self.message).with_labels_iter(labels).with_notes(self.notes.clone());
        term::emit_into_string(&term::Config::default(), &SimpleFile::new(name, with_line_feeds(visible)), &diagnostic)
            .unwrap_or_else(|_| format!("error: {self}\n"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.notes.iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}

impl std::error::Error for Error {}
