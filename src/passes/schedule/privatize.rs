//! Collects atomic updates near at hand, and passes them on once.
//!
//! ```text
//! atomicAdd(&counts[i], 1u)      =>      atomicAdd(&local[i], 1u);  …  barrier;  atomicAdd(&counts[j], local[j])
//! ```
//!
//! Where every operation on some atomics is an update of one kind whose result is unused, nothing in
//! the dispatch can see their order or their grouping, and integer updates of one kind commute.
//! Slots that still hold the neutral value are not passed on, so no new element is touched. Elements
//! past the end of the table are updated directly. Linear.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::code::{binary, pointer_to, share_out, when};
use super::kernel::{Declined, Input, Kernel, build, each_kernel};
use crate::Span;
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo = PassInfo::new(
    "privatize-atomics",
    "Accumulates atomic updates in each workgroup or invocation, and passes them on once.",
    |options| {
        let (shared, slots) = (options.word("scope") == "workgroup", options.number("slots"));
        each_kernel("atomics privatized", move |kernel| privatize(kernel, shared, slots))
    },
)
.options(&[
    OptionInfo::word("scope", &["workgroup", "invocation"], "What has its own copy of the atomics."),
    OptionInfo::number("slots", 1024, (1, 4096), "The most elements of an array that are copied."),
]);

/// The length to assume for an array that the header does not describe.
const USUAL_LEN: u32 = 256;

/// WebGPU guarantees 8 KiB for a function's variables, which the kernel's own must share.
const MOST_PRIVATE_SLOTS: u32 = 256;

/// A global, and the path to one atomic in it or to an array of them.
type Place = (GlobalId, Vec<u32>);

/// The atomics at one place, and the copy that stands in for them.
#[derive(Clone)]
struct Table {
    /// The update that passes a slot on.
    update: Op,
    ty: Type,
    /// For an array, how many of its elements are copied.
    slots: Option<u32>,
    copy: Value,
}

impl Table {
    fn neutral(&self) -> u32 {
        match (self.update, self.ty) {
            (Op::AtomicMin, Type::I32) => i32::MAX as u32,
            (Op::AtomicMax, Type::I32) => i32::MIN as u32,
            (Op::AtomicMin | Op::AtomicAnd, _) => u32::MAX,
            _ => 0,
        }
    }
}

/// What an update does to a plain integer.
fn plain(update: Op) -> Option<Op> {
    Some(match update {
        Op::AtomicAdd => Op::Add,
        Op::AtomicSub => Op::Sub,
        Op::AtomicMin => Op::Min,
        Op::AtomicMax => Op::Max,
        Op::AtomicAnd => Op::And,
        Op::AtomicOr => Op::Or,
        Op::AtomicXor => Op::Xor,
        _ => return None,
    })
}

/// The members that lead to a storage atomic or to the first array on its way, and the indices from there.
fn place_of<'f>(module: &Module, function: &'f Function, pointer: Value) -> Option<(Place, &'f [Value])> {
    let (root, indices) = function.path(pointer);
    let global = root.global().filter(|&id| module[id].space == Space::Storage)?;
    let (mut members, mut ty) = (Vec::new(), module[global].ty);
    while module.types.as_struct(ty).is_some() {
        members.push(module.as_word(indices[members.len()])?);
        ty = module.types.part(ty, members[members.len() - 1])?;
    }
    let rest = &indices[members.len()..];
    Some(((global, members), rest))
}

