//! Stages data that the invocations of a workgroup all read in workgroup memory.
//!
//! ```text
//! for k { … a[y][k] … }      =>      for t { barrier;  tile[y][x] = a[y][16t + x];  barrier;
//!                                            for k in 0..16 { … tile[y][k] … } }
//! ```
//!
//! A load qualifies if its buffer is never written, its address can be worked out for any iteration,
//! and that address is the same along some axis of the workgroup. The invocations along that axis
//! then fetch one iteration each. All must reach the barriers, so the kernel is first put under a
//! mask: invocations that would have returned stay on, and write nothing. Linear.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{binary, clamp_index, count_to, flatten, input, scaled, share_out, when};
use super::jam::{Factors, Lanes, Plan, jam};
use super::kernel::{Declined, Input, Kernel, build, each_kernel, written_roots};
use crate::analysis::{Divergence, Varies};
use crate::ir::*;
use crate::limits::SEARCHED_LEVELS;
use crate::pipeline::*;

pub const PASS: PassInfo =
    PassInfo::new("tile", "Stages data that a workgroup reads again and again in workgroup memory.", |options| {
        let size = options.number("size");
        each_kernel("kernels tiled", move |kernel| tile(kernel, size))
    })
    .options(&[OptionInfo::number(
        "size",
        16,
        (2, 256),
        "The iterations staged at once, as far as memory allows.",
    )]);

/// The most instructions that may be repeated to work out one address.
const LONGEST_SLICE: usize = 64;

#[derive(Clone)]
struct Staged {
    load: InstId,
    /// The instructions in the loop that compute its address.
    slice: Vec<InstId>,
    /// The workgroup's size along the axes where the address varies, and 1 along the others.
    rows: [u32; 3],
    tile: Value,
}

fn tile(kernel: &mut Kernel, mut iterations: u32) -> Result<String, Declined> {
    let size = kernel.movable_size()?;
    kernel.split();
    let shared_loops = put_under_mask(kernel)?;
    let (divergence, written) = (kernel.analysis::<Divergence>(), written_roots(&kernel.main));
    let mut loops: Vec<(InstId, Vec<Staged>)> =
        shared_loops.into_iter().map(|id| (id, stageable(kernel, &divergence, &written, id, size))).collect();
    loops.retain(|found| !found.1.is_empty());
    let element =
        |kernel: &Kernel, staged: &Staged| kernel.module.type_of(&kernel.main, kernel.main[staged.load].results[0]);
    let all = || loops.iter().flat_map(|found| &found.1);
    let bytes = |iterations: u32| -> u64 {
        let row_bytes = |staged: &Staged| kernel.module.types.stride(element(kernel, staged)) * u64::from(iterations);
        all()
            .map(|staged| (row_bytes(staged) * u64::from(staged.rows.iter().product::<u32>())).next_multiple_of(16))
            .sum()
    };
    let count = all().count();
    if count == 0 {
        return Err(Declined::new("no loop that the whole workgroup runs reads the same data in several invocations"));
    }
    while bytes(iterations) > kernel.spare_workgroup_bytes() {
        iterations /= 2;
        if iterations < 2 {
            return Err(Declined::new("the tiles would not fit WebGPU's default limit on workgroup memory"));
        }
    }
    for staged in loops.iter_mut().flat_map(|found| &mut found.1) {
        let (element, len) = (element(kernel, staged), staged.rows.iter().product::<u32>() * iterations);
        let ty = kernel.module.types.array(element, len);
        let buffer = kernel.main.root(kernel.main[staged.load].args[0]).global().expect("it is a buffer");
        staged.tile = kernel.add_workgroup_variable(&format!("{}_tile", kernel.module[buffer].name), ty).into();
    }
    let loads =
        loops.iter().flat_map(|(id, all)| all.iter().map(|staged| (staged.load, (*id, staged.clone())))).collect();
    let mut tiler = Tiler { shape: Shape { size, iterations }, loops: loops.into_iter().collect(), loads };
    let Kernel { module, main, .. } = kernel;
    *main = build(module, main, &[main], Some(&mut tiler), |rw, ids, parts| _ = rw.inline(parts[0], ids));
    Ok(format!("{count} loads come from workgroup memory, filled {iterations} iterations at a time"))
}

