//! What must hold of every kernel under every pass list.

use std::cell::Cell;

use kerf::exec::interpreter::{Config, Fault, FaultKind, interpret};
use kerf::ir::Module;
use kerf::launch::{Contents, Data, Files, Header, Launch, Precision};
use kerf::pipeline::{Context, PassManager, Registry, Settings};
use kerf::{Language, wgsl};
use proptest::prelude::*;
use proptest::test_runner::{Config as Cases, RngSeed, TestError, TestRunner};

use crate::plan::{Pipeline, Plan, plans};
use crate::program::{self, Program};

/// Chrome rejects a function with 63 nested `if`s.
const CHROME_NESTING: i32 = 63;

/// The most instructions in an output that is read back.
const LARGEST: usize = 4000;

/// A kernel that has been run, and its optimized version, which gave the same results.
pub struct Agreed {
    pub source: String,
    pub output: String,
    pub launch: Launch,
    pub results: Contents,
    /// What the passes say that they did.
    pub statistics: Vec<&'static str>,
}

fn run(module: &Module, launch: &Launch, is_allowed: &dyn Fn(&Fault) -> bool) -> Result<Contents, String> {
    let mut contents = launch.contents(u64::MAX).map_err(|error| error.message)?;
    let dispatches = launch.dispatches_for(module);
    let config = Config { check_races: true, max_loop_iterations: 1 << 20, ..Config::default() };
    let trace = interpret(module, launch, &dispatches, &mut contents, &config, &mut |_| {})
        .map_err(|error| kerf::Error::from(error).message)?;
    match trace.faults.iter().find(|fault| !is_allowed(fault)) {
        Some(fault) => Err(format!("{}: {:?}", fault.summary, fault.events)),
        None => Ok(contents),
    }
}

fn agrees(
    what: &str,
    module: &Module,
    launch: &Launch,
    expected: &Contents,
    precision: Precision,
) -> Result<(), String> {
    let actual = run(module, launch, &|fault| fault.may_be_speculated).map_err(|why| format!("{what} fails: {why}"))?;
    launch
        .find_difference(expected, &actual, precision)
        .map_or(Ok(()), |found| Err(format!("{what} gives other results: {found:?}")))
}

fn naga_accepts(text: &str) -> Result<(), String> {
    let module =
        naga::front::wgsl::parse_str(&wgsl::for_naga(text).map_err(|e| e.message)?).map_err(|e| e.to_string())?;
    let flags = naga::valid::ValidationFlags::all() - naga::valid::ValidationFlags::CONTROL_FLOW_UNIFORMITY;
    let validated = naga::valid::Validator::new(flags, wgsl::NAGA_CAPABILITIES).validate(&module);
    validated.map(drop).map_err(|error| format!("{:?}", error.as_inner()))
}

/// How deep braces nest.
fn nesting(text: &str) -> i32 {
    let depths = text.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '{') - i32::from(c == '}');
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// The same launch with other parameters, which a drop-in replacement must also get right.
fn vary(module: &Module, header: &Header) -> Launch {
    let mut header = header.clone();
    if let Some(Data::Table(members)) = &mut header.bind_mut("params").value {
        members[0].1.visit_numbers(&mut |n| *n = (*n - 1.0).max(0.0));
        members[1].1.visit_numbers(&mut |m| *m = (*m + 2.0) % 6.0);
    }
    header.overrides[0].1 += 1.0;
    header.bind_mut("inp").range = Some([0.0, 40.0]);
    header.bind_mut("inp").len.iter_mut().for_each(|len| *len += 3);
    Launch::new(module, header, &Files::new()).unwrap()
}

impl Pipeline {
    pub fn list(&self) -> String {
        self.checked
            .then_some("check-bounds")
            .into_iter()
            .chain(self.items.iter().map(|item| &item[..]))
            .collect::<Vec<_>>()
            .join(",")
    }

    fn flags(&self, program: &Program) -> Settings {
        Settings {
            fast_math: self.fast_math && program.is_portable,
            fixed_launch: self.fixed_launch,
            kernel: program.kernel.clone().filter(|_| !self.checked),
            ..Settings::default()
        }
    }
}

