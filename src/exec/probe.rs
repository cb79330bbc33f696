//! An instrumented copy of a program that a device can safely be given before the program itself.
//!
//! ```text
//! loop { … }      =>      var count = 0;  loop { if count++ >= LIMIT { exhausted_loop = 1; break; } … }
//! ```
//!
//! Every loop ends, and reports if it had to be ended. Each loop has its own function-scope counter, which is as uniform
//! as the loop's control flow, so barriers stay legal. A dispatch of fewer workgroups runs workgroups spread evenly over
//! the whole grid and still sees the full `num_workgroups`, so its time can be extrapolated. With the full grid and no
//! loop ended early, the results are the program's own.

use super::interpreter::may_wait_for_other_workgroups;
use super::{Backend, Compiled, Program, compile};
use crate::ir::{
    Attribute, Binding, Builder, Function, FunctionId, Global, GlobalId, InstId, Module, Op, RegionId, Scalar, Space,
    Type, Value, Values,
};
use crate::launch::{Contents, Dispatch, Launch, override_words, workgroup_size};
use crate::{ErrorKind, Result, Span};

const GRID_TYPE: Type = Type::vector(Scalar::U32, 3);

pub struct Probe {
    module: Module,
    /// The program's launch and dispatches, with a last resource for the report if there are bounded loops.
    pub launch: Launch,
    loop_spans: Vec<Span>,
}

fn find_loops(function: &Function) -> Vec<InstId> {
    let mut loops = Vec::new();
    function.walk(Function::BODY, &mut |id, inst| loops.extend(inst.op.is_loop().then_some(id)));
    loops
}

/// Makes `emit` add its instructions at the start of `region`.
fn prepend_to_region<R>(builder: &mut Builder, region: RegionId, emit: impl FnOnce(&mut Builder) -> R) -> R {
    let existing = std::mem::take(&mut builder.function[region].insts);
    let result = builder.within(region, emit);
    builder.function[region].insts.extend(existing);
    result
}

impl Probe {
    /// `max_iterations` bounds each loop, over all the times that one call of its function enters it.
    pub fn new(program: &Program, launch: &Launch, max_iterations: Option<u32>) -> Result<Probe> {
        let launch = Launch { dispatches: program.dispatches.clone(), ..launch.clone() };
        let mut probe = Probe { module: program.module.clone(), launch, loop_spans: Vec::new() };
        let kernels: Vec<_> =
            program.dispatches.iter().filter_map(|dispatch| program.module.find_function(&dispatch.kernel)).collect();
        for (index, (&kernel, dispatch)) in kernels.iter().zip(&program.dispatches).enumerate() {
            let has_same_grid =
                |other: &Dispatch| other.kernel != dispatch.kernel || other.workgroups == dispatch.workgroups;
            if !kernels[..index].contains(&kernel) && program.dispatches.iter().all(has_same_grid) {
                probe.spread_workgroups(kernel, dispatch.workgroups)?;
            }
        }
        if let Some(max_iterations) = max_iterations {
            probe.bound_loops(&kernels, max_iterations)?;
        }
        Ok(probe)
    }

