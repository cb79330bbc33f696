//! One pass over WGSL text before naga sees it. It collects what naga does not record, blanks what
//! naga wrongly rejects (keeping every offset), and refuses input that would overflow naga's stack.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::text::trivia::{trivia_len, unroll_hint};
use crate::ir::{Attribute, UnrollHint};
use crate::{Error, Result, limits};

/// naga lacks this built-in, so it gets a function of that name, whose calls the reader replaces.
pub const ELECT: &str = "subgroupElect";

#[derive(Default)]
pub struct Scanned<'a> {
    /// The text for naga.
    pub text: Cow<'a, str>,
    pub enables: Vec<String>,
    pub requires: Vec<String>,
    /// By the offset of the loop's keyword.
    pub unroll_hints: FxHashMap<u32, UnrollHint>,
    /// Rules that a statement's `@diagnostic` relaxes, and the function it is in.
    pub relaxed: Vec<(&'a str, Attribute)>,
    pub supplies_elect: bool,
}

/// The bytes that a name or number can have.
const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

struct Scanner<'a> {
    source: &'a str,
    at: usize,
    found: Scanned<'a>,
}

pub fn scan(source: &str) -> Result<Scanned<'_>> {
    let mut scanner = Scanner { source, at: 0, found: Scanned { text: source.into(), ..Scanned::default() } };
    if source.starts_with('\u{feff}') {
        scanner.blank(0..'\u{feff}'.len_utf8());
    }
    scanner.run()?;
    if scanner.found.supplies_elect {
        *scanner.found.text.to_mut() += &format!("\nfn {ELECT}() -> bool {{ return true; }}");
    }
    Ok(scanner.found)
}

impl<'a> Scanner<'a> {
    fn blank(&mut self, range: Range<usize>) {
        self.found.text.to_mut().replace_range(range.clone(), &" ".repeat(range.len()));
    }

    /// A word or one other character, and an empty text at the end.
    #[inline]
    fn token(&mut self) -> &'a str {
        let bytes = self.source.as_bytes();
        let skip =
            |at: usize, goes_on: fn(u8) -> bool| at + bytes[at..].iter().take_while(|&&byte| goes_on(byte)).count();
        let mut start = skip(self.at, |byte| byte <= b' ');
        if bytes.get(start).is_some_and(|&byte| byte == b'/' || !byte.is_ascii()) {
            start += trivia_len(&self.source[start..]);
        }
        self.at = skip(start, |byte| IN_WORD[usize::from(byte)]).max(start + 1).min(bytes.len());
        &self.source[start..self.at]
    }

    /// The comma-separated names up to `end`.
    fn names(&mut self, end: &str) -> Vec<String> {
        let text: String =
            std::iter::repeat_with(|| self.token()).take_while(|&word| word != end && !word.is_empty()).collect();
        text.trim_start_matches('(').split(',').filter(|name| !name.is_empty()).map(String::from).collect()
    }

    fn run(&mut self) -> Result<()> {
        // One count of `else if` arms for each open brace, and the top level.
        let mut chains = vec![0];
        let (mut operators, mut previous, mut function) = (0, "", None);
        let mut parentheses = 0usize;
        loop {
            let before = self.at;
            let token = self.token();
            let start = self.at - token.len();
            let refuse = |message: String| Err(Error::input(message).at(start..start + token.len()));
            match token {
                "" => return Ok(()),
                "{" => {
                    operators = 0;
                    chains.push(chains[chains.len() - 1]);
                }
                "}" if chains.len() > 1 => {
                    chains.pop();
                    function = function.filter(|_| chains.len() > 1);
                }
                ";" | "," => operators = 0,
                "/" if self.source[self.at..].starts_with('*') => return refuse("this comment is never closed".into()),
                "(" if parentheses == limits::PARENTHESES => {
                    return refuse(format!("parentheses nest more than {} deep here", limits::PARENTHESES));
                }
                "(" => parentheses += 1,
                ")" => parentheses = parentheses.saturating_sub(1),
                "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^" | "[" | "!" | "~" => operators += 1,
                "." if !previous.starts_with(|c: char| c.is_ascii_digit()) => operators += 1,
                "if" => {
                    let depth = chains.len() - 1;
                    chains[depth] =
                        if previous == "else" { chains[depth] + 1 } else { chains[depth.saturating_sub(1)] };
                    if chains[depth] > limits::ELSE_IF_ARMS {
                        return refuse(format!("this chain has more than {} `else if` arms", limits::ELSE_IF_ARMS));
                    }
                }
                "for" | "while" | "loop" => match unroll_hint(&self.source[before..start]) {
                    Ok(UnrollHint::Auto) => {}
                    Ok(hint) => _ = self.found.unroll_hints.insert(start as u32, hint),
                    Err(why) => return refuse(why.into()),
                },
                "enable" | "requires" if chains.len() == 1 => self.directive(token, start),
                "diagnostic" if previous == "@" && function.is_some() => {
                    let args = self.names(")");
                    self.blank(before - 1..self.at);
                    if let (Some(function), [severity, rule]) = (function, &args[..])
                        && severity != "error"
                    {
                        self.found.relaxed.push((function, Attribute::new("diagnostic", ["off", rule])));
                    }
                }
                "#" | "$" => {
                    let what = if token == "#" { "a preprocessor directive" } else { "a template placeholder" };
                    return refuse(format!("this is {what}, not WGSL: give Kerf the text after it has been expanded"));
                }
                _ if previous == "fn" => function = Some(token),
                ELECT => self.found.supplies_elect = self.found.enables.iter().any(|name| name == "subgroups"),
                _ => {}
            }
            if operators > limits::STATEMENT_OPERATORS {
                return refuse(format!("this expression has more than {} operators", limits::STATEMENT_OPERATORS));
            }
            previous = token;
        }
    }

    fn directive(&mut self, keyword: &str, start: usize) {
        let names = self.names(";");
        if keyword == "requires" {
            self.blank(start..self.at);
            self.found.requires.extend(names);
            return;
        }
        if names.iter().any(|name| name == "subgroups") {
            let others: Vec<&str> = names.iter().map(String::as_str).filter(|&name| name != "subgroups").collect();
            self.blank(start..self.at);
            if !others.is_empty() {
                let shorter = format!("enable {};", others.join(","));
                self.found.text.to_mut().replace_range(start..start + shorter.len(), &shorter);
            }
        }
        self.found.enables.extend(names);
    }
}
