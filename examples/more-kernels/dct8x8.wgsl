//! workgroups = [32, 24]
//! bind.image = { value = { width = 256, height = 192 } }
//! bind.pixels = { len = 49152, range = [0, 1] }
//! bind.coefficients = { len = 49152 }
// The discrete cosine transform of each 8x8 block of an image, straight from its definition.
struct Image { width: u32, height: u32 }

@group(0) @binding(0) var<uniform> image: Image;
@group(0) @binding(1) var<storage, read> pixels: array<f32>;
@group(0) @binding(2) var<storage, read_write> coefficients: array<f32>;

const PI = 3.14159265;

fn basis(frequency: u32, position: u32) -> f32 {
  let weight = select(0.5, sqrt(0.125), frequency == 0u);
  return weight * cos(f32((2u * position + 1u) * frequency) * PI / 16.0);
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if (id.x >= image.width || id.y >= image.height) {
    return;
  }
  let corner = id.xy / 8u * 8u;
  let frequency = id.xy % 8u;
  var sum = 0.0;
  for (var y = 0u; y < 8u; y++) {
    for (var x = 0u; x < 8u; x++) {
      sum += pixels[(corner.y + y) * image.width + corner.x + x] * basis(frequency.x, x) * basis(frequency.y, y);
    }
  }
  coefficients[id.y * image.width + id.x] = sum;
}
