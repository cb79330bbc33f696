// The passes there are.

import { signal } from "@preact/signals";
import type { Catalog } from "kerf-opt";
import { ask } from "../engine/engine.ts";

export const catalog = signal<Catalog>({ passes: [], levels: [] });

export function loadCatalog(): void {
  if (catalog.peek().passes.length) return;
  ask("catalog", undefined).then(
    (loaded) => {
      catalog.value = loaded;
    },
    // Optimizing fails in the same way, and reports it.
    () => {},
  );
}

export const GROUPS: Record<string, string> = {
  fix: "Repeats its passes until nothing changes.",
  combine: "Runs its passes optimistically in one traversal, and takes back the guesses that prove wrong.",
};

export function describePass(name: string): string | undefined {
  const { passes, levels } = catalog.value;
  const level = levels.find((each) => each.name === name);
  if (level) return level.passes.replaceAll(",", ", ") || "No passes: read and write.";
  return Object.hasOwn(GROUPS, name) ? GROUPS[name] : passes.find((pass) => pass.name === name)?.summary;
}
