use kerf::launch::Data;

use crate::{Case, declines, fires, fires_fixed, kernel, product};

#[test]
fn the_general_kernel_stays_behind_a_guard() {
    fires(&product(), "specialize").has("== 18u").has("< 7u").has("== 0.5").has("else");
    fires(&product(), "specialize(floats=false)").lacks("== 0.5");
}

#[test]
fn a_fixed_launch_needs_no_guard_and_keeps_its_bindings() {
    fires_fixed(&product(), "specialize").lacks("else").lacks("p.count").has("_ = &p;");
}

#[test]
fn the_guard_tells_the_two_zeros_apart() {
    let source = kernel("", "out[at] = f32(bitcast<u32>(p.scale) >> 31u);").replace("scale = 0.5", "scale = 0");
    let negative = Data::Table(vec![("scale".into(), Data::Number(-0.0))]);
    fires(&source, "specialize").agrees_under(|header| header.bind_mut("p").value = Some(negative));
}

#[test]
fn lengths_are_guarded() {
    let case = fires(&kernel("", "if at < arrayLength(&a) { out[at] = a[at] + f32(arrayLength(&a)); }"), "specialize");
    case.has("1024.0").agrees_under(|header| header.bind_mut("a").len = Some(50));
    fires(&product(), "specialize,coarsen(x=4,y=4)").agrees_under(|header| header.bind_mut("a").len = Some(126));
}

#[test]
fn overrides_stay_overridable_even_in_a_fixed_launch() {
    let source = kernel("override n = 3u;", "for (var k = 0u; k < n; k++) { out[at] += a[k]; }");
    fires_fixed(&source, "specialize").has("n == 3u").agrees_under(|header| header.overrides.push(("n".into(), 5.0)));
}

#[test]
fn vectors_in_a_uniform_may_be_indexed_by_a_variable() {
    let source = kernel("@group(0) @binding(3) var<uniform> v: vec4u;", "out[at] = f32(v[id.x & 3u]);");
    let case = fires(&format!("//! bind.v = {{ value = [4, 3, 2, 1] }}\n{source}"), "specialize");
    case.has("vec4u(4u, 3u, 2u, 1u)").agrees_under(|header| header.bind_mut("v").value = None);
}

#[test]
fn it_declines_without_stated_values() {
    let bare = product().lines().filter(|line| !line.starts_with("//!")).collect::<Vec<_>>().join("\n");
    declines(&bare, "specialize", "no launch header");
    declines(&format!("//! workgroups = [1]\n{bare}"), "specialize", "no uniform value");
    declines(&format!("//! workgroups = [1]\n//! bind.q.len = 1\n{bare}"), "specialize", "header is wrong");
}

#[test]
fn input_data_is_never_assumed() {
    let source =
        kernel("", "out[at] = a[0] + p.scale;").replace("bind.a = { len = 1024 }", "bind.a = { value = [123] }");
    Case::with(&source, "specialize", true).lacks("123.");
}

#[test]
fn a_fixed_launch_makes_a_constant_of_a_length_alone() {
    fires_fixed(&kernel("", "out[at] = f32(arrayLength(&a));"), "specialize").has("1024.0").lacks("arrayLength");
}
