//! `vectorize`, `tile`, `privatize-atomics`, `reshape-workgroup` and `reorder`.

use kerf::launch::Launch;

use crate::{Case, GUARD, declines, declines_with, fires, fires_fixed, kernel, product};

#[test]
fn vectorize_retypes_buffers_only_for_a_fixed_launch() {
    let source = kernel("", "out[at] = a[at] * p.scale + 1.0;");
    fires(&source, "coarsen(x=4),vectorize").has("a: array<f32>").has("vec4f(");
    let case = fires_fixed(&source, "coarsen(x=4),vectorize");
    case.has("a: array<vec4f>").has("out: array<vec4f>");
    // The new header describes the same bytes.
    let [before, after] =
        [&case.original, &case.scheduled].map(|module| Launch::of(module, &Default::default()).unwrap().unwrap());
    assert_eq!(before.contents(u64::MAX), after.contents(u64::MAX));
}

#[test]
fn vectorize_packs_accumulators() {
    fires(&product(), "O2,coarsen(x=4,y=2),vectorize").has("vec4f(0.0)");
}

#[test]
fn vectorize_takes_unrolled_iterations() {
    let body = "var sum = 0.0; for (var k = 0u; k < 64u; k++) { sum += a[id.y * 64u + k]; } out[at] = sum + a[at];";
    fires_fixed(&kernel("", body), "O2,unroll(factor=4,budget=64),vectorize")
        .has("a: array<vec4f>")
        .has("out: array<f32>");
}

#[test]
fn vectorize_retypes_workgroup_memory() {
    let body = "rows[local.y][local.x] = a[at]; workgroupBarrier(); out[at] = rows[(local.y + p.count) & 3u][local.x];";
    fires(&kernel("var<workgroup> rows: array<array<f32, 8>, 4>;", body), "coarsen(x=4),vectorize")
        .has("array<vec4f, 2>");
}

#[test]
fn vectorize_declines_partial_vectors() {
    let (copy, memory) = (kernel("", "out[at] = a[at];"), "vectorize(arithmetic=false)");
    declines_with(&copy, "coarsen(x=4)", memory, false, "--fixed-launch");
    declines_with(&copy.replace("1024", "1023"), "coarsen(x=4)", memory, true, "whole number");
    // Another invocation owns the other half of each vector.
    declines_with(&copy, "coarsen(x=2)", memory, true, "no four");
    let reads_back =
        "let i = at * 4u; out[i] = 1.0; out[i + 1u] = out[i + p.count - 7u]; out[i + 2u] = 2.0; out[i + 3u] = 3.0;";
    declines_with(&kernel("", reads_back), "O0", memory, true, "no four");
    let shared = format!("//! kernel = \"main\"\n{copy}\n@compute @workgroup_size(1) fn other() {{ out[0] = a[0]; }}");
    declines_with(&shared, "coarsen(x=4)", memory, true, "another entry point");
}

#[test]
fn tile_stages_shared_rows_and_columns() {
    for passes in [
        "tile(size=4)",
        "tile",
        "specialize,tile(size=3)",
        "coarsen(x=2,y=2),tile(size=4)",
        "tile(size=4),coarsen(x=2),tile",
    ] {
        let case = Case::with(&product(), passes, false);
        case.has("var<workgroup> a_tile").counts();
    }
    fires(&product(), "O2,tile(size=4)");
}

#[test]
fn tile_keeps_conditions_and_early_exits() {
    let body = format!(
        "{GUARD} var sum = 0.0;
         for (var round = 0u; round < 2u; round++) {{
           for (var k = -2; k < i32(p.count); k++) {{
             if k >= 0 && u32(k) != id.x {{ sum += a[k]; }}
             if a[round] + f32(k) > 4.0 {{ break; }}
           }}
         }}
         out[at] = sum;"
    );
    fires(&kernel("", &body), "tile(size=4)");
    let unreached =
        "if id.x > 99u { for (var k = 0u; k < p.count - 100u; k++) { out[at] += a[k & 7u]; } } out[at] += 1.0;";
    fires(&kernel("", unreached), "tile");
}

