//! workgroups = [784]
//! bind.pool = { value = { channels = 64, height = 56, width = 56, window = 3, stride = 1, padding = 1 } }
//! bind.input = { len = 200704 }
//! bind.output = { len = 200704 }
// Max pooling over a CHW tensor, with one flat index for each output.
struct Pool { channels: i32, height: i32, width: i32, window: i32, stride: i32, padding: i32 }

@group(0) @binding(0) var<uniform> pool: Pool;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read_write> output: array<f32>;

fn pooled(size: i32) -> i32 {
  return (size + 2 * pool.padding - pool.window) / pool.stride + 1;
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = i32(id.x);
  let out_width = pooled(pool.width);
  let out_height = pooled(pool.height);
  if (index >= pool.channels * out_height * out_width) {
    return;
  }
  let channel = index / (out_width * out_height);
  let top = (index / out_width) % out_height * pool.stride - pool.padding;
  let left = index % out_width * pool.stride - pool.padding;
  var best = -1e30;
  for (var dy = 0; dy < pool.window; dy++) {
    let y = top + dy;
    if (y < 0 || y >= pool.height) {
      continue;
    }
    for (var dx = 0; dx < pool.window; dx++) {
      let x = left + dx;
      if (x < 0 || x >= pool.width) {
        continue;
      }
      best = max(best, input[(channel * pool.height + y) * pool.width + x]);
    }
  }
  output[index] = best;
}
