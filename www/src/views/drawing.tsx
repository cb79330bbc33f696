// A laid-out control-flow graph as SVG.

import type { JSX } from "preact";
import type { Drawing, PlacedBlock, Point } from "./layout.ts";
import { BLOCK } from "./metrics.ts";

/** A curve from the first point to the last, rounded at the others. */
function curve(points: Point[]): string {
  const segments = points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0) return `M${x} ${y}`;
    return next ? `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}` : `L${x} ${y}`;
  });
  return segments.join("");
}

function arrowhead(points: Point[]): string {
  const [from = { x: 0, y: 0 }, to = from] = points.slice(-2);
  return `translate(${to.x} ${to.y}) rotate(${(Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI})`;
}

function Arrow({ kind, points }: { kind: string; points: Point[] }): JSX.Element {
  return (
    <g class={kind}>
      <path class="edge" d={curve(points)} />
      <path class="arrowhead" d="M0 0-8 4v-8z" transform={arrowhead(points)} />
    </g>
  );
}

function Block({ block, focused }: { block: PlacedBlock; focused: number | undefined }): JSX.Element {
  const { x, y, width, height, name, lines, loopDepth } = block;
  return (
    <g class={loopDepth ? "block in-loop" : "block"} style={{ transform: `translate(${x}px, ${y}px)` }}>
      <rect class="block-body" width={width} height={height} rx={6} />
      <rect class="block-title" x={1} y={1} width={width - 2} height={BLOCK.title - 2} rx={5} />
      <text class="block-name" x={BLOCK.padding} y={16}>
        {name}
      </text>
      {loopDepth > 0 && (
        <text class="block-depth" x={width - BLOCK.padding} y={16} text-anchor="end">
          loop {loopDepth}
        </text>
      )}
      {lines.map(({ text, line, phi }, index) => {
        const top = BLOCK.title + BLOCK.padding / 2 + index * BLOCK.line;
        return (
          <g key={index} data-line={line}>
            {line && line === focused && (
              <rect class="block-linked" x={1} y={top} width={width - 2} height={BLOCK.line} />
            )}
            <text class={phi ? "phi" : ""} x={BLOCK.padding} y={top + BLOCK.font}>
              {text}
            </text>
          </g>
        );
      })}
    </g>
  );
}

/** Straight down the tree, and a little to the side of the edge that often runs the same way. */
function dominatorArrow(above: PlacedBlock, block: PlacedBlock): Point[] {
  const ASIDE = 20;
  return [
    { x: above.x + above.width / 2 + ASIDE, y: above.y + above.height },
    { x: block.x + block.width / 2 + ASIDE, y: block.y },
  ];
}

interface Props {
  drawing: Drawing;
  dominators: boolean;
  /** The source line to highlight. */
  focused: number | undefined;
}

export function Shapes({ drawing: { blocks, edges }, dominators, focused }: Props): JSX.Element {
  return (
    <g font-size={BLOCK.font} class={dominators ? "with-dominators" : ""}>
      {edges.map(({ points, back }, index) => (
        <Arrow key={index} kind={back ? "flow back" : "flow"} points={points} />
      ))}
      {edges.map(
        ({ label, labelAt: { x, y } }, index) =>
          label && (
            <text key={index} class="edge-label" x={x} y={y + 4} text-anchor="middle">
              {label}
            </text>
          ),
      )}
      {dominators &&
        blocks.map((block) => {
          const above = blocks[block.dominator ?? -1];
          return above && <Arrow key={`idom ${block.key}`} kind="dominator" points={dominatorArrow(above, block)} />;
        })}
      {blocks.map((block) => (
        <Block key={block.key} block={block} focused={focused} />
      ))}
    </g>
  );
}

const EXPORTED_STYLES = "fill stroke stroke-width stroke-dasharray paint-order font-family font-weight opacity".split(
  " ",
);

/** The graph as a file of its own, with the colours that it has on the page. */
export function exportSvg(svg: SVGSVGElement): string {
  const content = svg.firstElementChild as SVGGElement;
  const { x, y, width, height } = content.getBBox();
  const file = svg.cloneNode(false) as SVGSVGElement;
  const copy = file.appendChild(content.cloneNode(true) as SVGGElement);
  copy.removeAttribute("transform");
  const copies = copy.querySelectorAll<SVGElement>("path, rect, text");
  content.querySelectorAll("path, rect, text").forEach((shape, index) => {
    const style = getComputedStyle(shape);
    for (const name of EXPORTED_STYLES) copies[index]?.setAttribute(name, style.getPropertyValue(name));
  });
  file.setAttribute("viewBox", `${x - 16} ${y - 16} ${width + 32} ${height + 32}`);
  file.style.background = getComputedStyle(svg).backgroundColor;
  return new XMLSerializer().serializeToString(file);
}
