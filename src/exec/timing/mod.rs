//! Times programs on a [`Session`](super::Session), and says what the samples allow one to conclude.

mod overrun;
mod timer;

use serde::Serialize;

pub use self::overrun::estimate_overrun_ms;
pub use self::timer::{Benchmark, Timer};

/// A ratio this close to 1 is within what a change of clock speed or of code placement does.
const MIN_MEASURABLE_RATIO: f64 = 1.02;

/// A ratio is conclusive if its confidence interval lies within this factor of it.
const MAX_CONCLUSIVE_ERROR: f64 = 1.05;

/// Fewer than six samples have no 95% interval, so their range is widened by this factor instead.
const FEW_SAMPLES_MARGIN: f64 = 1.25;

/// Stands for an unbounded end of an interval, since JSON has no infinity.
const MAX_RATIO: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum Clock {
    /// The device's own timestamps, which agreed with the wall clock.
    Timestamps,
    /// The host's clock, less the time of the same submission without its dispatches.
    Wall,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Timing {
    /// Milliseconds for one launch, a sample from each round.
    pub original: Vec<f64>,
    pub optimized: Vec<f64>,
    /// The medians of those.
    pub original_ms: f64,
    pub optimized_ms: f64,
    pub clock: Clock,
    /// The launches in one sample of each version.
    pub batch: u32,
    pub optimized_batch: u32,
    /// The median of the rounds' ratios, and its 95% confidence interval, widened by the clock's resolution.
    pub speedup: f64,
    pub low: f64,
    pub high: f64,
    /// Whether the interval shows a difference at all.
    pub measurable: bool,
    /// Whether the interval lies within 5% of `speedup`.
    pub conclusive: bool,
    /// Such as "1.52x faster", "no measurable difference" or "inconclusive: between 0.80x and 1.31x".
    pub summary: String,
}

/// One version's samples.
#[derive(Clone, Debug)]
pub struct Series {
    /// For one launch.
    pub samples_ms: Vec<f64>,
    pub batch_size: u32,
    /// The systematic error that the clock's resolution allows in each sample.
    pub resolution_ms: f64,
}

fn sort_samples(samples: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples
}

/// The median of at least one sample.
pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let samples = sort_samples(samples);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

/// How many of `count` sorted samples lie below the median's 95% interval, by the sign test, which
/// assumes nothing about the noise. `None` if even their whole range is not that sure.
fn count_outliers(count: usize) -> Option<usize> {
    let (mut probability, mut cumulative) = (0.5f64.powi(count as i32), 0.0);
    let is_within_tail = |&below: &usize| {
        cumulative += probability;
        probability *= (count - below) as f64 / (below + 1) as f64;
        cumulative <= 0.025
    };
    (0..count).take_while(is_within_tail).last()
}

impl Timing {
    /// From as many samples of one version as of the other, and at least one.
    pub fn new([original, optimized]: [Series; 2], clock: Clock) -> Timing {
        let pairs = original.samples_ms.iter().zip(&optimized.samples_ms);
        let ratios = sort_samples(pairs.map(|(before, after)| before / after));
        let (speedup, outlier_count) = (median(ratios.iter().copied()), count_outliers(ratios.len()));
        let (skipped, margin) = outlier_count.map_or((0, FEW_SAMPLES_MARGIN), |count| (count, 1.0));
        let [original_ms, optimized_ms] = [&original, &optimized].map(|series| median(series.samples_ms.clone()));
        let errors = [original.resolution_ms / original_ms, optimized.resolution_ms / optimized_ms];
        let low = ratios[skipped] / margin * (1.0 - errors[0]).max(0.0) / (1.0 + errors[1]);
        let high = ratios[ratios.len() - 1 - skipped] * margin * (1.0 + errors[0]) / (1.0 - errors[1]).max(0.0);
        let mut timing = Timing {
            original: original.samples_ms,
            optimized: optimized.samples_ms,
            original_ms,
            optimized_ms,
            clock,
            batch: original.batch_size,
            optimized_batch: optimized.batch_size,
            speedup,
            low,
            high: high.min(MAX_RATIO),
            measurable: low > 1.0 && speedup > MIN_MEASURABLE_RATIO
                || high < 1.0 && speedup * MIN_MEASURABLE_RATIO < 1.0,
            conclusive: low * MAX_CONCLUSIVE_ERROR >= speedup && high <= speedup * MAX_CONCLUSIVE_ERROR,
            summary: String::new(),
        };
        timing.summary = timing.format_summary();
        timing
    }

    fn format_summary(&self) -> String {
        let Timing { speedup, low, high, .. } = *self;
        let (direction, ratio, min, max) = if speedup > 1.0 {
            ("faster", speedup, low, high)
        } else {
            ("slower", 1.0 / speedup, 1.0 / high, 1.0 / low)
        };
        match (self.conclusive, self.measurable) {
            (true, true) => format!("{ratio:.2}x {direction}"),
            (true, false) => "no measurable difference".into(),
            (false, true) if max >= MAX_RATIO => {
                format!("at least {min:.2}x {direction} (the exact ratio is inconclusive)")
            }
            (false, true) => format!("{min:.2}x to {max:.2}x {direction} (the exact ratio is inconclusive)"),
            (false, false) if low == 0.0 || high >= MAX_RATIO => {
                "inconclusive: too short for this device's clock".into()
            }
            (false, false) => format!("inconclusive: between {low:.2}x and {high:.2}x"),
        }
    }
}
