//! Subgroup and quad ops. A subgroup is a stretch of a workgroup's invocations, by their index.

use super::code::{Call, ZERO};
use super::machine::{Machine, combine};
use crate::ir::{Op, Scalar};

/// What a reduction or scan combines its values by.
fn combining_op(op: Op) -> Option<Op> {
    Some(match op {
        Op::SubgroupAdd | Op::SubgroupInclusiveAdd | Op::SubgroupExclusiveAdd => Op::Add,
        Op::SubgroupMul | Op::SubgroupInclusiveMul | Op::SubgroupExclusiveMul => Op::Mul,
        Op::SubgroupMin => Op::Min,
        Op::SubgroupMax => Op::Max,
        Op::SubgroupAnd | Op::SubgroupAll => Op::And,
        Op::SubgroupOr | Op::SubgroupAny => Op::Or,
        Op::SubgroupXor => Op::Xor,
        _ => return None,
    })
}

/// The member whose value member `id` takes, given the op's second operand.
fn source(op: Op, id: u32, operand: u32) -> u32 {
    match op {
        Op::SubgroupShuffleUp => id.wrapping_sub(operand),
        Op::SubgroupShuffleDown => id.saturating_add(operand),
        Op::SubgroupShuffleXor => id ^ operand,
        Op::QuadBroadcast => id & !3 | operand & 3,
        Op::QuadSwapX => id ^ 1,
        Op::QuadSwapY => id ^ 2,
        Op::QuadSwapDiagonal => id ^ 3,
        _ => operand,
    }
}

impl Machine<'_> {
    /// Reading from an invocation that is not active gives zero, where WGSL says only "indeterminate".
    pub fn subgroup(&mut self, call: &Call) {
        let (op, lanes, size) = (call.op, self.code.group_lanes, self.subgroup_size);
        let id = |lane: u32| lane % lanes % size;
        let scalar = call.args.first().and_then(|arg| arg.0.component()).unwrap_or(Scalar::Bool);
        let row = |arg: usize, component: usize| {
            call.args.get(arg).and_then(|arg| arg.1.get(component)).copied().unwrap_or(ZERO) as usize
        };
        for (component, &out) in call.out.iter().enumerate() {
            let mut results = std::mem::take(&mut self.rows[out as usize]);
            let value = |lane: u32| self.rows[row(0, component)][lane as usize];
            for members in self.active.chunk_by(|&a, &b| a - id(a) == b - id(b)) {
                let mut give = |each: &mut dyn FnMut(u32) -> u32| {
                    members.iter().for_each(|&lane| results[lane as usize] = each(lane))
                };
                if let Some(by) = combining_op(op) {
                    let one = if scalar.is_float() { 1f32.to_bits() } else { 1 };
                    let mut so_far = None;
                    let mut include = |lane| {
                        let before = so_far;
                        let after =
                            *so_far.insert(before.map_or(value(lane), |sum| combine(by, scalar, sum, value(lane))));
                        (before.unwrap_or(if by == Op::Mul { one } else { 0 }), after)
                    };
                    match op {
                        Op::SubgroupExclusiveAdd | Op::SubgroupExclusiveMul => give(&mut |lane| include(lane).0),
                        Op::SubgroupInclusiveAdd | Op::SubgroupInclusiveMul => give(&mut |lane| include(lane).1),
                        _ => {
                            let total = members.iter().fold(0, |_, &lane| include(lane).1);
                            give(&mut |_| total);
                        }
                    }
                    continue;
                }
                match op {
                    Op::SubgroupElect => give(&mut |lane| (lane == members[0]).into()),
                    Op::SubgroupBroadcastFirst => give(&mut |_| value(members[0])),
                    Op::SubgroupBallot => {
                        let voters = members.iter().filter(|&&lane| id(lane) / 32 == component as u32);
                        let votes = voters.map(|&lane| self.rows[row(0, 0)][lane as usize] << (id(lane) % 32)).sum();
                        give(&mut |_| votes);
                    }
                    _ => give(&mut |lane| {
                        let from =
                            source(op, id(lane), self.rows[row(1, 0)][lane as usize]).saturating_add(lane - id(lane));
                        members.binary_search(&from).map_or(0, |_| value(from))
                    }),
                }
            }
            self.rows[out as usize] = results;
        }
    }
}
