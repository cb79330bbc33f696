//! Intervals, and what each op does to them.

use crate::ir::*;

/// The least and greatest that an integer or `bool` can be, or that any lane of a vector can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    pub(super) const EMPTY: Range = Range { min: i64::MAX, max: i64::MIN };

    pub const fn new(min: i64, max: i64) -> Range {
        Range { min, max }
    }

    /// All that a value of `ty` can be. For a type that holds no integers, this means nothing.
    pub fn of_type(ty: Type) -> Range {
        match ty.component() {
            Some(Scalar::Bool) => Range::new(0, 1),
            Some(Scalar::I32) => Range::new(i32::MIN.into(), i32::MAX.into()),
            _ => Range::new(0, u32::MAX.into()),
        }
    }

    pub(super) fn of_constant(constant: &Constant) -> Range {
        let lane = |&word: &u32| Range::new(word.into(), word.into()).wrapped(constant.ty);
        let lanes = constant.words.iter().take(4).filter(|_| constant.ty.lanes().is_some());
        lanes.map(lane).reduce(Range::join).unwrap_or(Range::of_type(constant.ty))
    }

    /// The one value in it, if there is just one.
    pub fn only(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn contains(self, other: Range) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn join(self, other: Range) -> Range {
        Range::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// The part within `min..=max`, if there is any.
    pub fn limited(self, min: i64, max: i64) -> Option<Range> {
        Some(Range::new(self.min.max(min), self.max.min(max))).filter(|range| range.min <= range.max)
    }

    /// The values that these wrap to in `ty`.
    pub fn wrapped(self, ty: Type) -> Range {
        let whole = Range::of_type(ty);
        let turns = |bound: i64| bound.saturating_sub(whole.min) >> 32;
        if turns(self.min) != turns(self.max) || self.min < -(1 << 62) || self.max > 1 << 62 {
            return whole;
        }
        Range::new(self.min - (turns(self.min) << 32), self.max - (turns(self.min) << 32))
    }

    /// The values that pass `test` against some value in `end`.
    pub fn passing(self, test: Test, end: Range) -> Option<Range> {
        let gap = i64::from(test.is_strict());
        if test.counts_up() { self.limited(i64::MIN, end.max - gap) } else { self.limited(end.min + gap, i64::MAX) }
    }

    /// Whether a counter of type `ty`, which steps only while it passes `test`, always moves
    /// towards `end` and never wraps.
    pub fn counts_without_wrapping(ty: Type, test: Test, end: Range, step: Range) -> bool {
        let (whole, step) = (Range::of_type(ty), step.wrapped(Type::I32));
        let stepped = |counter: Range| Range::new(counter.min + step.min, counter.max + step.max);
        (if test.counts_up() { step.min > 0 } else { step.max < 0 })
            && whole.passing(test, end).is_none_or(|counter| whole.contains(stepped(counter)))
    }

    fn corners(self, other: Range, compute: impl Fn(i64, i64) -> i64) -> Range {
        let corners = [(self.min, other.min), (self.min, other.max), (self.max, other.min), (self.max, other.max)];
        corners.map(|(a, b)| compute(a, b)).into_iter().fold(Range::EMPTY, |range, x| range.join(Range::new(x, x)))
    }
}

/// All ones, up to the highest bit that `value` has.
fn mask(value: i64) -> i64 {
    (value as u64 + 1).next_power_of_two() as i64 - 1
}

/// The result of `op` on integers or bools in these ranges, before it wraps.
pub(super) fn apply(op: Op, args: &[Range]) -> Option<Range> {
    let decided = |always: bool, never: bool| Range::new(always.into(), (!never).into());
    let counts = Range::new(0, 31);
    Some(match (op, args) {
        (Op::Convert | Op::Bitcast | Op::Swizzle(_) | Op::All | Op::Any, &[a]) | (Op::Extract, &[a, _]) => a,
        (Op::Construct, _) => args.iter().copied().reduce(Range::join)?,
        (Op::Select, &[no, yes, condition]) => {
            condition.only().map_or(no.join(yes), |chosen| if chosen == 0 { no } else { yes })
        }
        (Op::Not, &[a]) => Range::new(1 - a.max, 1 - a.min),
        (Op::Neg, &[a]) => Range::new(-a.max, -a.min),
        (Op::Complement, &[a]) => Range::new(!a.max, !a.min),
        (Op::Abs, &[a]) => Range::new(a.min.max(-a.max).max(0), a.max.max(-a.min)),
        (Op::Sign, &[a]) => Range::new(a.min.signum(), a.max.signum()),
        (Op::CountOneBits | Op::CountLeadingZeros | Op::CountTrailingZeros, _) => Range::new(0, 32),
        (Op::Add, &[a, b]) => a.corners(b, |a, b| a + b),
        (Op::Sub, &[a, b]) => a.corners(b, |a, b| a - b),
        (Op::Mul, &[a, b]) => a.corners(b, i64::saturating_mul),
        (Op::Min, &[a, b]) => a.corners(b, i64::min),
        (Op::Max, &[a, b]) => a.corners(b, i64::max),
        (Op::Clamp, &[x, low, high]) => x.corners(low, i64::max).corners(high, i64::min),
        // Dividing by zero gives the dividend, as dividing by one does.
        (Op::Div, &[a, b]) if b.min >= 0 => a.corners(b, |a, b| a / b.max(1)),
        (Op::Rem, &[a, b]) if a.min >= 0 && a.max < b.min => a,
        (Op::Rem, &[a, b]) => {
            let most = (b.max.max(-b.min) - 1).max(0);
            Range::new(a.min.clamp(-most, 0), a.max.clamp(0, most))
        }
        (Op::Shl, &[a, b]) if counts.contains(b) => a.corners(b, |a, count| a.saturating_mul(1 << count)),
        (Op::Shr, &[a, b]) => a.corners(if counts.contains(b) { b } else { counts }, |a, count| a >> count),
        (Op::And, &[a, b]) if a.only().is_some() && a == b => a,
        (Op::And, &[a, b]) => Range::new(0, [a, b].iter().filter(|range| range.min >= 0).map(|range| range.max).min()?),
        (Op::Or, &[a, b]) if a.min >= 0 && b.min >= 0 => Range::new(a.min.max(b.min), mask(a.max | b.max)),
        (Op::Xor, &[a, b]) if a.min >= 0 && b.min >= 0 => Range::new(0, mask(a.max | b.max)),
        (Op::Eq | Op::Ne, &[a, b]) => {
            let (equal, apart) = (a.only().is_some() && a == b, a.limited(b.min, b.max).is_none());
            if op == Op::Eq { decided(equal, apart) } else { decided(apart, equal) }
        }
        (_, &[a, b]) => {
            let (test, opposite) = Test::of(op).zip(op.negated(Scalar::I32).and_then(Test::of))?;
            decided(a.passing(opposite, b).is_none(), a.passing(test, b).is_none())
        }
        _ => return None,
    })
}
