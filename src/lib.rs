//! Kerf, an optimizer for WebGPU kernels.
//!
//! [`optimize`] takes WGSL or IR text through a pass list. To write a pass, see [`pipeline`].

pub mod analysis;
#[cfg(feature = "backends")]
pub mod backends;
mod emit;
mod error;
pub mod exec;
pub mod ir;
pub mod launch;
pub mod limits;
#[cfg(any(feature = "backends", feature = "gpu"))]
mod naga_pointers;
mod optimize;
pub mod passes;
pub mod pipeline;
pub mod share;
#[cfg(feature = "gpu")]
pub mod tune;
pub mod wgsl;

pub use emit::Format;
pub use error::{Error, ErrorKind, LineIndex, Position, Result, Span};
pub use optimize::{Language, Optimized, Options, optimize, optimize_module};

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
