//! Emits integer ops in canonical form, and notes what is known of their results.

use num_integer::gcd;

use super::facts::{Facts, Threshold};
use super::linear::{Interval, Linear};
use crate::ir::*;
use crate::pipeline::Rewriter;

/// Longer sums are data, not indices, and writing each anew would take quadratic time.
const MOST_TERMS: usize = 6;

pub struct Arithmetic<'a, 'r> {
    pub rw: &'a mut Rewriter<'r>,
    pub facts: &'a mut Facts,
    /// Turn divisions by constants into multiplications, where the dividend is small enough.
    pub multiply: bool,
}

impl Arithmetic<'_, '_> {
    fn number(&mut self, ty: Type, value: i64) -> Value {
        self.rw.module.splat(ty, value as u32)
    }

    fn sum(&self, value: Value) -> Linear {
        self.facts.sum(self.rw, value)
    }

    fn range(&self, value: Value) -> Interval {
        self.facts.range(self.rw, value)
    }

    fn with_number(&mut self, op: Op, value: Value, number: i64) -> Value {
        let number = self.number(self.rw.type_of(value), number);
        self.rw.emit(op, &[value, number], None)
    }

    fn bounded(&mut self, value: Value, bounds: Interval) -> Value {
        self.facts.bound(self.rw, value, bounds);
        value
    }

    /// Computes `sum`, from its oldest values to its constant, so that similar sums share their start.
    pub fn write(&mut self, sum: &Linear, ty: Type) -> Value {
        let mut rest = sum.clone().wrapped();
        let (mut done, mut total) = (Linear::default(), None);
        match rest.terms.iter().position(|term| term.1 > 0) {
            Some(first) => rest.terms[..=first].rotate_right(1),
            None => (done.constant, total) = (rest.constant, Some(self.number(ty, std::mem::take(&mut rest.constant)))),
        }
        for (value, coefficient) in rest.terms {
            let (own, mut term) = (Linear::from(value), value);
            if self.rw.type_of(value) != ty {
                term = self.rw.emit(Op::Convert, &[value], Some(ty));
                self.facts.define(term, &own);
            }
            if coefficient.abs() != 1 {
                term = self.with_number(Op::Mul, term, coefficient.abs());
                self.facts.define(term, &own.times(coefficient.abs()));
            }
            let op = if coefficient > 0 { Op::Add } else { Op::Sub };
            let next = total.map_or(term, |total| self.rw.emit(op, &[total, term], None));
            done = done.plus(&own, coefficient);
            self.facts.define(next, &done);
            total = Some(next);
        }
        let mut total = total.expect("a sum starts with a term or its constant");
        if rest.constant != 0 {
            total = self.with_number(if rest.constant > 0 { Op::Add } else { Op::Sub }, total, rest.constant.abs());
            self.facts.define(total, &done.shifted(rest.constant));
        }
        total
    }

    /// The result of a pure op on scalar integers, unless it is best left as it is.
    pub fn simplify(&mut self, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        let (a, b) = (args[0], *args.last()?);
        let (left, right) = (self.sum(a), self.sum(b));
        let power = right.as_constant().map(|count| 1i64 << (count & 31));
        let is_natural = |this: &Self| this.range(a).low >= 0;
        let divisor = || self.range(b).only().filter(|&divisor| divisor > 0).map(|divisor| divisor as i64);
        let sum = match op {
            Op::Add => left.plus(&right, 1),
            Op::Sub => left.plus(&right, -1),
            Op::Neg => left.times(-1),
            Op::Convert | Op::Bitcast if ty.is_int() => left,
            Op::Shl => left.times(power?),
            Op::Mul => match (left.as_constant(), right.as_constant()) {
                (Some(factor), _) => right.times(factor),
                (_, Some(factor)) => left.times(factor),
                _ => return Some(self.keep(op, args, self.range(a).times(self.range(b)))),
            },
            Op::Shr if is_natural(self) => self.divide(&left, power?).0,
            Op::Div if is_natural(self) => self.divide(&left, divisor()?).0,
            Op::Rem if is_natural(self) => self.divide(&left, divisor()?).1,
            Op::And => {
                match [(&left, &right), (&right, &left)].into_iter().find_map(|(x, y)| Some((x, y.as_constant()?)))? {
                    (value, mask @ 0..) if (mask as u64 + 1).is_power_of_two() => self.divide(value, mask + 1).1,
                    (_, mask) => return (mask >= 0).then(|| self.keep(op, args, Interval::new(0, mask))),
                }
            }
            Op::Abs => return is_natural(self).then_some(a),
            Op::Min | Op::Max => return Some(self.extreme(op, a, b)),
            Op::Clamp if self.facts.decide(self.rw, Op::Le, args[1], b) == Some(true) => {
                let raised = self.extreme(Op::Max, a, args[1]);
                return Some(self.extreme(Op::Min, raised, b));
            }
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => return self.compare(op, a, b),
            _ => return None,
        };
        (sum.terms.len() <= MOST_TERMS).then(|| self.write(&sum, ty))
    }

