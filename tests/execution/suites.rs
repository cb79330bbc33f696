//! Whole folders of kernels, on the interpreter and on the device, at each level.

use kerf::exec::interpreter::Config;
use kerf::exec::{Backend, Device, Experiment, Outcome, Player, Program, Session, compile};
use kerf::launch::{Contents, Precision};
use kerf::{Language, Options};
use pollster::block_on;

use crate::{LEVELS, check_on_cpu, experiment, gpu, kernel, sources};

/// Runs the original and each level by `run`, and compares them with the header and with `reference`.
fn holds(name: &str, experiment: &Experiment, reference: &Contents, run: impl Fn(&Program) -> Contents) {
    let judge = |version: &str, results: Contents| {
        assert_eq!(experiment.launch.unmet_expectation(&results), None, "{name}, {version}");
        assert_eq!(
            experiment.launch.find_difference(reference, &results, Precision::Tolerance),
            None,
            "{name}, {version}"
        );
    };
    judge("as written", run(&experiment.original()));
    for level in LEVELS {
        let output = kerf::optimize(&experiment.source, &Options::with_passes(level)).unwrap().wgsl();
        let module = Language::Wgsl.read(&output).unwrap();
        judge(level, run(&Program { text: Some(&output), ..experiment.version(&module) }));
    }
}

/// The interpreter finds no fault in any kernel, and the device agrees with it.
fn suite(folder: &str) {
    for (path, source) in sources(folder) {
        let (name, experiment) = (path.display().to_string(), experiment(&source));
        let interpret = |program: &Program, check| {
            let (results, trace) =
                experiment.interpret(program, Config { check_races: check, ..Config::default() }, &mut |_| {}).unwrap();
            assert!(trace.faults.iter().all(|fault| !check && fault.may_be_speculated), "{name}: {:?}", trace.faults);
            results
        };
        let reference = interpret(&experiment.original(), true);
        assert!(reference != experiment.initial, "{name} writes nothing");
        holds(&name, &experiment, &reference, |program| interpret(program, false));
        let session = block_on(gpu().open_session(&experiment.launch, &experiment.initial, 120.0)).unwrap();
        let on_device = |program: &Program| {
            let results = block_on(async { session.run(&compile(&gpu(), program, &experiment.launch).await?).await });
            results.unwrap_or_else(|error| panic!("{name}: {error}"))
        };
        let measured = on_device(&experiment.original());
        // A driver may fuse or reassociate floats, which a chaotic kernel turns into a few other results.
        if let Some(found) = experiment.launch.find_difference(&reference, &measured, Precision::Tolerance) {
            let numbers = experiment.launch.resource(&found.binding).unwrap().layout.count();
            assert!(found.count < numbers / 2000, "{name}: the interpreter and the device differ: {found:?}");
        }
        holds(&format!("{name} on the device"), &experiment, &measured, on_device);
    }
}

#[test]
fn traps() {
    suite("tests/traps");
}

#[test]
fn example_kernels() {
    suite("examples/kernels");
}

/// These use every built-in function, so the device vouches for the evaluation that the folder shares.
#[test]
fn built_in_functions_and_textures() {
    suite("tests/execution/kernels");
}

/// Not every device has `f16` or these ops, so they are held to values worked out by hand.
#[test]
fn half_floats_and_subgroups_in_the_interpreter() {
    let halves = "//! workgroups = [1]
        //! tolerance = 0
        //! bind.data = { value = [2048, 1, 0.1], expect = [2048, 1.5, 0.2998046875, 4] }
        enable f16;
        @group(0) @binding(0) var<storage, read_write> data: array<f16>;
        var<workgroup> pair: array<f16, 2>;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) lid: u32) {
          pair[lid] = data[lid];
          workgroupBarrier();
          if lid == 0 { data[0] = pair[0] + pair[1]; data[2] *= 3h; }
          if lid == 1 { data[1] = bitcast<vec2h>(0x3e00u * lid).x; data[3] = f16(arrayLength(&data)); }
        }";
    assert_eq!(check_on_cpu(halves, "O2").verdict, "Same results");
    let subgroups = "//! workgroups = [2]
        //! bind.out = { len = 128, expect = [496, 10, 3, 6, 0xaaaaaaaa, 1, 0, 7, 4, 5, 2, 240, 1, 0] }
        enable subgroups;
        diagnostic(off, subgroup_uniformity);
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
          var found = array(subgroupAdd(lane), subgroupInclusiveAdd(lane), subgroupShuffleUp(lane, 1u), subgroupExclusiveAdd(lane),
            subgroupBallot(lane % 2 == 1).x, u32(subgroupAny(lane == 31)), u32(subgroupAll(lane < 31)), quadSwapDiagonal(lane),
            quadBroadcast(lane, 0u), subgroupShuffleXor(lane, 1u), 0, 0, 0, 0);
          if lane >= 2 { found[10] = subgroupBroadcastFirst(lane); }
          if lane % 2 == 0 { found[11] = subgroupAdd(lane); }
          if lane >= 4 { found[12] = u32(subgroupElect()); }
          found[13] = u32(subgroupElect());
          if id.x == 100 { for (var i = 0; i < 14; i++) { out[i] = found[i]; } }
        }";
    assert_eq!(
        check_on_cpu(subgroups, "O3").verdict,
        "Same results, but the result depends on the subgroup size: out[0] is 496 with subgroups of 32, and 2016 with subgroups of 64"
    );
}

#[test]
fn play_goes_on_from_the_last_results() {
    let experiment = experiment(&kernel("[1]\n//! repeat = 2", "", 1, "out[0] = out[0] * 2u + 1u;"));
    for device in [Device::CPU, Device::Gpu(gpu())] {
        let mut player = block_on(Player::new(&device, &experiment, &experiment.original())).unwrap();
        let frames = [(); 3].map(|()| block_on(player.advance()).unwrap()[0][0]);
        assert_eq!(frames, [3, 15, 63]);
        assert_eq!(block_on(experiment.run(&device, &mut |_| {})).unwrap().outcome, Outcome::Ran);
    }
}
