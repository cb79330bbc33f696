import { useSignal, useSignalEffect } from "@preact/signals";
import type { JSX } from "preact";
import "../embed/define.ts";
import { ask } from "../engine/engine.ts";
import { problemOf } from "../engine/remote.ts";
import type { Session } from "../state/session.ts";
import { Checkbox, CopyButton, Dialog, Select, set } from "../ui/controls.tsx";

const HEIGHTS = ["320", "420", "560", "720"];

function escapeHtml(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll('"', "&quot;");
}

function tag(name: string, attributes: Record<string, string | boolean | undefined>, content = ""): string {
  const spelt = Object.entries(attributes).map(([key, value]) =>
    typeof value === "string" ? ` ${key}="${escapeHtml(value)}"` : value ? ` ${key}` : "",
  );
  return `<${name}${spelt.join("")}>${content}</${name}>`;
}

/** A script element keeps its text as it is, unless the text could end the element. */
function inlineSource(source: string): string {
  const text = `\n${source.trimEnd()}\n`;
  return /<\/script|<!--/i.test(source) ? tag("pre", {}, escapeHtml(text)) : tag("script", { type: "text/wgsl" }, text);
}

function Snippet({ title, text }: { title: string; text: string }): JSX.Element {
  return (
    <div class="snippet">
      <div class="bar">
        <h3>{title}</h3>
        <CopyButton label={`Copy: ${title}`} text={text} />
      </div>
      <textarea readOnly aria-label={title} value={text} rows={5} wrap="off" />
    </div>
  );
}

export function EmbedDialog({ session, onClose }: { session: Session; onClose(): void }): JSX.Element {
  const theme = useSignal("auto");
  const height = useSignal("420");
  const readOnly = useSignal(false);
  const frame = useSignal("");
  const experiment = session.experiment.value;
  const { source, recipe, view, output, step } = experiment;
  const site = new URL(".", location.href);

  useSignalEffect(() => {
    const query = new URLSearchParams({
      ...(theme.value !== "auto" && { theme: theme.value }),
      ...(readOnly.value && { readonly: "" }),
    });
    const base = Object.assign(new URL("embed.html", site), { search: query.toString() }).href;
    const attributes = {
      title: "Kerf playground",
      width: "100%",
      height: height.value,
      loading: "lazy",
      style: "border: 0",
    };
    ask("makeLink", { base, experiment })
      .then(
        ({ url }) => tag("iframe", { src: url, ...attributes }),
        (error: unknown) => problemOf(error).message,
      )
      .then(set(frame));
  });

  const attributes = {
    language: recipe.from === "ir" && "ir",
    passes: recipe.passes !== "O2" && recipe.passes,
    off: recipe.off?.join(",") || false,
    kernel: recipe.kernel,
    "fast-math": recipe.fastMath,
    "fixed-launch": recipe.fixedLaunch,
    checked: recipe.checked,
    view: view !== "output" && view,
    output: output !== recipe.from && output,
    step: step?.toString(),
    theme: theme.value !== "auto" && theme.value,
    height: height.value,
    readonly: readOnly.value,
  };
  const element = tag("kerf-playground", attributes, inlineSource(source));
  const script = tag("script", { type: "module", src: new URL("embed.js", site).href });
  const preview = (holder: HTMLElement | null): void => {
    if (!holder || holder.dataset.shows === element) return;
    holder.dataset.shows = element;
    const shown = document.createElement("kerf-playground");
    for (const [name, value] of Object.entries(attributes))
      if (value) shown.setAttribute(name, value === true ? "" : value);
    shown.textContent = source;
    holder.replaceChildren(shown);
  };
  return (
    <Dialog title="Put this in your page" onClose={onClose}>
      <div class="options">
        <Select
          label="Theme"
          value={theme.value}
          options={[
            ["auto", "The reader's theme"],
            ["light", "Light"],
            ["dark", "Dark"],
          ]}
          onChange={set(theme)}
        />
        <Select
          label="Height"
          value={height.value}
          options={HEIGHTS.map((px) => [px, `${px} px high`])}
          onChange={set(height)}
        />
        <Checkbox checked={readOnly.value} onChange={set(readOnly)}>
          Read-only
        </Checkbox>
      </div>
      <div class="snippets">
        <Snippet title="Script and element" text={`${script}\n${element}`} />
        <Snippet title="Frame, for sites that allow no scripts" text={frame.value} />
      </div>
      <h3>Preview</h3>
      <div ref={preview} />
    </Dialog>
  );
}
