//! Typed 32-bit ids.

use std::fmt;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// An instruction of one function.
    InstId,
    /// A region of one function.
    RegionId,
    /// A parameter or result in one function.
    LocalId,
    /// An interned constant.
    ConstId,
    /// A module-scope variable.
    GlobalId,
    /// A pipeline constant.
    OverrideId,
    /// A function. Callees have lower ids than their callers.
    FunctionId,
    /// A struct declaration.
    StructId,
    /// An interned name hint.
    Name,
}

/// An operand, packed into one word. See [`ValueKind`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Local(LocalId),
    /// A pointer to the variable, or the texture or sampler itself.
    Global(GlobalId),
    Override(OverrideId),
    Const(ConstId),
}

const TAG_SHIFT: u32 = 30;

impl Value {
    pub fn kind(self) -> ValueKind {
        let index = self.0 & ((1 << TAG_SHIFT) - 1);
        match self.0 >> TAG_SHIFT {
            0 => ValueKind::Local(LocalId(index)),
            1 => ValueKind::Global(GlobalId(index)),
            2 => ValueKind::Override(OverrideId(index)),
            _ => ValueKind::Const(ConstId(index)),
        }
    }

    pub fn local(self) -> Option<LocalId> {
        (self.0 >> TAG_SHIFT == 0).then_some(LocalId(self.0))
    }

    pub fn global(self) -> Option<GlobalId> {
        match self.kind() {
            ValueKind::Global(id) => Some(id),
            _ => None,
        }
    }

    pub fn is_const(self) -> bool {
        matches!(self.kind(), ValueKind::Const(_))
    }
}

macro_rules! value_from {
    ($($id:ident = $tag:literal),*) => {$(
        impl From<$id> for Value {
            fn from(id: $id) -> Value {
                Value($tag << TAG_SHIFT | id.0)
            }
        }
    )*};
}

value_from!(LocalId = 0, GlobalId = 1, OverrideId = 2, ConstId = 3);

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}
