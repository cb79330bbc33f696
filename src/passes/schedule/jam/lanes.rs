//! Values with a copy for each lane, and the boolean algebra of the lanes that are active.

use std::rc::Rc;

use super::Jam;
use crate::ir::*;

/// A set of the axes x, y and z, one bit each.
pub type Axes = u8;

/// A position among the invocations that one invocation stands for.
pub type Lane = [u32; 3];

/// What stands for one value of the original: a copy for each position along the axes that it depends on.
#[derive(Clone, PartialEq)]
pub struct Lanes {
    pub axes: Axes,
    /// With x running fastest.
    pub values: Rc<[Value]>,
}

impl From<Value> for Lanes {
    fn from(value: Value) -> Lanes {
        Lanes { axes: 0, values: [value].into() }
    }
}

impl Lanes {
    pub fn is_shared(&self) -> bool {
        self.axes == 0
    }
}

pub fn axes_of<'a>(all: impl IntoIterator<Item = &'a Lanes>) -> Axes {
    all.into_iter().fold(0, |axes, lanes| axes | lanes.axes)
}

/// How many lanes there are along each axis.
#[derive(Clone, Copy)]
pub struct Factors(pub [u32; 3]);

impl Factors {
    fn extents(self, axes: Axes) -> [u32; 3] {
        std::array::from_fn(|axis| if axes >> axis & 1 == 1 { self.0[axis] } else { 1 })
    }

    /// One lane for each position along `axes`.
    pub fn lanes(self, axes: Axes) -> impl Iterator<Item = Lane> {
        let [width, height, depth] = self.extents(axes);
        (0..width * height * depth).map(move |index| [index % width, index / width % height, index / width / height])
    }

    pub fn at(self, lanes: &Lanes, [x, y, z]: Lane) -> Value {
        let [width, height, depth] = self.extents(lanes.axes);
        lanes.values[(x % width + width * (y % height + height * (z % depth))) as usize]
    }

    pub fn each(self, axes: Axes, make: impl FnMut(Lane) -> Value) -> Lanes {
        Lanes { axes, values: self.lanes(axes).map(make).collect() }
    }

    /// The values of `all`, each repeated to fill the axes given for it.
    pub fn spread(self, all: &[Lanes], axes: &[Axes]) -> Values {
        all.iter().zip(axes).flat_map(|(lanes, &axes)| self.lanes(axes).map(move |lane| self.at(lanes, lane))).collect()
    }
}

