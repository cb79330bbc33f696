//! Runs a guessed launch in the interpreter, and scores how much of the kernel it exercises.

use super::guess::{Guess, Interface};
use crate::exec::interpreter::{Config, Selection, Trace, interpret};
use crate::launch::{Bind, Contents, Launch};

/// A launch that takes longer than this is only sampled, and one whose loops run longer than this is abandoned.
const TRIAL_SECONDS: f64 = 0.1;
const MAX_LOOP_ITERATIONS: u64 = 1 << 14;
const MAX_TRIAL_SECONDS: f64 = 5.0;

/// How often a trial is repeated with longer arrays.
const MAX_LENGTHENINGS: usize = 3;

/// Nominal times for what a trial does besides interpreting, so that the search's budget needs no clock.
const SECONDS_PER_TRIAL: f64 = 2e-4;
const SECONDS_PER_INSTRUCTION: f64 = 2e-7;
const SECONDS_PER_GENERATED_BYTE: f64 = 2e-9;
const SECONDS_PER_COPIED_BYTE: f64 = 3e-10;
const SECONDS_PER_ABANDONED_TRIAL: f64 = 0.05;

/// The storing invocations above which a larger launch is no better.
const TARGET_INVOCATIONS: f64 = 4096.0;

/// What a launch does, averaged over its dispatches.
#[derive(Clone, Copy, Debug)]
pub struct LaunchQuality {
    pub fault_count: usize,
    pub has_non_finite: bool,
    /// The share of invocations that store a result. If they cooperate through barriers, a storing workgroup counts whole.
    pub active_fraction: f64,
    pub active_invocations: f64,
    /// The share of the kernel's operations that any invocation executed.
    pub code_coverage: f64,
    /// By how many doublings it exceeds the time for a trial. Data files decide the size, so with them this is 0.
    pub(super) excess_doublings: f64,
}

impl LaunchQuality {
    /// Whether a verdict or a time on this launch says something about the kernel.
    pub fn is_meaningful(&self) -> bool {
        self.fault_count == 0 && !self.has_non_finite && self.active_fraction >= 0.5
    }

    /// A launch with a fault ranks below a sound one, but above one in which hardly anything runs: the fault may be real.
    pub(super) fn get_score(&self) -> f64 {
        let size = self.active_invocations.clamp(1.0, TARGET_INVOCATIONS).log2();
        let penalties = [(self.fault_count > 0, 3.0), (self.has_non_finite, 1.0)];
        2.0 * self.code_coverage
            + 4.0 * self.active_fraction.min(0.5)
            + 0.2 * self.active_fraction
            + 0.3 * size.min(5.0)
            + 0.08 * size
            - 0.25 * self.excess_doublings
            - 0.2 * self.fault_count.min(5) as f64
            - penalties.iter().filter(|penalty| penalty.0).map(|penalty| penalty.1).sum::<f64>()
    }
}

pub struct TrialRunner<'a> {
    interface: &'a Interface<'a>,
    instruction_count: usize,
    /// Generated contents, by the header keys that gave them.
    cache: Vec<(Bind, Vec<u8>)>,
    pub spent_seconds: f64,
}

