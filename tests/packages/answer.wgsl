@group(0) @binding(0) var<storage, read_write> out: u32;

@compute @workgroup_size(1)
fn main() {
  var x = 20u;
  x++;
  out = x * 2u;
}
