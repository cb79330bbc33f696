//! Writes the kernel that a plan stands for: its launch, declarations and functions.
//!
//! The kernel is well defined by construction. An invocation writes only its own slots, and reads
//! its neighbours' only between barriers, while nobody writes. Shared atomics commute and are not
//! read. Indices are brought into range, loops count, and barriers stand in uniform control flow.

use fastrand::Rng;

use crate::plan::{Node, Plan};

/// The slots of `out` that each invocation owns.
pub const SLOTS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ty {
    U32,
    I32,
    F32,
    Bool,
    Vec4u,
    Vec2i,
    Vec3f,
}

/// A `let`, a parameter or a loop's counter.
#[derive(Clone)]
pub struct Named {
    pub text: String,
    pub ty: Ty,
    pub is_uniform: bool,
    pub is_writable: bool,
    /// For a counter that is known to stay below 8.
    pub is_small: bool,
}

/// Which memory, if any, invocations are reading from each other just now.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Sharing {
    #[default]
    Nothing,
    Tile,
    Out,
}

/// What a statement may do where it stands.
#[derive(Clone, Default)]
pub struct Scope {
    pub names: Vec<Named>,
    /// Every invocation of the workgroup is here, as far as WGSL's analysis can tell.
    pub is_converged: bool,
    pub sharing: Sharing,
    /// For each jump that has a target: whether barriers there rely on everyone jumping together.
    pub on_break: Option<bool>,
    pub on_continue: Option<bool>,
    pub on_return: Option<bool>,
    /// How often this place may run in one call.
    pub trips: u32,
}

pub struct Helper {
    pub has_barriers: bool,
    pub cost: u32,
}

pub struct Writer {
    pub random: Rng,
    pub text: String,
    pub indent: usize,
    pub scope: Scope,
    pub helpers: Vec<Helper>,
    pub in_helper: bool,
    /// How many statements one call of the function at hand may execute.
    pub cost: u32,
    pub names: u32,
    pub theme: u64,
    /// Expressions must be uniform, or must not use the scope's names.
    pub uniform_only: bool,
    pub unscoped: bool,
    pub lanes: u32,
    /// Whether the function at hand may have any.
    pub has_barriers: bool,
    /// Floats stay exact and subgroups unused, so that every device gives the same results.
    pub is_portable: bool,
    pub has_subgroups: bool,
    pub may_race: bool,
    pub may_stray: bool,
}

pub struct Program {
    pub source: String,
    pub is_portable: bool,
    /// A barrier was left out on the chance that it is not needed.
    pub may_race: bool,
    /// Indices may be out of range, which `--checked` gives the meaning that they have in the interpreter.
    pub may_stray: bool,
    /// The one entry point to optimize.
    pub kernel: Option<String>,
}

const DECLARATIONS: &str = "struct Params { n: u32, m: u32, k: i32, scale: f32, v: vec4u }
struct Pair { a: u32, v: vec2i, list: array<u32, 3>, f: f32 }
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> inp: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
@group(0) @binding(3) var<storage, read_write> res: array<u32>;
@group(1) @binding(0) var<storage, read_write> totals: array<atomic<u32>, 12>;
@group(1) @binding(1) var<storage, read_write> cells: array<atomic<i32>>;
@group(1) @binding(2) var<storage, read_write> pairs: array<Pair>;
override knob: u32 = 3u;
const TABLE = array(3u, 0u, 0xffffffffu, 7u, 32u, 1u, 0x80000000u, 2u);
var<private> p0: u32 = 5u;
var<private> p1: array<i32, 2>;
var<workgroup> tally: atomic<u32>;
var<workgroup> token: u32;
";

