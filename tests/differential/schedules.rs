//! Pass lists as the tuner writes them, with factors that small workgroups can take.

use proptest::prelude::*;
use proptest::sample::select;

use crate::plan::Pipeline;

fn coarsen() -> impl Strategy<Value = String> {
    let factors = (select(&[1, 2, 2, 3, 4, 4, 8]), select(&[1, 1, 2, 3]), select(&[1, 1, 1, 2]));
    let layouts = select(&[
        "",
        "",
        "",
        "lanes=strided,",
        "lanes=strided,",
        "merge=true,",
        "spacing=2,",
        "spacing=3,",
        "jam=false,",
    ]);
    (factors, layouts, select(&[0, 1, 1, 3]))
        .prop_map(|((x, y, z), layout, lockstep)| format!("coarsen({layout}x={x},y={y},z={z},lockstep={lockstep})"))
}

pub fn pipelines() -> impl Strategy<Value = Pipeline> {
    let opening =
        select(&["O0", "O2", "specialize", "O2,specialize(floats=false),O2,unroll", "O3", "simplify-indices"]);
    let others = select(&[
        "vectorize",
        "tile(size=2)",
        "tile(size=3)",
        "privatize-atomics",
        "privatize-atomics(scope=invocation,slots=2)",
        "reshape-workgroup(transpose=true)",
        "reshape-workgroup(x=8)",
        "reshape-workgroup(x=12,y=2)",
        "reshape-workgroup(x=1,y=4)",
        "simplify-indices(multiply=true)",
        "unroll(factor=4)",
        "reorder",
    ]);
    let item = prop_oneof![coarsen(), others.prop_map(String::from)].no_shrink();
    (opening, prop::collection::vec(item, 1..=3), select(&["O0", "O2"]), prop::bool::weighted(0.25)).prop_map(
        |(opening, mut items, closing, fixed_launch)| {
            items.insert(0, opening.into());
            items.push(closing.into());
            Pipeline { items, checked: false, fixed_launch, fast_math: false }
        },
    )
}
