//! workgroups = [2]
//! tolerance = 0.02
//! bind.points = { len = 32, range = [-0.7, 1.7] }
//! bind.out = { len = 32 }
//! bind.flat = { size = [5, 3] }
//! bind.layers = { size = [4, 4, 3], format = "rg16float" }
//! bind.volume = { size = [3, 4, 5] }
//! bind.cube = { size = [8, 8], format = "r8unorm" }
//! bind.depth = { size = [4, 4] }
//! bind.counts = { size = [4, 4], format = "rgba16sint", range = [-300, 300] }
//! bind.tiled = { address = "repeat" }
//! bind.mirrored = { address = "mirror", filter = "nearest" }
//! bind.shadow = { compare = "greater" }
@group(0) @binding(0) var<storage> points: array<vec3f>;
@group(0) @binding(1) var<storage, read_write> out: array<array<vec4f, 17>>;
@group(0) @binding(2) var flat: texture_2d<f32>;
@group(0) @binding(3) var layers: texture_2d_array<f32>;
@group(0) @binding(4) var volume: texture_3d<f32>;
@group(0) @binding(5) var cube: texture_cube<f32>;
@group(0) @binding(6) var depth: texture_depth_2d;
@group(0) @binding(7) var counts: texture_2d<i32>;
@group(0) @binding(8) var line: texture_1d<u32>;
@group(2) @binding(0) var clamped: sampler;
@group(2) @binding(1) var tiled: sampler;
@group(2) @binding(2) var mirrored: sampler;
@group(2) @binding(3) var shadow: sampler_comparison;

fn blend(image: texture_2d<f32>, by: sampler, at: vec2f) -> vec4f {
  return textureSampleLevel(image, by, at, 0.0);
}

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let p = points[id.x];
  let texel = vec2(id.x % 4u, id.x / 4u % 3u);
  out[id.x] = array(
    blend(flat, clamped, p.xy),
    blend(flat, tiled, p.xy),
    blend(flat, mirrored, p.xy),
    textureSampleLevel(flat, tiled, p.xy, 0.0, vec2(1, -2)),
    textureSampleGrad(flat, clamped, p.xy, vec2(0.1), vec2(0.1)),
    textureSampleBaseClampToEdge(flat, tiled, p.xy),
    textureSampleLevel(layers, clamped, p.xy, id.x % 4u, 0.0),
    textureSampleLevel(volume, tiled, p, 0.0),
    textureSampleLevel(cube, clamped, p - 0.5, 0.0),
    textureGather(2, flat, tiled, p.xy),
    textureGather(1, layers, clamped, p.xy, 2, vec2(1, 0)),
    textureGatherCompare(depth, shadow, p.xy, p.z),
    vec4(textureSampleCompareLevel(depth, shadow, p.xy, p.z), textureLoad(depth, texel, 0), vec2f(textureDimensions(cube))),
    vec4f(textureLoad(counts, texel, 0)),
    vec4f(textureLoad(line, id.x, 0)),
    textureLoad(layers, texel, 1, 0) + textureLoad(volume, vec3(texel.yx, 4u), 0),
    vec4f(vec4(textureDimensions(volume), textureNumLayers(layers) + 10u * textureNumLevels(flat))),
  );
}
