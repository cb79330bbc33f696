//! workgroups = [9, 9, 15]
//! bind.grid = { value = { size = [70, 66, 60], rate = 0.1 } }
//! bind.now = { len = 277200, range = [0, 1] }
//! bind.next = { len = 277200 }
// One explicit step of the heat equation: a seven-point stencil with fixed walls.
struct Grid { size: vec3u, rate: f32 }

@group(0) @binding(0) var<uniform> grid: Grid;
@group(0) @binding(1) var<storage, read> now: array<f32>;
@group(0) @binding(2) var<storage, read_write> next: array<f32>;

fn at(cell: vec3u) -> u32 {
  return (cell.z * grid.size.y + cell.y) * grid.size.x + cell.x;
}

@compute @workgroup_size(8, 8, 4)
fn main(@builtin(global_invocation_id) cell: vec3u) {
  if (any(cell >= grid.size)) {
    return;
  }
  let centre = now[at(cell)];
  if (any(cell == vec3u(0)) || any(cell == grid.size - 1u)) {
    next[at(cell)] = centre;
    return;
  }
  var around = now[at(cell - vec3u(1, 0, 0))] + now[at(cell + vec3u(1, 0, 0))];
  around += now[at(cell - vec3u(0, 1, 0))] + now[at(cell + vec3u(0, 1, 0))];
  around += now[at(cell - vec3u(0, 0, 1))] + now[at(cell + vec3u(0, 0, 1))];
  next[at(cell)] = centre + grid.rate * (around - 6.0 * centre);
}
