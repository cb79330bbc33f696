// Workers that run Kerf. However many there are, the WebAssembly is downloaded and compiled once.

import wasmUrl from "../../wasm/engine.wasm?url";
import { Cancelled, Remote } from "./remote.ts";
import type { EngineCalls } from "./worker.ts";
import workerUrl from "./worker.ts?worker&url";

let compiled: Promise<WebAssembly.Module> | undefined;

async function compile(): Promise<WebAssembly.Module> {
  try {
    const response = await fetch(wasmUrl);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    // Unlike streaming, this works on hosts that do not know WebAssembly's media type.
    return await WebAssembly.compile(await response.arrayBuffer());
  } catch (error) {
    compiled = undefined;
    throw new Error(`the optimizer did not load (${error instanceof Error ? error.message : error}): reload the page`);
  }
}

export function newEngine(): Remote<EngineCalls> {
  return new Remote(workerUrl, () => {
    compiled ??= compile();
    return compiled;
  });
}

/** Follows typing, for every editor on the page. Kernels run elsewhere, so that they cannot hold it up. */
export const compiler = newEngine();

/** A quick call to the compiler, made again if that is ended for being slow at something else. */
export const ask: typeof compiler.call = (name, input) =>
  compiler
    .call(name, input)
    .catch((error: unknown) => (error instanceof Cancelled ? ask(name, input) : Promise.reject(error)));
