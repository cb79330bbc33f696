import { readFile } from "node:fs/promises";
import type { Plugin } from "vite";
import { KerfError } from "./error.js";
import { type Options, optimize } from "./optimize.js";

export interface PluginOptions extends Options {
  /** Whether to optimize the file at this path. Others are imported as they are. The default is every file. */
  filter?: (path: string) => boolean;
}

/** Makes `import code from "./kernel.wgsl"` give the optimized WGSL, as a string. `?raw` does too. */
export default function kerf({ filter = () => true, ...options }: PluginOptions = {}): Plugin {
  return {
    name: "kerf",
    // Before Vite's own handling of `?raw`.
    enforce: "pre",
    async load(id) {
      const [path = id, query] = id.split("?");
      const extension = /\.(wgsl|kir)$/.exec(path)?.[1];
      const flags = new URLSearchParams(query);
      if (!extension || id.startsWith("\0") || flags.has("url") || flags.has("inline")) return null;
      this.addWatchFile(path);
      const source = await readFile(path, "utf8");
      try {
        const from = extension === "kir" ? "ir" : "wgsl";
        const code = filter(path) ? (await optimize(source, { from, ...options })).code : source;
        return { code: `export default ${JSON.stringify(code)};`, map: { mappings: "" }, moduleType: "js" };
      } catch (error) {
        if (!(error instanceof KerfError)) throw error;
        const { line, column, kind, problem } = error;
        const loc = line && column && kind !== "usage" ? { file: path, line, column: column - 1 } : undefined;
        return this.error({ message: problem.rendered.replace("<source>", () => path), id: path, loc });
      }
    },
  };
}

export { kerf };
