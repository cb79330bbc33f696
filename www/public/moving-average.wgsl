//! workgroups = [4]
//! bind.window = { value = 8 }
//! bind.samples = { len = 264 }
//! bind.means = { len = 256 }
@group(0) @binding(0) var<uniform> window: u32;
@group(0) @binding(1) var<storage> samples: array<f32>;
@group(0) @binding(2) var<storage, read_write> means: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  var sum = 0.0;
  for (var i = 0u; i < window; i++) {
    sum += samples[id.x + i] * (1.0 / f32(window));
  }
  means[id.x] = sum;
}
