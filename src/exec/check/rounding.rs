//! Tells a driver's legal fusing and reassociation of floats from a miscompilation.
//!
//! The interpreter runs the original again with every inexact float operation rounded at random. That shows how many
//! outputs rounding can move beyond the tolerance, and how far, whether they are floats or integers derived from floats.
//! A difference on the device is legal only if it is no more frequent and no larger than that, within a margin.

use crate::exec::interpreter::{Config, RandomRounding};
use crate::exec::{Baseline, Experiment};
use crate::launch::{Contents, Precision};

/// The second, stronger perturbation finds outputs that change too rarely to show in a sample. Their number grows in
/// proportion to its strength.
const PERTURBATION_ULPS: [u32; 2] = [1, 32];

/// A small launch is repeated with other seeds, for about this long.
const MIN_WORK_SECONDS: f64 = 0.02;
const MAX_SEED_COUNT: f64 = 16.0;

const COUNT_MARGIN: f64 = 4.0;
const ERROR_MARGIN: f64 = 16.0;

/// What random rounding did to one resource.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundingBound {
    /// The numbers of the whole launch that would differ beyond the tolerance.
    expected_count: f64,
    max_error: f64,
}

impl Experiment {
    fn get_rounding_bounds<'a>(&self, baseline: &'a Baseline, strength_index: usize) -> &'a [RoundingBound] {
        baseline.rounding_bounds[strength_index].get_or_init(|| {
            let ulps = PERTURBATION_ULPS[strength_index];
            let work_seconds: f64 = baseline.iter_dispatches().map(|dispatch| dispatch.work_seconds).sum();
            let seed_count = (MIN_WORK_SECONDS / work_seconds).clamp(1.0, MAX_SEED_COUNT).floor();
            let runs = (0..seed_count as u64).flat_map(|seed| {
                let config = Config { random_rounding: Some(RandomRounding { ulps, seed }), ..Config::default() };
                let runs = self.replay_baseline(baseline, &self.original(), config, &mut |_| {});
                baseline.segments.iter().zip(runs.unwrap_or_default())
            });
            let mut bounds = vec![RoundingBound::default(); self.launch.resources.len()];
            for (segment, run) in runs {
                let scale = segment.get_sampled_dispatch().map_or(1.0, |sampled| {
                    let grid_size =
                        sampled.total_workgroups / u64::from(self.launch.dispatches[segment.dispatches.start].repeat);
                    (grid_size as f64 / sampled.interpreted_workgroups as f64).max(1.0)
                });
                for (index, bound) in bounds.iter_mut().enumerate() {
                    let results = [&segment.run.results[index][..], &run.results[index]];
                    let deviation = self.launch.measure_deviation(index, results, Precision::Tolerance, &|_| true);
                    let count = deviation.difference.map_or(0, |difference| difference.count);
                    bound.expected_count += count as f64 * scale / f64::from(ulps) / seed_count;
                    bound.max_error = bound.max_error.max(deviation.max_error);
                }
            }
            bounds
        })
    }

    /// Whether rounding can account for every difference between two results from a device.
    pub fn is_explained_by_rounding(&self, baseline: &Baseline, expected: &Contents, actual: &Contents) -> bool {
        (0..self.launch.resources.len()).all(|index| {
            let results = [&expected[index][..], &actual[index]];
            let deviation = self.launch.measure_deviation(index, results, Precision::Tolerance, &|_| true);
            let Some(difference) = deviation.difference else { return true };
            (0..PERTURBATION_ULPS.len()).any(|strength_index| {
                let RoundingBound { expected_count, max_error } =
                    self.get_rounding_bounds(baseline, strength_index)[index];
                expected_count > 0.0
                    && difference.count as f64 <= COUNT_MARGIN * (expected_count + 1.0)
                    && deviation.max_error <= ERROR_MARGIN * max_error
            })
        })
    }
}
