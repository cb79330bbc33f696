//! Further launches on which a schedule is checked, since the header's may leave branches untaken and edges unreached.
//!
//! Candidates for them vary the sizes, the parameters and the data. The data's ranges come from the constants that the
//! kernel compares with. The interpreter keeps those on which the original is sound and executes a block, or diverges at
//! a branch, that no launch so far has.

use fixedbitset::FixedBitSet;

use crate::exec::interpreter::{Config, Selection, Trace};
use crate::exec::{Baseline, Experiment};
use crate::ir::{Function, Module, Op};
use crate::launch::{Header, Kind, Launch, Number, Resource};

/// Integer parameters above this are taken to be sizes. Smaller ones tend to be ranks, radii and modes.
const MAX_MODE_VALUE: f64 = 16.0;

/// Sizes that no lane count divides, and that leave the last of a few workgroups partly full.
const UNALIGNED_SIZE: f64 = 37.0;
const UNALIGNED_LEN: u64 = 301;
const MAX_WORKGROUPS_PER_AXIS: u32 = 3;

/// How long the interpreter may take for a boundary launch, and for a sample of any other.
pub const BOUNDARY_SECONDS: f64 = 0.15;
pub const SAMPLE_SECONDS: f64 = 0.02;

/// The most data variations of one launch to keep, and the most constants to derive ranges from.
const MAX_DATA_CASES: usize = 3;
const MAX_THRESHOLDS: usize = 6;

/// Random data repeats after this many rows, a prime, since copying is much faster than generating.
const DATA_PERIOD: usize = 8191;

/// A read-only binding with no more numbers than this, and no runtime-sized array, holds parameters.
const MAX_PARAMETER_NUMBERS: u64 = 256;

/// A launch, and how it differs from the header's.
pub struct Case {
    pub description: String,
    pub experiment: Experiment,
}

fn holds_parameters(resource: &Resource) -> bool {
    matches!(resource.kind, Kind::Uniform)
        || matches!(resource.kind, Kind::Storage)
            && !resource.writable
            && resource.len.is_none()
            && resource.layout.count() <= MAX_PARAMETER_NUMBERS
}

/// The resource index, offset, type and value of every parameter.
fn list_parameters(experiment: &Experiment) -> Vec<(usize, usize, Number, f64)> {
    let mut parameters = Vec::new();
    for (index, resource) in
        experiment.launch.resources.iter().enumerate().filter(|(_, resource)| holds_parameters(resource))
    {
        let bytes = &experiment.initial[index];
        resource
            .layout
            .each(0, &mut |offset, number| parameters.push((index, offset, number, number.read(&bytes[offset..]))));
    }
    parameters
}

/// A launch with fewer workgroups and unaligned sizes on which the original is sound, and its complete interpretation.
pub fn derive_boundary_case(experiment: &Experiment) -> Option<(Case, Baseline)> {
    let mut header = experiment.launch.header.clone();
    for step in &mut header.steps {
        step.workgroups = step.workgroups.map(|count| count.min(MAX_WORKGROUPS_PER_AXIS));
        step.repeat = step.repeat.min(2);
    }
    let mut shortened = header.clone();
    for bind in &mut shortened.bindings {
        if bind.value.is_none() && !experiment.files.contains_key(&bind.name) {
            (bind.len, bind.expect) = (bind.len.map(|len| len.min(UNALIGNED_LEN)), None);
        }
    }
    let shrink: fn(f64) -> f64 = |size| UNALIGNED_SIZE.min(size - 1.0);
    type Transform = fn(f64) -> f64;
    let variations: [(&Header, Transform); 4] =
        [(&shortened, shrink), (&header, shrink), (&header, |size| size - 1.0), (&header, |size| size)];
    variations.into_iter().find_map(|(header, resize)| {
        let launch = Launch::new(&experiment.module, header.clone(), &experiment.files).ok()?;
        let initial = launch.contents(experiment.limits.max_bytes).ok()?;
        let mut smaller = experiment.with_launch(launch, initial);
        for (index, offset, number, value) in list_parameters(&smaller) {
            if number.is_integer() && value > MAX_MODE_VALUE {
                number.write(&mut smaller.initial[index][offset..], resize(value));
            }
        }
        measure_features(&smaller, BOUNDARY_SECONDS).filter(|(_, trace)| trace.is_complete())?;
        let baseline = smaller.interpret_baseline(true, &mut |_| {}).ok()?;
        Some((Case { description: "on a smaller launch".into(), experiment: smaller }, baseline))
    })
}

