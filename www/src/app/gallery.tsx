import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { type Draft, deleteDraft, listDrafts } from "../state/drafts.ts";
import { Dialog, IconButton, Message } from "../ui/controls.tsx";
import { plural } from "../ui/format.ts";
import { GROUPS } from "./examples.ts";
import type { Workspace } from "./workspace.ts";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function Gallery({ workspace, onClose }: { workspace: Workspace; onClose(): void }): JSX.Element {
  const drafts = useSignal(listDrafts());
  const remove = (draft: Draft): void => {
    if (!confirm(`Delete your draft of ${draft.experiment.name}?`)) return;
    deleteDraft(draft);
    drafts.value = listDrafts();
    if (workspace.draft.value?.id === draft.id) workspace.draft.value = undefined;
  };
  const choose = (open: () => void) => (): void => {
    open();
    onClose();
  };
  return (
    <Dialog title="Examples" onClose={onClose}>
      {drafts.value.length > 0 && (
        <>
          <h3>Your drafts</h3>
          <ul class="cards drafts">
            {drafts.value.map((draft) => (
              <li key={draft.id}>
                <button type="button" class="card" onClick={choose(() => workspace.openDraft(draft))}>
                  <b>{draft.experiment.name}</b>
                  <span>
                    {plural(draft.experiment.source?.split("\n").length ?? 0, "line")}, {WHEN.format(draft.saved)}
                  </span>
                </button>
                <IconButton icon="trash" label={`Delete ${draft.experiment.name}`} onClick={() => remove(draft)} />
              </li>
            ))}
          </ul>
        </>
      )}
      {GROUPS.map(({ title, examples }) => (
        <div key={title}>
          <h3>{title}</h3>
          <ul class="cards examples">
            {examples.map((example) => (
              <li key={example.title}>
                <button type="button" class="card" onClick={choose(() => workspace.openExample(example))}>
                  <b>{example.title}</b>
                  <span>
                    <Message text={example.about} />
                  </span>
                </button>
              </li>
            ))}
          </ul>
        </div>
      ))}
    </Dialog>
  );
}
