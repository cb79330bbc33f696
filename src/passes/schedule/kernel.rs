//! A compute entry point in the form that schedule passes work on.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::tuned::Tuned;
use crate::Span;
use crate::analysis::{Analyses, Analysis, Preserved};
use crate::ir::*;
use crate::launch::Launch;
use crate::limits::{GROWN_DEPTH, GROWN_INSTRUCTIONS};
use crate::pipeline::*;

/// WebGPU's default limits.
pub const MOST_WORKGROUPS: u32 = 65_535;
pub const WORKGROUP_BYTES: u64 = 16_384;
const MAX_WORKGROUP_DEPTH: u32 = 64;
const MAX_CORE_INVOCATIONS: u64 = 256;
const MAX_COMPATIBILITY_INVOCATIONS: u64 = 128;

/// The most invocations in a workgroup on any device, with room to spare.
const LARGEST_KNOWN: u64 = 4096;

/// What WGSL lets the variables of a function take.
const VARIABLE_BYTES: u64 = 8192;

const SCALARIZE: &str = "sroa,combine(ssa,fold,copy-prop,gvn,forward),dce";
const PREPARE: &str = "inline(all=true),O1";
const TIDY: &str = "combine(simplify-indices,fold,copy-prop,gvn,forward),dce";

/// The built-in functions and types that schedule passes bring in.
const BUILT_INS: [&str; 24] = [
    "min",
    "max",
    "select",
    "arrayLength",
    "bitcast",
    "u32",
    "i32",
    "bool",
    "vec2",
    "vec3",
    "vec4",
    "vec3u",
    "vec4f",
    "array",
    "atomic",
    "atomicLoad",
    "atomicStore",
    "atomicAdd",
    "atomicExchange",
    "workgroupBarrier",
    "workgroupUniformLoad",
    "global_invocation_id",
    "workgroup_id",
    "num_workgroups",
];

/// Why a pass leaves a kernel as it is.
#[derive(Clone, Debug)]
pub struct Declined {
    why: String,
    span: Span,
}

impl Declined {
    pub fn new(why: impl Into<String>) -> Declined {
        Declined { why: why.into(), span: Span::default() }
    }

    pub fn not_launched() -> Declined {
        Declined::new("the launch header does not run it")
    }

    pub fn at(self, span: Span) -> Declined {
        Declined { span, ..self }
    }
}

/// The first parameters of every function of a [`Kernel`], in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Global,
    Local,
    Index,
    Group,
    Count,
}

impl Input {
    pub const ALL: [Input; 5] = [Input::Global, Input::Local, Input::Index, Input::Group, Input::Count];

    fn builtin(self) -> &'static str {
        ["global_invocation_id", "local_invocation_id", "local_invocation_index", "workgroup_id", "num_workgroups"]
            [self as usize]
    }

    pub fn of(attributes: &[Attribute]) -> Option<Input> {
        Input::ALL.into_iter().find(|input| Attribute::builtin(attributes) == Some(input.builtin()))
    }
}

/// What runs where `main` would be wrong, such as the other arm of `specialize`'s guard.
pub struct Fallback {
    /// Returns whether to run the main function. Its result is uniform, if either has barriers.
    pub test: Function,
    /// Need be right only where the test fails.
    pub general: Function,
}

impl Fallback {
    /// One function that chooses between `main` and this.
    pub fn around(&self, module: &mut Module, main: &Function) -> Function {
        build(module, main, &[&self.test, main, &self.general], None, |rw, ids, parts| {
            let holds = rw.inline(parts[0], ids)[0];
            rw.branch(holds, [], |rw, holds| rw.inline(parts[if holds { 1 } else { 2 }], ids));
        })
    }
}

/// What a kernel asks of a device and its compiler.
struct Needs {
    size: Option<[u32; 3]>,
    variable_bytes: u64,
    instructions: usize,
    depth: usize,
}

/// An entry point with its helpers inlined and its variables in SSA form.
pub struct Kernel {
    /// A copy, so that a pass that declines halfway has changed nothing.
    pub module: Module,
    pub settings: Settings,
    pub main: Function,
    pub fallback: Option<Fallback>,
    /// The workgroup size, unless an override decides it.
    pub size: Option<[u32; 3]>,
}

