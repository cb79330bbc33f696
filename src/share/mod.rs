//! An experiment in the playground, and the link that holds it.

mod experiment;
mod link;

pub use experiment::{Baseline, Experiment, Output, Recipe, View};
pub use link::{CHAT_LIMIT, INFLATED_BYTES, decode, encode, length_warning, link};
