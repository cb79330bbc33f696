//! workgroups = [48, 30]
//! tolerance = 1e-3
//! bind.scene = { value = { width = 384, height = 240, blobs = 14, seed = 7 } }
//! bind.pixels = { len = 92160, show = "image", width = 384 }
// Glowing blobs that melt into each other, one invocation per pixel.
struct Scene { width: u32, height: u32, blobs: u32, seed: u32 }

@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var<storage, read_write> pixels: array<vec4f>;

// A number from 0 to 1 that depends only on the blob, the key and the seed.
fn random(blob: u32, key: u32) -> f32 {
  var bits = (blob * 8u + key + scene.seed * 1024u) * 2654435761u;
  bits = (bits ^ (bits >> 15u)) * 2246822519u;
  bits = (bits ^ (bits >> 13u)) * 3266489917u;
  return f32(bits >> 16u) / 65536.0;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= scene.width || id.y >= scene.height {
    return;
  }
  let here = vec2f(id.xy) / f32(scene.height);
  var field = 0.0;
  var tint = vec3f();
  for (var i = 0u; i < scene.blobs; i++) {
    let centre = vec2f(0.12 + 1.36 * random(i, 0u), 0.12 + 0.76 * random(i, 1u));
    let radius = 0.04 + 0.05 * random(i, 2u);
    let hue = random(i, 3u);
    let offset = here - centre;
    let pull = radius * radius / (dot(offset, offset) + 0.0005);
    field += pull;
    tint += pull * vec3f(1.0, 0.15 + 0.7 * hue, 0.75 - 0.7 * hue);
  }
  let light = 0.3 * smoothstep(0.2, 1.3, field) + 0.7 * smoothstep(1.2, 1.35, field);
  pixels[id.y * scene.width + id.x] = vec4f(mix(vec3f(0.05, 0.04, 0.12), tint / field, light), 1.0);
}
