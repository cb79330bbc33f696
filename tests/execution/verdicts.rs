//! What a check concludes, and what it blames.

use std::rc::Rc;

use kerf::Options;
use kerf::analysis::Preserved;
use kerf::exec::{Backend, Device, Experiment, Optimization, Outcome, Report, Session, compile_within};
use kerf::ir::Op;
use kerf::pipeline::{Action, Context, PassManager, Settings};
use pollster::block_on;

use crate::simulated::DeviceModel;
use crate::{check_on_cpu, check_on_model, experiment, gpu, kernel, read_regression};

/// Checks `experiment` under `ssa,fold,swap,dce`, where `swap` turns each `from` into `to`.
pub fn check_miscompiled(experiment: &Experiment, device: &Device, from: Op, to: Op) -> Report {
    let mut manager = PassManager::new(kerf::passes::registry());
    let swap = Action::function(move |module, id, _| {
        module[id].insts.iter_mut().filter(|inst| inst.op == from).for_each(|inst| inst.op = to);
        Preserved::Nothing
    });
    manager.add("ssa,fold").unwrap();
    manager.add_pass("swap", swap);
    manager.add("dce").unwrap();
    let mut module = experiment.module.clone();
    let steps = manager.run(&mut module, &mut Context::new(Settings { trace: true, ..Settings::default() })).unwrap();
    block_on(experiment.compare(Optimization { module: &module, steps: &steps, fast_math: false }, device, &mut |_| {}))
        .unwrap()
}

fn devices() -> [Device; 3] {
    [Device::CPU, Device::Gpu(gpu()), Device::Both(gpu())]
}

#[test]
fn a_miscompile_is_blamed_on_its_pass_and_first_element() {
    for device in devices() {
        let report = check_miscompiled(
            &experiment(&kernel("[1]", "", 4, "var x = 2u; x *= 1u; out[gid] = gid | x;")),
            &device,
            Op::Or,
            Op::Xor,
        );
        assert_eq!(
            report.verdict,
            "Different results: out[2] is 2 in the original and 0 once optimized (2 numbers of `out` differ). The first step to blame is `swap`"
        );
        assert!(!report.passed && report.timing.is_none());
    }
}

#[test]
fn a_race_that_a_pass_brings_in_is_blamed_on_it() {
    let body = "tile[lid] = lid; workgroupBarrier(); out[gid] = tile[3u - lid];";
    let source = kernel("[1]", "var<workgroup> tile: array<u32, 4>;", 4, body);
    let report = check_miscompiled(&experiment(&source), &Device::CPU, Op::WorkgroupBarrier, Op::StorageBarrier);
    assert_eq!((report.outcome, report.blame.as_deref()), (Outcome::Different, Some("swap")));
    assert!(report.verdict.contains("race"), "{}", report.verdict);
}

#[test]
fn the_order_of_atomics_is_not_called_a_miscompile() {
    let source = kernel(
        "[2]",
        "@group(0) @binding(1) var<storage, read_write> next: atomic<u32>;",
        4,
        "out[atomicAdd(&next, 1u)] = gid | 2u;",
    );
    let report = check_on_cpu(&source, "O2");
    assert!(report.passed && report.verdict.contains("depends on scheduling"), "{}", report.verdict);
    for device in devices() {
        let report = check_miscompiled(&experiment(&source), &device, Op::Or, Op::Xor);
        assert_eq!((report.outcome, report.blame), (Outcome::Scheduling, None), "{}", report.verdict);
    }
}

#[test]
fn a_difference_on_the_device_is_traced_to_a_race_in_the_original() {
    let report = check_miscompiled(
        &experiment(&kernel("[1]", "", 4, "out[0] = gid | 7u;")),
        &Device::Gpu(gpu()),
        Op::Or,
        Op::And,
    );
    assert_eq!(report.outcome, Outcome::Undefined, "{}", report.verdict);
}

