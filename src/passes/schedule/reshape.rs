//! Runs the same invocations in workgroups of another size or shape.
//!
//! ```text
//! @workgroup_size(8, 8)      =>      @workgroup_size(32, 8): one workgroup in four does the work
//! ```
//!
//! The kernel is given the ids that it had. A workgroup of as many invocations only deals them out
//! differently, which no kernel without subgroups can tell. A workgroup that covers other invocations
//! needs a kernel in which they never cooperate. With the same dispatch it must be a multiple of the
//! old one, and surplus workgroups return; under `--fixed-launch` the header gets a new dispatch. Linear.

use super::code::{Place, arguments, binary, input, scaled, select_by_count, unflatten, when};
use super::kernel::{Declined, Input, Kernel, MOST_WORKGROUPS, build, dimensions, each_kernel, first};
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo = PassInfo::new(
    "reshape-workgroup",
    "Runs the same invocations in workgroups of another size or shape.",
    |options| {
        let (sides, transpose) = (["x", "y", "z"].map(|axis| options.number(axis)), options.flag("transpose"));
        each_kernel("workgroups reshaped", move |kernel| reshape(kernel, sides, transpose))
    },
)
.options(&[
    OptionInfo::number("x", 0, (0, 256), "The new size along x; 0 keeps it."),
    OptionInfo::number("y", 0, (0, 256), "The new size along y; 0 keeps it."),
    OptionInfo::number("z", 0, (0, 64), "The new size along z; 0 keeps it."),
    OptionInfo::flag("transpose", false, "Make neighbouring invocations step along y, not x."),
]);

fn reshape(kernel: &mut Kernel, sides: [u32; 3], transpose: bool) -> Result<String, Declined> {
    let old = kernel.movable_size()?;
    let new = std::array::from_fn(|axis| if sides[axis] == 0 { old[axis] } else { sides[axis] });
    let transpose = transpose && new[0] > 1 && new[1] > 1;
    if new == old && !transpose {
        return Err(Declined::new(format!("its workgroup is {} already", dimensions(old))));
    }
    kernel.split();
    if new != old {
        let is_as_large = new.iter().product::<u32>() == old.iter().product::<u32>();
        regroup(kernel, new).or_else(|why| is_as_large.then(|| deal(kernel, old, new, false)).ok_or(why))?;
    }
    if transpose {
        deal(kernel, new, new, true);
    }
    let order = if transpose { ", with neighbours along y" } else { "" };
    Ok(format!("workgroups of {} are now {}{order}", dimensions(old), dimensions(new)))
}

/// Gives every part of the kernel the ids that `place` works out. Where that also returns tests,
/// invocations for which one holds have nothing to do.
fn remap(kernel: &mut Kernel, old: [u32; 3], new: [u32; 3], place: impl Fn(&mut Builder) -> ([Place; 3], Vec<Value>)) {
    let Kernel { module, main, fallback, .. } = kernel;
    let others = fallback.iter_mut().flat_map(|fallback| [&mut fallback.test, &mut fallback.general]);
    for function in others.chain([main]) {
        *function = build(module, function, &[function], None, |rw, _, parts| {
            let (places, surplus) = place(rw);
            for test in surplus.into_iter().filter(|_| function.head.result.is_none()) {
                when(rw, test, |rw| rw.perform(Op::Return, &[]));
            }
            let args = arguments(rw, places, old);
            let result = rw.inline(parts[0], &args);
            rw.perform(Op::Return, &result);
        });
    }
    kernel.size = Some(new);
}

/// Deals the invocations of each workgroup out again, to a `new` shape that has as many.
fn deal(kernel: &mut Kernel, old: [u32; 3], new: [u32; 3], transpose: bool) {
    remap(kernel, old, new, |out| {
        let mut order = old;
        order.swap(0, usize::from(transpose));
        let mut local = unflatten(out, out.function.params()[Input::Index as usize], order);
        local.swap(0, usize::from(transpose));
        let place = |axis: usize| {
            let (local, group) = (local[axis], input(out, Input::Group, axis));
            Place { global: scaled(out, group, old[axis], local), local, group, count: input(out, Input::Count, axis) }
        };
        (std::array::from_fn(place), Vec::new())
    });
}