/// What a kernel does to the atomics at one place.
struct Uses {
    update: Op,
    ty: Type,
    /// One past the greatest index, if they are all constant.
    reach: Option<u32>,
    is_array: bool,
    obstacle: Option<(&'static str, Span)>,
}

fn survey(module: &Module, function: &Function) -> IndexMap<Place, Uses, FxBuildHasher> {
    let (counts, mut all) = (function.use_counts(), IndexMap::default());
    function.walk(Function::BODY, &mut |_, inst| {
        let is_atomic = inst.op.effect() == Effect::Atomic;
        let Some((place, indices)) = is_atomic.then(|| place_of(module, function, inst.args[0])).flatten() else {
            return;
        };
        let update = if inst.op == Op::AtomicSub { Op::AtomicAdd } else { inst.op };
        let ty = module.type_of(function, inst.args[inst.args.len() - 1]);
        let uses = all.entry(place).or_insert(Uses { update, ty, reach: Some(1), is_array: false, obstacle: None });
        let is_read = inst.result().and_then(Value::local).is_some_and(|result| counts[result.index()] > 0);
        let obstacle = match () {
            () if is_read || inst.op == Op::AtomicLoad => Some("is read here, so the order of its updates shows"),
            () if plain(update).is_none() || update != uses.update => Some("has operations that do not commute"),
            () if indices.len() > 1 => Some("is more than a plain array of atomics"),
            () => None,
        };
        uses.obstacle = uses.obstacle.or(obstacle.map(|why| (why, inst.origin.span)));
        if let Some(&index) = indices.first() {
            uses.is_array = true;
            uses.reach = uses.reach.zip(module.as_word(index)).map(|(reach, index)| reach.max(index.saturating_add(1)));
        }
    });
    all
}

fn privatize(kernel: &mut Kernel, shared: bool, most_slots: u32) -> Result<String, Declined> {
    let invocations = match kernel.size {
        Some(size) => size.iter().product(),
        None if shared => return Err(Declined::new("an override decides its workgroup size")),
        None => 1,
    };
    kernel.split();
    let (tuned, mut tables, mut names) = (kernel.tuned().ok(), IndexMap::default(), Vec::new());
    let mut room = if shared { kernel.spare_workgroup_bytes() as u32 / 16 * 4 } else { MOST_PRIVATE_SLOTS };
    let mut declined = Declined::new("it updates no atomic in a storage buffer");
    for ((global, members), uses) in survey(&kernel.module, &kernel.main) {
        let module = &mut kernel.module;
        let name = module[global].name.clone();
        let array = members.iter().try_fold(module[global].ty, |ty, &member| module.types.part(ty, member));
        let len = uses.reach.or_else(|| module.types.len(array?)).or_else(|| tuned.as_ref()?.len(&module[global]));
        let slots = len.unwrap_or(USUAL_LEN).min(most_slots);
        if let Some((why, span)) =
            uses.obstacle.or((slots > room).then_some(("has no room for a copy", Span::default())))
        {
            declined = Declined::new(format!("`{name}` {why}")).at(span);
            continue;
        }
        room = room.saturating_sub(slots.next_multiple_of(4));
        let mut copy = global.into();
        if let Some(scalar) = uses.ty.component().filter(|_| shared) {
            let atomic = module.types.intern(TypeKind::Atomic(scalar));
            let ty = if uses.is_array { module.types.array(atomic, slots) } else { atomic };
            copy = kernel.add_workgroup_variable(&format!("local_{name}"), ty).into();
        }
        tables.insert(
            (global, members),
            Table { update: uses.update, ty: uses.ty, slots: uses.is_array.then_some(slots), copy },
        );
        names.push(format!("`{name}`"));
    }
    if tables.is_empty() {
        return Err(declined);
    }
    let copies = Copies { tables: Rc::new(RefCell::new(tables)), sharers: shared.then_some(invocations) };
    let Kernel { module, main, .. } = kernel;
    *main = build(module, main, &[main], Some(&mut copies.clone()), |rw, ids, parts| {
        copies.set_up(rw);
        rw.inline(parts[0], ids);
        copies.pass_on(rw);
    });
    names.dedup();
    Ok(format!(
        "updates of {} are collected in each {}",
        names.join(", "),
        if shared { "workgroup" } else { "invocation" }
    ))
}

/// Emits the code around the kernel and, as a hook, sends the kernel's own updates to the copies.
#[derive(Clone)]
struct Copies {
    tables: Rc<RefCell<IndexMap<Place, Table, FxBuildHasher>>>,
    /// How many invocations share the copies, if they are in workgroup memory.
    sharers: Option<u32>,
}

fn element(out: &mut Builder, array: Value, index: Option<Value>) -> Value {
    index.map_or(array, |index| binary(out, Op::Access, array, index))
}

impl Copies {
    /// Visits each slot of a table once, sharing the work among its owners.
    fn each_slot(&self, rw: &mut Rewriter, table: &Table, visit: impl Fn(&mut Rewriter, Option<Value>)) {
        let (slots, sharers) = (table.slots.unwrap_or(1), self.sharers.unwrap_or(1));
        let first = if sharers > 1 { rw.function.params()[Input::Index as usize] } else { rw.module.u32(0) };
        share_out(rw, slots, (first, sharers), |rw, slot| visit(rw, table.slots.map(|_| slot)));
    }

