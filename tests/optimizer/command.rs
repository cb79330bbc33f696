//! `kerf opt` and `kerf passes`, as a user runs them.

use std::fs;
use std::path::Path;

use crate::process::{command, feed};

const KERNEL: &str = "@group(0) @binding(0) var<storage, read_write> out: u32;
@compute @workgroup_size(1) fn main() {
  var x = 20u;
  for (var k = 0u; k < out; k++) { x = 40u - x; }
  out = x + 1u;
}";

fn kerf(folder: &Path, args: &str, input: &str) -> (i32, String, String) {
    feed(command().current_dir(folder).args(args.split(' ')), input)
}

#[test]
fn results_go_to_standard_output_and_the_rest_to_standard_error() {
    let here = Path::new(".");
    let (status, code, silent) = kerf(here, "opt", KERNEL);
    assert!(status == 0 && code.contains("out = 21u;") && silent.is_empty());
    for (flag, expected) in [
        ("--remarks", "<stdin>:3: ssa: `x` became a value"),
        ("--stats", "2 variables promoted"),
        ("--trace", "store(out, 21u)"),
    ] {
        let (_, same, report) = kerf(here, &format!("opt {flag}"), KERNEL);
        assert!(same == code && report.contains(expected), "{report}");
    }
    let ir = kerf(here, "opt --emit ir", KERNEL).1;
    assert_eq!(kerf(here, "opt --from ir -O0", &ir).1, code);
}

#[test]
fn bad_input_is_1_and_bad_usage_is_2() {
    for (args, input, expected) in [
        ("opt", "fn", 1),
        ("opt missing.wgsl", "", 1),
        ("opt -p gvm", KERNEL, 2),
        ("opt -O4", KERNEL, 2),
        ("opt -O1 -p dce", KERNEL, 2),
    ] {
        let (status, output, message) = kerf(Path::new("."), args, input);
        assert!(status == expected && output.is_empty() && message.starts_with("error"), "{args}: {message}");
    }
}

#[test]
fn a_failure_leaves_existing_files_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for (name, text) in [("good.wgsl", KERNEL), ("other.wgsl", KERNEL), ("bad.wgsl", "fn"), ("kept.wgsl", "precious")] {
        fs::write(at(name), text).unwrap();
    }
    assert_eq!(kerf(folder.path(), "opt bad.wgsl -o kept.wgsl", "").0, 1);
    assert_eq!(kerf(folder.path(), "opt good.wgsl bad.wgsl -o built", "").0, 1);
    assert_eq!(kerf(folder.path(), "opt good.wgsl other.wgsl -o .", "").0, 2);
    assert_eq!(kerf(folder.path(), "opt good.wgsl -o nowhere/out.wgsl", "").0, 1);
    assert_eq!(fs::read_to_string(at("kept.wgsl")).unwrap(), "precious");
    assert_eq!(fs::read_to_string(at("good.wgsl")).unwrap(), KERNEL);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);

    assert_eq!(kerf(folder.path(), "opt good.wgsl other.wgsl -o built --emit ir", "").0, 0);
    assert!(kerf(folder.path(), "opt built/other.kir", "").1.contains("out = 21u;"));
}

#[test]
fn passes_lists_each_pass_and_option() {
    let listed: serde_json::Value = serde_json::from_str(&kerf(Path::new("."), "passes --json", "").1).unwrap();
    let names: Vec<&str> = listed.as_array().unwrap().iter().map(|pass| pass["name"].as_str().unwrap()).collect();
    let promised = "inline sroa ssa forward dse check-bounds fold copy-prop gvn pre range strength-reduce dce hoist sink if-convert \
        unswitch raise-for lower-for unroll elide-barriers";
    assert!(promised.split(' ').all(|name| names.contains(&name)));
    assert!(kerf(Path::new("."), "passes", "").1.contains("branches=false"));
}
