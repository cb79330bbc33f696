//! The ways in which one number is held in memory.

use half::f16;
use serde::Serialize;

use super::header::number_text;
use crate::ir::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Number {
    U32,
    I32,
    F32,
    F16,
    U8,
    I8,
    U16,
    I16,
    Unorm8,
    Snorm8,
    Unorm16,
    Snorm16,
}

impl From<Scalar> for Number {
    fn from(scalar: Scalar) -> Number {
        match scalar {
            Scalar::Bool | Scalar::U32 => Number::U32,
            Scalar::I32 => Number::I32,
            Scalar::F32 => Number::F32,
            Scalar::F16 => Number::F16,
        }
    }
}

impl Number {
    pub fn name(self) -> &'static str {
        ["u32", "i32", "f32", "f16", "u8", "i8", "u16", "i16", "unorm8", "snorm8", "unorm16", "snorm16"][self as usize]
    }

    pub fn bytes(self) -> usize {
        [4, 4, 4, 2, 1, 1, 2, 2, 1, 1, 2, 2][self as usize]
    }

    pub fn is_integer(self) -> bool {
        use Number::*;
        matches!(self, U32 | I32 | U8 | I8 | U16 | I16)
    }

    /// The stored integer that stands for 1, for a normalized number.
    pub fn scale(self) -> Option<f64> {
        [255.0, 127.0, 65535.0, 32767.0].get((self as usize).checked_sub(Number::Unorm8 as usize)?).copied()
    }

    /// The least and the greatest finite value.
    pub fn bounds(self) -> [f64; 2] {
        let count = (1u64 << (8 * self.bytes())) as f64;
        match self {
            Number::U32 | Number::U16 | Number::U8 => [0.0, count - 1.0],
            Number::I32 | Number::I16 | Number::I8 => [-count / 2.0, count / 2.0 - 1.0],
            Number::F32 => [f32::MIN.into(), f32::MAX.into()],
            Number::F16 => [f16::MIN.into(), f16::MAX.into()],
            Number::Unorm8 | Number::Unorm16 => [0.0, 1.0],
            Number::Snorm8 | Number::Snorm16 => [-1.0, 1.0],
        }
    }

    /// Whether `value` can be stored with no loss but a float's rounding.
    pub fn holds(self, value: f64) -> bool {
        let [least, greatest] = self.bounds();
        match self {
            Number::F32 => (value as f32).is_finite() == value.is_finite(),
            Number::F16 => f16::from_f64(value).is_finite() == value.is_finite(),
            _ => (least..=greatest).contains(&value) && (!self.is_integer() || value.fract() == 0.0),
        }
    }

    /// The number at the start of `bytes`.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> f64 {
        let short = || [bytes[0], bytes[1]];
        let word = || [bytes[0], bytes[1], bytes[2], bytes[3]];
        let stored = match self {
            Number::U32 => u32::from_le_bytes(word()).into(),
            Number::I32 => i32::from_le_bytes(word()).into(),
            Number::F32 => f32::from_le_bytes(word()).into(),
            Number::F16 => f16::from_le_bytes(short()).into(),
            Number::U8 | Number::Unorm8 => bytes[0].into(),
            Number::I8 | Number::Snorm8 => (bytes[0] as i8).into(),
            Number::U16 | Number::Unorm16 => u16::from_le_bytes(short()).into(),
            Number::I16 | Number::Snorm16 => i16::from_le_bytes(short()).into(),
        };
        self.scale().map_or(stored, |scale| (stored / scale).max(-1.0))
    }

    /// Stores the nearest value at the start of `bytes`.
    #[inline]
    pub fn write(self, bytes: &mut [u8], value: f64) {
        match self {
            Number::F32 => bytes[..4].copy_from_slice(&(value as f32).to_le_bytes()),
            Number::F16 => bytes[..2].copy_from_slice(&f16::from_f64(value).to_le_bytes()),
            _ => {
                let [least, greatest] = self.bounds();
                let stored = (value.clamp(least, greatest) * self.scale().unwrap_or(1.0)).round_ties_even() as i64;
                bytes[..self.bytes()].copy_from_slice(&stored.to_le_bytes()[..self.bytes()]);
            }
        }
    }

    /// What reading `value` back would give.
    pub fn round(self, value: f64) -> f64 {
        let mut bytes = [0; 4];
        self.write(&mut bytes, value);
        self.read(&bytes)
    }

    /// The word by which the IR holds `value`, as a shader sees it.
    pub fn word(self, value: f64) -> u32 {
        if self.is_integer() { value as i64 as u32 } else { (value as f32).to_bits() }
    }

    /// The shortest text that stands for `value`.
    pub fn text(self, value: f64) -> String {
        if self.is_integer() { number_text(value) } else { format!("{:?}", value as f32).replace("NaN", "nan") }
    }
}
