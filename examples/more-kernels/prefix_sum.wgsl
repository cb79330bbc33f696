//! workgroups = [782]
//! bind.values = { len = 100000 }
//! bind.sums = { len = 100000 }
//! bind.totals = { len = 782 }
// The inclusive prefix sums of each block of 128 values (Hillis and Steele), and each block's total.
@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
@group(0) @binding(2) var<storage, read_write> totals: array<u32>;

const BLOCK = 128u;
var<workgroup> running: array<u32, BLOCK>;

@compute @workgroup_size(BLOCK)
fn main(
  @builtin(global_invocation_id) id: vec3u,
  @builtin(local_invocation_id) local: vec3u,
  @builtin(workgroup_id) group: vec3u,
) {
  let count = arrayLength(&values);
  if (id.x < count) {
    running[local.x] = values[id.x];
  }
  workgroupBarrier();
  for (var reach = 1u; reach < BLOCK; reach *= 2u) {
    var before = 0u;
    if (local.x >= reach) {
      before = running[local.x - reach];
    }
    workgroupBarrier();
    running[local.x] += before;
    workgroupBarrier();
  }
  if (id.x < count) {
    sums[id.x] = running[local.x];
  }
  if (local.x == BLOCK - 1u) {
    totals[group.x] = running[local.x];
  }
}