#[test]
fn tile_declines_without_reuse_or_room() {
    declines(&kernel("", "for (var k = 0u; k < p.count; k++) { out[at] += a[at + k]; }"), "tile", "no loop");
    declines(&kernel("", "for (var k = 0u; k < id.x; k++) { out[at] += a[k]; }"), "tile", "no loop");
    declines(&kernel("", "for (var k = 0u; k < p.count; k++) { out[at] += out[1000u + k]; }"), "tile", "no loop");
    let full = "full[index] = 1.0; for (var k = 0u; k < p.count; k++) { out[at] += a[k] * full[index + k * 32u]; }";
    declines(&kernel("var<workgroup> full: array<f32, 4096>;", full), "tile", "limit");
}

fn counting(body: &str) -> String {
    let declarations =
        "struct Stats { least: atomic<i32>, most: atomic<i32>, mask: atomic<u32>, bins: array<atomic<u32>> }
        @group(0) @binding(3) var<storage, read_write> s: Stats;";
    let body = format!("{GUARD} let bin = u32(a[at] * 4.0 + 4.0); {body}");
    format!(
        "//! bind.s = {{ len = 8, value = {{ least = 99, most = -99, mask = 255 }} }}\n{}",
        kernel(declarations, &body)
    )
}

#[test]
fn atomics_are_collected_and_passed_on() {
    let source = counting(
        "atomicAdd(&s.bins[bin], 3u); atomicSub(&s.bins[7u - bin], 1u);
         atomicMin(&s.least, i32(bin) + 2); atomicMax(&s.most, -2 - i32(bin)); atomicAnd(&s.mask, ~(bin & 5u));",
    );
    fires(&source, "privatize-atomics").has("var<workgroup> local_s");
    fires(&source, "privatize-atomics(slots=3)");
    fires(&source, "specialize,privatize-atomics(scope=invocation),privatize-atomics");
    let counter = counting("atomicAdd(&s.mask, bin);");
    let [before, after] = fires(&counter, "coarsen(x=8,y=2),privatize-atomics(scope=invocation)").counts();
    assert!(after.atomics * 8 < before.atomics);
}

#[test]
fn atomics_whose_order_shows_stay() {
    declines(&counting("out[at] = f32(atomicAdd(&s.bins[bin], 1u));"), "privatize-atomics", "is read here");
    declines(
        &counting("atomicAdd(&s.bins[bin], 1u); out[at] = f32(atomicLoad(&s.bins[0]));"),
        "privatize-atomics",
        "is read here",
    );
    declines(
        &counting("atomicAdd(&s.bins[bin], 1u); atomicMax(&s.bins[0], 5u);"),
        "privatize-atomics",
        "do not commute",
    );
    declines(&counting("atomicStore(&s.mask, 1u);"), "privatize-atomics", "do not commute");
    declines(&product(), "privatize-atomics", "no atomic");
}

fn exchange() -> String {
    let body = "cells[index] = a[at]; workgroupBarrier(); out[at] = cells[local.x * 4u + local.y] + f32(group.x);";
    kernel("var<workgroup> cells: array<f32, 32>;", body)
}

#[test]
fn reshaping_keeps_every_id() {
    let source = kernel(
        "",
        "out[at] = f32(local.x + 8u * local.y + 100u * index + 10000u * (group.x + 3u * group.y + groups.x));",
    );
    fires(&source, "reshape-workgroup(x=16,y=8)").has("@workgroup_size(16, 8)").has("workgroups = [3, 2]");
    fires_fixed(&source, "reshape-workgroup(x=5,y=3)").has("@workgroup_size(5, 3)").has("workgroups = [5, 3]");
    fires(&exchange(), "reshape-workgroup(x=32,y=1)").has("@workgroup_size(32)");
    fires(&exchange(), "reshape-workgroup(transpose=true)");
}

#[test]
fn reshaping_declines_what_could_be_seen() {
    declines(&product(), "reshape-workgroup", "already");
    declines(&product(), "reshape-workgroup(x=4)", "--fixed-launch");
    declines(&product(), "reshape-workgroup(x=64,y=8)", "limits");
    declines_with(&exchange(), "O0", "reshape-workgroup(x=16)", true, "cooperate");
}

#[test]
fn reordering_moves_loads_past_stores_only_if_they_cannot_change() {
    let body = "let fixed = a[at]; let old = out[at]; out[at] = 1.0; out[at + 512u] = fixed + old;";
    let case = Case::with(&kernel("", body), "reorder", false);
    case.counts();
    let [old, store, fixed] = ["let old", "= 1.0", "let fixed"].map(|text| case.output.find(text).unwrap());
    assert!(old < store && store < fixed, "{}", case.output);
}
