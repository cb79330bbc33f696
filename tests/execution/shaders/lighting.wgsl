// Vertex attributes, matrices, a loop over lights, a shadow map and a cube map.
struct Light { position: vec3f, power: f32 }
struct Scene { transform: mat4x4f, lights: array<Light, 3> }
struct Varyings {
  @builtin(position) position: vec4f,
  @location(0) uv: vec2f,
  @location(1) normal: vec3f,
  @location(2) @interpolate(flat) layer: u32,
}
@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var linear: sampler;
@group(0) @binding(3) var layers: texture_2d_array<f32>;
@group(0) @binding(4) var sky: texture_cube<f32>;
@group(0) @binding(5) var shadows: texture_depth_2d;
@group(0) @binding(6) var compare: sampler_comparison;

@vertex
fn vertex(@location(0) corner: vec2f, @builtin(vertex_index) index: u32) -> Varyings {
  var out: Varyings;
  let bump = textureSampleLevel(image, linear, corner * 0.3, 1.0).x;
  out.position = vec4(corner, 0.5, 1.0) + scene.transform * vec4(corner, bump, 0.0) * 0.05;
  out.uv = corner * vec2(0.5, -0.5) + 0.5;
  out.normal = normalize(vec3(corner, 1.0));
  out.layer = index / 3u + 1u;
  return out;
}

fn shade(light: Light, normal: vec3f, total: ptr<function, f32>) {
  let facing = dot(normalize(light.position), normal);
  if facing < 0.2 { return; }
  *total += facing * light.power;
}

@fragment
fn fragment(in: Varyings) -> @location(0) vec4f {
  var light = 0.1;
  for (var i = 0; i < 3; i++) { shade(scene.lights[i], normalize(in.normal), &light); }
  var lit = 0.0;
  for (var y = -1; y <= 1; y++) {
    for (var x = -1; x <= 1; x++) {
      lit += textureSampleCompare(shadows, compare, in.uv + vec2f(vec2(x, y)) / 16.0, 0.5) / 9.0;
    }
  }
  let base = mix(textureSample(layers, linear, in.uv, in.layer), textureSample(sky, linear, reflect(in.normal, vec3(0.0, 0.6, 0.8))), 0.3);
  return vec4(base.rgb * light * (0.4 + lit), 1.0);
}
