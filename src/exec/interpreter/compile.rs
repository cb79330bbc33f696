//! Turns a kernel's functions and constructs into steps. `lower` does the other ops.

use rustc_hash::FxHashMap;

use super::code::*;
use super::{Counts, may_wait_for_other_workgroups};
use crate::ir::eval::evaluate_formula;
use crate::ir::{
    ArrayLen, Attribute, Function, FunctionId, GlobalId, InstId, Module, Op, RegionId, Scalar, Space, Type, TypeKind,
    Value, ValueKind,
};
use crate::launch::{Dispatch, Launch, Layout, override_words, workgroup_size};
use crate::{Error, Result, Span};

/// The most invocations in a workgroup: what the largest GPUs allow.
const GROUP_LANES: u64 = 1024;

/// The most scalars in an invocation's values, and in its variables; and the most bytes in a workgroup variable.
pub const SCALARS: u64 = 1 << 22;

/// What a value is at run time.
#[derive(Clone)]
pub enum Held {
    Rows(Rows),
    Pointer(Pointer),
    /// A texture or sampler, by its memory.
    Handle(usize),
}

#[derive(Clone)]
pub struct Pointer {
    pub root: Root,
    pub offset: Offset,
    /// The vector of which this is one component, and its size.
    pub vector: Option<(Offset, u32)>,
    /// The length of the runtime-sized or override-sized array that lies here or within.
    pub open_len: u32,
    pub name: String,
}

/// A function, compiled for one choice of the memories that its pointers and handles refer to.
#[derive(Clone)]
struct Routine {
    function: FunctionId,
    params: Vec<Held>,
    result: Rows,
}

/// Where a jump goes, and the rows that it sets.
#[derive(Clone, Default)]
struct Target {
    label: Label,
    rows: Rows,
    /// For a repeat of a `for`: its counter and step.
    counter: Option<(Row, Row)>,
}

pub struct Compiler<'a> {
    pub module: &'a Module,
    pub launch: &'a Launch,
    pub code: Code,
    pub function: &'a Function,
    /// Of the instruction at hand.
    pub span: Span,
    overrides: Vec<Option<u32>>,
    constants: FxHashMap<u32, Row>,
    globals: FxHashMap<GlobalId, Held>,
    locals: Vec<Option<Held>>,
    routines: Vec<Routine>,
    routine_index: FxHashMap<(FunctionId, Vec<Root>), usize>,
    /// By the op of the jump.
    targets: FxHashMap<Op, Target>,
}

pub fn compile(module: &Module, launch: &Launch, dispatch: &Dispatch) -> Result<Code> {
    let name = &dispatch.kernel;
    let kernel = module.find_function(name).ok_or_else(|| Error::input(format!("there is no entry point `{name}`")))?;
    let overrides = override_words(module, &launch.overrides);
    let workgroup_size = workgroup_size(module, kernel, &overrides)?;
    let lanes = workgroup_size.iter().fold(1u64, |all, &axis| all.saturating_mul(axis.into()));
    if lanes > GROUP_LANES {
        return Err(Error::input(format!(
            "a workgroup of `{name}` has {lanes} invocations, and no GPU takes over {GROUP_LANES}"
        )));
    }
    let mut compiler = Compiler {
        module,
        launch,
        code: Code {
            rows: 1,
            workgroup_size,
            group_lanes: lanes as u32,
            may_wait_for_workgroups: may_wait_for_other_workgroups(module, kernel),
            ..Code::default()
        },
        function: &module[kernel],
        span: Span::default(),
        overrides,
        constants: FxHashMap::from_iter([(0, ZERO)]),
        globals: FxHashMap::default(),
        locals: Vec::new(),
        routines: Vec::new(),
        routine_index: FxHashMap::default(),
        targets: FxHashMap::default(),
    };
    compiler.kernel(kernel).map_err(|error| error.at(compiler.span))?;
    Ok(compiler.code)
}

pub fn too_large(what: &str) -> Error {
    Error::input(format!("{what} more than {SCALARS} scalars, which is the interpreter's limit"))
}

