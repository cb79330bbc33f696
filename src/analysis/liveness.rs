//! Which values, and which variables' contents, each block may still need.
//!
//! A table of every value in every block would grow with their product, so questions are answered one
//! value at a time. Each use is followed up the dominator tree, from join to join, until something
//! overwrites the value. The cost is the number of those joins, however many blocks lie between.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Analyses, Analysis, BlockId, Cfg, Dominators, Frontiers, Role};
use crate::ir::*;

/// For the pointer that a `var` gives, "live" means that the contents may be read before the whole
/// variable is overwritten.
pub struct Liveness {
    cfg: Rc<Cfg>,
    frontiers: Rc<Frontiers>,
    subtrees: Vec<Range<usize>>,
    /// Sorted: the blocks that need a value from before them, and those that define or overwrite it.
    uses: Vec<(Value, BlockId)>,
    kills: Vec<(Value, BlockId)>,
    /// The blocks that write each `var`, in whole or part.
    pub writes: FxHashMap<Value, Vec<BlockId>>,
}

fn blocks_of(sorted: &[(Value, BlockId)], value: Value) -> impl Iterator<Item = BlockId> {
    let first = sorted.partition_point(|entry| entry.0 < value);
    sorted[first..].iter().take_while(move |entry| entry.0 == value).map(|entry| entry.1)
}

impl Liveness {
    /// Whether `value` is needed on entry to `block`. A block's own phis are not.
    pub fn is_live_in(&self, block: BlockId, value: Value) -> bool {
        self.live_among(&[block], value).contains(&block)
    }

    /// Those of `blocks` that need `value` on entry, and perhaps others that do.
    pub fn live_among(&self, blocks: &[BlockId], value: Value) -> FxHashSet<BlockId> {
        let kills = || blocks_of(&self.kills, value);
        let mut joins = self.frontiers.iterated(kills().chain(blocks.iter().copied()).collect());
        joins.extend(blocks);
        let sources = self.sources(joins.iter().map(|&join| (join, false)).chain(kills().map(|kill| (kill, true))));
        let mut pending: Vec<BlockId> = blocks_of(&self.uses, value).collect();
        let mut live: FxHashSet<BlockId> = pending.iter().copied().collect();
        while let Some(block) = pending.pop() {
            // Anywhere but at a join, all predecessors have the same source.
            for before in self.cfg.predecessors(block).take(if joins.contains(&block) { usize::MAX } else { 1 }) {
                let run = sources.partition_point(|run| run.0 <= self.subtrees[before.index()].start) - 1;
                pending.extend(sources[run].1.filter(|&join| live.insert(join)));
            }
        }
        live
    }

    /// Runs of block numbers, each with its first, and the join from which a value comes at the end of
    /// those blocks. There is none if a nearer site kills the value.
    fn sources(&self, sites: impl Iterator<Item = (BlockId, bool)>) -> Vec<(usize, Option<BlockId>)> {
        let mut sites: Vec<_> = sites.collect();
        sites.sort_unstable_by_key(|&(block, kills)| (self.subtrees[block.index()].start, kills));
        let sites =
            sites.iter().map(|&(block, kills)| (self.subtrees[block.index()].clone(), (!kills).then_some(block)));
        let (mut runs, mut open) = (vec![(0, None)], Vec::<(usize, Option<BlockId>)>::new());
        for (subtree, source) in sites.chain([(usize::MAX..usize::MAX, None)]) {
            while let Some((end, _)) = open.pop_if(|site| site.0 <= subtree.start) {
                runs.push((end, open.last().and_then(|site| site.1)));
            }
            runs.push((subtree.start, source));
            open.push((subtree.end, source));
        }
        runs
    }
}

/// Numbers the blocks so that those which each dominates form a range, which starts with its own number.
fn subtrees(cfg: &Cfg, tree: &Dominators) -> Vec<Range<usize>> {
    // Every block but the return block is made after its dominators.
    let downwards = cfg.graph.node_indices().filter(|&block| block != cfg.exit).chain([cfg.exit]);
    let edges: Vec<_> =
        downwards.filter_map(|block| Some((tree.0.immediate_dominator(block)?.index(), block.index()))).collect();
    let mut sizes = vec![1; cfg.graph.node_count()];
    edges.iter().rev().for_each(|&(parent, child)| sizes[parent] += sizes[child]);
    let mut subtrees = vec![0..1; sizes.len()];
    for (parent, child) in edges {
        let start = subtrees[parent].end;
        subtrees[parent].end += sizes[child];
        subtrees[child] = start..start + 1;
    }
    subtrees
}

/// What one block after another does to values.
struct Events {
    block: BlockId,
    /// The latest block to kill each local.
    killed_in: Vec<Option<BlockId>>,
    uses: Vec<(Value, BlockId)>,
    kills: Vec<(Value, BlockId)>,
}

impl Events {
    fn need(&mut self, value: Value) {
        let is_exposed = value.local().is_some_and(|local| self.killed_in[local.index()] != Some(self.block));
        self.uses.extend(is_exposed.then_some((value, self.block)));
    }

    fn kill(&mut self, value: Value) {
        value.local().into_iter().for_each(|local| self.killed_in[local.index()] = Some(self.block));
        self.kills.push((value, self.block));
    }
}

impl Analysis for Liveness {
    fn compute(module: &Module, id: FunctionId, analyses: &mut Analyses) -> Liveness {
        let (function, cfg) = (&module[id], analyses.get::<Cfg>(module, id));
        let killed_in = vec![None; function.locals.len()];
        let mut events = Events { block: cfg.entry, killed_in, uses: Vec::new(), kills: Vec::new() };
        let mut writes = FxHashMap::<Value, Vec<BlockId>>::default();
        for block in cfg.graph.node_indices() {
            events.block = block;
            cfg[block].phis.iter().for_each(|phi| events.kill(phi.value));
            if let Role::Head(construct) = cfg[block].role
                && let Op::For(_) = function[construct].op
            {
                function[construct].args[1..3].iter().for_each(|&bound| events.need(bound));
            }
            for inst in cfg[block].insts.iter().map(|&inst| &function[inst]) {
                for (position, &arg) in inst.args.iter().enumerate() {
                    let root = function.root(arg);
                    let is_variable = matches!(function.computed(root), Some((Op::Var, _)));
                    if is_variable && !matches!(inst.op, Op::Load | Op::Access) {
                        writes.entry(root).or_default().push(block);
                    }
                    if is_variable && inst.op == Op::Store && root == arg {
                        events.kill(root);
                    } else if !(is_variable && inst.op == Op::Access && position == 0) {
                        [arg, root].into_iter().for_each(|used| events.need(used));
                    }
                }
                inst.results.iter().filter(|_| !inst.op.is_construct()).for_each(|&result| events.kill(result));
            }
        }
        let [uses, kills] = [events.uses, events.kills].map(|mut events| {
            events.sort_unstable();
            events.dedup();
            events
        });
        let subtrees = subtrees(&cfg, &analyses.get(module, id));
        Liveness { cfg, frontiers: analyses.get(module, id), subtrees, uses, kills, writes }
    }
}
