import { standardKeymap } from "@codemirror/commands";
import { Compartment, EditorState } from "@codemirror/state";
import { keymap } from "@codemirror/view";
import { computed, effect } from "@preact/signals";
import type { Output } from "kerf-opt";
import type { JSX } from "preact";
import { codeBasics, linkLines, onCursorLine, replaceText, startAt, useEditor } from "../editor/common.ts";
import { language } from "../editor/languages.ts";
import { ask } from "../engine/engine.ts";
import type { Session } from "../state/session.ts";
import { CopyButton, IconButton } from "../ui/controls.tsx";
import { download, stem } from "../ui/files.ts";

const EXTENSIONS: Record<Output, string> = { wgsl: "wgsl", ir: "kir", spirv: "spv", msl: "metal", hlsl: "hlsl" };

export function OutputView({ session }: { session: Session }): JSX.Element {
  const parent = useEditor((view) => {
    const listing = session.latest("listing");
    const shownAs = computed(() => listing.value?.language ?? "wgsl");
    const syntax = new Compartment();
    const followCursor = onCursorLine((cursor) => {
      const line = listing.value?.lines[cursor - 1];
      session.focus.value = line ? { line, from: "output" } : undefined;
    });
    const extensions = [codeBasics("Optimized code", true), keymap.of(standardKeymap), syntax.of([]), followCursor];
    view.setState(EditorState.create({ extensions }));
    let shown = "";
    let revealed: unknown;
    return [
      effect(() => view.dispatch({ effects: syntax.reconfigure(language(shownAs.value)) })),
      effect(() => {
        const { text = "", lines = [] } = listing.value ?? {};
        replaceText(view, text, shown);
        // What comes before the first function is much as it is in the source.
        if (!shown)
          startAt(
            view,
            Math.max(
              1,
              text.split("\n").findIndex((line) => line.startsWith("fn ")),
            ),
          );
        shown = text;
        const focus = session.focus.value;
        const linked = lines.flatMap((line, index) => (line === focus?.line ? index + 1 : []));
        linkLines(view, linked, focus?.from !== "output" && focus !== revealed);
        revealed = focus;
      }),
    ];
  });
  return <div class="code" ref={parent} />;
}

export function OutputTools({ session }: { session: Session }): JSX.Element {
  const listing = session.latest("listing").value;
  const save = async (): Promise<void> => {
    if (!listing) return;
    const isBinary = listing.language === "spirv" && listing.wgsl !== undefined;
    const contents = isBinary ? await ask("toSpirv", listing.wgsl ?? "") : listing.text;
    download(`${stem(session.experiment.value.name)}.opt.${EXTENSIONS[listing.language]}`, contents);
  };
  return (
    <>
      <CopyButton label="Copy the code" text={listing?.text} />
      <IconButton icon="download" label="Download the code" onClick={save} disabled={!listing} />
    </>
  );
}
