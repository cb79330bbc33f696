// The user's own work, kept in the browser. Each experiment that they edit becomes a draft of its own, so
// opening an example, a file or a link replaces nothing.
//
// A draft is stored under `kerf.draft.ID` as `{ format: 1, saved: MILLISECONDS, experiment }`. Every later
// release must read that.

import type { Experiment } from "kerf-opt";

const PREFIX = "kerf.draft.";
const FORMAT = 1;

export interface Draft {
  id: string;
  saved: number;
  experiment: Experiment;
}

function read(id: string): Draft | undefined {
  try {
    const { format, saved, experiment } = JSON.parse(localStorage.getItem(PREFIX + id) ?? "");
    return format === FORMAT && typeof experiment.source === "string" ? { id, saved, experiment } : undefined;
  } catch {
    // What this release cannot read, it leaves alone.
    return undefined;
  }
}

/** The newest first. */
export function listDrafts(): Draft[] {
  try {
    return Object.keys(localStorage)
      .flatMap((key) => (key.startsWith(PREFIX) && read(key.slice(PREFIX.length))) || [])
      .sort((a, b) => b.saved - a.saved);
  } catch {
    // The browser denies this page storage. Saving says so.
    return [];
  }
}

/** Saves over `earlier`, unless another tab has changed that since. Throws if the browser has no room. */
export function saveDraft(experiment: Experiment, earlier: Draft | undefined): Draft {
  const isOurs = earlier && read(earlier.id)?.saved === earlier.saved;
  const saved = Math.max(Date.now(), (earlier?.saved ?? 0) + 1);
  const id = isOurs ? earlier.id : `${saved.toString(36)}-${Math.random().toString(36).slice(2, 8)}`;
  localStorage.setItem(PREFIX + id, JSON.stringify({ format: FORMAT, saved, experiment }));
  return { id, saved, experiment };
}

export function deleteDraft({ id }: Draft): void {
  localStorage.removeItem(PREFIX + id);
}
