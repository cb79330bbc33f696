//! Races, out-of-bounds accesses, barriers, counts and limits.

use kerf::exec::interpreter::{Config, Counts, FaultKind};
use kerf::exec::{Experiment, Outcome, Setup};
use kerf::{Language, LineIndex};

use crate::{check_on_cpu, experiment, kernel, sources};

const TILE: &str = "var<workgroup> tile: array<u32, 4>;";

fn findings(groups: u32, declarations: &str, body: &str) -> Vec<String> {
    let report = check_on_cpu(&kernel(&format!("[{groups}]"), declarations, 4, body), "O2");
    assert_eq!(report.outcome == Outcome::Undefined, !report.findings.is_empty(), "{}", report.verdict);
    assert_eq!(report.passed, report.findings.is_empty(), "{}", report.verdict);
    report.findings.into_iter().map(|finding| finding.message).collect()
}

#[test]
fn a_race_names_both_lines_the_invocations_and_the_element() {
    assert_eq!(
        findings(1, TILE, "tile[lid] = 1u;\nout[gid] = tile[3u - lid];"),
        [
            "data race on `tile[3]`: on line 5, invocation 3 of workgroup 0 writes it, and on line 6, invocation 0 of workgroup 0 reads it"
        ]
    );
    assert_eq!(
        findings(2, "", "if lid == 0u { out[5] = gid; }"),
        [
            "data race on `out[5]`: on line 5, invocation 0 of workgroup 0 writes it, and on line 5, invocation 0 of workgroup 1 writes it"
        ]
    );
}

#[test]
fn races_of_each_kind_are_found() {
    let vectors = "var<workgroup> shared_vector: vec4u;";
    let flag = "@group(0) @binding(1) var<storage, read_write> ready: atomic<u32>;";
    let texture = "@group(0) @binding(1) var image: texture_storage_2d<r32uint, read_write>;";
    for (why, groups, declarations, body) in [
        ("a write after a read", 1, TILE, "out[gid] = tile[3u - lid]; tile[lid] = 1u;"),
        ("the last reader is the writer", 1, TILE, "out[gid] = tile[0]; if lid == 3u { tile[0] = 1u; }"),
        ("the wrong barrier", 1, "", "out[lid] = 1u; workgroupBarrier(); out[8u + lid] = out[3u - lid];"),
        ("the other wrong barrier", 1, TILE, "tile[lid] = 1u; storageBarrier(); out[gid] = tile[3u - lid];"),
        ("no barrier joins workgroups", 2, "", "let x = out[0]; storageBarrier(); if gid == 7u { out[0] = x + 1u; }"),
        (
            "an atomic orders nothing",
            2,
            flag,
            "if gid == 0u { out[0] = 1u; atomicStore(&ready, 1u); } if gid == 4u && atomicLoad(&ready) == 1u { out[1] = out[0]; }",
        ),
        (
            "components share a vector",
            1,
            vectors,
            "shared_vector[lid] = 1u; workgroupBarrier(); out[gid] = shared_vector.x;",
        ),
        ("through a pointer", 1, "fn put(p: ptr<storage, u32, read_write>) { *p = 1u; }", "put(&out[lid / 2u]);"),
        (
            "a texel",
            1,
            texture,
            "textureStore(image, vec2(lid, 0u), vec4(1u)); out[gid] = textureLoad(image, vec2(0, 0)).x;",
        ),
    ] {
        let found = findings(groups, declarations, body);
        assert!(found.first().is_some_and(|message| message.contains("race")), "{why}: {found:?}");
    }
}

#[test]
fn correct_kernels_get_no_report() {
    let texture = "@group(0) @binding(1) var image: texture_storage_2d<r32uint, read_write>;";
    for (groups, declarations, body) in [
        (
            4,
            TILE,
            "tile[lid] = gid; workgroupBarrier(); out[gid] = tile[3u - lid]; workgroupBarrier(); tile[lid] = 0u;",
        ),
        (2, "", "out[gid] = 1u; storageBarrier(); out[8u + gid] = out[gid ^ 1u];"),
        (3, "", "out[gid + 1u] = out[0] + 1u; out[gid + 1u] *= 2u;"),
        (
            2,
            TILE,
            "if lid == 0u { tile[0] = gid; } let x = workgroupUniformLoad(&tile[0]); if lid == 1u { tile[0] = 0u; } out[gid] = x;",
        ),
        (
            1,
            texture,
            "textureStore(image, vec2(lid, 0u), vec4(1u)); textureBarrier(); out[gid] = textureLoad(image, vec2(0, 0)).x;",
        ),
        (8, "", "let p = &out[gid]; if gid < 16u { *p = 1u; }"),
    ] {
        assert_eq!(findings(groups, declarations, body), [""; 0], "{body}");
    }
    let steps = kernel("[2]\n//! repeat = 2", "", 4, "out[(gid + out[8u + gid]) % 8u] += 1u; out[8u + gid] = 1u;");
    assert_eq!(check_on_cpu(&steps, "O2").verdict, "Same results");
}

#[test]
fn removing_any_barrier_from_the_example_kernels_is_a_race() {
    let mut removed = 0;
    for (path, source) in sources("examples/kernels") {
        for (at, barrier) in source.match_indices("workgroupBarrier();") {
            let report = check_on_cpu(&[&source[..at], &source[at + barrier.len()..]].concat(), "O0");
            assert!(!report.passed && report.verdict.contains("race"), "{}: {}", path.display(), report.verdict);
            removed += 1;
        }
    }
    assert_eq!(removed, 4);
}

