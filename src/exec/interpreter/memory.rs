//! Loads, stores and atomics.

use half::f16;

use super::FaultKind;
use super::code::*;
use super::machine::{Machine, combine, copy_lanes, extent};
use super::races::{Conflict, Touch};
use crate::Span;
use crate::ir::{Op, Scalar};
use crate::launch::Contents;

fn bytes<'m>(code: &Code, memory: usize, contents: &'m mut Contents, workgroup: &'m mut [Vec<u8>]) -> &'m mut [u8] {
    match code.memories[memory].home {
        Home::Resource(position) => &mut contents[position],
        Home::Workgroup(..) => &mut workgroup[memory],
    }
}

/// Zero for an offset that is out of bounds.
#[inline(always)]
fn read(bytes: &[u8], offset: u32, is_half: bool) -> u32 {
    match bytes.get(offset as usize..) {
        Some(&[a, b, ..]) if is_half => f16::from_le_bytes([a, b]).to_f32().to_bits(),
        Some(&[a, b, c, d, ..]) => u32::from_le_bytes([a, b, c, d]),
        _ => 0,
    }
}

#[inline(always)]
fn write(bytes: &mut [u8], offset: u32, is_half: bool, word: u32) {
    match bytes.get_mut(offset as usize..) {
        Some([a, b, ..]) if is_half => [*a, *b] = f16::from_f32(f32::from_bits(word)).to_le_bytes(),
        Some([a, b, c, d, ..]) => [*a, *b, *c, *d] = word.to_le_bytes(),
        _ => {}
    }
}

