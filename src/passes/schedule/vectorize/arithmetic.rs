//! Packs four like float operations into one on vectors.
//!
//! It starts from vectors built of scalars, from stores that come in fours and from the accumulators
//! of counted loops, and works back through operands while these are alike and have no other use.
//! Each component is computed as its scalar was. A value that WGSL needs to be uniform is never
//! packed, since a vector is uniform only as a whole. Linear.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::WIDTH;
use crate::analysis::{Jumps, MustBeUniform};
use crate::ir::*;
use crate::passes::schedule::kernel::Kernel;

type Four = [Value; WIDTH];

/// How far back one chain of operations is followed. What lies beyond stays scalar.
const LONGEST_CHAIN: usize = 200;

/// The ops that work on each component by itself, with operands and result of one type.
fn is_componentwise(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | Div | Neg | Fma | Min | Max | Clamp | Mix | Abs | Floor | Ceil | Fract)
        || matches!(op, Sqrt | InverseSqrt | Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tanh)
}

/// Returns how many vector operations it made.
pub fn pack(kernel: &mut Kernel) -> usize {
    let uniform = kernel.analysis::<MustBeUniform>();
    let Kernel { module, main: function, .. } = kernel;
    let (mut places, mut regions) = (vec![(Function::BODY, 0); function.insts.len()], vec![Function::BODY]);
    function.walk(Function::BODY, &mut |_, inst| regions.extend(&inst.regions));
    for &region in &regions {
        function[region].insts.iter().enumerate().for_each(|(position, id)| places[id.index()] = (region, position));
    }
    let (jumps, uses) = (Jumps::of(function), function.use_counts());
    let (vectors, before, replaced) = Default::default();
    let mut packer = Packer { module, function, uniform, places, uses, vectors, before, replaced, count: 0 };
    // Accumulators first, so that what is stored after a loop finds them packed.
    let insts: Vec<InstId> = regions.iter().flat_map(|&region| packer.function[region].insts.clone()).collect();
    for &id in &insts {
        if let (Op::For(_), &[repeat], []) = (packer.function[id].op, jumps.repeats(id), jumps.exits(id)) {
            packer.accumulators(id, repeat);
        }
    }
    insts.iter().for_each(|&id| packer.constructor(id));
    let stores: Vec<InstId> = insts.into_iter().filter(|&id| packer.function[id].op == Op::Store).collect();
    stores.as_chunks().0.iter().for_each(|&four| packer.stores(four));
    let Packer { before, replaced, count, .. } = packer;
    for region in regions {
        let insts = std::mem::take(&mut function[region].insts).into_iter();
        function[region].insts =
            insts.flat_map(|id| before.get(&id).into_iter().flatten().copied().chain([id])).collect();
    }
    function.visit_operands(|value| *value = replaced.get(value).copied().unwrap_or(*value));
    count
}

struct Packer<'a> {
    module: &'a mut Module,
    function: &'a mut Function,
    uniform: Rc<MustBeUniform>,
    /// The region of each old instruction, and its position there.
    places: Vec<(RegionId, usize)>,
    uses: Vec<u32>,
    /// Vectors that are in scope wherever their four scalars all are.
    vectors: FxHashMap<Four, Value>,
    /// New instructions, by the old one that they go before.
    before: FxHashMap<InstId, Vec<InstId>>,
    replaced: FxHashMap<Value, Value>,
    count: usize,
}

