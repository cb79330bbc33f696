//! Makes each invocation do the work of several, so that they can share loads and arithmetic.
//!
//! ```text
//! @workgroup_size(16, 16)               @workgroup_size(8, 16)
//! for k { s += a[y][k] * b[k][x] }  =>  for k { let t = a[y][k];  s0 += t * b[k][2x];  s1 += t * b[k][2x + 1] }
//! ```
//!
//! The workgroup shrinks, so that it covers what it did and the dispatch stays the same. Where it
//! cannot shrink enough, or with `merge`, neighbouring workgroups become one first. `jam` has the
//! argument for why lanes may run side by side. Linear in the output.

use num_integer::gcd;

use super::code::{Operand, Place, arguments, binary, count_to, flatten, input, scaled, select_by_count, unflatten};
use super::jam::{Argument, Factors, Lane, Lanes, Plan, jam};
use super::kernel::{
    Declined, Fallback, Input, Kernel, MOST_WORKGROUPS, build, contains, dimensions, each_kernel, first,
};
use super::registers::{alone, keep_own_elements, keep_running_results};
use super::reshape::{cooperation, regroup, require_independence};
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo = PassInfo::new(
    "coarsen",
    "Makes each invocation do the work of several, sharing their loads.",
    |options| {
        let request = Request {
            factors: ["x", "y", "z"].map(|axis| options.number(axis)),
            strided: options.word("lanes") == "strided",
            spacing: options.number("spacing"),
            merge: options.flag("merge"),
            jam: options.flag("jam"),
            lockstep: options.number("lockstep"),
        };
        each_kernel("kernels coarsened", move |kernel| coarsen(kernel, request))
    },
)
.options(&[
    OptionInfo::number("x", 1, (1, MOST_LANES), "How many invocations along x become one."),
    OptionInfo::number("y", 1, (1, MOST_LANES), "How many invocations along y become one."),
    OptionInfo::number("z", 1, (1, MOST_LANES), "How many invocations along z become one."),
    OptionInfo::word("lanes", &["adjacent", "strided"], "Whether they are neighbours, or spread over the workgroup."),
    OptionInfo::number(
        "spacing",
        0,
        (0, 1 << 24),
        "Puts the lanes along x this far apart in the whole dispatch: one in each row, where an id is a flat index.",
    ),
    OptionInfo::flag("merge", false, "Keep the workgroup size, and merge workgroups instead of shrinking them."),
    OptionInfo::flag("jam", true, "Run the lanes side by side; otherwise in a loop, which keeps the code small."),
    OptionInfo::number(
        "lockstep",
        1,
        (0, 16),
        "In a loop whose length differs between lanes, the iterations between tests; 0 runs it lane by lane.",
    ),
]);

/// The most lanes that run side by side, and the most in a loop.
const MOST_JAMMED: u32 = 256;
const MOST_LANES: u32 = 512;

/// Makes values of new variables.
const PROMOTE: &str = "combine(ssa,fold,copy-prop),dce";

#[derive(Clone, Copy)]
struct Request {
    factors: [u32; 3],
    strided: bool,
    spacing: u32,
    merge: bool,
    jam: bool,
    lockstep: u32,
}

fn barrier(function: &Function) -> Option<&Inst> {
    first(function, |inst| inst.op.effect() == Effect::Barrier)
}

