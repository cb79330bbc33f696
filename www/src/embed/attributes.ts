import type { Experiment, Options } from "kerf-opt";
import { fromLink, fromUrl } from "../state/sources.ts";
import type { KerfPlayground } from "./define.ts";

/** The experiment that an element's content and attributes describe. Attributes win over a `link`. */
export async function experimentOf(element: KerfPlayground): Promise<Experiment> {
  const text = (name: string): string | undefined => element.getAttribute(name) ?? undefined;
  const flag = (name: string): true | undefined => element.hasAttribute(name) || undefined;
  const oneOf = <T extends string>(name: string, ...choices: T[]): T | undefined => {
    const value = text(name)?.toLowerCase() as T | undefined;
    if (value === undefined || choices.includes(value)) return value;
    throw new Error(`the attribute \`${name}\` must be one of ${choices.join(", ")}`);
  };
  const given = <T extends object>(values: T): T =>
    Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as T;

  const [link, src] = [text("link"), text("src")];
  const base = link ? await fromLink(link) : src ? await fromUrl(src) : { source: element.inlineSource() };
  const recipe = given<Options>({
    from: oneOf("language", "wgsl", "ir"),
    passes: text("passes"),
    off: text("off")?.split(/[\s,]+/),
    kernel: text("kernel"),
    fastMath: flag("fast-math"),
    fixedLaunch: flag("fixed-launch"),
    checked: flag("checked"),
  });
  const shown = given<Experiment>({
    view: oneOf("view", "output", "diff", "graph", "remarks"),
    output: oneOf("output", "wgsl", "ir", "spirv", "msl", "hlsl"),
    step: /^\d{1,9}$/.test(text("step") ?? "") ? Number(text("step")) : undefined,
  });
  return { ...base, ...shown, recipe: { ...base.recipe, ...recipe } };
}
