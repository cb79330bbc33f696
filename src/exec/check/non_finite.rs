//! Counts the NaNs and infinities that a kernel wrote, and finds the line that first produced one.

use std::fmt;

use crate::LineIndex;
use crate::exec::interpreter::{Config, Selection};
use crate::exec::{Baseline, Experiment, NonFinite};
use crate::launch::{Contents, Resource};

/// The interpreter's further budget for finding the line, when the baseline's sample produces none.
const SEARCH_SECONDS: f64 = 1.0;

impl Experiment {
    /// `None` if all that the original wrote to `results` is finite.
    pub fn find_non_finite(&self, baseline: &Baseline, results: &Contents) -> Option<NonFinite> {
        let resources = &self.launch.resources;
        resources.iter().zip(results).find(|(resource, bytes)| resource.has_non_finite_output(bytes))?;
        let config = Config { track_outputs: true, ..Config::default() };
        let runs = self.replay_baseline(baseline, &self.original(), config, &mut |_| {}).unwrap_or_default();
        let mut counts = NonFinite::default();
        for (index, resource) in resources.iter().enumerate().filter(|(_, resource)| resource.writable) {
            resource.layout.each(0, &mut |offset, number| {
                let bytes = offset..offset + number.bytes();
                let is_written = results[index][bytes.clone()] != self.initial[index][bytes]
                    || runs.iter().any(|run| run.trace.resources[index].stored_offsets.contains(offset));
                let count = match number.read(&results[index][offset..]) {
                    value if value.is_nan() => &mut counts.nan_count,
                    value if value.is_infinite() => &mut counts.infinity_count,
                    _ => &mut counts.finite_count,
                };
                *count += u64::from(is_written);
            });
        }
        if counts.nan_count + counts.infinity_count == 0 {
            return None;
        }
        let search_larger_sample = || {
            let config = Config { selection: Selection::Budget(SEARCH_SECONDS), ..config };
            baseline.segments.iter().filter(|segment| segment.get_sampled_dispatch().is_some()).find_map(|segment| {
                let dispatches = segment.dispatches.clone();
                let run =
                    self.interpret_dispatches(&self.original(), dispatches, &segment.initial, config, &mut |_| {});
                run.ok()?.trace.first_non_finite
            })
        };
        let span = runs.iter().find_map(|run| run.trace.first_non_finite).or_else(search_larger_sample);
        Some(NonFinite { line: span.and_then(|span| LineIndex::new(&self.source).line(span)), ..counts })
    }

    /// Whether the outputs prove nothing: none is finite, and the header does not ask for that.
    pub fn has_only_non_finite_outputs(&self, non_finite: &NonFinite) -> bool {
        non_finite.finite_count == 0 && !self.launch.resources.iter().any(Resource::expects_non_finite)
    }
}

impl fmt::Display for NonFinite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let NonFinite { nan_count, infinity_count, finite_count, line } = *self;
        let get_verb = |count| if count == 1 { "is" } else { "are" };
        let kinds = [(nan_count, "NaN"), (infinity_count, "infinite")].into_iter().filter(|kind| kind.0 > 0);
        let kinds: Vec<_> = kinds.map(|(count, kind)| format!("{count} {} {kind}", get_verb(count))).collect();
        write!(f, "of the {} values written, {}", nan_count + infinity_count + finite_count, kinds.join(" and "))?;
        line.map_or(Ok(()), |line| write!(f, " (line {line} first produced a NaN or an infinity)"))
    }
}
