// The pass list: one line, with completion and each pass's description.

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { setDiagnostics } from "@codemirror/lint";
import { EditorState } from "@codemirror/state";
import { EditorView, hoverTooltip, keymap, placeholder, type Tooltip } from "@codemirror/view";
import { effect } from "@preact/signals";
import type { JSX } from "preact";
import { describePass } from "../state/catalog.ts";
import type { Session } from "../state/session.ts";
import { diagnosticsOf, onceFocused, replaceText, useEditor } from "./common.ts";

function hover(view: EditorView, position: number): Tooltip | null {
  const words = [...view.state.doc.toString().matchAll(/[\w-]+/g)];
  const word = words.find((each) => each.index <= position && position <= each.index + each[0].length);
  const description = word && describePass(word[0]);
  if (!description) return null;
  const dom = Object.assign(document.createElement("div"), { className: "hint", textContent: description });
  return { pos: word.index, end: word.index + word[0].length, create: () => ({ dom }) };
}

export function PassListEditor({ session }: { session: Session }): JSX.Element {
  const parent = useEditor((view) => {
    const extensions = [
      history(),
      onceFocused(async () => (await import("./completion.ts")).completion),
      hoverTooltip(hover),
      placeholder("No passes. Ctrl+Space lists them."),
      keymap.of([{ key: "Enter", run: () => true }, ...defaultKeymap, ...historyKeymap]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Pass list", tabindex: "0" }),
      EditorView.updateListener.of(({ docChanged }) => {
        if (!docChanged) return;
        queueMicrotask(() => {
          const passes = view.state.doc.toString();
          if (passes !== session.recipe.value.passes) session.changeRecipe({ passes });
        });
      }),
    ];
    view.setState(EditorState.create({ extensions }));
    return [
      effect(() => replaceText(view, session.recipe.value.passes ?? "")),
      effect(() => {
        const problem = session.problem.value;
        view.dispatch(
          setDiagnostics(view.state, problem?.kind === "usage" ? diagnosticsOf(problem, view.state.doc) : []),
        );
      }),
    ];
  });
  return <div class="pass-list" ref={parent} />;
}
