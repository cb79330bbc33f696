//! One point of the search space, and the pass list that it stands for.

use crate::passes::schedule::dimensions;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Specialize {
    #[default]
    Nothing,
    Integers,
    Everything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub specialize: Specialize,
    /// The most instructions that a loop may become in one lane; 0 leaves loops alone.
    pub budget: u32,
    /// The most copies of the body in a loop that stays.
    pub unroll: u32,
    /// Neighbouring invocations step along y.
    pub transpose: bool,
    /// The lanes that run side by side.
    pub lanes: [u32; 3],
    pub strided: bool,
    /// Merge workgroups for the lanes, and not shrink them.
    pub merge: bool,
    pub lockstep: u32,
    /// Where an id is a flat index: the length of a row, and how many rows an invocation has lanes in.
    pub row: u32,
    pub rows: u32,
    /// How many times the lanes are repeated in a loop, along x.
    pub rounds: u32,
    /// How many invocations a workgroup should have in the end, or 0 for what the rest leaves.
    pub invocations: u32,
    /// The size that gives it so many, if that takes reshaping.
    pub workgroup: Option<[u32; 3]>,
    /// The iterations in a tile, or 0.
    pub tile: u32,
    pub invocation_atomics: bool,
    pub workgroup_atomics: bool,
    pub vector_memory: bool,
    pub vector_arithmetic: bool,
    pub reorder: bool,
}

/// A few passes, and the words for them.
pub struct Stage {
    pub passes: String,
    pub label: Option<String>,
}

/// `name(option=value,…)`, with the options that are not at their defaults.
fn pass(name: &str, options: &[(&str, String, &str)]) -> String {
    let given = options.iter().filter(|option| option.1 != option.2);
    let given: Vec<String> = given.map(|(name, value, _)| format!("{name}={value}")).collect();
    if given.is_empty() { name.into() } else { format!("{name}({})", given.join(",")) }
}

fn axes(size: [u32; 3], default: &'static str) -> Vec<(&'static str, String, &'static str)> {
    ["x", "y", "z"].into_iter().zip(size).map(|(axis, side)| (axis, side.to_string(), default)).collect()
}

impl Schedule {
    /// Clean-up alone.
    pub const PLAIN: Schedule = Schedule {
        specialize: Specialize::Nothing,
        budget: 0,
        unroll: 1,
        transpose: false,
        lanes: [1; 3],
        strided: false,
        merge: false,
        lockstep: 1,
        row: 0,
        rows: 1,
        rounds: 1,
        invocations: 0,
        workgroup: None,
        tile: 0,
        invocation_atomics: false,
        workgroup_atomics: false,
        vector_memory: false,
        vector_arithmetic: false,
        reorder: false,
    };

    pub fn lane_count(&self) -> u32 {
        self.lanes.iter().product()
    }

    /// How many invocations along each axis become one, in all.
    pub fn folded(&self) -> [u32; 3] {
        [self.lanes[0] * self.rows * self.rounds, self.lanes[1], self.lanes[2]]
    }

    /// The same schedule, with the choices that have no effect set alike.
    pub fn canonical(mut self) -> Schedule {
        if self.lane_count() == 1 {
            (self.strided, self.merge, self.lockstep) = (false, false, 1);
        }
        self.row = if self.rows == 1 { 0 } else { self.row };
        self.unroll = if self.budget == 0 { 1 } else { self.unroll };
        self.vector_memory |= self.vector_arithmetic;
        self
    }

    fn unrolling(&self, lanes: u32) -> Stage {
        let budget = (self.budget * lanes).min(crate::limits::GROWN_INSTRUCTIONS as u32);
        let by = if self.unroll > 1 { format!(" by {}", self.unroll) } else { String::new() };
        Stage {
            passes: format!("unroll(factor={},budget={budget}),simplify-indices,O2", self.unroll),
            label: Some(format!("unroll{by} up to {}", self.budget)),
        }
    }

