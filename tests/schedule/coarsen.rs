use crate::{Case, GUARD, declines, fires, fires_fixed, kernel, product};

const LAYOUTS: [&str; 8] = [
    "coarsen(x=2,y=2)",
    "coarsen(x=4,lanes=strided)",
    "coarsen(x=8,y=4)",
    "coarsen(x=3,y=2,lockstep=0)",
    "coarsen(x=2,y=2,z=2,merge=true,lockstep=3)",
    "coarsen(x=4,y=2,jam=false)",
    "coarsen(x=2,spacing=5)",
    "specialize,coarsen(x=2),coarsen(x=2,y=2,lanes=strided)",
];

#[track_caller]
fn stays_right(extra: &str, body: &str) {
    LAYOUTS.iter().for_each(|passes| _ = fires(&kernel(extra, body), passes));
}

#[test]
fn lanes_share_loads_in_a_shrunken_workgroup() {
    let case = fires(&product(), "O2,coarsen(x=4,y=4)");
    case.has("@workgroup_size(2)");
    let [before, after] = case.counts();
    assert!(after.loads * 2 < before.loads, "{before:?} became {after:?}");
}

#[test]
fn merging_keeps_the_workgroup_and_the_dispatch() {
    fires(&product(), "coarsen(x=2,y=2,merge=true)").has("@workgroup_size(8, 4)").has("workgroups = [3, 2]");
    fires_fixed(&product(), "coarsen(x=2,y=2,merge=true)").has("@workgroup_size(8, 4)").has("workgroups = [2]");
}

#[test]
fn every_lane_sees_its_own_ids() {
    stays_right(
        "",
        "out[at] = f32(local.x + 8u * local.y + 100u * index + 10000u * (group.x + 3u * group.y + groups.x));",
    );
}

#[test]
fn ids_may_come_in_a_struct() {
    let source = product()
        .replace("@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u,", "ids: Ids,");
    let source = source.replace("let at", "let id = ids.global; let at")
        + "struct Ids { @builtin(local_invocation_id) local: vec3u, @builtin(global_invocation_id) global: vec3u }";
    fires(&source, "coarsen(x=2,y=2)");
}

#[test]
fn lanes_leave_loops_and_helpers_on_their_own() {
    let helper = "fn first_above(start: u32, bar: f32) -> u32 {
        for (var i = start; i < start + p.count; i++) { if a[i] > bar { return i; } if a[i] < -0.9 { break; } }
        return 0u;
    }";
    stays_right(helper, &format!("{GUARD} out[at] = f32(first_above(at, 0.5) + first_above(id.y, a[at]));"));
    stays_right(
        "",
        "var sum = 0.0;
         for (var k = 0u; k < p.count; k++) {
           if (k + id.x) % 3u == 0u { continue; }
           if a[at + k] > 0.9 { out[at] = sum; return; }
           switch (k + id.y) % 4u { case 0u, 1u { sum += a[k]; } case 2u { continue; } default { sum *= 2.0; } }
         }
         out[at] = -sum;",
    );
}

#[test]
fn a_loop_that_no_lane_reaches_does_not_run() {
    stays_right(
        "",
        "if id.x > 99u { for (var k = 0u; k < p.count - 100u; k++) { out[at] += a[k & 7u]; } } out[at] += 1.0;",
    );
}

#[test]
fn lanes_that_are_out_of_range_read_nothing_out_of_range() {
    stays_right("", "if id.x >= 3u { out[at] = a[id.x - 3u] + array(1.0, 2.0)[min(id.x, 4u) - 3u]; }");
}

#[test]
fn variables_are_per_lane() {
    stays_right(
        "var<private> calls = 1.0; fn bump(by: f32) -> f32 { calls += by; return calls; }",
        "var own: array<f32, 4>; var joint: array<f32, 4>;
         for (var k = 0u; k < p.count; k++) { joint[k & 3u] += a[k]; if a[at + k] > 0.0 { own[(k + id.x) & 3u] += bump(a[at]); } }
         out[at] = own[id.y & 3u] + joint[id.x & 3u] + calls;",
    );
}

#[test]
fn structs_and_matrices_are_chosen_by_branch() {
    stays_right(
        "struct Pair { m: mat2x2f, n: u32 }",
        "var pair = Pair(mat2x2f(), 1u); if a[at] > 0.0 { pair = Pair(mat2x2f(a[0], a[1], a[2], a[at]), id.x); }
         out[at] = pair.m[id.x & 1u].y + f32(pair.n);",
    );
}

#[test]
fn atomics_happen_once_for_each_lane() {
    let source = kernel(
        "@group(0) @binding(3) var<storage, read_write> n: atomic<u32>;",
        &format!("{GUARD} atomicAdd(&n, 1u); out[at] = 1.0;"),
    );
    let [before, after] = fires(&source, "coarsen(x=4,y=2)").counts();
    assert_eq!((before.atomics, after.atomics), (90, 90));
}

