//! workgroups = [1563]
//! bind.signal = { len = 100000 }
//! bind.taps = { len = 31 }
//! bind.filtered = { len = 100000 }
// A causal finite impulse response filter, summing straight into the output buffer.
@group(0) @binding(0) var<storage, read> signal: array<f32>;
@group(0) @binding(1) var<storage, read> taps: array<f32>;
@group(0) @binding(2) var<storage, read_write> filtered: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let n = id.x;
  if (n >= arrayLength(&filtered)) {
    return;
  }
  filtered[n] = 0.0;
  for (var k = 0u; k < arrayLength(&taps); k++) {
    if (k <= n) {
      filtered[n] += taps[k] * signal[n - k];
    }
  }
}
