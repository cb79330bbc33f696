// Does what a usual visit does, on a copy of the engine that marks the functions entered, and prints their positions.
// `cargo xtask build` puts those functions in the module that the page downloads first.

import { readdirSync, readFileSync } from "node:fs";
import { catalog, init, Lab, openLink, outline, Trace } from "kerf-opt";
import { link_rest } from "../pkg/wasm/engine.js";
import { installStubGpu, stubSettings } from "./stub-gpu.js";

const FOLDERS = ["examples/gallery", "examples/kernels", "tests/traps"];
/** The first example's pipeline, which has the default one in it. */
const passes = "O2,specialize,unroll(budget=2000),O2";

await init(readFileSync(process.argv[2]));
catalog();
openLink(readFileSync("tests/stored/link-1.txt", "utf8").trim());
for (const folder of FOLDERS) {
  for (const name of readdirSync(folder).filter((file) => file.endsWith(".wgsl"))) {
    const source = readFileSync(`${folder}/${name}`, "utf8");
    const recipe = { passes, from: "wgsl", off: [] };
    const trace = new Trace(source, recipe);
    trace.listing(trace.summary.steps.length - 1);
    trace.command(name);
    trace.remarks(1, trace.summary.steps.length - 1);
    trace.free();
    outline(passes);
    const lab = new Lab(source, { ...recipe, files: {}, maxSeconds: 60 });
    if (folder !== "tests/traps") await lab.run({ on: "cpu" });
    lab.free();
  }
}

// Node has no pixels of its own.
globalThis.ImageData = class {};
installStubGpu();
// The interpreter completes the first launch and only samples the last.
for (const name of ["gallery/collatz", "gallery/metaballs", "gallery/julia", "kernels/conv2d", "kernels/matmul"]) {
  let source = readFileSync(`examples/${name}.wgsl`, "utf8").replace(/, expect = \[.*\]/, "");
  if (name === "kernels/matmul") source = source.replace(/workgroups = .*/, "$&\n//! repeat = 100");
  stubSettings.isNoisy = name === "kernels/conv2d";
  const lab = new Lab(source, { passes, maxSeconds: 60 });
  const { optimized } = (await lab.check()).buffers;
  for (const binding of lab.bindings) {
    optimized.numbers(binding.name);
    optimized.cells(binding.name, 0, 1);
    optimized.picture(binding.name);
  }
  optimized.free();
  lab.free();
}

globalThis.linkKerf = (exports) => {
  const marks = Object.keys(exports).filter((name) => name.startsWith("entered ") && exports[name].value);
  console.log(marks.map((name) => name.split(" ")[1]).join(" "));
};
link_rest();
