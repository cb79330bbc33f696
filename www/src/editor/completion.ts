// Completes the names of passes and their options.

import {
  autocompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
  startCompletion,
} from "@codemirror/autocomplete";
import type { Extension } from "@codemirror/state";
import { ViewPlugin } from "@codemirror/view";
import { catalog, describePass, GROUPS } from "../state/catalog.ts";

function complete(context: CompletionContext): CompletionResult | null {
  const word = context.matchBefore(/[\w-]*/);
  if (!word) return null;
  const { passes, levels } = catalog.peek();
  const [, owner, key] = /([\w-]+)\((?:[^()]*,)?\s*(?:([\w-]+)=)?$/.exec(context.state.sliceDoc(0, word.from)) ?? [];
  const declared = passes.find((pass) => pass.name === owner)?.options;
  let options: Completion[];
  if (declared && key) {
    const option = declared.find(({ name }) => name === key);
    options = (typeof option?.default === "boolean" ? ["true", "false"] : (option?.choices ?? [])).map((label) => ({
      label,
    }));
  } else if (declared) {
    options = declared.map((option) => ({
      label: option.name,
      apply: `${option.name}=`,
      detail: `${option.summary} Default: ${option.default}.`,
    }));
  } else {
    const names = [...passes, ...levels].map(({ name }) => name).concat(Object.keys(GROUPS));
    options = names.map((label) => ({
      label,
      apply: label in GROUPS ? `${label}(` : label,
      detail: describePass(label),
    }));
  }
  return { from: word.from, options, validFor: /^[\w-]*$/ };
}

/** This arrives after the editor has the focus, by when a name may be half typed. */
const catchUp = ViewPlugin.define((view) => {
  const { state } = view;
  const typed = /[\w-]+$/.exec(state.sliceDoc(0, state.selection.main.head))?.[0];
  if (typed && view.hasFocus && !describePass(typed)) setTimeout(() => startCompletion(view));
  return {};
});

export const completion: Extension = [autocompletion({ override: [complete], icons: false }), catchUp];
