import type { Timing } from "kerf-opt";
import type { JSX } from "preact";
import type { Outcome } from "../engine/running.ts";
import { Message } from "../ui/controls.tsx";
import { duration, plural, sentence } from "../ui/format.ts";
import { Card } from "./card.tsx";

/** Each version's median as a bar from zero, with every sample as a dot on it. */
function Samples({ timing }: { timing: Timing }): JSX.Element {
  const longest = Math.max(...timing.original, ...timing.optimized, 1e-6) * 1.03;
  const share = (milliseconds: number): string => `${(100 * milliseconds) / longest}%`;
  const versions = [
    ["Original", timing.originalMs, timing.original],
    ["Optimized", timing.optimizedMs, timing.optimized],
  ] as const;
  return (
    <div class="samples">
      {versions.map(([name, median, samples]) => (
        <div key={name} class={name.toLowerCase()}>
          <p>
            {name} <b>{duration(median)}</b>
          </p>
          <svg
            role="img"
            aria-label={`${name}: samples from ${duration(Math.min(...samples))} to ${duration(Math.max(...samples))}`}
          >
            <rect width={share(median)} height="100%" rx={3} />
            {samples.map((sample, index) => (
              <circle
                key={index}
                cx={share(sample)}
                cy={`${22 + (56 * index) / Math.max(1, samples.length - 1)}%`}
                r={2}
              />
            ))}
          </svg>
        </div>
      ))}
    </div>
  );
}

function formatHeadline({ conclusive, measurable, summary }: Timing): string {
  if (!conclusive && !measurable) return "Inconclusive";
  // The status line has the whole summary, and this card gives the interval below.
  return sentence(summary.replace(/ \(.*/, "")).slice(0, -1);
}

export function SpeedCard({ outcome: { timing, adapter, notes, proposedHeader } }: { outcome: Outcome }): JSX.Element {
  const remarks = proposedHeader ? ["this ran on an inferred launch, since there is no header", ...notes] : notes;
  return (
    <Card title="Speed" kind="speed">
      {timing ? (
        <>
          <p class={timing.measurable ? `figure ${timing.speedup > 1 ? "faster" : "slower"}` : "figure level"}>
            {formatHeadline(timing)}
          </p>
          <Samples timing={timing} />
          <p class="small">
            Medians of {plural(timing.original.length, "interleaved round")} of{" "}
            {timing.batch !== timing.optimizedBatch && `${timing.batch} and `}
            {plural(timing.optimizedBatch, "launch", "launches")}, by{" "}
            {timing.clock === "wall" ? "the wall clock" : "GPU timestamps"}. The ratio lies within{" "}
            {timing.low.toFixed(2)}–{timing.high.toFixed(2)}.
          </p>
        </>
      ) : (
        <p class="muted">
          {adapter.on === "cpu"
            ? "Only a GPU gives times. The operation counts show what was saved."
            : "Not timed, since the check failed."}
        </p>
      )}
      {adapter.on === "gpu" && (
        <p class="small">
          On {adapter.name}
          {adapter.software ? ", a software adapter: its times say little about a real GPU." : "."}
        </p>
      )}
      {remarks.map((note) => (
        <p key={note} class="small">
          <Message text={sentence(note)} />
        </p>
      ))}
    </Card>
  );
}
