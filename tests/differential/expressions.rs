//! Random expressions.
//!
//! WGSL rejects some operations on constants that are fine at run time, so every operation here has
//! an operand that is not a constant. Edge cases still meet in the folder, by way of variables.

use fastrand::Rng;

use crate::program::{Named, SLOTS, Sharing, Ty, Writer};

impl Writer {
    pub fn constant(&mut self, ty: Ty) -> String {
        match ty {
            Ty::U32 if self.chance(55) => format!("{}u", self.random.u32(..9)),
            Ty::U32 => format!(
                "{}u",
                self.pick(&[
                    15,
                    16,
                    31,
                    32,
                    33,
                    255,
                    256,
                    1000,
                    65535,
                    65536,
                    0x7fff_ffff,
                    0x8000_0000,
                    u32::MAX - 1,
                    u32::MAX
                ])
            ),
            Ty::I32 if self.chance(65) => format!("({}i)", self.random.i32(-4..9)),
            Ty::I32 => self
                .pick(&[
                    "16i",
                    "(-16i)",
                    "31i",
                    "(-100i)",
                    "65536i",
                    "2147483647i",
                    "(-2147483647i)",
                    "i32(-2147483648)",
                ])
                .into(),
            Ty::F32 if self.is_portable || self.chance(50) => {
                self.pick(&["0f", "1f", "(-1f)", "2f", "0.5f", "(-3f)", "4f"]).into()
            }
            Ty::F32 => self.pick(&["0.1f", "(-0.3f)", "3.3f", "1e3f", "1e-3f", "16777216f", "(-0f)"]).into(),
            Ty::Bool => self.pick(&["true", "false"]).into(),
            _ => {
                let (name, scalar, lanes) = vector(ty);
                let count = if self.chance(40) { 1 } else { lanes };
                format!("{name}({})", (0..count).map(|_| self.constant(scalar)).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// An index below `len`.
    pub fn index(&mut self, len: u32, depth: u32) -> String {
        let counter = self.named(|name| name.is_small);
        match (self.random.u32(..10), counter) {
            (0..=2, Some(counter)) if len >= 8 => counter,
            (0..=2, Some(counter)) => format!("{counter} % {len}u"),
            (0..=4, _) => format!("{}", self.random.u32(..len)),
            (5, _) => format!("min({}, {}u)", self.varying(Ty::U32, depth), len - 1),
            (6, _) => format!("clamp({}, 0i, {}i)", self.varying(Ty::I32, depth), len - 1),
            (7, _) if len.is_power_of_two() => format!("{} & {}u", self.varying(Ty::U32, depth), len - 1),
            _ => format!("{} % {len}u", self.varying(Ty::U32, depth)),
        }
    }

    /// An index into something that is this invocation's alone, or read-only, where straying harms nobody.
    pub fn loose_index(&mut self, len: u32, depth: u32) -> String {
        match (self.may_stray && self.chance(40), self.random.bool()) {
            (false, _) => self.index(len, depth),
            (true, true) => format!("{} % {}u", self.varying(Ty::U32, depth), len + len / 2 + 1),
            (true, false) => self.varying(Ty::I32, depth),
        }
    }

    fn unsigned_index(&mut self, len: u32, depth: u32) -> String {
        match self.index(len, depth) {
            signed if signed.starts_with("clamp") => format!("u32({signed})"),
            index => format!("({index})"),
        }
    }

    pub fn named(&mut self, fits: impl Fn(&Named) -> bool) -> Option<String> {
        let allowed = |name: &&Named| fits(name) && !self.unscoped && (name.is_uniform || !self.uniform_only);
        let names: Vec<_> = self.scope.names.iter().filter(allowed).collect();
        // One draw whatever the scope holds, so that shrinking disturbs the rest of a statement little.
        let draw = self.random.usize(..1 << 16);
        names.iter().rev().nth(draw % names.len().max(1)).map(|name| name.text.clone())
    }

    /// A place that this invocation alone uses, and may write.
    pub fn place(&mut self, ty: Ty, depth: u32) -> String {
        let depth = depth.saturating_sub(1);
        let pointee = self.named(|name| name.ty == ty && name.is_writable);
        match (ty, self.random.u32(..20), pointee) {
            (_, 0..=2, Some(pointee)) => pointee,
            (Ty::U32, 0..=9, _) => self.pick(&["u0", "u0", "u1", "u1", "u2"]).into(),
            (Ty::U32, 10..=12, _) => format!("arr[{}]", self.loose_index(4, depth)),
            (Ty::U32, 13, _) if self.chance(50) => format!("v0[{}]", self.loose_index(4, depth)),
            (Ty::U32, 13, _) => self.pick(&["v0.x", "v0.y", "v0.z", "v0.w"]).into(),
            (Ty::U32, 14, _) if self.chance(50) => format!("pair.list[{}]", self.loose_index(3, depth)),
            (Ty::U32, 14, _) => "pair.a".into(),
            (Ty::U32, 15 | 16, _) if self.scope.sharing != Sharing::Out => self.own_slot(depth),
            (Ty::U32, 17, _) if self.scope.sharing != Sharing::Tile => {
                format!("tile[lid * 2u + {}]", self.unsigned_index(2, depth))
            }
            (Ty::U32, 18, _) => self.pick(&["res[gid]", "res[gid]", "pairs[gid].a", "pairs[gid].list[1]"]).into(),
            (Ty::U32, ..) => "p0".into(),
            (Ty::I32, 0..=12, _) => self.pick(&["i0", "i1"]).into(),
            (Ty::I32, 13..=15, _) => format!("grid[{}][{}]", self.loose_index(2, depth), self.loose_index(2, depth)),
            (Ty::I32, 16, _) => format!("p1[{}]", self.loose_index(2, depth)),
            (Ty::I32, ..) => self.pick(&["w0.x", "w0.y", "pair.v.y", "pairs[gid].v.x"]).into(),
            (Ty::F32, ..) => self.pick(&["f0", "f0", "f1", "f1", "g0.y", "pair.f"]).into(),
            (Ty::Bool, ..) => "b0".into(),
            (Ty::Vec4u, ..) => "v0".into(),
            (Ty::Vec2i, ..) => self.pick(&["w0", "w0", "pair.v", "pairs[gid].v"]).into(),
            (Ty::Vec3f, ..) => "g0".into(),
        }
    }

    pub fn own_slot(&mut self, depth: u32) -> String {
        format!("out[gid * {SLOTS}u + {}]", self.unsigned_index(SLOTS, depth))
    }

    /// Something that another invocation of the workgroup wrote.
    pub fn shared(&mut self, depth: u32) -> String {
        let (lanes, shift) = (self.lanes, self.random.u32(1..4));
        let neighbour =
            if self.chance(70) { format!("(lid + {shift}u) % {lanes}u") } else { self.unsigned_index(lanes, depth) };
        match (self.scope.sharing, self.chance(15)) {
            (Sharing::Out, _) => format!("out[(gid - lid + {neighbour}) * {SLOTS}u + {}u]", self.random.u32(..2)),
            (_, true) => "atomicLoad(&tally)".into(),
            _ => format!("tile[({neighbour}) * 2u + {}u]", self.random.u32(..2)),
        }
    }

    fn leaf(&mut self, ty: Ty, depth: u32) -> String {
        let named = self.named(|name| name.ty == ty);
        let varies = !self.uniform_only;
        match (ty, self.random.u32(..20), named) {
            (_, 0..=5, Some(name)) => name,
            (Ty::U32, 6..=9, _) if varies && self.scope.sharing != Sharing::Nothing => self.shared(depth),
            (Ty::U32, 6, _) if varies => self.pick(&["gid", "lid"]).into(),
            (Ty::U32, 7 | 8, _) if varies => {
                let start = self.pick(&[
                    "gid",
                    "gid",
                    "gid * 4u",
                    "gid * 8u",
                    "lid",
                    "wid * 8u",
                    "gid / 4u * 8u",
                    "gid % 4u * 8u",
                ]);
                format!("inp[{start} + {}]", self.unsigned_index(8, depth))
            }
            (_, 0..=16, _) if varies => self.place(ty, depth),
            (Ty::U32, choice, _) => match choice % 8 {
                1 => format!("inp[{}]", self.loose_index(64, depth)),
                2 => format!("TABLE[{} % 8u]", self.varying(Ty::U32, 0)),
                _ => self
                    .pick(&[
                        "params.m",
                        "params.m",
                        "params.n",
                        "s0",
                        "s0",
                        "wid",
                        "params.v.z",
                        "arrayLength(&inp)",
                        "(knob + s0)",
                    ])
                    .into(),
            },
            (Ty::I32, ..) => self.pick(&["params.k", "i32(s0)"]).into(),
            (Ty::F32, ..) => "params.scale".into(),
            (Ty::Bool, ..) => self.pick(&["(params.m > 2u)", "(params.k < 0)", "(s0 == 0u)"]).into(),
            (Ty::Vec4u, ..) => "params.v".into(),
            (Ty::Vec2i, ..) => "vec2i(params.k)".into(),
            (Ty::Vec3f, ..) => "vec3f(params.scale)".into(),
        }
    }

    pub fn any(&mut self, ty: Ty, depth: u32) -> String {
        if self.chance(30) { self.constant(ty) } else { self.varying(ty, depth) }
    }

    pub fn uniform(&mut self, ty: Ty, depth: u32) -> String {
        let before = std::mem::replace(&mut self.uniform_only, true);
        let text = self.varying(ty, depth);
        self.uniform_only = before;
        text
    }

    /// An expression that is not a constant.
    pub fn varying(&mut self, ty: Ty, depth: u32) -> String {
        if depth == 0 || self.chance(12) {
            return self.leaf(ty, depth.saturating_sub(1));
        }
        if !self.unscoped && self.chance(18) {
            // One of a few expressions that recur throughout the program, for the passes that merge and move them.
            let recurring = Rng::with_seed(self.theme + self.random.u64(1..=3));
            let random = std::mem::replace(&mut self.random, recurring);
            self.unscoped = true;
            let depth = self.random.u32(1..=2);
            let text = self.operation(ty, depth - 1);
            (self.random, self.unscoped) = (random, false);
            return text;
        }
        self.operation(ty, depth - 1)
    }

    fn pair(&mut self, ty: Ty, depth: u32) -> (String, String) {
        let (a, b) = (self.varying(ty, depth), self.any(ty, depth));
        if self.chance(25) { (b, a) } else { (a, b) }
    }

    fn operation(&mut self, ty: Ty, depth: u32) -> String {
        if self.chance(7) {
            let ((a, b), condition) = ((self.any(ty, depth), self.any(ty, depth)), self.varying(Ty::Bool, depth));
            return format!("select({a}, {b}, {condition})");
        }
        match ty {
            Ty::U32 | Ty::I32 => self.integer(ty, depth),
            Ty::F32 => self.float(ty, depth),
            Ty::Bool => self.condition(depth),
            _ => self.vector(ty, depth),
        }
    }

    fn divisor(&mut self, ty: Ty) -> String {
        match ty {
            Ty::U32 => format!("{}u", self.pick(&[1, 2, 3, 4, 5, 7, 8, 10, 16, 641, 0x8000_0000, u32::MAX])),
            _ => format!("({}i)", self.pick(&[1, -1, 2, 2, -2, 3, 4, 4, -4, 7, -7, 8, 1 << 30, i32::MAX])),
        }
    }

    fn integer(&mut self, ty: Ty, depth: u32) -> String {
        let (name, other) = if ty == Ty::U32 { ("u32", Ty::I32) } else { ("i32", Ty::U32) };
        match self.random.u32(..40) {
            0..=12 => {
                let (a, b) = self.pair(ty, depth);
                format!("({a} {} {b})", self.pick(&["+", "+", "+", "-", "-", "*", "*", "&", "|", "^"]))
            }
            13..=16 => {
                let divisor = if self.chance(65) { self.divisor(ty) } else { self.varying(ty, depth) };
                let dividend = self.varying(ty, depth);
                // Devices differ on the remainder of a negative number, although WGSL defines it.
                let operator = if ty == Ty::I32 && self.is_portable { "/" } else { self.pick(&["/", "%"]) };
                format!("({dividend} {operator} {divisor})")
            }
            17..=19 => {
                let count = if self.chance(60) {
                    format!("{}u", self.pick(&[0, 1, 2, 3, 8, 16, 31]))
                } else {
                    self.varying(Ty::U32, depth)
                };
                format!("({} {} {count})", self.varying(ty, depth), self.pick(&["<<", ">>"]))
            }
            20 | 21 => {
                let (a, b) = self.pair(ty, depth);
                format!("{}({a}, {b})", self.pick(&["min", "max"]))
            }
            22 => format!(
                "clamp({}, {name}({}), {name}({}))",
                self.varying(ty, depth),
                self.random.u32(..4),
                self.random.u32(4..40)
            ),
            23 | 24 => {
                let unary = [
                    "~",
                    "abs",
                    "countOneBits",
                    "reverseBits",
                    "firstLeadingBit",
                    "firstTrailingBit",
                    "countLeadingZeros",
                ];
                let function =
                    if ty == Ty::I32 && self.chance(50) { self.pick(&["-", "-", "sign"]) } else { self.pick(&unary) };
                format!("({function}({}))", self.varying(ty, depth))
            }
            25 => {
                let (offset, count) = (self.varying(Ty::U32, 0), self.random.u32(..12));
                let (a, b) = (self.varying(ty, depth), self.any(ty, 0));
                if self.chance(50) {
                    format!("extractBits({a}, {offset}, {count}u)")
                } else {
                    format!("insertBits({a}, {b}, {offset}, {count}u)")
                }
            }
            26..=28 => {
                let from = self.pick(&[other, other, Ty::Bool, Ty::F32]);
                let value = self.varying(from, depth);
                if from == Ty::F32 {
                    format!("{name}(i32(clamp({value}, -1e6, 1e6)))")
                } else {
                    format!("{name}({value})")
                }
            }
            29 | 30 if ty == Ty::U32 => {
                let value = self.varying(Ty::Vec4u, depth);
                if self.chance(25) {
                    format!("dot({value}, {})", self.any(Ty::Vec4u, 0))
                } else {
                    format!("{value}[{}]", self.loose_index(4, 0))
                }
            }
            29 => format!("{}.{}", self.varying(Ty::Vec2i, depth), self.pick(&["x", "y"])),
            31..=34 if ty == Ty::U32 && !self.uniform_only => {
                self.call(false, depth).unwrap_or_else(|| self.leaf(ty, depth))
            }
            _ => self.identity(ty, depth),
        }
    }

    /// Something that algebra would simplify, rightly or only where nothing wraps.
    fn identity(&mut self, ty: Ty, depth: u32) -> String {
        let (x, y) = (self.varying(ty, depth.min(1)), self.varying(ty, 0));
        let (c, d, divisor) = (self.constant(ty), self.constant(ty), self.divisor(ty));
        let (shift, other) = (self.pick(&[1, 2, 4, 16, 31]), self.pick(&[1, 4, 16, 31]));
        let (outer, inner) = (self.pick(&["+", "-", "*", "&", "|", "^"]), self.pick(&["+", "-", "*", "&", "|", "^"]));
        match self.random.u32(..12) {
            0 => format!("(({x} * {divisor}) / {divisor})"),
            1 => format!("(({x} / {divisor}) * {divisor})"),
            2 => format!("(({x} / {divisor}) / {})", self.divisor(ty)),
            3 => format!("(({x} << {shift}u) >> {shift}u)"),
            4 => format!("(({x} {} {shift}u) {} {other}u)", self.pick(&["<<", ">>"]), self.pick(&["<<", ">>"])),
            5 => format!("(({x} {inner} {y}) {outer} {y})"),
            6 => format!("({y} {outer} {y})"),
            7 => format!("(({x} {outer} {c}) {outer} {d})"),
            8 => format!("({d} {outer} ({c} {inner} {x}))"),
            9 if ty == Ty::U32 => format!("(({x} * {divisor} + {y}) {} {divisor})", self.pick(&["/", "%"])),
            10 => format!("{}({}({x}, {c}), {d})", self.pick(&["min", "max"]), self.pick(&["min", "max"])),
            _ => format!("(({x} {inner} {c}) {outer} {d})"),
        }
    }

    /// A call of a helper that may be called here, if there is one.
    pub fn call(&mut self, may_wait: bool, depth: u32) -> Option<String> {
        let index = self.random.usize(..6) % self.helpers.len().max(1);
        let helper = self.helpers.get(index)?;
        let (cost, has_barriers) = (helper.cost * self.scope.trips, helper.has_barriers);
        if has_barriers && !(may_wait && self.scope.is_converged)
            || self.scope.sharing != Sharing::Nothing
            || cost > 1000
        {
            return None;
        }
        self.cost += cost;
        let pointer =
            self.pick(&["&u0", "&u1", "&u2", "&u2", "&arr[1]", "&pair.a", if self.in_helper { "p" } else { "&u1" }]);
        let count = if self.chance(50) { format!("{}u", self.random.u32(..4)) } else { self.uniform(Ty::U32, 0) };
        Some(format!("h{index}({}, {pointer}, {count}, gid, lid, wid)", self.any(Ty::U32, depth)))
    }

    fn condition(&mut self, depth: u32) -> String {
        let comparison = self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]);
        match self.random.u32(..20) {
            0..=3 => {
                let (a, b) = (self.varying(Ty::Bool, depth), self.any(Ty::Bool, depth));
                format!("({a} {} {b})", self.pick(&["&&", "&&", "||", "||", "&", "|", "==", "!="]))
            }
            4 => format!("(!{})", self.varying(Ty::Bool, depth)),
            5 => format!(
                "{}({} {comparison} {})",
                self.pick(&["all", "any"]),
                self.varying(Ty::Vec4u, depth),
                self.any(Ty::Vec4u, 0)
            ),
            6..=10 => format!("(({} % {}u) {comparison} 1u)", self.varying(Ty::U32, depth), self.random.u32(2..5)),
            11 | 12 => {
                let ty = self.pick(&[Ty::U32, Ty::I32]);
                let (x, c) = (self.varying(ty, 0), self.constant(ty));
                let right = if self.chance(50) { x.clone() } else { self.constant(ty) };
                format!("(({x} {} {c}) {comparison} {right})", self.pick(&["+", "-"]))
            }
            _ => {
                let ty = self.pick(&[Ty::U32, Ty::U32, Ty::I32, Ty::I32, Ty::F32]);
                let (a, b) = self.pair(ty, depth);
                format!("({a} {comparison} {b})")
            }
        }
    }

    /// Never infinite or NaN, and in a portable program never rounded.
    fn float(&mut self, ty: Ty, depth: u32) -> String {
        let (a, b) = self.pair(ty, depth);
        let x = self.varying(ty, depth);
        match self.random.u32(..14) {
            0..=2 => format!("({a} {} {b})", self.pick(&["+", "+", "-"])),
            3 | 4 => format!("({x} + {a} + {b})"),
            5 => format!("({x} * {})", self.pick(&["0.0", "1.0", "(-1.0)", "2.0", "0.5", "3.0"])),
            6 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            7 => format!("({}({x}))", self.pick(&["-", "abs", "floor", "trunc", "sign"])),
            8 if ty == Ty::F32 => format!("{}.z", self.varying(Ty::Vec3f, depth)),
            9 | 10 if !self.is_portable => format!("({x} * {})", self.varying(ty, 0)),
            11 if !self.is_portable && self.chance(50) => format!("({x} / {})", self.pick(&["3.0", "4.0", "0.1"])),
            11 if !self.is_portable => format!("{}(abs({x}))", self.pick(&["sqrt", "fract", "sin"])),
            _ if ty == Ty::F32 => format!("f32({} % 17u)", self.varying(Ty::U32, depth)),
            _ => format!("({x} - {})", self.varying(Ty::F32, depth)),
        }
    }

    fn vector(&mut self, ty: Ty, depth: u32) -> String {
        let (name, scalar, lanes) = vector(ty);
        match self.random.u32(..10) {
            0 | 1 => {
                let rest: Vec<_> = (1..lanes).map(|_| self.any(scalar, depth.min(1))).collect();
                format!("{name}({}, {})", self.varying(scalar, depth), rest.join(", "))
            }
            2 => format!("{name}({})", self.varying(scalar, depth)),
            3 | 4 => {
                let letters: String = (0..lanes).map(|_| self.pick(&['x', 'y', 'z', 'w'][..lanes])).collect();
                format!("{}.{letters}", self.varying(ty, depth))
            }
            5 if ty == Ty::Vec4u => format!("vec4u({}.zx, {}.yw)", self.varying(ty, depth), self.any(ty, 0)),
            6 => {
                let (a, b) = self.pair(ty, depth);
                format!("select({a}, {b}, {} > {})", self.varying(ty, 0), self.any(ty, 0))
            }
            _ if scalar == Ty::F32 => self.float(ty, depth),
            7 => format!("({} {} {})", self.varying(ty, depth), self.pick(&["+", "-", "*"]), self.any(scalar, depth)),
            8 => format!(
                "({} / {})",
                self.varying(ty, depth),
                if self.chance(50) { self.divisor(scalar) } else { self.varying(ty, 0) }
            ),
            _ => {
                let (a, b) = self.pair(ty, depth);
                format!("({a} {} {b})", self.pick(&["+", "-", "*", "&", "^"]))
            }
        }
    }
}

fn vector(ty: Ty) -> (&'static str, Ty, usize) {
    match ty {
        Ty::Vec4u => ("vec4u", Ty::U32, 4),
        Ty::Vec2i => ("vec2i", Ty::I32, 2),
        _ => ("vec3f", Ty::F32, 3),
    }
}
