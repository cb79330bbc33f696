//! Measures the time of one launch, by a single clock.
//!
//! A sample is a batch of launches that is long against the clock's resolution. Whatever else the batch contains, such
//! as restoring buffers between launches or the latency of learning that it has ended, is measured by submitting the
//! same batch without its dispatches, and subtracted.

use std::cell::Cell;

use super::{Clock, Series, Timing, median};
use crate::Result;
use crate::exec::device::create_device_error;
use crate::exec::{Batch, Compiled, Sample, Session};

/// A batch should last this many times the clock's resolution, within these bounds.
const RESOLUTIONS_PER_BATCH: f64 = 100.0;
const MIN_BATCH_MS: f64 = 10.0;
const MAX_BATCH_MS: f64 = 500.0;

/// With its overhead, a batch may take this many times its target.
const MAX_OVERHEAD_FACTOR: f64 = 5.0;

/// The most dispatches in a batch of more than one launch, and the most passes, which cost far more to encode.
const MAX_BATCH_DISPATCHES: u32 = 16_384;
const MAX_BATCH_PASSES: u32 = 1024;

/// A bound on the host's time for one dispatch, which the wall clock includes and timestamps do not.
const MAX_DISPATCH_OVERHEAD_MS: f64 = 0.005;

/// The attempts at a sample before the device's timestamps count as unusable.
const MAX_SAMPLE_ATTEMPTS: usize = 6;

/// Six rounds are the fewest that have a 95% interval. Very slow kernels get three.
const MIN_ROUNDS: usize = 6;
const MIN_SLOW_ROUNDS: usize = 3;
const MAX_ROUNDS: usize = 61;

/// A comparison ends once its interval is this narrow; or it is conclusive after the first time; or after the second;
/// or, with few rounds, after the third.
const TARGET_INTERVAL_RATIO: f64 = 1.04;
const COMPARISON_MS: [f64; 3] = [1000.0, 2500.0, 8000.0];

/// An inconclusive comparison may also take this many latencies, since a device that is slow to answer gets few rounds.
const LATENCIES_PER_COMPARISON: f64 = 64.0;

/// A compiled program, and the launches in one sample of it.
pub struct Benchmark<Pipelines> {
    pub compiled: Compiled<Pipelines>,
    pub batch_size: u32,
    /// One launch, by the last batch of the calibration.
    pub first_sample_ms: f64,
}

pub struct Timer<S> {
    pub session: S,
    clock: Clock,
    /// The wall time of an empty submission. A browser that polls for completion makes this the wall clock's resolution.
    latency_ms: f64,
    /// The greatest common divisor of all timestamps seen, or 0 before the first.
    timestamp_step_ns: Cell<u64>,
    /// The wall time of all batches so far.
    elapsed_ms: Cell<f64>,
}

/// The wall time of an empty submission.
pub(super) async fn measure_latency_ms<S: Session>(session: &S, compiled: &Compiled<S::Pipelines>) -> Result<f64> {
    let mut samples = Vec::new();
    for _ in 0..3 {
        samples.push(session.time_batch(compiled, Batch::Overhead(1)).await?.wall_ms);
    }
    Ok(median(samples))
}

fn count_dispatches<Pipelines>(compiled: &Compiled<Pipelines>) -> u32 {
    compiled.dispatches.iter().fold(0u32, |sum, dispatch| sum.saturating_add(dispatch.repeat)).max(1)
}

impl<S: Session> Timer<S> {
    /// Chooses the clock for all later samples by timing `compiled`, whose benchmark it also returns.
    pub async fn new(session: S, compiled: Compiled<S::Pipelines>) -> Result<(Timer<S>, Benchmark<S::Pipelines>)> {
        let latency_ms = measure_latency_ms(&session, &compiled).await?;
        let (timestamp_step_ns, elapsed_ms) = Default::default();
        let mut timer = Timer { session, clock: Clock::Timestamps, latency_ms, timestamp_step_ns, elapsed_ms };
        if !timer.has_usable_timestamps(&compiled).await? {
            timer.clock = Clock::Wall;
        }
        let benchmark = timer.calibrate(compiled).await?;
        Ok((timer, benchmark))
    }

