// The playground in Chromium: `node benches/page.js VELLO_FOLDER`, after `cargo xtask build` and `cargo xtask vello`.

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { chromium } from "@playwright/test";
import { host, launchOptions } from "../tests/browser/host.js";

const KEYSTROKES = 120;
const vello = process.argv[2];
const site = await host();
const browser = await chromium.launch(launchOptions);
const row = (name, figure) => console.log(name.padEnd(52) + figure);

async function open(rest = "") {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, serviceWorkers: "block" });
  page.setDefaultTimeout(120_000);
  await page.goto(site.url + rest);
  await page.getByRole("status").getByText("Optimized.").waitFor();
  return page;
}

async function timed(work) {
  const start = performance.now();
  await work();
  return `${(performance.now() - start).toFixed(0)} ms`;
}

async function verdict(page) {
  await page.getByRole("button", { name: "Run" }).click();
  await page.getByRole("status").getByText("Same results").waitFor();
}

let page = await browser.newPage();
await page.close();
row("First visit: to the output", await timed(async () => (page = await open())));
row("First visit: from Run to the verdict", await timed(() => verdict(page)));
const files = new Map(site.sent.map(({ path, body }) => [path, gzipSync(body).length]));
const kilobytes = (extension) =>
  Math.round([...files].reduce((sum, [path, size]) => sum + (path.endsWith(extension) ? size : 0), 0) / 1000);
row("Downloaded by then, gzipped", `${kilobytes("")} kB, of which ${kilobytes(".wasm")} kB is WebAssembly`);
await page.close();

/** From each key's going down until the output's text has changed in the document. Every key optimizes anew. */
async function typing(name, source) {
  site.files.set("/typing.wgsl", `// \n${source}`);
  const page = await open("?src=/typing.wgsl");
  await page.getByRole("textbox", { name: "Source" }).press("End");
  await page.getByRole("textbox", { name: "Optimized code" }).evaluate((output) => {
    let pressed;
    addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
    new MutationObserver(() => globalThis.next?.resolve(performance.now() - pressed)).observe(output, {
      subtree: true,
      characterData: true,
      childList: true,
    });
  });
  const times = [];
  for (let key = 0; key < KEYSTROKES; key++) {
    await page.evaluate(() => void Object.assign(globalThis, { next: Promise.withResolvers() }));
    await page.keyboard.press(key % 4 === 3 ? "Backspace" : "x");
    times.push(await page.evaluate(() => globalThis.next.promise));
    await page.waitForTimeout(60);
  }
  const at = (share) => times.toSorted((a, b) => a - b)[Math.floor(share * KEYSTROKES)].toFixed(1);
  row(
    `Keystroke to output: ${name}, ${source.split("\n").length} lines`,
    `${at(0.5)} ms median, ${at(0.9)} ms at the 90th percentile`,
  );
  await page.close();
}

for (const name of ["backdrop_dyn", "flatten"]) await typing(name, readFileSync(`${vello}/${name}.wgsl`, "utf8"));

site.files.set(
  "/million.wgsl",
  `//! workgroups = [4096]
//! bind.out = { len = 1048576, show = "table" }
@group(0) @binding(0) var<storage, read_write> out: array<f32>;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { out[id.x] = sin(f32(id.x) / 999.0); }`,
);
page = await open("?src=/million.wgsl");
await verdict(page);
await page.getByText("No race").waitFor();
for (const show of ["Plot", "Heatmap", "Image"]) {
  const time = await page.getByRole("radio", { name: show }).evaluate(async (radio, show) => {
    const start = performance.now();
    radio.click();
    while (!document.querySelector(`[aria-label^="${show} of out"]`)) await new Promise(requestAnimationFrame);
    return performance.now() - start;
  }, show);
  row(`A million elements: ${show.toLowerCase()}`, `${time.toFixed(0)} ms`);
}

await browser.close();
site.close();
