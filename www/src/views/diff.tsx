import { standardKeymap } from "@codemirror/commands";
import { Change, diff, getChunks, unifiedMergeView } from "@codemirror/merge";
import { EditorState } from "@codemirror/state";
import { keymap } from "@codemirror/view";
import { batch, effect, useSignal } from "@preact/signals";
import type { Baseline } from "kerf-opt";
import type { JSX } from "preact";
import { codeBasics, useEditor } from "../editor/common.ts";
import { language } from "../editor/languages.ts";
import type { Session } from "../state/session.ts";
import { Select, set } from "../ui/controls.tsx";
import { plural } from "../ui/format.ts";

const DIFF_LIMITS = { scanLimit: 5000, timeout: 100 };

/** Compares whole lines, as one character each, which is quicker and clearer on code than comparing letters. */
function diffLines(before: string, after: string): Change[] {
  const codes = new Map<string, string>();
  const encode = (text: string): { letters: string; starts: number[] } => {
    const starts = [0];
    const letters = text.split(/(?<=\n)/).map((line) => {
      starts.push((starts.at(-1) ?? 0) + line.length);
      if (!codes.has(line)) codes.set(line, String.fromCharCode(codes.size));
      return codes.get(line);
    });
    return { letters: letters.join(""), starts };
  };
  const [a, b] = [encode(before), encode(after)];
  // Past this many different lines, the codes would be surrogates.
  if (codes.size >= 0xd800) return [...diff(before, after, DIFF_LIMITS)];
  return diff(a.letters, b.letters, DIFF_LIMITS).map(
    ({ fromA, toA, fromB, toB }) =>
      new Change(a.starts[fromA] ?? 0, a.starts[toA] ?? 0, b.starts[fromB] ?? 0, b.starts[toB] ?? 0),
  );
}

export function DiffView({ session }: { session: Session }): JSX.Element {
  const compared = session.latest("diff");
  const changes = useSignal(0);
  const parent = useEditor((view) => [
    effect(() => {
      const { before = "", after = "", language: name = "wgsl" } = compared.value ?? {};
      const merge = unifiedMergeView({
        original: before,
        mergeControls: false,
        highlightChanges: false,
        collapseUnchanged: before === after ? undefined : { margin: 3, minSize: 6 },
        diffConfig: { override: diffLines },
      });
      const extensions = [codeBasics("Changes", true), keymap.of(standardKeymap), language(name), merge];
      view.setState(EditorState.create({ doc: after, extensions }));
      changes.value = getChunks(view.state)?.chunks.length ?? 0;
    }),
  ]);
  const pin = (): void =>
    batch(() => {
      session.pinned.value = session.recipe.value;
      session.baseline.value = "pinned";
    });
  const baselines: [Baseline, string][] = [
    ["previous", "Against the step before"],
    ["original", "Against the original"],
  ];
  if (session.pinned.value) baselines.push(["pinned", "Against the pinned pipeline"]);
  const { beforeName, afterName } = compared.value ?? {};
  return (
    <>
      <div class="bar sub">
        <Select label="Compare" value={session.baseline.value} options={baselines} onChange={set(session.baseline)} />
        <button type="button" onClick={pin} title="Keep this pipeline's result, then change the passes to compare">
          Pin pipeline
        </button>
        {compared.value && (
          <p class="sides">
            <del title={beforeName}>− {beforeName}</del>
            <ins title={afterName}>+ {afterName}</ins>
            <span class="muted">{changes.value ? plural(changes.value, "change") : "No changes"}</span>
          </p>
        )}
      </div>
      <div class="code" ref={parent} />
    </>
  );
}