impl<'a> Compiler<'a> {
    fn kernel(&mut self, kernel: FunctionId) -> Result<()> {
        self.code.routines.push(0);
        for id in self.module.globals_used(kernel) {
            let held = self.global(id)?;
            self.globals.insert(id, held);
        }
        let function = self.function;
        let params = function.params().iter().zip(&function.head.param_attributes);
        let params = params.map(|(&param, attributes)| self.input(self.ty(param), attributes).map(Held::Rows));
        let params = params.collect::<Result<_>>()?;
        self.routines.push(Routine { function: kernel, params, result: Rows::new() });
        // A callee is compiled after its caller and not within it, so a long chain of calls needs no stack.
        while let Some(routine) = self.routines.get(self.code.routines.len() - 1).cloned() {
            self.routine(routine)?;
            self.code.routines.push(self.code.steps.len());
        }
        Ok(())
    }

    fn global(&mut self, id: GlobalId) -> Result<Held> {
        let (module, global) = (self.module, &self.module[id]);
        let mut open_len = 0;
        let home = match global.space {
            Space::Private => {
                let pointer = self.variable(global.ty, global.name.clone())?;
                let unset = || Error::input(format!("`{}` starts from an override that has no value", global.name));
                match &global.init {
                    Some(init) => {
                        let words =
                            evaluate_formula(module, init, &|id| self.overrides[id.index()]).ok_or_else(unset)?;
                        let rows = words.iter().map(|&word| self.constant(word)).collect();
                        let access = self.access(&pointer, global.ty, &rows);
                        self.emit(Step::Store(Root::Private, access));
                    }
                    None => self.clear(&pointer, global.ty),
                }
                return Ok(Held::Pointer(pointer));
            }
            Space::Workgroup => {
                let mut bytes = module.types.size(global.ty);
                if let TypeKind::Array(_, ArrayLen::Override(len)) = module.types.kind(global.ty) {
                    open_len = self.override_word(len.index())?;
                    bytes = bytes.saturating_mul(open_len.into());
                }
                if bytes == 0 || bytes > SCALARS {
                    let name = &global.name;
                    return Err(Error::input(format!(
                        "`{name}` takes {bytes} bytes of workgroup memory, which no GPU allows"
                    )));
                }
                Home::Workgroup(Layout::of(&module.types, global.ty, open_len.into()), bytes as u32)
            }
            _ => {
                let unbound = || Error::input(format!("the launch has no binding `{}`", global.name));
                let position = self.launch.position(&global.name).ok_or_else(unbound)?;
                let bytes = self.launch.resources[position].bytes;
                let array = Layout::runtime_array(&module.types, global.ty);
                // From the bytes, as on a device, since an optimized version may have retyped the binding.
                open_len = array
                    .map_or(0, |(start, element)| bytes.saturating_sub(start) / module.types.stride(element))
                    as u32;
                if global.space != Space::Handle && !(module.types.size(global.ty)..1 << 31).contains(&bytes) {
                    return Err(Error::input(format!(
                        "the interpreter cannot bind {bytes} bytes to `{}`",
                        global.name
                    )));
                }
                Home::Resource(position)
            }
        };
        let memory = self.code.memories.len();
        self.code.memories.push(Shared { name: global.name.clone(), space: global.space, home });
        let (root, name) = (Root::Shared(memory), global.name.clone());
        let pointer = Pointer { root, offset: Offset::default(), vector: None, open_len, name };
        Ok(if global.space == Space::Handle { Held::Handle(memory) } else { Held::Pointer(pointer) })
    }

    fn override_word(&self, index: usize) -> Result<u32> {
        self.overrides[index].ok_or_else(|| {
            let unset =
                self.overrides.iter().position(Option::is_none).filter(|_| self.module.overrides[index].init.is_some());
            let name = &self.module.overrides[unset.unwrap_or(index)].name;
            Error::input(format!("the override `{name}` has no value"))
                .note(format!("add a line such as `//! override.{name} = 1`"))
        })
    }

