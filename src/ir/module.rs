//! A module: declarations, functions, and the interned constants and names that they share.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHasher};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::*;
use crate::limits;

/// An attribute that Kerf carries through unchanged, such as `@location(0)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    pub name: String,
    pub args: Vec<String>,
}

impl Attribute {
    pub fn new<T: ToString>(name: &str, args: impl IntoIterator<Item = T>) -> Attribute {
        Attribute { name: name.into(), args: args.into_iter().map(|arg| arg.to_string()).collect() }
    }

    /// The built-in value that a list of attributes names.
    pub fn builtin(attributes: &[Attribute]) -> Option<&str> {
        Some(attributes.iter().find(|attribute| attribute.name == "builtin")?.args.first()?)
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.name)?;
        if self.args.is_empty() { Ok(()) } else { write!(f, "({})", self.args.join(", ")) }
    }
}

/// A value that is known once the overrides are: a constant, an override, or pure ops on those.
#[derive(Clone, Debug)]
pub struct Formula {
    /// Holds the ops, in a body with no terminator.
    pub steps: Function,
    pub value: Value,
}

impl From<Value> for Formula {
    fn from(value: Value) -> Formula {
        Formula { steps: Function::default(), value }
    }
}

#[derive(Clone, Debug)]
pub struct Override {
    pub name: String,
    pub id: Option<u16>,
    pub ty: Type,
    pub init: Option<Formula>,
    /// Stands for an expression used as an array length. The host cannot set it.
    pub derived: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Binding {
    pub group: u32,
    pub binding: u32,
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: String,
    pub space: Space,
    /// The type of the contents.
    pub ty: Type,
    pub binding: Option<Binding>,
    pub init: Option<Formula>,
}

/// Functions are shared between clones of a module until one of them is changed.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The comments that open the file: its licence and launch header.
    pub preamble: String,
    pub enables: Vec<String>,
    pub requires: Vec<String>,
    /// `diagnostic` directives.
    pub diagnostics: Vec<Attribute>,
    pub types: Types,
    pub overrides: Vec<Override>,
    pub globals: Vec<Global>,
    /// The names that the author gave to constant arrays and structs.
    pub named_constants: Vec<(String, Value)>,
    /// Callees come before their callers.
    pub functions: Vec<Arc<Function>>,
    constants: IndexSet<Constant, FxBuildHasher>,
    names: IndexSet<SmolStr, FxBuildHasher>,
}

macro_rules! index_by {
    ($($id:ident: $field:ident -> $item:ty),*) => {$(
        impl Index<$id> for Module {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }
    )*};
}

index_by!(
    FunctionId: functions -> Function,
    GlobalId: globals -> Global,
    OverrideId: overrides -> Override,
    ConstId: constants -> Constant,
    Name: names -> str
);

impl IndexMut<FunctionId> for Module {
    fn index_mut(&mut self, id: FunctionId) -> &mut Function {
        Arc::make_mut(&mut self.functions[id.index()])
    }
}

impl Module {
    pub fn function_ids(&self) -> impl DoubleEndedIterator<Item = FunctionId> + use<> {
        (0..self.functions.len()).map(FunctionId::new)
    }

    pub fn global_ids(&self) -> impl Iterator<Item = GlobalId> + use<> {
        (0..self.globals.len()).map(GlobalId::new)
    }

    pub fn entry_points(&self) -> impl Iterator<Item = FunctionId> {
        self.function_ids().filter(|&id| self[id].head.entry.is_some())
    }

    pub fn find_function(&self, name: &str) -> Option<FunctionId> {
        self.function_ids().find(|&id| self[id].head.name == name)
    }

    pub fn add_function(&mut self, mut function: Function) -> FunctionId {
        // Without their spare room, many small functions lie close enough to be fetched together.
        function.insts.shrink_to_fit();
        function.locals.shrink_to_fit();
        function.regions.shrink_to_fit();
        self.functions.push(Arc::new(function));
        FunctionId::new(self.functions.len() - 1)
    }

