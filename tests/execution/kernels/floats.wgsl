//! workgroups = [2]
//! tolerance = 2e-3
//! bind.input = { len = 96, range = [0.1, 0.9] }
//! bind.out = { len = 32 }
@group(0) @binding(0) var<storage> input: array<vec3f>;
@group(0) @binding(1) var<storage, read_write> out: array<array<vec3f, 60>>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let a = input[id.x * 3];
  let b = input[id.x * 3 + 1] * 4.0 - 2.0;
  let c = input[id.x * 3 + 2] + 1.0;
  let m = mat3x3f(a, b, c);
  let wide = mat2x3f(b, a);
  let split = frexp(b);
  let parts = modf(b * 3.0);
  out[id.x] = array(
    abs(b), sign(b), min(a, b), max(a, b), clamp(b, a, c), saturate(b), ceil(b), floor(b), round(b), trunc(b),
    fract(b), sin(b), cos(b), tan(a), asin(a), acos(a), atan(b), atan2(b, a - 0.5), sinh(b), cosh(b),
    tanh(b), asinh(b), acosh(c), atanh(a), radians(b), degrees(b), exp(b), exp2(b), log(a), log2(c),
    pow(a, b), sqrt(a), inverseSqrt(c), fma(a, b, c), mix(a, b, c), mix(a, b, c.x), step(a, b), smoothstep(a, c, b),
    quantizeToF16(b), ldexp(a, vec3i(b * 2.0)), split.fract + vec3f(split.exp), parts.fract - parts.whole,
    vec3f(dot(a, b), length(b), distance(a, b)), cross(a, b), normalize(b), faceForward(a, b, c), reflect(a, b),
    refract(normalize(b), normalize(c), a.x), m * a, a * m, (m * wide)[1], (transpose(wide) * m)[2].xyy,
    vec3f(determinant(m), length(b.x), determinant(mat2x2f(a.xy, b.xy))), (m + m * 2.0 - transpose(m))[id.x % 3],
    b % a, -b / c, select(a, b, a < b), unpack4x8unorm(pack4x8unorm(vec4f(floor(b * 4.0) / 3.0, 0.0))).xyz,
    vec3f(unpack2x16float(pack2x16float(b.xy)), unpack2x16snorm(pack2x16snorm(b.yz)).x),
    vec3f(unpack2x16unorm(pack2x16unorm(a.xy)), unpack4x8snorm(pack4x8snorm(vec4f(floor(b * 4.0) / 3.0, 0.0))).y),
  );
}
