//! workgroups = [2]
//! bind.input = { len = 64, range = [0, 4294967296], value = [[0, 1], [2147483648, 4294967295], [4294967295, 0], [7, 32]] }
//! bind.out = { len = 64 }
struct Extremes { low: atomic<i32>, high: atomic<i32>, bits: array<atomic<u32>, 5> }
@group(0) @binding(0) var<storage> input: array<vec2u>;
@group(0) @binding(1) var<storage, read_write> out: array<array<vec2u, 26>>;
@group(0) @binding(2) var<storage, read_write> extremes: Extremes;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let a = input[id.x].x;
  let b = input[id.x].y;
  let x = i32(a);
  let y = i32(b);
  let offset = b % 40u;
  let count = (b >> 8u) % 40u;
  let bytes = unpack4xI8(a) * 2;
  out[id.x] = array(
    vec2(a / b, u32(x / y)), vec2(a % b, u32((x & 0xffff) % ((y & 0xff) + 1))), vec2(a << b, u32(x >> b)), vec2(a >> b, u32(-x)),
    vec2(a * b, ~a), vec2(abs(a), u32(abs(x))), vec2(min(a, b), u32(min(x, y))), vec2(max(a, b), u32(max(x, y))),
    vec2(clamp(a, 9u, b | 9u), u32(sign(x))), vec2(countLeadingZeros(a), countTrailingZeros(a)),
    vec2(countOneBits(a), reverseBits(a)), vec2(firstLeadingBit(a), u32(firstLeadingBit(x))), firstTrailingBit(input[id.x]),
    vec2(extractBits(a, offset, count), u32(extractBits(x, offset, count))), insertBits(vec2(a), vec2(b, ~b), offset, count),
    vec2(dot4U8Packed(a, b), u32(dot4I8Packed(a, b))), vec2(pack4xI8(bytes), pack4xI8Clamp(bytes)),
    vec2(pack4xU8(unpack4xU8(a) * 2u), pack4xU8Clamp(unpack4xU8(a) * 2u)), vec2(dot(input[id.x], vec2(b, 3u)), u32(dot(bytes, bytes))),
    vec2(u32(a < b), u32(x < y)), vec2(u32(all(input[id.x] > vec2(9u))), u32(any(input[id.x] == vec2(0u)))),
    bitcast<vec2u>(vec2(f32(a >> 8u), f32(x >> 8u))), vec2(u32(f32(x) * 4.0), u32(i32(f32(x >> 8u) * 1024.0))) >> vec2(12u),
    vec2(u32(bool(a)), u32(!bool(y))), input[id.x].yx ^ vec2(a & b, a | b), vec2(arrayLength(&input), input[id.x][b % 2u]),
  );
  atomicMin(&extremes.low, x);
  atomicMax(&extremes.high, y);
  atomicAdd(&extremes.bits[0], a);
  atomicSub(&extremes.bits[1], b);
  atomicOr(&extremes.bits[2], a & b & 0xff00u);
  atomicXor(&extremes.bits[3], a);
  atomicAnd(&extremes.bits[4], a);
}