/// Offers each selected compute entry point to `change`, which says what it did.
pub fn each_kernel(
    statistic: &'static str,
    change: impl Fn(&mut Kernel) -> Result<String, Declined> + 'static,
) -> Action {
    Action::module(move |module, context| {
        let kernels = context.selected(module).into_iter().filter(|&id| module[id].stage() == Some(Stage::Compute));
        for name in kernels.map(|id| module[id].head.name.clone()).collect::<Vec<_>>() {
            let original = &module[find(module, &name)];
            let start = original[original[Function::BODY].insts[0]].origin.span;
            let changed = Kernel::open(module, &name, &context.settings).and_then(|mut kernel| {
                let old = kernel.needs();
                change(&mut kernel).and_then(|what| Ok((kernel.close(old)?, what)))
            });
            match changed {
                Ok((changed, what)) => {
                    *module = changed;
                    context.done(statistic, start, || format!("`{name}`: {what}"));
                }
                Err(Declined { why, span }) => context.declined(if span.is_known() { span } else { start }, || {
                    format!("`{name}` is left as it is: {why}")
                }),
            }
        }
        Preserved::Nothing
    })
}

fn find(module: &Module, name: &str) -> FunctionId {
    module.find_function(name).expect("entry points keep their names")
}

fn run_list(module: &mut Module, settings: &Settings, list: &str) {
    let mut manager = PassManager::new(crate::passes::registry());
    let ran = manager.add(list).and_then(|()| manager.run(module, &mut Context::new(settings.clone())));
    ran.unwrap_or_else(|error| panic!("`{list}` failed within a schedule pass: {error}"));
}

impl Kernel {
    pub fn open(module: &Module, name: &str, settings: &Settings) -> Result<Kernel, Declined> {
        if let Some(hidden) = BUILT_INS.iter().find(|name| module.shadows(name)) {
            return Err(Declined::new(format!("a declaration hides the built-in `{hidden}`")));
        }
        // A schedule suits the kernels that it was measured on, and the others only if one is asked for by name.
        let runs_others = |launch: Launch| launch.dispatches.iter().all(|dispatch| dispatch.kernel != name);
        if settings.kernel.is_none() && Launch::of(module, &settings.files).ok().flatten().is_some_and(runs_others) {
            return Err(Declined::not_launched());
        }
        let settings = Settings { kernel: Some(name.into()), remarks: false, trace: false, ..settings.clone() };
        let mut module = module.clone();
        run_list(&mut module, &settings, PREPARE);
        let id = find(&module, name);
        if module.workgroup_size(&module[id]).is_some_and(|size| invocations(size) > LARGEST_KNOWN) {
            return Err(Declined::new("no device runs workgroups so large"));
        }
        let mut obstacle = None;
        module[id].walk(Function::BODY, &mut |_, inst| {
            let private =
                inst.args.iter().filter_map(|arg| arg.global()).find(|&id| module[id].space == Space::Private);
            let why = match inst.op {
                Op::Call(callee) => Some(format!("`{}` cannot be inlined", module[callee].head.name)),
                _ => private.map(|id| format!("`{}` cannot be made a local variable", module[id].name)),
            };
            obstacle = obstacle.take().or(why.map(|why| Declined::new(why).at(inst.origin.span)));
        });
        obstacle.map_or(Ok(()), Err)?;
        let main = with_inputs(&mut module, id);
        let mut kernel = Kernel { size: module.workgroup_size(&main), module, settings, main, fallback: None };
        kernel.tidy();
        Ok(kernel)
    }

    pub fn tidy(&mut self) {
        self.run(TIDY);
    }

    /// Runs a pass list on `main`. The module's entry point is then the same as it.
    pub fn run(&mut self, list: &str) {
        if let (Some(size), Some(entry)) = (self.size, &mut self.main.head.entry) {
            let axes = size.iter().rposition(|&side| side > 1).unwrap_or(0);
            entry.workgroup_size = size[..=axes].iter().map(|&side| self.module.u32(side).into()).collect();
        }
        let name = self.main.head.name.clone();
        let id = find(&self.module, &name);
        self.module.functions[id.index()] = Arc::new(std::mem::take(&mut self.main));
        run_list(&mut self.module, &self.settings, list);
        self.main = self.module[find(&self.module, &name)].clone();
    }