/// Declarations that are added where they are used.
const EXTRAS: [(&str, &str); 8] = [
    ("exchange", "fn exchange(a: ptr<function, u32>, b: ptr<function, u32>) { let t = *a; *a = *b; *b = t + 1u; }"),
    ("bump", "fn bump(p: ptr<private, u32>, by: u32) { if by % 3u == 0u { return; } *p += by; }"),
    (
        "gather",
        "fn gather(list: array<u32, 4>, at: u32) -> Pair { var made: Pair; made.list[at % 3u] = list[at % 4u]; made.a = list[0]; return made; }",
    ),
    (
        "search",
        "fn search(list: ptr<function, array<u32, 4>>, least: u32) -> i32 {
  for (var i = 0; i < 4; i++) { if (*list)[i] > least { return i; } (*list)[i] += 1u; }
  return -1;
}",
    ),
    (
        "mingle",
        "fn mingle(p: ptr<storage, u32, read_write>, x: u32) -> u32 { let old = *p; *p = old * 3u + x; return old; }",
    ),
    ("stash", "fn stash(p: ptr<workgroup, u32>, x: u32) { *p ^= x; }"),
    ("image", "@group(2) @binding(0) var image: texture_storage_2d<r32uint, read_write>;"),
    ("HALVES", "const HALVES = array(vec2i(1, -1), vec2i(0, 7), vec2i(-8, 2));"),
];

/// The variables of every function, each with an expression that makes a `u32` of it.
const VARIABLES: [(&str, &str); 17] = [
    ("u0", "u0"),
    ("u1", "u1"),
    ("u2", "u2"),
    ("i0", "u32(i0)"),
    ("i1", "u32(i1)"),
    ("f0", "select(bitcast<u32>(f0), 0u, f0 == 0.0)"),
    ("f1", "select(bitcast<u32>(f1), 0u, f1 == 0.0)"),
    ("b0", "u32(b0)"),
    ("s0", "s0"),
    ("v0", "dot(v0, vec4u(1u, 3u, 5u, 7u))"),
    ("w0", "u32(w0.x * 3 + w0.y)"),
    ("g0", "u32(i32(g0.x * 4.0) + i32(g0.y * 16.0) + i32(g0.z * 64.0))"),
    ("arr", "arr[0] + arr[1] * 3u + arr[2] * 5u + arr[3] * 7u"),
    ("grid", "u32(grid[0][0] + grid[0][1] * 3 + grid[1][0] * 5 + grid[1][1] * 7)"),
    ("pair", "pair.a + u32(pair.v.x - pair.v.y) + pair.list[0] + pair.list[1] * 3u + pair.list[2] * 5u"),
    ("m0", "u32(i32(m0[0].x * 4.0 + m0[0].y * 8.0 + m0[1].x * 16.0 + m0[1].y * 32.0))"),
    ("p0", "p0 + u32(p1[0] - p1[1])"),
];

pub fn mentions(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
}

impl Writer {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{:width$}{}\n", "", line.as_ref(), width = 2 * self.indent);
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn initializer(&mut self, name: &str) -> String {
        let varying = format!("inp[gid + {}u]", self.random.u32(..8));
        let word = if self.chance(55) {
            varying
        } else {
            format!("{}u", self.pick(&[0, 1, 2, 7, 32, 33, 0x8000_0000, u32::MAX]))
        };
        let (signed, float) = (format!("bitcast<i32>({word})"), format!("f32({word} % 9u)"));
        let signed = if word.starts_with("inp") { signed } else { self.constant(Ty::I32) };
        let (ty, value) = match &name[..name.len() - usize::from(name.len() == 2)] {
            "u" => ("u32", word),
            "s" => ("u32", self.pick(&["params.m", "2u", "0u", "wid"]).into()),
            "i" => ("i32", signed),
            "f" => ("f32", float),
            "b" => ("bool", format!("{word} > 9u")),
            "v" => ("vec4u", format!("vec4u({word}, 1u, gid, 2u)")),
            "w" => ("vec2i", format!("vec2i({signed}, -1)")),
            "g" => ("vec3f", format!("vec3f({float}, 0.5, -2.0)")),
            "m" => ("mat2x2f", format!("mat2x2f({float}, 1.0, -0.5, 2.0)")),
            "arr" => ("array<u32, 4>", format!("array({word}, 1u, lid, 9u)")),
            "grid" => ("array<array<i32, 2>, 2>", format!("array(array({signed}, 2i), array(-3i, 4i))")),
            _ => ("Pair", format!("Pair({word}, vec2i(1, -2), array(4u, gid, 6u), 1.5)")),
        };
        if self.chance(15) { format!("var {name}: {ty};") } else { format!("var {name} = {value};") }
    }

