// Choosing a buffer and a way to see it; loading, saving and playing it.

import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import type { Binding } from "kerf-opt";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Cancelled, problemOf } from "../engine/remote.ts";
import type { Look, Outcome, Sight, Version } from "../engine/running.ts";
import type { Runner } from "../state/runner.ts";
import { Empty, IconButton, Segments, Select, set } from "../ui/controls.tsx";
import { chooseFile, download, dropTarget } from "../ui/files.ts";
import { exact, plural, sentence } from "../ui/format.ts";
import { Icon } from "../ui/icons.tsx";
import { Picture, Plot, rowsPerPage, Table } from "./sights.tsx";

const SHOWS = [
  ["table", "Table"],
  ["plot", "Plot"],
  ["heatmap", "Heatmap"],
  ["image", "Image"],
] as const;
const VERSIONS: Record<Version, string> = {
  before: "Before",
  original: "After the original",
  optimized: "After the optimized",
  live: "Live",
};
/** With no more rows than this, the numbers themselves are the best picture. */
const FEW_ROWS = 32;

/** The one that the header draws attention to, or else the last that the kernel can write. */
function likeliest(bindings: Binding[]): Binding | undefined {
  const written = bindings.filter(({ writable }) => writable);
  return written.find(({ show }) => show) ?? written.at(-1) ?? bindings[0];
}

export function BuffersCard({ runner, outcome }: { runner: Runner; outcome: Outcome }): JSX.Element {
  const chosenShow = runner.show;
  const chosenVersion = useSignal<Version | undefined>(undefined);
  const first = useSignal(0);
  const sight = useSignal<Sight | string | undefined>(undefined);
  const card = useRef<HTMLElement>(null);

  const binding = outcome.bindings.find(({ name }) => name === runner.selected.value) ?? likeliest(outcome.bindings);
  useLayoutEffect(() => set(runner.selected)(binding?.name), [binding]);
  const versions = useComputed((): Version[] => [
    ...outcome.versions,
    ...(runner.frame.value ? (["live"] as const) : []),
  ]);
  const look = useComputed((): Look | undefined => {
    const shown = outcome.bindings.find(({ name }) => name === runner.selected.value);
    return (
      shown && {
        binding: shown.name,
        version: chosenVersion.value ?? versions.value.at(-1) ?? "before",
        show: chosenShow.value ?? shown.show ?? (shown.rows > FEW_ROWS ? "plot" : "table"),
        first: first.value,
        count: rowsPerPage(shown),
      }
    );
  });
  useSignalEffect(() => {
    void runner.frame.value;
    if (!look.value) return;
    runner.engine.call("look", look.value).then(set(sight), (error: unknown) => {
      if (!(error instanceof Cancelled)) sight.value = sentence(problemOf(error).message);
    });
  });
  if (!binding || !look.value) return <Empty>This kernel has no buffers.</Empty>;

  const { show, version } = look.value;
  const choose = (name: string): void => {
    [first.value, chosenShow.value, runner.selected.value] = [0, undefined, name];
  };
  const save = async (as: "npy" | "bin" | "png"): Promise<void> => {
    const name = `${binding.name}.${as}`;
    if (as === "png") card.current?.querySelector("canvas")?.toBlob((blob) => blob && download(name, blob));
    else download(name, await runner.engine.call("contents", { binding: binding.name, version, as }));
  };
  const togglePlay = (): void => {
    chosenVersion.value = undefined;
    if (runner.playing.value) runner.playing.value = false;
    else void runner.play();
  };
  const load = (file: File): void => void runner.load(binding.name, file);
  const seen = sight.value;
  const formats = ["npy", "bin", ...(show === "image" || show === "heatmap" ? (["png"] as const) : [])] as const;
  return (
    <section class="buffers" aria-label="Buffers" ref={card} {...dropTarget(load)}>
      <div class="bar sub">
        <Select
          label="Buffer"
          value={binding.name}
          options={outcome.bindings.map(({ name }) => [name, name])}
          onChange={choose}
        />
        <Segments label="Show the buffer as" value={show} options={SHOWS} onChange={set(chosenShow)} />
        <div class="tools">
          <button
            type="button"
            onClick={togglePlay}
            disabled={runner.stale.value}
            title="Repeat the launch on live buffers"
          >
            <Icon name={runner.playing.value ? "pause" : "play"} />
            {runner.playing.value ? "Pause" : "Play"}
          </button>
        </div>
      </div>
      <div class="sight-and-facts">
        <div class="sight">
          {typeof seen === "string" ? <Empty>{seen}</Empty> : seen && <SightView sight={seen} onSeek={set(first)} />}
        </div>
        <div class="facts">
          <Select
            label="When"
            value={version}
            options={versions.value.map((each) => [each, VERSIONS[each]])}
            onChange={set(chosenVersion)}
          />
          <code>{binding.typeName}</code>
          <p class="small">{plural(binding.rows, "element")}</p>
          {runner.frame.value > 0 && <p class="small frames">Launch {exact(runner.frame.value)}</p>}
          <p class="saves">
            <IconButton
              icon="upload"
              label="Load a .npy, .npz or .csv file, an image or raw bytes"
              onClick={() => chooseFile(load)}
            />
            {formats.map((as) => (
              <button
                key={as}
                type="button"
                class="line-link"
                aria-label={`Save as .${as}`}
                title={`Save as .${as}`}
                onClick={() => save(as)}
              >
                .{as}
              </button>
            ))}
          </p>
        </div>
      </div>
    </section>
  );
}

function SightView({ sight, onSeek }: { sight: Sight; onSeek(row: number): void }): JSX.Element {
  if (sight.show === "table") return <Table sight={sight} onSeek={onSeek} />;
  return sight.show === "plot" ? <Plot sight={sight} /> : <Picture sight={sight} />;
}