impl Jam<'_> {
    pub(super) fn type_of(&self, lanes: &Lanes) -> Type {
        self.out.type_of(lanes.values[0])
    }

    pub(super) fn at(&self, all: &[Lanes], lane: Lane) -> Values {
        all.iter().map(|lanes| self.factors.at(lanes, lane)).collect()
    }

    /// Emits a pure op once for each distinct set of operands.
    pub(super) fn map(&mut self, op: Op, args: &[Lanes], stated: Option<Type>) -> Lanes {
        self.factors.each(axes_of(args), |lane| {
            let args = self.at(args, lane);
            self.out.emit(op, &args, stated)
        })
    }

    pub(super) fn truth(&mut self, value: bool) -> Lanes {
        self.out.module.bool(value).into()
    }

    pub(super) fn known(&self, test: &Lanes) -> Option<bool> {
        self.out.module.as_word(test.values[0]).filter(|_| test.is_shared()).map(|word| word != 0)
    }

    pub(super) fn not(&mut self, test: &Lanes) -> Lanes {
        match self.known(test) {
            Some(value) => self.truth(!value),
            None => self.map(Op::Not, std::slice::from_ref(test), None),
        }
    }

    pub(super) fn and(&mut self, a: &Lanes, b: &Lanes) -> Lanes {
        self.connect(Op::And, true, a, b)
    }

    pub(super) fn or(&mut self, a: &Lanes, b: &Lanes) -> Lanes {
        self.connect(Op::Or, false, a, b)
    }

    fn connect(&mut self, op: Op, neutral: bool, a: &Lanes, b: &Lanes) -> Lanes {
        match (self.known(a), self.known(b)) {
            (Some(value), _) => if value == neutral { b } else { a }.clone(),
            (_, Some(value)) => if value == neutral { a } else { b }.clone(),
            _ => self.map(op, &[a.clone(), b.clone()], None),
        }
    }

    /// For each position along `axes`, whether `test` holds in any lane there.
    pub(super) fn any_at(&mut self, test: &Lanes, axes: Axes) -> Lanes {
        let factors = self.factors;
        factors.each(test.axes & axes, |kept| {
            let there =
                factors.lanes(test.axes & !axes).map(|rest| std::array::from_fn(|axis| kept[axis] + rest[axis]));
            let tests = there.map(|lane| factors.at(test, lane));
            tests.reduce(|any, next| self.out.emit(Op::Or, &[any, next], None)).expect("there is a lane")
        })
    }

    pub(super) fn select(&mut self, otherwise: &Lanes, then: &Lanes, test: &Lanes) -> Lanes {
        let ty = self.type_of(then);
        if let Some(value) = self.known(test).or((otherwise == then).then_some(true)) {
            return if value { then } else { otherwise }.clone();
        }
        let flags = (ty == Type::BOOL).then(|| (self.known(otherwise), self.known(then)));
        match flags {
            Some((Some(false), _)) => self.and(test, then),
            Some((_, Some(true))) => self.or(test, otherwise),
            Some((Some(true), _)) => {
                let fails = self.not(test);
                self.or(&fails, then)
            }
            Some((_, Some(false))) => {
                let fails = self.not(test);
                self.and(&fails, otherwise)
            }
            _ if ty.lanes().is_some() => self.map(Op::Select, &[otherwise.clone(), then.clone(), test.clone()], None),
            // WGSL's `select` takes no matrix, array or struct.
            _ => self.factors.each(axes_of([otherwise, then, test]), |lane| {
                let choice = self.out.push(Op::If, self.at(std::slice::from_ref(test), lane));
                for lanes in [then, otherwise] {
                    let (arm, value) = (self.out.function.add_region(choice), self.factors.at(lanes, lane));
                    self.out.within(arm, |out| out.push(Op::Exit(choice), [value][..].into()));
                }
                self.out.function.add_result(choice, ty, None)
            }),
        }
    }

    /// Runs `build` if `test` holds. What it returns is passed out, and is zero where it did not run.
    pub(super) fn only_if(&mut self, test: Value, build: impl FnOnce(&mut Self) -> Values) -> Values {
        if self.out.module.as_word(test) == Some(1) {
            return build(self);
        }
        let first_local = self.out.function.locals.len();
        let branch = self.out.push(Op::If, [test][..].into());
        let mut values = self.in_new_region(branch, |this| {
            let values = build(this);
            this.out.push(Op::Exit(branch), Values::new());
            values
        });
        let (mut passed, mut zeros) = (Values::new(), Values::new());
        for value in &mut values {
            if let Some(Local { ty, name, .. }) =
                value.local().filter(|local| local.index() >= first_local).map(|local| self.out.function[local])
            {
                passed.push(std::mem::replace(value, self.out.function.add_result(branch, ty, name)));
                zeros.push(self.out.module.zero(ty));
            }
        }
        let exit = self.out.function.terminator(self.out.function[branch].regions[0]);
        self.out.function[exit].args = passed;
        self.in_new_region(branch, |this| this.out.push(Op::Exit(branch), zeros));
        values
    }

    pub(super) fn in_new_region<R>(&mut self, construct: InstId, build: impl FnOnce(&mut Self) -> R) -> R {
        let region = self.out.function.add_region(construct);
        let outer = std::mem::replace(&mut self.out.region, region);
        self.depth += 1;
        let result = build(self);
        self.depth -= 1;
        self.out.region = outer;
        result
    }
}
