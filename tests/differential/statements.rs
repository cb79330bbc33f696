//! Random statements and constructs.

use fastrand::Rng;

use crate::plan::Node;
use crate::program::{Named, SLOTS, Scope, Sharing, Ty, Writer};

const TYPES: [Ty; 14] = {
    use Ty::*;
    [U32, U32, U32, U32, U32, U32, I32, I32, I32, F32, Bool, Vec4u, Vec2i, Vec3f]
};

impl Writer {
    pub fn statement(&mut self, node: &Node) {
        self.random = Rng::with_seed(node.seed.into());
        self.cost += self.scope.trips;
        let (depth, arms) = (node.depth, &node.arms[..]);
        if arms.is_empty() {
            return self.simple(depth);
        }
        let all = arms.concat();
        match self.random.u32(..20) {
            _ if !node.wrapped => all.iter().for_each(|node| self.statement(node)),
            0..=3 if self.scope.is_converged && self.scope.sharing == Sharing::Nothing => self.exchange(&all, depth),
            0 | 4..=10 if self.scope.trips <= 40 => self.repetition(arms, depth),
            11 | 12 => self.switch(arms, depth),
            13 => self.guarded_access(&all, depth),
            _ => self.branch(arms, depth),
        }
    }

    /// Writes `nodes` in a scope of their own, which `adjust` sets up and may add first lines to.
    fn inside(&mut self, nodes: &[Node], adjust: impl FnOnce(&mut Writer)) {
        let (scope, random) = (self.scope.clone(), self.random.fork());
        self.indent += 1;
        adjust(self);
        nodes.iter().for_each(|node| self.statement(node));
        self.indent -= 1;
        (self.scope, self.random) = (scope, random);
    }

    fn declare(&mut self, text: String, ty: Ty, is_uniform: bool) -> &mut Named {
        self.scope.names.push(Named { text, ty, is_uniform, is_writable: false, is_small: false });
        self.scope.names.last_mut().unwrap()
    }

    /// A value to store. Floats are kept small, and in a portable program few in digits.
    fn stored(&mut self, ty: Ty, depth: u32) -> String {
        let bound = match ty {
            Ty::F32 => "f32",
            Ty::Vec3f => "vec3f",
            _ => return self.any(ty, depth),
        };
        let clamped = format!("clamp({}, {bound}(-64.0), {bound}(64.0))", self.varying(ty, depth));
        if self.is_portable { format!("floor({clamped} * 4.0) * 0.25") } else { clamped }
    }

    fn assignment(&mut self, depth: u32) -> String {
        let ty = self.pick(&TYPES);
        let place = self.place(ty, depth);
        match self.random.u32(..10) {
            0 if matches!(ty, Ty::U32 | Ty::I32) => format!("{place}{}", self.pick(&["++", "--"])),
            1..=4 if matches!(ty, Ty::U32 | Ty::I32 | Ty::Vec4u | Ty::Vec2i) => {
                format!("{place} {}= {}", self.pick(&["+", "+", "-", "*", "^", "|"]), self.any(ty, depth))
            }
            _ => format!("{place} = {}", self.stored(ty, depth)),
        }
    }

