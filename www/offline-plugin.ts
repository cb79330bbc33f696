import { createHash } from "node:crypto";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { extname, sep } from "node:path";
import { type Plugin, transformWithOxc } from "vite";

/** Writes `sw.js`: the service worker in `source`, after a table of this build's files and their hashes. */
export function offline(source: string): Plugin {
  const hash = (contents: string | Buffer): string => createHash("sha256").update(contents).digest("base64");
  return {
    name: "offline",
    async writeBundle({ dir = "" }) {
      const files: Record<string, string> = {};
      for (const path of (await readdir(dir, { recursive: true })).filter(extname).sort()) {
        files[path.replaceAll(sep, "/")] = `sha256-${hash(await readFile(`${dir}/${path}`))}`;
      }
      const build = { id: hash(JSON.stringify(files)), files };
      const { code } = await transformWithOxc(await readFile(source, "utf8"), source);
      await writeFile(`${dir}/sw.js`, `const BUILD = ${JSON.stringify(build)};\n${code}`);
    },
  };
}
