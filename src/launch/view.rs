//! A resource's contents as people look at them: rows of numbers, text, or a picture.

use super::{Kind, Layout, Number, Resource};

/// Pixels row after row, four bytes each.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub width: u32,
    pub height: u32,
    pub rgba: Vec<u8>,
}

/// A resource seen as equal rows: the elements of its array, or its texels. A resource with
/// neither is one row.
pub struct Rows<'a> {
    pub element: &'a Layout,
    pub len: u64,
    offset: u64,
    stride: u64,
}

impl Rows<'_> {
    /// The offset of row `index`.
    pub fn start(&self, index: usize) -> usize {
        self.offset as usize + index * self.stride as usize
    }

    /// The path and kind of each number in a row.
    pub fn columns(&self) -> Vec<(String, Number)> {
        let mut columns = Vec::new();
        self.element.each(0, &mut |offset, number| columns.push((self.element.path(offset as u64), number)));
        columns
    }

    /// All rows' numbers, one row after the other.
    pub fn numbers(&self, bytes: &[u8]) -> Vec<f64> {
        let mut numbers = Vec::with_capacity((self.len * self.element.count()) as usize);
        for index in 0..self.len as usize {
            self.element.each(self.start(index), &mut |offset, number| numbers.push(number.read(&bytes[offset..])));
        }
        numbers
    }
}

impl Resource {
    pub fn rows(&self) -> Rows<'_> {
        if let Kind::Texture(texels) = &self.kind {
            let mut element = &self.layout;
            while let Layout::List { element: inner, stride, .. } = element
                && *stride >= texels.texel_bytes().into()
            {
                element = inner;
            }
            let stride = texels.texel_bytes().into();
            return Rows { element, len: self.bytes / stride, offset: 0, stride };
        }
        let (offset, array) = match &self.layout {
            Layout::Struct(members) if self.len.is_some() || members.len() == 1 => {
                members.last().map_or((0, &self.layout), |last| (last.1, &last.2))
            }
            whole => (0, whole),
        };
        match array {
            Layout::List { element, len, stride } => Rows { element, len: *len, offset, stride: *stride },
            _ => Rows { element: &self.layout, len: 1, offset: 0, stride: 0 },
        }
    }

    /// The contents as a header's `value` would give them, leaving out what follows `budget` numbers.
    pub fn text(&self, bytes: &[u8], mut budget: usize) -> String {
        text(&self.layout, bytes, &mut budget)
    }

    /// The contents as JSON shaped like the type. NaN and the infinities are strings.
    pub fn json<'a>(&'a self, bytes: &'a [u8]) -> impl serde::Serialize + 'a {
        Json(&self.layout, bytes)
    }

    /// One pixel for each row. Three or four numbers are a colour, as is a lone integer with its top
    /// byte set; anything else is grey, stretched to fit unless it lies within 0 to 1.
    pub fn picture(&self, bytes: &[u8]) -> Image {
        let rows = self.rows();
        let (numbers, channels) = (rows.numbers(bytes), rows.element.count().max(1) as usize);
        let width = match &self.kind {
            Kind::Texture(texels) => texels.size[0],
            _ => self.width.unwrap_or((rows.len as f64).sqrt().ceil() as u32).min(rows.len as u32),
        };
        let finite = numbers.iter().step_by(if channels > 4 { channels } else { 1 }).filter(|value| value.is_finite());
        let (least, greatest) = finite.fold((0f64, 1f64), |(low, high), &value| (low.min(value), high.max(value)));
        let is_packed = *rows.element == Layout::Number(Number::U32) && greatest >= f64::from(1 << 24);
        let full = if rows.element.kinds().iter().all(|kind| kind.is_integer()) { 1.0 } else { 255.0 };
        let grey = |value: f64| ((value - least) / (greatest - least) * 255.0).round() as u8;
        let colour = |value: f64| (value * full).round() as u8;
        let pixel = |row: &[f64]| match *row {
            [packed] if is_packed => (packed as u32).to_le_bytes(),
            [red, green] => [grey(red), grey(green), 0, 255],
            [red, green, blue] => [colour(red), colour(green), colour(blue), 255],
            [red, green, blue, alpha] => [red, green, blue, alpha].map(colour),
            _ => [grey(row[0]), grey(row[0]), grey(row[0]), 255],
        };
        let mut rgba: Vec<u8> = numbers.chunks(channels).flat_map(pixel).collect();
        let height = rows.len.div_ceil(width.into()) as u32;
        rgba.resize(4 * width as usize * height as usize, 0);
        Image { width, height, rgba }
    }
}

fn text(layout: &Layout, bytes: &[u8], budget: &mut usize) -> String {
    match layout {
        Layout::Number(number) => {
            *budget = budget.saturating_sub(1);
            number.text(number.read(bytes))
        }
        Layout::List { element, len, stride } => {
            let mut items = Vec::new();
            // A vector or a row of a matrix is never cut.
            while (items.len() as u64) < *len && (*budget > 0 || *len <= 4 && matches!(**element, Layout::Number(_))) {
                items.push(text(element, &bytes[items.len() * *stride as usize..], budget));
            }
            items.extend(((items.len() as u64) < *len).then(|| format!("... {} more", len - items.len() as u64)));
            format!("[{}]", items.join(", "))
        }
        Layout::Struct(members) => {
            let member = |(name, at, part): &(String, u64, Layout)| {
                format!("{name} = {}", text(part, &bytes[*at as usize..], budget))
            };
            format!("{{ {} }}", members.iter().map(member).collect::<Vec<_>>().join(", "))
        }
    }
}

struct Json<'a>(&'a Layout, &'a [u8]);

impl serde::Serialize for Json<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Json(layout, bytes) = *self;
        match layout {
            Layout::Number(number) => match number.read(bytes) {
                value if number.is_integer() => out.serialize_i64(value as i64),
                value if value.is_finite() => out.serialize_f32(value as f32),
                value => out.serialize_str(&number.text(value)),
            },
            Layout::List { element, len, stride } => {
                out.collect_seq((0..*len).map(|index| Json(element, &bytes[(index * stride) as usize..])))
            }
            Layout::Struct(members) => {
                out.collect_map(members.iter().map(|(name, at, part)| (name, Json(part, &bytes[*at as usize..]))))
            }
        }
    }
}
