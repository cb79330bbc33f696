//! Optional instrumentation of float operations: random rounding, and finding the first NaN or infinity.

use super::code::Row;
use super::machine::Machine;
use crate::Span;
use crate::ir::Op;

/// Rounds each inexact float result in a random direction, as WGSL allows a device to.
///
/// How far that moves a kernel's outputs bounds what a driver's fusing and reassociation can do to them (stochastic
/// arithmetic). An exact sum or product stays exact, as it does on every device.
#[derive(Clone, Copy, Debug)]
pub struct RandomRounding {
    /// The distance to move a result, in units in the last place.
    pub ulps: u32,
    pub seed: u64,
}

/// Whether WGSL specifies the result of `op` exactly.
fn is_exact(op: Op) -> bool {
    use Op::*;
    matches!(op, Select | Bitcast | Convert | Neg | Abs | Sign | Min | Max | Clamp | Saturate | Step | Transpose)
        || matches!(op, Ceil | Floor | Round | Trunc | Fract | Ldexp | Frexp | Modf | Unpack2x16Float)
}

impl RandomRounding {
    /// A legal alternative to `result`, which `op` computed from `a` and `b`.
    fn perturb_result(self, op: Op, [a, b]: [f32; 2], result: f32, random: &mut fastrand::Rng) -> f32 {
        let (wide_a, wide_b, bits) = (f64::from(a), f64::from(b), random.u32(..));
        let is_upwards = match op {
            _ if bits & 1 == 0 || !result.is_normal() => return result,
            // A device may compute `f16` at a higher precision.
            Op::QuantizeToF16 => return a,
            Op::Add if wide_a + wide_b == f64::from(result) => return result,
            Op::Sub if wide_a - wide_b == f64::from(result) => return result,
            Op::Mul if wide_a * wide_b == f64::from(result) => return result,
            _ => bits & 2 == 0,
        };
        let word = if is_upwards { result.to_bits() + self.ulps } else { result.to_bits() - self.ulps };
        Some(f32::from_bits(word)).filter(|value| value.is_finite()).unwrap_or(result)
    }
}

impl Machine<'_> {
    /// Runs after `op` has computed the float row `out` from `args`, if the configuration asks for either job.
    pub fn instrument_float(&mut self, op: Op, args: &[Row], out: Row, span: Span) {
        let get_float = |rows: &[Box<[u32]>], row: Row, lane: u32| f32::from_bits(rows[row as usize][lane as usize]);
        if self.config.track_outputs && self.trace.first_non_finite.is_none() && op != Op::Select {
            let is_produced = self.active.iter().any(|&lane| {
                let (result, mut operands) =
                    (get_float(&self.rows, out, lane), args.iter().map(|&row| get_float(&self.rows, row, lane)));
                result.is_nan() && !operands.clone().any(f32::is_nan)
                    || result.is_infinite() && operands.all(f32::is_finite)
            });
            self.trace.first_non_finite = is_produced.then_some(span);
        }
        if let Some(rounding) = self.config.random_rounding.filter(|_| !is_exact(op)) {
            for &lane in &self.active {
                let operands = [0, 1].map(|index| args.get(index).map_or(0.0, |&row| get_float(&self.rows, row, lane)));
                let result = rounding.perturb_result(op, operands, get_float(&self.rows, out, lane), &mut self.random);
                self.rows[out as usize][lane as usize] = result.to_bits();
            }
        }
    }
}
