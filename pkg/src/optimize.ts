import * as engine from "../wasm/engine.js";
import { type DataFiles, decodeFiles } from "./files.js";
import { call, init, release, text } from "./instance.js";

export type Options = engine.Recipe;

export interface OptimizeOptions extends Options {
  /** The contents of bindings, by name. When optimizing, only `specialize` reads them. */
  files?: DataFiles;
}

/** Optimizes WGSL or IR text. Rejects with a `KerfError`. */
export async function optimize(source: string, options: OptimizeOptions = {}): Promise<engine.Optimized> {
  await init();
  return optimizeSync(source, options);
}

/** Like `optimize`, once `init` has resolved. */
export function optimizeSync(source: string, { files, ...options }: OptimizeOptions = {}): engine.Optimized {
  return call(() => engine.optimize(text(source), options, decodeFiles(files)));
}

/** Every pass with its options, and the pass list of each level. */
export function catalog(): engine.Catalog {
  return call(engine.catalog);
}

/** The passes and groups of a pass list, with levels spelt out. */
export function outline(passes: string): engine.ListItem[] {
  return call(() => engine.outline(text(passes, "passes")));
}

/** A run of the optimizer that keeps the module after each pass. Step 0 is the source as read. */
export class Trace {
  readonly #trace: engine.Trace;
  readonly summary: engine.Summary;

  /** Needs `init` to have resolved. */
  constructor(source: string, { files, ...options }: OptimizeOptions = {}) {
    this.#trace = call(() => new engine.Trace(text(source), options, decodeFiles(files)));
    this.summary = call(() => this.#trace.summary());
  }

  /** The text of a step. With `stable`, a value in IR text has the same number in every step. */
  listing(step: number, language: engine.Language = "wgsl", stable = false): engine.Listing {
    return call(() => this.#trace.listing(step, language, stable));
  }

  /** The remarks of the steps from `first` to `last`. */
  remarks(first: number, last: number): engine.Remark[] {
    return call(() => this.#trace.remarks(first, last));
  }

  /** The control-flow graph of a function, by default the first entry point. */
  graph(step: number, name?: string): engine.Graphs {
    return call(() => this.#trace.graph(step, name));
  }

  /** The `kerf` command that does the same to a file. */
  command(file: string, emit: engine.Output = "wgsl"): string {
    return call(() => this.#trace.command(text(file, "file"), text(emit, "emit")));
  }

  /** Gives its memory back now, rather than at some garbage collection. */
  free(): void {
    release(this.#trace);
  }
}

/** A link that opens `experiment` in the playground at `base`. */
export function makeLink(base: string, experiment: engine.Experiment): engine.Link {
  return call(() => engine.makeLink(text(base, "base"), experiment));
}

/** The experiment in a link. */
export function openLink(link: string): engine.Experiment {
  return call(() => engine.openLink(text(link, "link")));
}
