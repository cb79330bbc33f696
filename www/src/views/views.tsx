// The four views of the selected step.

import { useComputed } from "@preact/signals";
import type { View } from "kerf-opt";
import type { FunctionComponent, JSX, TargetedKeyboardEvent } from "preact";
import { useId } from "preact/hooks";
import type { Session } from "../state/session.ts";
import { Select, set } from "../ui/controls.tsx";
import { lazy } from "../ui/lazy.tsx";
import { OutputTools, OutputView } from "./output.tsx";
import { RemarksView } from "./remarks.tsx";

export const VIEWS: [view: View, name: string, FunctionComponent<{ session: Session }>][] = [
  ["output", "Output", OutputView],
  ["diff", "Diff", lazy(async () => (await import("./diff.tsx")).DiffView)],
  ["graph", "Graph", lazy(async () => (await import("./graph.tsx")).GraphView)],
  ["remarks", "Remarks", RemarksView],
];

const OUTPUTS = [
  ["wgsl", "WGSL"],
  ["ir", "IR"],
  ["spirv", "SPIR-V"],
  ["msl", "MSL"],
  ["hlsl", "HLSL"],
] as const;

export function Views({ session }: { session: Session }): JSX.Element {
  const id = useId();
  const selected = session.view.value;
  const stale = useComputed(() => Boolean(session.inspection.value && session.problem.value)).value;
  const onKeyDown = (event: TargetedKeyboardEvent<HTMLElement>): void => {
    const at = VIEWS.findIndex(([view]) => view === selected);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const tab = event.currentTarget.children[(to + VIEWS.length) % VIEWS.length] as HTMLElement;
    tab.focus();
    tab.click();
  };
  return (
    <div class="views">
      <div class="bar">
        <div role="tablist" aria-label="View" onKeyDown={onKeyDown}>
          {VIEWS.map(([view, name]) => (
            <button
              key={view}
              type="button"
              role="tab"
              id={`${id}-${view}-tab`}
              aria-selected={view === selected}
              aria-controls={`${id}-${view}`}
              tabIndex={view === selected ? 0 : -1}
              onClick={() => set(session.view)(view)}
            >
              {name}
            </button>
          ))}
        </div>
        <div class="tools">
          {stale && (
            <span class="badge warning" title="This is the last good output">
              Stale
            </span>
          )}
          {(selected === "output" || selected === "diff") && (
            <Select label="Show as" value={session.output.value} options={OUTPUTS} onChange={set(session.output)} />
          )}
          {selected === "output" && <OutputTools session={session} />}
        </div>
      </div>
      {VIEWS.map(([view, , Content]) => (
        <div
          key={view}
          role="tabpanel"
          class={stale ? "stale" : ""}
          id={`${id}-${view}`}
          aria-labelledby={`${id}-${view}-tab`}
          hidden={view !== selected}
        >
          {view === selected && <Content session={session} />}
        </div>
      ))}
    </div>
  );
}
