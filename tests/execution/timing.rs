//! Measurement on simulated devices: each gives the true ratio within 5%, or says that it is inconclusive.

use std::rc::Rc;

use kerf::exec::{Backend, Clock, Optimization, Timing, compile, estimate_overrun_ms};
use pollster::block_on;

use crate::simulated::{DeviceModel, SimulatedDevice, Timestamps};
use crate::{experiment, kernel};

const DAWN_TIMESTAMPS: Timestamps = Timestamps::Step(65_536);

/// Each model, and whether its clocks can resolve a short kernel.
pub fn list_device_models() -> Vec<(&'static str, DeviceModel, bool)> {
    let base = DeviceModel::default;
    let polling = || DeviceModel { polling_ms: Some(100.0), ..base() };
    vec![
        ("exact timestamps", base(), true),
        ("65 µs steps", DeviceModel { timestamps: DAWN_TIMESTAMPS, latency_ms: 2.0, ..base() }, true),
        ("zero timestamps", DeviceModel { timestamps: Timestamps::Zero, ..base() }, true),
        ("no timestamps", DeviceModel { timestamps: Timestamps::Absent, latency_ms: 1.0, ..base() }, false),
        ("timestamps in ticks", DeviceModel { timestamps: Timestamps::WrongUnit(42), ..base() }, true),
        ("intermittent timestamps", DeviceModel { timestamps: Timestamps::Intermittent, ..base() }, true),
        ("100 ms latency", DeviceModel { latency_ms: 100.0, timestamps: DAWN_TIMESTAMPS, ..base() }, true),
        ("100 ms polling", polling(), true),
        ("polling with zero timestamps", DeviceModel { timestamps: Timestamps::Zero, ..polling() }, false),
        (
            "latency without timestamps",
            DeviceModel { timestamps: Timestamps::Absent, latency_ms: 100.0, ..base() },
            false,
        ),
        ("slow drift", DeviceModel { get_slowdown: |seconds| 1.0 + 0.3 * (seconds / 2.0).sin(), ..base() }, true),
        ("fast drift", DeviceModel { get_slowdown: |seconds| 1.0 + 0.5 * (seconds * 40.0).sin(), ..base() }, false),
        (
            "a rising clock",
            DeviceModel { get_slowdown: |seconds| 1.0 + 4.0 * (-8.0 * (seconds - 1.0)).exp(), ..base() },
            false,
        ),
        ("heavy noise", DeviceModel { noise: 0.6, ..base() }, false),
    ]
}

pub fn assert_within_five_percent(actual: f64, expected: f64, context: &str) {
    assert!((actual / expected - 1.0).abs() <= 0.05, "{context}: {actual} is not within 5% of {expected}");
}

/// Checks a kernel that takes `original_ms` against a version that takes `optimized_ms`.
fn measure_pair(body: &str, model: DeviceModel, [original_ms, optimized_ms]: [f64; 2]) -> Timing {
    let experiment = experiment(&kernel("[1]", "", 4, body));
    let optimized = kerf::wgsl::read(&kernel("[1]", "", 4, &body.replace("gid * 2u", "gid + gid"))).unwrap();
    let fingerprint = optimized.fingerprint();
    let get_wave_ms = Rc::new(
        move |module: &kerf::ir::Module| if module.fingerprint() == fingerprint { optimized_ms } else { original_ms },
    );
    let device = SimulatedDevice::new(DeviceModel { get_wave_ms, ..model });
    let optimization = Optimization { module: &optimized, steps: &[], fast_math: false };
    block_on(experiment.compare_on(optimization, &device, true, &mut |_| {})).unwrap().timing.unwrap()
}

