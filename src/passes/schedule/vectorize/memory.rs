//! Retypes `array<T>` to `array<vec4<T>>`, where accesses come in aligned fours.
//!
//! The bytes stay where they are. A buffer's size must be a whole number of vectors, which only
//! `--fixed-launch` can promise. To WGSL, a store to one component may touch the whole vector, so an
//! array that is written qualifies only if every store belongs to a full four. A vector load then
//! races with no store that the scalar load did not race with. Linear.

use rustc_hash::{FxHashMap, FxHashSet};

use super::WIDTH;
use crate::analysis::{Affine, Form};
use crate::ir::*;
use crate::passes::schedule::code::binary;
use crate::passes::schedule::kernel::{Declined, Kernel, build, globals};
use crate::pipeline::*;

const LANES: u32 = WIDTH as u32;

/// What becomes of a load or store of a retyped array.
#[derive(Clone, Copy)]
enum Plan {
    /// It takes this component of a vector load.
    Part(u32),
    /// It is done by a later store.
    Deferred,
    /// It also does the stores before it. These are the values of all four.
    Whole([Value; WIDTH]),
}

/// The vector that an access falls in: its outer indices, and the form of its first element's index.
type Vector = (Values, Form);

/// The type with its innermost array regrouped, and how many indices lead to a scalar.
fn regrouped(types: &mut Types, ty: Type) -> Option<(Type, usize)> {
    let TypeKind::Array(element, len) = types.kind(ty) else { return None };
    let Some(scalar) = element.component().filter(|&scalar| element.is_scalar() && scalar != Scalar::Bool) else {
        return regrouped(types, element).map(|(inner, depth)| (types.intern(TypeKind::Array(inner, len)), depth + 1));
    };
    let len = match len {
        ArrayLen::Fixed(len) if len.is_multiple_of(LANES) => ArrayLen::Fixed(len / LANES),
        ArrayLen::Runtime => len,
        _ => return None,
    };
    Some((types.intern(TypeKind::Array(Type::vector(scalar, LANES), len)), 1))
}

/// Retypes every array that gains from it, and lists their names.
pub fn retype(kernel: &mut Kernel) -> Result<String, Declined> {
    let affine = kernel.analysis::<Affine>();
    let (tuned, mut declined) = (kernel.tuned().ok(), Declined::new("no four accesses or operations go together"));
    let Kernel { module, main, settings, .. } = kernel;
    let others = module.functions.iter().filter(|other| other.head.name != main.head.name);
    let bound = |other: &Function| other.head.entry.iter().flat_map(|entry| entry.bindings.clone()).collect::<Vec<_>>();
    let foreign: FxHashSet<GlobalId> = others.flat_map(|other| [globals(other), bound(other)].concat()).collect();
    let (mut retyped, mut plans) = (Vec::new(), FxHashMap::default());
    for global in globals(main) {
        let Some((ty, depth)) = regrouped(&mut module.types, module.globals[global.index()].ty) else { continue };
        let mut survey =
            Survey { module, function: main, affine: &affine, global, depth, loads: Vec::new(), plans: Vec::new() };
        let Some(found) = survey.region(Function::BODY).and_then(|()| survey.finish()) else { continue };
        let Global { name, space, ty: old, .. } = &module[global];
        let is_runtime = depth == 1 && module.types.len(*old).is_none();
        let len = tuned.as_ref().and_then(|tuned| tuned.len(&module[global]));
        let obstacle = match space {
            _ if foreign.contains(&global) => Some("another entry point uses it"),
            Space::Workgroup => None,
            _ if !settings.fixed_launch => Some("that needs `--fixed-launch`"),
            _ if depth > 1 || tuned.is_none() || is_runtime && len.is_none_or(|len| !len.is_multiple_of(LANES)) => {
                Some("the header does not make it a whole number of them")
            }
            _ => None,
        };
        match obstacle {
            Some(why) => declined = Declined::new(format!("`{name}` cannot be an array of vectors: {why}")),
            None => {
                retyped.push((global, ty));
                plans.extend(found);
            }
        }
    }
    if retyped.is_empty() {
        return Err(declined);
    }
    let names: Vec<String> = retyped.iter().map(|&(global, _)| module[global].name.clone()).collect();
    if let Some(tuned) = tuned.filter(|_| retyped.iter().any(|&(global, _)| module[global].binding.is_some())) {
        let is_retyped = |name: &String| names.contains(name);
        tuned.edit_header(module, |header| {
            header.bindings.iter_mut().filter(|bind| is_retyped(&bind.name)).for_each(|bind| bind.regroup(LANES));
        });
    }
    retyped.iter().for_each(|&(global, ty)| module.globals[global.index()].ty = ty);
    let mut regroup = Regroup { roots: retyped.iter().map(|&(global, _)| global.into()).collect(), plans };
    *main = build(module, main, &[main], Some(&mut regroup), |rw, ids, parts| _ = rw.inline(parts[0], ids));
    Ok(format!("`{}`", names.join("`, `")))
}

/// Looks at every use of one array. Its methods give `None` if one rules retyping out.
struct Survey<'a> {
    module: &'a Module,
    function: &'a Function,
    affine: &'a Affine,
    global: GlobalId,
    depth: usize,
    loads: Vec<(InstId, Option<(Vector, u32)>)>,
    plans: Vec<(InstId, Plan)>,
}