/// The blocks executed and the branches that diverged, if the original is sound on this launch and stores something.
fn measure_features(experiment: &Experiment, budget_seconds: f64) -> Option<(FixedBitSet, Trace)> {
    let config = Config {
        check_races: true,
        selection: Selection::Budget(budget_seconds),
        max_seconds: 10.0 * BOUNDARY_SECONDS,
        ..Config::default()
    };
    let (_, trace) = experiment.interpret(&experiment.original(), config, &mut |_| {}).ok()?;
    let dispatch_count = experiment.launch.dispatches.len();
    let features = trace.dispatches.iter().enumerate().flat_map(|(index, dispatch)| {
        let (blocks, branches) = (dispatch.executed_blocks.ones(), dispatch.divergent_branches.ones());
        blocks.map(|bit| 2 * bit).chain(branches.map(|bit| 2 * bit + 1)).map(move |bit| bit * dispatch_count + index)
    });
    let features = features.collect();
    (trace.faults.is_empty() && trace.has_stores()).then_some((features, trace))
}

/// The magnitudes of the constants that the module compares with, largest first.
fn list_thresholds(module: &Module) -> Vec<f64> {
    let mut thresholds = Vec::new();
    for function in &module.functions {
        function.walk(Function::BODY, &mut |_, inst| {
            let is_comparison = matches!(inst.op, Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Eq | Op::Ne);
            for constant in inst.args.iter().filter(|_| is_comparison).filter_map(|&arg| module.as_constant(arg)) {
                let is_float = constant.ty.component().is_some_and(|scalar| scalar.is_float());
                let to_number =
                    |&word: &u32| if is_float { f32::from_bits(word).into() } else { f64::from(word as i32) };
                thresholds.extend(constant.words.iter().map(to_number).map(f64::abs));
            }
        });
    }
    thresholds
}

#[derive(Clone, Copy)]
enum Variation {
    /// Random numbers in a range, for one resource or for all data. Whole numbers also make floats compare equal.
    Data {
        resource_index: Option<usize>,
        range: [f64; 2],
        is_whole: bool,
    },
    Parameter {
        resource_index: usize,
        offset: usize,
        number: Number,
        value: f64,
    },
}

fn holds_data(resource: &Resource) -> bool {
    let is_multisampled = matches!(&resource.kind, Kind::Texture(texels) if texels.texture.multisampled);
    resource.bytes > 0 && !holds_parameters(resource) && !is_multisampled
}

fn list_variations(experiment: &Experiment, may_change_parameters: bool) -> Vec<Variation> {
    let parameters = list_parameters(experiment);
    let mut thresholds = list_thresholds(&experiment.module);
    thresholds.sort_by(|a, b| b.total_cmp(a));
    thresholds.truncate(4 * MAX_THRESHOLDS);
    thresholds.extend(parameters.iter().map(|parameter| parameter.3.abs()));
    let mut ranges = Vec::new();
    for threshold in thresholds.into_iter().filter(|threshold| threshold.is_normal()) {
        // A rare and a frequent excess: a loop that leaves at the first one runs long only with the rare one.
        let pair =
            [([0.0, 1.05 * threshold + threshold.min(1.0)], false), ([-2.0 * threshold, 2.0 * threshold], false)];
        if !ranges.contains(&pair[0]) && ranges.len() < 2 * MAX_THRESHOLDS {
            ranges.extend(pair);
        }
    }
    ranges.extend([([0.0, 2.0], true), ([-16.0, 16.0], true), ([0.0, 256.0], false), ([0.0, u32::MAX.into()], false)]);
    let data_indices: Vec<usize> = (0..experiment.launch.resources.len())
        .filter(|&index| holds_data(&experiment.launch.resources[index]))
        .collect();
    let targets =
        std::iter::once(None).chain(data_indices.iter().copied().map(Some).filter(|_| data_indices.len() > 1));
    let mut variations: Vec<Variation> = targets
        .flat_map(|resource_index| {
            ranges.iter().map(move |&(range, is_whole)| Variation::Data { resource_index, range, is_whole })
        })
        .collect();
    let modes = parameters.into_iter().filter(|parameter| may_change_parameters && parameter.3.abs() <= MAX_MODE_VALUE);
    let mode_variations =
        modes.take(MAX_PARAMETER_NUMBERS as usize / 8).flat_map(|(resource_index, offset, number, old)| {
            let values = if number.is_integer() { [f64::from(old == 0.0), old + 1.0] } else { [0.0, -old - 1.0] };
            values.map(|value| Variation::Parameter { resource_index, offset, number, value })
        });
    variations.splice(ranges.len()..ranges.len(), mode_variations);
    variations
}

