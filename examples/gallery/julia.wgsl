//! workgroups = [48, 30]
//! tolerance = 0.01
//! bind.view = { value = { c = [-0.745, 0.186], zoom = 1.9, steps = 12 } }
//! bind.picture = { size = [384, 240] }
// A Julia set in a storage texture, coloured by how near each orbit comes to two traps.
struct View { c: vec2f, zoom: f32, steps: u32 }

@group(0) @binding(0) var<uniform> view: View;
@group(0) @binding(1) var picture: texture_storage_2d<rgba16float, write>;

struct Orbit { z: vec2f, to_origin: f32, to_ring: f32 }

fn follow(orbit: ptr<function, Orbit>) {
  let z = clamp((*orbit).z, vec2f(-4.0), vec2f(4.0));
  (*orbit).z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + view.c;
  (*orbit).to_origin = min((*orbit).to_origin, length((*orbit).z));
  (*orbit).to_ring = min((*orbit).to_ring, abs(length((*orbit).z) - 0.25));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let size = vec2f(textureDimensions(picture));
  var orbit = Orbit((vec2f(id.xy) - size / 2.0) / size.y * view.zoom, 2.0, 2.0);
  for (var i = 0u; i < view.steps; i++) {
    follow(&orbit);
  }
  let glow = exp(-3.0 * orbit.to_origin);
  let ring = exp(-24.0 * orbit.to_ring);
  let colour = vec3f(0.03, 0.04, 0.12) + glow * vec3f(0.1, 0.55, 0.9) + ring * vec3f(0.9, 0.4, 0.0);
  textureStore(picture, id.xy, vec4f(saturate(colour), 1.0));
}
