//! A best-first search that the model steers and the clock decides.
//!
//! A few seeds are measured first. From then on the neighbours of the fastest schedules are built one by
//! one, each is expected to differ from its parent as the model says, and the promising ones are measured.

use std::ops::ControlFlow;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::candidates::{Candidates, Refusal, bulk};
use super::evaluator::{Evaluator, Timed};
use super::model::Machine;
use super::schedule::{Schedule, Specialize};
use super::space::Space;
use super::{Event, Phase, Trial, TuneOptions, TuneReport};
use crate::exec::{Backend, Experiment, Timing, median};
use crate::ir::Module;
use crate::{Error, Language, Result, wgsl};

const FINAL_ROUNDS: usize = 15;

/// The seconds kept back for the finalists, where the budget allows.
const FINAL_SECONDS: f64 = 2.9;

/// Guesses, as multiples of the best time. One below the first is measured at once, and one below the
/// second before any slower schedule's neighbours are built. One past the third is never measured.
const EXCITING: f64 = 0.9;
const PROMISING: f64 = 1.1;
const HOPELESS: f64 = 2.0;

/// The search looks around so many of the fastest schedules.
const MOST_CENTRES: usize = 6;

/// How much faster a schedule must be for each step by which it assumes more about the launch.
const PRICE_OF_ASSUMING: f64 = 1.03;

/// Compile times grow with about this power of a module's [`bulk`], from a floor. Past the most, users
/// would wait many seconds for their pipeline.
const COMPILE_GROWTH: f64 = 1.8;
const LEAST_BULK: f64 = 200.0;
const MOST_BULK: f64 = 2000.0;

/// A schedule that has been applied.
struct Candidate {
    schedule: Schedule,
    module: Rc<Module>,
    bulk: f64,
    /// By the model.
    cost: f64,
    /// What a unit of that cost took in the schedule that it came from, in milliseconds.
    rate: f64,
}

impl Candidate {
    fn guess(&self) -> f64 {
        self.cost * self.rate
    }
}

struct Measured<B: Backend> {
    candidate: Candidate,
    timed: Timed<B::Pipelines>,
    /// Its position among the trials.
    trial: usize,
    /// Those that have not been built, the likeliest last.
    neighbours: Vec<Schedule>,
}

pub struct Search<'a, B: Backend> {
    experiment: &'a Experiment,
    backend: &'a B,
    options: &'a TuneOptions,
    observe: &'a mut dyn FnMut(Event) -> ControlFlow<()>,
    start_ms: f64,
    machine: Machine,
    space: Space,
    candidates: Candidates<'a>,
    evaluator: Evaluator<'a, B>,
    /// Fastest first.
    measured: Vec<Measured<B>>,
    state: State,
}

#[derive(Default)]
struct State {
    offered: FxHashSet<Schedule>,
    fingerprints: FxHashSet<u64>,
    waiting: Vec<Candidate>,
    trials: Vec<Trial>,
    /// The greatest bulk tried so far, and the seconds that its trial took.
    bulkiest: (f64, f64),
    is_cancelled: bool,
}