fn fill_with_random(
    resource: &Resource,
    bytes: &mut [u8],
    [low, high]: [f64; 2],
    is_whole: bool,
    random: &mut fastrand::Rng,
) {
    let rows = resource.rows();
    for row in 0..(rows.len as usize).min(DATA_PERIOD) {
        rows.element.each(rows.start(row), &mut |offset, number| {
            let [min, max] = number.bounds();
            let (low, high) = (low.max(min), high.min(max + f64::from(number.is_integer())));
            let value = low + random.f64() * (high - low);
            number.write(&mut bytes[offset..], if is_whole || number.is_integer() { value.floor() } else { value });
        });
    }
    for first_row in (DATA_PERIOD..rows.len as usize).step_by(DATA_PERIOD) {
        let end = rows.start(DATA_PERIOD.min(rows.len as usize - first_row));
        bytes.copy_within(rows.start(0)..end, rows.start(first_row));
    }
}

fn apply_variation(base: &Case, variation: Variation) -> Case {
    let (mut experiment, mut random) = (base.experiment.clone(), fastrand::Rng::with_seed(1));
    let change = match variation {
        Variation::Data { resource_index, range, is_whole } => {
            let resources = experiment.launch.resources.iter().zip(&mut experiment.initial).enumerate();
            let mut names = Vec::new();
            for (index, (resource, bytes)) in resources {
                // An output that starts as zeros may be a counter or a queue.
                let is_input = || holds_data(resource) && (!resource.writable || bytes.iter().any(|&byte| byte != 0));
                if resource_index.is_none_or(|only| only == index) && is_input() {
                    fill_with_random(resource, bytes, range, is_whole, &mut random);
                    names.push(format!("`{}`", resource.name));
                }
            }
            format!("{} random in [{}, {})", names.join(", "), range[0] as f32, range[1] as f32)
        }
        Variation::Parameter { resource_index, offset, number, value } => {
            number.write(&mut experiment.initial[resource_index][offset..], value);
            let resource = &experiment.launch.resources[resource_index];
            format!("{}{} = {value}", resource.name, resource.layout.path(offset as u64))
        }
    };
    Case { description: format!("{} with {change}", base.description), experiment }
}

/// Variations of `base` that together take the branches that it does not: at least one, if any is sound.
/// `has_time` ends the search for them.
pub fn derive_data_cases(base: &Case, may_change_parameters: bool, has_time: &dyn Fn() -> bool) -> Vec<Case> {
    let mut covered = measure_features(&base.experiment, SAMPLE_SECONDS).map_or_default(|(features, _)| features);
    let mut sound: Vec<(Variation, FixedBitSet)> = Vec::new();
    for variation in list_variations(&base.experiment, may_change_parameters) {
        if !sound.is_empty() && !has_time() {
            break;
        }
        let case = apply_variation(base, variation);
        if case.experiment.initial != base.experiment.initial {
            sound.extend(measure_features(&case.experiment, SAMPLE_SECONDS).map(|(features, _)| (variation, features)));
        }
    }
    let mut cases = Vec::new();
    while cases.len() < MAX_DATA_CASES {
        // Among equals, the one that does most within a single launch, and then the first.
        let get_gain = |features: &FixedBitSet| (features.difference_count(&covered), features.count_ones(..));
        let best = sound.iter().rev().max_by_key(|(_, features)| get_gain(features));
        let Some((variation, features)) = best.filter(|(_, features)| cases.is_empty() || get_gain(features).0 > 0)
        else {
            break;
        };
        cases.push(apply_variation(base, *variation));
        covered.union_with(features);
    }
    cases
}