    fn needs(&self) -> Needs {
        let mut bytes = 0;
        self.main.walk(Function::BODY, &mut |_, inst| {
            bytes += if inst.op == Op::Var {
                self.module.types.size(self.module.type_of(&self.main, inst.args[0]))
            } else {
                0
            };
        });
        let (instructions, depth) = (self.main.size(Function::BODY), self.main.depth(Function::BODY));
        Needs { size: self.size, variable_bytes: bytes, instructions, depth }
    }

    /// Puts the parts together again. The kernel may need no more than WebGPU promises, or than it did.
    fn close(mut self, old: Needs) -> Result<Module, Declined> {
        if let Some(fallback) = self.fallback.take() {
            self.main = fallback.around(&mut self.module, &self.main);
        }
        if let Some((size, old_size)) = self.size.zip(old.size) {
            let limit = get_invocation_limit(old_size);
            let axis_limits = [limit as u32, limit as u32, MAX_WORKGROUP_DEPTH];
            if invocations(size) > limit.max(invocations(old_size))
                || (0..3).any(|axis| size[axis] > axis_limits[axis].max(old_size[axis]))
            {
                return Err(Declined::new(format!(
                    "a workgroup of {} is past WebGPU's default limits: a device that runs {} may allow only {limit} \
                     invocations, and {MAX_WORKGROUP_DEPTH} along z",
                    dimensions(size),
                    dimensions(old_size)
                )));
            }
        }
        self.tidy();
        if self.needs().variable_bytes > old.variable_bytes {
            // Constant indices may have appeared, which spare an array its memory.
            self.run(SCALARIZE);
        }
        let new = self.needs();
        // Leaves room for the few instructions that a pass which copies nothing adds.
        if new.instructions > GROWN_INSTRUCTIONS.max(old.instructions + old.instructions / 4) {
            return Err(Declined::new(format!("it would grow past {GROWN_INSTRUCTIONS} instructions")));
        }
        if new.depth > old.depth.max(GROWN_DEPTH) {
            return Err(Declined::new(format!("it would nest more than {GROWN_DEPTH} deep")));
        }
        if new.variable_bytes > old.variable_bytes.max(VARIABLE_BYTES) {
            return Err(Declined::new(format!(
                "its variables would pass the {VARIABLE_BYTES} bytes that WGSL promises"
            )));
        }
        let id = find(&self.module, &self.main.head.name);
        drop_unused_inputs(&mut self.module[id]);
        Ok(self.module)
    }

    pub fn tuned(&self) -> Result<Tuned, Declined> {
        Tuned::of(&self.module, &self.main.head.name, &self.settings.files)
    }

    /// The workgroup size, for a pass that changes which invocation does what.
    pub fn movable_size(&self) -> Result<[u32; 3], Declined> {
        if let Some(inst) = first(&self.main, |inst| inst.op.effect() == Effect::Convergent) {
            return Err(Declined::new("subgroup operations depend on how invocations are grouped").at(inst.origin.span));
        }
        if self.main.params().len() > Input::ALL.len() {
            return Err(Declined::new("subgroup ids depend on how invocations are grouped"));
        }
        self.size.ok_or_else(|| Declined::new("an override decides its workgroup size"))
    }

    /// Takes the arm that the header's launch never runs out of `main`, if that is all one such choice.
    pub fn split(&mut self) {
        let Ok(tuned) = self.tuned() else { return };
        let whole = &self.main;
        let insts = &whole[Function::BODY].insts;
        let is_inert = |&id: &InstId| matches!(whole[id].op.effect(), Effect::Pure | Effect::Read | Effect::Allocate);
        let position = insts.iter().take_while(|id| is_inert(id)).count();
        let branch = insts[position];
        let exited_arms =
            || whole[branch].regions.iter().filter(|&&arm| whole[whole.terminator(arm)].op == Op::Exit(branch));
        if whole[branch].op != Op::If || position + 2 != insts.len() && exited_arms().count() == 2 {
            return;
        }
        let condition = whole[branch].args[0];
        let Some(taken) = tuned.decide(&mut self.module, whole, &insts[..position], condition) else { return };
        let [main, general] = [!taken, taken].map(|is_second| {
            let mut part = whole.clone();
            let arm = part[branch].regions[usize::from(is_second)];
            (part[branch].op, part[branch].args, part[branch].regions) = (Op::Block, Values::new(), [arm][..].into());
            build(&mut self.module, whole, &[&part], None, |rw, ids, parts| _ = rw.inline(parts[0], ids))
        });
        let mut test = Builder::new(&mut self.module, Head::default());
        test.function = whole.clone();
        test.function.head.result = Some(Type::BOOL);
        test.function[Function::BODY].insts.truncate(position);
        let holds = if taken { condition } else { test.emit(Op::Not, &[condition], None) };
        test.push(Op::Return, [holds][..].into());
        (self.main, self.fallback) = (main, Some(Fallback { test: test.function, general }));
    }

