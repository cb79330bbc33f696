//! Replaces multiplication, division and remainder by constants with cheaper ops.
//!
//! ```text
//! x * 8u  =>  x << 3u        x / 8u  =>  x >> 3u        x % 8u  =>  x & 7u
//! x * 9u  =>  (x << 3u) + x  x / 7u  =>  the high word of x times a reciprocal, shifted
//! ```
//!
//! Division by any constant follows Granlund and Montgomery. WGSL has no high multiply, so unless the
//! dividend's range is small, that takes four products of half words. A float is divided by a power of
//! two by multiplying, which is exact. Linear.

use super::fold::with_fold;
use super::range::operand_ranges;
use crate::analysis::Range;
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo = PassInfo::new(
    "strength-reduce",
    "Turns multiplication, division and remainder by constants into shifts, masks and products.",
    |options| with_fold(options, Reduce { only_cheap: options.flag("cheap") }),
)
.options(&[OptionInfo::flag("cheap", false, "Keep to divisions and remainders that need one product at most.")]);

struct Reduce {
    only_cheap: bool,
}

/// Emits arithmetic on scalars, or on vectors of so many lanes.
struct Arithmetic<'r, 'a> {
    rw: &'r mut Rewriter<'a>,
    lanes: u32,
}

impl Arithmetic<'_, '_> {
    fn both(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.rw.emit(op, &[a, b], None)
    }

    fn by(&mut self, op: Op, x: Value, word: u32) -> Value {
        let ty =
            if matches!(op, Op::Shl | Op::Shr) { Type::vector(Scalar::U32, self.lanes) } else { self.rw.type_of(x) };
        let constant = self.rw.module.splat(ty, word);
        self.both(op, x, constant)
    }

    fn convert(&mut self, x: Value, scalar: Scalar) -> Value {
        let ty = Type::vector(scalar, self.lanes);
        if self.rw.type_of(x) == ty { x } else { self.rw.emit(Op::Convert, &[x], Some(ty)) }
    }

    fn multiply(&mut self, x: Value, factor: u32) -> Option<Value> {
        let (power, then) =
            [(factor, None), (factor.wrapping_sub(1), Some(Op::Add)), (factor.wrapping_add(1), Some(Op::Sub))]
                .into_iter()
                .find(|(power, _)| power.is_power_of_two() && factor > 1)?;
        let shifted = self.by(Op::Shl, x, power.ilog2());
        Some(then.map_or(shifted, |op| self.both(op, shifted, x)))
    }

    /// The high word of `x * factor`.
    fn multiply_high(&mut self, x: Value, factor: u32) -> Value {
        let (low, high) = (self.by(Op::And, x, 0xffff), self.by(Op::Shr, x, 16));
        let add_high_half = |this: &mut Self, sum: Value, of: Value| {
            let carry = this.by(Op::Shr, of, 16);
            this.both(Op::Add, sum, carry)
        };
        let [lowest, first, second, highest] =
            [(low, factor & 0xffff), (high, factor & 0xffff), (low, factor >> 16), (high, factor >> 16)]
                .map(|(half, factor)| self.by(Op::Mul, half, factor));
        let first = add_high_half(self, first, lowest);
        let carried = self.by(Op::And, first, 0xffff);
        let second = self.both(Op::Add, second, carried);
        let highest = add_high_half(self, highest, first);
        add_high_half(self, highest, second)
    }

    /// `x / divisor` for an unsigned `x` of `most` at most.
    fn divide(&mut self, x: Value, divisor: u32, most: u32) -> Value {
        if divisor.is_power_of_two() {
            return self.by(Op::Shr, x, divisor.ilog2());
        }
        if let Some((factor, shift)) = reciprocal(divisor, most, 0) {
            let product = self.by(Op::Mul, x, factor);
            return self.by(Op::Shr, product, shift);
        }
        if let Some((factor, shift)) = reciprocal(divisor, most, 32) {
            let product = self.multiply_high(x, factor);
            return self.by(Op::Shr, product, shift);
        }
        // The reciprocal has 33 bits. Its top one stands for adding `x`, which is done in halves.
        let bits = divisor.ilog2() + 1;
        let high = self.multiply_high(x, ((1u128 << (32 + bits)).div_ceil(divisor.into()) - (1 << 32)) as u32);
        let rest = self.both(Op::Sub, x, high);
        let half = self.by(Op::Shr, rest, 1);
        let sum = self.both(Op::Add, half, high);
        self.by(Op::Shr, sum, bits - 1)
    }