    fn simple(&mut self, depth: u32) {
        let Scope { is_converged, sharing, .. } = self.scope;
        let line = match self.random.u32(..53) {
            0..=4 => return self.binding(depth),
            5..=9 => return self.jump(depth),
            10..=14 if sharing != Sharing::Out => {
                let slot = format!("out[gid * {SLOTS}u + {}u]", self.random.u32(..SLOTS));
                let ty = self.pick(&[Ty::U32, Ty::U32, Ty::I32, Ty::Bool]);
                format!("{slot} = {slot} * 31u + u32({});", self.varying(ty, depth))
            }
            15..=17 => self.atomic(depth),
            18 | 19 => {
                let (a, b) = self.pick(&[
                    ("u0", "u1"),
                    ("u1", "u0"),
                    ("u1", "u2"),
                    ("i0", "i1"),
                    ("f0", "f1"),
                    ("arr[0]", "arr[3]"),
                ]);
                format!("{{ let t = {a}; {a} = {b}; {b} = t; }}")
            }
            20 | 21 => self.aggregate(depth),
            22..=24 => match self.call(true, depth) {
                Some(call) => format!("{}{call};", self.pick(&["", "u0 += ", "u1 = ", "_ = "])),
                None => format!("{};", self.assignment(depth)),
            },
            25 | 26 if is_converged || !self.has_barriers => {
                format!("s0 = {};", self.uniform(Ty::U32, depth))
            }
            27 if is_converged => {
                self.pick(&["workgroupBarrier();", "workgroupBarrier();", "storageBarrier();"]).into()
            }
            28 if is_converged => {
                let value = self.any(Ty::U32, depth);
                let lane = self.random.u32(..self.lanes);
                format!("if lid == {lane}u {{ token = {value}; }} s0 = workgroupUniformLoad(&token);")
            }
            29 if is_converged && self.has_subgroups => {
                let op = self.pick(&["subgroupAdd", "subgroupMax", "subgroupExclusiveAdd", "subgroupBroadcastFirst"]);
                format!("u1 = {op}({});", self.varying(Ty::U32, depth))
            }
            // Neighbouring elements, which can be moved as one vector.
            33 if sharing != Sharing::Out => {
                let (value, operator) = (self.any(Ty::U32, depth.min(1)), self.pick(&["+", "*", "^"]));
                let first = self.pick(&[0, 0, 4, 1]);
                let each =
                    |k| format!("out[gid * {SLOTS}u + {}u] = inp[gid * 4u + {k}u] {operator} {value};", first + k);
                [0, 1, 2, 3].map(each).join(" ")
            }
            34..=38 => self.extra(depth),
            // A store, and then something that may or may not be the same place.
            30..=32 => {
                let first = if self.chance(50) { self.pick(&["p0", "u1"]).into() } else { self.place(Ty::U32, 1) };
                let second = self.place(Ty::U32, 1);
                let (value, between) = (self.any(Ty::U32, depth), self.call(false, 0).unwrap_or(second.clone()));
                match self.random.u32(..3) {
                    0 => format!("{first} = {value}; u2 ^= {between}; {first} = {};", self.any(Ty::U32, 0)),
                    1 => format!("{first} = {value}; {second} = {}; u2 += {first};", self.any(Ty::U32, 0)),
                    _ => format!("arr[1] = {value}; arr[{}] = u0; u2 += arr[1];", self.loose_index(4, 0)),
                }
            }
            _ => format!("{};", self.assignment(depth)),
        };
        self.line(line);
    }

    fn binding(&mut self, depth: u32) {
        let (ty, name) = (self.pick(&TYPES), self.fresh("t"));
        match self.random.u32(..10) {
            0 | 1 => {
                let value = self.uniform(Ty::U32, depth);
                self.line(format!("let {name} = {value};"));
                self.declare(name, Ty::U32, true);
            }
            2 | 3 => {
                let place = match self.random.u32(..4) {
                    0 => format!("pair.list[{}]", self.index(3, depth)),
                    1 => "u1".into(),
                    _ => format!("arr[{}]", self.loose_index(4, depth)),
                };
                self.line(format!("let {name} = &{place};"));
                self.declare(format!("(*{name})"), Ty::U32, false).is_writable = true;
            }
            4..=6 => {
                // Chromium does not zero a bare `var` again on each trip of a loop.
                let value = if self.chance(40) { self.constant(Ty::U32) } else { self.any(Ty::U32, depth) };
                let step = self.varying(Ty::U32, 0);
                self.line(format!("var {name} = {value}; {name} += {step}; u2 += {name};"));
                self.declare(name, Ty::U32, false).is_writable = true;
            }
            _ => {
                let value =
                    if matches!(ty, Ty::F32 | Ty::Vec3f) { self.stored(ty, depth) } else { self.varying(ty, depth) };
                self.line(format!("let {name} = {value};"));
                self.declare(name, ty, false);
            }
        }
    }

    fn aggregate(&mut self, depth: u32) -> String {
        let (value, index) = (self.any(Ty::U32, depth), self.index(3, 0));
        match self.random.u32(..8) {
            0 => format!("{{ let t = arr; arr[{index}] = {value}; u0 += t[{}]; }}", self.loose_index(4, 0)),
            1 => format!("arr = array(arr[1], {value}, arr[0], u1);"),
            2 => format!("{{ var t = pair; t.list[{index}] = {value}; t.a += pair.list[1]; pair = t; }}"),
            3 => "pairs[gid] = pair;".into(),
            4 => "pair = pairs[gid];".into(),
            5 => format!("grid[{}] = grid[{}];", self.index(2, 0), self.index(2, 0)),
            6 => format!("v0.x = {value}; v0.y = v0.x + u0; v0.z = v0.w; v0.w = 1u;"),
            _ => self.pick(&["arr = array<u32, 4>();", "pair = Pair();", "p1 = grid[1];"]).into(),
        }
    }

