//! Moves work into the one arm that needs it.
//!
//! ```text
//! %y = sqrt %x;  if %c { store @out, %y }      =>      if %c { %y = sqrt %x;  store @out, %y }
//! ```
//!
//! Pure ops and loads of memory that never changes go to the innermost arm around all their uses, but
//! never into a loop. Nothing is copied, so no phi is made. Linear in uses times their depth.

use crate::analysis::{Preserved, is_mutable};
use crate::ir::*;
use crate::pipeline::*;

pub const PASS: PassInfo = PassInfo::new("sink", "Moves work into the only branch that uses it.", |_| {
    Action::function(|module, id, context| {
        module.edit(id, |module, function| {
            let (places, homes) = (vec![Place::default(); function.regions.len()], vec![None; function.locals.len()]);
            let mut sinker = Sinker { module, function, context, places, homes };
            sinker.region(Function::BODY);
            for (region, place) in sinker.function.regions.iter_mut().zip(sinker.places) {
                region.insts = place.reversed.into_iter().rev().collect();
            }
        });
        Preserved::Structure
    })
});

#[derive(Clone, Default)]
struct Place {
    /// The region around this one, and the construct between them.
    parent: Option<(RegionId, Op)>,
    depth: usize,
    /// Its instructions, last first.
    reversed: Vec<InstId>,
}

struct Sinker<'a> {
    module: &'a Module,
    function: &'a mut Function,
    context: &'a mut Context,
    places: Vec<Place>,
    /// For each local, the innermost region around all its uses so far.
    homes: Vec<Option<RegionId>>,
}

impl Sinker<'_> {
    fn common(&self, mut a: RegionId, mut b: RegionId) -> RegionId {
        while a != b {
            let deeper = if self.places[a.index()].depth > self.places[b.index()].depth { &mut a } else { &mut b };
            *deeper = self.places[deeper.index()].parent.map_or(Function::BODY, |parent| parent.0);
        }
        a
    }

    /// The innermost arm on the way from `region` to `home` that is before any loop.
    fn target(&self, region: RegionId, mut home: RegionId) -> Option<RegionId> {
        let mut target = None;
        while let Some((parent, op)) = self.places[home.index()].parent.filter(|_| home != region) {
            target = if op.is_loop() { None } else { target.or((op != Op::Block).then_some(home)) };
            home = parent;
        }
        target
    }

    fn region(&mut self, region: RegionId) {
        for id in std::mem::take(&mut self.function[region].insts).into_iter().rev() {
            for inner in self.function[id].regions.clone() {
                let (parent, depth) = (Some((region, self.function[id].op)), self.places[region.index()].depth + 1);
                self.places[inner.index()] = Place { parent, depth, reversed: Vec::new() };
                self.region(inner);
            }
            let (module, function, inst) = (self.module, &*self.function, &self.function[id]);
            let can_move =
                inst.op.is_pure() || (inst.op.effect() == Effect::Read && !is_mutable(module, function, inst.args[0]));
            let home = inst.result().filter(|_| can_move).and_then(|result| self.homes[result.local()?.index()]);
            let target = home.and_then(|home| self.target(region, home));
            if target.is_some() && !matches!(inst.op, Op::Access | Op::Extract | Op::Swizzle(_)) {
                let message =
                    || format!("{} moved into the arm that uses it", module.describe(function, inst.results[0]));
                self.context.done("values sunk", inst.origin.span, message);
            }
            let place = target.unwrap_or(region);
            self.places[place.index()].reversed.push(id);
            for local in inst.args.iter().filter_map(|arg| arg.local()) {
                self.homes[local.index()] =
                    Some(self.homes[local.index()].map_or(place, |home| self.common(home, place)));
            }
        }
    }
}