    /// The body of a function, declaring only the variables that it uses.
    fn body(&mut self, nodes: &[Node], observed: u32, has_barriers: bool) -> String {
        let before = std::mem::take(&mut self.text);
        let names = std::mem::take(&mut self.scope.names);
        self.scope =
            Scope { names, is_converged: has_barriers, on_return: Some(has_barriers), trips: 1, ..Scope::default() };
        (self.indent, self.cost, self.has_barriers) = (1, 1, has_barriers);
        nodes.iter().for_each(|node| self.statement(node));
        let used = VARIABLES.iter().enumerate().filter(|(bit, _)| observed.rotate_right(2 * *bit as u32) & 3 != 0);
        let used: Vec<_> = used.filter(|(_, variable)| mentions(&self.text, variable.0)).collect();
        if self.in_helper {
            let parts: Vec<_> = used.iter().take(3).map(|(_, variable)| format!(" + ({})", variable.1)).collect();
            let start = ["x", "x + *p", "x + p0"][(self.theme as usize + self.helpers.len()) % 3];
            self.line(format!("return {start}{};", parts.concat()));
        } else {
            used.iter().for_each(|&(bit, variable)| {
                self.line(format!("out[gid * {SLOTS}u + {}u] += {};", bit as u32 % SLOTS, variable.1))
            });
        }
        let statements = std::mem::take(&mut self.text);
        for (index, (name, _)) in
            VARIABLES.iter().enumerate().filter(|(_, v)| v.0 != "p0" && mentions(&statements, v.0))
        {
            self.random = Rng::with_seed(self.theme + 100 * (index + 16 * self.helpers.len()) as u64);
            let declaration = self.initializer(name);
            self.line(declaration);
        }
        std::mem::replace(&mut self.text, before) + &statements
    }

    fn helper(&mut self, nodes: &[Node], has_barriers: bool) {
        let named = |text: &str, is_uniform, is_writable| Named {
            text: text.into(),
            ty: Ty::U32,
            is_uniform,
            is_writable,
            is_small: false,
        };
        self.scope.names = vec![named("x", false, false), named("n", true, false), named("(*p)", false, true)];
        let body = self.body(nodes, u32::MAX, has_barriers);
        let index = self.helpers.len();
        self.text += &format!(
            "fn h{index}(x: u32, p: ptr<function, u32>, n: u32, gid: u32, lid: u32, wid: u32) -> u32 {{\n{body}}}\n"
        );
        self.helpers.push(Helper { has_barriers, cost: self.cost });
    }
}

