// The one line that says how things stand.

import type { Problem } from "kerf-opt";
import type { ComponentChildren, JSX } from "preact";
import { NO_KERNEL, type Runner } from "../state/runner.ts";
import { IconButton, Message } from "../ui/controls.tsx";
import { sentence } from "../ui/format.ts";
import { Icon, type IconName } from "../ui/icons.tsx";

type Tone = "plain" | "busy" | "good" | "warning" | "bad";

const ICONS: Record<Tone, IconName> = { plain: "info", busy: "spinner", good: "check", warning: "alert", bad: "alert" };

interface Standing {
  tone: Tone;
  headline: string;
  detail?: string;
}

/** Such advice is for callers of the package. The page has a button instead. */
function isAboutLimits(note: string): boolean {
  return /`max(Seconds|Bytes)/.test(note);
}

function ofProblem({ kind, message, notes, places: [place] }: Problem): Standing {
  const where = kind === "usage" ? "In the pass list: " : `Line ${place?.line}, column ${place?.column}: `;
  const recovery =
    kind === "device" || kind === "internal" ? ["your text is safe, and the next try starts afresh"] : [];
  return {
    tone: "bad",
    headline: sentence((place ? where : "") + message),
    detail: [...notes.filter((note) => !isAboutLimits(note)), ...recovery].map(sentence).join(" "),
  };
}

function standing(runner: Runner): Standing {
  const { session } = runner;
  const [progress, outcome] = [runner.progress.value, runner.outcome.value];
  if (progress) return { tone: "busy", headline: `${progress.stage}…` };
  if (session.slow.value)
    return { tone: "busy", headline: session.inspection.value ? "Optimizing…" : "Loading and optimizing…" };
  const problem = session.problem.value ?? runner.failure.value;
  if (problem) return ofProblem(problem);
  const launch = session.inspection.value?.summary.launch;
  if (!launch) return { tone: "busy", headline: "Loading…" };
  if (launch === "none") return { tone: "plain", headline: "Optimized.", detail: sentence(NO_KERNEL) };
  if (!outcome) {
    return {
      tone: "plain",
      headline: "Optimized.",
      detail: sentence(runner.tuning.state.value?.verdict ?? "press Run to compare both versions' results and speed"),
    };
  }
  if (runner.stale.value)
    return { tone: "plain", headline: "Edited since the last run.", detail: "Press Run to check again." };
  const { adapter, timing } = outcome;
  const speed = timing && (timing.measurable ? `The optimized version is ${timing.summary}` : timing.summary);
  const device =
    adapter.on === "cpu" ? "checked on Kerf's CPU interpreter" : `${speed ?? "checked"} on ${adapter.name}`;
  // A later check of every workgroup finds what the sample missed, or else closes the gap that its caveat names.
  const complete = runner.checked.value;
  const supersedes = complete && outcome.passed && (!complete.passed || outcome.caveats.length === 1);
  const { passed, caveats, verdict } = supersedes ? complete : outcome;
  return {
    tone: !passed ? "bad" : caveats.length > 0 ? "warning" : "good",
    headline: sentence(verdict),
    detail: sentence(adapter.on === "gpu" && adapter.software ? `${device}, a software adapter` : device),
  };
}

export function Status({ runner, children }: { runner: Runner; children?: ComponentChildren }): JSX.Element {
  const { tone, headline, detail } = standing(runner);
  const progress = runner.progress.value;
  return (
    <div class={`bar status ${tone}`}>
      <Icon name={ICONS[tone]} />
      <p role="status">
        <b>
          <Message text={headline} />
        </b>{" "}
        <span>
          <Message text={detail ?? ""} />
        </span>
      </p>
      {progress && <progress aria-label="Progress" value={progress.done} />}
      {(progress || runner.session.slow.value) && (
        <button type="button" onClick={() => (progress ? runner.stop() : runner.session.stop())}>
          Cancel
        </button>
      )}
      {runner.failure.value?.notes.some(isAboutLimits) && !runner.unlimited && (
        <button type="button" onClick={() => runner.run({ unlimited: true })}>
          Lift the limits
        </button>
      )}
      {[...runner.files.value].map(([binding, { name }]) => (
        <span key={binding} class="loaded">
          <code>
            {binding} ← {name}
          </code>
          <IconButton icon="close" label={`Unload ${name}`} onClick={() => runner.load(binding, undefined)} />
        </span>
      ))}
      {children}
    </div>
  );
}

export function RunButton({ runner }: { runner: Runner }): JSX.Element {
  return (
    <button
      type="button"
      class="primary"
      title="Compare both versions' results and speed (Ctrl+Enter)"
      disabled={!runner.session.opened.value}
      onClick={() => runner.run()}
    >
      <Icon name="play" />
      Run
    </button>
  );
}
