//! What the interpreter records about a run.

use fixedbitset::FixedBitSet;
use serde::Serialize;

use crate::Span;

/// Operations executed, summed over invocations. Arithmetic counts once for each scalar of its
/// result. Loads and stores count once whatever their size, and only outside function and private memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub struct Counts {
    pub arithmetic: u64,
    pub loads: u64,
    pub stores: u64,
    pub atomics: u64,
    pub barriers: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Counts) {
        self.arithmetic += more.arithmetic;
        self.loads += more.loads;
        self.stores += more.stores;
        self.atomics += more.atomics;
        self.barriers += more.barriers;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "web", derive(tsify::Tsify))]
pub enum FaultKind {
    Race,
    Bounds,
    Barrier,
}

/// Something that leaves a kernel's results undefined.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// Such as "data race on `tile[3]`".
    pub summary: String,
    /// Which invocation did what, and where.
    pub events: Vec<(Span, String)>,
    /// An index into a value, not into memory. That touches nothing, so a pass may do it ahead of its guard.
    pub may_be_speculated: bool,
}

/// Statistics of one dispatch, over all its repetitions.
#[derive(Clone, Debug, Default)]
pub struct DispatchTrace {
    pub total_workgroups: u64,
    pub interpreted_workgroups: u64,
    pub invocations_per_workgroup: u32,
    /// The interpreted invocations, and workgroups, that stored to a buffer or texture.
    pub storing_invocations: u64,
    pub storing_workgroups: u64,
    /// The work done, in nominal seconds of interpreter time.
    pub work_seconds: f64,
    /// The most loop iterations that any one batch of workgroups executed.
    pub max_loop_iterations: u64,
    /// The share of the kernel's operations that lie in blocks which were executed.
    pub code_coverage: f64,
    /// One bit for each basic block, set if it was executed.
    pub executed_blocks: FixedBitSet,
    /// One bit for each label, set if its branch diverged among invocations that ran together.
    pub divergent_branches: FixedBitSet,
}

impl DispatchTrace {
    /// The nominal time to interpret every workgroup.
    pub fn estimate_total_seconds(&self) -> f64 {
        self.work_seconds * self.total_workgroups as f64 / self.interpreted_workgroups.max(1) as f64
    }

    pub fn is_complete(&self) -> bool {
        self.interpreted_workgroups == self.total_workgroups
    }
}

/// Statistics of one resource of the launch.
#[derive(Clone, Debug, Default)]
pub struct ResourceTrace {
    /// The byte offset of each scalar that was stored: in any dispatch under `track_outputs`, in the last repetition
    /// of the last dispatch if that was sampled, and otherwise not recorded.
    pub stored_offsets: FixedBitSet,
    pub has_atomic_updates: bool,
    /// The length that would have kept every index into its runtime-sized array in bounds, or 0 if all were.
    pub required_len: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// One for each source location, or pair of locations, in the order found.
    pub faults: Vec<Fault>,
    pub counts: Vec<(Span, Counts)>,
    /// For the dispatches that were started.
    pub dispatches: Vec<DispatchTrace>,
    /// In the order of the launch's resources.
    pub resources: Vec<ResourceTrace>,
    /// Under `track_outputs`, the first operation that produced a NaN or an infinity from operands that were not one.
    pub first_non_finite: Option<Span>,
}

impl Trace {
    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.counts.iter().for_each(|entry| total += entry.1);
        total
    }

    pub fn is_complete(&self) -> bool {
        self.dispatches.iter().all(DispatchTrace::is_complete)
    }

    /// Whether any store or atomic update reached a buffer or texture.
    pub fn has_stores(&self) -> bool {
        self.dispatches.iter().any(|dispatch| dispatch.storing_invocations > 0)
    }
}
