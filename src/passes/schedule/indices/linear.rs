//! Integers as sums of multiples of other values, and intervals.

use num_integer::gcd;
use smallvec::SmallVec;

use crate::ir::{Type, Value};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn new(low: impl Into<i128>, high: impl Into<i128>) -> Interval {
        Interval { low: low.into(), high: high.into() }
    }

    /// Every value of a `bool`, `i32` or `u32`.
    pub fn of(ty: Type) -> Interval {
        match ty {
            Type::BOOL => Interval::new(0, 1),
            Type::I32 => Interval::new(i32::MIN, i32::MAX),
            _ => Interval::new(0, u32::MAX),
        }
    }

    pub fn only(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn within(self, other: Interval) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// Where both hold. If nowhere, the code cannot run, and either will do.
    pub fn meet(self, other: Interval) -> Interval {
        let both = Interval::new(self.low.max(other.low), self.high.min(other.high));
        if both.low <= both.high { both } else { self }
    }

    pub fn plus(self, other: Interval) -> Interval {
        Interval::new(self.low + other.low, self.high + other.high)
    }

    pub fn times(self, other: Interval) -> Interval {
        let [a, b, c, d] = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        Interval::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }
}

impl From<i64> for Interval {
    fn from(value: i64) -> Interval {
        Interval::new(value, value)
    }
}

/// Values and their coefficients, in the order of definition. A value counts as its own type reads it.
pub type Terms = SmallVec<(Value, i64), 3>;

/// A sum that equals some integer modulo 2^32. It is *exact* if it equals it outright.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Linear {
    pub terms: Terms,
    pub constant: i64,
}

impl From<i64> for Linear {
    fn from(constant: i64) -> Linear {
        Linear { terms: Terms::new(), constant }
    }
}

impl From<Value> for Linear {
    fn from(value: Value) -> Linear {
        Linear { terms: [(value, 1)][..].into(), constant: 0 }
    }
}

impl Linear {
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// `self + other * factor`. It is exact if both are and nothing leaves 64 bits, and right modulo 2^32 in any case.
    pub fn plus(&self, other: &Linear, factor: i64) -> Linear {
        let mut terms = self.terms.clone();
        for &(value, coefficient) in &other.terms {
            let added = coefficient.wrapping_mul(factor);
            match terms.binary_search_by_key(&value, |term| term.0) {
                Ok(position) => terms[position].1 = terms[position].1.wrapping_add(added),
                Err(position) => terms.insert(position, (value, added)),
            }
        }
        terms.retain(|term| term.1 != 0);
        Linear { terms, constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor)) }
    }

    pub fn times(&self, factor: i64) -> Linear {
        Linear::default().plus(self, factor)
    }

    pub fn shifted(&self, by: i64) -> Linear {
        self.plus(&by.into(), 1)
    }

    /// The same modulo 2^32, with every number as near zero as it can be.
    pub fn wrapped(mut self) -> Linear {
        self.terms.iter_mut().for_each(|term| term.1 = (term.1 as i32).into());
        self.terms.retain(|term| term.1 != 0);
        Linear { constant: (self.constant as i32).into(), ..self }
    }

    /// The terms in lowest form, with the first positive, and the factor that gives them back.
    pub fn primitive(&self) -> (Terms, i64) {
        let factor = self.terms.iter().fold(0, |all, term| gcd(all, term.1))
            * self.terms.first().map_or(1, |term| term.1.signum());
        (self.terms.iter().map(|&(value, coefficient)| (value, coefficient / factor)).collect(), factor)
    }
}
