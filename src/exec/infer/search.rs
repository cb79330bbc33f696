//! Improves a guessed launch by hill climbing, with random restarts when no single change helps.

use std::mem::discriminant;

use super::guess::{FILLS, Guess, Interface};
use super::roles::Role;
use super::trial::{LaunchQuality, TrialRunner};
use crate::launch::Header;

/// In nominal seconds: until a launch is meaningful, and after that to execute more of the kernel.
const MAX_SEARCH_SECONDS: f64 = 1.5;
const MAX_REFINEMENT_SECONDS: f64 = 0.15;

/// A meaningful launch that executes this share of the kernel ends the search.
const TARGET_CODE_COVERAGE: f64 = 0.8;

/// A change must gain this much, so that equivalent launches keep the values that their roles suggest.
const MIN_SCORE_GAIN: f64 = 0.01;

const MAX_PARAMETER_VALUE: f64 = (1 << 30) as f64;

#[derive(Clone, Copy)]
enum Adjustment {
    Set(f64),
    Scale(f64),
}

const ADJUSTMENTS: [Adjustment; 7] = {
    use Adjustment::{Scale, Set};
    [Scale(0.25), Scale(4.0), Set(1.0), Set(0.0), Set(64.0), Set(4096.0), Set(2.0)]
};

#[derive(Clone, Copy)]
enum Change {
    Parameter(usize, Adjustment),
    /// Every parameter that has the same kind of role.
    RoleGroup(Role, Adjustment),
    /// A binding, or every input, and an index into [`FILLS`].
    Fill(Option<usize>, usize),
    /// A kernel, an axis and a factor. A factor of 1 removes the last workgroup, which may be only partly in bounds.
    Workgroups(usize, usize, f64),
    TextureScale(usize, u32),
    FloatValue(f64),
}

impl Adjustment {
    fn apply_to(self, value: &mut f64) {
        *value = match self {
            Adjustment::Set(new) => new,
            Adjustment::Scale(factor) => (*value * factor).ceil().min(MAX_PARAMETER_VALUE),
        };
    }
}

fn apply_change(interface: &Interface, guess: &mut Guess, change: Change) {
    match change {
        Change::Parameter(index, adjustment) => adjustment.apply_to(&mut guess.values[index]),
        Change::RoleGroup(role, adjustment) => {
            let members = guess
                .values
                .iter_mut()
                .zip(&guess.roles)
                .filter(|(_, other)| discriminant(*other) == discriminant(&role));
            members.for_each(|(value, _)| adjustment.apply_to(value));
        }
        Change::Fill(only, fill) => {
            let is_changed =
                |index: &usize| interface.bindings[*index].is_input && only.is_none_or(|only| only == *index);
            (0..guess.fills.len()).filter(is_changed).for_each(|index| guess.fills[index] = fill);
        }
        Change::Workgroups(kernel, axis, factor) => {
            let count = &mut guess.workgroups[kernel][axis];
            *count =
                if factor == 1.0 { *count - 1 } else { (f64::from(*count) * factor) as u32 }.clamp(1, u16::MAX.into());
        }
        Change::TextureScale(index, factor) => {
            guess.texture_sizes[index]
                .iter_mut()
                .filter(|side| (2..1024).contains(*side))
                .for_each(|side| *side *= factor);
        }
        Change::FloatValue(value) => guess.float_value = Some(value),
    }
}

/// The broadest changes first.
fn list_changes(interface: &Interface, guess: &Guess) -> Vec<Change> {
    let mut changes: Vec<Change> = (0..FILLS.len()).map(|fill| Change::Fill(None, fill)).collect();
    let used = || guess.roles.iter().copied().enumerate().filter(|&(_, role)| role != Role::Unused);
    for (index, role) in used() {
        let mut group = used().filter(|(_, other)| discriminant(other) == discriminant(&role));
        if group.next().is_some_and(|first| first.0 == index) && group.next().is_some() {
            changes.extend(ADJUSTMENTS.map(|adjustment| Change::RoleGroup(role, adjustment)));
        }
    }
    changes.extend([1.0, 0.0, 64.0].map(Change::FloatValue));
    for (index, binding) in interface.bindings.iter().enumerate() {
        changes.extend((0..FILLS.len()).filter(|_| binding.is_input).map(|fill| Change::Fill(Some(index), fill)));
        let is_texture = interface.module.types.as_texture(interface.module[binding.id].ty).is_some();
        changes.extend([2, 4, 16].into_iter().filter(|_| is_texture).map(|factor| Change::TextureScale(index, factor)));
    }
    changes.extend(
        ADJUSTMENTS.iter().flat_map(|&adjustment| used().map(move |(index, _)| Change::Parameter(index, adjustment))),
    );
    for factor in [1.0, 0.5, 0.125, 0.0, 2.0] {
        for (kernel, &axis_count) in interface.axis_counts.iter().enumerate() {
            changes.extend((0..axis_count).map(|axis| Change::Workgroups(kernel, axis, factor)));
        }
    }
    changes
}