    /// The less common corners of the language: matrices, textures, and functions of other shapes.
    fn extra(&mut self, depth: u32) -> String {
        let (value, sharing) = (self.any(Ty::U32, depth), self.scope.sharing);
        match self.random.u32(..12) {
            0 => format!("exchange(&{}, &arr[{}]);", self.pick(&["u0", "u1", "pair.a"]), self.loose_index(4, depth)),
            1 => format!("bump(&p0, {value});"),
            2 => format!("pair = gather(arr, {value});"),
            3 => format!("i0 += search(&arr, {value});"),
            4 if sharing != Sharing::Out => format!("u1 += mingle(&{}, {value});", self.own_slot(depth)),
            5 if sharing != Sharing::Tile => format!("stash(&tile[lid * 2u], {value});"),
            6 | 7 if !self.is_portable => {
                let (to, from) = (self.loose_index(2, 0), self.loose_index(2, 0));
                let texel = |row| format!("vec2i(i32(gid), i32({row}))");
                format!(
                    "textureStore(image, {}, vec4u({value})); u2 += textureLoad(image, {}).x;",
                    texel(to),
                    texel(from)
                )
            }
            8 => {
                format!("m0[{}][{}] = {};", self.loose_index(2, 0), self.loose_index(2, 0), self.stored(Ty::F32, depth))
            }
            9 => {
                let product = self.pick(&[
                    "m0 * vec2f(f0, 1.0)",
                    "vec2f(f1, f0) * m0",
                    "(m0 * transpose(m0))[1]",
                    "(m0 + m0 * 2.0)[0]",
                ]);
                format!("m0[{}] = floor(clamp({product}, vec2f(-64.0), vec2f(64.0)));", self.index(2, 0))
            }
            10 => self.pick(&["m0 = transpose(m0);", "f1 = m0[1].x;", "f0 = modf(f1).fract;"]).into(),
            _ => format!("w0 += HALVES[{}];", self.loose_index(3, depth)),
        }
    }

    fn atomic(&mut self, depth: u32) -> String {
        let (value, signed) = (self.any(Ty::U32, depth), self.any(Ty::I32, depth));
        match self.random.u32(..10) {
            0..=2 => format!("atomicAdd(&totals[{}], {value});", self.index(8, depth)),
            3 => {
                let (op, slot) = self.pick(&[("Max", 8), ("Xor", 9), ("Or", 10), ("Sub", 11)]);
                format!("atomic{op}(&totals[{slot}], {value});")
            }
            4 if self.scope.sharing != Sharing::Tile => format!("atomicAdd(&tally, {value});"),
            5 => format!("atomicStore(&cells[gid], {signed});"),
            6 => "i1 += atomicLoad(&cells[gid]);".into(),
            7 => format!(
                "{{ let t = atomicCompareExchangeWeak(&cells[gid], i0 & 1, {signed}); b0 = t.exchanged; i1 = t.old_value; }}"
            ),
            _ => format!(
                "i0 = atomic{}(&cells[gid], {signed});",
                self.pick(&["Add", "Sub", "Min", "Max", "And", "Exchange"])
            ),
        }
    }

    /// A condition, and whether all invocations agree on it.
    fn test(&mut self, depth: u32) -> (String, bool) {
        let is_uniform = self.chance(if self.scope.is_converged { 60 } else { 25 });
        (if is_uniform { self.uniform(Ty::Bool, depth + 1) } else { self.varying(Ty::Bool, depth + 1) }, is_uniform)
    }

    fn jump(&mut self, depth: u32) {
        let (test, is_uniform) = self.test(depth.min(1));
        let Scope { is_converged, on_break, on_continue, on_return, .. } = self.scope;
        let jumps = [
            ("break", on_break),
            ("continue", on_continue),
            ("break", on_break),
            ("continue", on_continue),
            ("return", on_return),
        ];
        let allowed =
            |relied_on: Option<bool>| relied_on.is_some_and(|relied_on| !relied_on || is_uniform && is_converged);
        let jumps: Vec<_> = jumps.iter().filter(|jump| allowed(jump.1)).map(|jump| jump.0).collect();
        // Returning early from the kernel hides what follows, so that is kept rare.
        if jumps.is_empty() || jumps == ["return"] && !self.in_helper && self.chance(70) {
            let assignment = self.assignment(depth);
            return self.line(format!("if {test} {{ {assignment}; }}"));
        }
        let jump = match self.pick(&jumps) {
            "return" if self.in_helper => format!("return {}", self.any(Ty::U32, depth)),
            "return" => format!("res[gid] += {}; return", self.varying(Ty::U32, depth)),
            jump => jump.into(),
        };
        let before = if self.chance(30) { self.assignment(depth.min(1)) + "; " } else { String::new() };
        self.line(format!("if {test} {{ {before}{jump}; }}"));
    }

