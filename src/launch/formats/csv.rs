//! Tables of numbers as delimited text.

use crate::launch::{Layout, NumberArray, Resource, Scaling};
use crate::{Error, Result};

fn parse_number(field: &str) -> Option<f64> {
    let boolean = || ["false", "true"].iter().position(|word| field.eq_ignore_ascii_case(word));
    field.parse().ok().or_else(|| boolean().map(|value| value as f64))
}

/// Whether `field` is what a spreadsheet or a data frame writes instead of a number, such as `#DIV/0!` or `NA`.
fn is_missing_value(field: &str) -> bool {
    let is_formula_error = field.starts_with('#') && field.ends_with(['!', '?']) && !field.contains(' ');
    is_formula_error || ["#N/A", "N/A", "n/a", "NA", "NULL", "null", "None"].contains(&field)
}

/// Whether `field` is a title or a column name, rather than a number, a misspelt one or a missing one.
fn is_label(field: &str) -> bool {
    parse_number(field).is_none()
        && !is_missing_value(field)
        && field.chars().find(|c| c.is_alphanumeric()).is_none_or(char::is_alphabetic)
}

/// Reads the numbers row by row. Labels above them, `#` comments and empty rows are skipped.
pub fn decode_csv(bytes: &[u8]) -> Result<NumberArray> {
    let text = str::from_utf8(bytes).map_err(|_| Error::input("the file is not UTF-8 text: save it as UTF-8"))?;
    let last_row = text.lines().rfind(|line| !line.starts_with('#') && line.contains(char::is_alphanumeric));
    let delimiter = b";\t".iter().copied().find(|byte| last_row.is_some_and(|row| row.as_bytes().contains(byte)));
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter.unwrap_or(b','))
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let (mut values, mut first_column_count, mut has_unnamed_first_column) = (Vec::new(), None, false);
    for record in reader.records() {
        let record = record.map_err(|error| Error::input(format!("this is not a CSV file: {error}")))?;
        // A record's position is that of any empty lines before it.
        let get_line = || {
            let start = record.position().map_or(0, |position| position.byte() as usize);
            let end = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
            crate::LineIndex::new(text).position(end as u32).line
        };
        let column_count = record.len() - record.iter().rev().take_while(|field| field.is_empty()).count();
        if column_count == 0 || record[0].starts_with('#') && !is_missing_value(&record[0]) && values.is_empty() {
            continue;
        }
        if values.is_empty() && record.iter().all(is_label) {
            has_unnamed_first_column = record[0].is_empty();
            continue;
        }
        if has_unnamed_first_column || record[0].is_empty() && values.is_empty() {
            return Err(Error::input("the first column has no name, so it looks like an index rather than data")
                .note("remove it: in pandas, save with `index=False`"));
        }
        for (column, field) in (1..).zip(record.iter().take(column_count)) {
            values.push(parse_number(field).ok_or_else(|| {
                Error::input(format!("line {}, column {column} is `{field}`, which is not a number", get_line()))
                    .note("write numbers with a decimal point and no thousands separator, and put commas between them")
            })?);
        }
        let expected = *first_column_count.get_or_insert(column_count);
        if column_count != expected {
            let line = get_line();
            return Err(Error::input(format!(
                "line {line} has {column_count} numbers, and the first row has {expected}"
            )));
        }
    }
    let column_count = first_column_count.ok_or_else(|| Error::input("the file has no numbers"))? as u64;
    Ok(NumberArray { shape: vec![values.len() as u64 / column_count, column_count], values, scaling: Scaling::None })
}

/// One row for each element of the outermost array, or one row in all if there is none.
pub fn encode_csv(resource: &Resource, contents: &[u8], delimiter: u8) -> Vec<u8> {
    let column_count = match &resource.layout {
        Layout::List { element, .. } => element.count(),
        layout => layout.count(),
    };
    let (mut text, mut count) = (Vec::new(), 0);
    resource.layout.each(0, &mut |offset, number| {
        count += 1;
        text.extend(number.text(number.read(&contents[offset..])).bytes());
        text.push(if count % column_count == 0 { b'\n' } else { delimiter });
    });
    text
}
