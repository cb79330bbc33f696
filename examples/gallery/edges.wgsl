//! workgroups = [32, 32]
//! tolerance = 0.01
//! bind.edges = { size = [256, 256] }
// Sobel edges of a texture, which starts as noise. Drop a picture of your own on `photo`.
@group(0) @binding(0) var photo: texture_2d<f32>;
@group(0) @binding(1) var edges: texture_storage_2d<rgba8unorm, write>;

fn brightness(at: vec2i) -> f32 {
  let size = vec2i(textureDimensions(photo));
  let scaled = at * size / vec2i(textureDimensions(edges));
  return dot(textureLoad(photo, clamp(scaled, vec2i(0), size - 1), 0).rgb, vec3f(0.3, 0.6, 0.1));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
  var weights = array(1.0, 2.0, 1.0);
  var slope = vec2f();
  for (var i = -1; i <= 1; i++) {
    let at = vec2i(id.xy);
    slope.x += weights[i + 1] * (brightness(at + vec2i(1, i)) - brightness(at + vec2i(-1, i)));
    slope.y += weights[i + 1] * (brightness(at + vec2i(i, 1)) - brightness(at + vec2i(i, -1)));
  }
  textureStore(edges, id.xy, vec4f(saturate(vec3f(abs(slope), length(slope) / 2.0)), 1.0));
}
