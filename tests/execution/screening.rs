//! Launches that are too large to interpret completely, and those that must not reach a device.

use std::rc::Rc;

use kerf::exec::interpreter::{Config, Selection};
use kerf::exec::{Device, Experiment, Optimization, Outcome, Player, Probe, Report};
use pollster::block_on;

use crate::simulated::{DeviceModel, SimulatedDevice};
use crate::{check_on_model, experiment, gpu, kernel, read_regression, sources};

/// 65,536 invocations that are too slow to interpret them all: `body` follows a loop that leaves `x`.
fn create_large_source(header: &str, declarations: &str, body: &str) -> String {
    format!(
        "//! bind.out.len = 65536\n{header}
@group(0) @binding(0) var<storage, read_write> out: array<u32>; {declarations}
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
  var x = id.x;
  for (var i = 0u; i < 4000u; i++) {{ x = x / 3u + x % 7u * i; }}
  {body}
}}"
    )
}

fn create_large_experiment(body: &str) -> Experiment {
    experiment(&create_large_source("//! workgroups = [1024]", "", body))
}

fn check_by_default(experiment: &Experiment, passes: &str) -> kerf::Result<Report> {
    block_on(experiment.check(&kerf::Options::with_passes(passes), &Device::Both(gpu()), &mut |_| {}))
}

#[test]
fn a_sampled_verdict_says_what_was_not_covered() {
    // The coarsened version divides the work differently, so the two samples differ.
    for passes in ["O2", "coarsen(x=4,merge=true)"] {
        let report = check_by_default(&create_large_experiment("out[id.x] = x;"), passes).unwrap();
        let checked = report.coverage.checked_workgroups;
        assert!(report.passed && (4.0..1024.0).contains(&checked) && report.original_counts.is_none());
        assert_eq!(
            report.verdict,
            format!(
                "Same results, but races and out-of-bounds accesses were checked in only {checked} of 1024 workgroups"
            )
        );
    }
}

#[test]
fn the_sample_has_the_first_the_last_and_adjacent_workgroups() {
    for (body, expected) in [
        ("out[id.x - 1u] = x;", "invocation 0 of workgroup 0 writes index 4294967295"),
        ("out[id.x + 1u] = x;", "invocation 63 of workgroup 1023 writes index 65536"),
        ("out[id.x - u32(id.x % 64u == 0u && id.x > 640u && id.x < 64000u)] = x;", "data race"),
    ] {
        let report = check_by_default(&create_large_experiment(body), "O2").unwrap();
        assert!(report.outcome == Outcome::Undefined && report.verdict.contains(expected), "{}", report.verdict);
    }
}

#[test]
fn sampling_order_visits_every_workgroup_once() {
    for grid in ["[1]", "[2]", "[16]", "[3, 5]", "[4, 2, 2]", "[1, 1, 7]"] {
        let source = kernel(grid, "", 1, "out[id.x + size.x * (id.y + size.y * id.z)] += 1u;")
            .replace("id: vec3u)", "id: vec3u, @builtin(num_workgroups) size: vec3u)");
        let experiment = experiment(&source);
        let [by_index, sampled] = [Selection::All, Selection::Budget(100.0)].map(|selection| {
            experiment
                .interpret(&experiment.original(), Config { selection, ..Config::default() }, &mut |_| {})
                .unwrap()
                .0
        });
        assert!(by_index == sampled && by_index != experiment.initial, "{grid}");
    }
}

#[test]
fn a_later_dispatch_is_sampled_on_the_results_of_the_whole_earlier_one() {
    let steps = "//! bind.moved.len = 65536\n//! [[step]]\n//! kernel = \"main\"\n//! workgroups = [1024]\n\
                 //! [[step]]\n//! kernel = \"scatter\"\n//! workgroups = [1024]";
    let scatter = "@group(0) @binding(1) var<storage, read_write> moved: array<u32>;
        @compute @workgroup_size(64) fn scatter(@builtin(global_invocation_id) id: vec3u) { moved[out[id.x]] = id.x; }";
    let check = |body| check_by_default(&experiment(&create_large_source(steps, scatter, body)), "O2").unwrap();
    // Indices that the first dispatch's sample alone had written would mostly be zeros, and race.
    assert_eq!(check("out[id.x] = 65535u - id.x + u32(x == 0xffffffffu);").outcome, Outcome::Same);
    assert_eq!(check("out[id.x] = id.x / 2u + u32(x == 0xffffffffu);").outcome, Outcome::Undefined);
}

#[test]
fn a_miscompile_in_a_sampled_launch_is_blamed_on_its_pass() {
    let experiment = create_large_experiment("out[id.x] = x | 1u;");
    let report =
        crate::verdicts::check_miscompiled(&experiment, &Device::Both(gpu()), kerf::ir::Op::Or, kerf::ir::Op::Xor);
    assert_eq!((report.outcome, report.blame.as_deref()), (Outcome::Different, Some("swap")), "{}", report.verdict);
}