    /// An analysis of `main`.
    pub fn analysis<A: Analysis>(&mut self) -> Rc<A> {
        let id = self.module.add_function(std::mem::take(&mut self.main));
        let found = Analyses::default().get(&self.module, id);
        self.main = self.module.functions.pop().map_or_default(Arc::unwrap_or_clone);
        found
    }

    /// The workgroup memory that WebGPU's default limit still leaves, in bytes.
    pub fn spare_workgroup_bytes(&self) -> u64 {
        let module = &self.module;
        let functions = std::iter::once(&self.main).chain(self.fallback.as_ref().map(|fallback| &fallback.general));
        let used: FxHashSet<GlobalId> = functions.flat_map(globals).collect();
        let bytes = |id: &GlobalId| match module.types.kind(module[*id].ty) {
            _ if module[*id].space != Space::Workgroup => 0,
            TypeKind::Array(_, ArrayLen::Override(_)) => WORKGROUP_BYTES,
            _ => module.types.size(module[*id].ty).next_multiple_of(16),
        };
        WORKGROUP_BYTES.saturating_sub(used.iter().map(bytes).sum())
    }

    pub fn add_workgroup_variable(&mut self, stem: &str, ty: Type) -> GlobalId {
        let name = self.module.find_unused_name(stem);
        self.module.add_global(Global { name, space: Space::Workgroup, ty, binding: None, init: None })
    }
}

/// An entry point that takes every [`Input`], and then any subgroup ids, as a parameter of its own.
fn with_inputs(module: &mut Module, id: FunctionId) -> Function {
    let old = module.functions[id.index()].clone();
    let mut given = Vec::new();
    for (&param, attributes) in old.params().iter().zip(&old.head.param_attributes) {
        let ty = module.type_of(&old, param);
        match module.types.as_struct(ty) {
            Some(declared) => {
                given.extend(declared.members.iter().map(|m| (m.attributes.clone(), m.ty, m.name.clone())))
            }
            None => given.push((attributes.clone(), ty, old.name_of(param).map_or("id", |name| &module[name]).into())),
        }
    }
    let standard = Input::ALL.into_iter().zip(["id", "local", "index", "group", "groups"]).map(|(input, name)| {
        let ty = if input == Input::Index { Type::U32 } else { Type::vector(Scalar::U32, 3) };
        let own = given.iter().find(|param| Input::of(&param.0) == Some(input)).cloned();
        own.unwrap_or_else(|| (vec![Attribute::new("builtin", [input.builtin()])], ty, name.into()))
    });
    let wanted: Vec<_> = standard.chain(given.iter().filter(|param| Input::of(&param.0).is_none()).cloned()).collect();
    let param_attributes = wanted.iter().map(|param| param.0.clone()).collect();
    let mut like = Function::new(Head { param_attributes, ..old.head.clone() });
    wanted.iter().for_each(|(_, ty, name)| _ = like.add_param(Function::BODY, *ty, Some(module.intern_name(name))));
    build(module, &like, &[&old], None, |rw, ids, parts| {
        let mut values = given.iter().filter_map(|param| Some(ids[wanted.iter().position(|other| other == param)?]));
        let mut args = Vec::new();
        for &param in old.params() {
            let ty = rw.module.type_of(&old, param);
            let members = rw.module.types.as_struct(ty).map(|declared| declared.members.len());
            let parts: Values = values.by_ref().take(members.unwrap_or(1)).collect();
            args.push(if members.is_some() { rw.emit(Op::Construct, &parts, Some(ty)) } else { parts[0] });
        }
        rw.inline(parts[0], &args);
    })
}

