//! Rewrites index arithmetic so that what lanes and unrolled iterations have in common can be seen.
//!
//! ```text
//! (4 * x + 1) + 2      =>  4 * x + 3          (32 * t + 9) / 8   =>  4 * t + 1
//! 4 * x + 3 < 500      =>  x < 125            min(4 * x, 499)    =>  4 * x, where x < 125
//! ```
//!
//! Each integer is held as a sum of multiples of other values, which is right modulo 2^32 whatever
//! overflows, and is written in one order. Comparisons and divisions look into a sum only where its
//! bounds show that it cannot wrap. Bounds come from the workgroup size, the dispatch size where a guard
//! or `--fixed-launch` gives it, loop counters and the branches taken. Linear.

mod arithmetic;
mod facts;
mod linear;

use self::arithmetic::Arithmetic;
use self::facts::{Facts, Mark};
use self::linear::Interval;
use super::code::{count_to, when};
use super::kernel::Input;
use super::tuned::Tuned;
use crate::ir::*;
use crate::passes::gvn::Gvn;
use crate::pipeline::*;

pub const PASS: PassInfo = PassInfo::new(
    "simplify-indices",
    "Writes index arithmetic in one canonical form, and removes the divisions, clamps and tests that its bounds decide.",
    |options| {
        let indices = Box::new(Indices { multiply: options.flag("multiply"), ..Indices::default() });
        // Equal sums are only of use once they are one value.
        Action::Rewrite(if options.combined { vec![indices] } else { vec![indices, Box::new(Gvn::default())] })
    },
)
.options(&[OptionInfo::flag(
    "multiply",
    false,
    "Also divide small values by multiplying. This hides the division from later passes, so it comes last.",
)]);

#[derive(Default)]
struct Indices {
    multiply: bool,
    facts: Facts,
    /// The header, where it holds for every call.
    fixed: Option<Tuned>,
    /// The components of the built-in vectors.
    inputs: Vec<(Value, [Value; 3])>,
    scopes: Vec<Mark>,
}

fn is_index(ty: Type) -> bool {
    ty.lanes().is_some_and(|(scalar, _)| scalar.is_int() || scalar == Scalar::Bool)
}

impl Indices {
    fn bound_inputs(&mut self, rw: &mut Rewriter) {
        let given = rw.function.params().iter().zip(&rw.function.head.param_attributes);
        let given: Vec<(Input, Value)> = given.filter_map(|(&param, list)| Some((Input::of(list)?, param))).collect();
        let components = |rw: &mut Rewriter, vector: Value| {
            [0, 1, 2].map(|axis| {
                let axis = rw.module.u32(axis);
                rw.emit(Op::Extract, &[vector, axis], None)
            })
        };
        let mut counts =
            self.fixed.as_ref().and_then(Tuned::workgroups).map(|counts| counts.map(|count| rw.module.u32(count)));
        for &(_, param) in given.iter().filter(|given| given.0 == Input::Count) {
            self.inputs.push((param, *counts.get_or_insert_with(|| components(rw, param))));
        }
        let Some(size) = rw.module.workgroup_size(&rw.function) else { return };
        for (input, param) in given.into_iter().filter(|given| given.0 != Input::Count) {
            if input == Input::Index {
                self.facts.bound(
                    rw,
                    param,
                    Interval::new(0, size.iter().map(|&side| i128::from(side)).product::<i128>() - 1),
                );
                continue;
            }
            let parts = components(rw, param);
            self.inputs.push((param, parts));
            for axis in 0..3 {
                match (input, counts) {
                    (Input::Local, _) => self.facts.bound(rw, parts[axis], Interval::new(0, size[axis].max(1) - 1)),
                    (_, Some(counts)) => {
                        let each = if input == Input::Global { size[axis] } else { 1 };
                        self.facts.below_count.insert(parts[axis], (counts[axis], each));
                    }
                    _ => {}
                }
            }
        }
    }

    /// The components of a vector, if they are at hand as scalars.
    fn components(&self, rw: &Rewriter, vector: Value) -> Option<Values> {
        let count = rw.type_of(vector).lanes()?.1 as usize;
        match rw.function.computed(vector) {
            Some((Op::Construct, parts)) if parts.len() == count => Some(parts.into()),
            Some((Op::Construct, &[part])) if rw.type_of(part).is_scalar() => {
                Some(std::iter::repeat_n(part, count).collect())
            }
            _ => self.inputs.iter().find(|input| input.0 == vector).map(|input| input.1[..].into()),
        }
    }

