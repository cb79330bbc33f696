//! workgroups = [8]
//! bind.steps = { len = 512, expect = [0, 1, 7, 2, 5, 8, 16, 3], show = "plot" }
// How many steps each number takes to reach 1 under the Collatz rule.
@group(0) @binding(0) var<storage, read_write> steps: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  var n = id.x + 1u;
  var count = 0u;
  while n != 1u {
    if n % 2u == 0u {
      n /= 2u;
    } else {
      n = 3u * n + 1u;
    }
    count++;
  }
  steps[id.x] = count;
}