    fn set_up(&self, rw: &mut Rewriter) {
        let mut tables = self.tables.take();
        for ((global, _), table) in &mut tables {
            let neutral = rw.module.splat(table.ty, table.neutral());
            if self.sharers.is_none() {
                let ty = table.slots.map_or(table.ty, |slots| rw.module.types.array(table.ty, slots));
                let (first, name) = (rw.module.splat(ty, table.neutral()), format!("own_{}", rw.module[*global].name));
                let name = rw.module.intern_name(&name);
                table.copy = rw.emit(Op::Var, &[first], None);
                rw.function.hint_name(table.copy, Some(name));
            } else if table.neutral() != 0 {
                self.each_slot(rw, table, |rw, slot| {
                    let slot = element(rw, table.copy, slot);
                    rw.perform(Op::AtomicStore, &[slot, neutral]);
                });
                rw.perform(Op::WorkgroupBarrier, &[]);
            }
        }
        self.tables.replace(tables);
    }

    fn pass_on(&self, rw: &mut Rewriter) {
        if self.sharers.is_some() {
            rw.perform(Op::WorkgroupBarrier, &[]);
        }
        if rw.is_terminated() {
            return;
        }
        for ((global, members), table) in &self.tables.take() {
            self.each_slot(rw, table, |rw, slot| {
                let (copy, neutral) = (element(rw, table.copy, slot), rw.module.splat(table.ty, table.neutral()));
                let total = rw.emit(if self.sharers.is_some() { Op::AtomicLoad } else { Op::Load }, &[copy], None);
                let was_updated = binary(rw, Op::Ne, total, neutral);
                when(rw, was_updated, |rw| {
                    let whole = pointer_to(rw, *global, members);
                    let target = element(rw, whole, slot);
                    rw.perform(table.update, &[target, total]);
                });
            });
        }
    }
}

impl Hooks for Copies {
    fn name(&self) -> &'static str {
        PASS.name
    }

    fn rewrite(&mut self, rw: &mut Rewriter, node: &mut Node) -> Rewrite {
        let found = || {
            let (plain, _) = plain(node.op).zip(node.old)?;
            let (place, indices) = place_of(rw.module, &rw.function, node.args[0])?;
            Some((plain, self.tables.borrow().get(&place)?.clone(), indices.first().copied()))
        };
        let (Some((plain, table, index)), is_shared) = (found(), self.sharers.is_some()) else { return Rewrite::Keep };
        Rewrite::expand(move |rw, node| {
            let slot = index.map(|index| rw.emit(Op::Convert, &[index], Some(Type::U32)));
            let is_copied = match slot.zip(table.slots) {
                Some((slot, slots)) => binary(rw, Op::Lt, slot, slots),
                None => rw.module.bool(true),
            };
            rw.branch(is_copied, [], |rw, is_copied| {
                let target = if is_copied { element(rw, table.copy, slot) } else { node.args[0] };
                if is_shared || !is_copied {
                    rw.perform(node.op, &[target, node.args[1]]);
                } else {
                    let before = rw.emit(Op::Load, &[target], None);
                    let after = binary(rw, plain, before, node.args[1]);
                    rw.perform(Op::Store, &[target, after]);
                }
                Values::new()
            });
            [rw.module.zero(table.ty)][..].into()
        })
    }
}
