// A buffer as a table, a plot or a picture.

import type { Binding } from "kerf-opt";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { HEAT, type Series } from "../engine/pictures.ts";
import type { Show, Sight } from "../engine/running.ts";
import { Empty, IconButton } from "../ui/controls.tsx";
import { exact, rounded } from "../ui/format.ts";

type Props<Shown extends Show> = { sight: Sight & { show: Shown } };

/** Plain numbers are set this many to a line. */
const ACROSS = 4;
const PAGE_LINES = 32;
const MOST_COLUMNS = 64;

function rowsPerLine({ columns }: Binding): number {
  return columns.length === 1 ? ACROSS : 1;
}

export function rowsPerPage(binding: Binding): number {
  return PAGE_LINES * rowsPerLine(binding);
}

export function Table({
  sight: { binding, first, cells },
  onSeek,
}: Props<"table"> & { onSeek(row: number): void }): JSX.Element {
  const [perLine, perPage] = [rowsPerLine(binding), rowsPerPage(binding)];
  const headings =
    perLine > 1 ? Array.from({ length: Math.min(perLine, binding.rows) }, (_, index) => `+${index}`) : binding.columns;
  const lines = Array.from({ length: Math.ceil(cells.length / headings.length) }, (_, line) => line);
  const seek = (row: number): void => onSeek(Math.min(binding.rows - 1, Math.max(0, Math.floor(row) || 0)));
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <div class="scroll" tabIndex={0}>
        <table class="cells" aria-label={binding.name}>
          <thead>
            <tr>
              <th scope="col">index</th>
              {headings.slice(0, MOST_COLUMNS).map((heading) => (
                <th key={heading} scope="col">
                  {heading}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {lines.map((line) => (
              <tr key={line}>
                <th scope="row">{first + line * perLine}</th>
                {cells
                  .slice(line * headings.length, line * headings.length + Math.min(headings.length, MOST_COLUMNS))
                  .map((cell, index) => (
                    <td key={index}>{cell}</td>
                  ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {headings.length > MOST_COLUMNS && (
        <p class="small">Each element has {exact(headings.length)} numbers: save the buffer to see them all.</p>
      )}
      {binding.rows > perPage && (
        <div class="pager">
          <label>
            From index{" "}
            <input
              type="number"
              min={0}
              max={binding.rows - 1}
              value={first}
              onChange={(event) => seek(event.currentTarget.valueAsNumber)}
            />
          </label>
          <IconButton icon="up" label="Earlier elements" disabled={!first} onClick={() => seek(first - perPage)} />
          <IconButton
            icon="down"
            label="Later elements"
            disabled={first + perPage >= binding.rows}
            onClick={() => seek(first + perPage)}
          />
        </div>
      )}
    </>
  );
}

export function Plot({ sight: { binding, series } }: Props<"plot">): JSX.Element {
  const least = Math.min(...series.flatMap(({ lows }) => lows));
  const greatest = Math.max(...series.flatMap(({ highs }) => highs));
  if (least > greatest) return <Empty>There is no finite number to plot.</Empty>;
  const height = (value: number): number => (greatest > least ? (100 * (greatest - value)) / (greatest - least) : 50);
  // Along the highs and back along the lows, which is a plain line where each point is one element.
  const outline = ({ lows, highs }: Series): string => {
    const side = (values: number[]): string[] =>
      values.flatMap((value, index) =>
        Number.isFinite(value) ? `${(100 * index) / Math.max(1, values.length - 1)},${height(value)}` : [],
      );
    return [...side(highs), ...side(lows).reverse()].join(" ");
  };
  return (
    <figure class="plot">
      <div class="axis y">
        <span>{rounded(greatest)}</span>
        <span>{rounded(least)}</span>
      </div>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label={`Plot of ${binding.name}`}>
        {series.map((each, index) => (
          <polygon key={each.name} class={`series-${index}`} points={outline(each)} />
        ))}
      </svg>
      <div class="axis x">
        <span>0</span>
        {series.length > 1 &&
          series.map(({ name }, index) => (
            <span key={name} class={`key series-${index}`}>
              {name}
            </span>
          ))}
        <span>{exact(binding.rows - 1)}</span>
      </div>
    </figure>
  );
}

export function Picture({ sight: { binding, show, image, range } }: Props<"heatmap" | "image">): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => canvas.current?.getContext("2d")?.putImageData(image, 0, 0), [image]);
  const scale = `linear-gradient(to top, ${HEAT.map((colour) => `rgb(${colour.join(" ")})`).join(", ")})`;
  return (
    <figure class="picture">
      <canvas
        ref={canvas}
        class={image.width <= 160 ? "coarse" : ""}
        width={image.width}
        height={image.height}
        role="img"
        aria-label={`${show === "image" ? "Image" : "Heatmap"} of ${binding.name}, ${image.width} by ${image.height}`}
      />
      {range && range[0] <= range[1] && (
        <div class="axis y scale">
          <span>{rounded(range[1])}</span>
          <i style={{ background: scale }} />
          <span>{rounded(range[0])}</span>
        </div>
      )}
    </figure>
  );
}