fn tree_sum() -> String {
    kernel(
        "var<workgroup> partial: array<f32, 32>;",
        "if group.x * 8u >= p.width { return; }
         if id.x < p.width { partial[index] = a[at]; }
         workgroupBarrier();
         for (var half = 16u; half > 0u; half /= 2u) {
           if index < half { partial[index] += partial[index + half]; }
           workgroupBarrier();
         }
         if workgroupUniformLoad(&partial[0]) > 0.0 { storageBarrier(); }
         if index != 0u { return; }
         out[at] = partial[0];",
    )
}

#[test]
fn barriers_are_met_by_all_lanes_at_once() {
    for passes in ["coarsen(x=2,y=2)", "coarsen(x=4,lanes=strided)", "specialize,O2,unroll,coarsen(x=2,y=4)"] {
        let [before, after] = fires(&tree_sum(), passes).counts();
        assert!(after.barriers * 4 <= before.barriers);
    }
}

#[test]
fn elements_that_one_invocation_owns_stay_in_variables() {
    let [before, after] = fires(&tree_sum(), "O2,unroll,coarsen(x=4,y=4,lanes=strided)").counts();
    assert!(after.stores * 4 < before.stores, "{before:?} became {after:?}");
}

#[test]
fn a_result_that_is_summed_in_its_buffer_is_stored_once() {
    let sum = "for (var k = 0u; k < p.count; k++) { if k <= id.x { out[at] += a[at - k]; } }";
    let [_, after] = fires(&kernel("", &format!("{GUARD} out[at] = 1.0; {sum}")), "coarsen(x=2)").counts();
    assert_eq!(after.stores, 90);
    stays_right("", &format!("out[at] = 1.0; {sum} if a[at] > 0.0 {{ return; }} out[at] *= 2.0;"));
    stays_right("", &format!("if id.x > 2u {{ out[at] = 1.0; }} {sum}"));
}

#[test]
fn a_workgroup_of_one_needs_no_barriers() {
    fires(&tree_sum(), "coarsen(x=8,y=4)").lacks("Barrier").lacks("var<workgroup>");
}

#[test]
fn spaced_lanes_share_the_columns_of_a_flat_index() {
    let body = "if id.y > 0u { return; } var sum = 0.0;
        for (var k = 0u; k < 64u; k++) { sum += a[id.x / 6u * 64u + k] * a[k * 6u + id.x % 6u]; } out[at] = sum;";
    let [before, after] = fires_fixed(&kernel("", body), "O2,coarsen(x=2),coarsen(x=2,spacing=3)").counts();
    assert!(after.loads <= before.loads / 2, "{before:?} became {after:?}");
}

#[test]
fn a_short_last_block_takes_the_same_arm_as_the_others() {
    let source = kernel("", "if p.count > 6u { out[at] = a[at]; } else { out[at] = -1.0; }");
    fires(&source, "coarsen(x=2,spacing=5)");
    fires_fixed(&source, "coarsen(x=2,spacing=5)");
}

#[test]
fn coarsening_again_and_again_stops_before_it_nests_too_deep() {
    let (before, pass) = ("coarsen(x=2,spacing=1,merge=true,jam=false)", "coarsen(x=2,merge=true,jam=false)");
    let case = Case::with(&kernel("", "out[at] = a[at];"), &format!("{before},fix({pass}),fix({pass}),{pass}"), true);
    assert!(case.declined.contains("nest more than"), "{}", case.declined);
}

#[test]
fn it_declines_what_it_cannot_prove() {
    declines(&product(), "coarsen", "lanes");
    declines(&tree_sum(), "coarsen(x=2,merge=true)", "cooperate");
    declines(&tree_sum(), "coarsen(x=16)", "cooperate");
    declines(&tree_sum(), "coarsen(x=2,spacing=4)", "cooperate");
    declines(&tree_sum(), "coarsen(x=2,jam=false)", "barrier");
    let with_subgroups =
        kernel("", "out[at] = subgroupAdd(a[at]);").replace("struct Params", "enable subgroups;\nstruct Params");
    declines(&with_subgroups, "coarsen(x=2)", "subgroup");
    declines(
        &kernel("override side = 8;", "out[at] = 1.0;").replace("size(8, 4)", "size(side, 4)"),
        "coarsen(x=2)",
        "override",
    );
    let spin = "while atomicLoad(&turn) != index {} atomicAdd(&turn, 1u);";
    declines(&kernel("var<workgroup> turn: atomic<u32>;", spin), "coarsen(x=2)", "waiting");
    let large = "var table: array<f32, 1024>; table[at] = 1.0; out[at] = table[id.x];";
    declines(&kernel("", large), "coarsen(x=4)", "8192 bytes");
    declines(&kernel("@group(0) @binding(3) var<uniform> min: u32;", "out[at] = 1.0;"), "coarsen(x=2)", "hides");
}

#[test]
fn kernels_that_the_header_does_not_run_are_left_alone() {
    let source =
        format!("//! kernel = \"main\"\n{}\n@compute @workgroup_size(64) fn other() {{ out[0] = 1.0; }}", product());
    assert!(fires(&source, "coarsen(x=2)").has("@workgroup_size(64)").declined.contains("`other`"));
}
