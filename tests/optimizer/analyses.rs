//! The cache of analyses, and what the analyses find.

use kerf::analysis::*;
use kerf::ir::{Function, FunctionId, InstId, Module, Op, Type, Value, verify};
use kerf::{Format, Language};

const MAIN: FunctionId = FunctionId::new(0);

fn kernel(body: &str) -> Module {
    let source = format!(
        "@group(0) @binding(0) var<uniform> n: u32
        @group(0) @binding(1) var<storage, read_write> out: array<u32>
        @compute @workgroup_size(8, 4)
        fn main(@builtin(global_invocation_id) %id: vec3u, @builtin(local_invocation_index) %i: u32,
                @builtin(workgroup_id) %group: vec3u) {{ {body} }}"
    );
    Language::Ir.read(&source).unwrap_or_else(|error| panic!("{}", error.render("kernel", &source)))
}

fn named(module: &Module, name: &str) -> Value {
    let position = module[MAIN].locals.iter().position(|local| local.name.is_some_and(|found| &module[found] == name));
    kerf::ir::LocalId::new(position.unwrap()).into()
}

fn first(module: &Module, is_wanted: fn(Op) -> bool) -> InstId {
    InstId::new(module[MAIN].insts.iter().position(|inst| is_wanted(inst.op)).unwrap())
}

#[test]
fn several_returns_lead_to_one_block() {
    let module = kernel("if eq(%i, 0) { return }  if eq(%i, 1) { return }  store(access(out, %i), 1)");
    let cfg = Analyses::default().get::<Cfg>(&module, MAIN);
    assert_eq!(cfg.predecessors(cfg.exit).count(), 3);
    assert_eq!(cfg.graph.node_indices().filter(|&block| cfg.successors(block).count() == 0).count(), 1);
    assert_eq!(cfg.predecessors(cfg.entry).count(), 0);
}

#[test]
fn a_diamond_has_its_dominators_frontiers_phi_and_liveness() {
    let module = kernel(
        "%a = add(%i, 1)  %b = add(%i, 2)  %r = if eq(%i, 0) { exit %a } else { exit 5 }  store(access(out, %b), %r)",
    );
    let (mut analyses, branch) = (Analyses::default(), first(&module, |op| op == Op::If));
    let cfg = analyses.get::<Cfg>(&module, MAIN);
    let [then, otherwise, after] =
        [Role::Arm(branch, 0), Role::Arm(branch, 1), Role::After(branch)].map(|role| cfg.find(role).unwrap());
    assert_eq!(cfg[after].phis[0].value, named(&module, "r"));
    assert_eq!(cfg[after].phis[0].incoming[0], (then, named(&module, "a")));
    assert_eq!(analyses.get::<Dominators>(&module, MAIN).0.immediate_dominator(after), Some(cfg.entry));
    assert_eq!(analyses.get::<PostDominators>(&module, MAIN).0.immediate_dominator(cfg.entry), Some(after));
    assert_eq!(analyses.get::<Frontiers>(&module, MAIN).of(otherwise), [after]);
    let liveness = analyses.get::<Liveness>(&module, MAIN);
    assert_eq!(
        [then, otherwise, after].map(|block| liveness.is_live_in(block, named(&module, "a"))),
        [true, false, false]
    );
    assert!([then, otherwise, after].iter().all(|&block| liveness.is_live_in(block, named(&module, "b"))));
}

#[test]
fn a_lowered_for_has_a_head_a_body_and_an_exit() {
    let module = kernel(
        "%sum = for (%k = 0; %k < %i; %k += 1) with (%s = 0) { repeat add(%s, %k) }  store(access(out, %i), %sum)",
    );
    let module = kerf::optimize_module(module, &kerf::Options::with_passes("lower-for")).unwrap().module;
    let (cfg, looped) = (Analyses::default().get::<Cfg>(&module, MAIN), first(&module, Op::is_loop));
    let head = cfg.find(Role::Head(looped)).unwrap();
    assert_eq!((cfg[head].phis.len(), cfg.predecessors(head).count(), cfg.successors(head).count()), (2, 2, 2));
    assert_eq!(cfg.graph.edge_weights().filter(|&&edge| edge == Edge::Back).count(), 1);
    let dot = String::from_utf8(Format::Dot.emit(&module).unwrap()).unwrap();
    assert!(["head", "body", "exit", "phi"].iter().all(|word| dot.contains(word)), "{dot}");
}

