//! Short ways to emit the index arithmetic and control flow that schedule passes add.

use super::kernel::Input;
use crate::ir::*;
use crate::pipeline::Rewriter;

/// An operand that may be given as a `u32`.
pub trait Operand {
    fn value(self, module: &mut Module) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Module) -> Value {
        self
    }
}

impl Operand for u32 {
    fn value(self, module: &mut Module) -> Value {
        module.u32(self)
    }
}

pub fn binary(out: &mut Builder, op: Op, a: impl Operand, b: impl Operand) -> Value {
    let args = [a.value(out.module), b.value(out.module)];
    out.emit(op, &args, None)
}

/// `a * factor + b`
pub fn scaled(out: &mut Builder, a: impl Operand, factor: u32, b: impl Operand) -> Value {
    let product = binary(out, Op::Mul, a, factor);
    binary(out, Op::Add, product, b)
}

/// `if_known` unless `count`, a component of `num_workgroups`, is 0.
///
/// No running kernel has 0 workgroups, but wgpu gives that count to an indirect dispatch on Direct3D 12 unless its
/// `VALIDATION_INDIRECT_CALL` flag is set. A kernel that did not read `num_workgroups` must still work there.
pub fn select_by_count(out: &mut Builder, count: Value, if_known: impl Operand, if_unknown: Value) -> Value {
    let args = [if_known.value(out.module), if_unknown, binary(out, Op::Eq, count, 0)];
    out.emit(Op::Select, &args, None)
}

pub fn pointer_to(out: &mut Builder, global: GlobalId, path: &[u32]) -> Value {
    path.iter().fold(global.into(), |pointer, &index| binary(out, Op::Access, pointer, index))
}

/// An index into `whole`, brought into range. `array` points to it, if its length is not fixed.
pub fn clamp_index(out: &mut Builder, index: Value, whole: Type, array: Option<Value>) -> Value {
    let len = out.module.types.len(whole);
    if out.module.as_word(index).is_some_and(|index| index < len.unwrap_or(1)) {
        return index;
    }
    let len = match (len, array) {
        (None, Some(array)) => out.emit(Op::ArrayLength, &[array], None),
        _ => out.module.u32(len.unwrap_or(1)),
    };
    let (unsigned, last) = (out.emit(Op::Convert, &[index], Some(Type::U32)), binary(out, Op::Sub, len, 1));
    binary(out, Op::Min, unsigned, last)
}

/// One component of a built-in vector.
pub fn input(out: &mut Builder, which: Input, axis: usize) -> Value {
    binary(out, Op::Extract, out.function.params()[which as usize], axis as u32)
}

/// Runs `body` for each number below `count`, of which this invocation takes every `stride`th from `first`.
pub fn share_out(rw: &mut Rewriter, count: u32, (first, stride): (Value, u32), body: impl Fn(&mut Rewriter, Value)) {
    let visit = |rw: &mut Rewriter, number: Value| {
        let exists = binary(rw, Op::Lt, number, count);
        when(rw, exists, |rw| body(rw, number));
    };
    if count <= stride {
        return visit(rw, first);
    }
    count_to(rw, "round", count.div_ceil(stride), &[], |rw, rounds, round, _| {
        let number = scaled(rw, round, stride, first);
        visit(rw, number);
        rw.perform(Op::Repeat(rounds), &[]);
    });
}

/// The index of `position` in a box of `size`, with x running fastest.
pub fn flatten(out: &mut Builder, position: [Value; 3], size: [u32; 3]) -> Value {
    let row = scaled(out, position[2], size[1], position[1]);
    scaled(out, row, size[0], position[0])
}

/// The inverse of [`flatten`].
pub fn unflatten(out: &mut Builder, index: Value, size: [u32; 3]) -> [Value; 3] {
    std::array::from_fn(|axis| {
        let rest = binary(out, Op::Div, index, size[..axis].iter().product::<u32>());
        binary(out, Op::Rem, rest, size[axis])
    })
}

/// Where an invocation of the original stands along one axis.
#[derive(Clone, Copy)]
pub struct Place {
    pub global: Value,
    pub local: Value,
    pub group: Value,
    pub count: Value,
}

/// The arguments of an invocation at `places`, in a workgroup of `size`.
pub fn arguments(out: &mut Builder, places: [Place; 3], size: [u32; 3]) -> [Value; 5] {
    let index = flatten(out, places.map(|place| place.local), size);
    let mut vector =
        |part: fn(Place) -> Value| out.emit(Op::Construct, &places.map(part), Some(Type::vector(Scalar::U32, 3)));
    [vector(|at| at.global), vector(|at| at.local), index, vector(|at| at.group), vector(|at| at.count)]
}

pub fn when(rw: &mut Rewriter, test: Value, mut then: impl FnMut(&mut Rewriter)) {
    rw.branch(test, [], |rw, holds| {
        if holds {
            then(rw);
        }
        Values::new()
    });
}

/// A loop that counts from 0 to `trips`. `body` gets the loop, its counter and what it carries, and must end in a jump.
pub fn count_to(
    rw: &mut Rewriter,
    name: &str,
    trips: impl Operand,
    inits: &[Value],
    body: impl FnOnce(&mut Rewriter, InstId, Value, &[Value]),
) -> Values {
    let bounds = [rw.module.u32(0), trips.value(rw.module), rw.module.u32(1)];
    let carried: Vec<_> = inits.iter().map(|&init| (rw.type_of(init), None)).collect();
    let counted = rw.open(Op::For(Test::Lt), bounds.iter().chain(inits).copied().collect(), carried.iter().copied());
    let (region, name) = (rw.function.add_region(counted), rw.module.intern_name(name));
    let counter = rw.function.add_param(region, Type::U32, Some(name));
    let params: Values = carried.iter().map(|&(ty, name)| rw.function.add_param(region, ty, name)).collect();
    rw.fill(counted, region, |rw| body(rw, counted, counter, &params));
    rw.close(counted)
}