    pub fn get_program(&self) -> Program<'_> {
        Program { module: &self.module, text: None, dispatches: self.launch.dispatches.clone() }
    }

    /// Compiles the probe of `program`. A kernel that uses every binding that the device allows leaves none for the
    /// report, and its loops then stay unbounded.
    pub async fn compile_or_unbound<B: Backend>(
        &mut self,
        backend: &B,
        program: &Program<'_>,
        launch: &Launch,
    ) -> Result<Compiled<B::Pipelines>> {
        match compile(backend, &self.get_program(), &self.launch).await {
            Err(error) if error.kind == ErrorKind::Input && self.has_bounded_loops() => {
                *self = Probe::new(program, launch, None)?;
                compile(backend, &self.get_program(), &self.launch).await
            }
            compiled => compiled,
        }
    }

    pub fn has_bounded_loops(&self) -> bool {
        !self.loop_spans.is_empty()
    }

    /// The probe's initial contents, given the program's.
    pub fn extend_contents(&self, mut contents: Contents) -> Contents {
        contents.extend(self.has_bounded_loops().then(|| vec![0; 4]));
        contents
    }

    /// Removes the report from the probe's `results`, and returns a loop that was ended early, if any was.
    pub fn take_exhausted_loop(&self, results: &mut Contents) -> Option<Span> {
        let report = results.pop_if(|_| self.has_bounded_loops())?;
        self.loop_spans.get((u32::from_le_bytes(*report.first_chunk()?) as usize).checked_sub(1)?).copied()
    }

    fn bound_loops(&mut self, kernels: &[FunctionId], max_iterations: u32) -> Result<()> {
        let functions = self.module.reachable(kernels.iter().copied());
        if functions.iter().all(|&id| find_loops(&self.module[id]).is_empty()) {
            return Ok(());
        }
        let report = self.add_report_binding(&functions)?;
        for id in functions {
            self.module.build(id, |builder| {
                for loop_id in find_loops(&builder.function) {
                    self.loop_spans.push(builder.function[loop_id].origin.span);
                    bound_loop(builder, loop_id, max_iterations, report, self.loop_spans.len() as u32);
                }
                return_after_endless_loops(builder);
            });
        }
        Ok(())
    }

    fn add_report_binding(&mut self, functions: &[FunctionId]) -> Result<GlobalId> {
        let module = &mut self.module;
        let is_free = |binding: &Binding| module.globals.iter().all(|global| global.binding != Some(*binding));
        let binding = (0..).map(|binding| Binding { group: 0, binding }).find(is_free);
        let name = module.find_unused_name("exhausted_loop");
        let report = module.add_global(Global { name, space: Space::Storage, ty: Type::U32, binding, init: None });
        for &id in functions {
            module.edit(id, |_, function| function.head.entry.iter_mut().for_each(|entry| entry.bindings.push(report)));
        }
        self.launch.add_resource(module, &module[report]).map(|()| report)
    }

    fn spread_workgroups(&mut self, kernel: FunctionId, grid: [u32; 3]) -> Result<()> {
        let size = workgroup_size(&self.module, kernel, &override_words(&self.module, &self.launch.overrides))?;
        let must_stay_adjacent = may_wait_for_other_workgroups(&self.module, kernel);
        self.module.build(kernel, |builder| {
            let original_inst_count = builder.function.insts.len();
            let replacements = prepend_to_region(builder, Function::BODY, |builder| {
                let [full_grid, size] =
                    [grid, size].map(|vector| builder.module.constant(GRID_TYPE, vector[..].into()));
                let [actual_id, actual_grid] =
                    ["workgroup_id", "num_workgroups"].map(|name| read_builtin(builder, name));
                let [one, two] = [1, 2].map(|word| builder.module.splat(GRID_TYPE, word));
                let mut emit = |op, a, b| builder.emit(op, &[a, b], None);
                let stride = if must_stay_adjacent { one } else { emit(Op::Div, full_grid, actual_grid) };
                let (scaled_id, half_stride) = (emit(Op::Mul, actual_id, stride), emit(Op::Div, stride, two));
                let spread_id = emit(Op::Add, scaled_id, half_stride);
                let shift = emit(Op::Sub, spread_id, actual_id);
                let global_shift = emit(Op::Mul, shift, size);
                map_builtins(builder, &|builder, name, value| match name {
                    "workgroup_id" => spread_id,
                    "num_workgroups" => full_grid,
                    "global_invocation_id" => builder.emit(Op::Add, &[value, global_shift], None),
                    _ => value,
                })
            });
            let params = Values::from(builder.function.params());
            for arg in builder.function.insts[..original_inst_count].iter_mut().flat_map(|inst| &mut inst.args) {
                *arg = params.iter().position(|param| param == arg).map_or(*arg, |index| replacements[index]);
            }
        });
        Ok(())
    }
}

