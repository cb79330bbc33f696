//! Finds out whether a launch would exceed a time limit, without submitting much more than the limit.
//!
//! Ever more of each dispatch's workgroups are run. A device runs many workgroups at once, so the time stays flat until
//! it is full and only then grows in proportion. The estimate therefore extrapolates only from growth that it has seen.

use super::timer::measure_latency_ms;
use crate::Result;
use crate::exec::{Batch, Compiled, Session};

/// Bounds on the factor by which the workgroups grow in one step. The minimum lets a step take twice the limit.
const MIN_GROWTH: f64 = 2.0;
const MAX_GROWTH: f64 = 8.0;

/// A browser rounds the wall clock by up to this much.
const WALL_CLOCK_STEP_MS: f64 = 1.0;

/// A lower bound on the launch's time, if some dispatch with all its repetitions would take over `limit_ms`.
///
/// A part of a dispatch must do a like part of its work, as in a [`Probe`](crate::exec::Probe).
pub async fn estimate_overrun_ms<S: Session>(
    session: &S,
    compiled: &Compiled<S::Pipelines>,
    limit_ms: f64,
) -> Result<Option<f64>> {
    let latency_ms = measure_latency_ms(session, compiled).await?;
    let dispatches = compiled.dispatches.iter().enumerate();
    for (dispatch_index, dispatch) in dispatches.filter(|(_, dispatch)| dispatch.count_workgroups() > 0) {
        let measure_ms = async |workgroups: [u32; 3]| -> Result<f64> {
            if compiled.reads_results {
                session.restore_contents().await?;
            }
            Ok(session.time_batch(compiled, Batch::Partial { dispatch_index, workgroups }).await?.wall_ms)
        };
        let get_lower_bound_ms = |wall_ms: f64| (wall_ms - 2.0 * latency_ms - WALL_CLOCK_STEP_MS).max(0.0);
        let mut grid = [1; 3];
        // A driver may compile at the first dispatch.
        let single_ms = measure_ms(grid).await?.min(measure_ms(grid).await?);
        let (mut wall_ms, mut growing_step_count) = (single_ms, 0);
        loop {
            let remaining_factor = dispatch.count_workgroups() as f64 / grid.map(f64::from).iter().product::<f64>();
            if wall_ms.max(0.1) * remaining_factor < limit_ms {
                break;
            }
            // One slow workgroup can explain one step's growth, but not two.
            let estimate_ms = |wall_ms: f64| {
                let once_ms = get_lower_bound_ms(wall_ms);
                let full_waves_ms = if growing_step_count >= 2 { once_ms - single_ms } else { 0.0 };
                (once_ms * f64::from(dispatch.repeat)).max(full_waves_ms * remaining_factor)
            };
            if estimate_ms(wall_ms) > limit_ms && wall_ms < limit_ms / 2.0 {
                wall_ms = wall_ms.min(measure_ms(grid).await?);
            }
            if estimate_ms(wall_ms) > limit_ms {
                return Ok(Some(estimate_ms(wall_ms)));
            }
            if grid == dispatch.workgroups {
                break;
            }
            let growth = (limit_ms / MAX_GROWTH / wall_ms).clamp(MIN_GROWTH, MAX_GROWTH);
            for _ in 0..growth.log2() as u32 {
                let axis = (0..3).max_by_key(|&axis| dispatch.workgroups[axis].div_ceil(grid[axis])).unwrap_or(0);
                grid[axis] = grid[axis].saturating_mul(2).min(dispatch.workgroups[axis]);
            }
            let previous_ms = std::mem::replace(&mut wall_ms, measure_ms(grid).await?);
            let has_grown = get_lower_bound_ms(wall_ms) > 1.4 * (previous_ms - latency_ms).max(WALL_CLOCK_STEP_MS);
            growing_step_count = if has_grown { growing_step_count + 1 } else { 0 };
        }
    }
    Ok(None)
}
