import { useSignal, useSignalEffect } from "@preact/signals";
import type { JSX, TargetedPointerEvent, TargetedWheelEvent } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { Cancelled, problemOf, Remote } from "../engine/remote.ts";
import type { Session } from "../state/session.ts";
import { Checkbox, Empty, IconButton, Select, set } from "../ui/controls.tsx";
import { download, stem } from "../ui/files.ts";
import { exact } from "../ui/format.ts";
import { exportSvg, Shapes } from "./drawing.tsx";
import type { Drawing, LayoutCalls, Point } from "./layout.ts";
import layoutUrl from "./layout.ts?worker&url";

const MOST_BLOCKS = 1500;
const MARGIN = 16;
/** A graph opens at least this large, so that it can be read, even if it then does not fit. */
const READABLE = 0.7;

type Camera = Point & { scale: number };

function framing({ box }: Drawing, svg: SVGSVGElement, whole: boolean): Camera {
  const { width, height } = svg.getBoundingClientRect();
  const across = Math.min(1, (width - 2 * MARGIN) / box.width);
  const scale = whole ? Math.min(across, (height - 2 * MARGIN) / box.height) : Math.max(across, READABLE);
  const centre = box.width * scale < 1.25 * width ? box.x + box.width / 2 : 0;
  return { x: width / 2 - centre * scale, y: MARGIN, scale };
}

export function GraphView({ session }: { session: Session }): JSX.Element {
  const graphs = session.latest("graphs");
  const layout = useMemo(() => new Remote<LayoutCalls>(layoutUrl), []);
  const drawing = useSignal<Drawing | undefined>(undefined);
  const note = useSignal<string | undefined>("Laying out…");
  const camera = useSignal<Camera>({ x: 0, y: 0, scale: 1 });
  const dominators = useSignal(false);
  const svg = useRef<SVGSVGElement>(null);
  const pointers = useRef(new Map<number, Point>()).current;

  const frame = (whole: boolean): void => {
    if (drawing.value && svg.current) camera.value = framing(drawing.value, svg.current, whole);
  };
  useSignalEffect(() => () => layout.end());
  useSignalEffect(() => {
    const graph = graphs.value?.graph;
    if (layout.busy) layout.end();
    if (!graph || graph.blocks.length > MOST_BLOCKS) {
      drawing.value = undefined;
      if (graph)
        note.value = `This function has ${exact(graph.blocks.length)} blocks, and ${exact(MOST_BLOCKS)} is the most that is drawn.`;
      else note.value = graphs.value && "There is no function to draw.";
      return;
    }
    layout.call("draw", graph).then(
      (drawn) => {
        const isNew = drawn.function !== drawing.value?.function;
        drawing.value = drawn;
        note.value = undefined;
        // From pass to pass the camera stays where the user put it.
        if (isNew) frame(false);
      },
      (error: unknown) => {
        if (!(error instanceof Cancelled)) note.value = `The graph cannot be drawn: ${problemOf(error).message}`;
      },
    );
  });

  const pan = (dx: number, dy: number): void =>
    set(camera)({ ...camera.value, x: camera.value.x + dx, y: camera.value.y + dy });
  const zoom = (factor: number, about?: Point): void => {
    const box = svg.current?.getBoundingClientRect() ?? new DOMRect();
    const [atX, atY] = about ? [about.x - box.x, about.y - box.y] : [box.width / 2, box.height / 2];
    const { x, y, scale } = camera.value;
    const by = Math.min(3, Math.max(0.02, scale * factor)) / scale;
    camera.value = { x: atX - (atX - x) * by, y: atY - (atY - y) * by, scale: scale * by };
  };
  const onPointerDown = (event: TargetedPointerEvent<SVGSVGElement>): void => {
    const line = Number((event.target as Element).closest<SVGElement>("[data-line]")?.dataset.line);
    if (line) session.focus.value = { line, from: "link" };
    event.currentTarget.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  };
  const onPointerMove = ({ pointerId, clientX: x, clientY: y }: PointerEvent): void => {
    const last = pointers.get(pointerId);
    if (!last) return;
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    if (other)
      zoom(Math.hypot(x - other.x, y - other.y) / (Math.hypot(last.x - other.x, last.y - other.y) || 1), other);
    else pan(x - last.x, y - last.y);
    pointers.set(pointerId, { x, y });
  };
  const onWheel = (event: TargetedWheelEvent<SVGSVGElement>): void => {
    // A reader who scrolls past an embed must not get stuck in it.
    const isPassing = event.currentTarget.getRootNode() !== document && !event.currentTarget.matches(":focus");
    if (isPassing && !event.ctrlKey) return;
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(-event.deltaY / 300), { x: event.clientX, y: event.clientY });
    else pan(-event.deltaX, -event.deltaY);
  };
  const keys: Record<string, () => void> = {
    ArrowLeft: () => pan(60, 0),
    ArrowRight: () => pan(-60, 0),
    ArrowUp: () => pan(0, 60),
    ArrowDown: () => pan(0, -60),
    "+": () => zoom(1.25),
    "=": () => zoom(1.25),
    "-": () => zoom(0.8),
    "0": () => frame(true),
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const action = event.ctrlKey || event.metaKey ? undefined : keys[event.key];
    if (action) event.preventDefault();
    action?.();
  };
  const save = (): void => {
    const name = `${stem(session.experiment.value.name)}.${drawing.value?.function}.svg`;
    if (svg.current) download(name, exportSvg(svg.current), "image/svg+xml");
  };

  const functions = graphs.value?.functions ?? [];
  const focused = session.focus.value?.line;
  const shapes = useMemo(
    () => drawing.value && <Shapes drawing={drawing.value} dominators={dominators.value} focused={focused} />,
    [drawing.value, dominators.value, focused],
  );
  const { x, y, scale } = camera.value;
  return (
    <>
      <div class="graph">
        <svg
          ref={svg}
          role="application"
          tabindex={0}
          aria-label={`Control-flow graph of ${drawing.value?.function ?? "nothing"}. Arrow keys pan; plus and minus zoom.`}
          onPointerDown={onPointerDown}
          onPointerMove={onPointerMove}
          onLostPointerCapture={(event) => pointers.delete(event.pointerId)}
          onWheel={onWheel}
          onKeyDown={onKeyDown}
        >
          <g transform={`translate(${x} ${y}) scale(${scale})`}>{shapes}</g>
        </svg>
        {note.value && <Empty>{note.value}</Empty>}
      </div>
      <div class="bar sub graph-tools">
        {functions.length > 1 && (
          <Select
            label="Function"
            value={graphs.value?.graph?.function}
            options={functions.map((name) => [name, name])}
            onChange={set(session.graphOf)}
          />
        )}
        <Checkbox checked={dominators.value} onChange={set(dominators)}>
          Dominators
        </Checkbox>
        <p class="legend">
          <span class="key back">back edge</span>
          <span class="key phi">phi</span>
          {dominators.value && <span class="key dominator">immediate dominator</span>}
        </p>
        <div class="tools">
          <IconButton icon="minus" label="Zoom out" onClick={() => zoom(0.8)} />
          <IconButton icon="plus" label="Zoom in" onClick={() => zoom(1.25)} />
          <IconButton icon="fit" label="Fit to view" onClick={() => frame(true)} />
          <IconButton icon="download" label="Export SVG" onClick={save} disabled={!drawing.value} />
        </div>
      </div>
    </>
  );
}