/// Makes every invocation reach each loop that is the same for all, and returns those loops.
fn put_under_mask(kernel: &mut Kernel) -> Result<Vec<InstId>, Declined> {
    let types = &mut kernel.module.types;
    let members =
        vec![Member::new("votes", types.intern(TypeKind::Atomic(Scalar::U32))), Member::new("outcome", Type::U32)];
    let name = kernel.module.find_unused_name("Ballot");
    let ty = kernel.module.types.add_struct(name, members);
    let ballot = Some(kernel.add_workgroup_variable("ballot", ty));
    let plan = Plan { factors: Factors([1; 3]), axes: 0b111, lockstep: 0, ballot };
    let jammed = jam(&mut kernel.module, &kernel.main, plan, |out| {
        let argument = |which: Input| {
            let lanes = |axes: u8, value: Value| Lanes { axes, values: [value].into() };
            let varies = u8::from(matches!(which, Input::Global | Input::Local));
            match which {
                Input::Index => vec![lanes(0b111, out.function.params()[which as usize])],
                _ => (0..3).map(|axis| lanes(varies << axis, input(out, which, axis))).collect(),
            }
        };
        Input::ALL.map(argument).into()
    })?;
    kernel.main = jammed.function;
    Ok(jammed.shared_loops)
}

/// The loads of a loop that can be staged.
fn stageable(
    kernel: &Kernel,
    divergence: &Divergence,
    written: &FxHashSet<Value>,
    id: InstId,
    size: [u32; 3],
) -> Vec<Staged> {
    let (module, function, counted) = (&kernel.module, &kernel.main, &kernel.main[id]);
    let body = counted.regions[0];
    if counted.op != Op::For(Test::Lt)
        || module.as_word(counted.args[2]) != Some(1)
        || function.is_deeper(body, SEARCHED_LEVELS)
    {
        return Vec::new();
    }
    let counter = function[body].params[0];
    let mut inner: FxHashSet<Value> = function[body].params.iter().copied().collect();
    // For each value that the counter and outer values decide, how to compute it.
    let mut slices = FxHashMap::from_iter([(counter, Vec::new())]);
    let mut found = Vec::new();
    function.walk(body, &mut |id, inst| {
        inner.extend(inst.results.iter().chain(inst.regions.iter().flat_map(|&region| &function[region].params)));
        let mut slice: Vec<InstId> = Vec::new();
        for arg in inst.args.iter().filter(|arg| inner.contains(arg)) {
            let Some(steps) = slices.get(arg) else { return };
            slice.extend(steps);
        }
        slice.sort_unstable();
        slice.dedup();
        let (root, indices) = inst.args.first().map_or((counter, &[][..]), |&pointer| function.path(pointer));
        let buffer =
            root.global().filter(|&id| inst.op == Op::Load && module[id].binding.is_some() && !written.contains(&root));
        let is_parameter =
            buffer.is_some_and(|id| module[id].space == Space::Uniform) && indices.iter().all(|index| index.is_const());
        if (inst.op.is_pure() || is_parameter) && slice.len() < LONGEST_SLICE {
            slice.push(id);
            slices.insert(inst.results[0], slice);
        } else if buffer.is_some() && slice.iter().any(|&step| function[step].args.contains(&counter)) {
            let varies = divergence.of(inst.args[0]);
            let rows = std::array::from_fn(|axis| if varies.meets(Varies::local(axis)) { size[axis] } else { 1 });
            // Only the last step can be the pointer, which is made anew from clamped indices.
            slice.pop();
            found.extend((rows != size).then_some(Staged { load: id, slice, rows, tile: root }));
        }
    });
    found
}

#[derive(Clone, Copy)]
struct Shape {
    size: [u32; 3],
    iterations: u32,
}

impl Shape {
    /// This invocation's position along the axes where `extents` is more than 1.
    fn position(out: &mut Builder, extents: [u32; 3]) -> Value {
        let along = |axis: usize| if extents[axis] > 1 { input(out, Input::Local, axis) } else { out.module.u32(0) };
        let position = std::array::from_fn(along);
        flatten(out, position, extents)
    }

    /// Where this invocation's value for an iteration is kept. Neighbours along x get neighbouring slots.
    fn slot(self, out: &mut Builder, staged: &Staged, iteration: Value) -> Value {
        let row = Shape::position(out, staged.rows);
        let index = match staged.rows[0] {
            1 => scaled(out, row, self.iterations, iteration),
            _ => scaled(out, iteration, staged.rows.iter().product(), row),
        };
        binary(out, Op::Access, staged.tile, index)
    }

