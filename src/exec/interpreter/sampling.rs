//! Chooses the workgroups to interpret when a dispatch is too large to interpret completely.
//!
//! Any subset of a dispatch's workgroups is a prefix of a legal schedule, so a fault in a sample is a fault of the
//! whole dispatch.

use rustc_hash::FxHashSet;

use crate::ir::{Effect, Function, FunctionId, Inst, InstId, Module, Op, Space};

/// Which workgroups to interpret. Interpretation stops after the first dispatch that is not completed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selection {
    /// Every workgroup, by increasing index.
    All,
    /// Workgroups in sampling order until this many seconds of work are done. Work is counted in operations, so the
    /// sample is the same on every machine but a very slow one. A workgroup that has started always runs to its end.
    Budget(f64),
    /// This many workgroups of each dispatch in sampling order, counted over all its repetitions.
    Count(u64),
}

/// A permutation of workgroup indices, generated on demand: the first, the last, then pseudo-random ones, each
/// followed by its neighbours along every axis. Boundary faults and races between neighbours therefore appear early.
pub struct SamplingOrder {
    grid: [u64; 3],
    /// Coprime with the workgroup count, so its multiples visit every workgroup.
    stride: u64,
    seed_count: u64,
    indices: Vec<u64>,
    visited: FxHashSet<u64>,
}

impl SamplingOrder {
    pub fn new(grid: [u32; 3]) -> SamplingOrder {
        let grid = grid.map(u64::from);
        let total: u64 = grid.iter().product();
        let golden_section = (total as f64 / std::f64::consts::GOLDEN_RATIO) as u64;
        let stride = (golden_section..total).find(|&stride| num_integer::gcd(stride, total) == 1).unwrap_or(1);
        SamplingOrder { grid, stride, seed_count: 0, indices: Vec::new(), visited: FxHashSet::default() }
    }

    /// Generates the first `count` indices. `count` must not exceed the workgroup count.
    pub fn extend_to(&mut self, count: u64) {
        let total: u64 = self.grid.iter().product();
        while (self.indices.len() as u64) < count {
            let seed = match self.seed_count {
                0 => 0,
                1 => total - 1,
                index => (u128::from(index - 1) * u128::from(self.stride) % u128::from(total)) as u64,
            };
            self.seed_count += 1;
            self.push(seed);
            let mut axis_stride = 1;
            for size in self.grid {
                if seed / axis_stride % size + 1 < size {
                    self.push(seed + axis_stride);
                } else if size > 1 {
                    self.push(seed - axis_stride);
                }
                axis_stride *= size;
            }
        }
    }

    fn push(&mut self, index: u64) {
        if self.visited.insert(index) {
            self.indices.push(index);
        }
    }

    pub fn get_workgroup(&self, sample_index: u64) -> u64 {
        self.indices[sample_index as usize]
    }
}

/// Whether a loop of `kernel` may depend on what other workgroups do to a storage atomic, as in a spin lock, a
/// decoupled look-back or a work queue. Its workgroups must run by increasing index, and one may do the work of all.
pub fn may_wait_for_other_workgroups(module: &Module, kernel: FunctionId) -> bool {
    let mut reads_atomic = vec![false; module.functions.len()];
    module.reachable([kernel]).into_iter().any(|id| {
        let (function, use_counts) = (&module[id], module[id].use_counts());
        let is_read = |inst: &Inst| match inst.op {
            Op::Call(callee) => reads_atomic[callee.index()],
            op => {
                op.effect() == Effect::Atomic
                    && matches!(module.type_of(function, inst.args[0]).pointee(), Some((Space::Storage, _)))
                    && inst.result().and_then(|result| result.local()).is_some_and(|id| use_counts[id.index()] > 0)
            }
        };
        let (mut has_read, mut has_read_in_loop) = (false, false);
        for &outer in &function[Function::BODY].insts {
            visit_with_loop_flag(function, outer, false, &mut |inst, is_in_loop| {
                has_read |= is_read(inst);
                has_read_in_loop |= is_in_loop && is_read(inst);
            });
        }
        reads_atomic[id.index()] = has_read;
        has_read_in_loop
    })
}

fn visit_with_loop_flag(function: &Function, id: InstId, is_in_loop: bool, visit: &mut dyn FnMut(&Inst, bool)) {
    let inst = &function[id];
    visit(inst, is_in_loop);
    for &inner in inst.regions.iter().flat_map(|&region| &function[region].insts) {
        visit_with_loop_flag(function, inner, is_in_loop || inst.op.is_loop(), visit);
    }
}
