//! The built-in passes. Each is one file or folder with one `PASS`.

mod check_bounds;
mod copy_prop;
mod dce;
mod dse;
mod elide_barriers;
mod fold;
mod forward;
mod gvn;
mod hoist;
mod if_convert;
pub(crate) mod inline;
mod lower_for;
mod pre;
mod raise_for;
mod range;
pub mod schedule;
mod scoped;
mod sink;
mod sroa;
mod ssa;
mod strength_reduce;
mod unroll;
mod unswitch;

use crate::pipeline::{PassInfo, Registry};

const PASSES: &[PassInfo] = &[
    inline::PASS,
    sroa::PASS,
    ssa::PASS,
    forward::PASS,
    dse::PASS,
    check_bounds::PASS,
    fold::PASS,
    copy_prop::PASS,
    gvn::PASS,
    pre::PASS,
    range::PASS,
    strength_reduce::PASS,
    dce::PASS,
    hoist::PASS,
    sink::PASS,
    if_convert::PASS,
    unswitch::PASS,
    raise_for::PASS,
    lower_for::PASS,
    unroll::PASS,
    elide_barriers::PASS,
];

const LEVELS: &[(&str, &str)] = &[
    ("O0", ""),
    ("O1", "sroa,combine(ssa,fold,copy-prop,gvn,forward),dce,raise-for"),
    ("O2", "inline,sroa,combine(ssa,fold,copy-prop,gvn,forward),dse,dce,raise-for,hoist"),
    (
        "O3",
        "inline(budget=200),O2,hoist(through=true),unswitch,combine(unroll,fold,gvn),sroa,combine(ssa,fold,copy-prop,gvn,forward),\
         combine(range,strength-reduce(cheap=true),fold,gvn),dce,combine(if-convert,fold,gvn),pre,elide-barriers,\
         forward,dse,dce,raise-for,sink,hoist",
    ),
];

/// The built-in passes and levels.
pub fn registry() -> Registry {
    Registry { passes: [PASSES, schedule::PASSES].concat(), levels: LEVELS.to_vec() }
}
