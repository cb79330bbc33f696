//! Identities that hold for every operand: under wrapping, and for NaN, infinity and both zeros.

use super::evaluate;
use crate::analysis::split_offset;
use crate::ir::*;
use crate::pipeline::{Node, Rewrite, Rewriter};

const ONE: u32 = 1f32.to_bits();
const NEGATIVE_ZERO: u32 = (-0f32).to_bits();

pub(super) fn simplify(rw: &mut Rewriter, node: &mut Node, ty: Type) -> Option<Rewrite> {
    match node.args[..] {
        [x] => unary(rw, node, x, ty),
        [a, b] if !matches!(node.op, Op::Access | Op::Extract | Op::Construct) => binary(rw, node, a, b, ty),
        [no, yes, condition] if node.op == Op::Select => select(rw, node, [no, yes, condition]),
        _ => None,
    }
}

fn unary(rw: &mut Rewriter, node: &mut Node, x: Value, ty: Type) -> Option<Rewrite> {
    let is_int = |ty: Type| ty.component().is_some_and(Scalar::is_int);
    if matches!(node.op, Op::Convert | Op::Bitcast | Op::All | Op::Any) && rw.type_of(x) == ty {
        return Some(Rewrite::Value(x));
    }
    let (inner, args) = rw.function.computed(x)?;
    Some(match (node.op, inner, args) {
        (Op::Neg | Op::Not | Op::Complement | Op::Transpose | Op::ReverseBits, _, &[y]) if inner == node.op => {
            Rewrite::Value(y)
        }
        (Op::Abs | Op::Saturate | Op::Floor | Op::Ceil | Op::Round | Op::Trunc, _, _) if inner == node.op => {
            Rewrite::Value(x)
        }
        (Op::Bitcast, Op::Bitcast, &[y]) if rw.type_of(y) == ty => Rewrite::Value(y),
        (Op::Convert | Op::Bitcast, Op::Convert | Op::Bitcast, &[y])
            if rw.type_of(y) == ty && is_int(ty) && is_int(rw.type_of(x)) =>
        {
            Rewrite::Value(y)
        }
        (Op::Convert, Op::Convert, &[y]) if rw.type_of(y) == ty && ty.component() == Some(Scalar::Bool) => {
            Rewrite::Value(y)
        }
        (Op::Not, _, &[a, b]) => node.change(inner.negated(rw.type_of(a).component()?)?, &[a, b]),
        _ => return None,
    })
}

fn select(rw: &mut Rewriter, node: &mut Node, [no, yes, condition]: [Value; 3]) -> Option<Rewrite> {
    let is_logic = rw.type_of(no) == rw.type_of(condition);
    let word = |value: Value| rw.module.as_word(value);
    Some(match (word(no), word(yes), word(condition), rw.function.computed(condition)) {
        (.., Some(chosen), _) => Rewrite::Value(if chosen == 0 { no } else { yes }),
        _ if no == yes => Rewrite::Value(no),
        (.., Some((Op::Not, &[opposite]))) => node.change(Op::Select, &[yes, no, opposite]),
        (Some(1), Some(0), ..) if is_logic => node.change(Op::Not, &[condition]),
        (Some(0), ..) if is_logic => node.change(Op::And, &[condition, yes]),
        (_, Some(1), ..) if is_logic => node.change(Op::Or, &[condition, no]),
        (Some(1), ..) | (_, Some(0), ..) if is_logic => {
            let (op, other) = if word(no) == Some(1) { (Op::Or, yes) } else { (Op::And, no) };
            let opposite = super::emit(rw, Op::Not, &[condition]);
            node.change(op, &[opposite, other])
        }
        _ => return None,
    })
}

fn binary(rw: &mut Rewriter, node: &mut Node, a: Value, b: Value, ty: Type) -> Option<Rewrite> {
    let scalar = rw.type_of(a).component()?;
    if rw.type_of(a).is_matrix() || rw.type_of(b).is_matrix() {
        return None;
    }
    let with_left_constant = |op: Op| match op {
        Op::Min | Op::Max => Some(op),
        _ => op.mirrored(),
    };
    match (rw.module.as_word(a), rw.module.as_word(b)) {
        (_, Some(word)) => with_constant(rw, node, node.op, (a, b, word), scalar, ty),
        (Some(0), _) if scalar.is_int() && matches!(node.op, Op::Div | Op::Rem | Op::Shl | Op::Shr) => {
            Some(Rewrite::Value(rw.module.zero(ty)))
        }
        (Some(word), _) => with_constant(rw, node, with_left_constant(node.op)?, (b, a, word), scalar, ty),
        _ if scalar.is_float() => (a == b && matches!(node.op, Op::Min | Op::Max)).then_some(Rewrite::Value(a)),
        _ => between_integers(rw, node.op, a, b, ty).map(Rewrite::Value),
    }
}

