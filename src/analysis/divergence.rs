//! Which invocations can really see a value differently.
//!
//! This decides what pays. What WGSL *accepts* is decided by [`MustBeUniform`](super::MustBeUniform).

use std::ops::{BitOr, BitOrAssign};

use super::{Access, Analyses, Analysis, Effects, Jumps, is_mutable};
use crate::ir::*;

/// The ids on which something depends: a set of axes within a workgroup, and of axes between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Varies(u8);

impl Varies {
    pub const NEVER: Varies = Varies(0);
    pub const WITHIN_WORKGROUP: Varies = Varies(0o07);
    pub const BETWEEN_WORKGROUPS: Varies = Varies(0o70);
    pub const ALWAYS: Varies = Varies(0o77);

    /// With this component of the local id.
    pub const fn local(axis: usize) -> Varies {
        Varies(0o01 << axis)
    }

    /// With this component of the workgroup id.
    pub const fn group(axis: usize) -> Varies {
        Varies(0o10 << axis)
    }

    pub const fn meets(self, other: Varies) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether all invocations of a workgroup agree.
    pub const fn is_uniform(self) -> bool {
        !self.meets(Varies::WITHIN_WORKGROUP)
    }
}

impl BitOr for Varies {
    type Output = Varies;

    fn bitor(self, other: Varies) -> Varies {
        Varies(self.0 | other.0)
    }
}

impl BitOrAssign for Varies {
    fn bitor_assign(&mut self, other: Varies) {
        self.0 |= other.0;
    }
}

pub struct Divergence {
    locals: Vec<Varies>,
    constructs: Vec<Varies>,
}

impl Divergence {
    /// How `value` varies among invocations that compute it together. For a `var`, its contents.
    pub fn of(&self, value: Value) -> Varies {
        value.local().map_or(Varies::NEVER, |local| self.locals[local.index()])
    }

    /// How the way through a construct varies: its arm, its number of iterations, and the jump
    /// that leaves it.
    pub fn of_construct(&self, construct: InstId) -> Varies {
        self.constructs[construct.index()]
    }
}

impl Analysis for Divergence {
    fn compute(module: &Module, id: FunctionId, analyses: &mut Analyses) -> Divergence {
        let (function, jumps, effects) =
            (&module[id], analyses.get::<Jumps>(module, id), analyses.get::<Effects>(module, id));
        let found = Divergence {
            locals: vec![Varies::NEVER; function.locals.len()],
            constructs: vec![Varies::NEVER; function.insts.len()],
        };
        let mut spread = Spread {
            module,
            function,
            jumps: &jumps,
            effects: &effects,
            found,
            seen: vec![false; function.locals.len()],
            stale: true,
        };
        function
            .params()
            .iter()
            .for_each(|&param| spread.add(param, spread.builtin(param, None).unwrap_or(Varies::ALWAYS)));
        for round in 0.. {
            if !std::mem::take(&mut spread.stale) {
                break;
            }
            // A long chain of loop-carried values would take a round for each link.
            if round == 12 {
                spread.found.locals.fill(Varies::ALWAYS);
            }
            spread.seen.fill(false);
            spread.region(Function::BODY, Varies::NEVER);
        }
        spread.found
    }
}

struct Spread<'a> {
    module: &'a Module,
    function: &'a Function,
    jumps: &'a Jumps,
    effects: &'a Effects,
    found: Divergence,
    /// The locals that this round has used.
    seen: Vec<bool>,
    /// Something grew after it was used.
    stale: bool,
}

