import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { SourceEditor } from "../editor/source.tsx";
import { Pipeline } from "../pipeline/pipeline.tsx";
import { Results } from "../results/results.tsx";
import { RunButton, Status } from "../results/status.tsx";
import type { Session } from "../state/session.ts";
import { CopyButton, IconButton, Message, Select, set } from "../ui/controls.tsx";
import { chooseFile, download, dropTarget } from "../ui/files.ts";
import { Icon, Logo } from "../ui/icons.tsx";
import { lazy } from "../ui/lazy.tsx";
import { Splitter } from "../ui/splitter.tsx";
import { Views } from "../views/views.tsx";
import { Gallery } from "./gallery.tsx";
import { switchTheme } from "./theme.ts";
import type { Workspace } from "./workspace.ts";

const EmbedDialog = lazy(async () => (await import("./embed-dialog.tsx")).EmbedDialog);
const GOOD_NEWS_MS = 4000;

interface Props {
  workspace: Workspace;
}

function Header({ workspace }: Props): JSX.Element {
  const { session, runner } = workspace;
  const dialog = useSignal<"gallery" | "embed" | undefined>(undefined);
  const close = (): void => set(dialog)(undefined);
  const empty = !session.opened.value;
  return (
    <header>
      <h1>
        <Logo />
        Kerf
      </h1>
      <p class="tagline">Faster WebGPU kernels, step by step</p>
      <nav aria-label="Page">
        <button type="button" class="quiet" onClick={() => set(dialog)("gallery")}>
          <Icon name="grid" />
          Examples
        </button>
        <a class="button quiet" href="./tutorial.html">
          <Icon name="info" />
          Tutorial
        </a>
        <button type="button" class="quiet" disabled={empty} onClick={() => workspace.share()}>
          <Icon name="link" />
          Share
        </button>
        <button type="button" class="quiet" disabled={empty} onClick={() => set(dialog)("embed")}>
          <Icon name="code" />
          Embed
        </button>
      </nav>
      <div class="actions">
        <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
        <button
          type="button"
          title="Search for the fastest schedule on this GPU"
          disabled={empty}
          onClick={() => runner.tune()}
        >
          <Icon name="tune" />
          Tune
        </button>
        <RunButton runner={runner} />
      </div>
      {dialog.value === "gallery" && <Gallery workspace={workspace} onClose={close} />}
      {dialog.value === "embed" && <EmbedDialog session={session} onClose={close} />}
    </header>
  );
}

function NoticeBar({ workspace: { notice } }: Props): JSX.Element | null {
  const dismiss = (): void => set(notice)(undefined);
  useSignalEffect(() => {
    const timer = notice.value?.tone === "good" ? setTimeout(dismiss, GOOD_NEWS_MS) : undefined;
    return () => clearTimeout(timer);
  });
  if (!notice.value) return null;
  const { tone, text } = notice.value;
  return (
    <div class={`notice ${tone}`} role="alert">
      <Icon name={tone === "good" ? "check" : "alert"} />
      <p>
        <Message text={text} />
      </p>
      <IconButton icon="close" label="Dismiss" onClick={dismiss} />
    </div>
  );
}

function SourcePane({ workspace }: Props): JSX.Element {
  const { session, runner } = workspace;
  const name = useComputed(() => session.experiment.value.name).value;
  const isDraft = useComputed(() => workspace.draft.value !== undefined).value;
  const lacksHeader = useComputed(() => session.inspection.value?.summary.launch === "proposed").value;
  const example = workspace.example.value;
  return (
    <section class="pane source" aria-label="Kernel">
      <div class="bar">
        <h2 class="file-name">{name}</h2>
        {isDraft && (
          <span class="badge" title="Your edits are kept in this browser, under Examples">
            Draft
          </span>
        )}
        <div class="tools">
          <Select
            label="Language"
            value={session.language.value}
            options={[
              ["wgsl", "WGSL"],
              ["ir", "IR"],
            ]}
            onChange={(from) => session.changeRecipe({ from })}
          />
          <IconButton
            icon="upload"
            label="Open a file"
            onClick={() => chooseFile((file) => workspace.openFile(file))}
          />
          <IconButton icon="download" label="Save the source" onClick={() => download(name, session.source.value)} />
        </div>
      </div>
      {example && (
        <p class="about">
          <b>{example.title}.</b> <Message text={example.about} />
        </p>
      )}
      <SourceEditor session={session} runner={runner} />
      {lacksHeader && (
        <div class="bar sub proposal">
          <p>There is no launch header, so Kerf infers the buffers and the dispatch.</p>
          <button type="button" onClick={() => runner.insertHeader()}>
            Insert header
          </button>
        </div>
      )}
    </section>
  );
}

function Command({ session }: { session: Session }): JSX.Element {
  const command = useComputed(() => session.inspection.value?.command).value;
  return (
    <div class="bar command">
      <code title={command}>{command}</code>
      <CopyButton label="Copy the command" text={command} />
    </div>
  );
}

export function App({ workspace }: Props): JSX.Element {
  const { session, runner } = workspace;
  const [across, down] = [useSignal(46), useSignal(62)];
  const hasResults = runner.hasResults.value;
  const results = useRef<HTMLElement>(null);
  // Where the panes are stacked, the results are far below the button that asked for them.
  useSignalEffect(() => {
    if (runner.outcome.value || runner.hasResults.value) {
      requestAnimationFrame(() => results.current?.querySelector(".results")?.scrollIntoView({ block: "nearest" }));
    }
  });
  const drop = (file: File): void => void (runner.offer(file) || workspace.openFile(file));
  return (
    <div class="app" {...dropTarget(drop)}>
      <Header workspace={workspace} />
      <NoticeBar workspace={workspace} />
      <main class={hasResults ? "with-results" : ""} style={`--across: ${across.value}%; --down: ${down.value}%`}>
        <div class="editors">
          <SourcePane workspace={workspace} />
          <Splitter label="Width of the source" orientation="vertical" position={across} />
          <section class="pane optimized" aria-label="Optimizer">
            <Pipeline session={session} />
            <Views session={session} />
            <Command session={session} />
          </section>
        </div>
        {hasResults && <Splitter label="Height of the editors" orientation="horizontal" position={down} />}
        <section class="pane outcome" aria-label="Results" ref={results}>
          <Status runner={runner} />
          {hasResults && <Results runner={runner} />}
        </section>
      </main>
    </div>
  );
}
