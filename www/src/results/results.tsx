import type { JSX } from "preact";
import type { Runner } from "../state/runner.ts";
import { BuffersCard } from "./buffers.tsx";
import { ChecksCard } from "./checks.tsx";
import { SpeedCard } from "./speed.tsx";
import { TuningCard } from "./tuning.tsx";

export function Results({ runner }: { runner: Runner }): JSX.Element {
  const [outcome, tuning] = [runner.outcome.value, runner.tuning.state.value];
  return (
    <div class={outcome && runner.stale.value ? "results outdated" : "results"}>
      {tuning && <TuningCard state={tuning} />}
      {outcome && <SpeedCard outcome={outcome} />}
      {outcome && (runner.progress.value ? <div class="buffers" /> : <BuffersCard runner={runner} outcome={outcome} />)}
      {outcome && <ChecksCard runner={runner} outcome={outcome} />}
    </div>
  );
}
