// Running kernels: on WebGPU where there is an adapter, and otherwise on Kerf's interpreter.

import * as engine from "../wasm/engine.js";
import { decodeFiles } from "./files.js";
import { call, callAsync, init, release, text } from "./instance.js";
import type { OptimizeOptions } from "./optimize.js";

export interface LaunchOptions extends OptimizeOptions, engine.Limits {}

export interface DeviceOptions {
  /** The default is the GPU if there is one, checked by the interpreter. */
  on?: engine.On;
  onProgress?: (progress: engine.Progress) => void;
}

export interface SearchOptions {
  /** How many seconds to search for. The default is 20. */
  budget?: number;
  /** Whether to try schedules that are right for every size but fast only for the header's. The default is true. */
  specialize?: boolean;
  /** Ends the search early. It still resolves, to the best schedule so far. */
  signal?: AbortSignal;
  onEvent?: (event: engine.Event) => void;
}

/** The contents of every buffer and texture at one moment. */
export class Buffers {
  constructor(private readonly buffers: engine.Buffers) {}

  /** Every number of a binding, in order, without padding. */
  numbers(name: string): Float64Array<ArrayBuffer> {
    return call(() => this.buffers.numbers(text(name, "name")));
  }

  /** As the device holds them. */
  bytes(name: string): Uint8Array<ArrayBuffer> {
    return call(() => this.buffers.bytes(text(name, "name")));
  }

  /** The contents of a `.npy` file. */
  npy(name: string): Uint8Array<ArrayBuffer> {
    return call(() => this.buffers.npy(text(name, "name")));
  }

  /** The numbers of up to `count` elements, as text. */
  cells(name: string, first: number, count: number): string[] {
    return call(() => this.buffers.cells(text(name, "name"), first, count));
  }

  /** One pixel for each element. Needs a browser. */
  picture(name: string): ImageData {
    return call(() => this.buffers.picture(text(name, "name")));
  }

  /** Gives the memory back now, rather than at some garbage collection. */
  free(): void {
    release(this.buffers);
  }
}

export interface Report extends engine.Report {
  /** The findings, with lines and columns. */
  problems: engine.Problem[];
  /** The contents after each version that ran. */
  buffers: { original: Buffers | undefined; optimized: Buffers | undefined };
}

function reportOf(finished: engine.Finished): Report {
  return call(() => {
    const [original, optimized] = [false, true].map((version) => {
      const buffers = finished.takeBuffers(version);
      return buffers && new Buffers(buffers);
    });
    const report = { ...finished.report(), problems: finished.problems(), buffers: { original, optimized } };
    finished.free();
    return report;
  });
}

/** A source with its launch, to run in several ways. */
export class Lab {
  readonly #lab: engine.Lab;
  readonly bindings: engine.Binding[];

  /** Needs `init` to have resolved. */
  constructor(source: string, { files, maxBytes, maxSeconds, ...options }: LaunchOptions = {}) {
    const limits = { ...(maxBytes !== undefined && { maxBytes }), ...(maxSeconds !== undefined && { maxSeconds }) };
    this.#lab = call(() => new engine.Lab(text(source), options, limits, decodeFiles(files, maxBytes)));
    this.bindings = call(() => this.#lab.bindings());
  }

  /** The source, with the proposed header written into it if it has none. */
  sourceWithHeader(): string {
    return call(() => this.#lab.sourceWithHeader());
  }

  /** The contents before the launch. */
  initial(): Buffers {
    return new Buffers(call(() => this.#lab.initial()));
  }

  async run({ on, onProgress = () => {} }: DeviceOptions = {}): Promise<Report> {
    return reportOf(await callAsync(() => this.#lab.run(on, onProgress)));
  }

  async check({ on, onProgress = () => {} }: DeviceOptions = {}): Promise<Report> {
    return reportOf(await callAsync(() => this.#lab.check(on, onProgress)));
  }

  tune({ budget, specialize, signal, onEvent = () => {} }: SearchOptions = {}): Promise<engine.TuneReport> {
    return callAsync(() => this.#lab.tune(budget, specialize, signal, onEvent));
  }

  /** Repeats the optimized version's launch on live buffers, giving their contents after each. */
  async *play({ on }: DeviceOptions = {}): AsyncGenerator<Buffers, never> {
    const player = await callAsync(() => this.#lab.play(on));
    try {
      for (;;) yield new Buffers(await callAsync(() => player.advance()));
    } finally {
      release(player);
    }
  }

  /** Gives the memory back now, rather than at some garbage collection. */
  free(): void {
    release(this.#lab);
  }
}

async function withLab<T>(source: string, options: LaunchOptions, use: (lab: Lab) => Promise<T>): Promise<T> {
  await init();
  const lab = new Lab(source, options);
  return use(lab).finally(() => lab.free());
}

/** Runs the source as written, and checks what its launch header expects. */
export function run(
  source: string,
  { on, onProgress, ...options }: LaunchOptions & DeviceOptions = {},
): Promise<Report> {
  return withLab(source, options, (lab) => lab.run({ on, onProgress }));
}

/** Runs the source and its optimized version, and compares their results and then their times. */
export function check(
  source: string,
  { on, onProgress, ...options }: LaunchOptions & DeviceOptions = {},
): Promise<Report> {
  return withLab(source, options, (lab) => lab.check({ on, onProgress }));
}

/** Searches for the schedule that runs the source's launch fastest on this GPU. Needs WebGPU. */
export function tune(
  source: string,
  { budget, specialize, signal, onEvent, ...options }: LaunchOptions & SearchOptions = {},
): Promise<engine.TuneReport> {
  return withLab(source, options, (lab) => lab.tune({ budget, specialize, signal, onEvent }));
}
