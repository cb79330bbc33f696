// A ray marcher with early exits, texel loads, an override and a struct of outputs.
struct Hit { distance: f32, material: i32 }
struct Output { @location(0) colour: vec4f }
override steps = 24;
const PALETTE = array(vec3(0.9, 0.2, 0.1), vec3(0.1, 0.7, 0.3), vec3(0.2, 0.3, 0.9));
@group(0) @binding(1) var image: texture_2d<f32>;

@vertex
fn vertex(@location(0) corner: vec2f) -> @builtin(position) vec4f {
  return vec4(corner, 0.0, 1.0);
}

fn nearest(p: vec3f) -> Hit {
  var best = Hit(p.y + 1.0, 0);
  for (var i = 1; i < 3; i++) {
    let distance = length(p - vec3(f32(i) * 1.4 - 2.1, 0.0, 3.0)) - 0.8;
    if distance >= best.distance { continue; }
    best = Hit(distance, i);
  }
  return best;
}

@fragment
fn fragment(@builtin(position) position: vec4f, @builtin(front_facing) front: bool) -> Output {
  let ray = normalize(vec3((position.xy / 32.0 - 1.0) * vec2(1.0, -1.0), 1.0));
  var travelled = 0.0;
  var step = 0;
  loop {
    let hit = nearest(ray * travelled);
    if hit.distance < 0.05 {
      return Output(vec4(PALETTE[hit.material] * (1.0 - f32(step) / f32(steps)), select(0.5, 1.0, front)));
    }
    travelled += hit.distance;
    continuing {
      step++;
      break if step == steps || travelled > 9.0;
    }
  }
  let level = step % 3;
  return Output(textureLoad(image, vec2u(position.xy) % textureDimensions(image, level), level));
}
