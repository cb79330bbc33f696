// What the interpreter found: races and out-of-bounds accesses, or else the operations that it counted.

import type { JSX } from "preact";
import { COUNTED } from "../editor/counts.ts";
import type { Outcome } from "../engine/running.ts";
import type { Runner } from "../state/runner.ts";
import { Message } from "../ui/controls.tsx";
import { brief, exact, sentence } from "../ui/format.ts";
import { LineLink } from "../views/remarks.tsx";
import { Card } from "./card.tsx";

function change(before: number, after: number): JSX.Element | null {
  if (before === after) return null;
  const text = before ? `${after < before ? "−" : "+"}${brief((100 * Math.abs(after - before)) / before)}%` : "new";
  return <span class={after < before ? "faster" : "slower"}>{text}</span>;
}

function CountsTable({ outcome: { originalCounts, optimizedCounts } }: { outcome: Outcome }): JSX.Element | null {
  if (!originalCounts || !optimizedCounts) return null;
  const rows = COUNTED.map((kind) => [kind, originalCounts.total[kind], optimizedCounts.total[kind]] as const);
  return (
    <table class="counts">
      <thead>
        <tr>
          <th scope="col">Executed</th>
          <th scope="col">Original</th>
          <th scope="col">Optimized</th>
          <th scope="col">Change</th>
        </tr>
      </thead>
      <tbody>
        {rows
          .filter(([, before, after]) => before || after)
          .map(([kind, before, after]) => (
            <tr key={kind}>
              <th scope="row">{kind}</th>
              <td title={exact(before)}>{brief(before)}</td>
              <td title={exact(after)}>{brief(after)}</td>
              <td>{change(before, after)}</td>
            </tr>
          ))}
      </tbody>
    </table>
  );
}

export function ChecksCard({ runner, outcome }: { runner: Runner; outcome: Outcome }): JSX.Element {
  const [interpreted, checked, isStale] = [runner.interpreted.value, runner.checked.value, runner.stale.value];
  const { problems, coverage } = checked ?? outcome;
  return (
    <Card title="On the CPU interpreter" kind="checks">
      {isStale && !runner.progress.value && <p class="muted">Run again to check this version.</p>}
      {!checked && (
        <p class="muted">
          Checked a sample: {exact(coverage.checkedWorkgroups)} of {exact(coverage.totalWorkgroups)} workgroups.
        </p>
      )}
      {interpreted === "running" && <p class="muted">Looking for races, and counting operations…</p>}
      {!interpreted && !isStale && (
        <button type="button" onClick={() => runner.checkAllWorkgroups()}>
          Check every workgroup
        </button>
      )}
      {typeof interpreted === "object" && "rendered" in interpreted && (
        <p class="muted">
          <Message text={sentence(interpreted.message)} />
        </p>
      )}
      {problems.map(({ message, places }) => (
        <p key={message} class="finding">
          <Message text={sentence(message)} />{" "}
          {[...new Set(places.map(({ line }) => line))].map((line) => (
            <LineLink key={line} session={runner.session} line={line} />
          ))}
        </p>
      ))}
      {checked && <CountsTable outcome={checked} />}
      {checked?.problems.length === 0 && (
        <p class="small">No race, out-of-bounds access or divergent barrier. Each line's count is beside the source.</p>
      )}
    </Card>
  );
}