    fn component(&mut self, rw: &mut Rewriter, value: Value, lane: u32) -> Value {
        if rw.type_of(value).is_scalar() {
            return value;
        }
        let (index, ty) = (rw.module.u32(lane), rw.module.types.part(rw.type_of(value), lane).expect("it is a vector"));
        let known = self.components(rw, value).map(|parts| parts[lane as usize]);
        let known = known.or_else(|| rw.module.evaluate(Op::Extract, &[value, index], ty));
        known.unwrap_or_else(|| rw.emit(Op::Extract, &[value, index], None))
    }

    /// Takes apart an op on vectors that were built from scalars, so that each axis has its own arithmetic.
    fn scalarize(&mut self, rw: &mut Rewriter, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        let parts = args.iter().find_map(|&arg| self.components(rw, arg))?;
        let (scalar, count) = ty.lanes()?;
        let parts: Values = match op {
            Op::Extract => return parts.get(rw.module.as_word(args[1])? as usize).copied(),
            Op::All | Op::Any => {
                let join = if op == Op::All { Op::And } else { Op::Or };
                return parts.into_iter().reduce(|all, next| rw.emit(join, &[all, next], None));
            }
            Op::Swizzle(swizzle) => swizzle.lanes().iter().map(|&lane| parts[usize::from(lane)]).collect(),
            // With these operands, every other op that gives as many components works on each by itself.
            _ if op == Op::Construct || count as usize != parts.len() => return None,
            _ => (0..count)
                .map(|lane| {
                    let args: Values = args.iter().map(|&arg| self.component(rw, arg, lane)).collect();
                    let ty = Type::scalar(scalar);
                    self.scalar(rw, op, &args, ty).unwrap_or_else(|| rw.emit(op, &args, Some(ty)))
                })
                .collect(),
        };
        Some(rw.emit(Op::Construct, &parts, Some(ty)))
    }

    fn scalar(&mut self, rw: &mut Rewriter, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        let on_integers = args.iter().all(|&arg| rw.type_of(arg).is_int());
        on_integers
            .then(|| Arithmetic { rw, facts: &mut self.facts, multiply: self.multiply }.simplify(op, args, ty))?
    }

    /// The constant that a scalar is known to be here.
    fn settled(&self, rw: &mut Rewriter, value: Value) -> Option<Value> {
        let ty = Some(rw.type_of(value)).filter(|&ty| ty.is_scalar() && is_index(ty) && !value.is_const())?;
        let compared = || match rw.function.computed(value)? {
            (op, &[a, b]) if ty == Type::BOOL && rw.type_of(a).is_int() => {
                self.facts.decide(rw, op, a, b).map(i128::from)
            }
            _ => None,
        };
        let only = self.facts.range(rw, value).only().or_else(compared)?;
        Some(rw.module.splat(ty, only as u32))
    }

    /// Gives `for i in local..768 step 64`, whose bounds differ between invocations, the same count in all.
    fn count_evenly(&self, rw: &Rewriter, node: &Node) -> Option<Rewrite> {
        let (old, begin) = (node.old?, self.facts.range(rw, node.args[0]));
        let (end, step) = (i128::from(rw.module.as_int(node.args[1])?), i128::from(rw.module.as_int(node.args[2])?));
        let is_strided = step > 1 && (1..step).contains(&(begin.high - begin.low)) && begin.low < end;
        let fits = end + 2 * step <= Interval::of(rw.type_of(node.args[0])).high;
        let trips = (is_strided && fits).then(|| ((end - begin.low + step - 1) / step) as u32)?;
        Some(Rewrite::expand(move |rw, node| {
            let source = rw.source().clone();
            let body = source[old].regions[0];
            count_to(rw, "trip", trips, &node.args[3..], |rw, counted, mut trip, carried| {
                rw.function[counted].unroll = source[old].unroll;
                let ty = rw.type_of(node.args[0]);
                if ty != Type::U32 {
                    trip = rw.emit(Op::Convert, &[trip], Some(ty));
                }
                let offset = rw.emit(Op::Mul, &[trip, node.args[2]], None);
                let counter = rw.emit(Op::Add, &[node.args[0], offset], None);
                let params = std::iter::once(&counter).chain(carried);
                source[body].params.iter().zip(params).for_each(|(&old, &new)| rw.bind(old, new));
                rw.redirect(Op::Exit(old), Op::Exit(counted));
                rw.redirect(Op::Repeat(old), Op::Repeat(counted));
                let is_past = rw.emit(Op::Ge, &[counter, node.args[1]], None);
                if rw.module.as_word(is_past) != Some(0) {
                    when(rw, is_past, |rw| rw.perform(Op::Repeat(counted), carried));
                }
                rw.copy_region(body);
            })
        }))
    }