fn bound_loop(builder: &mut Builder, loop_id: InstId, max_iterations: u32, report: GlobalId, loop_number: u32) {
    let [zero, one, limit, loop_number] = [0, 1, max_iterations, loop_number].map(|word| builder.module.u32(word));
    let counter = prepend_to_region(builder, Function::BODY, |builder| builder.emit(Op::Var, &[zero], None));
    prepend_to_region(builder, builder.function[loop_id].regions[0], |builder| {
        let count = builder.emit(Op::Load, &[counter], None);
        let is_exhausted = builder.emit(Op::Ge, &[count, limit], None);
        let branch =
            builder.when(is_exhausted, |builder| _ = builder.push(Op::Store, [report.into(), loop_number].into()));
        let results = builder.function[loop_id].results.clone();
        let zeros = results.iter().map(|&result| builder.module.zero(builder.type_of(result))).collect();
        let exit = builder.function.terminator(builder.function[branch].regions[0]);
        (builder.function[exit].op, builder.function[exit].args) = (Op::Exit(loop_id), zeros);
        let next = builder.emit(Op::Add, &[count, one], None);
        builder.push(Op::Store, [counter, next].into());
    });
}

/// Every loop has an exit now, so the end of one that had none is reachable.
fn return_after_endless_loops(builder: &mut Builder) {
    let result: Values = builder.function.head.result.map(|ty| builder.module.zero(ty)).into_iter().collect();
    let Function { insts, regions, .. } = &mut builder.function;
    for region in regions {
        if let [.., construct, last] = region.insts[..]
            && insts[construct.index()].op.is_loop()
            && insts[last.index()].op == Op::Unreachable
        {
            (insts[last.index()].op, insts[last.index()].args) = (Op::Return, result.clone());
        }
    }
}

/// The value of a built-in vector of the entry point, which gets a parameter for it if it has none.
fn read_builtin(builder: &mut Builder, name: &str) -> Value {
    let is_match = |attributes: &[Attribute]| Attribute::builtin(attributes) == Some(name);
    for (index, param) in Values::from(builder.function.params()).into_iter().enumerate() {
        if is_match(&builder.function.head.param_attributes[index]) {
            return param;
        }
        let members =
            builder.module.types.as_struct(builder.type_of(param)).map_or(&[][..], |declared| &declared.members);
        if let Some(member_index) = members.iter().position(|member| is_match(&member.attributes)) {
            let member_index = builder.module.u32(member_index as u32);
            return builder.emit(Op::Extract, &[param, member_index], None);
        }
    }
    builder.function.head.param_attributes.push(vec![Attribute::new("builtin", [name])]);
    builder.function.add_param(Function::BODY, GRID_TYPE, None)
}

/// Each parameter of the entry point, with every built-in value in it passed through `map`.
fn map_builtins(builder: &mut Builder, map: &dyn Fn(&mut Builder, &str, Value) -> Value) -> Values {
    let params =
        Values::from(builder.function.params()).into_iter().zip(builder.function.head.param_attributes.clone());
    let map_param = |(param, attributes): (Value, Vec<Attribute>)| {
        let ty = builder.type_of(param);
        let Some(members) = builder.module.types.as_struct(ty).map(|declared| declared.members.clone()) else {
            return map(builder, Attribute::builtin(&attributes).unwrap_or_default(), param);
        };
        let mut parts = Values::new();
        for (index, member) in (0..).zip(members) {
            let index = builder.module.u32(index);
            let part = builder.emit(Op::Extract, &[param, index], None);
            parts.push(map(builder, Attribute::builtin(&member.attributes).unwrap_or_default(), part));
        }
        builder.emit(Op::Construct, &parts, Some(ty))
    };
    params.map(map_param).collect()
}
