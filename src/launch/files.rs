//! Decoded data files, and how their values become a binding's contents.
//!
//! A file's element type alone decides whether its values are scaled. A value that the binding cannot hold is an error.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Kind, Layout, Number, Resource};
use crate::ir::{Type, Types};
use crate::{Error, Result};

/// How far a float may lie outside a normalized format's range, as rounding error does, and still be clamped.
const MAX_NORMALIZED_OVERSHOOT: f64 = 1e-3;

/// The file for each binding that has one, by the binding's name.
pub type Files = BTreeMap<String, Arc<DataFile>>;

#[derive(Clone, Debug)]
pub enum DataFile {
    /// The bytes of the buffer, padding included.
    Raw(Vec<u8>),
    Array(NumberArray),
    Image(Pixels),
}

#[derive(Clone, Debug)]
pub struct NumberArray {
    pub shape: Vec<u64>,
    /// In row-major order.
    pub values: Vec<f64>,
    pub scaling: Scaling,
}

/// How an array's values map to a normalized texel format. Every other type takes them unchanged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scaling {
    /// Floats and booleans are what the shader reads.
    None,
    /// An 8-bit or 16-bit integer type, whose maximum stands for 1.
    FullScale(f64),
    /// Wider integers are the format's own stored integers.
    StoredIntegers,
}

#[derive(Clone, Debug)]
pub struct Pixels {
    pub width: u32,
    pub height: u32,
    /// Red, green, blue and alpha, row after row.
    pub samples: Vec<[u16; 4]>,
    pub is_16_bit: bool,
    /// Whether the file has neither colour nor alpha.
    pub is_greyscale: bool,
}

impl DataFile {
    /// An image of 8-bit RGBA pixels.
    pub fn from_rgba(width: u32, height: u32, rgba: &[u8]) -> Result<DataFile> {
        if rgba.len() as u64 != 4 * u64::from(width) * u64::from(height) {
            return Err(Error::input(format!(
                "an image of {width} by {height} pixels cannot have {} bytes",
                rgba.len()
            )));
        }
        let samples = rgba.as_chunks::<4>().0.iter().map(|pixel| pixel.map(u16::from)).collect();
        Ok(DataFile::Image(Pixels { width, height, samples, is_16_bit: false, is_greyscale: false }))
    }

    /// The bytes, numbers or pixels.
    fn count_items(&self) -> u64 {
        match self {
            DataFile::Raw(bytes) => bytes.len() as u64,
            DataFile::Array(array) => array.values.len() as u64,
            DataFile::Image(pixels) => pixels.samples.len() as u64,
        }
    }

    /// How many elements this gives the runtime-sized array that `ty` has at `offset`.
    pub fn count_elements(&self, types: &Types, ty: Type, offset: u64, element: Type) -> u64 {
        let (items_before, items_per_element) = match self {
            DataFile::Raw(_) => (offset, types.stride(element)),
            DataFile::Array(_) => (types.scalars(ty) - types.scalars(element), types.scalars(element)),
            DataFile::Image(_) => (0, 1),
        };
        self.count_items().saturating_sub(items_before).div_ceil(items_per_element)
    }

    /// The row length, if the file is two-dimensional.
    pub(super) fn get_width(&self) -> Option<u32> {
        self.get_texture_size(1).filter(|size| size[1] > 1 && size[2] == 1).map(|size| size[0])
    }

    pub fn get_texture_size(&self, channel_count: u32) -> Option<[u32; 3]> {
        match self {
            _ if self.count_items() == 0 => None,
            DataFile::Raw(_) => None,
            DataFile::Image(pixels) => Some([pixels.width, pixels.height, 1]),
            DataFile::Array(array) => {
                let mut axes = array.shape.trim_suffix(&[channel_count.into()]).iter().rev();
                Some([(); 3].map(|()| axes.next().map_or(1, |&len| len as u32)))
            }
        }
    }

    pub(super) fn check_size(&self, resource: &Resource) -> Result<()> {
        let (expected, unit) = match self {
            DataFile::Raw(_) => (resource.bytes, "bytes"),
            DataFile::Array(_) => (resource.layout.count(), "numbers"),
            DataFile::Image(_) => (resource.rows().len, "pixels"),
        };
        match self.count_items() {
            0 => Err(Error::input("the file is empty")),
            actual if actual != expected => {
                Err(Error::input(format!("the file has {actual} {unit}, but the binding has {expected}")))
            }
            _ => Ok(()),
        }
    }

