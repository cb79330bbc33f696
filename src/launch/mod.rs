//! The launch header, and the buffers, textures and dispatches that it describes.
//!
//! A [`Header`] is what the text says. A [`Launch`] is that checked against a module, with every
//! default filled in; it allocates nothing until [`Launch::contents`] is called.

mod compare;
mod contents;
mod files;
#[cfg(feature = "data-files")]
pub mod formats;
mod header;
mod layout;
mod lines;
mod number;
mod parse;
mod resolve;
mod resource;
mod view;

pub use compare::{Deviation, Difference, Precision};
pub use contents::{Contents, DEFAULT_MAX_BYTES, zeroed};
pub use files::{DataFile, Files, NumberArray, Pixels, Scaling};
pub use header::{Address, Bind, Compare, Data, Fill, Filter, Header, Show, Step, Word};
pub use layout::Layout;
pub use number::Number;
pub use resolve::{Dispatch, Launch, MAX_PARAMETER_BYTES, find_kernels, override_words, workgroup_size};
pub use resource::{DEFAULT_TEXTURE_SIDE, Kind, Resource, Sampler, Texels};
pub use view::{Image, Rows};
