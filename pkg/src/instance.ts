// The one instance of the WebAssembly module: loading it, and replacing it after a crash.

import instantiate, { __wbg_reset_state, onPanic, type Problem } from "../wasm/engine.js";
import { KerfError } from "./error.js";
import { load } from "./load.js";

let loading: Promise<void> | undefined;
let ready = false;
let panic: string | undefined;
/** Rejects the calls in flight, whose promises a crash would leave unsettled. */
const abandon = new Set<(error: KerfError) => void>();

/**
 * Loads the optimizer. Only the synchronous functions need this to be called first.
 * @param wasm The module `kerf-opt/engine.wasm`, for hosts that load it in their own way.
 */
export function init(wasm?: WebAssembly.Module | BufferSource | URL | string): Promise<void> {
  loading ??= instantiate({ module_or_path: wasm ?? load(new URL("../wasm/engine_bg.wasm", import.meta.url)) }).then(
    () => {
      listenForPanics();
      ready = true;
    },
    (error: unknown) => {
      loading = undefined;
      throw error;
    },
  );
  return loading;
}

function listenForPanics(): void {
  panic = undefined;
  onPanic((message) => {
    panic = message;
    // The instance cannot be replaced while it is still on the stack.
    queueMicrotask(() => panic !== undefined && recover(panic));
  });
}

function recover(cause: unknown): KerfError {
  const error =
    cause instanceof RangeError && /call stack|recursion/i.test(cause.message)
      ? KerfError.of("input", "the source nests too deeply for this JavaScript engine's stack")
      : KerfError.of(
          "internal",
          `Kerf crashed: ${panic ?? cause}`,
          "this is a bug in Kerf, not in your shader: please report it with the source and the pass list",
        );
  __wbg_reset_state();
  listenForPanics();
  for (const reject of abandon) reject(error);
  return error;
}

function explain(thrown: unknown): unknown {
  if (typeof thrown === "object" && thrown !== null && "rendered" in thrown) return new KerfError(thrown as Problem);
  // Anything else has torn through Rust's frames, and left its memory in no state to go on with.
  return thrown instanceof KerfError ? thrown : recover(thrown);
}

/** Calls into the module, turning whatever it throws into a `KerfError`. */
export function call<T>(action: () => T): T {
  if (!ready) throw KerfError.of("usage", "Kerf is not loaded yet", "call `await init()` first");
  try {
    return action();
  } catch (thrown) {
    throw explain(thrown);
  }
}

/** Like `call`, for work that waits for a device. Loads the module if need be. */
export async function callAsync<T>(action: () => Promise<T>): Promise<T> {
  await init();
  return new Promise<T>((resolve, reject) => {
    const started = call(action);
    abandon.add(reject);
    started.then(resolve, (thrown) => reject(explain(thrown))).finally(() => abandon.delete(reject));
  });
}

/** Frees an object of the module's, unless it is gone already, as it is after a crash. */
export function release(object: { free(): void }): void {
  try {
    object.free();
  } catch {
    // There is nothing left to free.
  }
}

/** WebAssembly would read any other value as garbage. */
export function text(value: unknown, name = "source"): string {
  if (typeof value === "string") return value;
  throw KerfError.of("usage", `\`${name}\` must be a string`, 'to read a file as one, use `readFile(path, "utf8")`');
}