#[test]
fn a_run_that_writes_nothing_says_so() {
    let report = check_on_cpu(&kernel("[1]", "", 4, "if gid > 9u { out[gid] = 1u; }"), "O2");
    assert_eq!(report.verdict, "Same results, but the kernel wrote nothing: every buffer is unchanged");
}

#[test]
fn an_unmet_expectation_fails_even_when_the_versions_agree() {
    let report = check_on_cpu(&kernel("[1]\n//! bind.out.expect = [0, 1, 5]", "", 4, "out[gid] = gid;"), "O2");
    assert_eq!(report.verdict, "Unexpected result: the kernel gives out[2] = 2, but the header expects 5");
    assert!(!report.passed);
}

#[test]
fn the_device_gives_as_many_samples_of_one_version_as_of_the_other() {
    let body = "var x = gid; for (var i = 0u; i < 20000u; i++) { x = x * x + i; } out[gid] = x;";
    for body in [body, "out[gid] += gid;"] {
        let report = check_source(&kernel("[1]", "", 16, body), &Device::Both(gpu()), "O2");
        let timing = report.timing.unwrap();
        assert!(timing.original.len() >= 3 && timing.original.len() == timing.optimized.len());
        assert!(timing.original.iter().chain(&timing.optimized).all(|&sample| sample > 0.0));
        assert!(report.verdict == "Same results" && report.optimized_counts.is_some());
    }
}

#[test]
fn a_slow_compilation_is_given_up_and_the_device_goes_on() {
    let experiment = experiment(&kernel("[1]", "", 16, &"out[gid] = out[gid] * 3u + 1u;".repeat(20)));
    let compile = |max_seconds| {
        block_on(compile_within(&gpu(), &experiment.original(), &experiment.launch, max_seconds)).unwrap()
    };
    assert!(compile(0.0).is_none());
    let session = block_on(gpu().open_session(&experiment.launch, &experiment.initial, 120.0)).unwrap();
    let results = block_on(session.run(&compile(600.0).unwrap())).unwrap();
    assert_eq!(results[experiment.launch.position("out").unwrap()][..4], (3u32.pow(20) / 2).to_le_bytes());
}

fn check_source(source: &str, device: &Device, passes: &str) -> Report {
    block_on(experiment(source).check(&Options::with_passes(passes), device, &mut |_| {})).unwrap()
}

fn check_regression(name: &str, device: &Device, passes: &str) -> Report {
    check_source(&read_regression(&format!("verdicts/{name}.wgsl")), device, passes)
}

#[test]
fn a_race_fails_by_default_and_a_gpu_alone_admits_not_looking() {
    assert_eq!(check_regression("race", &Device::Both(gpu()), "O2").outcome, Outcome::Undefined);
    let report = check_source(&kernel("[1]", "", 4, "out[gid] = 1u;"), &Device::Gpu(gpu()), "O2");
    assert_eq!(report.verdict, "Same results, but races and out-of-bounds accesses were not checked");
}

#[test]
fn outputs_that_are_all_nan_fail_and_name_the_line() {
    let source = read_regression("verdicts/all_nan.wgsl");
    let expected = "No finite result: of the 4 values written, 4 are NaN (line 6 first produced a NaN or an infinity)";
    for device in devices() {
        assert_eq!(check_source(&source, &device, "O2").verdict, expected);
        assert!(!block_on(experiment(&source).run(&device, &mut |_| {})).unwrap().passed);
    }
    let check_with_header = |line: &str| check_on_cpu(&format!("{source}//! {line}\n"), "O2");
    assert_eq!(check_with_header("bind.y.len = 100").verdict, expected, "untouched zeros are no results");
    assert!(check_with_header("bind.y = { len = 4, expect = [nan, nan] }").passed);
}

