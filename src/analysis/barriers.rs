//! Finds a barrier in non-uniform control flow, which WGSL rejects.
//!
//! This is the specification's uniformity analysis for barriers, as a forward taint analysis with a summary for each
//! function. A taint is the set of sources that would make a value or control flow non-uniform. Wherever it departs from
//! the specification it accepts more, except that [`Variables::Merged`] ignores the order of assignments.
//! Linear, for a bounded number of passes over each function.

use super::Jumps;
use crate::Span;
use crate::ir::{Attribute, Effect, Function, Inst, InstId, Module, Op, RegionId, Space, Type, Value};

/// One bit for each source: non-uniformity itself, the control flow at the call, and the first parameters.
type Taint = u64;
const NON_UNIFORM: Taint = 1;
const CALLER_FLOW: Taint = 2;
const FIRST_PARAMETER_BIT: u32 = 2;

/// Each pass carries taints around loops once more. Stopping early only accepts more.
const MAX_PASSES: usize = 16;

/// How the contents of function-scope variables are treated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    /// A variable has the taint of all that is ever assigned to it. Finding nothing this way is final.
    Merged,
    /// They are taken as uniform, for a module in SSA form. Finding a barrier this way is final.
    Ignored,
}

pub struct NonUniformBarrier {
    pub barrier: Span,
    /// The call through which it is reached, if the cause is in a caller.
    pub call: Option<Span>,
}

#[derive(Clone, Default)]
struct FunctionSummary {
    /// The sources that must be uniform, each with a barrier that requires it.
    requirements: Vec<(Taint, Span)>,
    result: Taint,
}

struct TaintPropagator<'a> {
    module: &'a Module,
    function: &'a Function,
    variables: Variables,
    callees: &'a [FunctionSummary],
    jumps: Jumps,
    values: Vec<Taint>,
    /// By construct: the control flow at its exits, and at its repeats.
    jump_flows: Vec<[Taint; 2]>,
    has_changed: bool,
    summary: FunctionSummary,
    violation: Option<NonUniformBarrier>,
}

fn is_uniform_input(module: &Module, ty: Type, attributes: &[Attribute]) -> bool {
    match module.types.as_struct(ty) {
        Some(declared) => declared.members.iter().all(|member| is_uniform_input(module, member.ty, &member.attributes)),
        None => matches!(
            Attribute::builtin(attributes),
            Some("workgroup_id" | "num_workgroups" | "subgroup_size" | "num_subgroups")
        ),
    }
}

pub fn find_non_uniform_barrier(module: &Module, variables: Variables) -> Option<NonUniformBarrier> {
    let has_barrier = |function: &Function| function.insts.iter().any(|inst| inst.op.effect() == Effect::Barrier);
    module.functions.iter().find(|function| has_barrier(function))?;
    let mut callees = Vec::new();
    for function in &module.functions {
        let mut propagator = TaintPropagator {
            module,
            function,
            variables,
            callees: &callees,
            jumps: Jumps::of(function),
            values: vec![0; function.locals.len()],
            jump_flows: vec![[0; 2]; function.insts.len()],
            has_changed: false,
            summary: FunctionSummary::default(),
            violation: None,
        };
        for (index, (&param, attributes)) in (0..).zip(function.params().iter().zip(&function.head.param_attributes)) {
            let taint = match function.head.entry {
                Some(_) => Taint::from(!is_uniform_input(module, module.type_of(function, param), attributes)),
                None => (1 as Taint).unbounded_shl(FIRST_PARAMETER_BIT + index),
            };
            propagator.add_taint(param, taint);
        }
        for _ in 0..MAX_PASSES {
            propagator.has_changed = false;
            propagator.visit_region(Function::BODY, CALLER_FLOW);
            if !propagator.has_changed {
                break;
            }
        }
        if propagator.violation.is_some() {
            return propagator.violation;
        }
        callees.push(propagator.summary);
    }
    None
}