    fn bound_counter(&mut self, rw: &Rewriter, counted: &Inst, test: Test) -> Option<()> {
        let counter = rw.function[counted.regions[0]].params[0];
        let [begin, end, step] = [0, 1, 2].map(|position| self.facts.range(rw, counted.args[position]));
        let bounds = match test {
            Test::Lt | Test::Le => Interval::new(begin.low, end.high - i128::from(test == Test::Lt)),
            Test::Gt | Test::Ge => Interval::new(end.low + i128::from(test == Test::Gt), begin.high),
        };
        let is_towards_end = if matches!(test, Test::Lt | Test::Le) { step.low > 0 } else { step.high < 0 };
        let cannot_wrap = bounds.plus(step).within(Interval::of(rw.type_of(counter)));
        (is_towards_end && cannot_wrap && bounds.low <= bounds.high).then(|| self.facts.bound(rw, counter, bounds))
    }
}

impl Hooks for Indices {
    fn name(&self) -> &'static str {
        PASS.name
    }

    fn prepare(&mut self, rw: &mut Rewriter) {
        let is_fixed = rw.context.settings.fixed_launch && rw.function.stage() == Some(Stage::Compute);
        let fixed =
            is_fixed.then(|| Tuned::of(rw.module, &rw.function.head.name, &rw.context.settings.files).ok()).flatten();
        *self = Indices { multiply: self.multiply, fixed, ..Indices::default() };
    }

    fn rewrite(&mut self, rw: &mut Rewriter, node: &mut Node) -> Rewrite {
        if self.scopes.is_empty() {
            // Here and not in `prepare`, which other passes may not have had yet.
            self.scopes.push(self.facts.mark());
            self.bound_inputs(rw);
        }
        if !node.op.is_terminator() {
            node.args.iter_mut().for_each(|arg| *arg = self.settled(rw, *arg).unwrap_or(*arg));
        }
        let simpler = match (node.op, node.ty) {
            (Op::For(Test::Lt), _) => return self.count_evenly(rw, node).unwrap_or(Rewrite::Keep),
            (Op::ArrayLength, _) => {
                let array = rw.function.root(node.args[0]).global();
                self.fixed.as_ref().and_then(|tuned| tuned.len(&rw.module[array?])).map(|len| rw.module.u32(len))
            }
            (op, Some(ty))
                if op.is_pure() && is_index(ty) && node.args.iter().all(|&arg| is_index(rw.type_of(arg))) =>
            {
                match node.args.iter().all(|&arg| rw.type_of(arg).is_scalar()) && ty.is_scalar() {
                    true => self.scalar(rw, op, &node.args, ty),
                    false => self.scalarize(rw, op, &node.args, ty),
                }
            }
            _ => None,
        };
        simpler.map_or(Rewrite::Keep, Rewrite::Value)
    }

    fn enter(&mut self, rw: &mut Rewriter, construct: InstId) {
        self.scopes.push(self.facts.mark());
        let inst = &rw.function[construct];
        match inst.op {
            Op::If => self.facts.assume(rw, inst.args[0], inst.regions.len() == 1),
            Op::For(test) => _ = self.bound_counter(rw, inst, test),
            _ => {}
        }
    }

    fn leave(&mut self, _: &mut Rewriter, dissolves: bool) {
        self.scopes.pop().into_iter().filter(|_| !dissolves).for_each(|mark| self.facts.go_back(mark));
    }

    /// After an `if` that only one arm comes out of, its condition is known.
    fn close(&mut self, rw: &mut Rewriter, construct: InstId, _: &mut Values) {
        let inst = &rw.function[construct];
        if let (Op::If, &[exit]) = (inst.op, rw.exits())
            && let Some(arm) = inst.regions.iter().position(|&arm| rw.function[arm].insts.last() == Some(&exit))
        {
            self.facts.assume(rw, inst.args[0], arm == 0);
        }
    }

    fn snapshot(&self) -> Option<Snapshot> {
        Some(Box::new((self.facts.mark(), self.scopes.len())))
    }

    fn restore(&mut self, rw: &mut Rewriter, snapshot: Snapshot) {
        match snapshot.downcast_ref::<(Mark, usize)>() {
            Some(&(mark, 1..)) => self.facts.go_back(mark),
            _ => self.prepare(rw),
        }
    }
}
