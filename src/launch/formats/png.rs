//! PNG images.

use std::io::Cursor;

use png::{BitDepth, ColorType, Transformations};

use super::create_too_large_error;
use crate::launch::{Image, Pixels};
use crate::{Error, Result};

/// Decodes the stored samples, with no colour management and no premultiplication by alpha.
pub fn decode_png(bytes: &[u8], max_launch_bytes: u64) -> Result<Pixels> {
    let create_error = |error| Error::input(format!("this is not a whole PNG file: {error}"));
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(create_error)?;
    let (width, height) = reader.info().size();
    let is_allowed = u64::from(width) * u64::from(height) <= max_launch_bytes / 2;
    let mut buffer = vec![0; reader.output_buffer_size().filter(|_| is_allowed).ok_or_else(create_too_large_error)?];
    let frame = reader.next_frame(&mut buffer).map_err(create_error)?;
    let is_16_bit = frame.bit_depth == BitDepth::Sixteen;
    let (sample_bytes, opaque) = if is_16_bit { (2, u16::MAX) } else { (1, u8::MAX.into()) };
    let pixels = buffer[..frame.buffer_size()].chunks_exact(sample_bytes * frame.color_type.samples());
    let samples = pixels.map(|pixel| {
        let get_sample = |channel: usize| match is_16_bit {
            true => u16::from_be_bytes([pixel[2 * channel], pixel[2 * channel + 1]]),
            false => pixel[channel].into(),
        };
        match frame.color_type {
            ColorType::Grayscale => [get_sample(0), get_sample(0), get_sample(0), opaque],
            ColorType::GrayscaleAlpha => [0, 0, 0, 1].map(get_sample),
            ColorType::Rgba => [0, 1, 2, 3].map(get_sample),
            _ => [get_sample(0), get_sample(1), get_sample(2), opaque],
        }
    });
    let is_greyscale = frame.color_type == ColorType::Grayscale;
    Ok(Pixels { width: frame.width, height: frame.height, samples: samples.collect(), is_16_bit, is_greyscale })
}

pub fn encode_png(image: &Image) -> Result<Vec<u8>> {
    let write_image = || {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, image.width, image.height);
        encoder.set_color(ColorType::Rgba);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&image.rgba)?;
        writer.finish().map(|()| file)
    };
    write_image().map_err(|error| Error::input(format!("cannot encode the image: {error}")))
}
