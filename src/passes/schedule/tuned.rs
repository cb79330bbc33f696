//! What the launch header says about one kernel.

use rustc_hash::FxHashMap;

use super::kernel::{Declined, Input};
use crate::ir::*;
use crate::launch::{Files, Header, Launch, Resource, override_words};

/// The most scalars of a load that is worked out from the header.
pub const MOST_PER_LOAD: u64 = 64;

/// The constants that some values are.
pub type Known = FxHashMap<Value, Value>;

pub struct Tuned {
    launch: Launch,
    kernel: String,
    overrides: Vec<Option<u32>>,
}

impl Tuned {
    pub fn of(module: &Module, kernel: &str, files: &Files) -> Result<Tuned, Declined> {
        let launch =
            Launch::of(module, files).map_err(|error| Declined::new(format!("the launch header is wrong: {error}")))?;
        let launch = launch.ok_or_else(|| Declined::new("there is no launch header"))?;
        if launch.dispatches.iter().all(|dispatch| dispatch.kernel != kernel) {
            return Err(Declined::not_launched());
        }
        Ok(Tuned::new(module, launch, kernel))
    }

    /// `module` must have the overrides and bindings that `launch` was made for.
    pub fn new(module: &Module, launch: Launch, kernel: &str) -> Tuned {
        Tuned { overrides: override_words(module, &launch.overrides), kernel: kernel.into(), launch }
    }

    /// The workgroup counts, if every dispatch of the kernel has the same.
    pub fn workgroups(&self) -> Option<[u32; 3]> {
        let mut counts =
            self.launch.dispatches.iter().filter(|step| step.kernel == self.kernel).map(|step| step.workgroups);
        counts.next().filter(|first| counts.all(|other| other == *first) && !first.contains(&0))
    }

    /// The stated length of a binding's runtime-sized array.
    pub fn len(&self, global: &Global) -> Option<u32> {
        let resource =
            self.launch.resource(&global.name).filter(|found| global.binding.is_some() && found.len_is_stated)?;
        resource.len?.try_into().ok()
    }

    /// The stated value of a scalar among a kernel's parameters. Those are in a uniform buffer, or
    /// are the integers of a small read-only storage buffer.
    pub fn scalar(&self, module: &mut Module, global: GlobalId, path: &[u32], ty: Type) -> Option<Value> {
        let Global { name, space, ty: whole, .. } = &module[global];
        let is_small =
            module.types.is_constructible(*whole) && !matches!(module.types.kind(*whole), TypeKind::Array(..));
        let is_parameter = *space == Space::Uniform || *space == Space::ReadOnlyStorage && is_small && ty.is_int();
        let is_mentioned = |resource: &&Resource| resource.has_file() || self.launch.header.bind(name).is_some();
        let word = self.launch.resource(name).filter(|_| is_parameter).filter(is_mentioned)?.stated(path)?;
        (ty.is_int() || ty == Type::F32 && f32::from_bits(word).is_finite()).then(|| module.splat(ty, word))
    }

    /// A small part of the parameters, if any of it is stated. The rest is taken as zero, so this is only for guessing.
    fn part(&self, module: &mut Module, global: GlobalId, path: &[u32], ty: Type) -> Option<Value> {
        let Some(len) = module.types.len(ty) else { return self.scalar(module, global, path, ty) };
        if module.types.scalars(ty) > MOST_PER_LOAD {
            return None;
        }
        let (mut parts, mut is_stated) = (Values::new(), false);
        for index in 0..len {
            let ty = module.types.part(ty, index)?;
            let part = self.part(module, global, &[path, &[index]].concat(), ty);
            is_stated |= part.is_some();
            parts.push(part.unwrap_or_else(|| module.zero(ty)));
        }
        is_stated.then(|| module.evaluate(Op::Construct, &parts, ty))?
    }

    pub fn overridden(&self, module: &mut Module, id: OverrideId) -> Option<Value> {
        let Override { ty, derived, .. } = module[id];
        let word = self.overrides[id.index()].filter(|_| !derived && (ty.is_int() || ty == Type::BOOL))?;
        Some(module.splat(ty, word))
    }

    /// The constant that `value` is in this launch, given some that are `known`.
    pub fn constant(&self, module: &mut Module, known: &Known, value: Value) -> Option<Value> {
        match value.kind() {
            ValueKind::Const(_) => Some(value),
            ValueKind::Override(id) => self.overridden(module, id),
            _ => known.get(&value).copied(),
        }
    }

    /// Adds an instruction's result to what is `known`, if the header and its operands decide it.
    pub fn evaluate(&self, module: &mut Module, function: &Function, inst: &Inst, known: &mut Known) {
        let (Some(result), Some(&first)) = (inst.result(), inst.args.first()) else { return };
        let (ty, (root, path)) = (module.type_of(function, result), function.path(first));
        let mut constants = |values: &[Value]| -> Option<Values> {
            values.iter().map(|&value| self.constant(module, known, value)).collect()
        };
        let value = match (inst.op, root.global()) {
            (Op::Load, Some(global)) => constants(path).and_then(|path| {
                let path: Vec<u32> = path.iter().filter_map(|&index| module.as_word(index)).collect();
                self.part(module, global, &path, ty)
            }),
            (Op::ArrayLength, Some(global)) => self.len(&module[global]).map(|len| module.u32(len)),
            (op, _) if op.is_pure() => constants(&inst.args).and_then(|args| module.evaluate(op, &args, ty)),
            _ => None,
        };
        known.extend(value.map(|value| (result, value)));
    }

    /// The likely value of `condition` in this launch, if it is the same for every invocation. `insts` compute it.
    pub fn decide(&self, module: &mut Module, function: &Function, insts: &[InstId], condition: Value) -> Option<bool> {
        let mut known = Known::default();
        if let Some(counts) = self.workgroups() {
            let counts = module.constant(Type::vector(Scalar::U32, 3), counts[..].into());
            known.insert(function.params()[Input::Count as usize], counts);
        }
        insts.iter().for_each(|&id| self.evaluate(module, function, &function[id], &mut known));
        let value = self.constant(module, &known, condition)?;
        module.as_word(value).map(|word| word != 0)
    }

    /// Rewrites the module's header, so that it still describes the same launch.
    pub fn edit_header(&self, module: &mut Module, edit: impl FnOnce(&mut Header)) {
        let mut header = self.launch.header.clone();
        edit(&mut header);
        module.preamble = header.write_into(&module.preamble);
    }

    pub fn set_workgroups(&self, module: &mut Module, counts: [u32; 3]) {
        self.edit_header(module, |header| {
            let steps = header.steps.iter_mut().zip(&self.launch.dispatches);
            steps.filter(|(_, dispatch)| dispatch.kernel == self.kernel).for_each(|(step, _)| step.workgroups = counts);
        });
    }
}
