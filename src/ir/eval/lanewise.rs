//! The ops that compute each lane of their result from the same lane of their operands.

use super::round_to_half;
use crate::ir::{Op, Scalar};

/// Something to do with the function that an op applies to one lane. It gets the function by type,
/// so a loop over many lanes or invocations compiles to straight code.
pub trait Lanes {
    type Output;

    fn map<const N: usize>(self, compute: impl Fn([u32; N]) -> u32) -> Self::Output;
}

/// Hands `lanes` the function of `op`, whose first operand holds `from` and whose result holds `to`.
/// `None` if the op is not lanewise. Results of type `f16` still need [`round_to_half`].
pub fn lanewise<L: Lanes>(op: Op, from: Scalar, to: Scalar, lanes: L) -> Option<L::Output> {
    match op {
        Op::Select => Some(lanes.map(|[no, yes, condition]| if condition != 0 { yes } else { no })),
        Op::Bitcast => Some(lanes.map(|[word]| word)),
        Op::Convert => Some(convert(from, to, lanes)),
        _ if from.is_float() => float(op, lanes),
        _ => integer(op, from == Scalar::I32, lanes),
    }
}

fn convert<L: Lanes>(from: Scalar, to: Scalar, lanes: L) -> L::Output {
    let float = f32::from_bits;
    match (from.is_float(), to) {
        (true, Scalar::Bool) => lanes.map(|[x]| (float(x) != 0.0).into()),
        // Conversion saturates at the largest integer that is also a float.
        (true, Scalar::I32) => lanes.map(|[x]| (float(x) as i32).min(0x7fff_ff80) as u32),
        (true, Scalar::U32) => lanes.map(|[x]| (float(x) as u32).min(0xffff_ff00)),
        (false, Scalar::Bool) => lanes.map(|[x]| (x != 0).into()),
        (false, Scalar::F32 | Scalar::F16) if from == Scalar::I32 => lanes.map(|[x]| (x as i32 as f32).to_bits()),
        (false, Scalar::F32 | Scalar::F16) => lanes.map(|[x]| (x as f32).to_bits()),
        _ => lanes.map(|[x]| x),
    }
}

fn float<L: Lanes>(op: Op, lanes: L) -> Option<L::Output> {
    macro_rules! number {
        ($function:path) => { number!(|x| $function(x)) };
        (|$($arg:ident),*| $body:expr) => {
            lanes.map(|words| { let [$($arg),*] = words.map(f32::from_bits); f32::to_bits($body) })
        };
    }
    macro_rules! compare {
        ($operator:tt) => { lanes.map(|[a, b]| (f32::from_bits(a) $operator f32::from_bits(b)).into()) };
    }
    Some(match op {
        Op::Neg => number!(|x| -x),
        Op::Add => number!(|a, b| a + b),
        Op::Sub => number!(|a, b| a - b),
        Op::Mul => number!(|a, b| a * b),
        Op::Div => number!(|a, b| a / b),
        Op::Rem => number!(|a, b| a - b * (a / b).trunc()),
        Op::Eq => compare!(==),
        Op::Ne => compare!(!=),
        Op::Lt => compare!(<),
        Op::Le => compare!(<=),
        Op::Gt => compare!(>),
        Op::Ge => compare!(>=),
        Op::Abs => number!(f32::abs),
        Op::Sign => number!(|x| if x == 0.0 { 0.0 } else { x.signum() }),
        Op::Min => number!(|a, b| if b < a || a.is_nan() { b } else { a }),
        Op::Max => number!(|a, b| if a < b || a.is_nan() { b } else { a }),
        Op::Clamp => number!(|x, low, high| x.max(low).min(high)),
        Op::Saturate => number!(|x| x.clamp(0.0, 1.0)),
        Op::Ceil => number!(f32::ceil),
        Op::Floor => number!(f32::floor),
        Op::Round => number!(f32::round_ties_even),
        Op::Trunc => number!(f32::trunc),
        Op::Fract => number!(|x| x - x.floor()),
        Op::Sin => number!(libm::sinf),
        Op::Cos => number!(libm::cosf),
        Op::Tan => number!(libm::tanf),
        Op::Asin => number!(libm::asinf),
        Op::Acos => number!(libm::acosf),
        Op::Atan => number!(libm::atanf),
        Op::Atan2 => number!(|y, x| libm::atan2f(y, x)),
        Op::Sinh => number!(libm::sinhf),
        Op::Cosh => number!(libm::coshf),
        Op::Tanh => number!(libm::tanhf),
        Op::Asinh => number!(libm::asinhf),
        Op::Acosh => number!(libm::acoshf),
        Op::Atanh => number!(libm::atanhf),
        Op::Radians => number!(f32::to_radians),
        Op::Degrees => number!(f32::to_degrees),
        Op::Exp => number!(libm::expf),
        Op::Exp2 => number!(libm::exp2f),
        Op::Log => number!(libm::logf),
        Op::Log2 => number!(libm::log2f),
        Op::Pow => number!(|x, y| libm::powf(x, y)),
        Op::Sqrt => number!(f32::sqrt),
        Op::InverseSqrt => number!(|x| 1.0 / x.sqrt()),
        Op::Fma => number!(|a, b, c| (f64::from(a) * f64::from(b) + f64::from(c)) as f32),
        Op::Mix => number!(|a, b, weight| a * (1.0 - weight) + b * weight),
        Op::Step => number!(|edge, x| f32::from(edge <= x)),
        Op::Smoothstep => number!(|low, high, x| {
            let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }),
        Op::QuantizeToF16 => lanes.map(|[x]| round_to_half(x)),
        Op::Ldexp => lanes.map(|[x, exponent]| libm::ldexpf(f32::from_bits(x), exponent as i32).to_bits()),
        _ => return None,
    })
}

