import type { Trial } from "kerf-opt";
import type { JSX } from "preact";
import type { TuningState } from "../state/tuning.ts";
import { Message } from "../ui/controls.tsx";
import { plural, rounded, sentence } from "../ui/format.ts";
import { Card } from "./card.tsx";

/** The chart has room for this many trials before it starts to squeeze them. */
const LEAST_SLOTS = 16;

type Speedup = (trial: Trial) => number | undefined;

/** Each trial in turn, at the height of its speed-up, under a line that follows the best so far. */
function Chart({ trials, best, speedup }: { trials: Trial[]; best: Trial | undefined; speedup: Speedup }): JSX.Element {
  const top = Math.ceil(Math.max(2, ...trials.map((trial) => 1.05 * (speedup(trial) ?? 0))));
  const x = (index: number): string => `${(100 * (index + 0.5)) / Math.max(LEAST_SLOTS, trials.length)}%`;
  const y = (value: number): string => `${100 - (100 * value) / top}%`;
  let record = 1;
  return (
    <figure class="plot trials">
      <div class="axis y">
        <span>{rounded(top)}x</span>
        <span>0</span>
      </div>
      <svg role="img" aria-label="The speed-up of each schedule tried">
        <line class="baseline" x2="100%" y1={y(1)} y2={y(1)} />
        {trials.map((trial, index) => {
          const value = speedup(trial);
          const earlier = record;
          record = Math.max(record, value ?? 0);
          const kind = value === undefined ? "rejected" : trial.passes === best?.passes ? "best" : "timed";
          return (
            <g key={index}>
              <line
                class="record"
                x1={x(index)}
                x2={x(index + 1 < trials.length ? index + 1 : index)}
                y1={y(record)}
                y2={y(record)}
              />
              <line class="record" x1={x(index)} x2={x(index)} y1={y(earlier)} y2={y(record)} />
              <circle class={kind} cx={x(index)} cy={y(value ?? 0)} r={kind === "best" ? 4.5 : 3}>
                <title>{`${trial.label}: ${trial.rejected ?? `${rounded(value ?? 0)}x`}`}</title>
              </circle>
            </g>
          );
        })}
      </svg>
    </figure>
  );
}

export function TuningCard({
  state: { trials, best, originalMs, verdict, notes = [] },
}: {
  state: TuningState;
}): JSX.Element {
  const speedup: Speedup = ({ milliseconds }) => (originalMs && milliseconds ? originalMs / milliseconds : undefined);
  const rejected = trials.filter((trial) => trial.rejected).length;
  const soFar = best
    ? `Best so far: ${best.label}, ${rounded(speedup(best) ?? 1)}x`
    : "Nothing has beaten the original yet";
  return (
    <Card title="Tuning" kind="tuning">
      <p>
        <Message text={sentence(verdict ?? soFar)} />
      </p>
      <Chart trials={trials} best={best} speedup={speedup} />
      <details>
        <summary>
          {plural(trials.length, "schedule")} tried, {rejected} rejected
        </summary>
        <table class="counts">
          <tbody>
            {trials.map((trial, index) => (
              <tr key={index}>
                <th scope="row" title={trial.passes}>
                  {trial.label}
                </th>
                <td>{trial.rejected ? <Message text={trial.rejected} /> : `${rounded(speedup(trial) ?? 0)}x`}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </details>
      {notes.map((note) => (
        <p key={note} class="small">
          <Message text={sentence(note)} />
        </p>
      ))}
    </Card>
  );
}