    /// `base_name`, or that with a number if a declaration has the name already.
    pub fn find_unused_name(&self, base_name: &str) -> String {
        let is_taken = |name: &String| {
            self.shadows(name)
                || self.find_function(name).is_some()
                || self.globals.iter().any(|global| global.name == *name)
                || self.types.structs().any(|(_, declared)| declared.name == *name)
        };
        let mut names = std::iter::once(base_name.into()).chain((1..).map(|number| format!("{base_name}_{number}")));
        names.find(|name| !is_taken(name)).expect("there are only so many declarations")
    }

    pub fn add_global(&mut self, global: Global) -> GlobalId {
        self.globals.push(global);
        GlobalId::new(self.globals.len() - 1)
    }

    /// Changes a function in place, with the rest of the module at hand.
    pub fn edit<R>(&mut self, id: FunctionId, edit: impl FnOnce(&mut Module, &mut Function) -> R) -> R {
        let mut function = std::mem::take(&mut self[id]);
        let result = edit(self, &mut function);
        self[id] = function;
        result
    }

    /// Like [`edit`](Self::edit), with a builder that appends to any of the function's regions.
    pub fn build<R>(&mut self, id: FunctionId, edit: impl FnOnce(&mut Builder) -> R) -> R {
        self.edit(id, |module, function| {
            let mut builder = Builder::new(module, Head::default());
            std::mem::swap(&mut builder.function, function);
            let result = edit(&mut builder);
            *function = builder.function;
            result
        })
    }

