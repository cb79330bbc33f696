//! tolerance = 1e-3
//! bind.colour = { size = [70, 5] }
//! bind.heights = { size = [70, 5], fill = "iota", expect = [[1, 3, 5]] }
//! bind.stack = { size = [70, 5, 2] }
//! bind.signed = { size = [70, 5, 3] }
//! [[step]]
//! kernel = "raise"
//! workgroups = [9]
//! [[step]]
//! kernel = "paint"
//! workgroups = [9]
@group(0) @binding(0) var colour: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(1) var heights: texture_storage_2d<r32float, read_write>;
@group(0) @binding(2) var stack: texture_storage_2d_array<rgba16float, write>;
@group(0) @binding(3) var signed: texture_storage_3d<rgba8sint, write>;

@compute @workgroup_size(8, 5)
fn raise(@builtin(global_invocation_id) id: vec3u) {
  if all(id.xy < textureDimensions(heights)) {
    textureStore(heights, id.xy, textureLoad(heights, id.xy) * 2.0 + 1.0);
  }
}

@compute @workgroup_size(8, 5)
fn paint(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= 70u { return; }
  let height = textureLoad(heights, vec2(69u - id.x, id.y)).x;
  textureStore(colour, id.xy, vec4(height / 500.0, 0.25, -1.0, 1.0));
  textureStore(stack, id.xy, 1, vec4(height, 0.1, 0.0, -height));
  textureStore(signed, vec3(id.xy, 2u), vec4(i32(id.x) - 35, 1, -2, 3));
}
