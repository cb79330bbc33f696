//! workgroups = [15, 15, 4]
//! bind.shape = { value = { heads = 4, tokens = 120, depth = 64, scale = 0.125 } }
//! bind.queries = { len = 30720 }
//! bind.keys = { len = 30720 }
//! bind.scores = { len = 57600 }
// Scaled dot products of queries and keys for each head, with a causal mask.
struct Shape { heads: u32, tokens: u32, depth: u32, scale: f32 }

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> queries: array<f32>;
@group(0) @binding(2) var<storage, read> keys: array<f32>;
@group(0) @binding(3) var<storage, read_write> scores: array<f32>;

fn score(head: u32, query: u32, key: u32) -> f32 {
  if (key > query) {
    return -1e30;
  }
  var sum = 0.0;
  for (var d = 0u; d < shape.depth; d++) {
    sum += queries[(head * shape.tokens + query) * shape.depth + d] * keys[(head * shape.tokens + key) * shape.depth + d];
  }
  return sum * shape.scale;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if (id.x < shape.tokens && id.y < shape.tokens && id.z < shape.heads) {
    scores[(id.z * shape.tokens + id.y) * shape.tokens + id.x] = score(id.z, id.y, id.x);
  }
}
