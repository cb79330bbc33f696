//! WGSL in and out.

mod read;
mod write;

pub use read::{WEBGPU as NAGA_CAPABILITIES, for_naga, read};
pub use write::write;

/// Whether WGSL reserves `name`, or gives it to a built-in function or type.
fn is_predeclared(name: &str) -> bool {
    use naga::keywords::wgsl::{BUILTIN_IDENTIFIER_SET, RESERVED_SET};
    RESERVED_SET.contains(name)
        || BUILTIN_IDENTIFIER_SET.contains(name)
        || is_type_alias(name)
        || crate::ir::Op::from_name(name).is_some_and(|op| op.syntax() == crate::ir::Syntax::Call)
}

/// Whether `name` is the short form of a vector or matrix type.
fn is_type_alias(name: &str) -> bool {
    matches!(
        name.as_bytes(),
        [b'v', b'e', b'c', b'2'..=b'4', b'i' | b'u' | b'f' | b'h']
            | [b'm', b'a', b't', b'2'..=b'4', b'x', b'2'..=b'4', b'f' | b'h']
    )
}