#[derive(Clone)]
struct Candidate {
    guess: Guess,
    quality: Option<LaunchQuality>,
}

impl Candidate {
    fn get_score(&self) -> f64 {
        self.quality.map_or(f64::NEG_INFINITY, |quality| quality.get_score())
    }
}

struct Search<'a> {
    interface: &'a Interface<'a>,
    runner: TrialRunner<'a>,
    best: Option<Candidate>,
    deadline_seconds: f64,
}

impl Search<'_> {
    fn is_finished(&self) -> bool {
        self.runner.spent_seconds >= self.deadline_seconds
    }

    fn try_guess(&mut self, mut guess: Guess) -> Candidate {
        let quality = self.runner.evaluate_guess(&mut guess);
        let candidate = Candidate { guess, quality };
        let get_rank = |candidate: &Candidate| {
            (candidate.quality.is_some_and(|quality| quality.is_meaningful()), candidate.get_score())
        };
        let is_better = |best: &Candidate| get_rank(&candidate) > (get_rank(best).0, get_rank(best).1 + MIN_SCORE_GAIN);
        if self.best.as_ref().is_none_or(is_better) {
            self.best = Some(candidate.clone());
            if let Some(quality) = quality.filter(|quality| quality.is_meaningful() && quality.excess_doublings < 2.0) {
                let extra_seconds =
                    if quality.code_coverage >= TARGET_CODE_COVERAGE { 0.0 } else { MAX_REFINEMENT_SECONDS };
                self.deadline_seconds = self.deadline_seconds.min(self.runner.spent_seconds + extra_seconds);
            }
        }
        candidate
    }

    /// Applies each change that helps, until none does.
    fn improve_candidate(&mut self, mut current: Candidate, changes: &[Change]) {
        let mut failure_count = 0;
        for &change in changes.iter().cycle() {
            if failure_count == changes.len() || self.is_finished() {
                return;
            }
            failure_count += 1;
            let mut guess = current.guess.clone();
            apply_change(self.interface, &mut guess, change);
            if guess != current.guess {
                let candidate = self.try_guess(guess);
                if candidate.get_score() > current.get_score() + MIN_SCORE_GAIN {
                    (current, failure_count) = (candidate, 0);
                }
            }
        }
    }
}

pub fn find_best_header(interface: &Interface) -> (Header, Option<LaunchQuality>) {
    let runner = TrialRunner::new(interface);
    let mut search = Search { interface, runner, best: None, deadline_seconds: MAX_SEARCH_SECONDS };
    let mut starts = Vec::new();
    for guess in interface.list_first_guesses() {
        if starts.is_empty() || !search.is_finished() {
            starts.push(search.try_guess(guess));
        }
    }
    starts.sort_by(|a, b| b.get_score().total_cmp(&a.get_score()));
    let (changes, mut random) = (list_changes(interface, &starts[0].guess), fastrand::Rng::with_seed(0));
    search.improve_candidate(starts[0].clone(), &changes);
    // A kernel with few choices has soon been tried in every way.
    for restart in 0..changes.len() / 8 {
        if search.is_finished() {
            break;
        }
        let mut guess = starts[(restart + 1) % starts.len()].guess.clone();
        (0..2 * restart)
            .for_each(|_| apply_change(interface, &mut guess, changes[random.u32(..changes.len() as u32) as usize]));
        interface.reset_lens(&mut guess);
        let start = search.try_guess(guess);
        search.improve_candidate(start, &changes);
    }
    let best = search.best.unwrap_or_else(|| starts.swap_remove(0));
    (interface.create_header(&best.guess), best.quality)
}
