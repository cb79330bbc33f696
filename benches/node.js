// The npm package in Node: `node benches/node.js FOLDER...`, after `cargo xtask build` and `cargo build --release`.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { init, Lab, optimizeSync } from "kerf-opt";
import { WgslExec, WgslParser } from "wgsl_reflect/wgsl_reflect.module.js";

const shadersIn = (folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".wgsl"))
    .map((name) => `${folder}/${name}`);
const row = (name, ...cells) => console.log(name.padEnd(44) + cells.map((cell) => cell.padStart(14)).join(""));
const ms = (time) => `${time.toFixed(2)} ms`;

/** Each contender's least time, which other work on the machine disturbs least. They take turns. */
async function bestOfEach(rounds, contenders) {
  const least = contenders.map(() => Infinity);
  for (let round = 0; round < rounds; round++) {
    for (const [index, work] of contenders.entries()) {
      const start = performance.now();
      await work();
      least[index] = Math.min(least[index], performance.now() - start);
    }
  }
  return least;
}
const best = async (rounds, work) => (await bestOfEach(rounds, [work]))[0];

row("Loading the package", ms(await best(1, init)));

row("\n-O2, all files of a folder", " Node", " command", " Node/command");
const kerf = (...args) => execFileSync("target/release/kerf", args, { stdio: "ignore" });
for (const folder of process.argv.slice(2)) {
  const files = shadersIn(folder);
  const sources = files.map((file) => readFileSync(file, "utf8"));
  const optimizeAll = () => sources.map((source) => optimizeSync(source));
  row(`${folder.split("/").at(-1)}, first call`, ms(await best(1, optimizeAll)));
  await best(30, optimizeAll);
  let [wasm, native] = [0, 0];
  for (const [index, file] of files.entries()) {
    const times = await bestOfEach(20, [
      () => optimizeSync(sources[index]),
      () => kerf("opt", file),
      () => kerf("opt", "/dev/null"),
    ]);
    wasm += times[0];
    native += times[1] - times[2];
  }
  row(`${folder.split("/").at(-1)}, warm`, ms(wasm), ms(native), `${(wasm / native).toFixed(2)}x`);
}

row("\nThe interpreter", " Kerf", " WgslExec", " ratio");
const SIDE = 32;
const matmul = readFileSync("examples/kernels/matmul.wgsl", "utf8").replace(/^\/\/!.*\n/gm, "");
const small = new Lab(`//! workgroups = [2, 2]
//! bind.dims = { value = { m = ${SIDE}, n = ${SIDE}, k = ${SIDE} } }
${["a", "b", "c"].map((name) => `//! bind.${name} = { len = ${SIDE * SIDE} }`).join("\n")}
${matmul}`);
const initial = small.initial();
const bound = ["dims", "a", "b", "c"].map((name) => initial.bytes(name).buffer);
const peer = new WgslExec(new WgslParser().parse(matmul));
const theirs = await best(5, () => peer.dispatchWorkgroups("main", [2, 2, 1], { 0: { ...bound } }));
const ours = await best(200, () => small.run({ on: "cpu" }));
const product = (await small.run({ on: "cpu" })).buffers.original.numbers("c");
if (new Float32Array(bound[3]).some((value, index) => Math.abs(value - product[index]) > 1e-4)) {
  throw new Error("the two interpreters disagree");
}
row(`matmul ${SIDE}x${SIDE}x${SIDE}`, ms(ours), ms(theirs), `${(theirs / ours).toFixed(0)}x`);

row("\nThe interpreter", " run", " check");
for (const file of shadersIn("examples/kernels")) {
  const lab = new Lab(readFileSync(file, "utf8"), { maxSeconds: 60 });
  row(file, ms(await best(1, () => lab.run({ on: "cpu" }))), ms(await best(1, () => lab.check({ on: "cpu" }))));
}
