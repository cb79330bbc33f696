// Lays out a control-flow graph, in a worker of its own since a large one takes seconds.

import { Graph as Digraph, layout } from "@dagrejs/dagre";
import type { Graph, GraphBlock } from "kerf-opt";
import { serve } from "../engine/remote.ts";
import { BLOCK } from "./metrics.ts";

export interface Point {
  x: number;
  y: number;
}

export interface PlacedBlock extends GraphBlock, Point {
  width: number;
  height: number;
}

export interface Drawing {
  function: string;
  blocks: PlacedBlock[];
  edges: (Graph["edges"][number] & { points: Point[]; labelAt: Point })[];
  /** The entry block's top centre is the origin, so that it stays put from pass to pass. */
  box: Point & { width: number; height: number };
}

function abridge({ lines, ...block }: GraphBlock): GraphBlock {
  const { mostLines, mostCharacters } = BLOCK;
  const hidden = lines.length - mostLines;
  const gap = { text: `… ${hidden + 1} more`, line: undefined, phi: false };
  const kept = hidden > 0 ? lines.toSpliced(mostLines - 4, hidden + 1, gap) : lines;
  const cut = (text: string): string => (text.length > mostCharacters ? `${text.slice(0, mostCharacters - 1)}…` : text);
  return { ...block, lines: kept.map((line) => ({ ...line, text: cut(line.text) })) };
}

function draw(graph: Graph): Drawing {
  const digraph = new Digraph({ multigraph: true }).setGraph({ nodesep: 36, ranksep: 36, edgesep: 28 });
  const blocks = graph.blocks.map(abridge).map((block, index) => {
    const characters = Math.max(block.name.length + 8, ...block.lines.map(({ text }) => text.length));
    const width = characters * BLOCK.character + 2 * BLOCK.padding;
    const height = BLOCK.title + (block.lines.length ? block.lines.length * BLOCK.line + BLOCK.padding : 0);
    digraph.setNode(`b${index}`, { width, height });
    return { ...block, width, height };
  });
  // Back edges go in reversed, so that the graph has no cycle for dagre to break in a place of its own choosing.
  // They also go in first, which puts each just left of its loop.
  const edges = graph.edges.toSorted((a, b) => Number(b.back) - Number(a.back));
  const ends = edges.map(({ from, to, back, label }, index) => {
    const edge = { v: `b${back ? to : from}`, w: `b${back ? from : to}`, name: `e${index}` };
    const size = label ? { width: label.length * BLOCK.character + 8, height: BLOCK.line, labelpos: "c" as const } : {};
    digraph.setEdge(edge, { ...size, weight: back ? 1 : 4 });
    return edge;
  });
  // Blocks keep the order of the source, rather than whichever has the fewest crossings in this step.
  layout(digraph, { disableOptimalOrderHeuristic: true });
  const entry = digraph.node("b0");
  const origin = { x: entry.x, y: entry.y - entry.height / 2 };
  const moved = ({ x, y }: Point): Point => ({ x: x - origin.x, y: y - origin.y });
  const { width = 0, height = 0 } = digraph.graph();
  // dagre's own measure leaves out the edges.
  const across = ends.flatMap((edge): number[] => digraph.edge(edge).points.map(({ x }: Point) => x));
  const [left, right] = [across.reduce((a, b) => Math.min(a, b), 0), across.reduce((a, b) => Math.max(a, b), width)];
  return {
    function: graph.function,
    blocks: blocks.map((block, index) => {
      const centre = digraph.node(`b${index}`);
      return { ...block, ...moved({ x: centre.x - block.width / 2, y: centre.y - block.height / 2 }) };
    }),
    edges: edges.map((edge, index) => {
      const route = digraph.edge(ends[index] as (typeof ends)[number]);
      const points: Point[] = route.points.map(moved);
      return { ...edge, points: edge.back ? points.reverse() : points, labelAt: moved({ x: 0, y: 0, ...route }) };
    }),
    box: { ...moved({ x: left, y: 0 }), width: right - left, height },
  };
}

const calls = { draw };
export type LayoutCalls = typeof calls;

serve(calls);
