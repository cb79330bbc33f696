//! Turns each op that is not control flow into steps.
//!
//! Ops that only rearrange scalars, and `access`, cost nothing at run time: they pick rows, or add
//! terms to an offset that the load or store works out.

use super::Counts;
use super::code::*;
use super::compile::{Compiler, Held, Pointer, SCALARS, too_large};
use super::machine::is_lanewise;
use crate::ir::eval::lanewise_scalars;
use crate::ir::{Effect, Inst, Op, Scalar, Space, Type, Types, Value};
use crate::launch::{Layout, Number};
use crate::{Error, Result};

const NOTHING: Counts = Counts { arithmetic: 0, loads: 0, stores: 0, atomics: 0, barriers: 0 };

impl Compiler<'_> {
    pub fn lower(&mut self, inst: &Inst) -> Result<()> {
        let (op, args) = (inst.op, &inst.args[..]);
        let result = inst.result().map(|result| self.ty(result));
        let held = match (op, op.effect()) {
            (Op::Var, _) => {
                let name = inst.result().and_then(|pointer| self.function.name_of(pointer));
                let pointer =
                    self.variable(self.ty(args[0]), name.map_or("a variable", |name| &self.module[name]).into())?;
                self.store(&pointer, args[0])?;
                Held::Pointer(pointer)
            }
            (Op::Access, _) => Held::Pointer(self.descend(args)?),
            (Op::Store, _) => return self.pointer(args[0]).and_then(|pointer| self.store(&pointer, args[1])),
            (Op::WorkgroupBarrier | Op::StorageBarrier | Op::TextureBarrier, _) => {
                let space = match op {
                    Op::WorkgroupBarrier => Space::Workgroup,
                    Op::StorageBarrier => Space::Storage,
                    _ => Space::Handle,
                };
                self.barrier(space);
                return Ok(());
            }
            (_, Effect::Atomic) => Held::Rows(self.atomic(op, args, result)?),
            (_, Effect::Convergent | Effect::Discard)
                if !op.name().starts_with("subgroup") && !op.name().starts_with("quad") =>
            {
                return Err(Error::input(format!("`{}` is for fragment shaders only", op.name())));
            }
            _ if op.is_texture() => Held::Rows(self.texture(op, args, result)?),
            _ => Held::Rows(self.value(op, args, result.expect("every other op has a result"))?),
        };
        inst.result().into_iter().for_each(|result| self.define(result, held.clone()));
        Ok(())
    }

    fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Result<Rows> {
        let scalars = self.module.types.scalars(ty) as usize;
        let types: Vec<Type> = args.iter().map(|&arg| self.ty(arg)).collect();
        let is_half = |ty: Type| ty.component() == Some(Scalar::F16);
        Ok(match op {
            Op::Load => self.load(args[0], ty)?,
            Op::WorkgroupUniformLoad => {
                self.barrier(Space::Workgroup);
                let rows = self.load(args[0], ty)?;
                self.barrier(Space::Workgroup);
                rows
            }
            Op::ArrayLength => self.pointer(args[0]).map(|array| Rows::from([self.constant(array.open_len)]))?,
            Op::Construct => self.rows(args)?.iter().copied().cycle().take(scalars).collect(),
            Op::Swizzle(swizzle) => {
                self.rows(args).map(|rows| swizzle.lanes().iter().map(|&lane| rows[usize::from(lane)]).collect())?
            }
            Op::Bitcast if is_half(ty) == is_half(types[0]) => self.rows(args)?,
            Op::Extract => self.extract(args[0], args[1], ty)?,
            _ if op.effect() == Effect::Convergent => {
                let call = self.whole(op, args, Some(ty))?;
                let out = call.out.clone();
                self.count(Counts { arithmetic: scalars as u64, ..NOTHING });
                self.emit(Step::Subgroup(call));
                out
            }
            _ => self.arithmetic(op, args, &types, ty)?,
        })
    }

    /// One lanewise op on rows.
    pub fn map(&mut self, op: Op, from: Scalar, to: Scalar, operands: &[Row]) -> Row {
        let (mut out, mut args) = (self.row(), [ZERO; 4]);
        args[..operands.len()].copy_from_slice(operands);
        self.emit(Step::Map { op, from, to, out, args });
        self.count(Counts { arithmetic: 1, ..NOTHING });
        if to == Scalar::F16 {
            (args[0], out) = (out, self.row());
            self.emit(Step::Map { op: Op::QuantizeToF16, from: Scalar::F32, to: Scalar::F32, out, args });
        }
        out
    }

    fn arithmetic(&mut self, op: Op, args: &[Value], types: &[Type], ty: Type) -> Result<Rows> {
        let operands = args.iter().map(|&arg| self.rows(&[arg])).collect::<Result<Vec<_>>>()?;
        let scalars = self.module.types.scalars(ty) as usize;
        let kinds = lanewise_scalars(op, types.iter().copied(), ty);
        if let Some((from, to)) = kinds.filter(|&(from, to)| is_lanewise(op, from, to)) {
            let lane = |lane: usize| operands.iter().map(|rows| rows[lane.min(rows.len() - 1)]).collect::<Rows>();
            return Ok((0..scalars).map(|index| self.map(op, from, to, &lane(index))).collect());
        }
        // Sums of products are common enough to be worth doing on whole rows. Those of `f16` round only at the end.
        let (a, b) = (&operands[0], &operands[operands.len() - 1]);
        Ok(match (op, ty.component().filter(|&scalar| scalar != Scalar::F16)) {
            (Op::Dot, Some(scalar)) => Rows::from([self.dot(scalar, a.iter(), b)]),
            (Op::Length, Some(scalar)) if a.len() > 1 => {
                let square = self.dot(scalar, a.iter(), a);
                Rows::from([self.map(Op::Sqrt, scalar, scalar, &[square])])
            }
            (Op::Mul, Some(scalar)) => {
                let height = types[0].shape().filter(|shape| shape.columns > 1).map_or(1, |shape| shape.rows as usize);
                let entries = b.chunks(a.len() / height).flat_map(|column| (0..height).map(move |row| (row, column)));
                entries.map(|(row, column)| self.dot(scalar, a[row..].iter().step_by(height), column)).collect()
            }
            _ => {
                let call = self.whole(op, args, Some(ty))?;
                let out = call.out.clone();
                self.count(Counts { arithmetic: scalars as u64, ..NOTHING });
                self.emit(Step::Evaluate(call));
                out
            }
        })
    }

    fn dot<'r>(&mut self, scalar: Scalar, a: impl Iterator<Item = &'r Row>, b: &[Row]) -> Row {
        let products: Rows = a.zip(b).map(|(&a, &b)| self.map(Op::Mul, scalar, scalar, &[a, b])).collect();
        products.into_iter().reduce(|sum, product| self.map(Op::Add, scalar, scalar, &[sum, product])).unwrap_or(ZERO)
    }

    /// An op on whole values. Textures and samplers are left out of its operands.
    fn whole(&mut self, op: Op, operands: &[Value], result: Option<Type>) -> Result<Box<Call>> {
        let mut args = Vec::new();
        for &operand in operands {
            if let Held::Rows(rows) = self.held(operand)? {
                args.push((self.ty(operand), rows));
            }
        }
        let out = result.map_or(Ok(Rows::new()), |ty| self.fresh(ty))?;
        Ok(Box::new(Call { op, args, result, out, span: self.span }))
    }

    fn texture(&mut self, op: Op, args: &[Value], result: Option<Type>) -> Result<Rows> {
        let held = args.iter().map(|&arg| self.held(arg)).collect::<Result<Vec<_>>>()?;
        let mut handles =
            held.iter().filter_map(|held| if let Held::Handle(memory) = held { Some(*memory) } else { None });
        let (texture, sampler) = (handles.next().expect("a texture op takes a texture"), handles.next());
        let call = self.whole(op, args, result)?;
        let out = call.out.clone();
        let (loads, stores) = (op == Op::TextureLoad || sampler.is_some(), op == Op::TextureStore);
        self.count(Counts { loads: loads.into(), stores: stores.into(), ..NOTHING });
        self.emit(Step::Texture(texture, sampler, call));
        Ok(out)
    }

    fn barrier(&mut self, space: Space) {
        self.count(Counts { barriers: 1, ..NOTHING });
        self.emit(Step::Barrier(space, self.span));
    }

    fn pointer(&mut self, value: Value) -> Result<Pointer> {
        let Held::Pointer(pointer) = self.held(value)? else { unreachable!("a verified op has a pointer here") };
        Ok(pointer)
    }

    /// Makes room for a function or private variable.
    pub fn variable(&mut self, ty: Type, name: String) -> Result<Pointer> {
        let base = self.code.private_scalars;
        let end = Some(u64::from(base) + self.module.types.scalars(ty)).filter(|&end| end <= SCALARS);
        self.code.private_scalars = end.ok_or_else(|| too_large("the kernel's variables hold"))? as u32;
        Ok(Pointer {
            root: Root::Private,
            offset: Offset { base, ..Offset::default() },
            vector: None,
            open_len: 0,
            name,
        })
    }

    /// Moves `offset` to part `index` of `ty`. `distance` gives the offset of a part from the whole.
    fn step_into(&mut self, offset: &mut Offset, index: Value, len: u32, distance: impl Fn(u32) -> u64) -> Result<()> {
        match self.module.as_word(index).filter(|&index| index < len) {
            Some(index) => offset.base += distance(index) as u32,
            None => {
                let (row, signed) = (self.rows(&[index])?[0], self.ty(index) == Type::I32);
                offset.terms.push(Term {
                    index: row,
                    len,
                    stride: distance(1) as u32,
                    signed,
                    is_runtime_sized: false,
                });
            }
        }
        Ok(())
    }

    fn descend(&mut self, args: &[Value]) -> Result<Pointer> {
        let (types, mut pointer) = (&self.module.types, self.pointer(args[0])?);
        let mut ty = self.ty(args[0]).pointee().expect("an access starts at a pointer").1;
        for &index in &args[1..] {
            let distance = if pointer.root == Root::Private { Types::scalars_before } else { Types::offset };
            pointer.vector = ty.is_vector().then(|| (pointer.offset.clone(), types.size(ty) as u32));
            let len = types.len(ty).unwrap_or(pointer.open_len);
            let term_count = pointer.offset.terms.len();
            self.step_into(&mut pointer.offset, index, len, |part| distance(types, ty, part))?;
            if let Some(term) = pointer.offset.terms.get_mut(term_count) {
                term.is_runtime_sized = types.len(ty).is_none();
            }
            ty = types.part(ty, self.module.as_word(index).unwrap_or(0)).expect("a verified access fits its type");
        }
        Ok(pointer)
    }

    fn extract(&mut self, whole: Value, index: Value, part: Type) -> Result<Rows> {
        let (types, ty, mut offset) = (&self.module.types, self.ty(whole), Offset::default());
        self.step_into(&mut offset, index, types.len(ty).unwrap_or(0), |part| types.scalars_before(ty, part))?;
        let constant = self.module.as_constant(whole).filter(|constant| !constant.words.is_empty());
        let from: Box<[u32]> = match constant {
            Some(constant) if !offset.terms.is_empty() => constant.words[..].into(),
            _ if offset.terms.is_empty() => {
                return Ok(self.rows(&[whole])?[offset.base as usize..][..types.scalars(part) as usize].into());
            }
            _ => self.rows(&[whole])?[..].into(),
        };
        let named = self.module.named_constants.iter().find(|named| named.1 == whole).map(|named| &named.0[..]);
        let name = named.or(self.function.name_of(whole).map(|name| &self.module[name])).unwrap_or("a value").into();
        let (out, pointer) =
            (self.fresh(part)?, Pointer { root: Root::Private, offset, vector: None, open_len: 0, name });
        let access = self.access(&pointer, part, &out);
        self.emit(Step::Pick { from, is_constant: constant.is_some(), access });
        Ok(out)
    }

    /// An access to a value of `ty`, held in `rows`, at `pointer`.
    pub fn access(&self, pointer: &Pointer, ty: Type, rows: &Rows) -> Box<Access> {
        let mut scalars: Vec<_> = (0..).zip(rows).map(|(index, &row)| (row, index, false)).collect();
        if pointer.root != Root::Private {
            let mut each = scalars.iter_mut();
            Layout::of(&self.module.types, ty, 0).each(0, &mut |offset, number| {
                each.next()
                    .into_iter()
                    .for_each(|scalar| (scalar.1, scalar.2) = (offset as u32, number == Number::F16));
            });
        }
        let Pointer { offset, vector, name, .. } = pointer.clone();
        Box::new(Access { offset, scalars, vector, name, span: self.span })
    }

    fn load(&mut self, pointer: Value, ty: Type) -> Result<Rows> {
        let (pointer, out) = (self.pointer(pointer)?, self.fresh(ty)?);
        self.count(Counts { loads: (pointer.root != Root::Private).into(), ..NOTHING });
        self.emit(Step::Load(pointer.root, self.access(&pointer, ty, &out)));
        Ok(out)
    }

    pub fn clear(&mut self, pointer: &Pointer, ty: Type) {
        self.emit(Step::Clear(self.access(pointer, ty, &Rows::new()), self.module.types.scalars(ty) as u32));
    }

    fn store(&mut self, pointer: &Pointer, value: Value) -> Result<()> {
        let ty = self.ty(value);
        if pointer.root == Root::Private && self.module.as_constant(value).is_some_and(|zeros| zeros.words.is_empty()) {
            self.clear(pointer, ty);
            return Ok(());
        }
        let rows = self.rows(&[value])?;
        self.count(Counts { stores: (pointer.root != Root::Private).into(), ..NOTHING });
        self.emit(Step::Store(pointer.root, self.access(pointer, ty, &rows)));
        Ok(())
    }

    fn atomic(&mut self, op: Op, args: &[Value], result: Option<Type>) -> Result<Rows> {
        let (pointer, operands) = (self.pointer(args[0])?, self.rows(&args[1..])?);
        let Root::Shared(memory) = pointer.root else {
            return Err(Error::input("an atomic must be in workgroup or storage memory"));
        };
        let out = result.map_or(Ok(Rows::new()), |ty| self.fresh(ty))?;
        let access = self.access(&pointer, Type::U32, &operands);
        self.count(Counts { atomics: 1, ..NOTHING });
        self.emit(Step::Atomic { op, signed: result == Some(Type::I32), memory, access, out: out.clone() });
        Ok(out)
    }
}
