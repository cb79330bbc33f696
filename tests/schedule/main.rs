//! The schedule passes, judged by the interpreter and its race checker, and the tuner, on a device.

mod coarsen;
mod indices;
mod kernels;
mod others;
mod portability;
#[path = "../common/process.rs"]
mod process;
mod specialize;
mod tuner;

use kerf::exec::interpreter::{Config, Counts, interpret};
use kerf::ir::Module;
use kerf::launch::{Contents, Files, Header, Launch, Precision};
use kerf::pipeline::RemarkKind;
use kerf::{LineIndex, Options, wgsl};

/// Declarations and a header for `body`, with 90 of 96 invocations in range.
fn kernel(extra: &str, body: &str) -> String {
    format!(
        "//! workgroups = [3, 2]
//! bind.p = {{ value = {{ width = 18, height = 5, count = 7, scale = 0.5 }} }}
//! bind.a = {{ len = 1024 }}
//! bind.out = {{ len = 1024 }}
struct Params {{ width: u32, height: u32, count: u32, scale: f32 }}
@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
{extra}
@compute @workgroup_size(8, 4)
fn main(
  @builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u,
  @builtin(local_invocation_index) index: u32, @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
) {{
  let at = id.y * 32u + id.x;
{body}
}}"
    )
}

const GUARD: &str = "if id.x >= p.width || id.y >= p.height { return; }";

/// A matrix product behind a bounds guard.
fn product() -> String {
    let sum =
        "var sum = 0.0; for (var k = 0u; k < p.count; k++) { sum += a[id.y * p.count + k] * a[k * p.width + id.x]; }";
    kernel("", &format!("{GUARD} {sum} out[at] = sum * p.scale;"))
}

fn run(module: &Module, launch: &Launch, is_fixed: bool) -> (Contents, Counts) {
    let mut contents = launch.contents(u64::MAX).unwrap();
    let dispatches = if is_fixed { launch.dispatches_for(module) } else { launch.dispatches.clone() };
    let config = Config { check_races: true, ..Config::default() };
    let trace = interpret(module, launch, &dispatches, &mut contents, &config, &mut |_| {}).unwrap();
    assert!(trace.faults.is_empty(), "{:?} in\n{}", trace.faults[0], wgsl::write(module).text);
    (contents, trace.total())
}

/// A source, and what a pass list made of it.
struct Case {
    original: Module,
    /// The printed output, read again.
    scheduled: Module,
    output: String,
    is_fixed: bool,
    /// What the last pass of the list that made remarks did, and what it declined.
    done: String,
    declined: String,
}

impl Case {
    fn with(source: &str, passes: &str, is_fixed: bool) -> Case {
        let mut options = Options::with_passes(passes);
        (options.settings.fixed_launch, options.settings.remarks) = (is_fixed, true);
        let optimized =
            kerf::optimize(source, &options).unwrap_or_else(|error| panic!("{}", error.render("case", source)));
        let (output, lines) = (optimized.wgsl(), LineIndex::new(source));
        let remarks = |kind: RemarkKind| {
            let last = optimized.steps.last().into_iter().flat_map(|step| &step.remarks);
            last.filter(|remark| remark.kind == kind).map(|remark| remark.text(&lines)).collect()
        };
        let scheduled = wgsl::read(&output).unwrap_or_else(|error| panic!("{}", error.render("output", &output)));
        let (done, declined) = (remarks(RemarkKind::Done), remarks(RemarkKind::Declined));
        Case { original: optimized.original, scheduled, output, is_fixed, done, declined }
    }

    /// Checks the results under the header as `edit` leaves it. Returns the counts before and after.
    #[track_caller]
    fn agrees_under(&self, edit: impl FnOnce(&mut Header)) -> [Counts; 2] {
        let mut header = Launch::of(&self.original, &Files::new()).unwrap().unwrap().header;
        edit(&mut header);
        let launch = Launch::new(&self.original, header, &Files::new()).unwrap();
        let [(expected, before), (actual, after)] =
            [&self.original, &self.scheduled].map(|module| run(module, &launch, self.is_fixed));
        assert_eq!(launch.find_difference(&expected, &actual, Precision::Exact), None, "in\n{}", self.output);
        [before, after]
    }

    /// The counts on the header's own launch.
    #[track_caller]
    fn counts(&self) -> [Counts; 2] {
        self.agrees_under(|_| {})
    }

    #[track_caller]
    fn has(&self, text: &str) -> &Case {
        assert!(self.output.contains(text), "no `{text}` in\n{}", self.output);
        self
    }

    #[track_caller]
    fn lacks(&self, text: &str) -> &Case {
        assert!(!self.output.contains(text), "`{text}` in\n{}", self.output);
        self
    }
}

/// The last pass must change a [`kernel`], which must stay right for other sizes and dispatches too.
#[track_caller]
fn fires(source: &str, passes: &str) -> Case {
    let case = Case::with(source, passes, false);
    assert!(!case.done.is_empty(), "`{passes}` did nothing: {}", case.declined);
    case.counts();
    for (workgroups, change) in [([3, 2, 1], -1.0), ([2, 1, 1], 0.0), ([1, 3, 1], 2.0)] {
        case.agrees_under(|header| {
            header.steps[0].workgroups = workgroups;
            header
                .bind_mut("p")
                .value
                .iter_mut()
                .for_each(|value| value.visit_numbers(&mut |number| *number += change));
        });
    }
    case
}

/// Like [`fires`], under `--fixed-launch`.
#[track_caller]
fn fires_fixed(source: &str, passes: &str) -> Case {
    let case = Case::with(source, passes, true);
    assert!(!case.done.is_empty(), "`{passes}` did nothing: {}", case.declined);
    case.counts();
    case
}

/// The last pass must say `why`, and leave the module as the passes before it did.
#[track_caller]
fn declines_with(source: &str, before: &str, pass: &str, is_fixed: bool, why: &str) {
    let case = Case::with(source, &format!("{before},{pass}"), is_fixed);
    assert!(case.declined.contains(why), "`{pass}` said `{}{}`, and not `{why}`", case.done, case.declined);
    assert_eq!(case.output, Case::with(source, before, is_fixed).output);
}

#[track_caller]
fn declines(source: &str, pass: &str, why: &str) {
    declines_with(source, "O0", pass, false, why);
}
