//! Works out what is known before the shader runs.
//!
//! ```text
//! %a = mul 4u, 8u;  %b = add %x, 0u;  if true { A } else { B }      =>      32u;  %x;  A
//! ```
//!
//! Each rule looks at one instruction and its operands' definitions, makes the code simpler, and is
//! exact unless it is in `inexact`. Constants get the results that they would at run time. Linear.

mod algebra;
mod inexact;
mod parts;

pub use parts::part;

use crate::analysis::Jumps;
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo =
    PassInfo::new("fold", "Evaluates constants, applies exact identities and resolves constant branches.", |_| {
        Action::rewrite(Fold)
    });

pub struct Fold;

/// `hooks`, with this pass beside it to finish what it starts, unless the user chose its company.
pub fn with_fold(options: &Options, hooks: impl Hooks + 'static) -> Action {
    if options.combined { Action::rewrite(hooks) } else { Action::Rewrite(vec![Box::new(hooks), Box::new(Fold)]) }
}

/// Whether WGSL pins down `op` on these constants. Elsewhere devices differ, and the original's
/// result is whatever the device makes of it.
fn is_portable(module: &Module, op: Op, args: &[Value], result: Value) -> bool {
    let floats = |value: Value| {
        let constant =
            module.as_constant(value).filter(|constant| constant.ty.component().is_some_and(Scalar::is_float));
        constant.into_iter().flat_map(|constant| constant.words.iter().map(|&word| f32::from_bits(word)))
    };
    let is_half =
        |value: Value| module.as_constant(value).is_some_and(|constant| constant.ty.component() == Some(Scalar::F16));
    let may_flush = |value: Value| {
        let halves = is_half(value) || matches!(op, Op::QuantizeToF16 | Op::Pack2x16Float | Op::Unpack2x16Float);
        let least = if halves { half::f16::MIN_POSITIVE.to_f32() } else { f32::MIN_POSITIVE };
        floats(value).any(|x| x != 0.0 && x.abs() < least)
    };
    let mut first = floats(args[0]);
    let in_domain = match op {
        Op::Construct | Op::Extract | Op::Swizzle(_) | Op::Select => return true,
        Op::Sin | Op::Cos | Op::Tan => first.all(|x| x.abs() <= std::f32::consts::PI),
        Op::Pow => first.all(|x| x > 0.0),
        Op::Atan2 => first.chain(floats(args[1])).all(|x| x != 0.0),
        Op::Pack2x16Float => first.all(|x| x.abs() <= half::f16::MAX.to_f32()),
        Op::Clamp | Op::Smoothstep => {
            let low = usize::from(op == Op::Clamp);
            floats(args[low]).zip(floats(args[low + 1])).all(|(low, high)| low <= high)
        }
        _ => true,
    };
    in_domain && !args.iter().chain([&result]).any(|&value| may_flush(value))
}

/// The constant that a pure op gives, if its operands are constants and all devices agree on it.
pub fn evaluate(module: &mut Module, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    let is_candidate = op.is_pure() && !args.is_empty() && args.iter().all(|arg| arg.is_const());
    is_candidate.then(|| module.evaluate(op, args, ty))?.filter(|&result| is_portable(module, op, args, result))
}

/// Emits an op from within a rule. The rewriter offers it to the other passes only.
fn emit(rw: &mut Rewriter, op: Op, args: &[Value]) -> Value {
    let mut node = rw.node(op, args, None);
    loop {
        match Fold.rewrite(rw, &mut node) {
            Rewrite::Again => {}
            Rewrite::Value(value) => return value,
            _ => return rw.offer(node)[0],
        }
    }
}

fn control(rw: &mut Rewriter, node: &Node) -> Option<Rewrite> {
    let (old, source) = (node.old?, rw.source().clone());
    let regions = &source[old].regions;
    let taken = match node.op {
        Op::If => regions[usize::from(rw.module.as_word(node.args[0])? == 0)],
        Op::Switch if node.args[0].is_const() || regions.len() == 1 => {
            *regions.iter().find(|&&arm| source[arm].cases.is_empty() || source[arm].cases.contains(&node.args[0]))?
        }
        Op::For(test) if evaluate(rw.module, test.op(), &node.args[..2], Type::BOOL) == Some(rw.module.bool(false)) => {
            rw.done("loops removed", |_| "this loop never runs".into());
            return Some(Rewrite::expand(|_, node| node.args[3..].into()));
        }
        Op::Loop if rw.analysis::<Jumps>().repeats(old).is_empty() => {
            rw.done("loops removed", |_| "this loop never repeats".into());
            return Some(Rewrite::expand(move |rw, node| {
                source.carried(old).iter().zip(node.args).for_each(|(&param, init)| rw.bind(param, init));
                rw.splice(old, source[old].regions[0])
            }));
        }
        _ => return None,
    };
    rw.done("branches resolved", |_| format!("this `{}` always takes the same arm", node.op.name()));
    Some(Rewrite::expand(move |rw, _| rw.splice(old, taken)))
}

impl Hooks for Fold {
    fn name(&self) -> &'static str {
        PASS.name
    }

    fn rewrite(&mut self, rw: &mut Rewriter, node: &mut Node) -> Rewrite {
        if node.op.is_construct() {
            return control(rw, node).unwrap_or(Rewrite::Keep);
        }
        let (op, Some(ty)) = (node.op, node.ty.filter(|_| node.op.is_pure())) else { return Rewrite::Keep };
        if let Some(value) = evaluate(rw.module, op, &node.args, ty) {
            rw.done("constants folded", |builder| format!("this `{}` is {}", op.name(), builder.describe(value)));
            return Rewrite::Value(value);
        }
        if let Some(simpler) = parts::simplify(rw, node, ty).or_else(|| algebra::simplify(rw, node, ty)) {
            rw.done("identities applied", |_| format!("simplified this `{}`", op.name()));
            return simpler;
        }
        let Some((simpler, assumes)) = rw.context.settings.fast_math.then(|| inexact::simplify(rw, node, ty)).flatten()
        else {
            return Rewrite::Keep;
        };
        rw.done("fast-math rules applied", |_| format!("simplified this `{}`, assuming that {assumes}", op.name()));
        simpler
    }

    /// `if c { exit true } else { exit false }` is `c`.
    fn close(&mut self, rw: &mut Rewriter, construct: InstId, results: &mut Values) {
        let (function, inst) = (&rw.function, &rw.function[construct]);
        if let (Op::If, &[then, otherwise]) = (inst.op, rw.exits())
            && [then, otherwise] == [function.terminator(inst.regions[0]), function.terminator(inst.regions[1])]
        {
            for (position, result) in
                results.iter_mut().enumerate().filter(|(_, result)| rw.type_of(**result) == Type::BOOL)
            {
                if [then, otherwise].map(|exit| rw.module.as_word(function[exit].args[position])) == [Some(1), Some(0)]
                {
                    *result = inst.args[0];
                }
            }
        }
    }
}
