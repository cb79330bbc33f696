// A browser with WebGPU, and a plain static host for it. The tests and the benchmarks share them.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";

export const ROOT = join(import.meta.dirname, "../..");

/** SwiftShader gives every machine the same device, GPU or not. */
export const launchOptions = {
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: [
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--enable-features=Vulkan",
    "--use-angle=swiftshader",
    "--use-vulkan=swiftshader",
    // Drawing the page through SwiftShader too would take far longer.
    "--disable-gpu-compositing",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
  ],
};

const TYPES = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};
const FOLDERS = { "/some/path/": "www/dist", "/examples/": "examples", "/pkg/": "pkg" };

/**
 * Serves the site under a sub-path, with no caching headers. `files` adds to it or overrides it, by path.
 * `requests` lists what was asked for, and `sent` what was answered.
 */
export async function host() {
  const [files, requests, sent] = [new Map(), [], []];
  const server = createServer(async (request, reply) => {
    const path = new URL(request.url, "http://host").pathname.replace(/\/$/, "/index.html");
    requests.push(path);
    const [prefix, folder] = Object.entries(FOLDERS).find(([start]) => path.startsWith(start)) ?? [];
    const body =
      files.get(path) ?? (folder && (await readFile(join(ROOT, folder, path.slice(prefix.length))).catch(() => {})));
    if (body === undefined) return reply.writeHead(404).end();
    sent.push({ path, body });
    const open = path.includes("private") ? {} : { "access-control-allow-origin": "*" };
    reply.writeHead(200, { "content-type": TYPES[extname(path)] ?? "text/plain", ...open }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { origin, url: `${origin}/some/path/`, files, requests, sent, close };
}
