//! The statements of a function on their way from the IR to text.

use crate::Span;
use crate::ir::{InstId, Name, Op, Test, Type, Value, Values};

/// Indexes [`Body::variables`].
pub type VariableId = usize;

/// A variable that the writer introduces: for phis, as a flag, or to hold a value for a moment.
pub struct Variable {
    pub ty: Type,
    pub name: Option<Name>,
    /// The name if there is no hint.
    pub role: &'static str,
    /// It is never assigned, so `let` will do.
    pub constant: bool,
    /// The loop outside of which it is never mentioned.
    pub confined_to: Option<InstId>,
}

#[derive(Default)]
pub struct Body {
    pub statements: Vec<Statement>,
    pub variables: Vec<Variable>,
    /// For each local that is a phi, its variable.
    pub homes: Vec<Option<VariableId>>,
}

impl Body {
    pub fn add_variable(&mut self, ty: Type, name: Option<Name>, role: &'static str) -> VariableId {
        self.variables.push(Variable { ty, name, role, constant: false, confined_to: None });
        self.variables.len() - 1
    }

    pub fn home(&self, value: Value) -> Option<VariableId> {
        *self.homes.get(value.local()?.index())?
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Value(Value),
    /// What an instruction computes, on its way into the variable where its result lives.
    Result(InstId),
    Variable(VariableId),
    Bool(bool),
    /// A `for`'s test of its counter against its end.
    Test(VariableId, Test, Bound),
}

/// A `for`'s end or step: a value that never changes, or a copy of one that might.
#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    Value(Value),
    Variable(VariableId),
}

#[derive(Clone)]
pub struct Statement {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone)]
pub enum Kind {
    Inst(InstId),
    Declare(VariableId, Option<Source>),
    Assign(VariableId, Source),
    /// Adds a `for`'s step to its counter.
    Advance(VariableId, Bound),
    If {
        test: Source,
        negated: bool,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// With no selector, this is a block that `break` can leave.
    Switch {
        label: InstId,
        selector: Option<Value>,
        arms: Vec<(Values, Vec<Statement>)>,
    },
    /// `may_continue` says that `continue` may stand for leaving a block at the end of the body.
    Loop {
        label: InstId,
        body: Vec<Statement>,
        continuing: Vec<Statement>,
        may_continue: bool,
    },
    Return(Option<Value>),
    Break,
    Continue,
    /// Gone once the tree is legal.
    Block {
        label: InstId,
        body: Vec<Statement>,
    },
    /// An `exit` or `repeat`; gone once the tree is legal. `flagged` says that its flag is set.
    Jump {
        to: Op,
        flagged: bool,
    },
}

impl Kind {
    pub fn at(self, span: Span) -> Statement {
        Statement { kind: self, span }
    }

    pub fn jump(to: Op) -> Kind {
        Kind::Jump { to, flagged: false }
    }

    /// `if test { then }`
    pub fn when(test: Source, negated: bool, then: Statement) -> Kind {
        Kind::If { test, negated, then: vec![then], otherwise: Vec::new() }
    }

    /// The test of `if test { only }`, whether it is negated, and that one statement.
    pub fn as_guard(&self) -> Option<(Source, bool, &Kind)> {
        match self {
            Kind::If { test, negated, then, otherwise } => match (&then[..], &otherwise[..]) {
                ([only], []) => Some((*test, *negated, &only.kind)),
                ([], [only]) => Some((*test, !negated, &only.kind)),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Whether `test` holds for a statement of `list`, at any depth.
pub fn any(list: &[Statement], into_loops: bool, test: &impl Fn(&Kind) -> bool) -> bool {
    list.iter().any(|statement| {
        test(&statement.kind)
            || match &statement.kind {
                Kind::If { then, otherwise, .. } => any(then, into_loops, test) || any(otherwise, into_loops, test),
                Kind::Switch { arms, .. } => arms.iter().any(|arm| any(&arm.1, into_loops, test)),
                Kind::Loop { body, continuing, .. } => {
                    into_loops && (any(body, true, test) || any(continuing, true, test))
                }
                Kind::Block { body, .. } => any(body, into_loops, test),
                _ => false,
            }
    })
}

/// Whether control may reach the end of `list`. It errs towards yes.
pub fn falls_through(list: &[Statement]) -> bool {
    match list.last().map(|last| &last.kind) {
        Some(Kind::Jump { .. } | Kind::Return(_) | Kind::Break | Kind::Continue) => false,
        Some(Kind::If { then, otherwise, .. }) => falls_through(then) || falls_through(otherwise),
        _ => true,
    }
}