impl Spread<'_> {
    fn add(&mut self, value: Value, varies: Varies) {
        if let Some(local) = value.local() {
            let known = &mut self.found.locals[local.index()];
            self.stale |= self.seen[local.index()] && *known | varies != *known;
            *known |= varies;
        }
    }

    fn of_all(&mut self, values: &[Value]) -> Varies {
        values.iter().filter_map(|value| value.local()).for_each(|local| self.seen[local.index()] = true);
        values.iter().fold(Varies::NEVER, |varies, &value| varies | self.found.of(value))
    }

    /// How a built-in value, or one lane of it, varies.
    fn builtin(&self, value: Value, lane: Option<u32>) -> Option<Varies> {
        let size = self.module.workgroup_size(self.function);
        let lanes = lane.filter(|&lane| lane < 3).map_or(0..3, |lane| lane as usize..lane as usize + 1);
        let local = lanes
            .clone()
            .filter(|&axis| size.is_none_or(|size| size[axis] > 1))
            .map(Varies::local)
            .fold(Varies::NEVER, BitOr::bitor);
        let group = lanes.map(Varies::group).fold(Varies::NEVER, BitOr::bitor);
        Some(match self.module.builtin(self.function, value)? {
            "local_invocation_id" | "local_invocation_index" => local,
            "global_invocation_id" => local | group,
            "workgroup_id" => group,
            "num_workgroups" => Varies::NEVER,
            _ => Varies::ALWAYS,
        })
    }

    fn result(&mut self, id: InstId, inst: &Inst) -> Varies {
        let (module, function, operands) = (self.module, self.function, self.of_all(&inst.args));
        let is_variable = |pointer: Value| function.def(function.root(pointer)).is_some();
        match (inst.op, inst.op.effect()) {
            (Op::Extract, _) => {
                let lane = module.as_word(inst.args[1]).and_then(|lane| self.builtin(inst.args[0], Some(lane)));
                lane.or_else(|| self.builtin(inst.results[0], None)).unwrap_or(operands)
            }
            (Op::WorkgroupUniformLoad, _) => Varies::BETWEEN_WORKGROUPS,
            (_, Effect::Pure | Effect::Allocate) => operands,
            (_, Effect::Read) if is_variable(inst.args[0]) || !is_mutable(module, function, inst.args[0]) => operands,
            (Op::Call(_), _)
                if self
                    .effects
                    .inside(function, id)
                    .is_some_and(|callee| callee.reads.is_empty() && !callee.convergent) =>
            {
                operands
            }
            _ => Varies::ALWAYS,
        }
    }

    /// `around` is how reaching the region varies. Returns how leaving it for elsewhere does.
    fn region(&mut self, region: RegionId, around: Varies) -> Varies {
        let (module, function, effects) = (self.module, self.function, self.effects);
        let mut escapes = Varies::NEVER;
        for &id in &function[region].insts {
            let inst = &function[id];
            let (phis, values) = match inst.op {
                Op::Exit(target) => (&function[target].results[..], &inst.args[..]),
                Op::Repeat(target) => (function.carried(target), &inst.args[..]),
                _ => (function.carried(id), inst.inits()),
            };
            for (&phi, &value) in phis.iter().zip(values) {
                let varies = self.of_all(&[value]);
                self.add(phi, varies);
            }
            if inst.op.is_construct() {
                let way = self.construct(id, around);
                escapes |= if self.jumps.escapes(id) { way } else { Varies::NEVER };
            } else if !inst.op.is_terminator() {
                let varies = if inst.op == Op::Store { self.of_all(&inst.args) } else { self.result(id, inst) };
                inst.results.iter().for_each(|&result| self.add(result, varies));
                effects.accesses(module, function, inst.op, &inst.args, |root, access| {
                    if access == Access::Write {
                        self.add(root, varies | around);
                    }
                });
            }
        }
        escapes
    }

    fn construct(&mut self, id: InstId, around: Varies) -> Varies {
        let (function, inst) = (self.function, &self.function[id]);
        let assumed =
            self.found.constructs[id.index()] | self.of_all(&inst.args[..inst.args.len() - inst.inits().len()]);
        let mut way = assumed;
        if let Op::For(_) = inst.op {
            let counts = self.of_all(&[inst.args[0], inst.args[2]]);
            self.add(function[inst.regions[0]].params[0], counts);
        }
        inst.regions.iter().for_each(|&region| way |= self.region(region, around | assumed));
        self.stale |= way != assumed;
        self.found.constructs[id.index()] = way;
        inst.results.iter().for_each(|&result| self.add(result, way));
        // Invocations that repeat from different places bring different values.
        if self.jumps.repeats(id).len() > 1 {
            function.carried(id).iter().for_each(|&param| self.add(param, way));
        }
        if let Op::For(_) = inst.op {
            inst.results
                .iter()
                .zip(function.carried(id))
                .for_each(|(&result, &param)| self.add(result, self.found.of(param)));
        }
        way
    }
}
