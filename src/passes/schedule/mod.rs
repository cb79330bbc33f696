//! Passes that change how work is divided among invocations.
//!
//! Each works on a [`Kernel`](kernel::Kernel), an entry point with everything inlined, and either
//! changes it whole or declines with a remark.

mod coarsen;
mod code;
mod indices;
mod jam;
mod kernel;
mod privatize;
mod registers;
mod reorder;
mod reshape;
mod specialize;
mod tile;
mod tuned;
mod vectorize;

#[cfg(feature = "gpu")]
pub(crate) use self::{
    kernel::{Input, dimensions, get_invocation_limit},
    reshape::cooperation,
    tuned::{Known, Tuned},
};
use crate::pipeline::PassInfo;

pub(super) const PASSES: &[PassInfo] = &[
    specialize::PASS,
    coarsen::PASS,
    reshape::PASS,
    vectorize::PASS,
    tile::PASS,
    privatize::PASS,
    indices::PASS,
    reorder::PASS,
];

/// Whether `pass` is one that changes a kernel whole or not at all.
#[cfg(feature = "gpu")]
pub(crate) fn is_schedule(pass: &str) -> bool {
    ![indices::PASS.name, reorder::PASS.name].contains(&pass) && PASSES.iter().any(|known| known.name == pass)
}