/// The first instruction through which the invocations of a workgroup cooperate.
pub fn cooperation<'f>(module: &Module, function: &'f Function) -> Option<&'f Inst> {
    let is_workgroup = |arg: &Value| arg.global().is_some_and(|id| module[id].space == Space::Workgroup);
    first(function, |inst| inst.op.effect() == Effect::Barrier || inst.args.iter().any(is_workgroup))
}

/// Declines a kernel whose invocations must stay in their workgroup.
pub fn require_independence(kernel: &Kernel) -> Result<(), Declined> {
    let mut parts = std::iter::once(&kernel.main).chain(kernel.fallback.as_ref().map(|fallback| &fallback.general));
    let why = "a workgroup's invocations cooperate here, so they must stay together";
    let found = parts.find_map(|part| cooperation(&kernel.module, part));
    found.map_or(Ok(()), |inst| Err(Declined::new(why).at(inst.origin.span)))
}

/// Divides the same global ids into workgroups of size `new`.
pub fn regroup(kernel: &mut Kernel, new: [u32; 3]) -> Result<(), Declined> {
    let old = kernel.movable_size()?;
    require_independence(kernel)?;
    let tuned = kernel.tuned().ok().filter(|_| kernel.settings.fixed_launch);
    let fixed = tuned.as_ref().and_then(|tuned| Some((tuned, tuned.workgroups()?)));
    if let Some((tuned, counts)) = fixed {
        let needed = |axis: usize| (u64::from(counts[axis]) * u64::from(old[axis])).div_ceil(new[axis].into());
        if (0..3).any(|axis| needed(axis).max(counts[axis].into()) > MOST_WORKGROUPS.into()) {
            return Err(Declined::new(format!("it would need more than {MOST_WORKGROUPS} workgroups along an axis")));
        }
        tuned.set_workgroups(&mut kernel.module, std::array::from_fn(|axis| needed(axis) as u32));
    } else if (0..3).any(|axis| !new[axis].is_multiple_of(old[axis])) {
        let (old, new) = (dimensions(old), dimensions(new));
        return Err(Declined::new(format!(
            "workgroups of {new} need another dispatch than {old}: see `--fixed-launch`"
        )));
    }
    remap(kernel, old, new, |out| {
        let (mut idle_groups, mut idle_invocations) = (Vec::new(), Vec::new());
        let places = std::array::from_fn(|axis| {
            let [mut global, mut local, mut group, mut count] =
                [Input::Global, Input::Local, Input::Group, Input::Count].map(|which| input(out, which, axis));
            let mut end_group = count;
            if let Some((_, counts)) = fixed {
                count = out.module.u32(counts[axis]);
                end_group = count;
            } else if new[axis] != old[axis] {
                // Where the count is unknown, each workgroup does only the work of the one with its own id.
                let (merged_first, next_group) =
                    (binary(out, Op::Mul, group, new[axis] / old[axis]), binary(out, Op::Add, group, 1));
                let first = select_by_count(out, count, merged_first, group);
                end_group = select_by_count(out, count, count, next_group);
                let surplus = binary(out, Op::Mul, group, new[axis] - old[axis]);
                let shift = select_by_count(out, count, 0, surplus);
                global = binary(out, Op::Sub, global, shift);
                idle_groups.push(binary(out, Op::Ge, first, end_group));
            }
            if new[axis] != old[axis] {
                (local, group) = (binary(out, Op::Rem, global, old[axis]), binary(out, Op::Div, global, old[axis]));
                let end = binary(out, Op::Mul, end_group, old[axis]);
                idle_invocations.push(binary(out, Op::Ge, global, end));
            }
            Place { global, local, group, count }
        });
        let any = |tests: Vec<Value>| tests.into_iter().reduce(|any, next| binary(out, Op::Or, any, next));
        (places, [idle_groups, idle_invocations].into_iter().filter_map(any).collect())
    });
    Ok(())
}