    /// Whether timestamps advance, and account for most of the wall time of a batch long enough to tell.
    async fn has_usable_timestamps(&self, compiled: &Compiled<S::Pipelines>) -> Result<bool> {
        let (mut batch_size, mut failure_count) = (1, 0);
        while failure_count < MAX_SAMPLE_ATTEMPTS {
            let sample = self.submit_batch(compiled, Batch::Launches(batch_size)).await?;
            if sample.timestamps.is_none() {
                break;
            }
            let overhead = self.submit_batch(compiled, Batch::Overhead(batch_size)).await?;
            let dispatch_count = f64::from(batch_size) * f64::from(count_dispatches(compiled));
            let busy_ms =
                sample.wall_ms - overhead.wall_ms - self.latency_ms - MAX_DISPATCH_OVERHEAD_MS * dispatch_count;
            // Some devices write no timestamps for a pass without dispatches.
            let has_overhead_time = !compiled.reads_results || self.read_timestamps(overhead).is_some();
            let max_batch_size = self.get_max_batch_size(compiled);
            match self.read_timestamps(sample).filter(|_| has_overhead_time) {
                Some(device_ms) if device_ms.max(busy_ms) < MIN_BATCH_MS / 4.0 && batch_size < max_batch_size => {
                    batch_size = (batch_size * 8).min(max_batch_size);
                }
                Some(device_ms) if device_ms > 0.0 && device_ms >= busy_ms / 4.0 => return Ok(true),
                _ => failure_count += 1,
            }
        }
        Ok(false)
    }

    fn get_max_batch_size(&self, compiled: &Compiled<S::Pipelines>) -> u32 {
        let limit = (MAX_BATCH_DISPATCHES / count_dispatches(compiled)).max(1);
        if compiled.reads_results { limit.min(MAX_BATCH_PASSES) } else { limit }
    }

    async fn submit_batch(&self, compiled: &Compiled<S::Pipelines>, batch: Batch) -> Result<Sample> {
        if compiled.reads_results && matches!(batch, Batch::Launches(_)) {
            self.session.restore_contents().await?;
        }
        let sample = self.session.time_batch(compiled, batch).await?;
        self.elapsed_ms.update(|elapsed| elapsed + sample.wall_ms);
        Ok(sample)
    }

    /// The milliseconds between a sample's timestamps, unless they are zero, reversed or longer than its wall time.
    fn read_timestamps(&self, sample: Sample) -> Option<f64> {
        let [begin, end] = sample.timestamps.filter(|timestamps| timestamps[0] != 0)?;
        let elapsed_ms = end.checked_sub(begin)? as f64 / 1e6;
        self.timestamp_step_ns.update(|step| num_integer::gcd(num_integer::gcd(step, begin), end));
        // A browser also rounds the wall clock, by up to a millisecond.
        (elapsed_ms <= 1.05 * sample.wall_ms + 1.1).then_some(elapsed_ms)
    }

    /// The systematic error that one batch's time may have.
    fn get_resolution_ms(&self, has_overhead_batch: bool) -> f64 {
        match self.clock {
            Clock::Timestamps => self.timestamp_step_ns.get() as f64 / 1e6 * if has_overhead_batch { 2.0 } else { 1.0 },
            Clock::Wall => self.latency_ms.max(1e-6),
        }
    }

    fn needs_overhead_batch(&self, compiled: &Compiled<S::Pipelines>, batch_size: u32) -> bool {
        self.clock == Clock::Wall || compiled.reads_results && batch_size > 1
    }

    /// The time of `batch` by the timer's clock, and by the wall clock.
    async fn measure_batch(&self, compiled: &Compiled<S::Pipelines>, batch: Batch) -> Result<(f64, f64)> {
        for _ in 0..MAX_SAMPLE_ATTEMPTS {
            let sample = self.submit_batch(compiled, batch).await?;
            let elapsed_ms =
                if self.clock == Clock::Wall { Some(sample.wall_ms) } else { self.read_timestamps(sample) };
            if let Some(elapsed_ms) = elapsed_ms {
                return Ok((elapsed_ms, sample.wall_ms));
            }
        }
        Err(create_device_error(format!("the device gave invalid timestamps {MAX_SAMPLE_ATTEMPTS} times in a row")))
    }

