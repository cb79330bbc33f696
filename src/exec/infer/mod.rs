//! Infers a launch header for a kernel that has none.
//!
//! `roles` finds how the kernel uses each integer parameter, `guess` turns those roles and the sizes of any data files
//! into headers, and `search` improves the best of them by trying changes in the interpreter, as `trial` scores them.
//! Names play no part. The result depends only on the module and the files.

mod guess;
mod roles;
mod search;
mod trial;

pub use self::trial::LaunchQuality;
use super::Setup;
use crate::Result;
use crate::ir::Module;
use crate::launch::Header;

/// A header that runs each compute entry point in turn, or only `setup.kernel`, and how well it does if it ran.
pub fn infer_header(module: &Module, setup: &Setup) -> Result<(Header, Option<LaunchQuality>)> {
    Ok(search::find_best_header(&guess::Interface::new(module, setup)?))
}
