//! Runs passes: pass lists, the manager, and the rewriter that several passes can share.

mod context;
mod hooks;
mod list;
mod manager;
mod registry;
mod rewriter;

pub use context::{Context, Remark, RemarkKind, Settings};
pub use hooks::{Checkpoint, Expansion, Hooks, Node, Rewrite, Snapshot};
pub use list::{Item, parse_list};
pub use manager::{PassManager, Step};
pub use registry::{Action, OptionInfo, OptionValue, Options, PassInfo, Registry};
pub use rewriter::{Rewriter, rewrite};