    /// The time of `batch_size` launches, at least the resolution; and the wall time of their batch.
    async fn measure_launches(&self, compiled: &Compiled<S::Pipelines>, batch_size: u32) -> Result<(f64, f64)> {
        let (mut elapsed_ms, wall_ms) = self.measure_batch(compiled, Batch::Launches(batch_size)).await?;
        let has_overhead_batch = self.needs_overhead_batch(compiled, batch_size);
        if has_overhead_batch {
            elapsed_ms -= self.measure_batch(compiled, Batch::Overhead(batch_size)).await?.0;
        }
        Ok((elapsed_ms.max(self.get_resolution_ms(has_overhead_batch)), wall_ms))
    }

    /// Warms a program up, and finds how many launches make a good sample.
    pub async fn calibrate(&self, compiled: Compiled<S::Pipelines>) -> Result<Benchmark<S::Pipelines>> {
        let mut batch_size = 1;
        loop {
            let (elapsed_ms, wall_ms) = self.measure_launches(&compiled, batch_size).await?;
            let resolution_ms = self.get_resolution_ms(compiled.reads_results);
            let target_ms = (RESOLUTIONS_PER_BATCH * resolution_ms).clamp(MIN_BATCH_MS, MAX_BATCH_MS);
            let growth = if elapsed_ms > 2.0 * resolution_ms { target_ms / elapsed_ms } else { f64::INFINITY };
            let affordable_growth = MAX_OVERHEAD_FACTOR * target_ms / (wall_ms - self.latency_ms).max(0.0);
            let next_size = (f64::from(batch_size) * growth.min(affordable_growth).min(16.0)).ceil() as u32;
            let next_size = next_size.clamp(1, self.get_max_batch_size(&compiled));
            if next_size <= 2 * batch_size {
                let first_sample_ms = elapsed_ms / f64::from(batch_size);
                return Ok(Benchmark { compiled, batch_size: next_size, first_sample_ms });
            }
            batch_size = next_size;
        }
    }

    /// The time of one launch, from one batch. It is always above zero.
    pub async fn take_sample_ms(&self, benchmark: &Benchmark<S::Pipelines>) -> Result<f64> {
        let (elapsed_ms, _) = self.measure_launches(&benchmark.compiled, benchmark.batch_size).await?;
        Ok(elapsed_ms / f64::from(benchmark.batch_size))
    }

    /// Samples the original and the optimized version in turn, so that drift affects both alike. The order within a
    /// round is random, since a fixed order can lock onto a periodic drift.
    pub async fn compare(
        &self,
        benchmarks: [&Benchmark<S::Pipelines>; 2],
        progress: &mut dyn FnMut(f64),
    ) -> Result<Timing> {
        let start_ms = self.elapsed_ms.get();
        let mut series = benchmarks.map(|benchmark| Series {
            samples_ms: Vec::new(),
            batch_size: benchmark.batch_size,
            resolution_ms: 0.0,
        });
        let mut random = fastrand::Rng::with_seed(0);
        for round in 1.. {
            let first_side = random.usize(..2);
            for side in [first_side, 1 - first_side] {
                let Benchmark { compiled, batch_size, .. } = benchmarks[side];
                series[side].samples_ms.push(self.take_sample_ms(benchmarks[side]).await?);
                series[side].resolution_ms =
                    self.get_resolution_ms(self.needs_overhead_batch(compiled, *batch_size)) / f64::from(*batch_size);
            }
            let (timing, spent_ms) = (Timing::new(series.clone(), self.clock), self.elapsed_ms.get() - start_ms);
            let limit_ms = match timing.conclusive {
                true => COMPARISON_MS[0],
                false => (COMPARISON_MS[1] + LATENCIES_PER_COMPARISON * self.latency_ms).min(COMPARISON_MS[2]),
            };
            let is_settled = timing.high <= TARGET_INTERVAL_RATIO * timing.low || spent_ms > limit_ms;
            if round >= MIN_ROUNDS && is_settled
                || round >= MIN_SLOW_ROUNDS && spent_ms > COMPARISON_MS[2]
                || round == MAX_ROUNDS
            {
                return Ok(timing);
            }
            progress((spent_ms / COMPARISON_MS[1]).min(round as f64 / MIN_ROUNDS as f64).min(1.0));
        }
        unreachable!("the last round returns")
    }
}