    /// Fetches this invocation's share of `count` iterations. `bind_counter` selects one of them.
    fn fetch(self, rw: &mut Rewriter, staged: &Staged, count: Value, bind_counter: &dyn Fn(&mut Rewriter, Value)) {
        let helpers: [u32; 3] = std::array::from_fn(|axis| self.size[axis] / staged.rows[axis]);
        let (source, total) = (rw.source().clone(), helpers.iter().product());
        let helper = Shape::position(rw, helpers);
        share_out(rw, self.iterations, (helper, total), |rw, iteration| {
            let exists = binary(rw, Op::Lt, iteration, count);
            when(rw, exists, |rw| {
                bind_counter(rw, iteration);
                rw.copy_insts(&staged.slice);
                // The original may have skipped this load, with its address out of range.
                let (mut pointer, indices) = source.path(source[staged.load].args[0]);
                for &index in indices {
                    let (index, whole) = (rw.lookup(index), rw.type_of(pointer).pointee().expect("it is a pointer").1);
                    let index = clamp_index(rw, index, whole, Some(pointer));
                    pointer = binary(rw, Op::Access, pointer, index);
                }
                let (value, slot) = (rw.emit(Op::Load, &[pointer], None), self.slot(rw, staged, iteration));
                rw.perform(Op::Store, &[slot, value]);
            });
        });
    }

    fn strip_mine(self, rw: &mut Rewriter, old: InstId, args: &[Value], all: &[Staged]) -> Values {
        let source = rw.source().clone();
        let (body, ty, zero) = (source[old].regions[0], rw.type_of(args[0]), rw.module.u32(0));
        let (distance, runs) = (binary(rw, Op::Sub, args[1], args[0]), binary(rw, Op::Lt, args[0], args[1]));
        let total = rw.emit(Op::Convert, &[distance], Some(Type::U32));
        let last = binary(rw, Op::Sub, total, 1);
        let last_tile = binary(rw, Op::Div, last, self.iterations);
        let tiles = binary(rw, Op::Add, last_tile, 1);
        let tiles = rw.emit(Op::Select, &[zero, tiles, runs], None);
        count_to(rw, "tile", tiles, &args[3..], |rw, outer, tile, carried| {
            let done = binary(rw, Op::Mul, tile, self.iterations);
            let left = binary(rw, Op::Sub, total, done);
            let count = binary(rw, Op::Min, left, self.iterations);
            let bind_counter = |rw: &mut Rewriter, iteration: Value| {
                let offset = binary(rw, Op::Add, done, iteration);
                let offset = rw.emit(Op::Convert, &[offset], Some(ty));
                let counter = binary(rw, Op::Add, args[0], offset);
                rw.bind(source[body].params[0], counter);
            };
            // Before the tiles are filled and not after they are read, since the loop may be left early.
            rw.perform(Op::WorkgroupBarrier, &[]);
            all.iter().for_each(|staged| self.fetch(rw, staged, count, &bind_counter));
            rw.perform(Op::WorkgroupBarrier, &[]);
            let next = count_to(rw, "step", count, carried, |rw, inner, iteration, carried| {
                rw.function[inner].unroll = source[old].unroll;
                bind_counter(rw, iteration);
                source.carried(old).iter().zip(carried).for_each(|(&old, &new)| rw.bind(old, new));
                rw.redirect(Op::Exit(old), Op::Exit(outer));
                rw.redirect(Op::Repeat(old), Op::Repeat(inner));
                rw.copy_region(body);
            });
            rw.perform(Op::Repeat(outer), &next);
        })
    }
}

struct Tiler {
    shape: Shape,
    loops: FxHashMap<InstId, Vec<Staged>>,
    /// Each staged load, with its loop.
    loads: FxHashMap<InstId, (InstId, Staged)>,
}

impl Hooks for Tiler {
    fn name(&self) -> &'static str {
        PASS.name
    }

    fn rewrite(&mut self, rw: &mut Rewriter, node: &mut Node) -> Rewrite {
        let (Some(old), shape) = (node.old, self.shape) else { return Rewrite::Keep };
        if let Some(all) = self.loops.get(&old).cloned() {
            return Rewrite::expand(move |rw, node| shape.strip_mine(rw, old, &node.args, &all));
        }
        let Some((counted, staged)) = self.loads.get(&old) else { return Rewrite::Keep };
        let source = rw.source().clone();
        let [counter, begin] =
            [source[source[*counted].regions[0]].params[0], source[*counted].args[0]].map(|old| rw.lookup(old));
        let offset = binary(rw, Op::Sub, counter, begin);
        let offset = rw.emit(Op::Convert, &[offset], Some(Type::U32));
        let iteration = binary(rw, Op::Rem, offset, shape.iterations);
        let slot = shape.slot(rw, staged, iteration);
        Rewrite::Value(rw.emit(Op::Load, &[slot], None))
    }
}