/// `Ok(None)` for a kernel that turns out to have a race, and so no right results, or that grows too large
/// to be judged in full. Neither counts.
pub fn judge(program: &Program, pipeline: &Pipeline, registry: &Registry) -> Result<Option<Agreed>, String> {
    let source = &program.source;
    let original = Language::Wgsl
        .read(source)
        .map_err(|error| format!("the kernel is invalid: {}", error.render("kernel", source)))?;
    let launch =
        Launch::of(&original, &Files::new()).map_err(|error| error.message)?.ok_or("the kernel has no header")?;
    let launches: Vec<_> = [Some(launch.clone()), (!pipeline.fixed_launch).then(|| vary(&original, &launch.header))]
        .into_iter()
        .flatten()
        .collect();
    let precision = if pipeline.flags(program).fast_math { Precision::Tolerance } else { Precision::Exact };
    let strays = |fault: &Fault| program.may_stray && fault.kind == FaultKind::Bounds;
    let expected = match launches.iter().map(|launch| run(&original, launch, &strays)).collect::<Result<Vec<_>, _>>() {
        Err(why) if program.may_race && why.starts_with("data race") => return Ok(None),
        results => results.map_err(|why| format!("the kernel is not well defined: {why}"))?,
    };
    let optimize = |verify_each| {
        let (mut manager, mut module) = (PassManager::new(registry.clone()), original.clone());
        manager.verify_each = verify_each;
        manager.add(&pipeline.list())?;
        manager.run(&mut module, &mut Context::new(pipeline.flags(program))).map(|steps| (module, steps))
    };
    let (optimized, steps) = optimize(true).map_err(|error| error.to_string())?;
    launches
        .iter()
        .zip(&expected)
        .try_for_each(|(launch, expected)| agrees("the optimized IR", &optimized, launch, expected, precision))?;

    if !pipeline.fixed_launch && optimized.preamble != original.preamble {
        return Err("the launch header has changed".into());
    }
    let output = wgsl::write(&optimized).text;
    if nesting(&output) > CHROME_NESTING {
        return Err("the output nests deeper than Chrome allows".into());
    }
    // naga takes quadratic time over one function, which would leave little time for other kernels.
    if optimized.size() > LARGEST {
        return Ok(None);
    }

    let ir = Language::Ir.write(&optimized).text;
    let parsed = Language::Ir
        .read(&ir)
        .map_err(|error| format!("the IR text does not read back: {}", error.render("ir", &ir)))?;
    if Language::Ir.write(&parsed).text != ir {
        return Err("the IR text changes when it is read back".into());
    }
    agrees("the IR text", &parsed, &launch, &expected[0], precision)?;

    if optimize(false).is_ok_and(|(again, _)| wgsl::write(&again).text != output) {
        return Err("a second run gives other output".into());
    }
    let read = Language::Wgsl
        .read(&output)
        .map_err(|error| format!("the output does not read back: {}", error.render("output", &output)))?;
    launches
        .iter()
        .zip(&expected)
        .try_for_each(|(launch, expected)| agrees("the output", &read, launch, expected, precision))?;
    let bindings = |module: &Module| -> Vec<_> {
        let entries = module.functions.iter().filter_map(|function| function.head.entry.as_ref());
        entries.flat_map(|entry| &entry.bindings).map(|&id| module[id].binding).collect()
    };
    if bindings(&read) != bindings(&original) {
        return Err("the output uses other bindings".into());
    }
    if let Err(why) = naga_accepts(&output)
        && naga_accepts(source).is_ok()
    {
        return Err(format!("naga takes the kernel but not the output: {why}"));
    }
    let statistics = steps.iter().flat_map(|step| step.statistics.keys().copied()).collect();
    let output = format!("{output}// {}\n", pipeline.list());
    Ok(Some(Agreed {
        source: source.clone(),
        statistics,
        output,
        launch,
        results: expected.into_iter().next().unwrap(),
    }))
}

pub struct Search<'a> {
    pub registry: &'a Registry,
    pub seed: u64,
    pub cases: u32,
    pub portable: bool,
    /// How many steps shrinking may take.
    pub shrinking: u32,
}

/// A kernel that fails, ready to be saved and tried with the command that its last lines give.
pub struct Failure {
    pub reason: String,
    pub reproduction: String,
}

impl Search<'_> {
    /// Gives how many kernels were judged, or the smallest failure found. `passed` sees each that agreed.
    pub fn run(
        &self,
        pipelines: impl Strategy<Value = Pipeline>,
        passed: &dyn Fn(Agreed),
    ) -> Result<u32, (u32, Failure)> {
        let cases = Cases {
            cases: self.cases,
            rng_seed: RngSeed::Fixed(self.seed),
            max_shrink_iters: self.shrinking,
            max_global_rejects: self.cases + 100,
            failure_persistence: None,
            ..Cases::default()
        };
        let (judged, has_failed) = (Cell::new(0), Cell::new(false));
        let outcome = TestRunner::new(cases).run(&(plans(), pipelines), |(plan, pipeline): (Plan, Pipeline)| {
            // Set until the case is known to pass, since a panic must count too.
            let is_shrinking = has_failed.replace(true);
            let agreed = judge(&program::write(&plan, self.portable, pipeline.checked), &pipeline, self.registry)
                .map_err(TestCaseError::fail)?;
            has_failed.set(is_shrinking);
            let agreed = agreed.ok_or_else(|| TestCaseError::reject("not judged"))?;
            if !is_shrinking {
                judged.set(judged.get() + 1);
                passed(agreed);
            }
            Ok(())
        });
        match outcome {
            Ok(()) => Ok(judged.get()),
            Err(TestError::Abort(reason)) => panic!("{reason}"),
            Err(TestError::Fail(reason, (plan, pipeline))) => {
                let program = program::write(&plan, self.portable, pipeline.checked);
                let Settings { fast_math, fixed_launch, kernel, .. } = pipeline.flags(&program);
                let flags = [
                    (fast_math, " --fast-math"),
                    (fixed_launch, " --fixed-launch"),
                    (kernel.is_some(), " --kernel main"),
                ]
                .map(|(on, flag)| if on { flag } else { "" });
                let why: String = reason.message().lines().map(|line| format!("// {line}\n")).collect();
                let reproduction = format!(
                    "{}// kerf check --on cpu -p '{}'{}\n{why}",
                    program.source,
                    pipeline.list(),
                    flags.concat()
                );
                Err((judged.get(), Failure { reason: reason.message().into(), reproduction }))
            }
        }
    }
}