#[test]
fn an_endless_loop_never_reaches_the_device() {
    let mut experiment = experiment(&read_regression("verdicts/endless_loop.wgsl"));
    experiment.limits.max_seconds = 0.3;
    let device = SimulatedDevice::new(DeviceModel::default());
    let optimization = Optimization { module: &experiment.module, steps: &[], fast_math: false };
    for use_interpreter in [false, true] {
        let run = block_on(experiment.run_on(&device, use_interpreter, &mut |_| {}));
        let check = block_on(experiment.compare_on(optimization, &device, use_interpreter, &mut |_| {}));
        assert!(
            [run, check].iter().all(|result| result.as_ref().is_err_and(|error| error.message.contains("endless")))
        );
    }
    assert_eq!(device.0.max_submission_ms.get(), 0.0);
    let player = block_on(Player::new(&Device::Both(gpu()), &experiment, &experiment.original()));
    assert!(player.is_err_and(|error| error.message.contains("endless")));
}

/// A launch whose sample is small, and in which one invocation outside it runs `rare_statement`.
fn run_with_rare_statement(rare_statement: &str) -> (String, kerf::Result<Report>) {
    let source = create_large_source(
        "//! workgroups = [1024]",
        "",
        &format!("if id.x == 30000u {{\n{rare_statement}\n}}\nout[id.x] = x;"),
    )
    .replace("4000u", "1000u");
    let device = SimulatedDevice::new(DeviceModel::default());
    let mut experiment = experiment(&source);
    experiment.limits.max_seconds = 2.0;
    (source, block_on(experiment.run_on(&device, false, &mut |_| {})))
}

#[test]
fn an_endless_loop_outside_the_sample_is_ended_by_the_probe() {
    let (source, result) = run_with_rare_statement("loop { x += 2u; if x == x + 1u { break; } }");
    let error = result.unwrap_err();
    assert!(error.message.contains("a trial run on the device had to end it"), "{error}");
    assert!(source[error.span().unwrap().range()].starts_with("loop"));
}

#[test]
fn a_long_loop_outside_the_sample_still_runs() {
    let report = run_with_rare_statement("x = 0u; for (var j = 0u; j < 40000u; j++) { x++; }").1.unwrap();
    assert_eq!(report.original[0][4 * 30000..][..4], 40000u32.to_le_bytes());
}

#[test]
fn a_launch_that_becomes_endless_during_play_is_refused() {
    let mut experiment = experiment(&kernel("[1]", "", 1, "out[0]++; while out[0] == 3u { out[1]++; }"));
    experiment.limits.max_seconds = 1.0;
    let mut player = block_on(Player::new(&Device::Both(gpu()), &experiment, &experiment.original())).unwrap();
    assert_eq!([(); 2].map(|()| block_on(player.advance()).unwrap()[0][0]), [1, 2]);
    assert!(block_on(player.advance()).unwrap_err().message.contains("endless"));
}

#[test]
fn a_far_too_long_launch_is_refused_after_short_submissions() {
    for header in ["[4096, 1024]", "[1024]\n//! repeat = 100000", "[65535, 65535]"] {
        let source =
            create_large_source(&format!("//! workgroups = {header}"), "", "if x == 0xffffffffu { out[0] = x; }");
        let device = SimulatedDevice::new(DeviceModel { get_wave_ms: Rc::new(|_| 5.0), ..DeviceModel::default() });
        let mut experiment = experiment(&source);
        experiment.limits.max_seconds = 10.0;
        let error = block_on(experiment.run_on(&device, true, &mut |_| {})).unwrap_err();
        assert!(error.message.starts_with("this launch would take the device at least"), "{header}: {error}");
        assert!(device.0.max_submission_ms.get() < 1000.0 && device.0.launch_count.get() == 0, "{header}");
    }
}

#[test]
fn a_probe_gives_the_results_of_its_program() {
    for (path, source) in sources("tests/traps") {
        let experiment = experiment(&source);
        let probe = Probe::new(&experiment.original(), &experiment.launch, Some(1 << 20)).unwrap();
        let text = kerf::wgsl::write(probe.get_program().module).text;
        let module =
            kerf::Language::Wgsl.read(&text).unwrap_or_else(|error| panic!("{}", error.render("probe", &text)));
        let probed = experiment.with_launch(probe.launch.clone(), probe.extend_contents(experiment.initial.clone()));
        let mut actual = probed.interpret(&probed.version(&module), Config::default(), &mut |_| {}).unwrap().0;
        assert_eq!(probe.take_exhausted_loop(&mut actual), None);
        assert!(
            actual == experiment.interpret(&experiment.original(), Config::default(), &mut |_| {}).unwrap().0,
            "{}",
            path.display()
        );
    }
}

#[test]
fn a_workgroup_that_waits_for_the_one_before_is_not_called_endless() {
    let turn = "@group(0) @binding(1) var<storage, read_write> turn: atomic<u32>;";
    let body = "while atomicLoad(&turn) != gid {} out[gid] = gid; atomicAdd(&turn, 1u);";
    let report = check_on_model(&experiment(&kernel("[16]", turn, 1, body)), DeviceModel::default(), "O2");
    assert_eq!(report.verdict, "Same results");
}
