//! The shape of a random test case, as proptest draws and shrinks it.
//!
//! A plan is a tree of seeds. `program` turns any plan into a well-defined kernel, so every step of
//! shrinking (dropping a statement, unwrapping a construct, flattening expressions) gives another.

use kerf::pipeline::{OptionValue, PassInfo, Registry};
use proptest::collection::vec;
use proptest::prelude::*;

#[derive(Clone, Debug)]
pub struct Node {
    /// Decides which statement this is, and all within it.
    pub seed: u32,
    /// How deep its expressions are.
    pub depth: u32,
    /// With no arms, a simple statement. Otherwise a construct, or if not `wrapped` only its contents.
    pub arms: Vec<Vec<Node>>,
    pub wrapped: bool,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Decides the launch, and which features the program has.
    pub seed: u32,
    pub body: Vec<Node>,
    pub helpers: Vec<Vec<Node>>,
    /// One bit for each variable that is written out at the end.
    pub observed: u32,
}

/// A pass list and the options to run it with.
#[derive(Clone, Debug)]
pub struct Pipeline {
    pub items: Vec<String>,
    pub checked: bool,
    pub fixed_launch: bool,
    pub fast_math: bool,
}

fn seed() -> impl Strategy<Value = u32> {
    any::<u32>().no_shrink()
}

fn block(levels: u32, most: usize) -> BoxedStrategy<Vec<Node>> {
    let simple = (seed(), 0..=3u32).prop_map(|(seed, depth)| Node { seed, depth, arms: Vec::new(), wrapped: false });
    if levels == 0 {
        return vec(simple, 0..=most).boxed();
    }
    let construct = (prop::bool::weighted(0.97), vec(block(levels - 1, 3), 1..=2), seed(), 0..=2u32)
        .prop_map(|(wrapped, arms, seed, depth)| Node { seed, depth, arms, wrapped });
    vec(prop_oneof![5 => simple, 3 => construct], 0..=most).boxed()
}

pub fn plans() -> impl Strategy<Value = Plan> {
    (block(4, 12), vec(block(2, 4), 0..=3), prop::bits::u32::ANY, seed())
        .prop_map(|(body, helpers, observed, seed)| Plan { seed, body, helpers, observed })
}

/// One use of a pass, with some of its options set.
fn pass(info: PassInfo) -> BoxedStrategy<String> {
    let options = info.options.iter().map(|option| {
        let (least, greatest) = option.range;
        // A budget may be large, but a large factor would only make the kernel slow to test.
        let [large, larger] = if matches!(option.default, OptionValue::Number(50..)) { [100, 2000] } else { [1, 0] };
        let usual = [1, 2, 2, 3, 4, 4, 8, large, larger].map(|number: u32| number.clamp(least, greatest.max(least)));
        let values: Vec<String> = match option.default {
            OptionValue::Bool(_) => vec!["true".into(), "false".into()],
            OptionValue::Number(_) => usual.iter().map(u32::to_string).collect(),
            OptionValue::Word(_) => option.choices.iter().map(|&choice| choice.into()).collect(),
        };
        prop::option::of(prop::sample::select(values).prop_map(|value| format!("{}={value}", option.name)))
    });
    let spell = move |given: Vec<Option<String>>| match given.into_iter().flatten().collect::<Vec<_>>().join(",") {
        given if given.is_empty() => info.name.into(),
        given => format!("{}({given})", info.name),
    };
    options.collect::<Vec<_>>().prop_map(spell).boxed()
}

/// Lists of the registry's passes and levels, so that a new pass is tested without a word here.
pub fn pipelines(registry: &Registry) -> impl Strategy<Value = Pipeline> + use<> {
    let any_of = |passes: Vec<PassInfo>| prop::strategy::Union::new(passes.into_iter().map(pass)).no_shrink();
    let combines = |info: &&PassInfo| {
        kerf::pipeline::PassManager::new(registry.clone()).add(&format!("combine({})", info.name)).is_ok()
    };
    let (single, hooks) = (any_of(registry.passes.clone()), registry.passes.iter().filter(combines));
    let hooks =
        hooks.map(|&info| prop::option::weighted(0.45, pass(info).no_shrink())).collect::<Vec<_>>().prop_shuffle();
    let hooks = hooks.prop_map(|members| members.into_iter().flatten().collect::<Vec<_>>());
    let levels = prop::sample::select(registry.levels.iter().map(|level| level.0.to_string()).collect::<Vec<_>>());
    let item = prop_oneof![
        12 => single.clone(),
        2 => hooks.prop_map(|names| if names.is_empty() { "O0".into() } else { format!("combine({})", names.join(",")) }),
        1 => vec(single, 1..=3).prop_map(|members| format!("fix({})", members.join(","))),
        2 => levels.clone(),
    ];
    // Most passes find little to do until variables are values.
    let opening = prop_oneof![
        1 => Just(String::new()),
        1 => Just("ssa".into()),
        3 => Just("inline,sroa,ssa".into()),
        3 => levels,
    ];
    let rarely = || prop::bool::weighted(0.12);
    (vec(item, 0..=6), opening, rarely(), rarely(), rarely()).prop_map(
        |(mut items, opening, checked, fixed_launch, fast_math)| {
            items.splice(..0, (!opening.is_empty()).then_some(opening));
            Pipeline { items, checked, fixed_launch, fast_math }
        },
    )
}