fn coarsen(kernel: &mut Kernel, request: Request) -> Result<String, Declined> {
    let (old, factors) = (kernel.movable_size()?, request.factors);
    let (lanes, most) = (factors.iter().product::<u32>(), if request.jam { MOST_JAMMED } else { MOST_LANES });
    if !(2..=most).contains(&lanes) {
        return Err(Declined::new(format!("`x`, `y` and `z` must make from 2 to {most} lanes")));
    }
    if let Some(inst) = spinning_loop(&kernel.main) {
        return Err(Declined::new("this loop may be waiting for another invocation").at(inst.origin.span));
    }
    if let Some(inst) = barrier(&kernel.main).filter(|_| !request.jam) {
        return Err(Declined::new("lanes that run one after another cannot meet at a barrier").at(inst.origin.span));
    }
    let has_barrier = barrier(&kernel.main).is_some();
    kernel.split();
    if !has_barrier && keep_running_results(&mut kernel.module, &mut kernel.main) {
        kernel.run(PROMOTE);
    }
    let is_spaced = request.spacing > 0 && factors[0] > 1;
    if is_spaced {
        require_independence(kernel)?;
    }
    let shrink = |axis: usize| if request.merge { 1 } else { gcd(old[axis], factors[axis]) };
    let covered: [u32; 3] = std::array::from_fn(|axis| old[axis] * factors[axis] / shrink(axis));
    if is_spaced && covered[0].checked_mul(MOST_WORKGROUPS).is_none() {
        return Err(Declined::new("with so many lanes, the ids of a large dispatch would overflow"));
    }
    if covered != old {
        regroup(kernel, covered)?;
    }
    let new = std::array::from_fn(|axis| covered[axis] / factors[axis]);
    let (layout, cooperates) =
        (Layout { covered, request, is_whole: true }, cooperation(&kernel.module, &kernel.main).is_some());
    let Kernel { module, main, fallback, .. } = kernel;
    let last_block = is_spaced.then(|| layout.last_block(module, main));
    *main = if request.jam { layout.side_by_side(module, main)? } else { layout.in_a_loop(module, main) };
    if let Some(last_block) = last_block {
        *main = last_block.around(module, main);
    }
    // The header's launch hardly runs this part, but some devices pay for all code, so it is kept small.
    if let Some(general) = fallback.as_mut().map(|fallback| &mut fallback.general) {
        let layout = Layout { is_whole: false, ..layout };
        *general = match barrier(general) {
            Some(_) => layout.side_by_side(module, general)?,
            None => layout.in_a_loop(module, general),
        };
    }
    kernel.size = Some(new);
    if cooperates && new == [1; 3] {
        fallback.iter_mut().map(|fallback| &mut fallback.general).chain([main]).for_each(|part| alone(module, part));
    } else if cooperates {
        kernel.tidy();
        if keep_own_elements(kernel, new) {
            kernel.run(PROMOTE);
            kernel.run("elide-barriers");
        }
    }
    let merged = if covered == old { String::new() } else { format!(" that cover {}", dimensions(covered)) };
    Ok(format!(
        "each invocation does the work of {}, in workgroups of {}{merged}",
        dimensions(factors),
        dimensions(new)
    ))
}

/// A loop of unknown length that looks at an atomic. In one invocation, a lane could wait there for ever.
fn spinning_loop(function: &Function) -> Option<&Inst> {
    let uses = function.use_counts();
    let looks = |inst: &Inst| {
        inst.op.effect() == Effect::Atomic
            && inst.result().and_then(Value::local).is_some_and(|id| uses[id.index()] > 0)
    };
    first(function, |inst| {
        let mut found = false;
        if inst.op == Op::Loop
            && !function[inst.regions[0]].insts.iter().any(|&id| contains(function, id, Op::is_convergent))
        {
            function.walk(inst.regions[0], &mut |_, inner| found |= looks(inner));
        }
        found
    })
}

/// Which invocations of the original each lane stands for.
#[derive(Clone, Copy)]
struct Layout {
    /// The size of the workgroup that the original sees.
    covered: [u32; 3],
    request: Request,
    /// With `spacing`, the invocations form blocks of so many. This one is not in a last, short block.
    is_whole: bool,
}

impl Layout {
    /// The first new invocation of this one's block, and how many there are from it on, or 0 if that is unknown.
    fn block(&self, out: &mut Builder) -> (Value, Value) {
        let (global, count) = (input(out, Input::Global, 0), input(out, Input::Count, 0));
        let blocks = binary(out, Op::Div, global, self.request.spacing);
        let first = binary(out, Op::Mul, blocks, self.request.spacing);
        let total = binary(out, Op::Mul, count, self.covered[0] / self.request.factors[0]);
        let left = binary(out, Op::Sub, total, first);
        (first, select_by_count(out, count, left, count))
    }