impl<'a> TrialRunner<'a> {
    pub fn new(interface: &'a Interface<'a>) -> TrialRunner<'a> {
        TrialRunner { interface, instruction_count: interface.module.size(), cache: Vec::new(), spent_seconds: 0.0 }
    }

    /// Also lengthens the arrays of `guess` to what the kernel indexes. `None` if it is invalid or does not end.
    pub fn evaluate_guess(&mut self, guess: &mut Guess) -> Option<LaunchQuality> {
        for attempt in 0.. {
            let (launch, results, trace) = self.run_guess(guess)?;
            let mut has_grown = false;
            for (index, binding) in self.interface.bindings.iter().enumerate().filter(|_| attempt < MAX_LENGTHENINGS) {
                let required_len =
                    trace.resources[launch.position(&self.interface.module[binding.id].name)?].required_len;
                let max_len = self.interface.get_max_len(guess, index);
                if (1..=max_len).contains(&required_len) {
                    (guess.lens[index], has_grown) = (required_len.next_power_of_two().min(max_len), true);
                }
            }
            if !has_grown {
                return Some(self.measure_quality(&launch, &results, &trace));
            }
        }
        None
    }

    fn run_guess(&mut self, guess: &Guess) -> Option<(Launch, Contents, Trace)> {
        let Interface { module, setup, .. } = *self.interface;
        self.spent_seconds += SECONDS_PER_TRIAL + SECONDS_PER_INSTRUCTION * self.instruction_count as f64;
        let launch = Launch::new(module, self.interface.create_header(guess), &setup.files).ok()?;
        launch.check_size(setup.limits.max_bytes).ok()?;
        let mut contents = self.create_contents(&launch)?;
        let config = Config {
            check_races: true,
            selection: Selection::Budget(TRIAL_SECONDS * launch.dispatches.len() as f64),
            max_seconds: MAX_TRIAL_SECONDS,
            max_loop_iterations: MAX_LOOP_ITERATIONS,
            ..Config::default()
        };
        let trace = interpret(module, &launch, &launch.dispatches, &mut contents, &config, &mut |_| {}).ok();
        let get_work_seconds = |trace: &Trace| trace.dispatches.iter().map(|dispatch| dispatch.work_seconds).sum();
        self.spent_seconds += trace.as_ref().map_or(SECONDS_PER_ABANDONED_TRIAL, get_work_seconds);
        Some((launch, contents, trace?))
    }

    fn create_contents(&mut self, launch: &Launch) -> Option<Contents> {
        let mut contents = Contents::new();
        for resource in &launch.resources {
            let key = launch
                .header
                .bind(&resource.name)
                .cloned()
                .unwrap_or_else(|| Bind { name: resource.name.clone(), ..Bind::default() });
            let cached = self.cache.iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone());
            let is_cheap = cached.is_some() && !resource.has_file();
            self.spent_seconds +=
                resource.bytes as f64 * if is_cheap { SECONDS_PER_COPIED_BYTE } else { SECONDS_PER_GENERATED_BYTE };
            contents.push(match cached {
                Some(bytes) => bytes,
                None => {
                    let bytes = resource.contents().ok()?;
                    self.cache.push((key, bytes.clone()));
                    bytes
                }
            });
        }
        self.cache.drain(..self.cache.len().saturating_sub(4 * launch.resources.len()));
        Some(contents)
    }

    fn measure_quality(&self, launch: &Launch, results: &Contents, trace: &Trace) -> LaunchQuality {
        let cooperates = trace.total().barriers > 0;
        let mut quality = LaunchQuality {
            fault_count: trace.faults.len(),
            has_non_finite: launch
                .resources
                .iter()
                .zip(results)
                .any(|(resource, bytes)| resource.has_non_finite_output(bytes)),
            active_fraction: 0.0,
            active_invocations: 0.0,
            code_coverage: 0.0,
            excess_doublings: 0.0,
        };
        for dispatch in &trace.dispatches {
            let (size, weight) = (f64::from(dispatch.invocations_per_workgroup), 1.0 / trace.dispatches.len() as f64);
            let active = if cooperates {
                dispatch.storing_workgroups as f64 * size
            } else {
                dispatch.storing_invocations as f64
            };
            quality.active_invocations += weight * active;
            quality.active_fraction += weight * active / (dispatch.interpreted_workgroups as f64 * size);
            if self.interface.setup.files.is_empty() {
                quality.excess_doublings += (dispatch.estimate_total_seconds() / TRIAL_SECONDS).max(1.0).log2();
            }
            quality.code_coverage += weight * dispatch.code_coverage;
        }
        quality
    }
}
