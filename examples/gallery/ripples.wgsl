//! bind.pond = { value = { width = 192, height = 120, damping = 0.996 } }
//! bind.height = { len = 23040, show = "heatmap", width = 192 }
//! bind.speed = { len = 23040 }
//! [[step]]
//! kernel = "rain"
//! workgroups = [1]
//! [[step]]
//! kernel = "accelerate"
//! workgroups = [24, 15]
//! [[step]]
//! kernel = "advance"
//! workgroups = [24, 15]
// Rain on a pond: one time step of the wave equation, in three dispatches.
struct Pond { width: u32, height: u32, damping: f32 }

@group(0) @binding(0) var<uniform> pond: Pond;
@group(0) @binding(1) var<storage, read_write> height: array<f32>;
@group(0) @binding(2) var<storage, read_write> speed: array<f32>;
@group(0) @binding(3) var<storage, read_write> clock: u32;

fn cell(at: vec2i) -> u32 {
  let inside = vec2u(clamp(at, vec2i(0), vec2i(vec2u(pond.width, pond.height)) - 1));
  return inside.y * pond.width + inside.x;
}

// Every 24 steps, a drop falls somewhere new.
@compute @workgroup_size(1)
fn rain() {
  if clock % 24u == 0u {
    let bits = (clock + 5u) * 2654435761u;
    let centre = vec2i(vec2u((bits >> 8u) % pond.width, (bits >> 20u) % pond.height));
    for (var y = -7; y <= 7; y++) {
      for (var x = -7; x <= 7; x++) {
        let spread = f32(x * x + y * y) / 8.0;
        height[cell(centre + vec2i(x, y))] += (1.0 - spread) * exp(-spread);
      }
    }
  }
  clock++;
}

@compute @workgroup_size(8, 8)
fn accelerate(@builtin(global_invocation_id) id: vec3u) {
  let at = vec2i(id.xy);
  var neighbours = array(vec2i(-1, 0), vec2i(1, 0), vec2i(0, -1), vec2i(0, 1));
  var pull = 0.0;
  for (var i = 0; i < 4; i++) {
    pull += height[cell(at + neighbours[i])] - height[cell(at)];
  }
  speed[cell(at)] = (speed[cell(at)] + 0.3 * pull) * pond.damping;
}

@compute @workgroup_size(8, 8)
fn advance(@builtin(global_invocation_id) id: vec3u) {
  height[cell(vec2i(id.xy))] += speed[cell(vec2i(id.xy))];
}
