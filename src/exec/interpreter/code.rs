//! A kernel as the interpreter runs it: flat steps on rows.

use smallvec::SmallVec;

use super::Counts;
use crate::Span;
use crate::ir::{Op, Scalar, Space, Type};
use crate::launch::Layout;

/// One word for each lane.
pub type Row = u32;
pub type Rows = SmallVec<Row, 4>;

/// A place at which lanes wait.
pub type Label = usize;

/// Row 0 always holds zeros.
pub const ZERO: Row = 0;

/// The offset of an access that is out of bounds. Real ones lie below it.
pub const NOWHERE: u32 = u32::MAX;

/// An index that is known only at run time.
#[derive(Clone, Copy)]
pub struct Term {
    pub index: Row,
    pub len: u32,
    pub stride: u32,
    pub signed: bool,
    /// Whether `len` comes from the size of a binding rather than from a type.
    pub is_runtime_sized: bool,
}

/// An offset for each lane: the base, plus each term's index times its stride.
#[derive(Clone, Default)]
pub struct Offset {
    pub base: u32,
    pub terms: SmallVec<Term, 2>,
}

/// What a pointer points into.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Root {
    /// Function and private variables, which each lane has to itself. Offsets count scalars.
    Private,
    /// One of [`Code::memories`]. Offsets count bytes.
    Shared(usize),
}

/// A load, store or atomic.
pub struct Access {
    pub offset: Offset,
    /// The row of each scalar, its distance from the offset, and whether memory holds it as an `f16`.
    pub scalars: Vec<(Row, u32, bool)>,
    /// For a store to one component of a vector, which WGSL lets a device do by writing them all: where
    /// the vector is, and its size.
    pub vector: Option<(Offset, u32)>,
    /// The variable, for messages.
    pub name: String,
    pub span: Span,
}

/// An op that is done lane by lane on whole values.
pub struct Call {
    pub op: Op,
    pub args: Vec<(Type, Rows)>,
    pub result: Option<Type>,
    pub out: Rows,
    pub span: Span,
}

pub enum Step {
    /// Starts a run of steps without a jump, the given one of [`Code::runs`].
    Count(usize),
    /// A lanewise op.
    Map {
        op: Op,
        from: Scalar,
        to: Scalar,
        out: Row,
        args: [Row; 4],
    },
    /// Any other pure op.
    Evaluate(Box<Call>),
    /// Sets each first row from the second, for the active lanes.
    Copy(Box<[(Row, Row)]>),
    /// Works an offset out, for a pointer that is passed to a function.
    Locate(Row, Box<Offset>),
    /// Reads a value at a dynamic index. `from` holds rows, or if `is_constant` the words themselves.
    Pick {
        from: Box<[u32]>,
        is_constant: bool,
        access: Box<Access>,
    },
    /// Sets so many private scalars to zero.
    Clear(Box<Access>, u32),
    Load(Root, Box<Access>),
    Store(Root, Box<Access>),
    /// The access's scalars are the operands, and the rows are the results.
    Atomic {
        op: Op,
        signed: bool,
        memory: usize,
        access: Box<Access>,
        out: Rows,
    },
    Barrier(Space, Span),
    Subgroup(Box<Call>),
    /// With the memory of the texture and of the sampler, which are left out of the call's operands.
    Texture(usize, Option<usize>, Box<Call>),

    /// The lanes whose condition is false go to wait. If none stays, go on at `skip`.
    Branch {
        condition: Row,
        wait: Label,
        skip: usize,
    },
    /// Sends each lane to wait at the label of its case, or else at `default`. Cases are in order.
    Switch {
        selector: Row,
        cases: Box<[(u32, Label)]>,
        default: Label,
    },
    /// All active lanes go to wait.
    Jump(Label),
    /// The lanes that wait here become active. If there are none, go on at `skip`.
    Join {
        label: Label,
        skip: usize,
    },
    /// If lanes wait here, they become active and go back to `start`.
    Again {
        label: Label,
        start: usize,
        span: Span,
    },
    /// Goes to the start of the given one of [`Code::routines`].
    Call(usize),
    Return,
}

/// Memory that invocations share, or a texture or sampler.
pub struct Shared {
    pub name: String,
    pub space: Space,
    pub home: Home,
}

pub enum Home {
    /// The launch's resource at this position.
    Resource(usize),
    /// A variable of so many bytes in each workgroup.
    Workgroup(Layout, u32),
}

#[derive(Clone, Copy)]
pub enum Builtin {
    LocalId(usize),
    LocalIndex,
    GlobalId(usize),
    GroupId(usize),
    Groups(usize),
    SubgroupSize,
    SubgroupLane,
    SubgroupId,
    Subgroups,
}

#[derive(Default)]
pub struct Code {
    pub steps: Vec<Step>,
    /// The source location of each step.
    pub spans: Vec<Span>,
    /// Where each function's steps start. The first is the kernel's.
    pub routines: Vec<usize>,
    /// What one lane executes in each run of steps.
    pub runs: Vec<Vec<(Span, Counts)>>,
    pub rows: u32,
    pub labels: usize,
    /// The rows that hold the same word in every lane, for good.
    pub constants: Vec<(Row, u32)>,
    pub builtins: Vec<(Row, Builtin)>,
    pub memories: Vec<Shared>,
    pub private_scalars: u32,
    pub workgroup_size: [u32; 3],
    /// The invocations of one workgroup.
    pub group_lanes: u32,
    /// Whether workgroups must run by increasing index, since one may wait for those before it.
    pub may_wait_for_workgroups: bool,
}