    /// The rows of a kernel's parameter.
    fn input(&mut self, ty: Type, attributes: &[Attribute]) -> Result<Rows> {
        if let Some(declared) = self.module.types.as_struct(ty) {
            let members = declared.members.iter().map(|member| self.input(member.ty, &member.attributes));
            return Ok(members.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect());
        }
        let rows = self.fresh(ty)?;
        for (axis, &row) in rows.iter().enumerate() {
            let builtin = match Attribute::builtin(attributes).filter(|_| axis < 3).unwrap_or_default() {
                "local_invocation_id" => Builtin::LocalId(axis),
                "local_invocation_index" => Builtin::LocalIndex,
                "global_invocation_id" => Builtin::GlobalId(axis),
                "workgroup_id" => Builtin::GroupId(axis),
                "num_workgroups" => Builtin::Groups(axis),
                "subgroup_size" => Builtin::SubgroupSize,
                "subgroup_invocation_id" => Builtin::SubgroupLane,
                "subgroup_id" => Builtin::SubgroupId,
                "num_subgroups" => Builtin::Subgroups,
                _ => return Err(Error::input("a kernel's parameter must be a built-in value of the compute stage")),
            };
            self.code.builtins.push((row, builtin));
        }
        Ok(rows)
    }

    fn routine(&mut self, routine: Routine) -> Result<()> {
        self.function = &self.module[routine.function];
        self.locals = vec![None; self.function.locals.len()];
        self.function.params().iter().zip(routine.params).for_each(|(&param, held)| self.define(param, held));
        let label = self.label();
        self.targets.insert(Op::Return, Target { label, rows: routine.result, counter: None });
        self.region(Function::BODY)?;
        self.emit(Step::Join { label, skip: self.code.steps.len() + 1 });
        self.emit(Step::Return);
        Ok(())
    }

    pub fn ty(&self, value: Value) -> Type {
        self.module.type_of(self.function, value)
    }

    pub fn emit(&mut self, step: Step) {
        self.code.steps.push(step);
        self.code.spans.push(self.span);
    }

    /// Adds to what the current run of steps executes.
    pub fn count(&mut self, counts: Counts) {
        let span = self.span;
        match self.code.runs.last_mut().map(|run| (run.last().is_some_and(|last| last.0 == span), run)) {
            Some((true, run)) => run.last_mut().into_iter().for_each(|last| last.1 += counts),
            Some((false, run)) => run.push((span, counts)),
            None => {}
        }
    }

    fn start_run(&mut self) {
        self.emit(Step::Count(self.code.runs.len()));
        self.code.runs.push(Vec::new());
    }

    fn label(&mut self) -> Label {
        self.code.labels += 1;
        self.code.labels - 1
    }

    pub fn row(&mut self) -> Row {
        self.code.rows += 1;
        self.code.rows - 1
    }

    /// New rows for a value of `ty`.
    pub fn fresh(&mut self, ty: Type) -> Result<Rows> {
        let scalars = self.module.types.scalars(ty);
        if u64::from(self.code.rows) + scalars > SCALARS {
            return Err(too_large("the kernel's values hold"));
        }
        Ok((0..scalars).map(|_| self.row()).collect())
    }

    pub fn constant(&mut self, word: u32) -> Row {
        self.constants.get(&word).copied().unwrap_or_else(|| {
            let row = self.row();
            self.constants.insert(word, row);
            self.code.constants.push((row, word));
            row
        })
    }

    pub fn define(&mut self, value: Value, held: Held) {
        value.local().into_iter().for_each(|local| self.locals[local.index()] = Some(held.clone()));
    }

    /// Gives new rows to each of `values`.
    fn define_fresh(&mut self, values: &[Value]) -> Result<Rows> {
        let mut all = Rows::new();
        for &value in values {
            let rows = self.fresh(self.ty(value))?;
            all.extend_from_slice_copy(&rows);
            self.define(value, Held::Rows(rows));
        }
        Ok(all)
    }

    pub fn held(&mut self, value: Value) -> Result<Held> {
        Ok(match value.kind() {
            ValueKind::Local(id) => self.locals[id.index()].clone().expect("a verified operand is in scope"),
            ValueKind::Global(id) => self.globals[&id].clone(),
            ValueKind::Override(id) => Held::Rows(Rows::from([self.constant(self.override_word(id.index())?)])),
            ValueKind::Const(id) => {
                let constant = &self.module[id];
                let scalars = Some(self.module.types.scalars(constant.ty)).filter(|&scalars| scalars <= SCALARS);
                let words = constant.words.iter().copied().chain(std::iter::repeat(0));
                let words = words.take(scalars.ok_or_else(|| too_large("this value holds"))? as usize);
                Held::Rows(words.map(|word| self.constant(word)).collect())
            }
        })
    }