    pub fn intern_name(&mut self, name: &str) -> Name {
        Name::new(self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.into()).0))
    }

    /// Interns a constant. Empty `words` mean zero.
    pub fn constant(&mut self, ty: Type, mut words: Words) -> Value {
        match ty.shape() {
            Some(shape) => words.resize((shape.columns * shape.rows) as usize, 0),
            None if words.iter().all(|&word| word == 0) => words.clear(),
            None => {}
        }
        ConstId::new(self.constants.insert_full(Constant { ty, words }).0).into()
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        self.constant(ty, Words::new())
    }

    /// A scalar, or a vector or matrix with `word` everywhere.
    pub fn splat(&mut self, ty: Type, word: u32) -> Value {
        self.constant(ty, std::iter::repeat_n(word, self.types.scalars(ty) as usize).collect())
    }

    pub fn u32(&mut self, value: u32) -> Value {
        self.splat(Type::U32, value)
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.splat(Type::BOOL, value.into())
    }

    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        match value.kind() {
            ValueKind::Const(id) => Some(&self[id]),
            _ => None,
        }
    }

    /// The bits of a constant scalar, or of a constant whose scalars are all the same.
    pub fn as_word(&self, value: Value) -> Option<u32> {
        self.as_constant(value)?.splat()
    }

    /// The value of a constant integer scalar, or of a vector with that value in every lane.
    pub fn as_int(&self, value: Value) -> Option<i64> {
        let constant = self.as_constant(value)?;
        match constant.ty.component()? {
            Scalar::I32 => constant.splat().map(|word| (word as i32).into()),
            Scalar::U32 => constant.splat().map(i64::from),
            _ => None,
        }
    }

    /// Part `index` of a constant, if it has one.
    pub fn constant_part(&self, constant: &Constant, index: u32) -> Option<Constant> {
        let ty = self.types.part(constant.ty, index).filter(|_| Some(index) < self.types.len(constant.ty))?;
        let count = self.types.scalars(ty) as usize;
        let words = match (constant.words.is_empty(), ty.shape()) {
            (true, None) => Words::new(),
            (true, Some(_)) => std::iter::repeat_n(0, count).collect(),
            _ => constant.words[self.types.scalars_before(constant.ty, index) as usize..][..count].into(),
        };
        Some(Constant { ty, words })
    }

    /// The constant that a pure op gives at run time, if all its operands are constants and WGSL
    /// can spell the result.
    pub fn evaluate(&mut self, op: Op, args: &[Value], result: Type) -> Option<Value> {
        let constants: SmallVec<&Constant, 4> = args.iter().map(|&arg| self.as_constant(arg)).collect::<Option<_>>()?;
        let words = if op == Op::Extract {
            self.constant_part(constants[0], constants[1].words[0])?.words
        } else if op == Op::Construct && constants.iter().all(|part| part.is_zero()) {
            Words::new()
        } else if self.types.scalars(result) <= limits::CONSTANT_SCALARS {
            let zeros =
                vec![
                    0;
                    if constants.iter().any(|c| c.words.is_empty()) { self.types.scalars(result) as usize } else { 0 }
                ];
            let operands = constants.iter().map(|constant| match &constant.words[..] {
                [] => (constant.ty, &zeros[..self.types.scalars(constant.ty) as usize]),
                words => (constant.ty, words),
            });
            eval::evaluate(&self.types, op, &operands.collect::<SmallVec<_, 4>>(), result)?
        } else {
            return None;
        };
        drop(constants);
        let is_float = result.component().is_some_and(Scalar::is_float);
        (!is_float || words.iter().all(|&word| f32::from_bits(word).is_finite())).then(|| self.constant(result, words))
    }

    #[inline]
    pub fn type_of(&self, function: &Function, value: Value) -> Type {
        match value.kind() {
            ValueKind::Local(id) => function[id].ty,
            ValueKind::Const(id) => self[id].ty,
            ValueKind::Override(id) => self[id].ty,
            ValueKind::Global(id) if self[id].space == Space::Handle => self[id].ty,
            ValueKind::Global(id) => Type::pointer(self[id].space, self[id].ty),
        }
    }

    /// The type's spelling in IR text and messages.
    pub fn type_name(&self, ty: Type) -> String {
        self.types.name(ty, true, &|kind| match kind {
            TypeKind::Array(_, ArrayLen::Override(id)) => self[id].name.clone(),
            TypeKind::Struct(id) => self.types[id].name.clone(),
            _ => unreachable!("only structs and overrides are declared"),
        })
    }

    /// What a remark calls a value, or the variable that a pointer leads into.
    pub fn describe(&self, function: &Function, value: Value) -> String {
        let root = function.root(value);
        match (root.kind(), function.name_of(root), function.def(root)) {
            (ValueKind::Global(id), ..) => format!("`{}`", self[id].name),
            (ValueKind::Override(id), ..) => format!("`{}`", self[id].name),
            (ValueKind::Const(id), ..) => match (self[id].ty.component(), self[id].splat()) {
                (Some(scalar), Some(word)) => literal(scalar, word),
                _ => "a constant".into(),
            },
            (_, Some(name), _) => format!("`{}`", &self[name]),
            (_, _, Some(inst)) => format!("this `{}`", function[inst].op.name()),
            _ => "a parameter".into(),
        }
    }

    /// The built-in value, such as `local_invocation_id`, that an entry point's `value` is.
    pub fn builtin<'a>(&'a self, function: &'a Function, value: Value) -> Option<&'a str> {
        let position = |value: Value| function.params().iter().position(|&param| param == value);
        match function.computed(value) {
            None => Attribute::builtin(function.head.param_attributes.get(position(value)?)?),
            Some((Op::Extract, &[whole, index])) if function.head.entry.is_some() && position(whole).is_some() => {
                let members = &self.types.as_struct(self.type_of(function, whole))?.members;
                Attribute::builtin(&members[self.as_word(index)? as usize].attributes)
            }
            _ => None,
        }
    }

    /// Removes the helpers for which `keep` fails. Nothing that stays may call them.
    pub fn retain_functions(&mut self, keep: impl Fn(FunctionId) -> bool) {
        let kept: Vec<FunctionId> = self.function_ids().filter(|&id| keep(id)).collect();
        if kept.len() == self.functions.len() {
            return;
        }
        let mut ids = self.function_ids();
        self.functions.retain(|_| ids.next().is_some_and(&keep));
        for function in &mut self.functions {
            for position in 0..function.insts.len() {
                if let Op::Call(old) = function.insts[position].op
                    && let Ok(new) = kept.binary_search(&old)
                    && new != old.index()
                {
                    Arc::make_mut(function).insts[position].op = Op::Call(FunctionId::new(new));
                }
            }
        }
    }

    /// Whether the built-in function or type `name` is hidden by a declaration that must keep its
    /// name. A pass must not introduce a use of such a built-in.
    pub fn shadows(&self, name: &str) -> bool {
        self.globals.iter().any(|global| global.binding.is_some() && global.name == name)
            || self.overrides.iter().any(|declared| declared.name == name)
            || self.entry_points().any(|id| self[id].head.name == name)
    }

    /// `roots` and every function that they can call, callees first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = FunctionId>) -> Vec<FunctionId> {
        self.walk_reachable(roots, |_, _| {})
    }

    /// Visits the instructions of `roots` and of all that they call, and returns those functions in order.
    fn walk_reachable(
        &self,
        roots: impl IntoIterator<Item = FunctionId>,
        mut visit: impl FnMut(&Function, &Inst),
    ) -> Vec<FunctionId> {
        let mut reached = vec![false; self.functions.len()];
        roots.into_iter().for_each(|root| reached[root.index()] = true);
        for (index, function) in self.functions.iter().enumerate().rev() {
            if reached[index] {
                function.walk(Function::BODY, &mut |_, inst| {
                    if let Op::Call(callee) = inst.op {
                        reached[callee.index()] = true;
                    }
                    visit(function, inst);
                });
            }
        }
        self.function_ids().filter(|id| reached[id.index()]).collect()
    }

    /// The globals that the instructions of `function` and its callees mention, in order.
    pub fn globals_used(&self, function: FunctionId) -> Vec<GlobalId> {
        self.globals_used_by(function, |_| true)
    }

    fn globals_used_by(&self, function: FunctionId, counts: impl Fn(Op) -> bool) -> Vec<GlobalId> {
        let mut used = vec![false; self.globals.len()];
        self.walk_reachable([function], |function, inst| {
            let args = inst.args.iter().filter(|_| counts(inst.op));
            args.filter_map(|&arg| function.root(arg).global()).for_each(|id| used[id.index()] = true);
        });
        self.global_ids().filter(|id| used[id.index()]).collect()
    }

    /// The bindings that an entry point must mention although none of its instructions do.
    pub fn idle_bindings(&self, function: FunctionId) -> Vec<GlobalId> {
        let Some(entry) = &self[function].head.entry else { return Vec::new() };
        // A pointer that leads nowhere is never written out.
        let used = self.globals_used_by(function, |op| op != Op::Access);
        entry.bindings.iter().copied().filter(|id| used.binary_search(id).is_err()).collect()
    }

    /// The workgroup size of a compute entry point, unless an override decides it.
    pub fn workgroup_size(&self, function: &Function) -> Option<[u32; 3]> {
        let entry = function.head.entry.as_ref().filter(|entry| entry.stage == Stage::Compute)?;
        let mut size = [1; 3];
        for (axis, formula) in size.iter_mut().zip(&entry.workgroup_size) {
            *axis = self.as_word(formula.value)?;
        }
        Some(size)
    }

    /// The number of instructions, terminators aside.
    pub fn size(&self) -> usize {
        self.functions.iter().map(|function| function.size(Function::BODY)).sum()
    }

    /// A hash of what the module computes, blind to names, origins and the numbering of locals.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        self.globals.len().hash(&mut hasher);
        for function in &self.functions {
            self.workgroup_size(function).hash(&mut hasher);
            let mut numbers = vec![0; function.locals.len()];
            let mut positions = vec![0; function.insts.len()];
            let mut next = 0usize;
            let mut number = |values: &[Value], numbers: &mut [usize]| {
                for local in values.iter().filter_map(|value| value.local()) {
                    next += 1;
                    numbers[local.index()] = next;
                }
            };
            number(function.params(), &mut numbers);
            let mut position = 0usize;
            function.walk(Function::BODY, &mut |id, inst| {
                position += 1;
                positions[id.index()] = position;
                match inst.op {
                    Op::Exit(target) => (0, positions[target.index()]).hash(&mut hasher),
                    Op::Repeat(target) => (1, positions[target.index()]).hash(&mut hasher),
                    op => (op, inst.results.len(), inst.unroll).hash(&mut hasher),
                }
                for arg in &inst.args {
                    arg.local().map_or(*arg, |id| LocalId::new(numbers[id.index()]).into()).hash(&mut hasher);
                }
                number(&inst.results, &mut numbers);
                inst.regions.iter().for_each(|&region| number(&function[region].params, &mut numbers));
            });
        }
        hasher.finish()
    }
}