/// The offset and count of a bit field, clipped to the word.
fn clip_field(offset: u32, count: u32) -> (u32, u32) {
    (offset.min(32), count.min(32 - offset.min(32)))
}

/// Also serves bools, as the integers 0 and 1.
fn integer<L: Lanes>(op: Op, signed: bool, lanes: L) -> Option<L::Output> {
    macro_rules! by_sign {
        (|$($arg:ident),*| $body:expr) => {
            if signed {
                lanes.map(|words| { let [$($arg),*] = words.map(u32::cast_signed); i64::from($body) as u32 })
            } else {
                lanes.map(|[$($arg),*]| i64::from($body) as u32)
            }
        };
    }
    Some(match op {
        Op::Neg => lanes.map(|[x]| x.wrapping_neg()),
        Op::Not => lanes.map(|[x]| x ^ 1),
        Op::Complement => lanes.map(|[x]| !x),
        Op::Add => lanes.map(|[a, b]| a.wrapping_add(b)),
        Op::Sub => lanes.map(|[a, b]| a.wrapping_sub(b)),
        Op::Mul => lanes.map(|[a, b]| a.wrapping_mul(b)),
        Op::Div => by_sign!(|a, b| a.checked_div(b).unwrap_or(a)),
        Op::Rem => by_sign!(|a, b| a.checked_rem(b).unwrap_or(0)),
        Op::And => lanes.map(|[a, b]| a & b),
        Op::Or => lanes.map(|[a, b]| a | b),
        Op::Xor => lanes.map(|[a, b]| a ^ b),
        Op::Shl => lanes.map(|[x, count]| x.wrapping_shl(count)),
        Op::Shr if signed => lanes.map(|[x, count]| (x as i32).wrapping_shr(count) as u32),
        Op::Shr => lanes.map(|[x, count]| x.wrapping_shr(count)),
        Op::Eq => lanes.map(|[a, b]| (a == b).into()),
        Op::Ne => lanes.map(|[a, b]| (a != b).into()),
        Op::Lt => by_sign!(|a, b| a < b),
        Op::Le => by_sign!(|a, b| a <= b),
        Op::Gt => by_sign!(|a, b| a > b),
        Op::Ge => by_sign!(|a, b| a >= b),
        Op::Abs => by_sign!(|x| x.abs_diff(0)),
        Op::Sign => lanes.map(|[x]| (x as i32).signum() as u32),
        Op::Min => by_sign!(|a, b| a.min(b)),
        Op::Max => by_sign!(|a, b| a.max(b)),
        Op::Clamp => by_sign!(|x, low, high| x.max(low).min(high)),
        Op::CountLeadingZeros => lanes.map(|[x]| x.leading_zeros()),
        Op::CountTrailingZeros => lanes.map(|[x]| x.trailing_zeros()),
        Op::CountOneBits => lanes.map(|[x]| x.count_ones()),
        Op::FirstLeadingBit => lanes.map(|[x]| {
            let magnitude = if signed && (x as i32) < 0 { !x } else { x };
            31u32.wrapping_sub(magnitude.leading_zeros())
        }),
        Op::FirstTrailingBit => lanes.map(|[x]| if x == 0 { u32::MAX } else { x.trailing_zeros() }),
        Op::ReverseBits => lanes.map(|[x]| x.reverse_bits()),
        Op::ExtractBits => lanes.map(|[x, offset, count]| match clip_field(offset, count) {
            (_, 0) => 0,
            (offset, count) if signed => ((x << (32 - offset - count)) as i32 >> (32 - count)) as u32,
            (offset, count) => x << (32 - offset - count) >> (32 - count),
        }),
        Op::InsertBits => lanes.map(|[x, bits, offset, count]| match clip_field(offset, count) {
            (_, 0) => x,
            (offset, count) => {
                let mask = u32::MAX >> (32 - count) << offset;
                x & !mask | bits << offset & mask
            }
        }),
        Op::Dot4U8Packed => lanes.map(|words| dot_bytes(words, i32::from)),
        Op::Dot4I8Packed => lanes.map(|words| dot_bytes(words, |byte| (byte as i8).into())),
        _ => return None,
    })
}

fn dot_bytes([a, b]: [u32; 2], widen: fn(u8) -> i32) -> u32 {
    a.to_le_bytes().into_iter().zip(b.to_le_bytes()).map(|(a, b)| widen(a) * widen(b)).sum::<i32>() as u32
}