    /// Lanes share loads only if their spacing is constant, which in a short block it cannot be.
    fn last_block(&self, module: &mut Module, old: &Function) -> Fallback {
        let mut test = build(module, old, &[], None, |rw, _, _| {
            let left = self.block(rw).1;
            let is_whole = binary(rw, Op::Ge, left, self.request.spacing);
            rw.perform(Op::Return, &[is_whole]);
        });
        test.head.result = Some(Type::BOOL);
        Fallback { test, general: Layout { is_whole: false, ..*self }.in_a_loop(module, old) }
    }

    fn place(&self, out: &mut Builder, axis: usize, lane: impl Operand + Copy) -> Place {
        let (factor, side) = (self.request.factors[axis], self.covered[axis]);
        let [mut global, mut local, mut group, count] =
            [Input::Global, Input::Local, Input::Group, Input::Count].map(|which| input(out, which, axis));
        if factor > 1 && axis == 0 && self.request.spacing > 0 {
            let (mut first, left) = self.block(out);
            let mut within = binary(out, Op::Rem, global, self.request.spacing);
            let mut spacing = out.module.u32(self.request.spacing);
            if !self.is_whole {
                // Where the count is unknown, each invocation is a block of its own.
                let (shortened, [zero, one]) =
                    (binary(out, Op::Min, left, spacing), [0, 1].map(|word| out.module.u32(word)));
                first = select_by_count(out, count, first, global);
                within = select_by_count(out, count, within, zero);
                spacing = select_by_count(out, count, shortened, one);
            }
            let offset = binary(out, Op::Mul, lane, spacing);
            let start = scaled(out, first, factor, within);
            global = binary(out, Op::Add, start, offset);
            (local, group) = (binary(out, Op::Rem, global, side), binary(out, Op::Div, global, side));
        } else if factor > 1 && self.request.strided {
            let (first, offset) = (scaled(out, group, side, local), binary(out, Op::Mul, lane, side / factor));
            (global, local) = (binary(out, Op::Add, first, offset), binary(out, Op::Add, local, offset));
        } else if factor > 1 {
            (global, local) = (scaled(out, global, factor, lane), scaled(out, local, factor, lane));
        }
        Place { global, local, group, count }
    }

    fn in_a_loop(&self, module: &mut Module, old: &Function) -> Function {
        let factors = self.request.factors;
        build(module, old, &[old], None, |rw, _, parts| {
            count_to(rw, "lane", factors.iter().product::<u32>(), &[], |rw, lanes, index, _| {
                rw.function[lanes].unroll = UnrollHint::Never;
                let lane = unflatten(rw, index, factors);
                let places = std::array::from_fn(|axis| self.place(rw, axis, lane[axis]));
                let args = arguments(rw, places, self.covered);
                rw.inline(parts[0], &args);
                rw.perform(Op::Repeat(lanes), &[]);
            });
        })
    }

    fn side_by_side(&self, module: &mut Module, old: &Function) -> Result<Function, Declined> {
        let factors = Factors(self.request.factors);
        let axes = (0..3).filter(|&axis| factors.0[axis] > 1).fold(0, |axes, axis| axes | 1 << axis);
        let jammed = jam(module, old, Plan { factors, axes, lockstep: self.request.lockstep, ballot: None }, |out| {
            let places: [Vec<Place>; 3] =
                std::array::from_fn(|axis| (0..factors.0[axis]).map(|lane| self.place(out, axis, lane)).collect());
            let at = |lane: Lane, axis: usize| places[axis][lane[axis] as usize];
            let vector = |varying: u8, part: fn(Place) -> Value| -> Argument {
                let component =
                    |axis: usize| -> Lanes { factors.each(varying & 1 << axis, |lane| part(at(lane, axis))) };
                (0..3).map(component).collect()
            };
            let index =
                factors.each(axes, |lane| flatten(out, [0, 1, 2].map(|axis| at(lane, axis).local), self.covered));
            let (global, local) = (vector(axes, |at| at.global), vector(axes, |at| at.local));
            vec![
                global,
                local,
                vec![index],
                vector(axes & u8::from(self.request.spacing > 0), |at| at.group),
                vector(0, |at| at.count),
            ]
        });
        jammed.map(|jammed| jammed.function)
    }
}