    /// The rows of `values`, one after the other.
    pub fn rows(&mut self, values: &[Value]) -> Result<Rows> {
        let mut all = Rows::new();
        for &value in values {
            if let Held::Rows(rows) = self.held(value)? {
                all.extend(rows);
            }
        }
        Ok(all)
    }

    /// Copies all at once, as a jump sets its phis.
    fn copy(&mut self, to: &[Row], from: &[Row]) {
        let mut moves: Vec<(Row, Row)> = to.iter().copied().zip(from.iter().copied()).filter(|(a, b)| a != b).collect();
        let mut saves = Vec::new();
        // Rows are handed out in order, so `to` is a range.
        for (target, source) in &mut moves {
            if (to[0]..*target).contains(source) {
                saves.push((self.row(), *source));
                *source = self.code.rows - 1;
            }
        }
        saves.append(&mut moves);
        if !saves.is_empty() {
            self.emit(Step::Copy(saves.into()));
        }
    }

    /// Makes the step at `at` skip to the next step that is emitted.
    fn land(&mut self, at: usize) {
        let here = self.code.steps.len();
        if let Step::Branch { skip, .. } | Step::Join { skip, .. } = &mut self.code.steps[at] {
            *skip = here;
        }
    }

    /// Emits a step whose `skip` is to be [landed](Self::land).
    fn pending(&mut self, step: Step) -> usize {
        self.emit(step);
        self.code.steps.len() - 1
    }

    /// No lane is active after a region.
    fn region(&mut self, region: RegionId) -> Result<()> {
        let function = self.function;
        let mut joins = Vec::new();
        self.start_run();
        for &id in &function[region].insts {
            let inst = &function[id];
            self.span = inst.origin.span;
            match inst.op {
                Op::Unreachable => {}
                Op::Exit(_) | Op::Repeat(_) | Op::Return => {
                    let rows = self.rows(&inst.args)?;
                    self.jump(inst.op, rows);
                }
                Op::Call(callee) => self.call(callee, &inst.args, &inst.results)?,
                op if op.is_construct() => {
                    let label = self.construct(id)?;
                    joins.push(self.pending(Step::Join { label, skip: 0 }));
                    self.start_run();
                }
                _ => self.lower(inst)?,
            }
        }
        joins.into_iter().for_each(|join| self.land(join));
        Ok(())
    }

    fn jump(&mut self, jump: Op, mut rows: Rows) {
        let target = self.targets[&jump].clone();
        if let Some((counter, step)) = target.counter {
            rows.insert(0, self.map(Op::Add, Scalar::U32, Scalar::U32, &[counter, step]));
        }
        self.copy(&target.rows, &rows);
        self.emit(Step::Jump(target.label));
    }

    /// A region for the lanes that wait at `label`.
    fn arm(&mut self, label: Label, region: RegionId) -> Result<()> {
        let join = self.pending(Step::Join { label, skip: 0 });
        self.region(region).map(|()| self.land(join))
    }

    /// Gives the label at which lanes wait once they have left the construct.
    fn construct(&mut self, id: InstId) -> Result<Label> {
        let function = self.function;
        let inst = &function[id];
        let (exit, results) = (self.label(), self.define_fresh(&inst.results)?);
        self.targets.insert(Op::Exit(id), Target { label: exit, rows: results, counter: None });
        let args = self.rows(&inst.args)?;
        match inst.op {
            Op::Block => self.region(inst.regions[0])?,
            Op::If => {
                let wait = self.label();
                let branch = self.pending(Step::Branch { condition: args[0], wait, skip: 0 });
                self.region(inst.regions[0])?;
                self.land(branch);
                self.arm(wait, inst.regions[1])?;
            }
            Op::Switch => {
                let arms: Vec<_> = inst.regions.iter().map(|&region| (self.label(), region)).collect();
                let cases = arms
                    .iter()
                    .flat_map(|&(label, region)| function[region].cases.iter().map(move |&case| (case, label)));
                let mut cases: Box<[_]> =
                    cases.filter_map(|(case, label)| Some((self.module.as_word(case)?, label))).collect();
                cases.sort_unstable();
                self.emit(Step::Switch { selector: args[0], cases, default: arms[arms.len() - 1].0 });
                arms.into_iter().try_for_each(|(label, region)| self.arm(label, region))?;
            }
            _ => self.repetition(id, &args)?,
        }
        Ok(exit)
    }

