// A gutter with the operations that each line executed, before and after.

import type { Extension } from "@codemirror/state";
import { GutterMarker, gutter } from "@codemirror/view";
import type { Counts, Profile } from "kerf-opt";
import type { Outcome } from "../engine/running.ts";
import { brief, exact } from "../ui/format.ts";

export const COUNTED = ["arithmetic", "loads", "stores", "atomics", "barriers"] as const;

function total(counts: Counts | undefined): number {
  return COUNTED.reduce((sum, kind) => sum + (counts?.[kind] ?? 0), 0);
}

class CountMarker extends GutterMarker {
  constructor(
    private readonly before: Counts | undefined,
    private readonly after: Counts | undefined,
    private readonly compared: boolean,
    private readonly most: number,
  ) {
    super();
  }

  override toDOM(): HTMLElement {
    const { before, after, compared, most } = this;
    const pair = (from: number, to: number, spell: (count: number) => string): string =>
      compared && from !== to ? `${spell(from)} → ${spell(to)}` : spell(from);
    const kinds = COUNTED.filter((kind) => before?.[kind] || after?.[kind]);
    const element = Object.assign(document.createElement("span"), {
      className: "count",
      textContent: pair(total(before), total(after), brief),
      title: kinds.map((kind) => `${kind}: ${pair(before?.[kind] ?? 0, after?.[kind] ?? 0, exact)}`).join("\n"),
    });
    element.style.setProperty("--share", `${(100 * total(before)) / most}%`);
    return element;
  }
}

export function countsGutter(outcome: Outcome | undefined): Extension {
  if (!outcome?.originalCounts) return [];
  const byLine = (profile?: Profile): Map<number, Counts> =>
    new Map(profile?.lines.map(({ line, counts }) => [line, counts]));
  const [before, after] = [byLine(outcome.originalCounts), byLine(outcome.optimizedCounts)];
  const most = [...before.values()].reduce((greatest, counts) => Math.max(greatest, total(counts)), 1);
  const markers = new Map<number, CountMarker>();
  for (const line of [...before.keys(), ...after.keys()]) {
    if (!total(before.get(line)) && !total(after.get(line))) continue;
    markers.set(line, new CountMarker(before.get(line), after.get(line), Boolean(outcome.optimizedCounts), most));
  }
  return gutter({
    class: "cm-counts",
    lineMarker: (view, { from }) => markers.get(view.state.doc.lineAt(from).number) ?? null,
  });
}