    fn coarsening(&self) -> Stage {
        let mut options = axes(self.lanes, "1");
        options.push(("lanes", if self.strided { "strided" } else { "adjacent" }.into(), "adjacent"));
        options.extend([("merge", self.merge.to_string(), "false"), ("lockstep", self.lockstep.to_string(), "1")]);
        let how = [(self.strided, " strided"), (self.merge, " merged")].map(|(is, word)| if is { word } else { "" });
        let lockstep = if self.lockstep == 1 { String::new() } else { format!(" lockstep {}", self.lockstep) };
        let label = format!("coarsen {}{}{lockstep}", dimensions(self.lanes), how.concat());
        Stage { passes: pass("coarsen", &options), label: Some(label) }
    }

    /// In order. Schedules that begin alike share the work of those stages.
    pub fn stages(&self) -> Vec<Stage> {
        let stage = |passes: &str, label: &str| Stage { passes: passes.into(), label: Some(label.into()) };
        let clean_up = |passes: &str| Stage { passes: passes.into(), label: None };
        let mut stages = vec![clean_up("inline(all=true),sroa(assigned=true),O2,if-convert")];
        stages.extend(match self.specialize {
            Specialize::Nothing => None,
            Specialize::Integers => Some(stage("specialize(floats=false),O2,simplify-indices", "specialize sizes")),
            Specialize::Everything => Some(stage("specialize,O2,simplify-indices", "specialize")),
        });
        stages.extend((self.budget > 0 && self.tile == 0).then(|| self.unrolling(1)));
        stages.extend(self.transpose.then(|| stage("reshape-workgroup(transpose=true)", "transpose")));
        stages.extend((self.lane_count() > 1).then(|| self.coarsening()));
        let (rows, rounds) = (self.rows, self.rounds);
        let spaced = format!("coarsen(x={rows},spacing={})", self.row / self.lanes[0]);
        stages.extend((rows > 1).then(|| stage(&spaced, &format!("{rows} rows of {}", self.row))));
        let looped = format!("coarsen(x={rounds},lanes=strided,jam=false)");
        stages.extend((rounds > 1).then(|| stage(&looped, &format!("{rounds} rounds"))));
        let reshaped =
            |size| stage(&pass("reshape-workgroup", &axes(size, "0")), &format!("workgroup {}", dimensions(size)));
        stages.extend(self.workgroup.map(reshaped));
        if self.tile > 0 {
            stages.push(stage(&format!("hoist,tile(size={})", self.tile), &format!("tile {}", self.tile)));
            stages.extend((self.budget > 0).then(|| self.unrolling(self.lane_count())));
        }
        let own = self.invocation_atomics.then(|| stage("privatize-atomics(scope=invocation)", "invocation atomics"));
        stages.extend(
            own.into_iter().chain(self.workgroup_atomics.then(|| stage("privatize-atomics", "workgroup atomics"))),
        );
        stages.extend(self.vector_memory.then(|| match self.vector_arithmetic {
            true => stage("vectorize", "vectorize"),
            false => stage("vectorize(arithmetic=false)", "vectorize memory"),
        }));
        stages.push(clean_up("if-convert,simplify-indices(multiply=true),O2"));
        stages.extend(self.reorder.then(|| stage("reorder", "reorder")));
        stages
    }

    /// What to try instead when `pass` declines, if the rest is of use without it.
    pub fn without(self, pass: &str) -> Option<Schedule> {
        match pass {
            "specialize" => Some(Schedule { specialize: Specialize::Nothing, ..self }),
            "vectorize" => Some(Schedule { vector_memory: false, vector_arithmetic: false, ..self }),
            _ => None,
        }
    }

    pub fn passes(&self) -> String {
        self.stages().into_iter().map(|stage| stage.passes).collect::<Vec<_>>().join(",")
    }

    pub fn label(&self) -> String {
        let labels: Vec<String> = self.stages().into_iter().filter_map(|stage| stage.label).collect();
        if labels.is_empty() { "clean-up".into() } else { labels.join(", ") }
    }
}
