//! The tuner's hardware branch and its validation, on simulated devices.

use std::ops::ControlFlow;
use std::rc::Rc;

use kerf::exec::Experiment;
use kerf::exec::interpreter::Config;
use kerf::ir::Module;
use kerf::tune::{TuneOptions, TuneReport};
use pollster::block_on;

use crate::simulated::{DeviceModel, SimulatedDevice};
use crate::timing::{assert_within_five_percent, list_device_models};
use crate::{experiment, read_regression};

const PRODUCT: &str = "//! workgroups = [2, 2]
//! bind.n = { value = 16 }
//! bind.a = { len = 256 }
//! bind.out = { len = 256 }
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= n || id.y >= n { return; }
  var sum = 0.0;
  for (var k = 0u; k < n; k++) { sum += a[id.y * n + k] * a[k * n + id.x]; }
  out[id.y * n + id.x] = sum;
}";

const MANDELBROT: &str = "//! workgroups = [4, 4]
//! bind.out = { len = 1024 }
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
  let c = vec2f(-0.7463, 0.1102) + vec2f(id.xy) * 0.00013;
  var z = vec2f();
  var count = 0u;
  for (; count < 300u && dot(z, z) < 4.0; count++) { z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c; }
  out[id.y * 32u + id.x] = count;
}";

fn tune_on(experiment: &Experiment, model: DeviceModel, options: TuneOptions) -> kerf::Result<TuneReport> {
    block_on(kerf::tune::tune(experiment, &SimulatedDevice::new(model), &options, &mut |_| ControlFlow::Continue(())))
}

fn create_options(budget: f64) -> TuneOptions {
    TuneOptions { budget, ..TuneOptions::default() }
}

/// 20 µs for the original, and in proportion to its loads for any other version.
fn create_load_cost(experiment: &Experiment) -> Rc<dyn Fn(&Module) -> f64> {
    let experiment = experiment.clone();
    let count_loads = move |module: &Module| {
        let run = experiment.interpret(&experiment.version(module), Config::default(), &mut |_| {});
        run.map_or(1, |(_, trace)| trace.total().loads) as f64
    };
    let original_loads = count_loads(&crate::experiment(PRODUCT).module);
    Rc::new(move |module| 0.005 + 0.015 * count_loads(module) / original_loads)
}

/// Whether `module` has workgroups of another size than the test kernels' 8 by 8.
fn is_rescheduled(module: &Module) -> bool {
    module.entry_points().any(|id| module.workgroup_size(&module[id]) != Some([8, 8, 1]))
}

#[test]
fn the_winner_has_the_true_speed_up_on_every_device() {
    let experiment = experiment(PRODUCT);
    let get_wave_ms = create_load_cost(&experiment);
    for (name, model, can_resolve) in list_device_models() {
        let budget = if model.latency_ms > 10.0 || model.polling_ms.is_some() { 12.0 } else { 1.5 };
        let report =
            tune_on(&experiment, DeviceModel { get_wave_ms: get_wave_ms.clone(), ..model }, create_options(budget))
                .unwrap();
        let (context, timing) = (format!("{name}: {}", report.verdict), report.timing.unwrap());
        assert_eq!(report.verdict.contains("inconclusive"), !timing.conclusive, "{context}");
        assert!(!can_resolve || timing.conclusive && report.winner.is_some(), "{context}");
        let true_speedup = get_wave_ms(&experiment.module) / get_wave_ms(&kerf::wgsl::read(&report.code).unwrap());
        assert_eq!(report.winner.is_some(), true_speedup > 1.0, "{context}");
        if timing.conclusive && report.winner.is_some() {
            assert_within_five_percent(timing.speedup, true_speedup, &context);
        }
    }
}

#[test]
fn a_miscompile_that_only_other_data_shows_is_rejected() {
    let experiment = experiment(&read_regression("verdicts/tune_other_data.wgsl").replace("[16, 16]", "[4, 4]"));
    let has_large_input =
        |before: &[Vec<u8>]| before[0].as_chunks().0.iter().any(|&word| u32::from_le_bytes(word) > 2000);
    let model = DeviceModel {
        get_wave_ms: Rc::new(|module| if is_rescheduled(module) { 0.01 } else { 0.02 }),
        corrupt: Rc::new(move |module, before, after| {
            after[1][0] ^= u8::from(is_rescheduled(module) && has_large_input(before))
        }),
        ..DeviceModel::default()
    };
    for fixed_launch in [false, true] {
        let report = tune_on(&experiment, model.clone(), TuneOptions { fixed_launch, ..create_options(2.0) }).unwrap();
        assert!(!is_rescheduled(&kerf::wgsl::read(&report.code).unwrap()), "{}", report.verdict);
        let rejection =
            report.trials.iter().find_map(|trial| trial.rejected.clone().filter(|reason| reason.contains("o[0]")));
        assert!(rejection.unwrap().starts_with("on the header's launch with `a` random in ["));
    }
}

