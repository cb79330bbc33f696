//! The text form of the IR, and what it shares with WGSL text.

mod declarations;
mod instructions;
mod lexer;
mod listing;
mod print;
pub(crate) mod trivia;

pub use declarations::parse;
pub use listing::Listing;
pub use print::{Numbering, Speller, print};
pub(crate) use print::{attributes, member_attributes};

impl std::fmt::Display for super::Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&print(self, Numbering::InOrder).text)
    }
}