/// `portable` forces what is otherwise left to chance. `checked` lets indices stray out of range.
pub fn write(plan: &Plan, portable: bool, checked: bool) -> Program {
    let mut random = Rng::with_seed(plan.seed.into());
    let sizes = [[8, 1, 1], [16, 1, 1], [4, 4, 1], [4, 2, 1], [2, 2, 2], [1, 1, 1], [6, 1, 1], [8, 4, 1]];
    let [x, y, z] = sizes[random.usize(..sizes.len())];
    let grid = [random.u32(1..=3), if y > 1 { random.u32(1..=3) } else { 1 }];
    let (lanes, invocations) = (x * y * z, x * y * z * grid[0] * grid[1]);
    let (has_barriers, is_portable) = (random.u32(..100) < 45, random.bool() || portable);
    let (n, m, k, knob) =
        (random.u32(invocations / 2..=invocations), random.u32(..6), random.i32(-4..5), random.u32(..40));
    let range = ["[0, 4294967296]", "[0, 8]", "[0, 256]", "[4294967280, 4294967296]", "[2147483640, 2147483656]"]
        [random.usize(..5)];
    let header = format!(
        "//! tolerance = 0\n//! override.knob = {knob}\n\
         //! bind.params = {{ value = {{ n = {n}, m = {m}, k = {k}, scale = 0.5, v = [1, 0, 4294967295, 40] }} }}\n\
         //! bind.inp = {{ len = {}, range = {range} }}\n//! bind.out = {{ len = {}, fill = \"iota\" }}\n\
         //! bind.res = {{ len = {invocations} }}\n//! bind.cells = {{ len = {invocations} }}\n//! bind.pairs = {{ len = {invocations} }}\n",
        8 * invocations + 64,
        SLOTS * invocations,
    );
    let (is_guarded, is_flat) = (!has_barriers && random.bool(), y == 1 && random.bool());
    let mut writer = Writer {
        text: String::new(),
        indent: 0,
        scope: Scope::default(),
        helpers: Vec::new(),
        in_helper: true,
        cost: 0,
        names: 0,
        theme: plan.seed.into(),
        uniform_only: false,
        unscoped: false,
        has_subgroups: !is_portable && random.u32(..5) == 0,
        may_race: false,
        may_stray: checked && !is_portable,
        random,
        has_barriers,
        lanes,
        is_portable,
    };
    for (index, nodes) in plan.helpers.iter().enumerate() {
        writer.helper(nodes, has_barriers && plan.seed >> index & 1 == 1);
    }
    (writer.in_helper, writer.scope.names) = (false, Vec::new());
    let body = writer.body(&plan.body, plan.observed, has_barriers);
    let (width, height) = (x * grid[0], y * grid[1]);
    // The neighbours that share `out` must be those of one workgroup.
    let gid = match () {
        () if is_flat => "global.x".into(),
        () if has_barriers => format!("wid * {lanes}u + lid"),
        () => format!("(global.z * {height}u + global.y) * {width}u + global.x"),
    };
    let wid = if plan.seed.is_multiple_of(4) {
        "group.y * groups.x + group.x".into()
    } else {
        format!("group.y * {}u + group.x", grid[0])
    };
    let guard = if is_guarded { "  if gid >= params.n { return; }\n" } else { "" };
    let entry = |name: &str, body: &str| {
        format!(
            "@compute @workgroup_size({x}, {y}, {z})\n\
             fn {name}(@builtin(global_invocation_id) global: vec3u, @builtin(local_invocation_index) lid: u32,\n        \
             @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {{\n  \
             let wid = {wid};\n  let gid = {gid};\n{guard}{body}}}\n"
        )
    };
    let (mut code, mut steps) = (writer.text.clone() + &entry("main", &body), format!("//! workgroups = {grid:?}\n"));
    // A second kernel shares the helpers and the globals, and runs on what the first has left.
    let second = plan.helpers.first().filter(|_| plan.seed % 7 == 1);
    if let Some(nodes) = second {
        writer.scope.names.clear();
        code += &entry("second", &writer.body(nodes, plan.observed, has_barriers));
        steps = ["main", "second"].map(|name| format!("//! [[step]]\n//! kernel = \"{name}\"\n{steps}")).concat();
    }
    let extras: String =
        EXTRAS.iter().filter(|extra| mentions(&code, extra.0)).flat_map(|extra| [extra.1, "\n"]).collect();
    let image =
        if mentions(&code, "image") { format!("//! bind.image.size = [{invocations}, 2]\n") } else { String::new() };
    let enable = if writer.has_subgroups { "enable subgroups;\n" } else { "" };
    Program {
        source: format!(
            "{header}{image}{steps}{enable}{DECLARATIONS}var<workgroup> tile: array<u32, {}>;\n{extras}{code}",
            2 * lanes
        ),
        is_portable,
        may_race: writer.may_race,
        may_stray: writer.may_stray,
        kernel: second.filter(|_| plan.seed & 16 == 0).map(|_| "main".into()),
    }
}