impl Packer<'_> {
    fn vector_type(&self, four: Four) -> Option<Type> {
        let ty = self.module.type_of(self.function, four[0]);
        let fits = |&value: &Value| self.module.type_of(self.function, value) == ty && !self.uniform.contains(value);
        let scalar = ty.component().filter(|scalar| ty.is_scalar() && scalar.is_float() && four.iter().all(fits))?;
        Some(Type::vector(scalar, WIDTH as u32))
    }

    fn add(&mut self, anchor: InstId, op: Op, args: &[Value], ty: Type) -> Value {
        let inst = self.function.add_inst(op, args.into(), self.function[anchor].origin);
        self.before.entry(anchor).or_default().push(inst);
        self.function.add_result(inst, ty, None)
    }

    fn component(&mut self, anchor: InstId, vector: Value, lane: usize, like: Value) -> Value {
        let args = [vector, self.module.u32(lane as u32)];
        self.add(anchor, Op::Extract, &args, self.module.type_of(self.function, like))
    }

    /// The instructions of four values, if one vector op can stand for them, with the last of them first.
    fn alike(&self, four: Four) -> Option<(InstId, [InstId; WIDTH])> {
        self.vector_type(four)?;
        let is_sole = |value: &Value| value.local().is_some_and(|local| self.uses.get(local.index()) == Some(&1));
        let insts = four
            .iter()
            .map(|value| self.function.def(*value).filter(|_| is_sole(value)))
            .collect::<Option<Vec<_>>>()?;
        let (op, region) = (self.function[insts[0]].op, self.places[insts[0].index()].0);
        let is_like = |id: &InstId| self.function[*id].op == op && self.places[id.index()].0 == region;
        let last = *insts.iter().max_by_key(|id| self.places[id.index()].1)?;
        (is_componentwise(op) && insts.iter().all(is_like)).then_some((last, insts.try_into().ok()?))
    }

    /// A vector of `four`, which are all in scope at `anchor`.
    fn vector(&mut self, four: Four, anchor: InstId, depth: usize) -> Value {
        if let Some(&vector) = self.vectors.get(&four) {
            return vector;
        }
        let scalar = self.module.type_of(self.function, four[0]).component().expect("it is a float");
        let ty = Type::vector(scalar, WIDTH as u32);
        let Some((last, insts)) = self.alike(four).filter(|_| depth < LONGEST_CHAIN) else {
            // `fold` turns the components of a vector back into it.
            let parts = if four == [four[0]; WIDTH] { &four[..1] } else { &four };
            return self.add(anchor, Op::Construct, parts, ty);
        };
        let mut args = Values::new();
        for position in 0..self.function[last].args.len() {
            args.push(self.vector(insts.map(|id| self.function[id].args[position]), last, depth + 1));
        }
        self.count += 1;
        let vector = self.add(last, self.function[last].op, &args, ty);
        *self.vectors.entry(four).or_insert(vector)
    }

    fn accumulators(&mut self, counted: InstId, repeat: InstId) {
        let (body, carried) = (self.function[counted].regions[0], self.function.carried(counted).len());
        let mut first = 0;
        while first + WIDTH <= carried {
            let four = |values: &[Value]| -> Four { std::array::from_fn(|lane| values[first + lane]) };
            let (params, results) = (four(self.function.carried(counted)), four(&self.function[counted].results));
            let (inits, next) = (four(self.function[counted].inits()), four(&self.function[repeat].args));
            let Some(ty) = self.alike(next).and(self.vector_type(params)).and(self.vector_type(results)) else {
                first += 1;
                continue;
            };
            let name = self.function.name_of(params[0]);
            let (param, result) =
                (self.function.add_param(body, ty, name), self.function.add_result(counted, ty, name));
            let (region, position) = self.places[counted.index()];
            let uses = [
                (params, param, self.function[body].insts[0]),
                (results, result, self.function[region].insts[position + 1]),
            ];
            for (scalars, vector, anchor) in uses {
                self.vectors.insert(scalars, vector);
                for (lane, scalar) in scalars.into_iter().enumerate() {
                    let component = self.component(anchor, vector, lane, scalar);
                    self.replaced.insert(scalar, component);
                    // Ahead of anything already put there, which may use it.
                    self.before.entry(anchor).or_default().rotate_right(1);
                }
            }
            let (init, next) = (self.vector(inits, counted, 0), self.vector(next, repeat, 0));
            self.function[counted].args.push(init);
            self.function[repeat].args.push(next);
            first += WIDTH;
        }
    }

    fn constructor(&mut self, id: InstId) {
        let inst = &self.function[id];
        if let (Op::Construct, Ok(four)) = (inst.op, Four::try_from(&inst.args[..]))
            && self.alike(four).is_some()
            && self.vector_type(four) == Some(self.module.type_of(self.function, inst.results[0]))
        {
            let vector = self.vector(four, id, 0);
            self.replaced.insert(self.function[id].results[0], vector);
        }
    }

    fn stores(&mut self, stores: [InstId; WIDTH]) {
        let four = stores.map(|id| self.function[id].args[1]);
        let Some((last, _)) = self.alike(four) else { return };
        let (region, position) = self.places[last.index()];
        if stores.iter().all(|id| self.places[id.index()].0 == region && self.places[id.index()].1 > position) {
            let vector = self.vector(four, last, 0);
            for (lane, store) in stores.into_iter().enumerate() {
                self.function[store].args[1] = self.component(store, vector, lane, four[lane]);
            }
        }
    }
}
