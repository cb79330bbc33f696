//! Tells the header's lines from the code and the prose around them.

use std::ops::Range;

use super::Header;

/// One line of the header.
struct Line {
    /// With its line break.
    whole: Range<usize>,
    toml: Range<usize>,
    /// A closing `# comment`, or nothing.
    comment: Range<usize>,
}

fn is_key(text: &str) -> bool {
    let is_part = |part: &str| match part.trim() {
        quoted if quoted.starts_with(['"', '\'']) => true,
        bare => !bare.is_empty() && bare.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-'),
    };
    text.split('.').all(is_part)
}

/// Whether `text` starts a TOML statement, or a slip of the pen for one such as `bind.a: ...`.
fn is_statement(text: &str) -> bool {
    let text = text.trim_start();
    let table = text.strip_prefix('[').and_then(|rest| rest.trim_start_matches('[').split(['.', ']']).next());
    text.split_once('=').is_some_and(|(key, _)| is_key(key))
        || table.is_some_and(|name| ["step", "steps", "bind", "override"].contains(&name.trim()))
        || ["bind.", "workgroups:", "workgroups [", "workgroups["].iter().any(|start| text.starts_with(start))
}

/// Counts the brackets of a line into `depth`, and returns where its comment starts.
fn scan(text: &str, depth: &mut usize) -> usize {
    let mut quote = None;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(b'"'), b'\\') => _ = bytes.next(),
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'[' | b'{') => *depth += 1,
            (None, b']' | b'}') => *depth = depth.saturating_sub(1),
            (None, b'#') => return at,
            _ => {}
        }
    }
    text.len()
}

fn header_lines(source: &str) -> Vec<Line> {
    let (mut lines, mut depth) = (Vec::new(), 0);
    for (marker, _) in source.match_indices("//!") {
        let start = source[..marker].trim_end_matches([' ', '\t']).len();
        if !matches!(&source[..start], "" | "\u{feff}") && !source[..start].ends_with(['\n', '\r']) {
            continue;
        }
        let from = marker + "//!".len();
        let end = source[from..].find(['\n', '\r']).map_or(source.len(), |len| from + len);
        if depth > 0 || is_statement(&source[from..end]) {
            let comment = from + scan(&source[from..end], &mut depth);
            let after = if source[end..].starts_with("\r\n") { end + 2 } else { source.len().min(end + 1) };
            lines.push(Line { whole: start..after, toml: from..comment, comment: comment..end });
        }
    }
    lines
}

/// The header's TOML with everything around it blanked, so that offsets are those of `source`.
pub(super) fn toml_text(source: &str) -> Option<String> {
    let mut text = String::new();
    for line in header_lines(source) {
        text.extend(std::iter::repeat_n(' ', line.toml.start - text.len()));
        text.push_str(&source[line.toml]);
        text.push('\n');
    }
    // Without the last break, an unclosed bracket is reported on the header's own line.
    text.pop().map(|_| text)
}

impl Header {
    /// `text` with each `file` path of its header passed through `map`, and nothing else changed.
    pub fn map_file_paths(text: &str, map: impl Fn(&str) -> String) -> String {
        let header = Header::parse(text).ok().flatten().unwrap_or_default();
        let files = header
            .bindings
            .iter()
            .filter_map(|bind| Some((header.place(&format!("bind.{}.file", bind.name)), bind.file.as_ref()?)));
        let mut edits: Vec<_> =
            files.map(|(span, old)| (span, old, map(old))).filter(|(_, old, new)| *old != new).collect();
        edits.sort_by_key(|edit| std::cmp::Reverse(edit.0.start));
        let mut text = text.to_string();
        edits.into_iter().for_each(|(span, _, new)| text.replace_range(span.range(), &super::header::quoted(&new)));
        text
    }

    /// `source` with this header in place of the one it has, or at its top. Prose and comments stay.
    pub fn write_into(&self, source: &str) -> String {
        let lines = header_lines(source);
        let top = source.len() - source.trim_start_matches('\u{feff}').len();
        let mut at = lines.first().map_or(top, |line| line.whole.start);
        let mut printed = self.to_string();
        for line in lines.iter().filter(|line| !line.comment.is_empty()) {
            printed += &format!("//! {}\n", &source[line.comment.clone()]);
        }
        let mut text = source[..at].to_string();
        text += &if source.contains("\r\n") { printed.replace('\n', "\r\n") } else { printed };
        for line in &lines {
            text += &source[at..line.whole.start];
            at = line.whole.end;
        }
        text + &source[at..]
    }
}