impl Survey<'_> {
    /// The vector and component that `indices` lead to, if that is known.
    fn locate(&self, indices: &[Value]) -> Option<(Vector, u32)> {
        let (&last, outer) = indices.split_last()?;
        let mut form = self.affine.of(self.module, last);
        let component = form.constant % LANES;
        form.constant -= component;
        form.terms.iter().all(|term| term.1.is_multiple_of(LANES)).then(|| ((outer.into(), form), component))
    }

    /// Whether two vectors are surely different ones.
    fn are_apart(&self, a: &Vector, b: &Vector) -> bool {
        let differ = |a: &Form, b: &Form| a.terms == b.terms && a.constant != b.constant;
        let form = |index: Value| self.affine.of(self.module, index);
        differ(&a.1, &b.1) || a.0.iter().zip(&b.0).any(|(&a, &b)| differ(&form(a), &form(b)))
    }

    fn region(&mut self, region: RegionId) -> Option<()> {
        let function = self.function;
        // Fours that have begun, whose stores are put off until their last.
        let mut open: Vec<(Vector, [Option<Value>; WIDTH])> = Vec::new();
        for &id in &function[region].insts {
            let inst = &function[id];
            inst.regions.iter().try_for_each(|&inner| self.region(inner))?;
            let (root, indices) = inst.args.first().map(|&pointer| function.path(pointer)).unzip();
            if root != Some(self.global.into()) || matches!(inst.op, Op::Access | Op::ArrayLength) {
                let is_passable =
                    !inst.op.is_construct() && !inst.op.is_terminator() && inst.op.effect() != Effect::Barrier;
                (is_passable || open.is_empty()).then_some(())?;
                continue;
            }
            let place = self.locate(indices.filter(|indices| indices.len() == self.depth)?);
            let own =
                open.iter().position(|four| inst.op == Op::Store && place.as_ref().is_some_and(|at| at.0 == four.0));
            let is_apart = |vector: &Vector| place.as_ref().is_some_and(|at| self.are_apart(&at.0, vector));
            open.iter().enumerate().all(|(position, four)| Some(position) == own || is_apart(&four.0)).then_some(())?;
            if inst.op == Op::Load {
                self.loads.push((id, place));
                continue;
            }
            let (vector, component) = place.filter(|_| inst.op == Op::Store)?;
            let (_, mut values) = own.map_or((vector.clone(), [None; WIDTH]), |own| open.swap_remove(own));
            values[component as usize] = Some(inst.args[1]);
            match values.into_iter().flatten().collect::<Vec<_>>().try_into() {
                Ok(whole) => self.plans.push((id, Plan::Whole(whole))),
                Err(_) => {
                    self.plans.push((id, Plan::Deferred));
                    open.push((vector, values));
                }
            }
        }
        Some(())
    }

    /// The plans, if most accesses gain.
    fn finish(mut self) -> Option<Vec<(InstId, Plan)>> {
        let mut components = FxHashMap::<&Vector, u8>::default();
        for (vector, component) in self.loads.iter().filter_map(|load| load.1.as_ref()) {
            *components.entry(vector).or_default() |= 1 << component;
        }
        let mut scalar_loads = 0;
        for (id, place) in &self.loads {
            match place.as_ref().filter(|place| components[&place.0].count_ones() > 2) {
                Some(place) => self.plans.push((*id, Plan::Part(place.1))),
                None => scalar_loads += 1,
            }
        }
        (self.plans.len() > scalar_loads).then_some(self.plans)
    }
}

struct Regroup {
    roots: Vec<Value>,
    plans: FxHashMap<InstId, Plan>,
}

impl Hooks for Regroup {
    fn name(&self) -> &'static str {
        super::PASS.name
    }

    fn rewrite(&mut self, rw: &mut Rewriter, node: &mut Node) -> Rewrite {
        let source = rw.source().clone();
        let pointer = node.old.and_then(|old| Some((old, source.path(*source[old].args.first()?))));
        let Some((old, (root, indices))) = pointer.filter(|(_, path)| self.roots.contains(&path.0)) else {
            return Rewrite::Keep;
        };
        let plan = self.plans.get(&old).copied();
        match (node.op, plan) {
            // Each load and store makes its own pointer.
            (Op::Access, _) => return Rewrite::Value(root),
            (Op::ArrayLength, _) => {
                let vectors = rw.emit(Op::ArrayLength, &[root], None);
                return Rewrite::Value(binary(rw, Op::Mul, vectors, LANES));
            }
            (_, Some(Plan::Deferred)) => return Rewrite::Remove,
            _ => {}
        }
        let mut args: Values = std::iter::once(root).chain(indices.iter().map(|&index| rw.lookup(index))).collect();
        let index = rw.emit(Op::Convert, &[args.pop().expect("it leads to a scalar")], Some(Type::U32));
        args.push(binary(rw, Op::Div, index, LANES));
        let vector = rw.emit(Op::Access, &args, None);
        match plan {
            Some(Plan::Whole(values)) => {
                let (ty, values) =
                    (rw.type_of(vector).pointee().map(|pointee| pointee.1), values.map(|old| rw.lookup(old)));
                node.args = [vector, rw.emit(Op::Construct, &values, ty)][..].into();
            }
            Some(Plan::Part(component)) => {
                let whole = rw.emit(Op::Load, &[vector], None);
                return Rewrite::Value(binary(rw, Op::Extract, whole, component));
            }
            _ => {
                let component = binary(rw, Op::Rem, index, LANES);
                node.args[0] = binary(rw, Op::Access, vector, component);
            }
        }
        Rewrite::Keep
    }
}
