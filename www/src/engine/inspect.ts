// Runs in the worker: answers in one message with all that the selected view of the selected step needs.

import {
  type DataFiles,
  type Experiment,
  type Graphs,
  type ListItem,
  type Listing,
  type Options,
  type Output,
  outline,
  type Remark,
  type Summary,
  Trace,
  translate,
} from "kerf-opt";

/** An experiment with nothing left to a default. */
export type FullExperiment = Required<Omit<Experiment, "pinned" | "step">> & Pick<Experiment, "pinned" | "step">;
export type Question = FullExperiment & { graphOf: string | undefined; parameterFiles: DataFiles };

export interface Inspection {
  summary: Summary;
  outline: ListItem[];
  command: string;
  listing?: Listing & { language: Output; wgsl?: string };
  diff?: { before: string; after: string; beforeName: string; afterName: string; language: Output };
  graphs?: Graphs;
  remarks?: Remark[];
}

/** Changing the step or the view must not optimize again, and a diff needs two traces. */
const KEPT_TRACES = 3;
const traces = new Map<string, Trace>();

function traceOf({ source, parameterFiles: files }: Question, options: Options): Trace {
  const key = JSON.stringify([options, files]) + source;
  const trace = traces.get(key) ?? new Trace(source, { ...options, files });
  traces.delete(key);
  traces.set(key, trace);
  for (const [oldKey, old] of [...traces].slice(0, -KEPT_TRACES)) {
    traces.delete(oldKey);
    old.free();
  }
  return trace;
}

/** Takes all it needs from `trace` at once, since the trace may be freed while the writers load. */
async function listingOf(trace: Trace, step: number, language: Output): Promise<NonNullable<Inspection["listing"]>> {
  if (language === "wgsl" || language === "ir") return { ...trace.listing(step, language), language };
  const wgsl = trace.listing(step, "wgsl").text;
  return translate(wgsl, language).then(
    (text) => ({ text, lines: [], language, wgsl }),
    (error: Error) => ({ text: error.message.replace(/^/gm, "// "), lines: [], language }),
  );
}

function lastStep(trace: Trace): number {
  return trace.summary.steps.length - 1;
}

async function diffOf(trace: Trace, step: number | undefined, question: Question): Promise<Inspection["diff"]> {
  const { recipe, pinned, baseline, output: language } = question;
  const side = (of: Trace, at: number | undefined): { name: string; text: string | Promise<string> } => {
    const index = at ?? lastStep(of);
    const pipeline = of.command("", "wgsl").replace(/^kerf opt | (--from \w+ )?''$/g, "");
    return {
      name: at === undefined ? `result of ${pipeline}` : at ? `after ${of.summary.steps[at]?.pass}` : "original",
      text: language === "ir" ? of.listing(index, "ir", true).text : listingOf(of, index, language).then((l) => l.text),
    };
  };
  const after = side(trace, step);
  // The result is one step from the original: that of the whole pipeline.
  const previous = trace.summary.steps.findLastIndex(({ changed }, index) => changed && index < (step ?? 0));
  const before =
    baseline === "pinned" && pinned
      ? side(traceOf(question, { ...pinned, from: recipe.from }), undefined)
      : side(trace, baseline === "previous" ? Math.max(previous, 0) : 0);
  return {
    before: await before.text,
    after: await after.text,
    beforeName: before.name,
    afterName: after.name,
    language,
  };
}

/** Whether the text, which is broken in the language chosen, is a whole shader in the other. */
function isInOtherLanguage(question: Question): boolean {
  const { source, recipe } = question;
  // A few lines of WGSL with no semicolon yet would pass for IR, but they name no value with `%`.
  if (recipe.from !== "ir" && !/%\w+:/.test(source)) return false;
  try {
    return traceOf(question, { ...recipe, from: recipe.from === "ir" ? "wgsl" : "ir" }).summary.entryPoints.length > 0;
  } catch {
    return false;
  }
}

export async function inspect(question: Question): Promise<Inspection | "other language"> {
  const { name, recipe, view, output } = question;
  let trace: Trace;
  try {
    trace = traceOf(question, recipe);
  } catch (error) {
    if (isInOtherLanguage(question)) return "other language";
    throw error;
  }
  const step = question.step !== undefined && question.step <= lastStep(trace) ? question.step : undefined;
  const shown = step ?? lastStep(trace);
  const common = {
    summary: trace.summary,
    outline: outline(recipe.passes ?? ""),
    command: trace.command(name, output),
  };
  switch (view) {
    case "output":
      return { ...common, listing: await listingOf(trace, shown, output) };
    case "diff":
      return { ...common, diff: await diffOf(trace, step, question) };
    case "graph":
      return { ...common, graphs: trace.graph(shown, question.graphOf) };
    case "remarks":
      return { ...common, remarks: trace.remarks(step ?? 1, shown) };
  }
}
