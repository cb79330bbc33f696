//! `kerf run` and `kerf check`, as a shell sees them.

use crate::kernel;
use crate::process::{command, feed};

fn kerf_with(variables: &[(&str, &str)], args: &[&str], input: &str) -> (i32, String, String) {
    feed(command().envs(variables.iter().copied()).args(args), input)
}

fn kerf(args: &[&str], input: &str) -> (i32, String, String) {
    kerf_with(&[], args, input)
}

fn squares(expected: &str) -> String {
    kernel(&format!("[1]\n//! bind.out.expect = {expected}"), "", 4, "out[gid] = gid * gid;")
}

#[test]
fn run_prints_buffers_and_checks_expectations() {
    for on in ["cpu", "gpu"] {
        let (status, printed, _) = kerf(&["run", "--on", on], &squares("[0, 1, 4]"));
        assert_eq!((status, &printed[..]), (0, "out = [0, 1, 4, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]\n"));
        let (status, printed, said) = kerf(&["run", "--on", on, "--json"], &squares("[0, 1, 5]"));
        let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
        assert_eq!((status, &report["buffers"]["out"][3], &report["outcome"]), (1, &9.into(), &"unexpected".into()));
        assert!(said.contains("out[2] = 4, but the header expects 5"), "{said}");
    }
}

#[test]
fn check_gives_a_verdict_and_an_exit_status() {
    let (status, printed, _) = kerf(&["check", "--on", "cpu", "--lines"], &squares("[0]"));
    assert!(
        status == 0 && printed.starts_with("Same results\n") && printed.contains("out[gid] = gid * gid;"),
        "{printed}"
    );
    let (status, printed, said) = kerf(&["check", "--on", "cpu"], &kernel("[1]", "", 4, "out[0] = gid;"));
    assert!(status == 1 && printed.contains("race") && said.contains("<stdin>:5:"), "{printed}{said}");
    assert_eq!(kerf(&["check", "-p", "flod"], &squares("[0]")).0, 2);
    let (status, _, said) = kerf(&["check"], "@fragment fn main() {}");
    assert!(status == 1 && said.contains("no compute entry point"), "{said}");
}

#[test]
fn without_an_adapter_the_interpreter_runs_and_says_so() {
    let no_adapter = [("WGPU_BACKEND", "noop")];
    let (status, _, said) = kerf_with(&no_adapter, &["run"], &squares("[0, 1]"));
    assert!(status == 0 && said.contains("no WebGPU adapter, so this ran on Kerf's CPU interpreter"), "{said}");
    let (status, _, said) = kerf_with(&no_adapter, &["run", "--on", "gpu"], &squares("[0, 1]"));
    assert!(status == 1 && said.contains("--on cpu"), "{said}");
}

#[test]
fn what_the_device_cannot_run_is_an_error_and_no_panic() {
    let doubling: String = (1..=70).map(|at| format!("fn f{at}() {{ f{0}(); f{0}(); }}", at - 1)).collect();
    for (source, says) in [
        (kernel("[1]", &format!("fn f0() {{ out[0]++; }} {doubling}"), 1, "f70();"), "calls inlined"),
        (kernel("[70000]", "", 1, "out[0] = 1u;"), "at most 65535"),
        (kernel("[65535, 65535, 2]", "", 1, "out[0] = 1u;"), "workgroups in all"),
        (kernel("[1]", "", 1, "var huge: array<u32, 100000000>; out[0] = huge[out[1]];"), "limit on this GPU"),
        (kernel("[1]", "", 4096, "out[0] = 1u;"), "refuses"),
        (kernel("[1]", "override unset: u32;", 1, "out[0] = unset;"), "unset"),
    ] {
        let (status, _, said) = kerf(&["run", "--on", "gpu"], &source);
        assert!(status == 1 && said.contains(says) && !said.contains("bug in Kerf"), "{said}");
    }
}

#[test]
fn saved_buffers_load_again_from_beside_the_source() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    for name in ["out.npy", "out.bin"] {
        assert_eq!(kerf(&["run", "--on", "cpu", "--save", &format!("out={}", path(name))], &squares("[0]")).0, 0);
        let header = format!("[1]\n//! bind.out.file = \"{name}\"\n//! bind.out.expect = [1, 2, 5, 10, 0]");
        std::fs::write(path("next.wgsl"), kernel(&header, "", 4, "out[gid]++;")).unwrap();
        let (status, _, said) = kerf(&["run", "--on", "cpu", &path("next.wgsl")], "");
        assert_eq!(status, 0, "{said}");
    }
    assert_eq!(kerf(&["run", "--save", &format!("uot={}", path("x"))], &squares("[0]")).0, 2);
}

#[test]
fn a_texture_goes_to_a_png_file_and_back() {
    let folder = tempfile::tempdir().unwrap();
    let image = format!("image={}", folder.path().join("é.png").display());
    let paint = "@group(0) @binding(1) var image: texture_storage_2d<rgba8unorm, write>;";
    let painter = kernel(
        "[1]\n//! bind.image.size = [3, 1]",
        paint,
        3,
        "textureStore(image, vec2(gid, 0u), vec4(f32(gid) * 0.2));",
    );
    assert_eq!(kerf(&["run", "--on", "cpu", "--save", &image], &painter).0, 0);
    let body = "out[0] = pack4x8unorm(textureLoad(image, vec2(2, 0), 0)); out[1] = textureDimensions(image).x;";
    let reader = kernel(
        "[1]\n//! bind.out.expect = [0x66666666, 3]",
        "@group(0) @binding(1) var image: texture_2d<f32>;",
        1,
        body,
    );
    let (status, _, said) = kerf(&["run", "--on", "cpu", "--load", &image], &reader);
    assert_eq!(status, 0, "{said}");
}

/// Mesa's software driver would end this loop early and give a smaller count.
#[test]
fn a_long_loop_gives_the_right_result_on_any_device() {
    let body = "for (var i = 0u; i < 100000u + out[1]; i++) { out[0]++; }";
    let (status, _, said) = kerf(&["run"], &kernel("[1]\n//! bind.out.expect = [100000]", "", 1, body));
    assert_eq!(status, 0, "{said}");
}

#[test]
fn a_kernel_that_the_header_does_not_run_is_not_vouched_for() {
    let source = kernel("[1]\n//! kernel = \"main\"", "@compute @workgroup_size(1) fn other() {}", 1, "out[0] = 1u;");
    let (status, _, said) = kerf(&["check", "--on", "cpu"], &source);
    assert!(status == 0 && said.contains("`other` was not run"), "{said}");
    let (status, _, said) = kerf(&["check", "--on", "cpu", "--kernel", "other"], &source);
    assert!(status == 1 && said.contains("does not run `other`"), "{said}");
}

#[test]
fn pointers_that_naga_cannot_pass_run_and_are_translated() {
    for (helper, body) in [
        ("fn add(p: ptr<function, u32>) { *p += 2u; }", "var a = array(1u, 5u); add(&a[gid + 1u]); out[0] = a[1];"),
        ("fn add(p: ptr<storage, u32, read_write>) { *p += 7u; }", "add(&out[0]);"),
    ] {
        let source = kernel("[1]\n//! bind.out.expect = [7]", helper, 1, body);
        let (status, _, said) = kerf(&["run", "--on", "gpu"], &source);
        assert!(status == 0 && said.contains("inlined"), "{said}");
        let spirv = kerf::backends::translate(&source, kerf::Format::Spirv).unwrap();
        assert_eq!(spirv[..4], 0x0723_0203u32.to_le_bytes());
    }
}
