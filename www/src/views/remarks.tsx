import { useSignal } from "@preact/signals";
import type { RemarkKind } from "kerf-opt";
import type { JSX } from "preact";
import type { Session } from "../state/session.ts";
import { Empty, Message, Segments, set } from "../ui/controls.tsx";
import { exact } from "../ui/format.ts";

const PAGE = 300;

const FILTERS = {
  All: ["done", "declined", "guess", "refuted", "rollback"],
  Done: ["done"],
  Declined: ["declined"],
  Guesses: ["guess", "refuted", "rollback"],
} satisfies Record<string, RemarkKind[]>;
type Filter = keyof typeof FILTERS;

export function LineLink({ session, line }: { session: Session; line: number }): JSX.Element {
  return (
    <button type="button" class="line-link" onClick={() => set(session.focus)({ line, from: "link" })}>
      line {line}
    </button>
  );
}

export function RemarksView({ session }: { session: Session }): JSX.Element | null {
  const filter = useSignal<Filter>("All");
  const room = useSignal(PAGE);
  const remarks = session.latest("remarks").value;
  if (!remarks) return null;
  const matching = (name: Filter): typeof remarks =>
    remarks.filter(({ kind }) => (FILTERS[name] as RemarkKind[]).includes(kind));
  const chosen = matching(filter.value);
  const options = (Object.keys(FILTERS) as Filter[]).map((name) => [name, `${name} ${matching(name).length}`] as const);
  const focused = session.focus.value?.line;
  return (
    <>
      <div class="bar sub">
        <Segments label="Kind of remark" value={filter.value} options={options} onChange={set(filter)} />
      </div>
      <div class="scroll">
        {chosen.length === 0 && <Empty>This step has no such remarks.</Empty>}
        <ol class="remarks">
          {chosen.slice(0, room.value).map(({ kind, pass, line, message, times }, index) => (
            <li key={index} class={line && line === focused ? "linked" : ""}>
              <span>{line && <LineLink session={session} line={line} />}</span>
              <span class={`badge ${kind}`}>{kind}</span>
              <code class="muted">{pass}</code>
              <span class="remark">
                <Message text={message} />
                {times > 1 && <span class="muted"> ×{times}</span>}
              </span>
            </li>
          ))}
        </ol>
        {chosen.length > room.value && (
          <button type="button" class="more-rows" onClick={() => set(room)(room.value + PAGE)}>
            Show more ({exact(chosen.length - room.value)} left)
          </button>
        )}
      </div>
    </>
  );
}
