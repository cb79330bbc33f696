//! workgroups = [512]
//! bind.dims = { value = { rows = 512, cols = 768, epsilon = 1e-5 } }
//! bind.input = { len = 393216 }
//! bind.gain = { len = 768 }
//! bind.shift = { len = 768 }
//! bind.output = { len = 393216 }
// Layer normalization, one workgroup per row.
struct Dims { rows: u32, cols: u32, epsilon: f32 }

@group(0) @binding(0) var<uniform> dims: Dims;
@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read> gain: array<f32>;
@group(0) @binding(3) var<storage, read> shift: array<f32>;
@group(0) @binding(4) var<storage, read_write> output: array<f32>;

const THREADS = 64u;
var<workgroup> partial: array<f32, THREADS>;

fn workgroup_sum(value: f32, thread: u32) -> f32 {
  partial[thread] = value;
  workgroupBarrier();
  for (var half = THREADS / 2u; half > 0u; half >>= 1u) {
    if (thread < half) {
      partial[thread] += partial[thread + half];
    }
    workgroupBarrier();
  }
  let total = partial[0];
  workgroupBarrier();
  return total;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  if (group.x >= dims.rows) {
    return;
  }
  let start = group.x * dims.cols;
  var sum = 0.0;
  for (var col = thread; col < dims.cols; col += THREADS) {
    sum += input[start + col];
  }
  let mean = workgroup_sum(sum, thread) / f32(dims.cols);
  var squares = 0.0;
  for (var col = thread; col < dims.cols; col += THREADS) {
    let centred = input[start + col] - mean;
    squares += centred * centred;
  }
  let scale = inverseSqrt(workgroup_sum(squares, thread) / f32(dims.cols) + dims.epsilon);
  for (var col = thread; col < dims.cols; col += THREADS) {
    output[start + col] = (input[start + col] - mean) * scale * gain[col] + shift[col];
  }
}