#[test]
fn invalidating_reaches_what_was_built_on_it_and_no_further() {
    let (module, mut analyses) = (kernel("if eq(%i, 0) { return }"), Analyses::default());
    let fetch =
        |analyses: &mut Analyses| (analyses.get::<Frontiers>(&module, MAIN), analyses.get::<Affine>(&module, MAIN)).0;
    let frontiers = fetch(&mut analyses);
    assert!(std::rc::Rc::ptr_eq(&frontiers, &fetch(&mut analyses)));
    analyses.invalidate::<Dominators>(MAIN);
    assert!(analyses.cached::<Frontiers>(MAIN).is_none() && analyses.cached::<Cfg>(MAIN).is_some());
    fetch(&mut analyses);
    analyses.invalidate_structure(MAIN);
    assert!(analyses.cached::<Frontiers>(MAIN).is_none() && analyses.cached::<Cfg>(MAIN).is_none());
    assert!(analyses.cached::<Affine>(MAIN).is_some());
}

#[test]
fn a_phi_can_be_inserted_and_operands_replaced_in_a_clone() {
    let original = kernel("if eq(%i, 0) { }  store(access(out, %i), 77)");
    let (mut module, branch) = (original.clone(), first(&original, |op| op == Op::If));
    module.edit(MAIN, |module, function| {
        let (phi, placeholder) = (function.add_result(branch, Type::U32, None), module.u32(77));
        function.visit_operands(|operand| *operand = if *operand == placeholder { phi } else { *operand });
        for (&exit, number) in Jumps::of(function).exits(branch).iter().zip(1..) {
            function[exit].args.push(module.u32(number));
        }
    });
    verify(&module).unwrap();
    assert!(module.to_string().contains("exit 2u") && !module.to_string().contains("77u"));
    assert!(original.to_string().contains("77u") && original[MAIN].size(Function::BODY) == 4);
}

#[test]
fn ranges_follow_sizes_loops_and_wrapping() {
    let module = kernel(
        "%below = sub(%i, 1)  %shifted = sub(add(%i, 40), 8)  %ratio = div(100, add(%i, 1))  %groups = extract(%group, 0)
        %signed = sub(convert<i32>(%i), 5i)  %gap = sub(50, %i)
        for (%k = 2; %k < %i; %k += 3) { store(access(out, %k), 1) }
        for (%wraps = 2; %wraps < load(n); %wraps += 3) { store(access(out, %wraps), 1) }",
    );
    let ranges = Analyses::default().get::<Ranges>(&module, MAIN);
    let all = i64::from(u32::MAX);
    let expected = [("i", 0, 31), ("below", 0, all), ("shifted", 32, 63), ("ratio", 3, 100), ("groups", 0, all)];
    for (name, min, max) in
        expected.into_iter().chain([("signed", -5, 26), ("gap", 19, 50), ("k", 2, 30), ("wraps", 0, all - 1)])
    {
        assert_eq!(ranges.of(&module, named(&module, name)), Range::new(min, max), "{name}");
    }
}

#[test]
fn divergence_spreads_by_axis_through_data_and_branches() {
    let module = kernel(
        "%y = extract(%id, 1)  %z = extract(%id, 2)  %same = add(load(n), extract(%group, 0))
        %chosen = if eq(%y, 0) { exit 1 } else { exit 2 }
        %trips = for (%k = 0; %k < %i; %k += 1) with (%count = 0) { repeat add(%count, 1) }
        %loaded = load(access(out, 0))",
    );
    let divergence = Analyses::default().get::<Divergence>(&module, MAIN);
    let of = |name| divergence.of(named(&module, name));
    assert_eq!([of("y"), of("chosen")], [Varies::local(1) | Varies::group(1); 2]);
    assert_eq!(
        [of("z"), of("same"), of("k"), of("loaded")],
        [Varies::group(2), Varies::group(0), Varies::NEVER, Varies::ALWAYS]
    );
    assert!(of("count").is_uniform() && !of("trips").is_uniform());
}

#[test]
fn indices_are_affine_in_the_ids() {
    let module = kernel("%n = load(n)  %at = add(sub(shl(extract(%id, 0), 2), %i), add(mul(%n, 3), 7))");
    let form = Analyses::default().get::<Affine>(&module, MAIN).of(&module, named(&module, "at"));
    let terms = [Term::Local(0), Term::Local(1), Term::Group(0), Term::Value(named(&module, "n"))];
    assert_eq!((form.constant, terms.map(|term| form.factor(term) as i32)), (7, [3, -8, 32, 3]));
}
