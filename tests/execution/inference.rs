//! Launches that are inferred for kernels without a header.

use std::sync::Arc;

use kerf::Language;
use kerf::exec::{Device, Experiment, Setup};
use kerf::launch::DataFile;
use pollster::block_on;

use crate::{check_on_cpu, experiment, gpu, read_regression, sources};

fn infer_header(source: &str, setup: &Setup) -> String {
    let experiment = Experiment::new(source, Language::Wgsl, setup).unwrap();
    let (header, quality) = (experiment.launch.header.to_string(), experiment.inferred_quality.unwrap());
    assert!(quality.is_meaningful(), "{quality:?}\n{header}");
    header
}

/// A kernel with the parameters `p.a` to `p.d`, which have no telling names.
fn create_source(workgroup_size: &str, body: &str) -> String {
    format!(
        "struct P {{ a: u32, b: u32, c: u32, d: u32 }}
@group(0) @binding(0) var<uniform> p: P;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read_write> output: array<f32>;
@compute @workgroup_size({workgroup_size}) fn main(@builtin(global_invocation_id) id: vec3u) {{ {body} }}"
    )
}

#[test]
fn regression_kernels_get_a_launch_in_which_most_invocations_store() {
    for (name, expected) in [
        ("gather_integer_texture", "bind.point = { filter = \"nearest\" }"),
        ("row_stride", "shape = [256, 64], stride = 256"),
        ("single_invocation", "bind.extent = { value = [64, 64, 1] }"),
    ] {
        let source = read_regression(&format!("no-header/{name}.wgsl"));
        assert!(infer_header(&source, &Setup::default()).contains(expected), "{name}");
        let report = block_on(experiment(&source).run(&Device::Gpu(gpu()), &mut |_| {})).unwrap();
        assert!(report.passed && report.caveats.is_empty(), "{name}: {}", report.verdict);
    }
}

#[test]
fn parameters_get_values_from_their_use() {
    for (workgroup_size, body, expected) in [
        ("64", "if id.x < p.b { output[id.x + p.a] = input[id.x]; }", "a = 0, b = 4096"),
        ("64", "if id.x * 4u < p.a * p.b { output[id.x] = input[id.x >> p.c]; }", "a = 128, b = 128, c = 1"),
        (
            "8, 8",
            "if id.y < p.a && id.x < p.b { output[id.y * p.c + id.x] = input[id.y * p.d + id.x]; }",
            "a = 64, b = 64, c = 64, d = 64",
        ),
        ("4, 4, 4", "output[id.z * p.a + id.y * p.b + id.x] = input[id.x];", "a = 1024, b = 32"),
        ("64", "for (var k = 0u; k < p.a; k += p.b) { output[id.x] += input[id.x * p.a + k]; }", "a = 64, b = 1"),
    ] {
        let header = infer_header(&create_source(workgroup_size, body), &Setup::default());
        assert!(header.contains(expected), "{body}\n{header}");
    }
}

#[test]
fn a_loaded_file_decides_the_sizes() {
    let load_floats = |count: usize| Setup {
        files: [("input".into(), Arc::new(DataFile::Raw(vec![0; 4 * count])))].into(),
        ..Setup::default()
    };
    for (count, body, expected) in [
        (1000, "if id.x < p.a { output[id.x] = input[id.x]; }", ["workgroups = [16]", "a = 1000,", "len = 1000 "]),
        (
            100_000,
            "if id.x < arrayLength(&input) { output[id.x] = input[id.x]; }",
            ["workgroups = [1563]", "", "len = 100000 "],
        ),
        (1024, "if id.x < p.a { output[id.x] = input[4u * id.x + 3u]; }", ["workgroups = [4]", "a = 256,", ""]),
    ] {
        let header = infer_header(&create_source("64", body), &load_floats(count));
        assert!(expected.iter().all(|part| header.contains(part)), "{body}\n{header}");
    }
    let image = Arc::new(DataFile::from_rgba(100, 30, &[255; 12_000]).unwrap());
    let source =
        create_source("8, 8", "if id.x < p.a && id.y < p.b { output[id.y * p.a + id.x] = input[id.y * p.a + id.x]; }");
    let header = infer_header(&source, &Setup { files: [("input".into(), image)].into(), ..Setup::default() });
    assert!(header.contains("workgroups = [13, 4]") && header.contains("a = 100, b = 30"), "{header}");
}

#[test]
fn a_real_race_is_not_hidden_by_a_launch_that_does_nothing() {
    let report = check_on_cpu(&create_source("64", "if id.x < p.a { output[0] += input[id.x]; }"), "O0");
    assert!(report.verdict.contains("data race"), "{}", report.verdict);
}

#[test]
fn example_kernels_without_a_header_get_a_sound_launch() {
    for (path, source) in [sources("examples/kernels"), sources("examples/more-kernels")].concat() {
        let bare: String =
            source.lines().filter(|line| !line.starts_with("//!")).flat_map(|line| [line, "\n"]).collect();
        let report = check_on_cpu(&bare, "O0");
        assert_eq!(report.verdict, "Same results", "{}: {:?}", path.display(), report.proposed_header);
        assert!(!experiment(&(report.proposed_header.unwrap() + &bare)).is_proposed);
    }
}