    /// `x` if `sign` is 0, and `-x` if it is -1.
    fn with_sign(&mut self, x: Value, sign: Value) -> Value {
        let flipped = self.both(Op::Xor, x, sign);
        self.both(Op::Sub, flipped, sign)
    }

    /// `x / divisor` or `x % divisor`, by way of the magnitudes.
    fn divide_signed(&mut self, op: Op, x: Value, divisor: i64, range: Range) -> Value {
        let (scalar, magnitude) =
            (self.rw.type_of(x).component().unwrap_or(Scalar::U32), divisor.unsigned_abs() as u32);
        let sign = (range.min < 0).then(|| self.by(Op::Shr, x, 31));
        let absolute = sign.map_or(x, |sign| self.with_sign(x, sign));
        let result = if magnitude.is_power_of_two() && op == Op::Rem {
            self.by(Op::And, absolute, magnitude - 1)
        } else if magnitude.is_power_of_two() && sign.is_none() {
            self.by(Op::Shr, x, magnitude.ilog2())
        } else {
            let unsigned = self.convert(absolute, Scalar::U32);
            let quotient = self.divide(unsigned, magnitude, range.max.max(-range.min) as u32);
            let quotient = self.convert(quotient, scalar);
            let whole = (op == Op::Rem).then(|| self.by(Op::Mul, quotient, magnitude));
            whole.map_or(quotient, |whole| self.both(Op::Sub, absolute, whole))
        };
        let result = sign.map_or(result, |sign| self.with_sign(result, sign));
        if divisor < 0 && op == Op::Div { self.rw.emit(Op::Neg, &[result], None) } else { result }
    }
}

/// A factor and a shift with which `x * factor >> (dropped + shift)` is `x / divisor` for all `x` up
/// to `most`, and the product has `32 + dropped` bits at most.
fn reciprocal(divisor: u32, most: u32, dropped: u32) -> Option<(u32, u32)> {
    (0..32).find_map(|shift| {
        let (power, divisor, most) = (1u128 << (dropped + shift), u128::from(divisor), u128::from(most));
        let factor = power.div_ceil(divisor);
        let is_exact = (factor * divisor - power) * most < power && (factor * most) >> (32 + dropped) == 0;
        Some((u32::try_from(factor).ok().filter(|_| is_exact)?, shift))
    })
}

impl Reduce {
    fn reduce(&self, rw: &mut Rewriter, node: &Node) -> Option<Value> {
        let (ty, &[a, b]) = (node.ty?, &node.args[..]) else { return None };
        let (x, constant) = if node.op == Op::Mul && a.is_const() { (b, a) } else { (a, b) };
        let (scalar, lanes) = ty.lanes().filter(|_| rw.type_of(x) == ty && !x.is_const())?;
        let word = rw.module.as_word(constant).filter(|_| rw.type_of(constant).lanes().is_some())?;
        if scalar.is_float() {
            let (divisor, limit) = (f32::from_bits(word), if scalar == Scalar::F16 { 14 } else { 126 });
            let exponent = ((word >> 23) & 0xff).abs_diff(127);
            let is_exact = node.op == Op::Div && word << 9 == 0 && (1..=limit).contains(&exponent);
            return is_exact.then(|| Arithmetic { rw, lanes }.by(Op::Mul, x, divisor.recip().to_bits()));
        }
        if node.op == Op::Mul {
            return (!self.only_cheap).then(|| Arithmetic { rw, lanes }.multiply(x, word))?;
        }
        let divisor = rw.module.as_int(constant).filter(|divisor| divisor.abs() > 1)?;
        let range = operand_ranges(rw, node).map_or(Range::of_type(ty), |ranges| ranges[0]);
        let magnitude = divisor.unsigned_abs() as u32;
        if self.only_cheap
            && !(range.min >= 0
                && (magnitude.is_power_of_two() || reciprocal(magnitude, range.max as u32, 0).is_some()))
        {
            rw.declined(|_| format!("this `{}` is left to the driver, which has a high multiply", node.op.name()));
            return None;
        }
        Some(Arithmetic { rw, lanes }.divide_signed(node.op, x, divisor, range))
    }
}

impl Hooks for Reduce {
    fn name(&self) -> &'static str {
        PASS.name
    }

    fn rewrite(&mut self, rw: &mut Rewriter, node: &mut Node) -> Rewrite {
        let Some(value) = matches!(node.op, Op::Mul | Op::Div | Op::Rem).then(|| self.reduce(rw, node)).flatten()
        else {
            return Rewrite::Keep;
        };
        rw.done("operations reduced", |_| format!("replaced this `{}` by a constant with cheaper ops", node.op.name()));
        Rewrite::Value(value)
    }
}
