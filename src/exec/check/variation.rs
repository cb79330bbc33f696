//! Finds out whether the original's results depend on a choice that WGSL leaves to the device: the order in which
//! invocations reach an atomic, or the subgroup size.

use crate::exec::baseline::{Interpretation, Segment};
use crate::exec::interpreter::{Config, Order, Selection};
use crate::exec::{Baseline, Experiment};
use crate::ir::{Effect, Function, Module, Op};
use crate::launch::{Difference, Precision};

/// The workgroups of a single dispatch on which the slower or more numerous variations are tried.
const REDUCED_WORKGROUP_COUNT: u64 = 16;

/// A variation is abandoned after this many times the baseline's work, since another order can make a wait endless.
const MAX_SLOWDOWN: f64 = 8.0;
const MIN_TIMEOUT_SECONDS: f64 = 1.0;

/// Every size that WGSL allows. The others are compared with the first.
const SUBGROUP_SIZES: [u32; 6] = [32, 64, 16, 8, 4, 128];

/// Without races, only atomics can tell one order from another, and not if they are all one commutative update.
fn has_order_sensitive_atomics(module: &Module) -> bool {
    let (mut first_op, mut is_sensitive) = (None, false);
    for function in &module.functions {
        let use_counts = function.use_counts();
        function.walk(Function::BODY, &mut |_, inst| {
            if inst.op.effect() == Effect::Atomic {
                is_sensitive |= *first_op.get_or_insert(inst.op) != inst.op
                    || matches!(inst.op, Op::AtomicStore | Op::AtomicExchange | Op::AtomicCompareExchangeWeak)
                    || inst.result().and_then(|result| result.local()).is_some_and(|id| use_counts[id.index()] > 0);
            }
        });
    }
    is_sensitive
}

impl Experiment {
    /// `None` if the run does not end in time.
    fn interpret_variation(&self, segment: &Segment, config: Config) -> Option<Interpretation> {
        let work_seconds: f64 = segment.run.trace.dispatches.iter().map(|dispatch| dispatch.work_seconds).sum();
        let config = Config { max_seconds: MIN_TIMEOUT_SECONDS.max(MAX_SLOWDOWN * work_seconds), ..config };
        self.interpret_dispatches(&self.original(), segment.dispatches.clone(), &segment.initial, config, &mut |_| {})
            .ok()
    }

    fn get_reduced_selection(&self, baseline: &Baseline, segment: &Segment) -> Selection {
        match &segment.run.trace.dispatches[..] {
            [only] => Selection::Count(only.interpreted_workgroups.min(REDUCED_WORKGROUP_COUNT)),
            _ => baseline.get_selection(segment, &self.launch.dispatches),
        }
    }

    /// A number that has two values under two legal orders. Trying four orders can miss a dependence.
    pub fn find_order_dependence(&self, baseline: &Baseline, precision: Precision) -> Option<Difference> {
        baseline.segments.iter().filter(|_| has_order_sensitive_atomics(&self.module)).find_map(|segment| {
            let interpret = |order, selection| {
                self.interpret_variation(segment, Config { order, selection, ..Config::default() })
                    .map(|run| run.results)
            };
            let selection = baseline.get_selection(segment, &self.launch.dispatches);
            let compare_with_baseline =
                |order| self.launch.find_difference(&segment.run.results, &interpret(order, selection)?, precision);
            [Order::Backward, Order::Scattered].into_iter().find_map(compare_with_baseline).or_else(|| {
                let reduced = self.get_reduced_selection(baseline, segment);
                let (expected, actual) = (interpret(Order::Forward, reduced)?, interpret(Order::Serial, reduced)?);
                self.launch.find_difference(&expected, &actual, precision)
            })
        })
    }

    /// A caveat, if some subgroup size gives other results or a fault.
    pub fn find_subgroup_size_dependence(&self, baseline: &Baseline) -> Option<String> {
        let uses_subgroups = self.module.enables.iter().any(|name| name == "subgroups");
        let evidence = baseline.segments.iter().filter(|_| uses_subgroups).find_map(|segment| {
            let selection = self.get_reduced_selection(baseline, segment);
            let interpret = |size| {
                let check_races = baseline.has_checked_races;
                self.interpret_variation(
                    segment,
                    Config { selection, subgroup_size: Some(size), check_races, ..Config::default() },
                )
            };
            let [reference_size, other_sizes @ ..] = SUBGROUP_SIZES;
            let reference = interpret(reference_size)?;
            other_sizes.into_iter().find_map(|size| {
                let run = interpret(size)?;
                if let (None, Some(fault)) = (reference.trace.faults.first(), run.trace.faults.first()) {
                    return Some(format!("subgroups of {size} cause a fault ({})", fault.summary));
                }
                let Difference { element, expected, actual, .. } =
                    self.launch.find_difference(&reference.results, &run.results, Precision::Tolerance)?;
                Some(format!(
                    "{element} is {expected} with subgroups of {reference_size}, and {actual} with subgroups of {size}"
                ))
            })
        })?;
        Some(format!("the result depends on the subgroup size: {evidence}"))
    }
}