#[test]
fn a_miscompile_that_only_other_sizes_show_is_rejected() {
    let experiment = experiment(
        &PRODUCT.replace("value = 16", "value = 24").replace("[2, 2]", "[3, 3]").replace("len = 256", "len = 576"),
    );
    let model = DeviceModel {
        get_wave_ms: Rc::new(|module| if is_rescheduled(module) { 0.01 } else { 0.02 }),
        corrupt: Rc::new(|module, before, after| after[2][3] ^= u8::from(is_rescheduled(module) && before[0][0] != 24)),
        ..DeviceModel::default()
    };
    let report = tune_on(&experiment, model, create_options(2.0)).unwrap();
    assert!(!is_rescheduled(&kerf::wgsl::read(&report.code).unwrap()), "{}", report.verdict);
    assert!(
        report
            .trials
            .iter()
            .any(|trial| trial.rejected.as_ref().is_some_and(|reason| reason.starts_with("on a smaller launch")))
    );
}

#[test]
fn legal_rounding_neither_blames_a_pass_nor_rejects_every_schedule() {
    let experiment = experiment(MANDELBROT);
    let original = experiment.module.fingerprint();
    let model = DeviceModel {
        get_wave_ms: Rc::new(|module| if is_rescheduled(module) { 0.01 } else { 0.02 }),
        rounds_differently: Rc::new(move |module| module.fingerprint() != original),
        ..DeviceModel::default()
    };
    let report = crate::check_on_model(&experiment, model.clone(), "O2");
    assert!(
        report.verdict.starts_with("Same results, but this device rounds floats differently"),
        "{}",
        report.verdict
    );
    assert!(report.passed && report.blame.is_none() && report.timing.is_some());
    let report = tune_on(&experiment, model, create_options(1.0)).unwrap();
    assert!(report.verdict.starts_with("Same results, 2.0"), "{}", report.verdict);
    assert!(report.notes.iter().any(|note| note.contains("round floats differently")), "{:?}", report.notes);
}

#[test]
fn a_search_that_times_nothing_says_so() {
    let experiment = experiment(PRODUCT);
    let original = experiment.module.fingerprint();
    let corrupt = Rc::new(move |module: &Module, _: &_, after: &mut Vec<Vec<u8>>| {
        after[2][3] ^= u8::from(module.fingerprint() != original)
    });
    let report = tune_on(&experiment, DeviceModel { corrupt, ..DeviceModel::default() }, create_options(1.0)).unwrap();
    assert!(report.verdict.starts_with("No schedule was timed"), "{}", report.verdict);
    assert_eq!(report.code, PRODUCT);
}

#[test]
fn checked_tuning_returns_checked_code_without_a_winner() {
    for source in [
        read_regression("verdicts/tune_checked.wgsl"),
        read_regression("verdicts/tune_checked.wgsl").replace("a[a[id.x]]", "a[a[id.x] * 99u]"),
    ] {
        let report =
            tune_on(&experiment(&source), DeviceModel::default(), TuneOptions { checked: true, ..create_options(1.0) })
                .unwrap();
        assert!(report.winner.is_none() && report.code.contains("arrayLength(&a)"), "{}", report.code);
        assert_eq!(
            report.code,
            kerf::optimize(&source, &kerf::Options { checked: true, ..kerf::Options::with_passes(&report.passes) })
                .unwrap()
                .wgsl()
        );
    }
}

#[test]
fn tuning_refuses_only_launches_that_prove_nothing() {
    let tune_regression = |name: &str| {
        let mut experiment = experiment(&read_regression(&format!("verdicts/{name}.wgsl")));
        experiment.limits.max_seconds = 0.5;
        tune_on(&experiment, DeviceModel::default(), create_options(0.5)).map(|report| report.verdict)
    };
    assert_eq!(
        tune_regression("output_already_correct").unwrap(),
        "No schedule was faster beyond noise, so the original stays"
    );
    for (name, expected) in [("race", "data race"), ("all_nan", "4 are NaN"), ("endless_loop", "endless")] {
        assert!(tune_regression(name).unwrap_err().message.contains(expected), "{name}");
    }
}