    fn keep(&mut self, op: Op, args: &[Value], bounds: Interval) -> Value {
        let value = self.rw.emit(op, args, None);
        self.bounded(value, bounds)
    }

    fn extreme(&mut self, op: Op, a: Value, b: Value) -> Value {
        if self.rw.function.computed(a).is_some_and(|(inner, args)| inner == op && args.contains(&b)) {
            return a;
        }
        let (wins, loses) = if op == Op::Min { (Op::Le, Op::Ge) } else { (Op::Ge, Op::Le) };
        let chosen =
            [(wins, a), (loses, b)].into_iter().find(|(op, _)| self.facts.decide(self.rw, *op, a, b) == Some(true));
        let (pick, left, right) = (if op == Op::Min { i128::min } else { i128::max }, self.range(a), self.range(b));
        let bounds = Interval::new(pick(left.low, right.low), pick(left.high, right.high));
        chosen.map_or_else(|| self.keep(op, &[a, b], bounds), |chosen| chosen.1)
    }

    /// Writes `4 * x + 1 < 500` as `x < 125`, which neighbouring lanes then have in common.
    fn compare(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if let Some(holds) = self.facts.decide(self.rw, op, a, b) {
            return Some(self.rw.module.bool(holds));
        }
        let Threshold { terms, limit, at_most } =
            self.facts.threshold(self.rw, op, a, b).filter(|_| a.is_const() || b.is_const())?;
        let (own, sum) = (self.rw.type_of(terms[0].0), Linear { terms, constant: 0 });
        let bounds = self.facts.bounds(self.rw, &sum);
        let is_between = (bounds.low..bounds.high).contains(&limit.into());
        let ty = [own, Type::I32].into_iter().find(|&ty| is_between && bounds.within(Interval::of(ty)))?;
        let value = self.write(&sum, ty);
        Some(self.with_number(if at_most { Op::Lt } else { Op::Ge }, value, limit + 1))
    }

    /// An exact sum as `step * whole + rest`, with the least that `rest` can be in `0..step`.
    fn split(&self, sum: &Linear, step: i64) -> (Linear, Linear, Interval) {
        let (whole, terms) = sum.terms.iter().partition::<Vec<_>, _>(|term| term.1 % step == 0);
        let rest = Linear { terms: terms.into(), constant: sum.constant };
        let bounds = self.facts.bounds(self.rw, &rest);
        let carried = bounds.low.div_euclid(step.into()) as i64;
        let terms = whole.into_iter().map(|(value, coefficient)| (value, coefficient / step)).collect();
        let shift = carried.wrapping_mul(-step);
        (Linear { terms, constant: carried }, rest.shifted(shift), bounds.plus(shift.into()))
    }

    /// The largest of `steps` for which all that `sum` has beyond a multiple is less than it.
    fn clean_split(&self, sum: &Linear, steps: impl Iterator<Item = i64>) -> Option<(i64, Linear, Linear)> {
        let splits = steps.filter(|&step| step > 1).map(|step| (step, self.split(sum, step)));
        let clean = splits.filter(|(step, split)| split.2.within(Interval::new(0, step - 1)));
        clean.max_by_key(|split| split.0).map(|(step, (whole, rest, _))| (step, whole, rest))
    }