fn drop_unused_inputs(function: &mut Function) {
    let uses = function.use_counts();
    let params = std::mem::take(&mut function[Function::BODY].params).into_iter();
    let all = params.zip(std::mem::take(&mut function.head.param_attributes));
    let used = all.filter(|(param, _)| param.local().is_some_and(|local| uses[local.index()] > 0));
    (function.regions[Function::BODY.index()].params, function.head.param_attributes) = used.unzip();
}

/// Builds a function with the signature of `like`. `fill` gets its parameters, and ids by which to
/// [inline](Rewriter::inline) each of `parts`. `hooks` are offered all that it emits.
pub fn build(
    module: &mut Module,
    like: &Function,
    parts: &[&Function],
    hooks: Option<&mut dyn Hooks>,
    fill: impl FnOnce(&mut Rewriter, &[Value], &[FunctionId]),
) -> Function {
    type Body<'f> = Box<dyn FnOnce(&mut Rewriter) + 'f>;
    struct Fill<'f>(Option<Body<'f>>);

    impl Hooks for Fill<'_> {
        fn name(&self) -> &'static str {
            "schedule"
        }

        /// Ends the body, so that the rewriter finds nothing left to copy.
        fn prepare(&mut self, rw: &mut Rewriter) {
            self.0.take().into_iter().for_each(|fill| fill(rw));
            rw.perform(Op::Return, &[]);
        }
    }

    let count = module.functions.len();
    let parts: Vec<FunctionId> = parts.iter().map(|&part| module.add_function(part.clone())).collect();
    let id = module.add_function(like.clone());
    let mut fill = Fill(Some(Box::new(|rw: &mut Rewriter| fill(rw, &Values::from(rw.function.params()), &parts))));
    let hooks = hooks.map(|hooks| hooks as &mut dyn Hooks).into_iter().chain([&mut fill as _]);
    rewrite(module, id, &mut Context::default(), hooks);
    Arc::unwrap_or_clone(module.functions.split_off(count).swap_remove(parts.len()))
}

fn invocations(size: [u32; 3]) -> u64 {
    size.iter().fold(1, |all, &side| all.saturating_mul(side.into()))
}

/// The invocations that every device which runs a workgroup of `size` allows in one, in all and along x or y.
/// WebGPU's compatibility mode allows half as many as its core.
pub fn get_invocation_limit(size: [u32; 3]) -> u64 {
    if invocations(size) <= MAX_COMPATIBILITY_INVOCATIONS {
        MAX_COMPATIBILITY_INVOCATIONS
    } else {
        MAX_CORE_INVOCATIONS
    }
}

/// A size as people write it, such as `16x16`.
pub fn dimensions(size: [u32; 3]) -> String {
    let axes = size.iter().rposition(|&side| side > 1).unwrap_or(0);
    size[..=axes].iter().map(u32::to_string).collect::<Vec<_>>().join("x")
}

/// The first instruction that `matches`.
pub fn first(function: &Function, matches: impl Fn(&Inst) -> bool) -> Option<&Inst> {
    let mut found = None;
    function.walk(Function::BODY, &mut |id, inst| found = found.or_else(|| matches(inst).then_some(id)));
    found.map(|id| &function[id])
}

/// Whether an instruction is or contains an op that `matches`.
pub fn contains(function: &Function, id: InstId, matches: impl Fn(Op) -> bool + Copy) -> bool {
    let inside = function[id].regions.iter().flat_map(|&region| &function[region].insts);
    matches(function[id].op) || inside.into_iter().any(|&inner| contains(function, inner, matches))
}

/// The globals that a function mentions, in order.
pub fn globals(function: &Function) -> Vec<GlobalId> {
    let mut used = Vec::new();
    function.walk(Function::BODY, &mut |_, inst| used.extend(inst.args.iter().filter_map(|arg| arg.global())));
    used.sort_unstable();
    used.dedup();
    used
}

/// The roots that a function stores to or updates. Any other is constant throughout a dispatch.
pub fn written_roots(function: &Function) -> FxHashSet<Value> {
    let mut written = FxHashSet::default();
    function.walk(Function::BODY, &mut |_, inst| {
        if matches!(inst.op.effect(), Effect::Write | Effect::Atomic) {
            written.insert(function.root(inst.args[0]));
        }
    });
    written
}