#[test]
fn every_device_gives_the_true_ratio_or_is_inconclusive() {
    for (name, model, can_resolve) in list_device_models() {
        for body in ["out[gid] = gid * 2u;", "out[gid] += gid * 2u;"] {
            for times @ [original_ms, optimized_ms] in
                [[0.02, 0.02], [0.02, 0.013], [0.02, 0.03], [0.9, 0.02], [130.0, 70.0]]
            {
                let timing = measure_pair(body, model.clone(), times);
                let (context, ratio) =
                    (format!("{name}, `{body}`, {times:?}: {}", timing.summary), original_ms / optimized_ms);
                assert_eq!(timing.summary.contains("inconclusive"), !timing.conclusive, "{context}");
                assert!(timing.conclusive || !can_resolve, "{context}");
                if timing.conclusive {
                    assert_within_five_percent(timing.speedup, ratio, &context);
                }
                if timing.measurable {
                    assert!(ratio != 1.0 && (timing.speedup > 1.0) == (ratio > 1.0), "{context}");
                }
                if can_resolve && !name.contains("drift") {
                    assert_within_five_percent(timing.original_ms, original_ms, &context);
                }
            }
        }
    }
}

#[test]
fn latency_is_never_reported_as_kernel_time() {
    let model = DeviceModel { polling_ms: Some(100.0), timestamps: Timestamps::Zero, ..DeviceModel::default() };
    let timing = measure_pair("out[gid] = gid * 2u;", model, [0.002, 0.001]);
    assert_eq!((timing.clock, &timing.summary[..]), (Clock::Wall, "inconclusive: too short for this device's clock"));
    assert!(timing.original_ms < 0.01, "{}", timing.original_ms);
}

#[test]
fn summaries_name_the_ratio_or_the_interval() {
    let summarize = |model, times| measure_pair("out[gid] = gid * 2u;", model, times).summary;
    let exact = || DeviceModel { noise: 0.0, ..DeviceModel::default() };
    assert_eq!(summarize(exact(), [1.0, 0.5]), "2.00x faster");
    assert_eq!(summarize(exact(), [1.0, 1.1]), "1.10x slower");
    assert_eq!(summarize(exact(), [1.0, 0.99]), "no measurable difference");
    let noisy = || DeviceModel { noise: 0.6, ..DeviceModel::default() };
    assert!(summarize(noisy(), [100.0, 100.0]).starts_with("inconclusive: between 0."));
    assert!(summarize(noisy(), [900.0, 100.0]).ends_with("x faster (the exact ratio is inconclusive)"));
}

/// The estimate if the dispatch would exceed one second, and the longest submission that finding out took.
fn estimate_with_limit_of_one_second(model: &DeviceModel, wave_ms: f64, workgroups: &str) -> (Option<f64>, f64) {
    let experiment = experiment(&kernel(workgroups, "", 1, "out[0] = 1u;"));
    let device = SimulatedDevice::new(DeviceModel { get_wave_ms: Rc::new(move |_| wave_ms), ..model.clone() });
    let estimate = block_on(async {
        let session = device.open_session(&experiment.launch, &experiment.initial, 10.0).await?;
        estimate_overrun_ms(&session, &compile(&device, &experiment.original(), &experiment.launch).await?, 1000.0)
            .await
    });
    (estimate.unwrap(), device.0.max_submission_ms.get())
}

#[test]
fn the_timeout_estimate_allows_for_parallel_workgroups() {
    for (name, model, _) in
        list_device_models().into_iter().filter(|(_, model, _)| model.noise < 0.1 && (model.get_slowdown)(1.1) == 1.0)
    {
        // One wave of 600 ms; two of 400 ms; 505 of 1.5 ms.
        for (wave_ms, workgroups) in [(600.0, "[130]"), (400.0, "[16, 16]"), (1.5, "[256, 256]")] {
            assert_eq!(estimate_with_limit_of_one_second(&model, wave_ms, workgroups).0, None, "{name}, {workgroups}");
        }
        for (wave_ms, workgroups, true_ms) in
            [(600.0, "[1024]", 4800.0), (20.0, "[256, 256]", 10_100.0), (1.0, "[1024, 1024]", 8066.0)]
        {
            let (estimate_ms, max_submission_ms) = estimate_with_limit_of_one_second(&model, wave_ms, workgroups);
            assert!(
                estimate_ms.is_some_and(|ms| ms > 1000.0 && ms < 1.05 * true_ms),
                "{name}, {workgroups}: {estimate_ms:?}"
            );
            assert!(max_submission_ms < 2500.0, "{name}, {workgroups}: {max_submission_ms}");
        }
    }
}
