// Hands data files to the engine, which decodes them.

import * as engine from "../wasm/engine.js";
import { text } from "./instance.js";

/**
 * 8-bit RGBA pixels, or a file's bytes. The extension of `name` selects the format: `.npy`, `.npz`, `.csv`, `.tsv` or
 * `.png`. A file of any other kind holds the buffer's own bytes.
 */
export type DataFile = Pick<ImageData, "width" | "height" | "data"> | { name: string; bytes: Uint8Array };

/** The contents of bindings, by name. */
export type DataFiles = Record<string, DataFile>;

/** Must run inside `call`. The function that is given the result frees it. */
export function decodeFiles(files: DataFiles = {}, maxBytes?: number): engine.DataFiles {
  const decoded = new engine.DataFiles(maxBytes);
  for (const [binding, file] of Object.entries(files)) {
    if ("bytes" in file) decoded.addFile(binding, text(file.name, "name"), file.bytes);
    else decoded.addImage(binding, file.width, file.height, new Uint8Array(file.data));
  }
  return decoded;
}