#[test]
fn some_non_finite_outputs_are_counted() {
    let floats = "@group(0) @binding(1) var<storage, read_write> y: array<f32>;";
    let source =
        kernel("[1]", floats, 4, "let x = f32(gid);\nlet ratio = x / (x - 1.0);\ny[gid] = ratio * f32(gid != 3u);");
    let report = check_on_cpu(&source, "O2");
    assert_eq!(
        report.verdict,
        "Same results, but of the 4 values written, 1 is infinite (line 6 first produced a NaN or an infinity)"
    );
}

#[test]
fn the_tolerance_scales_with_the_bindings_largest_value() {
    let holds = |expected: &str, actual: &str| {
        let source = kernel(
            &format!("[1]\n//! bind.y = {{ value = {actual}, expect = {expected} }}"),
            "@group(0) @binding(1) var<storage, read_write> y: array<f32>;",
            1,
            "out[0] = 1u;",
        );
        check_on_cpu(&source, "O0").passed
    };
    assert!(
        !holds("[2e-5]", "[-5e-5]") && holds("[2e-5, 0]", "[2.0001e-5, 1e-9]") && !holds("[2e-5, 0]", "[2e-5, 1e-8]")
    );
    assert!(
        holds("[0, 0]", "[9e-5, 0]") && holds("[1000, 0]", "[1000.09, 9e-5]") && !holds("[1000, 0]", "[1000, 2e-4]")
    );
    assert!(!holds("[inf, 2e-5]", "[inf, 4e-5]"));
    assert_eq!(check_regression("small_values", &Device::Both(gpu()), "O2").outcome, Outcome::Unexpected);
}

#[test]
fn versions_must_agree_exactly_in_the_interpreter_unless_fast_math() {
    let create_source = |sum| {
        kernel(
            "[1]",
            "@group(0) @binding(1) var<storage, read_write> y: array<f32>;",
            4,
            &format!("let x = f32(gid) * 0.1; y[gid] = {sum};"),
        )
    };
    let (experiment, module) =
        (experiment(&create_source("x * 0.3 + x * 0.6")), &kerf::wgsl::read(&create_source("x * 0.9")).unwrap());
    for device in [Device::CPU, Device::Both(gpu())] {
        let outcomes = [false, true].map(|fast_math| {
            block_on(experiment.compare(Optimization { module, steps: &[], fast_math }, &device, &mut |_| {}))
                .unwrap()
                .outcome
        });
        assert_eq!(outcomes, [Outcome::Different, Outcome::Same]);
    }
}

#[test]
fn a_miscompile_by_the_driver_blames_no_pass_and_is_not_called_rounding() {
    let floats = "@group(0) @binding(1) var<storage, read_write> y: array<f32>;";
    for (body, mentions_floats) in
        [("var x = 3u; out[gid] = gid * x;", false), ("var x = 0.3; out[gid] = 0u; y[gid] = f32(gid) * x + 0.1;", true)]
    {
        let experiment = experiment(&kernel("[1]", floats, 4, body));
        let original = experiment.module.fingerprint();
        let corrupt = Rc::new(move |module: &kerf::ir::Module, _: &_, after: &mut Vec<Vec<u8>>| {
            after.last_mut().unwrap()[6] ^= 0x40 * u8::from(module.fingerprint() != original);
        });
        let report = check_on_model(&experiment, DeviceModel { corrupt, ..DeviceModel::default() }, "O2");
        assert!(
            report.verdict.ends_with("the device's compiler is at fault") && !report.passed && report.blame.is_none(),
            "{}",
            report.verdict
        );
        assert_eq!(report.notes.iter().any(|note| note.contains("floats")), mentions_floats, "{:?}", report.notes);
    }
}

#[test]
fn stores_that_change_nothing_still_count_as_written() {
    for device in [Device::CPU, Device::Both(gpu())] {
        assert_eq!(check_regression("output_already_correct", &device, "O2").verdict, "Same results");
    }
}

