//! Errors and panics, in terms that an editor can show.

use std::cell::RefCell;

use kerf::{Error, ErrorKind, LineIndex, Span};
use serde::Serialize;
use tsify::Tsify;
use wasm_bindgen::prelude::*;

use crate::values::plain;

/// The command's flags, which the library's advice names, and what JavaScript calls them.
const OPTIONS: [(&str, &str); 6] = [
    ("--max-seconds", "maxSeconds"),
    ("--max-memory MIB", "maxBytes"),
    ("--on cpu", "on: \"cpu\""),
    ("--checked", "checked"),
    ("--kernel", "kernel"),
    ("--fixed-launch", "fixedLaunch"),
];

/// A stretch of text that a message is about.
#[derive(Serialize, Tsify)]
pub struct Place {
    /// From 1.
    line: u32,
    /// From 1, in characters.
    column: u32,
    /// An index into the JavaScript string.
    from: usize,
    to: usize,
    caption: String,
}

impl Place {
    pub fn new(text: &str, span: Span, caption: &str) -> Place {
        let index = |offset: u32| text[..text.floor_char_boundary(offset as usize)].encode_utf16().count();
        let kerf::Position { line, column } = LineIndex::new(text).position(span.start);
        Place { line, column, from: index(span.start), to: index(span.end), caption: caption.into() }
    }
}

#[derive(Serialize, Tsify)]
pub struct Problem {
    /// For `usage` the places are in the pass list, and otherwise in the source.
    kind: ErrorKind,
    message: String,
    notes: Vec<String>,
    /// The main one first.
    places: Vec<Place>,
    /// The message with an excerpt, as the command prints it.
    rendered: String,
}

impl Problem {
    pub fn new(mut error: Error, source: &str, passes: &str) -> Problem {
        for note in &mut error.notes {
            *note = OPTIONS.iter().fold(std::mem::take(note), |note, (flag, option)| note.replace(flag, option));
        }
        let (name, text) = if error.kind == ErrorKind::Usage { ("<passes>", passes) } else { ("<source>", source) };
        Problem {
            places: error.labels.iter().map(|(span, caption)| Place::new(text, *span, caption)).collect(),
            rendered: error.render(name, text),
            kind: error.kind,
            message: error.message,
            notes: error.notes,
        }
    }
}

/// For errors that point at no text.
impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        Problem::new(Error { labels: Vec::new(), ..error }, "", "")
    }
}

impl From<Problem> for JsValue {
    fn from(problem: Problem) -> JsValue {
        plain(&problem)
    }
}

thread_local! {
    static PANIC_LISTENER: RefCell<Option<js_sys::Function>> = const { RefCell::new(None) };
}

/// A panic ends in a trap that carries no message and settles no promise, so `listener` is told first.
#[wasm_bindgen(js_name = onPanic)]
pub fn on_panic(#[wasm_bindgen(unchecked_param_type = "(message: string) => void")] listener: js_sys::Function) {
    PANIC_LISTENER.set(Some(listener));
}

pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        console_error_panic_hook::hook(panic);
        if let Some(listener) = PANIC_LISTENER.take() {
            let _ = listener.call1(&JsValue::UNDEFINED, &panic.to_string().into());
        }
    }));
}
