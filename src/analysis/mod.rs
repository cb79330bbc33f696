//! Facts about a function, computed on demand and cached by type.

mod affine;
mod barriers;
mod cache;
mod cfg;
mod diagram;
mod divergence;
mod dominance;
mod effects;
mod jumps;
mod liveness;
mod pointers;
mod ranges;
mod uniformity;

pub use affine::{Affine, Form, Term};
pub use barriers::{NonUniformBarrier, Variables, find_non_uniform_barrier};
pub use cache::{Analyses, Analysis, Preserved};
pub use cfg::{Block, BlockId, Cfg, Edge, Phi, Role};
pub use diagram::{Diagram, DiagramBlock, DiagramEdge, dot};
pub use divergence::{Divergence, Varies};
pub use dominance::{Dominators, Frontiers, PostDominators};
pub use effects::{Access, Effects, Footprint, Summary, is_mutable};
pub use jumps::Jumps;
pub use liveness::Liveness;
pub use pointers::{Overlap, fixed_index, indexed_types, is_shared, is_speculable, overlap, split_offset};
pub use ranges::{Range, Ranges};
pub use uniformity::MustBeUniform;
