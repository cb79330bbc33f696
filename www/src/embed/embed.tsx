// The compact playground inside `<kerf-playground>`.

import { useSignal, useSignalEffect } from "@preact/signals";
import { type JSX, render } from "preact";
import { PassListEditor } from "../editor/passes.tsx";
import { SourceEditor } from "../editor/source.tsx";
import { ask } from "../engine/engine.ts";
import { problemOf } from "../engine/remote.ts";
import { Results } from "../results/results.tsx";
import { RunButton, Status } from "../results/status.tsx";
import { Runner } from "../state/runner.ts";
import { Session } from "../state/session.ts";
import base from "../style/base.css?inline";
import embed from "../style/embed.css?inline";
import panes from "../style/panes.css?inline";
import results from "../style/results.css?inline";
import { set } from "../ui/controls.tsx";
import { Icon, Logo } from "../ui/icons.tsx";
import { Views } from "../views/views.tsx";
import { experimentOf } from "./attributes.ts";
import type { KerfPlayground } from "./define.ts";

const styles = new CSSStyleSheet();
styles.replaceSync(base + panes + results + embed);

/** This code is built into `assets/`. */
const SITE = import.meta.url.replace(/assets\/[^/]*$/, "");

/** A real link, so that it can be copied or opened in any way. It follows the reader's edits. */
function OpenLink({ session }: { session: Session }): JSX.Element {
  const href = useSignal<string | undefined>(undefined);
  useSignalEffect(() => {
    if (!session.opened.value) return;
    ask("makeLink", { base: SITE, experiment: session.experiment.value }).then(
      ({ url }) => set(href)(url),
      () => set(href)(undefined),
    );
  });
  return (
    <a
      class="button quiet open"
      href={href.value ?? SITE}
      target="_blank"
      rel="noopener"
      aria-label="Open in playground"
    >
      <span>Open in playground</span>
      <Icon name="outside" />
    </a>
  );
}

function Embed({ runner, readOnly }: { runner: Runner; readOnly: boolean }): JSX.Element {
  const { session } = runner;
  const expanded = useSignal(false);
  const hasResults = runner.hasResults.value;
  return (
    <div class="embed-layout">
      <div class="bar embed-bar">
        <Logo />
        {readOnly ? (
          <code class="pass-list fixed">{session.recipe.value.passes}</code>
        ) : (
          <PassListEditor session={session} />
        )}
        <OpenLink session={session} />
        <RunButton runner={runner} />
      </div>
      <div class="embed-body">
        <div class="pane source">
          <SourceEditor session={session} runner={runner} readOnly={readOnly} />
        </div>
        <Views session={session} />
        {hasResults && expanded.value && <Results runner={runner} />}
      </div>
      <Status runner={runner}>
        {hasResults && (
          <button
            type="button"
            class="quiet"
            aria-expanded={expanded.value}
            onClick={() => set(expanded)(!expanded.value)}
          >
            Details
            <Icon name={expanded.value ? "down" : "up"} />
          </button>
        )}
      </Status>
    </div>
  );
}

/** Fills `frame`, which is in the shadow root of `element`. Returns a function that stops any work in hand. */
export function mount(element: KerfPlayground, frame: HTMLElement): () => void {
  element.shadowRoot?.adoptedStyleSheets.push(styles);
  // Sites bind keys of their own, such as mdBook's arrows, and cannot see that the reader is typing in here.
  for (const type of ["keydown", "keypress", "keyup"]) frame.addEventListener(type, (event) => event.stopPropagation());
  const session = new Session();
  const runner = new Runner(session);
  render(<Embed runner={runner} readOnly={element.hasAttribute("readonly")} />, frame);
  experimentOf(element).then(
    (experiment) => session.open(experiment),
    (error: unknown) => set(session.problem)({ ...problemOf(error), kind: "input" }),
  );
  return () => runner.cancel();
}
