//! Questions about single accesses: whether two overlap, and whether one is safe to make unasked.

use crate::ir::*;

/// How one pointer's memory relates to another's, when both are used with the same values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Disjoint,
    Maybe,
    /// The first holds all of the second.
    Covers,
}

/// An integer as a base and a constant offset, which wraps.
pub fn split_offset(module: &Module, function: &Function, value: Value) -> (Option<Value>, u32) {
    if let Some(word) = module.as_word(value) {
        return (None, word);
    }
    let word = |value: Value| module.as_word(value);
    let split = match function.computed(value) {
        Some((Op::Add, &[a, b])) => word(b).map(|offset| (a, offset)).or(word(a).map(|offset| (b, offset))),
        Some((Op::Sub, &[a, b])) => word(b).map(|offset| (a, offset.wrapping_neg())),
        _ => None,
    };
    split.map_or((Some(value), 0), |(base, offset)| (Some(base), offset))
}

pub fn overlap(module: &Module, function: &Function, first: Value, second: Value) -> Overlap {
    let ((root, path), (other_root, other_path)) = (function.path(first), function.path(second));
    if root != other_root {
        return Overlap::Disjoint;
    }
    let mut covers = path.len() <= other_path.len();
    for (&a, &b) in path.iter().zip(other_path).filter(|(a, b)| a != b) {
        let (a, b) = (split_offset(module, function, a), split_offset(module, function, b));
        if a.0 == b.0 && a.1 != b.1 {
            return Overlap::Disjoint;
        }
        covers &= a == b;
    }
    if covers { Overlap::Covers } else { Overlap::Maybe }
}

/// The type that each of `indices` selects from, starting with `whole`.
pub fn indexed_types(module: &Module, whole: Type, indices: &[Value]) -> impl Iterator<Item = (Type, Value)> {
    indices.iter().scan(whole.pointee().map_or(whole, |(_, pointee)| pointee), |ty, &index| {
        let part = module.types.part(*ty, module.as_word(index).unwrap_or(0))?;
        Some((std::mem::replace(ty, part), index))
    })
}

/// `index`, if it is a constant that every value of type `whole` has room for.
pub fn fixed_index(module: &Module, whole: Type, index: Value) -> Option<u32> {
    // Even an array whose length comes later has one element.
    module.as_word(index).filter(|&index| index < module.types.len(whole).unwrap_or(1))
}

/// Whether running `inst` where the original would not have can neither go out of bounds nor race.
pub fn is_speculable(module: &Module, function: &Function, inst: &Inst) -> bool {
    let in_bounds = |base: Value, indices: &[Value]| {
        indexed_types(module, module.type_of(function, base), indices)
            .all(|(whole, index)| fixed_index(module, whole, index).is_some())
    };
    match inst.op {
        Op::Extract => in_bounds(inst.args[0], &inst.args[1..]),
        Op::Load => {
            let (root, indices) = function.path(inst.args[0]);
            // A parameter may itself point out of bounds.
            let is_param = root.local().is_some() && function.def(root).is_none();
            !is_param && !is_shared(module, function, root) && in_bounds(root, indices)
        }
        op => op.is_pure(),
    }
}

/// Whether other invocations can write the memory behind a pointer or texture.
pub fn is_shared(module: &Module, function: &Function, pointer: Value) -> bool {
    match module.type_of(function, pointer).pointee() {
        Some((space, _)) => space.is_shared(),
        None => super::is_mutable(module, function, pointer),
    }
}
