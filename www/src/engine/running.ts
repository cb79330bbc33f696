// Runs in the worker: checks a kernel, and keeps its buffers so that only what is on screen crosses to the page.

import {
  type Binding,
  type Buffers,
  tune as kerfTune,
  Lab,
  type LaunchOptions,
  type On,
  type Progress,
  type Report,
  type TuneEvent,
  type TuneReport,
} from "kerf-opt";
import { envelope, heatmap, type Series } from "./pictures.ts";

export interface Job {
  source: string;
  options: LaunchOptions;
  on?: On;
}

/** `live` is what Play has made of them. */
export type Version = "before" | "original" | "optimized" | "live";
export type Show = NonNullable<Binding["show"]>;

export type Outcome = Omit<Report, "buffers"> & { bindings: Binding[]; versions: Version[] };

export interface Look {
  binding: string;
  version: Version;
  show: Show;
  /** The part of a table to give. */
  first: number;
  count: number;
}

export type Sight =
  | { show: "table"; binding: Binding; first: number; cells: string[] }
  | { show: "plot"; binding: Binding; series: Series[] }
  | { show: "heatmap" | "image"; binding: Binding; image: ImageData; range?: [number, number] };

interface Kept {
  lab: Lab;
  on: On;
  buffers: Partial<Record<Version, Buffers>>;
  frames?: AsyncGenerator<Buffers, never>;
}

let kept: Kept | undefined;

function keptNow(): Kept {
  if (!kept) throw new Error("these results are gone: press Run");
  return kept;
}

async function discard(): Promise<void> {
  const old = kept;
  kept = undefined;
  await old?.frames?.return(undefined as never);
  for (const buffers of Object.values(old?.buffers ?? {})) buffers?.free();
  old?.lab.free();
}

export async function check({ source, options, on }: Job, onProgress: (progress: Progress) => void): Promise<Outcome> {
  await discard();
  const lab = new Lab(source, options);
  const { buffers, ...report } = await lab.check({ on, onProgress }).catch((error: unknown) => {
    lab.free();
    throw error;
  });
  kept = { lab, on: report.adapter.on, buffers };
  const ran = (["original", "optimized"] as const).filter((version) => buffers[version]);
  return { ...report, bindings: lab.bindings, versions: ["before", ...ran] };
}

export async function tune({ source, options }: Job, onEvent: (event: TuneEvent) => void): Promise<TuneReport> {
  await discard();
  return kerfTune(source, { ...options, onEvent });
}

export function sourceWithHeader({ source, options }: Job): string {
  const lab = new Lab(source, options);
  const text = lab.sourceWithHeader();
  lab.free();
  return text;
}

/** One more launch on the live buffers. */
export async function advance(_: undefined): Promise<void> {
  const now = keptNow();
  now.frames ??= now.lab.play({ on: now.on });
  const { value } = await now.frames.next();
  now.buffers.live?.free();
  now.buffers.live = value;
}

function buffersOf(version: Version): Buffers {
  const { lab, buffers } = keptNow();
  buffers[version] ??= lab.initial();
  return buffers[version];
}

export function look({ binding: name, version, show, first, count }: Look): Sight | undefined {
  const buffers = buffersOf(version);
  const binding = keptNow().lab.bindings.find((each) => each.name === name);
  if (!binding) return undefined;
  switch (show) {
    case "table":
      return { show, binding, first, cells: buffers.cells(name, first, count) };
    case "plot":
      return { show, binding, series: envelope(buffers.numbers(name), binding) };
    case "heatmap":
      return { show, binding, ...heatmap(buffers.numbers(name), binding) };
    case "image":
      return { show, binding, image: buffers.picture(name) };
  }
}

export function contents({
  binding,
  version,
  as,
}: Pick<Look, "binding" | "version"> & { as: "npy" | "bin" }): Uint8Array<ArrayBuffer> {
  return as === "npy" ? buffersOf(version).npy(binding) : buffersOf(version).bytes(binding);
}