fn between_integers(rw: &mut Rewriter, op: Op, a: Value, b: Value, ty: Type) -> Option<Value> {
    let value = match (op, rw.function.computed(a)) {
        (Op::And | Op::Or | Op::Min | Op::Max, _) if a == b => a,
        (Op::Sub | Op::Xor | Op::Rem | Op::Ne | Op::Lt | Op::Gt, _) if a == b => rw.module.zero(ty),
        (Op::Eq | Op::Le | Op::Ge, _) if a == b => rw.module.splat(ty, 1),
        (Op::Sub, Some((Op::Add, &[x, y]))) | (Op::Xor, Some((Op::Xor, &[x, y]))) if x == b || y == b => {
            if x == b {
                y
            } else {
                x
            }
        }
        (Op::Add, Some((Op::Sub, &[x, y]))) if y == b => x,
        _ => return None,
    };
    (rw.type_of(value) == ty).then_some(value)
}

/// Rules for `x op constant`, where every lane of the constant is `word`.
fn with_constant(
    rw: &mut Rewriter,
    node: &mut Node,
    op: Op,
    operands: (Value, Value, u32),
    scalar: Scalar,
    ty: Type,
) -> Option<Rewrite> {
    let (x, constant, word) = operands;
    let (least, greatest, ones) = match scalar {
        Scalar::Bool => (0, 1, 1),
        Scalar::I32 => (1 << 31, u32::MAX >> 1, u32::MAX),
        _ => (0, u32::MAX, u32::MAX),
    };
    let value = match (op, word) {
        (Op::Mul | Op::Div, ONE) | (Op::Sub, 0) | (Op::Add, NEGATIVE_ZERO) if scalar.is_float() => x,
        _ if scalar.is_float() => return None,
        // At run time, dividing by zero gives the dividend, and a shift count is taken modulo 32.
        (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr | Op::Div, 0) | (Op::Mul | Op::Div, 1) => x,
        (Op::Mul | Op::And | Op::Rem, 0) | (Op::Rem, 1) => rw.module.zero(ty),
        (Op::Shl | Op::Shr, 32..) => {
            let count_type = rw.type_of(constant);
            return Some(node.change(op, &[x, rw.module.splat(count_type, word % 32)]));
        }
        (Op::And, _) if word == ones => x,
        (Op::Or, _) if word == ones => constant,
        (Op::Eq, 1) | (Op::Ne, 0) if scalar == Scalar::Bool => x,
        (Op::Eq | Op::Ne, _) if scalar == Scalar::Bool => return Some(node.change(Op::Not, &[x])),
        (Op::Min | Op::Max, _) if word == least || word == greatest => {
            if (op == Op::Min) == (word == least) {
                constant
            } else {
                x
            }
        }
        (Op::Lt | Op::Ge, _) if word == least => rw.module.splat(ty, (op == Op::Ge).into()),
        (Op::Gt | Op::Le, _) if word == greatest => rw.module.splat(ty, (op == Op::Le).into()),
        _ => return through_operand(rw, node, op, operands, ty),
    };
    (rw.type_of(value) == ty).then_some(Rewrite::Value(value))
}

/// Rules for integers that join the constant with one in the definition of `x`.
fn through_operand(
    rw: &mut Rewriter,
    node: &mut Node,
    op: Op,
    operands: (Value, Value, u32),
    ty: Type,
) -> Option<Rewrite> {
    let (x, constant, word) = operands;
    let (inner, args) = rw.function.computed(x)?;
    let is_comparison = op.negated(Scalar::U32).is_some();
    let choice = match (inner, args) {
        (Op::Select, &[no, yes, condition]) if is_comparison => Some((no, yes, condition)),
        (Op::Convert, &[condition]) if is_comparison && rw.type_of(condition) == ty => {
            let number = rw.type_of(x);
            Some((rw.module.zero(number), rw.module.splat(number, 1), condition))
        }
        _ => None,
    };
    if let Some((no, yes, condition)) = choice {
        let [no, yes] = [no, yes].map(|arm| evaluate(rw.module, op, &[arm, constant], ty));
        // The `select` is simplified in turn, so it never reaches the output.
        return (ty == Type::BOOL)
            .then_some(node)
            .zip(no.zip(yes))
            .map(|(node, (no, yes))| node.change(Op::Select, &[no, yes, condition]));
    }
    if let (Op::Add | Op::Sub, (Some(base), offset @ 1..)) = (op, split_offset(rw.module, &rw.function, x)) {
        let sum = offset.wrapping_add(if op == Op::Add { word } else { word.wrapping_neg() });
        let (op, amount) = if sum > 1 << 31 { (Op::Sub, sum.wrapping_neg()) } else { (Op::Add, sum) };
        return Some(node.change(op, &[base, rw.module.splat(ty, amount)]));
    }
    let (_, &[first, second]) = rw.function.computed(x).filter(|(inner, _)| *inner == op)? else { return None };
    match op {
        Op::Mul | Op::And | Op::Or | Op::Xor | Op::Min | Op::Max => {
            let (base, known) = if second.is_const() { (first, second) } else { (second, first) };
            let joined = (rw.type_of(known) == ty || rw.type_of(constant) == ty)
                .then(|| evaluate(rw.module, op, &[known, constant], ty))??;
            Some(node.change(op, &[base, joined]))
        }
        Op::Shl | Op::Shr => {
            let (count, count_type) =
                (rw.module.as_word(second)?.checked_add(word).filter(|&count| count < 32)?, rw.type_of(constant));
            Some(node.change(op, &[first, rw.module.splat(count_type, count)]))
        }
        _ => None,
    }
}