    /// Converts the file into `bytes`, the contents of `resource`. Its size must have been checked.
    pub(super) fn write_contents(&self, resource: &Resource, bytes: &mut [u8]) -> Result<()> {
        let mut writer = CheckedWriter { resource, bytes, error: None };
        match self {
            DataFile::Raw(raw) => writer.bytes.copy_from_slice(raw),
            DataFile::Array(array) => array.write_values(&mut writer),
            DataFile::Image(pixels) => pixels.write_samples(&mut writer)?,
        }
        writer.error.map_or(Ok(()), Err)
    }
}

/// Writes numbers, and keeps an error for the first one that its type cannot hold.
struct CheckedWriter<'a> {
    resource: &'a Resource,
    bytes: &'a mut [u8],
    error: Option<Error>,
}

impl CheckedWriter<'_> {
    /// `value` is `file_value` after scaling.
    fn write_number(&mut self, offset: usize, number: Number, file_value: f64, value: f64) {
        let is_normalized = number.scale().is_some();
        let is_clamped = || is_normalized && (number.round(value) - value).abs() <= MAX_NORMALIZED_OVERSHOOT;
        if !number.holds(value) && !is_clamped() && self.error.is_none() {
            let element = format!("{}{}", self.resource.name, self.resource.layout.path(offset as u64));
            let (type_name, [min, max]) = (number.name(), number.bounds());
            let error = Error::input(format!(
                "the file has {} for `{element}`, which has type {type_name} and cannot hold it",
                super::header::number_text(file_value)
            ));
            let advice =
                format!("{type_name} takes floats from {min} to {max}, or an array of 8-bit or 16-bit integers");
            self.error = Some(if is_normalized { error.note(advice) } else { error });
        }
        number.write(&mut self.bytes[offset..], value);
    }
}

impl NumberArray {
    fn write_values(&self, writer: &mut CheckedWriter) {
        let mut values = self.values.iter().copied();
        writer.resource.layout.each(0, &mut |offset, number| {
            let file_value = values.next().unwrap_or(0.0);
            let value = match (number.scale(), self.scaling) {
                (None, _) | (_, Scaling::None) => file_value,
                // The most negative integer also stands for -1.
                (Some(_), Scaling::FullScale(scale)) => (file_value / scale).max(-1.0),
                (Some(scale), Scaling::StoredIntegers) if file_value == -scale - 1.0 => -1.0,
                (Some(scale), Scaling::StoredIntegers) => file_value / scale,
            };
            writer.write_number(offset, number, file_value, value);
        });
    }
}

impl Pixels {
    /// A lone `u32` of a buffer takes the packed pixel, and any other lone number its luma.
    fn write_samples(&self, writer: &mut CheckedWriter) -> Result<()> {
        let rows = writer.resource.rows();
        let is_buffer = !matches!(writer.resource.kind, Kind::Texture(_));
        let is_packed =
            is_buffer && *rows.element == Layout::Number(Number::U32) && !(self.is_16_bit && self.is_greyscale);
        if rows.element.count() > 4 {
            return Err(Error::input("an image needs elements of one to four numbers"));
        }
        if is_packed && self.is_16_bit {
            return Err(Error::input("a pixel with 16-bit channels does not fit in one u32")
                .note("bind it as an array of vectors, or save the image with 8 bits per channel"));
        }
        let (is_scalar, full_scale) = (rows.element.count() == 1, if self.is_16_bit { 65535.0 } else { 255.0 });
        for (index, pixel) in self.samples.iter().enumerate() {
            let mut channels = pixel.map(f64::from);
            if is_packed {
                channels[0] = u32::from_le_bytes(pixel.map(|sample| sample as u8)).into();
            } else if is_scalar {
                channels[0] = (2126.0 * channels[0] + 7152.0 * channels[1] + 722.0 * channels[2]) / 1e4;
            }
            let mut channels = channels.into_iter();
            rows.element.each(rows.start(index), &mut |offset, number| {
                let sample = channels.next().unwrap_or(0.0);
                let value = if number.is_integer() { sample.round_ties_even() } else { sample / full_scale };
                writer.write_number(offset, number, sample.round_ties_even(), value);
            });
        }
        Ok(())
    }
}