impl<'a, B: Backend> Search<'a, B> {
    pub async fn new(
        experiment: &'a Experiment,
        backend: &'a B,
        options: &'a TuneOptions,
        observe: &'a mut dyn FnMut(Event) -> ControlFlow<()>,
    ) -> Result<Search<'a, B>> {
        let (start_ms, machine) = (backend.read_clock_ms(), Machine::of(backend.get_adapter()));
        let mut candidates = Candidates::new(experiment, options);
        let clean = candidates.build(&Schedule::PLAIN).map_err(|refusal| Error::input(refusal.why))?;
        let sizes = Schedule { specialize: Specialize::Integers, ..Schedule::PLAIN };
        let special = options.specialize.then(|| candidates.build(&sizes).ok()).flatten();
        let space = Space::new(experiment, &special.unwrap_or(clean), options, machine.width);
        let evaluator = Evaluator::new(experiment, backend, options).await?;
        Ok(Search {
            experiment,
            backend,
            options,
            observe,
            start_ms,
            machine,
            space,
            candidates,
            evaluator,
            measured: Vec::new(),
            state: State::default(),
        })
    }

    pub async fn run(mut self) -> Result<TuneReport> {
        let plain = self.candidates.build(&Schedule::PLAIN).map_err(|refusal| Error::input(refusal.why))?;
        let mut rate = self.evaluator.original.milliseconds / self.machine.cost(&plain, &self.experiment.launch, 1);
        for group in self.space.seeds() {
            let known = self.state.waiting.len();
            group.into_iter().for_each(|seed| self.offer(seed, rate));
            let (waiting, measured) = (&mut self.state.waiting, &self.measured);
            let likeliest = (known..waiting.len()).min_by(|&a, &b| waiting[a].cost.total_cmp(&waiting[b].cost));
            let best = measured.first().map_or(f64::INFINITY, |best| best.candidate.cost);
            if let Some(next) = likeliest.filter(|&next| waiting[next].cost < 1.5 * best) {
                let candidate = waiting.swap_remove(next);
                self.measure(candidate).await;
            }
            rate = self.measured.first().map_or(rate, Measured::rate);
        }
        while self.seconds_left() > 0.0 {
            let (best, waiting, measured) = (self.best_ms(), &mut self.state.waiting, &mut self.measured);
            let next = (0..waiting.len()).min_by(|&a, &b| waiting[a].guess().total_cmp(&waiting[b].guess()));
            let promise = next.map_or(f64::INFINITY, |next| waiting[next].guess() / best);
            let centre = measured.iter().take(MOST_CENTRES).position(|found| !found.neighbours.is_empty());
            let bar = centre.map_or(HOPELESS, |centre| if centre == 0 { EXCITING } else { PROMISING });
            if let Some(next) = next.filter(|_| promise < bar) {
                let candidate = waiting.swap_remove(next);
                self.measure(candidate).await;
            } else if let Some(centre) = centre.map(|centre| &mut measured[centre]) {
                let rate = centre.rate();
                centre.neighbours.pop().into_iter().for_each(|neighbour| self.offer(neighbour, rate));
            } else {
                break;
            }
        }
        self.conclude().await
    }

    fn get_elapsed_seconds(&self) -> f64 {
        (self.backend.read_clock_ms() - self.start_ms) / 1e3
    }

    /// For searching, which is none once the search is cancelled or the device is lost.
    fn seconds_left(&self) -> f64 {
        let kept = (FINAL_SECONDS + self.evaluator.original.milliseconds / 100.0).min(self.options.budget / 2.0);
        let left = self.options.budget - kept - self.get_elapsed_seconds();
        let left = if self.evaluator.is_stalled.get() { 0.0 } else { left };
        // However short the budget, one schedule is tried.
        if self.state.is_cancelled || self.backend.is_lost() {
            0.0
        } else {
            left.max(f64::from(self.measured.is_empty() && self.state.trials.len() < 4))
        }
    }

    fn best_ms(&self) -> f64 {
        self.measured.first().map_or(self.evaluator.original.milliseconds, |best| best.timed.milliseconds)
    }

    /// The fastest so far, if it is clearly faster than the original.
    fn leader(&self) -> Option<&Measured<B>> {
        self.measured.first().filter(|best| best.timed.milliseconds * PROMISING < self.evaluator.original.milliseconds)
    }

    /// Tells the caller how things stand, and of the `outcome` of a schedule if there is one.
    fn tell(&mut self, phase: Phase, outcome: Option<(Schedule, Result<f64, String>)>) {
        let trial = outcome.map(|(schedule, outcome)| Trial {
            label: schedule.label(),
            passes: schedule.passes(),
            milliseconds: outcome.clone().ok(),
            rejected: outcome.err(),
        });
        self.state.trials.extend(trial.clone());
        let best = self.leader().map(|best| self.state.trials[best.trial].clone());
        let done = (self.get_elapsed_seconds() / self.options.budget).min(1.0);
        let event = Event { phase, done, original_ms: self.evaluator.original.milliseconds, trial, best };
        self.state.is_cancelled |= (self.observe)(event).is_break();
    }

    /// Applies a schedule, and lets it wait for a trial unless it gives nothing new.
    fn offer(&mut self, schedule: Schedule, rate: f64) {
        if self.seconds_left() <= 0.0 {
            return;
        }
        if !self.state.offered.insert(schedule) {
            let waiting = self.state.waiting.iter_mut().filter(|known| known.schedule == schedule);
            return waiting.for_each(|known| known.rate = rate);
        }
        let most_bulk = MOST_BULK.max(2.0 * bulk(&self.experiment.module));
        let rejected = match self.candidates.build(&schedule).map(|module| (bulk(&module), module)) {
            Err(Refusal { pass, why }) => {
                pass.and_then(|pass| schedule.without(pass)).into_iter().for_each(|rest| self.offer(rest, rate));
                // Many schedules fail for the one reason, which is worth saying once.
                Some(why).filter(|why| self.state.trials.iter().all(|trial| trial.rejected.as_ref() != Some(why)))
            }
            Ok((bulk, _)) if bulk > most_bulk => Some("the code is so large that it would be slow to compile".into()),
            Ok((bulk, module)) => {
                if self.state.fingerprints.insert(module.fingerprint()) {
                    let cost = self.machine.cost(&module, &self.experiment.launch, schedule.lockstep);
                    self.state.waiting.push(Candidate { schedule, module, bulk, cost, rate });
                }
                None
            }
        };
        self.tell(Phase::Searching, rejected.map(|why| (schedule, Err(why))));
    }

    async fn measure(&mut self, candidate: Candidate) {
        let (start_seconds, schedule, (bulk, seconds)) =
            (self.get_elapsed_seconds(), candidate.schedule, self.state.bulkiest);
        let needs = seconds * (candidate.bulk / bulk.max(LEAST_BULK)).powf(COMPILE_GROWTH);
        if needs > self.seconds_left() || self.state.is_cancelled {
            return;
        }
        let best = self.measured.first().map(|best| &best.timed);
        let outcome = self.evaluator.evaluate_candidate(&candidate.module, candidate.guess(), best).await;
        let trial_seconds = self.get_elapsed_seconds() - start_seconds;
        let outcome = outcome.map(|timed| {
            let (measured, State { trials, bulkiest, .. }) = (&mut self.measured, &mut self.state);
            if candidate.bulk >= bulk {
                *bulkiest = (candidate.bulk, trial_seconds);
            }
            let (milliseconds, mut neighbours) = (timed.milliseconds, self.space.neighbours(schedule));
            neighbours.reverse();
            let rank = measured.partition_point(|other| other.timed.milliseconds <= milliseconds);
            measured.insert(rank, Measured { candidate, timed, trial: trials.len(), neighbours });
            milliseconds
        });
        self.tell(Phase::Searching, Some((schedule, outcome)));
    }

    /// Times the fastest few in turn, and then the best of them against the original.
    async fn confirm(&mut self) -> Result<Timing> {
        let finalists = &mut self.measured;
        // The leader, and in case it owes its place to noise, the best by each other account.
        let accounts: [fn(&Measured<B>) -> f64; 4] = [
            |found| found.timed.min_sample_ms,
            |found| found.candidate.cost,
            |found| found.timed.milliseconds,
            |found| found.timed.min_sample_ms,
        ];
        let mut count = 1;
        for account in accounts.into_iter().filter(|_| !self.state.is_cancelled) {
            let is_close =
                |&other: &usize| finalists[other].timed.min_sample_ms < 1.5 * finalists[0].timed.min_sample_ms;
            let others = (count..finalists.len()).filter(is_close);
            if let Some(next) = others.min_by(|&a, &b| account(&finalists[a]).total_cmp(&account(&finalists[b]))) {
                finalists.swap(count, next);
                count += 1;
            }
        }
        finalists.truncate(count);
        let (mut rounds, start_ms) = (Vec::<Vec<f64>>::new(), self.backend.read_clock_ms());
        let has_time = || (self.backend.read_clock_ms() - start_ms) / 1e3 < self.options.budget / 16.0;
        while finalists.len() > 1 && rounds.len() < FINAL_ROUNDS && has_time() {
            let mut round = Vec::new();
            for found in finalists.iter() {
                round.push(self.evaluator.take_sample_ms(&found.timed).await?);
            }
            rounds.push(round);
        }
        let price = |position: usize| {
            let first = finalists[position].timed.milliseconds / finalists[0].timed.milliseconds;
            let ratios = rounds.iter().map(|round| round[position] / round[0]).chain([first]);
            let assumed =
                if self.options.fixed_launch { 0 } else { finalists[position].candidate.schedule.specialize as i32 };
            median(ratios) * PRICE_OF_ASSUMING.powi(assumed)
        };
        let winner = (0..finalists.len()).min_by(|&a, &b| price(a).total_cmp(&price(b))).unwrap_or(0);
        // The leader was validated when it took the lead, and stays if another fails now.
        let Measured { candidate, timed, trial, .. } = &finalists[winner];
        match self.evaluator.validate_candidate(&candidate.module, timed).await {
            Ok(()) => finalists.swap(0, winner),
            Err(reason) => {
                let trial = &mut self.state.trials[*trial];
                (trial.milliseconds, trial.rejected) = (None, Some(reason));
            }
        }
        self.evaluator.compare_with_original(&finalists[0].timed).await
    }

    async fn conclude(mut self) -> Result<TuneReport> {
        self.tell(Phase::Confirming, None);
        let (mut notes, mut timing) = (Vec::new(), None);
        if !self.measured.is_empty() {
            match self.confirm().await {
                Ok(confirmed) => timing = Some(confirmed),
                Err(error) => notes.push(format!("the finalists could not be timed again: {}", error.message)),
            }
        }
        let best = match &timing {
            Some(timing) => self.measured.first().filter(|_| timing.measurable && timing.speedup > 1.0),
            None => self.leader(),
        };
        let winner = best.map(|best| self.state.trials[best.trial].clone());
        let code = match (best, self.experiment.language) {
            (Some(best), _) => wgsl::write(&best.candidate.module).text,
            (None, Language::Wgsl) => self.experiment.source.clone(),
            (None, _) => wgsl::write(&self.experiment.module).text,
        };
        let verdict = match (&winner, &timing) {
            (Some(winner), Some(timing)) => format!("Same results, {}: {}", timing.summary, winner.label),
            (Some(winner), None) => format!("Same results, and faster in one trial: {}", winner.label),
            (None, _) if self.measured.is_empty() => {
                let cause = match self.state.trials.iter().find_map(|trial| trial.rejected.as_ref()) {
                    Some(reason) => format!("every one that was tried was rejected, the first because {reason}"),
                    None => "the search ended before it had tried one".into(),
                };
                format!("No schedule was timed, so the original stays: {cause}")
            }
            (None, Some(timing)) if !timing.conclusive && !timing.measurable => {
                format!("The original stays, since the best schedule's time is {}", timing.summary)
            }
            (None, _) => "No schedule was faster beyond noise, so the original stays".into(),
        };
        notes.splice(..0, self.evaluator.list_notes());
        Ok(TuneReport {
            verdict,
            code,
            passes: winner.as_ref().map_or("O0".into(), |winner| winner.passes.clone()),
            winner,
            original_ms: timing.as_ref().map_or(self.evaluator.original.milliseconds, |timing| timing.original_ms),
            timing,
            trials: self.state.trials,
            adapter: self.backend.get_adapter().clone(),
            cancelled: self.state.is_cancelled,
            notes,
        })
    }
}

impl<B: Backend> Measured<B> {
    fn rate(&self) -> f64 {
        self.timed.milliseconds / self.candidate.cost
    }
}
