//! workgroups = [79]
//! bind.sizes = { value = { points = 10000, clusters = 24, features = 16 } }
//! bind.points = { len = 160000 }
//! bind.centroids = { len = 384 }
//! bind.labels = { len = 10000 }
//! bind.members = { len = 24 }
// The assignment step of k-means: labels each point with its nearest centroid, and counts each cluster's members.
struct Sizes { points: u32, clusters: u32, features: u32 }

@group(0) @binding(0) var<uniform> sizes: Sizes;
@group(0) @binding(1) var<storage, read> points: array<f32>;
@group(0) @binding(2) var<storage, read> centroids: array<f32>;
@group(0) @binding(3) var<storage, read_write> labels: array<u32>;
@group(0) @binding(4) var<storage, read_write> members: array<atomic<u32>>;

fn squared_distance(point: u32, cluster: u32) -> f32 {
  var sum = 0.0;
  for (var f = 0u; f < sizes.features; f++) {
    let d = points[point * sizes.features + f] - centroids[cluster * sizes.features + f];
    sum += d * d;
  }
  return sum;
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if (id.x >= sizes.points) {
    return;
  }
  var nearest = 0u;
  var least = 1e30;
  for (var cluster = 0u; cluster < sizes.clusters; cluster++) {
    let d = squared_distance(id.x, cluster);
    if (d < least) {
      least = d;
      nearest = cluster;
    }
  }
  labels[id.x] = nearest;
  atomicAdd(&members[nearest], 1u);
}