#[test]
fn the_order_of_an_atomic_append_blames_no_pass() {
    let source = read_regression("verdicts/atomic_append_order.wgsl");
    let one_invocation_each = source.replace("workgroup_size(8)", "workgroup_size(1)").replace("[1]", "[8]");
    for (source, passes) in
        [(&source, "O2"), (&source, "coarsen(x=2,jam=false)"), (&one_invocation_each, "coarsen(x=2)")]
    {
        for device in [Device::CPU, Device::Both(gpu())] {
            let report = check_source(source, &device, passes);
            assert!(
                report.blame.is_none() && report.verdict.contains("depends on scheduling"),
                "{passes}: {}",
                report.verdict
            );
        }
    }
}

#[test]
fn a_dependence_on_the_subgroup_size_is_reported() {
    let expected =
        "the result depends on the subgroup size: y[0] is 64 with subgroups of 32, and 128 with subgroups of 64";
    assert_eq!(check_regression("subgroup_size_assumed", &Device::CPU, "O2").caveats, [expected]);
    let total = "@group(0) @binding(1) var<storage, read_write> total: atomic<u32>;";
    let body = "let votes = countOneBits(subgroupBallot(gid % 3u == 0u)); if subgroupElect() { atomicAdd(&total, dot(votes, vec4(1u))); }";
    let independent = kernel("[2]\n//! bind.total.expect = 86", total, 128, body)
        .replace("@group(0) @binding(0)", "enable subgroups; @group(0) @binding(0)");
    assert_eq!(check_on_cpu(&independent, "O2").verdict, "Same results");
}

#[test]
fn an_adapter_without_f16_is_replaced_by_the_interpreter() {
    let experiment = experiment(&read_regression("verdicts/f16_without_adapter_support.wgsl"));
    let report =
        check_on_model(&experiment, DeviceModel { missing_extension: Some("f16"), ..DeviceModel::default() }, "O2");
    assert!(report.passed && report.notes[0].ends_with("so this ran on Kerf's CPU interpreter"), "{:?}", report.notes);
}

#[test]
fn a_barrier_in_non_uniform_control_flow_is_rejected() {
    let declarations = "@group(0) @binding(1) var<uniform> n: u32; var<workgroup> w: u32; var<private> p: u32;
        fn sync_if(c: bool) { if c { workgroupBarrier(); } } fn twice(x: u32) -> u32 { return 2u * x; }";
    let is_accepted = |body: &str| match kerf::Language::Wgsl.read(&kernel("[1]", declarations, 4, body)) {
        Err(error) if error.message.contains("uniform control flow") => false,
        result => result.map(|_| true).unwrap(),
    };
    for body in [
        "if n > 0u { workgroupBarrier(); }",
        "if lid == 0u { out[0] = 1u; } workgroupBarrier();",
        "for (var i = lid; i < 9u; i++) { if i == n { break; } } workgroupBarrier();",
        "var x = lid; x = n; if x > 0u { workgroupBarrier(); }",
        "if workgroupUniformLoad(&w) > 0u { return; } storageBarrier();",
        "sync_if(twice(n) > arrayLength(&out)); out[0] = twice(lid);",
    ] {
        assert!(is_accepted(body), "{body}");
    }
    for body in [
        "if lid == 0u { return; } workgroupBarrier();",
        "if w > 0u { workgroupBarrier(); }",
        "if out[0] > 0u { storageBarrier(); }",
        "loop { workgroupBarrier(); if lid == n { break; } }",
        "var x = 0u; for (var i = 0u; i < n; i++) { if x > 0u { workgroupBarrier(); } x = lid; }",
        "var x = 0u; if lid == 0u { x = 1u; } if x == 0u { workgroupBarrier(); }",
        "sync_if(twice(lid) > 0u);",
        "if lid == 0u { sync_if(true); }",
    ] {
        assert!(!is_accepted(body), "{body}");
    }
    assert!(kerf::optimize(&read_regression("verdicts/nonuniform_barrier.wgsl"), &Options::default()).is_err());
}
