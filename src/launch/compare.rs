//! Compares the results of two runs, or of one run and the header.

use serde::Serialize;

use super::{Launch, Number, Resource};

/// The first number in which two results differ.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Difference {
    pub binding: String,
    /// Such as `out[3].mass`.
    pub element: String,
    pub expected: String,
    pub actual: String,
    /// How many of the binding's numbers differ.
    pub count: u64,
}

/// How closely floats must agree. Integers must always be equal, and any NaN agrees with any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// The same value, with the same sign for a zero.
    Exact,
    /// Within the header's `tolerance`.
    Tolerance,
}

/// The result of comparing one resource.
#[derive(Clone, Debug, Default)]
pub struct Deviation {
    pub difference: Option<Difference>,
    /// The largest absolute error, including those within tolerance. Infinite if only one side is finite.
    pub max_error: f64,
}

struct Comparator<'a> {
    resource: &'a Resource,
    /// `None` for [`Precision::Exact`].
    tolerance: Option<f64>,
    /// Below this magnitude, the allowed error is that of this magnitude.
    magnitude_floor: f64,
    deviation: Deviation,
}

/// The magnitude of a finite float, and 0 for anything else.
fn get_float_magnitude(number: Number, value: f64) -> f64 {
    if number.is_integer() || !value.is_finite() { 0.0 } else { value.abs() }
}

impl<'a> Comparator<'a> {
    fn new(resource: &'a Resource, tolerance: Option<f64>, max_expected_magnitude: f64) -> Comparator<'a> {
        let magnitude_floor = if max_expected_magnitude == 0.0 { 1.0 } else { max_expected_magnitude.min(1.0) };
        Comparator { resource, tolerance, magnitude_floor, deviation: Deviation::default() }
    }

    fn is_within_tolerance(&self, number: Number, expected: f64, error: f64) -> bool {
        let Some(tolerance) = self.tolerance else { return false };
        let magnitude = expected.abs().max(self.magnitude_floor);
        // Devices may round either way, so for the coarse types a tolerance is at least one step.
        let step = match number {
            Number::F16 => (magnitude / 1024.0).max(half::f16::MIN_POSITIVE_SUBNORMAL.into()),
            _ => number.scale().map_or(0.0, |scale| 1.001 / scale),
        };
        error == 0.0
            || !number.is_integer() && tolerance > 0.0 && error.is_finite() && error <= step.max(tolerance * magnitude)
    }

    fn compare_number(&mut self, offset: usize, number: Number, expected: f64, actual_bytes: &[u8]) {
        let actual = number.read(&actual_bytes[offset..]);
        if expected.to_bits() == actual.to_bits() || expected.is_nan() && actual.is_nan() {
            return;
        }
        let error = Some((expected - actual).abs()).filter(|error| !error.is_nan()).unwrap_or(f64::INFINITY);
        self.deviation.max_error = self.deviation.max_error.max(error);
        if !self.is_within_tolerance(number, expected, error) {
            let Resource { name, layout, .. } = self.resource;
            let describe_first = || Difference {
                binding: name.clone(),
                element: format!("{name}{}", layout.path(offset as u64)),
                expected: number.text(expected),
                actual: number.text(actual),
                count: 0,
            };
            self.deviation.difference.get_or_insert_with(describe_first).count += 1;
        }
    }
}

impl Launch {
    /// Compares the numbers of resource `index` whose byte offsets pass `is_compared`. Padding is ignored.
    pub fn measure_deviation(
        &self,
        index: usize,
        [expected, actual]: [&[u8]; 2],
        precision: Precision,
        is_compared: &dyn Fn(usize) -> bool,
    ) -> Deviation {
        let resource = &self.resources[index];
        if !resource.writable || expected == actual {
            return Deviation::default();
        }
        let mut max_magnitude = 0f64;
        resource.layout.each(0, &mut |offset, number| {
            max_magnitude = max_magnitude.max(get_float_magnitude(number, number.read(&expected[offset..])));
        });
        let tolerance = (precision == Precision::Tolerance).then_some(self.tolerance);
        let mut comparator = Comparator::new(resource, tolerance, max_magnitude);
        resource.layout.each(0, &mut |offset, number| {
            if is_compared(offset) {
                comparator.compare_number(offset, number, number.read(&expected[offset..]), actual);
            }
        });
        comparator.deviation
    }

    /// Where `actual` first differs from `expected`. Only writable resources are compared.
    pub fn find_difference(
        &self,
        expected: &[Vec<u8>],
        actual: &[Vec<u8>],
        precision: Precision,
    ) -> Option<Difference> {
        (0..self.resources.len()).find_map(|index| {
            self.measure_deviation(index, [&expected[index], &actual[index]], precision, &|_| true).difference
        })
    }

    /// The first `expect` that `actual` does not meet.
    pub fn unmet_expectation(&self, actual: &[Vec<u8>]) -> Option<Difference> {
        self.resources.iter().zip(actual).find_map(|(resource, bytes)| {
            let magnitudes = resource.expect.iter().map(|entry| get_float_magnitude(entry.number, entry.value));
            let mut comparator = Comparator::new(resource, Some(self.tolerance), magnitudes.fold(0.0, f64::max));
            for entry in &resource.expect {
                comparator.compare_number(entry.offset as usize, entry.number, entry.value, bytes);
            }
            comparator.deviation.difference
        })
    }
}
