// Derivatives and implicit levels, which must not follow their uses into a branch, and a discard.
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var linear: sampler;
var<private> kept = 0.0;

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
  var corners = array(vec2(-1.0, -1.0), vec2(3.0, -1.0), vec2(-1.0, 3.0));
  return vec4(corners[index % 3u], 0.0, 1.0);
}

fn cut(at: vec2u) {
  if (at.x / 3u + at.y / 5u) % 7u == 0u { discard; }
  kept += 0.25;
}

@fragment
fn fragment(@builtin(position) position: vec4f) -> @location(0) vec4f {
  let at = vec2u(position.xy);
  let uv = position.xy * position.yx / 700.0;
  let fine = textureSample(image, linear, uv);
  let coarse = textureSampleBias(image, linear, uv, 1.5, vec2(1, 0));
  let slope = vec3(dpdx(uv.x * uv.y), dpdyFine(uv.x), fwidthCoarse(uv.y));
  var colour = vec4(0.0, 0.0, 0.0, 1.0);
  switch (at.x + at.y) % 4u {
    case 0u: { colour = fine; }
    case 1u: { colour = coarse; }
    case 2u: { colour = vec4(slope * 3.0, 1.0); }
    default: { colour = textureSampleGrad(image, linear, uv, slope.xy, slope.yz); }
  }
  cut(at);
  return colour + kept * textureGather(1, image, linear, uv);
}