    /// The quotient and remainder of a `u32`.
    fn divide(&mut self, sum: &Linear, divisor: i64) -> (Linear, Linear) {
        if let Some(exact) = self.facts.exact(self.rw, sum, Type::U32) {
            return self.divide_exact(&exact, divisor);
        }
        // Wrapping leaves the low bits alone, so they can still be told from the rest.
        let powers = sum.terms.iter().map(|term| term.1 & -term.1);
        let (step, high, low) = self.clean_split(sum, powers).unwrap_or((1, sum.clone(), Linear::default()));
        let mut high = self.write(&high.times(step), Type::U32);
        if step > 1 {
            let shifted = self.with_number(Op::Shr, high, step.ilog2().into());
            high = self.bounded(shifted, Interval::new(0, i64::from(u32::MAX) / step));
        }
        let high = self.rw.module.as_int(high).map_or(high.into(), Linear::from);
        self.divide_exact(&low.plus(&high, step), divisor)
    }

    fn divide_exact(&mut self, sum: &Linear, divisor: i64) -> (Linear, Linear) {
        let (mut whole, mut rest, mut bounds) = self.split(sum, divisor);
        if !bounds.within(Interval::of(Type::U32)) {
            (whole, rest, bounds) =
                (Linear::default(), sum.clone(), self.facts.bounds(self.rw, sum).meet(Interval::of(Type::U32)));
        }
        if bounds.within(Interval::new(0, divisor - 1)) {
            return (whole, rest);
        }
        let common = rest.terms.iter().map(|term| gcd(divisor, term.1)).filter(|&step| step < divisor);
        if let Some((step, high, low)) = self.clean_split(&rest, common) {
            let (quotient, remainder) = self.divide_exact(&high, divisor / step);
            return (whole.plus(&quotient, 1), low.plus(&remainder, step));
        }
        let dividend = self.write(&rest, Type::U32);
        let (quotient, remainder) = self.emit_division(dividend, bounds.high, divisor);
        let quotient =
            self.bounded(quotient, Interval::new(bounds.low / i128::from(divisor), bounds.high / i128::from(divisor)));
        let remainder = self.bounded(remainder, Interval::new(0, divisor - 1));
        (whole.plus(&self.sum(quotient), 1), self.facts.exact_sum(self.rw, remainder))
    }

    /// `most` bounds the dividend.
    fn emit_division(&mut self, dividend: Value, most: i128, divisor: i64) -> (Value, Value) {
        if (divisor as u64).is_power_of_two() {
            let quotient = self.with_number(Op::Shr, dividend, divisor.ilog2().into());
            return (quotient, self.with_number(Op::And, dividend, divisor - 1));
        }
        // Rounding the reciprocal up is harmless while the error that it adds stays below one.
        let wide = i128::from(divisor);
        let reciprocal = |shift: i64| (shift, ((1i128 << shift) + wide - 1) / wide);
        let is_right = |&(shift, factor): &(i64, i128)| (factor * wide - (1 << shift)) * most < 1 << shift;
        let found = (1..32).map(reciprocal).find(is_right).filter(|found| self.multiply && found.1 * most < 1 << 32);
        let Some((shift, factor)) = found else {
            return (self.with_number(Op::Div, dividend, divisor), self.with_number(Op::Rem, dividend, divisor));
        };
        let product = self.with_number(Op::Mul, dividend, factor as i64);
        let quotient = self.with_number(Op::Shr, product, shift);
        if most < 2 * wide {
            let lowered = self.with_number(Op::Sub, dividend, divisor);
            return (quotient, self.rw.emit(Op::Min, &[dividend, lowered], None));
        }
        let multiple = self.with_number(Op::Mul, quotient, divisor);
        (quotient, self.rw.emit(Op::Sub, &[dividend, multiple], None))
    }
}