impl TaintPropagator<'_> {
    fn get_taint(&self, value: Value) -> Taint {
        value.local().map_or(0, |local| self.values[local.index()])
    }

    fn join_taints(&self, values: &[Value]) -> Taint {
        values.iter().fold(0, |taint, &value| taint | self.get_taint(value))
    }

    /// Returns whether the taint grew.
    fn add_taint(&mut self, value: Value, taint: Taint) -> bool {
        let Some(known) = value.local().map(|local| &mut self.values[local.index()]) else { return false };
        std::mem::replace(known, *known | taint) != *known
    }

    fn require_uniform(&mut self, taint: Taint, barrier: Span, call: Option<Span>) {
        if taint & NON_UNIFORM != 0 {
            self.violation.get_or_insert(NonUniformBarrier { barrier, call });
        }
        let required = self.summary.requirements.iter().fold(0, |all, requirement| all | requirement.0);
        self.summary.requirements.extend((taint & !required != 0).then_some((taint & !required, barrier)));
    }

    fn visit_region(&mut self, region: RegionId, mut flow: Taint) {
        let function = self.function;
        for &id in &function[region].insts {
            let inst = &function[id];
            match inst.op {
                op if op.is_construct() => flow = self.visit_construct(id, flow),
                Op::Exit(target) => {
                    self.jump_flows[target.index()][0] |= flow;
                    for (&result, &arg) in function[target].results.iter().zip(&inst.args) {
                        self.add_taint(result, flow | self.get_taint(arg));
                    }
                }
                Op::Repeat(target) => {
                    self.has_changed |= flow & !self.jump_flows[target.index()][1] & !CALLER_FLOW != 0;
                    self.jump_flows[target.index()][1] |= flow;
                    for (&param, &arg) in function.carried(target).iter().zip(&inst.args) {
                        self.has_changed |= self.add_taint(param, flow & !CALLER_FLOW | self.get_taint(arg));
                    }
                }
                Op::Return => self.summary.result |= flow | self.join_taints(&inst.args),
                _ => {
                    let taint = self.evaluate_inst(inst, flow);
                    inst.results.iter().for_each(|&result| _ = self.add_taint(result, taint));
                }
            }
        }
    }

    /// Returns the control flow after the construct. WGSL's constructs have no counted `for`.
    fn visit_construct(&mut self, id: InstId, flow: Taint) -> Taint {
        let (function, inst) = (self.function, &self.function[id]);
        for (&param, &init) in function.carried(id).iter().zip(inst.inits()) {
            self.add_taint(param, self.get_taint(init));
        }
        let conditions = &inst.args[..inst.args.len() - inst.inits().len()];
        let inner_flow = flow | self.join_taints(conditions) | self.jump_flows[id.index()][1];
        inst.regions.iter().for_each(|&region| self.visit_region(region, inner_flow));
        // Invocations reconverge after a construct, unless some of them can leave for elsewhere.
        if self.jumps.escapes(id) { flow | self.jump_flows[id.index()][0] } else { flow }
    }

    /// Returns the taint of the instruction's result.
    fn evaluate_inst(&mut self, inst: &Inst, flow: Taint) -> Taint {
        let operands = self.join_taints(&inst.args);
        let first_type = inst.args.first().map(|&arg| self.module.type_of(self.function, arg));
        let space = first_type.and_then(Type::pointee).map(|pointee| pointee.0);
        let is_merged = self.variables == Variables::Merged;
        match (inst.op, inst.op.effect()) {
            (Op::Call(callee), _) => {
                let sources = [NON_UNIFORM, flow].into_iter().chain(inst.args.iter().map(|&arg| self.get_taint(arg)));
                let sources: Vec<Taint> = sources.take(Taint::BITS as usize).collect();
                let substitute = |taint: Taint| {
                    (0..sources.len()).filter(|bit| taint >> bit & 1 == 1).fold(0, |all, bit| all | sources[bit])
                };
                let summary = &self.callees[callee.index()];
                for &(taint, barrier) in &summary.requirements {
                    self.require_uniform(substitute(taint), barrier, Some(inst.origin.span));
                }
                substitute(summary.result)
            }
            (_, Effect::Barrier) => {
                self.require_uniform(flow | operands, inst.origin.span, None);
                0
            }
            (Op::Var, _) if !is_merged => 0,
            (Op::Store, _) if is_merged && space == Some(Space::Function) => {
                self.has_changed |= self.add_taint(self.function.root(inst.args[0]), (flow | operands) & !CALLER_FLOW);
                0
            }
            (Op::Load, _) if matches!(space, Some(Space::Private | Space::Workgroup | Space::Storage)) => NON_UNIFORM,
            (Op::TextureLoad, _)
                if first_type
                    .and_then(|ty| self.module.types.as_texture(ty))
                    .is_some_and(|texture| texture.is_writable()) =>
            {
                NON_UNIFORM
            }
            (_, Effect::Atomic | Effect::Convergent) => NON_UNIFORM,
            _ => operands,
        }
    }
}
