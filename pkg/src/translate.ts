// SPIR-V, MSL and HLSL. Their writers are a second WebAssembly module, which the first call loads.

import { KerfError } from "./error.js";
import { text } from "./instance.js";
import { load } from "./load.js";

type Writers = typeof import("../wasm/writers.js");

let loading: Promise<Writers> | undefined;

async function withWriters<T>(action: (writers: Writers) => T): Promise<T> {
  loading ??= import("../wasm/writers.js").then(async (writers) => {
    await writers.default({ module_or_path: load(new URL("../wasm/writers_bg.wasm", import.meta.url)) });
    return writers;
  });
  const writers = await loading.catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  try {
    return action(writers);
  } catch (thrown) {
    writers.__wbg_reset_state();
    const crashed = thrown instanceof WebAssembly.RuntimeError;
    throw KerfError.of(crashed ? "internal" : "input", thrown instanceof Error ? thrown.message : String(thrown));
  }
}

/** WGSL as a SPIR-V binary, with every override at its default value. */
export function toSpirv(wgsl: string): Promise<Uint8Array<ArrayBuffer>> {
  return withWriters((writers) => writers.translate(text(wgsl, "wgsl"), "spirv"));
}

/** WGSL as MSL, HLSL or SPIR-V assembly, with every override at its default value. */
export function translate(wgsl: string, language: "spirv" | "msl" | "hlsl"): Promise<string> {
  return withWriters((writers) => {
    const bytes = writers.translate(text(wgsl, "wgsl"), language);
    return language === "spirv" ? writers.disassemble(bytes) : new TextDecoder().decode(bytes);
  });
}
