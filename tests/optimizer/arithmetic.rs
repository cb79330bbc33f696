//! Integer rewrites, run on the values at which they are most likely to be wrong.

use kerf::{Language, Options};

const EDGES: [u32; 14] =
    [0, 1, 2, 3, 7, 255, 0xffff, 0x1_0000, 0x7fff_fffe, 0x7fff_ffff, 0x8000_0000, 0x8000_0001, !1, !0];

/// Checks `passes` on a kernel that stores each expression of `x` and `y`, for each of `inputs`.
fn check(passes: &str, scalar: &str, inputs: &[u32], expressions: &[String]) -> String {
    let (count, each) = (inputs.len(), expressions.len());
    let stores: String = expressions
        .iter()
        .enumerate()
        .map(|(at, value)| format!("store(access(out, add(%base, {at})), convert<u32>({value}))\n"))
        .collect();
    let source = format!(
        "//! workgroups = [{count}]
        //! bind.input.value = {inputs:?}
        //! bind.out.len = {}
        @group(0) @binding(0) var<storage, read> input: array<u32>
        @group(0) @binding(1) var<storage, read_write> out: array<u32>
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) %id: vec3u) {{
          %base = mul(extract(%id, 0), {each})
          %x = convert<{scalar}>(load(access(input, extract(%id, 0))))
          %y = convert<{scalar}>(load(access(input, rem(mul(extract(%id, 0), 7), {count}))))
          {stores}
        }}",
        count * each
    );
    let options = Options { from: Language::Ir, ..Options::with_passes(passes) };
    let optimized =
        kerf::optimize(&source, &options).unwrap_or_else(|error| panic!("{}", error.render("kernel", &source)));
    crate::same_results(&source, Language::Ir, &optimized.module, false)
        .unwrap_or_else(|why| panic!("{why}\n{expressions:?}"));
    optimized.module.to_string()
}

fn literal(scalar: &str, word: u32) -> String {
    if scalar == "i32" { format!("{}i", word as i32) } else { format!("{word}u") }
}

#[test]
fn division_and_remainder_by_any_constant_are_exact() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut divisors: Vec<u32> =
        (2..40).chain([641, 1000, 65535, 65537, 0x7fff_ffff, 0x8000_0000, 0x8000_0001]).collect();
    divisors.extend((0..40).map(|_| (random.u32(..) >> random.u32(0..30)).max(2)));
    divisors.extend((2..20).map(u32::wrapping_neg));
    for (scalar, divisor) in divisors.into_iter().flat_map(|divisor| [("u32", divisor), ("i32", divisor)]) {
        let multiples = [1, 2, u32::MAX / divisor, i32::MAX as u32 / divisor, 4095 / divisor]
            .map(|times| divisor.wrapping_mul(times));
        let near =
            multiples.into_iter().flat_map(|at| [at.wrapping_sub(1), at, at.wrapping_neg(), 1u32.wrapping_sub(at)]);
        let inputs: Vec<u32> = near.chain(EDGES).chain((0..8).map(|_| random.u32(..))).collect();
        let (by, small) = (literal(scalar, divisor), format!("and(%x, {})", literal(scalar, 4095)));
        let expressions = ["div", "rem", "mul"]
            .into_iter()
            .flat_map(|op| ["%x", &small, "shr(%x, 1)"].map(|x| format!("{op}({x}, {by})")));
        let output = check("strength-reduce", scalar, &inputs, &expressions.collect::<Vec<_>>());
        assert!(!output.contains("div(") && !output.contains("rem("), "{output}");
    }
}

#[test]
fn folding_and_ranges_keep_the_results_of_random_expressions() {
    fn expression(random: &mut fastrand::Rng, scalar: &str, depth: u32) -> String {
        if depth == 0 || random.u8(0..5) == 0 {
            let constant = literal(scalar, EDGES[random.usize(..EDGES.len())]);
            return ["%x", "%y", &constant, &constant][random.usize(..4)].into();
        }
        let [a, b, c] = [(); 3].map(|()| expression(random, scalar, depth - 1));
        let mut pick = |ops: &'static str| random.choice(ops.split(' ').collect::<Vec<_>>()).unwrap();
        match pick("binary binary binary binary shift compare select unary clamp") {
            "binary" => format!("{}({a}, {b})", pick("add sub mul div rem and or xor min max")),
            "shift" => format!("{}({a}, convert<u32>({b}))", pick("shl shr")),
            "compare" => format!("convert<{scalar}>({}({a}, {b}))", pick("eq ne lt le gt ge")),
            "select" => format!("select({a}, {b}, not({}({c}, {a})))", pick("eq ne lt le gt ge")),
            "unary" => format!("{}({a})", pick("complement abs countOneBits")),
            _ => format!("clamp({a}, {b}, {c})"),
        }
    }
    let mut random = fastrand::Rng::with_seed(2);
    let inputs: Vec<u32> = EDGES.into_iter().chain((0..15).map(|_| random.u32(..))).collect();
    for round in 0..60 {
        let scalar = ["u32", "i32"][round % 2];
        let expressions: Vec<String> = (0..100).map(|_| expression(&mut random, scalar, 3)).collect();
        check("combine(gvn,fold),range,strength-reduce,dce", scalar, &inputs, &expressions);
    }
}
