//! Pass lists, and the order in which the manager runs things.

use std::cell::RefCell;

use kerf::analysis::{Analyses, Analysis, Preserved};
use kerf::ir::{FunctionId, Module};
use kerf::pipeline::{Action, Context, PassInfo, PassManager, Registry, Settings};
use kerf::{ErrorKind, Language, Options};

const TWO_KERNELS: &str = "
    @group(0) @binding(0) var<storage, read_write> out: u32;
    fn helper(x: u32) -> u32 { var y = x; return y + 1u; }
    @compute @workgroup_size(1) fn one() { var a = 1u; out = helper(a); }
    @compute @workgroup_size(1) fn two() { var b = 2u; out = helper(b); }";

thread_local! {
    static LOG: RefCell<Vec<String>> = RefCell::default();
}

fn log(entry: String) {
    LOG.with_borrow_mut(|log| log.push(entry));
}

struct Counted;

impl Analysis for Counted {
    fn compute(module: &Module, function: FunctionId, _: &mut Analyses) -> Counted {
        log(format!("analyse:{}", module[function].head.name));
        Counted
    }
}

fn on_module(name: &'static str) -> Action {
    Action::read_only(move |_, _| log(name.into()))
}

fn on_kernels(name: &'static str) -> Action {
    Action::function(move |module, id, _| {
        module[id].head.entry.iter().for_each(|_| log(format!("{name}:{}", module[id].head.name)));
        Preserved::Everything
    })
}

fn consumer(preserved: Preserved) -> Action {
    Action::function(move |module, id, context| {
        module[id].head.entry.iter().for_each(|_| _ = context.analyses.get::<Counted>(module, id));
        preserved
    })
}

fn manager() -> PassManager {
    let passes = vec![
        PassInfo::new("whole", "", |_| on_module("whole")),
        PassInfo::new("a", "", |_| on_kernels("a")),
        PassInfo::new("b", "", |_| on_kernels("b")),
        PassInfo::new("late", "", |_| on_module("late")).requires(&["middle"]),
        PassInfo::new("middle", "", |_| on_module("middle")).requires(&["whole"]),
        PassInfo::new("hen", "", |_| on_module("hen")).requires(&["egg"]),
        PassInfo::new("egg", "", |_| on_module("egg")).requires(&["hen"]),
        PassInfo::new("keeps", "", |_| consumer(Preserved::Everything)),
        PassInfo::new("spoils", "", |_| consumer(Preserved::Nothing)),
    ];
    PassManager::new(Registry { passes, levels: Vec::new() })
}

fn logged(manager: &mut PassManager) -> String {
    manager.run(&mut Language::Wgsl.read(TWO_KERNELS).unwrap(), &mut Context::default()).unwrap();
    LOG.take().join(" ")
}

fn order(list: &str) -> String {
    let mut manager = manager();
    manager.add(list).unwrap();
    logged(&mut manager)
}

#[test]
fn prerequisites_run_first_unless_they_have_run() {
    assert_eq!(order("late"), "whole middle late");
    assert_eq!(order("whole,late,late,whole"), "whole middle late late whole");
}

#[test]
fn a_cycle_is_an_error_and_adds_nothing() {
    let mut manager = manager();
    assert!(manager.add("whole,hen").unwrap_err().to_string().contains("cycle"));
    assert_eq!(logged(&mut manager), "");
}

#[test]
fn each_kernel_goes_through_a_wave_before_the_next() {
    assert_eq!(order("whole,b,a,whole,a"), "whole b:one a:one b:two a:two whole a:one a:two");
}

#[test]
fn an_analysis_is_computed_once_for_each_kernel_unless_it_is_invalidated() {
    assert_eq!(order("keeps,keeps"), "analyse:one analyse:two");
    assert_eq!(order("spoils,keeps"), "analyse:one analyse:one analyse:two analyse:two");
}

#[test]
fn passes_can_be_added_run_again_and_cleared() {
    let mut manager = manager();
    manager.add_pass("mine", on_module("mine"));
    assert_eq!([logged(&mut manager), logged(&mut manager)], ["mine", "mine"]);
    manager.clear();
    assert_eq!(logged(&mut manager), "");
}

#[test]
fn one_kernel_can_be_optimized_alone() {
    let options = |kernel: &str| Options {
        settings: Settings { kernel: Some(kernel.into()), ..Settings::default() },
        ..Options::with_passes("O3")
    };
    let (before, after) =
        (crate::wgsl(TWO_KERNELS, "O0"), kerf::optimize(TWO_KERNELS, &options("one")).unwrap().wgsl());
    let function = |text: &str, name: &str| text.split("\n\n").find(|part| part.contains(name)).unwrap().to_owned();
    assert!(function(&after, "fn one").contains("out = 2u"));
    for name in ["fn two", "fn helper"] {
        assert_eq!(function(&before, name), function(&after, name));
    }
    assert!(kerf::optimize(TWO_KERNELS, &options("onw")).err().unwrap().to_string().contains("one"));
}

#[test]
fn every_pass_gives_the_same_when_one_manager_runs_it_again() {
    let sources = crate::files("examples/kernels");
    for pass in kerf::passes::registry().passes.iter().take(21) {
        let fresh = || {
            let mut manager = PassManager::new(kerf::passes::registry());
            manager.add(&format!("inline,ssa,dce,raise-for,{}", pass.name)).map(|()| manager).unwrap()
        };
        let mut reused = fresh();
        for (path, source) in &sources {
            let [first, second] = [&mut reused, &mut fresh()].map(|manager| {
                let mut module = Language::Wgsl.read(source).unwrap();
                manager.run(&mut module, &mut Context::default()).unwrap();
                module.to_string()
            });
            assert_eq!(first, second, "{} on {path:?}", pass.name);
        }
    }
}

#[test]
fn fix_repeats_until_nothing_changes_and_steps_have_statistics() {
    let steps = kerf::optimize(TWO_KERNELS, &Options::with_passes("fix(fold,ssa)")).unwrap().steps;
    assert_eq!(steps.iter().map(|step| &step.pass[..]).collect::<Vec<_>>(), ["fold", "ssa", "fold", "ssa"]);
    assert_eq!(steps[1].statistics["variables promoted"], 3);
}

#[test]
fn a_bad_list_says_where_and_why() {
    for (list, message, column) in [
        ("ssa,gvm", "did you mean `gvn`", 5),
        ("unroll(facter=2)", "did you mean `factor`", 8),
        ("unroll(factor=0)", "from 1 to 256", 15),
        ("hoist(branches=maybe)", "`true` or `false`", 16),
        ("combine(dce)", "cannot run inside `combine`", 9),
        ("fix(dce", "`)`", 7),
    ] {
        let error = kerf::optimize(TWO_KERNELS, &Options::with_passes(list)).err().unwrap();
        let text = error.render("list", list);
        assert!(
            error.kind == ErrorKind::Usage && text.contains(message) && text.contains(&format!("list:1:{column}")),
            "{text}"
        );
    }
}

#[test]
fn a_checked_kernel_is_checked_in_the_helpers_that_it_shares() {
    let source = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        fn put(at: u32) { out[at] = 1u; }
        @compute @workgroup_size(1) fn first() { put(out[0]); }
        @compute @workgroup_size(1) fn second() { put(0u); }";
    let mut options = kerf::Options { checked: true, ..kerf::Options::with_passes("O0") };
    options.settings.kernel = Some("first".into());
    assert!(kerf::optimize(source, &options).unwrap().wgsl().contains("at < arrayLength(&out)"));
}