    fn repetition(&mut self, id: InstId, args: &[Row]) -> Result<()> {
        let function = self.function;
        let (inst, body) = (&function[id], function[id].regions[0]);
        let (label, params) = (self.label(), self.define_fresh(&function[body].params)?);
        let test = if let Op::For(test) = inst.op { Some(test.op()) } else { None };
        let counter = test.map(|_| (params[0], args[2]));
        self.copy(&params, &if test.is_some() { [&args[..1], &args[3..]].concat() } else { args.to_vec() });
        self.targets.insert(Op::Repeat(id), Target { label, rows: params.clone(), counter });
        let start = self.code.steps.len();
        if let Some(test) = test {
            self.start_run();
            let scalar = self.ty(inst.args[0]).component().unwrap_or(Scalar::U32);
            let (condition, wait) = (self.map(test, scalar, Scalar::Bool, &[params[0], args[1]]), self.label());
            let branch = self.pending(Step::Branch { condition, wait, skip: 0 });
            self.region(body)?;
            self.land(branch);
            let join = self.pending(Step::Join { label: wait, skip: 0 });
            self.jump(Op::Exit(id), params[1..].into());
            self.land(join);
        } else {
            self.region(body)?;
        }
        self.emit(Step::Again { label, start, span: inst.origin.span });
        Ok(())
    }

    fn call(&mut self, callee: FunctionId, args: &[Value], results: &[Value]) -> Result<()> {
        let given = args.iter().map(|&arg| self.held(arg)).collect::<Result<Vec<_>>>()?;
        let roots = given.iter().filter_map(|held| match held {
            Held::Rows(_) => None,
            Held::Pointer(pointer) => Some(pointer.root),
            Held::Handle(memory) => Some(Root::Shared(*memory)),
        });
        let next = self.routines.len();
        let index = *self.routine_index.entry((callee, roots.collect())).or_insert(next);
        if index == next {
            let routine = self.declare(callee, &given)?;
            self.routines.push(routine);
        }
        let routine = self.routines[index].clone();
        for (param, arg) in routine.params.iter().zip(given) {
            match (param, arg) {
                (Held::Rows(param), Held::Rows(arg)) => self.copy(param, &arg),
                (Held::Pointer(param), Held::Pointer(arg)) => {
                    self.emit(Step::Locate(param.offset.terms[0].index, Box::new(arg.offset)));
                }
                _ => {}
            }
        }
        self.emit(Step::Call(index));
        let results = self.define_fresh(results)?;
        self.copy(&results, &routine.result);
        Ok(())
    }

    fn declare(&mut self, function: FunctionId, given: &[Held]) -> Result<Routine> {
        let callee = &self.module[function];
        let params = given.iter().zip(callee.params()).map(|(arg, &param)| match arg {
            Held::Rows(_) => self.fresh(self.module.type_of(callee, param)).map(Held::Rows),
            Held::Pointer(arg) => {
                let passed =
                    Term { index: self.row(), len: NOWHERE, stride: 1, signed: false, is_runtime_sized: false };
                let offset = Offset { base: 0, terms: [passed].into_iter().collect() };
                let own_name = callee.name_of(param).filter(|_| arg.root == Root::Private);
                let name = own_name.map_or_else(|| arg.name.clone(), |name| self.module[name].into());
                Ok(Held::Pointer(Pointer { offset, vector: None, name, ..*arg }))
            }
            Held::Handle(_) => Ok(arg.clone()),
        });
        let params = params.collect::<Result<_>>()?;
        Ok(Routine { function, params, result: callee.head.result.map_or(Ok(Rows::new()), |ty| self.fresh(ty))? })
    }
}
