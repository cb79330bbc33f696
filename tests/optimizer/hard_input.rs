//! Input at and past the limits: it is optimized or refused, and never grows without bound.

use kerf::{Options, limits};

fn kernel(helpers: &str, body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;\n{helpers}\n@compute @workgroup_size(1) fn main() {{ var x = out[0];\n{body}\nout[0] = x; }}"
    )
}

/// The size of the output in bytes, or the message.
fn outcome(source: String, passes: &'static str) -> Result<usize, String> {
    let run = move || {
        kerf::optimize(&source, &Options::with_passes(passes))
            .map(|done| done.wgsl().len())
            .map_err(|error| error.to_string())
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(run).unwrap().join().unwrap()
}

#[test]
fn what_is_past_a_limit_is_refused_with_that_limit() {
    for (body, limit) in [
        (format!("x = x{};", " + x".repeat(50_000)), limits::STATEMENT_OPERATORS),
        (format!("if x == 0u {{}}{}", " else if x == 1u { x++; }".repeat(25_000)), limits::ELSE_IF_ARMS),
        (format!("x = {}x{};", "(".repeat(100_000), ")".repeat(100_000)), limits::PARENTHESES),
        (format!("// {}", "x".repeat(limits::SOURCE_BYTES)), limits::SOURCE_BYTES >> 20),
    ] {
        let message = outcome(kernel("", &body), "O3").unwrap_err();
        assert!(message.contains(&limit.to_string()), "{message}");
    }
}

#[test]
fn inlining_and_unrolling_stop_growing() {
    let doubling: String = (1..=40)
        .map(|at| format!("fn f{at}(x: u32) -> u32 {{ return f{0}(x) ^ f{0}(x + {at}u); }}\n", at - 1))
        .collect();
    let doubling = kernel(&format!("fn f0(x: u32) -> u32 {{ return x * x; }}\n{doubling}"), "x = f40(x);");
    let nested = |directive: &str| {
        let heads: String =
            (0..12).map(|at| format!("{directive}\nfor (var k{at} = 0u; k{at} < 8u; k{at}++) {{")).collect();
        kernel("", &format!("{heads} x = x * 3u + k11 * k0; {}", "}".repeat(12)))
    };
    for (source, passes) in [
        (doubling.clone(), "O3"),
        (doubling.clone(), "inline(all=true),O3"),
        (doubling, "fix(combine(inline,fold))"),
        (nested(""), "O3"),
        (nested("// @unroll"), "O3"),
        (nested(""), "O2,fix(unroll(budget=20000),unswitch)"),
    ] {
        assert!(outcome(source, passes).unwrap() < 4 << 20, "{passes}");
    }
}

#[test]
fn a_huge_local_array_costs_nothing() {
    let source = kernel(
        "",
        "var big: array<u32, 100000000>; big[x] = 1u; big[99999999] = 2u; let copy = big; x = copy[x + 1u];",
    );
    assert!(outcome(source, "O3").unwrap() < 1000);
}

#[test]
fn the_longest_accepted_forms_go_through() {
    let arms: String =
        (1..limits::ELSE_IF_ARMS).map(|at| format!(" else if x == {at}u {{ x = {at}u * out[1]; }}")).collect();
    for body in [
        format!("x = x{};", " + out[1]".repeat(300)),
        format!("if x == 0u {{}}{arms}"),
        "x = x * 3u + 1u; if x > 9u { x /= 2u; }\n".repeat(2000),
    ] {
        assert!(outcome(kernel("", &body), "O3").is_ok());
    }
}

#[test]
fn checking_pointers_through_doubling_calls_is_refused() {
    let helper = |at| format!("fn f{at}(p: ptr<function, u32>) {{ f{0}(p); f{0}(p); }}\n", at - 1);
    let helpers = format!("fn f0(p: ptr<function, u32>) {{ *p += 1u; }}\n{}", (1..=40).map(helper).collect::<String>());
    let message = outcome(kernel(&helpers, "var a: array<u32, 4>; f40(&a[x]); x = a[0];"), "check-bounds").unwrap_err();
    assert!(message.contains(&limits::CHECKED_INSTRUCTIONS.to_string()), "{message}");
}