#[test]
fn out_of_bounds_accesses_name_the_index() {
    for (declarations, body, name, what) in [
        ("", "out[gid + 13u] = 1u;", "out", "invocation 3 of workgroup 0 writes index 16, where the length is 16"),
        (
            TILE,
            "out[gid] = tile[i32(lid) - 1];",
            "tile",
            "invocation 0 of workgroup 0 reads index -1, where the length is 4",
        ),
        (
            "",
            "var grid: array<vec2u, 9>; grid[0][lid] = 1u;",
            "grid",
            "invocation 2 of workgroup 0 writes index 2, where the length is 2",
        ),
        (
            "const TABLE = array(1u, 2u, 3u);",
            "out[gid] = TABLE[lid];",
            "TABLE",
            "invocation 3 of workgroup 0 reads index 3, where the length is 3",
        ),
    ] {
        assert_eq!(findings(1, declarations, body), [format!("out-of-bounds access to `{name}`: on line 5, {what}")]);
    }
}

#[test]
fn a_barrier_that_some_skip_is_reported() {
    // WGSL does not allow this barrier, but IR text does.
    let source = kernel("[3]", "", 4, "if gid == 6u { return; }\nworkgroupBarrier();");
    let valid = experiment(&source.replace("workgroupBarrier();", ""));
    let experiment = Experiment { module: kerf::wgsl::read(&source).unwrap(), source, ..valid };
    let options = kerf::Options::with_passes("O0");
    let report = pollster::block_on(experiment.check(&options, &kerf::exec::Device::CPU, &mut |_| {})).unwrap();
    assert_eq!(report.findings[0].kind, FaultKind::Barrier);
    assert_eq!(
        report.findings[0].message,
        "a barrier that 1 of a workgroup's 4 invocations do not reach: on line 6, invocation 0 of workgroup 1 waits for invocation 2 of workgroup 1"
    );
}

#[test]
fn counts_are_exact_in_total_and_by_line() {
    let counter = "var<workgroup> count: atomic<u32>;";
    let body =
        "let x = out[gid] * 3u;\nif lid < 3u { atomicAdd(&count, out[gid] * 3u); }\nworkgroupBarrier();\nout[gid] = x;";
    let report = check_on_cpu(&kernel("[2]", counter, 4, body), "ssa,forward,gvn,dce");
    let [before, after] = [report.original_counts, report.optimized_counts].map(Option::unwrap);
    assert_eq!(before.total, Counts { arithmetic: 22, loads: 14, stores: 8, atomics: 6, barriers: 8 });
    assert_eq!(after.total, Counts { arithmetic: 16, loads: 8, ..before.total });
    assert_eq!(before.lines.iter().map(|entry| entry.line).collect::<Vec<_>>(), [5, 6, 7, 8]);
    assert_eq!(before.lines[1].counts, Counts { arithmetic: 14, loads: 6, atomics: 6, ..Counts::default() });
}

fn stopped(source: &str) -> kerf::Error {
    let mut experiment = experiment(source);
    experiment.limits.max_seconds = 0.3;
    experiment.interpret(&experiment.original(), Config::default(), &mut |_| {}).unwrap_err()
}

#[test]
fn an_endless_loop_is_named() {
    let body =
        "for (var i = 0u; i < 3u; i++) {\nwhile out[0] == 0u {\nfor (var j = 0u; j < 9u; j++) { out[1]++; }\n}\n}";
    let source = kernel("[1]", "", 1, body);
    let error = stopped(&source);
    assert!(error.message.contains("endless") && error.notes[0].contains("--max-seconds"), "{error}");
    assert_eq!(LineIndex::new(&source).line(error.span().unwrap()), Some(6));
}

#[test]
fn an_oversized_launch_is_named() {
    let error = stopped(&kernel("[65535, 65535]", "", 64, "_ = out[0];"));
    assert!(error.message.contains("274869518400 invocations") && error.notes[0].contains("--max-seconds"), "{error}");
    assert!(
        stopped(&kernel("[1]\n//! repeat = 4000000000", "", 1, "out[0]++;")).message.contains("4000000000 invocations")
    );
    assert!(
        stopped(&kernel("[1]", "", 1, "var huge: array<u32, 100000000>; out[0] = huge[gid];"))
            .message
            .contains("limit")
    );
    let source = kernel("[1]", "", 1, "out[0] = 1u;").replace("len = 16", "len = 4294967296");
    let error = Experiment::new(&source, Language::Wgsl, &Setup::default()).err().unwrap();
    assert!(error.message.contains("16384 MiB") && error.notes[0].contains("--max-memory"), "{error}");
}

#[test]
fn functions_that_each_call_the_last_twice_stop_at_the_limit() {
    let chain: String =
        (1..=40).map(|n| format!("fn f{n}(x: u32) -> u32 {{ return f{0}(f{0}(x)); }}", n - 1)).collect();
    let source = kernel("[1]", &format!("fn f0(x: u32) -> u32 {{ return x + 1u; }} {chain}"), 1, "out[0] = f40(gid);");
    assert!(stopped(&source).message.contains("limit of 0.3 s"));
}
