//! Control-flow graphs, ready to be laid out.

use kerf::LineIndex;
use kerf::analysis::{Diagram, DiagramEdge};
use rustc_hash::FxHashMap;
use serde::Serialize;
use tsify::Tsify;

#[derive(Serialize, Tsify)]
pub struct GraphLine {
    text: String,
    /// The source line that it stands for.
    line: Option<u32>,
    phi: bool,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct GraphBlock {
    name: String,
    /// The same for this block from pass to pass.
    key: String,
    lines: Vec<GraphLine>,
    /// How many loops the block is in.
    loop_depth: u32,
    /// The index of the immediate dominator.
    dominator: Option<usize>,
}

#[derive(Serialize, Tsify)]
pub struct Graph {
    function: String,
    blocks: Vec<GraphBlock>,
    edges: Vec<DiagramEdge>,
}

impl Graph {
    pub fn new(diagram: Diagram, lines: &LineIndex) -> Graph {
        let depths = loop_depths(&diagram);
        // Unrolling and inlining give several blocks one origin.
        let mut copies = FxHashMap::<String, u32>::default();
        let blocks = diagram.blocks.into_iter().zip(depths).map(|(block, loop_depth)| {
            let identity = format!("{}@{}", block.name.trim_end_matches(char::is_numeric), block.origin.start);
            let copy = copies.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
            let phis = block.phis.into_iter().map(|text| GraphLine { text, line: lines.line(block.origin), phi: true });
            let rest = block.lines.into_iter().map(|(text, at)| GraphLine { text, line: lines.line(at), phi: false });
            GraphBlock {
                key: format!("{identity}.{copy}"),
                name: block.name,
                lines: phis.chain(rest).collect(),
                loop_depth,
                dominator: block.dominator,
            }
        });
        Graph { function: diagram.function, blocks: blocks.collect(), edges: diagram.edges }
    }
}

/// A loop is its head and every block that reaches one of its back edges without passing the head.
fn loop_depths(diagram: &Diagram) -> Vec<u32> {
    let count = diagram.blocks.len();
    let mut incoming = vec![Vec::new(); count];
    diagram.edges.iter().for_each(|edge| incoming[edge.to].push(edge));
    let (mut depths, mut last_head) = (vec![0; count], vec![None; count]);
    for head in 0..count {
        let mut pending: Vec<usize> = incoming[head].iter().filter(|edge| edge.back).map(|edge| edge.from).collect();
        depths[head] += u32::from(!pending.is_empty());
        while let Some(block) = pending.pop() {
            if block != head && last_head[block].replace(head) != Some(head) {
                depths[block] += 1;
                pending.extend(incoming[block].iter().map(|edge| edge.from));
            }
        }
    }
    depths
}