impl Machine<'_> {
    /// Sets `offsets` for the active lanes, and says whether any lane near them is out of bounds.
    pub fn locate(&mut self, offset: &Offset) -> bool {
        let extent = extent(&self.active);
        let (offsets, mut strays) = (&mut self.offsets[extent.clone()], 0);
        offsets.fill(offset.base);
        for term in &offset.terms {
            for (offset, &index) in offsets.iter_mut().zip(&self.rows[term.index as usize][extent.clone()]) {
                let nowhere = u32::from((index >= term.len) | (*offset == NOWHERE)).wrapping_neg();
                *offset = offset.wrapping_add(index.wrapping_mul(term.stride)) | nowhere;
                strays |= nowhere;
            }
        }
        strays != 0
    }

    /// Locates an access, and reports it if it is out of bounds.
    fn aim(&mut self, memory: Option<usize>, access: &Access, verb: &str, may_be_speculated: bool) {
        if !self.locate(&access.offset) {
            return;
        }
        let Some(&lane) = self.active.iter().find(|&&lane| self.offsets[lane as usize] == NOWHERE) else { return };
        if let Some(resource) = memory.and_then(|memory| self.get_resource_index(memory)) {
            self.record_required_len(resource, access);
        }
        let fault = self.report(FaultKind::Bounds, [access.span; 2], &|machine| {
            let mut indices =
                access.offset.terms.iter().map(|term| (term, machine.rows[term.index as usize][lane as usize]));
            let element = match indices.find(|&(term, index)| index >= term.len) {
                Some((term, index)) if term.len != NOWHERE => {
                    let index = if term.signed { i64::from(index as i32) } else { index.into() };
                    format!("index {index}, where the length is {}", term.len)
                }
                _ => "through a pointer whose index was out of range".into(),
            };
            let name = if access.name.contains(' ') { access.name.clone() } else { format!("`{}`", access.name) };
            let who = machine.invocation(machine.serial(lane));
            (format!("out-of-bounds access to {name}"), vec![(access.span, format!("{who} {verb} {element}"))])
        });
        fault.into_iter().for_each(|fault| fault.may_be_speculated = may_be_speculated);
    }

    pub fn get_resource_index(&self, memory: usize) -> Option<usize> {
        if let Home::Resource(index) = self.code.memories[memory].home { Some(index) } else { None }
    }

    fn record_required_len(&mut self, resource: usize, access: &Access) {
        let required_len = &mut self.trace.resources[resource].required_len;
        for term in access.offset.terms.iter().filter(|term| term.is_runtime_sized) {
            let indices = self.active.iter().map(|&lane| self.rows[term.index as usize][lane as usize]);
            let max_index = indices.filter(|&index| index >= term.len).max();
            *required_len = max_index.map_or(0, |index| u64::from(index) + 1).max(*required_len);
        }
    }

    /// Records that the active lanes store at these distances from their offsets, if `memory` is a resource.
    fn record_stores(&mut self, memory: usize, distances: impl Iterator<Item = u32>) {
        let Some(resource) = self.get_resource_index(memory) else { return };
        let in_bounds = self.active.iter().map(|&lane| lane as usize).filter(|&lane| self.offsets[lane] != NOWHERE);
        in_bounds.clone().for_each(|lane| self.has_stored[lane] = true);
        let stored = &mut self.trace.resources[resource].stored_offsets;
        if !stored.is_empty() {
            for distance in distances {
                in_bounds.clone().for_each(|lane| stored.insert((self.offsets[lane] + distance) as usize));
            }
        }
    }

    /// Moves `offsets` into the copy of `memory` that each lane's workgroup has.
    fn enter_workgroup(&mut self, memory: usize) {
        if let Home::Workgroup(_, size) = self.code.memories[memory].home
            && self.width > self.code.group_lanes as usize
        {
            let extent = extent(&self.active);
            for (offset, slot) in self.offsets[extent.clone()].iter_mut().zip(&self.slots[extent]) {
                *offset = offset.saturating_add(slot * size);
            }
        }
    }

    /// Tells the race checker that the active lanes touch these distances from their offsets.
    fn watch(&mut self, memory: usize, touch: Touch, distances: impl Iterator<Item = u32>) {
        for distance in distances {
            if let Some(conflict) = self.races.touch(memory, touch, &self.active, &self.offsets, distance) {
                let element = match &self.code.memories[memory].home {
                    Home::Resource(position) => self.launch.resources[*position].layout.path(conflict.offset.into()),
                    Home::Workgroup(layout, size) => layout.path((conflict.offset % size).into()),
                };
                self.report_race(memory, &element, &conflict);
            }
        }
    }

    pub fn report_race(&mut self, memory: usize, element: &str, conflict: &Conflict) {
        let places: [Span; 2] = conflict.touches.map(|(_, touch)| touch.span);
        self.report(FaultKind::Race, places, &|machine| {
            let events = conflict.touches.iter().map(|(serial, touch)| {
                (touch.span, format!("{} {}", machine.invocation((*serial).into()), touch.verb()))
            });
            (format!("data race on `{}{element}`", machine.code.memories[memory].name), events.collect())
        });
    }

    pub fn pick(&mut self, from: &[u32], is_constant: bool, access: &Access) {
        self.aim(None, access, "reads", true);
        for &(row, distance, _) in &access.scalars {
            for lane in self.active.iter().map(|&lane| lane as usize) {
                let found = from.get(self.offsets[lane].saturating_add(distance) as usize);
                let word = found.map_or(0, |&found| if is_constant { found } else { self.rows[found as usize][lane] });
                self.rows[row as usize][lane] = word;
            }
        }
    }

    pub fn clear(&mut self, access: &Access, scalars: u32) {
        self.store_private(access, (0..scalars).map(|distance| (ZERO, distance)));
    }

    fn store_private(&mut self, access: &Access, scalars: impl Iterator<Item = (Row, u32)>) {
        let (is_fixed, width) = (access.offset.terms.is_empty(), self.width);
        if !is_fixed {
            self.aim(None, access, "writes", false);
        }
        for (row, distance) in scalars {
            let row = &self.rows[row as usize];
            if is_fixed {
                copy_lanes(&mut self.private[(access.offset.base + distance) as usize * width..], row, &self.active);
                continue;
            }
            for lane in self.active.iter().map(|&lane| lane as usize).filter(|&lane| self.offsets[lane] != NOWHERE) {
                self.private[(self.offsets[lane] + distance) as usize * width + lane] = row[lane];
            }
        }
    }

    fn load_private(&mut self, access: &Access) {
        let (is_fixed, width, extent) = (access.offset.terms.is_empty(), self.width, extent(&self.active));
        if !is_fixed {
            self.aim(None, access, "reads", false);
        }
        for &(row, distance, _) in &access.scalars {
            let row = &mut self.rows[row as usize];
            if is_fixed {
                let start = (access.offset.base + distance) as usize * width;
                row[extent.clone()].copy_from_slice(&self.private[start..][extent.clone()]);
                continue;
            }
            for lane in self.active.iter().map(|&lane| lane as usize) {
                let offset = self.offsets[lane];
                row[lane] =
                    if offset == NOWHERE { 0 } else { self.private[(offset + distance) as usize * width + lane] };
            }
        }
    }

    pub fn load(&mut self, root: Root, access: &Access) {
        let Root::Shared(memory) = root else { return self.load_private(access) };
        let is_watched = self.races.watches(memory);
        let is_uniform = access.offset.terms.is_empty() && matches!(self.code.memories[memory].home, Home::Resource(_));
        if is_watched || !is_uniform {
            self.aim(Some(memory), access, "reads", false);
            self.enter_workgroup(memory);
        }
        if is_watched {
            self.watch(memory, Touch::read(access.span), access.scalars.iter().map(|scalar| scalar.1));
        }
        let bytes = bytes(self.code, memory, self.contents, &mut self.workgroup);
        let extent = extent(&self.active);
        for &(row, distance, is_half) in &access.scalars {
            let (row, bytes) = (&mut self.rows[row as usize], &bytes[distance as usize..]);
            if is_uniform {
                row[extent.clone()].fill(read(bytes, access.offset.base, is_half));
            } else if !is_half && self.active.len() * 2 > extent.len() {
                // Reading for a few idle lanes too is quicker than telling them apart.
                let lanes = row[extent.clone()].iter_mut().zip(&self.offsets[extent.clone()]);
                lanes.for_each(|(word, &offset)| *word = read(bytes, offset, false));
            } else {
                self.active
                    .iter()
                    .for_each(|&lane| row[lane as usize] = read(bytes, self.offsets[lane as usize], is_half));
            }
        }
    }

    pub fn store(&mut self, root: Root, access: &Access) {
        let Root::Shared(memory) = root else {
            return self.store_private(access, access.scalars.iter().map(|scalar| (scalar.0, scalar.1)));
        };
        if let Some((vector, size)) = access.vector.as_ref().filter(|_| self.races.watches(memory)) {
            self.locate(vector);
            self.enter_workgroup(memory);
            let component = if access.scalars[0].2 { 2 } else { 4 };
            self.watch(memory, Touch::write_component(access.span), (0..*size).step_by(component));
        }
        self.aim(Some(memory), access, "writes", false);
        self.enter_workgroup(memory);
        if self.races.watches(memory) && access.vector.is_none() {
            self.watch(memory, Touch::write(access.span), access.scalars.iter().map(|scalar| scalar.1));
        }
        self.record_stores(memory, access.scalars.iter().map(|scalar| scalar.1));
        let bytes = bytes(self.code, memory, self.contents, &mut self.workgroup);
        for &(row, distance, is_half) in &access.scalars {
            let (row, bytes) = (&self.rows[row as usize], &mut bytes[distance as usize..]);
            self.active.iter().for_each(|&lane| write(bytes, self.offsets[lane as usize], is_half, row[lane as usize]));
        }
    }

    /// Nothing but atomics can touch an atomic, so these cannot race.
    pub fn atomic(&mut self, op: Op, signed: bool, memory: usize, access: &Access, out: &[Row]) {
        self.aim(Some(memory), access, "updates", false);
        self.enter_workgroup(memory);
        if let Some(resource) = self.get_resource_index(memory).filter(|_| op != Op::AtomicLoad) {
            self.trace.resources[resource].has_atomic_updates = true;
            self.record_stores(memory, std::iter::once(0));
        }
        let bytes = bytes(self.code, memory, self.contents, &mut self.workgroup);
        let (scalar, count) = (if signed { Scalar::I32 } else { Scalar::U32 }, self.active.len() as u64);
        for turn in 0..count {
            let lane = self.active[self.config.order.permute_index(turn, count) as usize] as usize;
            let operand = |index: usize| self.rows[access.scalars[index].0 as usize][lane];
            let old = read(bytes, self.offsets[lane], false);
            let is_expected = op == Op::AtomicCompareExchangeWeak && old == operand(0);
            let with = |op| combine(op, scalar, old, operand(0));
            let new = match op {
                Op::AtomicStore | Op::AtomicExchange => operand(0),
                Op::AtomicAdd => with(Op::Add),
                Op::AtomicSub => with(Op::Sub),
                Op::AtomicMin => with(Op::Min),
                Op::AtomicMax => with(Op::Max),
                Op::AtomicAnd => with(Op::And),
                Op::AtomicOr => with(Op::Or),
                Op::AtomicXor => with(Op::Xor),
                _ if is_expected => operand(1),
                _ => old,
            };
            write(bytes, self.offsets[lane], false, new);
            out.iter().zip([old, is_expected.into()]).for_each(|(&row, word)| self.rows[row as usize][lane] = word);
        }
    }
}
