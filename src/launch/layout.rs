//! Where each number of a buffer or texture lies, apart from any module.

use super::header::number_text;
use super::{Data, Number};
use crate::ir::{ArrayLen, Type, TypeKind, Types};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    Number(Number),
    /// A vector, matrix or array, or an axis of a texture.
    List {
        element: Box<Layout>,
        len: u64,
        stride: u64,
    },
    /// Each member's name, offset and layout.
    Struct(Vec<(String, u64, Layout)>),
}

impl Layout {
    /// The layout of `ty`, with `runtime_len` elements in its runtime-sized array.
    pub fn of(types: &Types, ty: Type, runtime_len: u64) -> Layout {
        if let Some(declared) = types.as_struct(ty) {
            let members = declared.members.iter();
            return Layout::Struct(
                members.map(|m| (m.name.clone(), m.offset, Layout::of(types, m.ty, runtime_len))).collect(),
            );
        }
        match (types.part(ty, 0), types.kind(ty)) {
            (Some(part), _) => Layout::List {
                element: Box::new(Layout::of(types, part, runtime_len)),
                len: types.len(ty).map_or(runtime_len, u64::from),
                stride: types.stride(part),
            },
            (None, TypeKind::Atomic(scalar)) => Layout::Number(scalar.into()),
            (None, _) => Layout::Number(ty.component().map_or(Number::U32, Number::from)),
        }
    }

    /// Whether `ty` is too much for [`of`](Self::of): structs that each hold the last one twice grow exponentially.
    pub(super) fn is_too_intricate(types: &Types, ty: Type) -> bool {
        let mut pending = vec![ty];
        for _ in 0..1 << 18 {
            let Some(ty) = pending.pop() else { return false };
            match types.as_struct(ty) {
                Some(declared) => pending.extend(declared.members.iter().map(|member| member.ty)),
                None => pending.extend(types.part(ty, 0)),
            }
        }
        true
    }

    /// The offset and element type of the runtime-sized array in `ty`, if it has one.
    pub fn runtime_array(types: &Types, ty: Type) -> Option<(u64, Type)> {
        let last = types.as_struct(ty).and_then(|declared| declared.members.last());
        let (offset, ty) = last.map_or((0, ty), |member| (member.offset, member.ty));
        if let TypeKind::Array(element, ArrayLen::Runtime) = types.kind(ty) { Some((offset, element)) } else { None }
    }

    /// How many numbers there are.
    pub fn count(&self) -> u64 {
        match self {
            Layout::Number(_) => 1,
            Layout::List { element, len, .. } => element.count().saturating_mul(*len),
            Layout::Struct(members) => members.iter().fold(0, |sum, member| sum.saturating_add(member.2.count())),
        }
    }

    /// Every kind of number that occurs.
    pub fn kinds(&self) -> Vec<Number> {
        match self {
            Layout::Number(number) => vec![*number],
            Layout::List { element, .. } => element.kinds(),
            Layout::Struct(members) => {
                let mut kinds: Vec<_> = members.iter().flat_map(|member| member.2.kinds()).collect();
                kinds.sort_by_key(|&kind| kind as u8);
                kinds.dedup();
                kinds
            }
        }
    }

    /// Visits the offset and kind of each number, in the order of declaration.
    pub fn each(&self, start: usize, visit: &mut impl FnMut(usize, Number)) {
        match self {
            Layout::Number(number) => visit(start, *number),
            Layout::List { element, len, stride } => {
                let starts = (0..*len as usize).map(|index| start + index * *stride as usize);
                match **element {
                    Layout::Number(number) => starts.for_each(|at| visit(at, number)),
                    _ => starts.for_each(|at| element.each(at, visit)),
                }
            }
            Layout::Struct(members) => members.iter().for_each(|(_, at, part)| part.each(start + *at as usize, visit)),
        }
    }

    /// The way to the number at `offset`, such as `[3].position[1]`.
    pub fn path(&self, offset: u64) -> String {
        match self {
            Layout::Number(_) => String::new(),
            Layout::List { element, stride, .. } => format!("[{}]{}", offset / stride, element.path(offset % stride)),
            Layout::Struct(members) => match members.iter().rfind(|member| member.1 <= offset) {
                Some((name, start, part)) => format!(".{name}{}", part.path(offset - start)),
                None => String::new(),
            },
        }
    }

    /// The offset and layout of part `index`.
    pub fn part(&self, index: u32) -> Option<(u64, &Layout)> {
        match self {
            Layout::Number(_) => None,
            Layout::List { element, len, stride } => {
                (u64::from(index) < *len).then(|| (u64::from(index) * stride, &**element))
            }
            Layout::Struct(members) => members.get(index as usize).map(|member| (member.1, &member.2)),
        }
    }

    /// Pairs the numbers of `data` with their offsets. A list may stop short, and a table leave members out.
    pub(super) fn place(&self, data: &Data, start: u64, path: &str, out: &mut Vec<Placed>) -> Result<()> {
        let fail = |what: String| Err(Error::input(format!("`{path}` {what}")));
        match (self, data) {
            (&Layout::Number(number), &Data::Number(value)) if number.holds(value) => {
                out.push(Placed { offset: start, number, value: number.round(value) });
            }
            (Layout::Number(number), Data::Number(value)) => {
                return fail(format!("has type {}, which cannot hold {}", number.name(), number_text(*value)));
            }
            (Layout::List { len, .. }, Data::List(items)) if items.len() as u64 > *len => {
                return fail(format!("has {len} elements, but the list has {}", items.len()));
            }
            (Layout::List { element, stride, .. }, Data::List(items)) => {
                for (index, item) in (0..).zip(items) {
                    element.place(item, start + index * stride, &format!("{path}[{index}]"), out)?;
                }
            }
            (Layout::Struct(members), Data::Table(given)) => {
                for (name, item) in given {
                    let names = || members.iter().map(|member| &member.0[..]);
                    let Some((_, offset, part)) = members.iter().find(|member| member.0 == *name) else {
                        let known = format!("its members are: {}", names().collect::<Vec<_>>().join(", "));
                        return fail(format!("has no member `{name}`"))
                            .map_err(|e| e.suggest(name, names()).note(known));
                    };
                    part.place(item, start + offset, &format!("{path}.{name}"), out)?;
                }
            }
            (Layout::Number(number), _) => return fail(format!("is one {}, so it takes a number", number.name())),
            (Layout::List { .. }, _) => return fail("has elements, so it takes a list such as `[1, 2]`".into()),
            (Layout::Struct(members), _) => {
                return fail(format!("is a struct, so it takes a table such as `{{ {} = ... }}`", members[0].0));
            }
        }
        Ok(())
    }
}

/// A number of a `value` or `expect`, and where it belongs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placed {
    pub offset: u64,
    pub number: Number,
    pub value: f64,
}
