//! The tuner and its command. These need a WebGPU adapter, which may be a software one.

use std::ops::ControlFlow;

use kerf::exec::gpu::Gpu;
use kerf::exec::{Experiment, Setup};
use kerf::tune::{Event, TuneOptions, TuneReport};
use kerf::{Language, Options};

use crate::process::{command, feed};
use crate::{Case, kernel, product};

const MATMUL: &str = include_str!("../../examples/kernels/matmul.wgsl");

fn tune(
    source: &str,
    options: TuneOptions,
    mut observe: impl FnMut(Event) -> ControlFlow<()>,
) -> kerf::Result<TuneReport> {
    let experiment = Experiment::new(source, Language::Wgsl, &Setup::default())?;
    pollster::block_on(async { kerf::tune::tune(&experiment, &Gpu::open().await?, &options, &mut observe).await })
}

fn within(budget: f64) -> TuneOptions {
    TuneOptions { budget, ..TuneOptions::default() }
}

fn go_on(_: Event) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

#[test]
fn the_pass_list_reproduces_the_winner() {
    for fixed_launch in [false, true] {
        let mut heard = Vec::new();
        let report = tune(MATMUL, TuneOptions { fixed_launch, ..within(4.0) }, |event| {
            heard.extend(event.trial.map(|trial| trial.passes));
            ControlFlow::Continue(())
        })
        .unwrap();
        assert_eq!(heard, report.trials.iter().map(|trial| trial.passes.clone()).collect::<Vec<_>>());
        assert!(report.trials.iter().all(|trial| trial.milliseconds.is_some() != trial.rejected.is_some()));
        assert!(report.trials.iter().any(|trial| trial.milliseconds.is_some()));
        let mut options = Options::with_passes(&report.passes);
        options.settings.fixed_launch = fixed_launch;
        // Which one wins is the device's business.
        let expected =
            if report.winner.is_some() { kerf::optimize(MATMUL, &options).unwrap().wgsl() } else { MATMUL.into() };
        assert_eq!(report.code, expected);
        Case::with(MATMUL, &report.passes, fixed_launch).counts();
    }
}

#[test]
fn cancelling_ends_the_search() {
    let stop = |event: Event| if event.trial.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let report = tune(MATMUL, within(1000.0), stop).unwrap();
    assert!(report.cancelled);
    assert_eq!(report.trials.len(), 1);
    assert_eq!(report.winner.is_some(), report.code != MATMUL);
}

#[test]
fn schedules_with_other_results_are_rejected_with_the_difference() {
    // Each invocation takes a ticket, so the results show the order in which they ran.
    let body = "for (var k = 0u; k < 4u; k++) { out[at] += f32(atomicAdd(&next, 1u)) * a[k]; }";
    let source = kernel("@group(0) @binding(3) var<storage, read_write> next: atomic<u32>;", body);
    let mut rejections = Vec::new();
    tune(&source, within(60.0), |event| {
        rejections.extend(event.trial.and_then(|trial| trial.rejected).filter(|why| why.contains("in the original")));
        if rejections.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })
    .unwrap();
    assert!(rejections[0].contains("out["), "{rejections:?}");
}

#[test]
fn launches_that_prove_nothing_are_refused() {
    let refusal = |source: &str, options| tune(source, options, go_on).unwrap_err().message;
    assert!(refusal(&product().replace("width = 18", "width = 0"), within(1.0)).contains("writes nothing"));
    assert!(
        refusal(&product().replace("out = { len", "out = { expect = [99], len"), within(1.0)).contains("expects 99")
    );
    let bare =
        "@group(0) @binding(0) var<storage, read_write> out: u32; @compute @workgroup_size(1) fn main() { out = 1u; }";
    assert!(refusal(bare, TuneOptions { fixed_launch: true, ..within(1.0) }).contains("needs a launch header"));
    assert!(refusal(&product(), within(0.0)).contains("budget"));
    assert!(
        refusal(
            &format!("//! kernel = \"main\"\n{}", product()),
            TuneOptions { kernel: Some("mian".into()), ..within(1.0) }
        )
        .contains("mian")
    );
}

#[test]
fn the_command_prints_wgsl_and_nothing_else() {
    let tune = |args: &[&str], input: &str| feed(command().arg("tune").args(args), input);
    let (status, printed, said) = tune(&["--budget", "1"], &format!("\u{feff}{}", product().replace('\n', "\r\n")));
    assert!(status == 0 && said.contains(" ms"), "{said}");
    kerf::wgsl::read(&printed).unwrap();
    assert_eq!(tune(&["--budget", "0"], "").0, 2);
    assert_eq!(tune(&["--on", "cpu"], "").0, 2);
    assert_eq!(tune(&[], "fn main( {").0, 1);
}
