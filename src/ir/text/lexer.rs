//! Splits IR text into tokens, one at a time.

use super::trivia::trivia_len;
use crate::{Error, Result, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// `%name`
    Local,
    /// `'name`
    Label,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// The blanks and comments before it.
    pub trivia: &'a str,
    pub span: Span,
}

impl Token<'_> {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::input(message).at(self.span)
    }
}

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    source: &'a str,
    pub next: Token<'a>,
    /// Where the last token taken ended.
    pub taken_to: u32,
}

fn word_len(text: &str) -> usize {
    text.find(|c| !unicode_ident::is_xid_continue(c) && c != '.').unwrap_or(text.len())
}

fn number_len(text: &str) -> usize {
    let len = 1 + word_len(&text[1..]);
    let has_exponent = text[..len].ends_with(['e', 'E']) && !text[..len].contains('x');
    if has_exponent && text[len..].starts_with(['+', '-']) { len + 1 + word_len(&text[len + 1..]) } else { len }
}

fn scan(source: &str, from: usize) -> Token<'_> {
    let start = from + trivia_len(&source[from..]);
    let rest = &source[start..];
    let mut chars = rest.chars();
    let (kind, len) = match (chars.next(), chars.next()) {
        (None, _) => (Kind::End, 0),
        (Some('%'), _) => (Kind::Local, 1 + word_len(&rest[1..])),
        (Some('\''), _) => (Kind::Label, 1 + word_len(&rest[1..])),
        (Some('0'..='9'), _) | (Some('-'), Some('0'..='9')) => (Kind::Number, number_len(rest)),
        (Some('-'), Some('>' | '=')) | (Some('+' | '<'), Some('=')) => (Kind::Symbol, 2),
        (Some(c), _) if c == '_' || unicode_ident::is_xid_start(c) => (Kind::Word, word_len(rest)),
        (Some(c), _) => (Kind::Symbol, c.len_utf8()),
    };
    Token { kind, text: &rest[..len], trivia: &source[from..start], span: (start..start + len).into() }
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Lexer<'a> {
        Lexer { source, next: scan(source, 0), taken_to: 0 }
    }

    pub fn take(&mut self) -> Token<'a> {
        self.taken_to = self.next.span.end;
        std::mem::replace(&mut self.next, scan(self.source, self.taken_to as usize))
    }

    pub fn after_next(&self) -> Token<'a> {
        scan(self.source, self.next.span.end as usize)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.next.text == text;
        if found {
            self.take();
        }
        found
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.next.kind {
            Kind::End => Error::input(format!("expected {what}, but the text ends"))
                .at(self.taken_to.saturating_sub(1) as usize..self.taken_to as usize),
            _ => self.next.error(format!("expected {what}, found `{}`", self.next.text)),
        }
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.next.kind == kind { Ok(self.take()) } else { Err(self.expected(what)) }
    }

    /// After an item of a list: whether another follows before `close`, which is then taken.
    pub fn continues(&mut self, close: &str) -> Result<bool> {
        if self.eat(",") { Ok(!self.eat(close)) } else { self.expect(close).map(|()| false) }
    }

    /// From `start` to the end of the last token taken.
    pub fn span_from(&self, start: Token) -> Span {
        Span { start: start.span.start, end: self.taken_to }
    }
}
