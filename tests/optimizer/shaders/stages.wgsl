// Parts of WGSL that compute kernels on buffers never reach.
enable f16;
diagnostic(off, derivative_uniformity);

struct Varyings {
  @builtin(position) @invariant position: vec4f,
  @location(0) uv: vec2f,
  @location(1) @interpolate(flat) layer: u32,
}

override gain: f32 = 1.5;
override tile = 4u;
@group(0) @binding(0) var<uniform> transform: mat4x4f;
@group(0) @binding(1) var layers: texture_2d_array<f32>;
@group(0) @binding(2) var shadow: texture_depth_2d;
@group(0) @binding(3) var smooth_sampler: sampler;
@group(0) @binding(4) var compare_sampler: sampler_comparison;
@group(0) @binding(5) var canvas: texture_storage_2d<rgba8unorm, write>;
var<workgroup> cache: array<vec2h, tile * tile>;

@vertex
fn place(@location(0) corner: vec3f, @builtin(instance_index) instance: u32) -> Varyings {
  var out: Varyings;
  out.position = transform * vec4f(corner, 1.0);
  out.uv = corner.xy * 0.5 + 0.5;
  out.layer = instance % 3u;
  return out;
}

@fragment
fn shade(in: Varyings) -> @location(0) vec4f {
  let colour = textureSample(layers, smooth_sampler, in.uv, in.layer, vec2i(1, -1));
  if colour.a < 0.1 {
    discard;
  }
  let split = modf(colour.r * gain);
  return colour * textureSampleCompare(shadow, compare_sampler, in.uv, split.fract) + fwidth(in.uv.x);
}

@compute @workgroup_size(tile, tile)
fn paint(@builtin(local_invocation_id) at: vec3u, @builtin(local_invocation_index) index: u32) {
  cache[index] = vec2h(textureLoad(layers, at.xy, 1, 0).xy) * 0.5h;
  textureStore(canvas, at.xy, vec4f(vec2f(workgroupUniformLoad(&cache[0])), 0.0, 1.0));
}
