//! `simplify-indices`

use crate::{Case, kernel};

#[track_caller]
fn simplified(expression: &str, is_fixed: bool) -> Case {
    let case = Case::with(
        &kernel("", &format!("out[at] = f32(({expression}) & 0xffffffu);")),
        "O1,simplify-indices(multiply=true),O1",
        is_fixed,
    );
    case.counts();
    case
}

#[test]
fn sums_are_written_one_way() {
    simplified("(id.x * 4u + 1u + 2u) - (3u + id.x + id.x * 3u)", false).has("= 0.0;");
}

#[test]
fn divisions_take_out_what_divides() {
    simplified("(id.x * 32u + 9u) % 8u", false).has("= 1.0;");
    simplified("(id.x * 30u + 9u) / 6u", true).lacks(" / ").has("* 5u");
    simplified("(id.x + 23u) % 24u + id.x / 7u", true).lacks(" / ").lacks(" % ");
}

#[test]
fn sums_that_may_wrap_are_not_looked_into() {
    simplified("((p.count + 0xfffffff0u + id.x) * 30u + 9u) / 6u", false).has(" / ");
    simplified("u32(id.x - 3u < 5u)", true).has("- 3u");
    simplified("u32((i32(id.x) - 9) / 4) + u32((i32(id.x) - 9) % 4) + u32((i32(id.x) - 9) >> 1u)", true);
    simplified("u32(id.x * 0x20000000u + 1u > 0x40000000u) + (id.x * 0x20000000u + 7u) / 3u", true);
}

#[test]
fn guards_and_the_workgroup_size_decide_tests() {
    simplified("select(7u, 9u, local.x * 4u + 3u < 32u)", false).has("= 9.0;");
    let body = "if id.x * 4u >= 20u { return; } out[at] = a[min(id.x * 4u + 3u, 19u)];";
    Case::with(&kernel("", body), "O1,simplify-indices,O1", true).has(">= 5u").lacks("min(").counts();
}

#[test]
fn a_strided_loop_gets_one_count_for_all() {
    for end in [64, 70] {
        let body =
            format!("var sum = 0.0; for (var i = index; i < {end}u; i += 32u) {{ sum += a[i]; }} out[at] = sum;");
        Case::with(&kernel("", &body), "O1,simplify-indices", false)
            .has(&format!("trip < {}u", (end + 31) / 32))
            .counts();
    }
}

#[test]
fn only_comparisons_are_taken_for_comparisons() {
    let body = "var found = false; var step = 1u; var seen = 5u;
        while step < 8u { if a[at + seen] > 0.0 { found = a[at] > 0.0; break; } step *= 2u; seen--; }
        out[at] = f32(found) + 2.0 * f32(is_below(1u, 2u));";
    let helper = "fn is_below(x: u32, y: u32) -> bool { return a[x + y] > 2.0; }";
    Case::with(&kernel(helper, body), "O1,simplify-indices", false).has("f32(found)").has("is_below(1u, 2u))").counts();
}