    /// Sometimes ends an arm in a jump that nothing guards.
    fn last_jump(&mut self) {
        let Scope { is_converged, on_break, on_continue, .. } = self.scope;
        let (jump, relied_on) = self.pick(&[("break;", on_break), ("continue;", on_continue)]);
        if self.chance(15) && relied_on.is_some_and(|relied_on| !relied_on || is_converged) {
            self.line(format!("  {jump}"));
        }
    }

    fn branch(&mut self, arms: &[Vec<Node>], depth: u32) {
        let converged = self.scope.is_converged;
        for (index, arm) in arms.iter().enumerate() {
            let (test, is_uniform) = self.test(depth);
            let is_else = index > 0 && self.chance(70);
            self.line(if is_else {
                "} else {".into()
            } else {
                format!("{}if {test} {{", if index > 0 { "} else " } else { "" })
            });
            self.scope.is_converged &= is_uniform || is_else;
            self.inside(arm, |_| {});
            self.last_jump();
        }
        self.scope.is_converged = converged;
        self.line("}");
    }

    /// An index that only its guard keeps in range.
    fn guarded_access(&mut self, nodes: &[Node], depth: u32) {
        let (name, value) = (self.fresh("t"), self.varying(Ty::U32, depth));
        let modulus = self.pick(&["", " % 6u", " % 12u", " & 7u"]);
        self.line(format!("let {name} = {value}{modulus};"));
        let (array, len) =
            self.pick(&[("arr", "4u"), ("TABLE", "8u"), ("inp", "arrayLength(&inp)"), ("v0", "4u"), ("inp", "8u")]);
        self.line(format!("if {name} < {len} {{"));
        self.inside(nodes, |writer| {
            writer.scope.is_converged = false;
            writer.line(format!("u0 += {array}[{name}];"));
            writer.declare(name, Ty::U32, false).is_small = len.len() == 2;
        });
        self.line("}");
    }

    fn switch(&mut self, arms: &[Vec<Node>], depth: u32) {
        let is_uniform = self.chance(35);
        let selector = if is_uniform { self.uniform(Ty::U32, depth) } else { self.varying(Ty::U32, depth) };
        let labels = self.pick(&[
            ["case 0", "case 1, 3", "default"],
            ["default", "case 2", "case 1"],
            ["case 1, 2", "case 0, default", "case 4"],
        ]);
        let signed = if self.chance(30) { "i32" } else { "" };
        self.line(format!("switch {signed}({selector} % 5u) {{"));
        for (index, label) in labels.into_iter().enumerate() {
            self.line(format!("{label}: {{"));
            let scope = self.scope.clone();
            self.scope.is_converged &= is_uniform;
            self.scope.on_break = Some(self.scope.is_converged);
            self.inside(arms.get(index).map_or(&[], |arm| &arm[..]), |_| {});
            self.last_jump();
            self.scope = scope;
            self.line("}");
        }
        self.line("}");
    }

    /// Between two barriers, invocations read each other's slots, and nothing jumps out.
    fn exchange(&mut self, nodes: &[Node], depth: u32) {
        let (sharing, barrier) =
            if self.chance(75) { (Sharing::Tile, "workgroupBarrier();") } else { (Sharing::Out, "storageBarrier();") };
        if self.chance(80) {
            let slot = if sharing == Sharing::Tile { "tile[lid * 2u" } else { &format!("out[gid * {SLOTS}u") };
            let line = format!("{slot} + {}u] = {};", self.random.u32(..2), self.varying(Ty::U32, depth));
            self.line(line);
        }
        self.line(format!("{barrier} {{"));
        self.inside(nodes, |writer| {
            writer.scope =
                Scope { sharing, on_break: None, on_continue: None, on_return: None, ..writer.scope.clone() };
            let value = writer.shared(depth);
            writer.line(format!("u0 += {value};"));
        });
        // Nothing would report a late atomic, which is no race.
        let is_left_out = self.chance(10) && !self.text.contains("atomicLoad(&tally)");
        self.may_race |= is_left_out;
        self.line(format!("}} {}", if is_left_out { "" } else { barrier }));
    }

    fn repetition(&mut self, arms: &[Vec<Node>], depth: u32) {
        let (i, count) = (self.fresh("c"), self.random.u32(..6));
        let (bound, is_uniform) = match self.random.u32(..10) {
            0..=3 => (format!("{count}u"), true),
            4 | 5 => ("params.m".into(), true),
            6 => (format!("({} % 6u)", self.uniform(Ty::U32, depth)), true),
            _ => (format!("({} % 6u)", self.varying(Ty::U32, depth)), false),
        };
        let is_converged = self.scope.is_converged && is_uniform && self.chance(70);
        let step = self.pick(&["#++", "#++", "# += 1u", "# += 2u", "# = # + 3u"]).replace('#', &i);
        let (hint, less) = (
            self.pick(&["", "", "", "", "", "", "/* @unroll */ ", "/* @unroll(2) */ ", "/* @unroll(3) */ "]),
            self.pick(&["<", "<", "<", "<="]),
        );
        let (mut ty, mut is_small, mut first, mut latch, mut after) =
            (Ty::U32, true, String::new(), None, String::new());
        let opening = match self.random.u32(..16) {
            0..=5 => format!("{hint}for (var {i} = {}u; {i} {less} {bound}; {step}) {{", self.pick(&[0, 0, 0, 1, 2])),
            6 => format!("{hint}for (var {i} = {bound}; {i} > 0u; {i}--) {{"),
            7 => {
                (ty, is_small) = (Ty::I32, false);
                match self.random.u32(..4) {
                    0 => format!("{hint}for (var {i} = -2; {i} {less} i32({bound}) - 2; {i}++) {{"),
                    1 => format!("{hint}for (var {i} = i32({bound}); {i} >= 0; {i} -= {}) {{", self.random.u32(1..3)),
                    2 => format!("{hint}for (var {i} = 2147483645; {i} > 0; {i}++) {{"),
                    _ => format!("{hint}for (var {i} = params.k; {i} < 2; {i} += 2) {{"),
                }
            }
            // Counters that wrap.
            8 => {
                is_small = false;
                match self.random.u32(..4) {
                    0 => format!("{hint}for (var {i} = 0xfffffffeu; {i} != {count}u; {i}++) {{"),
                    1 => format!("{hint}for (var {i} = {bound}; {i} < 6u; {i}--) {{"),
                    2 => format!("{hint}for (var {i} = 0xfffffffau; {i} < 0xffffffffu && {i} > 9u; {i} += 4u) {{"),
                    _ => format!("{hint}for (var {i} = 0xfffffffau + params.m; {i} < 0xffffffffu; {i}++) {{"),
                }
            }
            9 => format!("for (var {i} = 1u; {i} < 8u; {i} {}) {{", self.pick(&["*= 2u", "<<= 1u"])),
            10 => {
                first = format!("{i}++;");
                format!("var {i} = 0u; while {i} < {bound} {{")
            }
            // A counter that the body changes too, and one that is used after its loop.
            11 => {
                first = format!("if {} {{ {i}++; }}", self.uniform(Ty::Bool, 1));
                format!("for (var {i} = 0u; {i} < {bound}; {i}++) {{")
            }
            12 => {
                after = format!(" u1 += {i};");
                format!("var {i} = 0u; {hint}for (; {i} {less} {bound}; {step}) {{")
            }
            13 => {
                (first, latch) = (format!("if {i} >= {bound} {{ break; }}"), Some(format!("{step};")));
                format!("var {i} = 0u; loop {{")
            }
            _ => {
                latch = Some(format!("{step}; break if {i} >= {bound};"));
                format!("var {i} = 0u; loop {{")
            }
        };
        self.line(opening);
        let enter = |writer: &mut Writer, target: Option<bool>| {
            writer.scope = Scope { is_converged, on_break: target, on_continue: target, ..writer.scope.clone() };
            writer.scope.trips *= 6;
            writer.declare(i.clone(), ty, is_converged).is_small = is_small;
        };
        let (body, continuing) = if latch.is_some() { (arms[0].clone(), &arms[1..]) } else { (arms.concat(), &[][..]) };
        self.inside(&body, |writer| {
            enter(writer, Some(is_converged));
            if !first.is_empty() {
                writer.line(&first);
            }
            if is_small && writer.chance(30) {
                let (start, other) =
                    (writer.pick(&["gid * 8u", "wid * 8u", "gid / 4u * 8u"]), writer.pick(&["gid % 4u", "lid", "0u"]));
                let sum = writer.pick(&["u0", "u1", "res[gid]"]);
                writer.line(format!("{sum} += inp[{start} + {i}] * inp[{i} * 4u + {other}];"));
            }
        });
        if let Some(latch) = latch {
            self.line("  continuing {");
            self.inside(&continuing.concat(), |writer| {
                enter(writer, None);
                writer.scope.on_return = None;
            });
            self.line(format!("  {latch} }}"));
        }
        self.line(format!("}}{after}"));
    }
}
