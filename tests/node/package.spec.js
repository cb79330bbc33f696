import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "@playwright/test";
import { check, init, KerfError, makeLink, openLink, optimize, optimizeSync, run, toSpirv, translate } from "kerf-opt";
import kerf from "kerf-opt/vite";
import { build } from "vite";
import { DOUBLE } from "../browser/fixtures.js";
import { ROOT } from "../browser/host.js";

const ANSWER = readFileSync(`${ROOT}/tests/packages/answer.wgsl`, "utf8");
const failure = (promise) =>
  promise.then(
    () => expect("a result").toBe("an error"),
    (error) => error,
  );
const env = { ...process.env, FORCE_COLOR: "0" };
const node = (code, cwd = ROOT) =>
  execFileSync("node", ["--input-type=module", "-e", code], { cwd, env, encoding: "utf8" });

test("optimize gives the code, remarks and statistics", async () => {
  const { code, remarks, statistics } = await optimize(ANSWER);
  expect(code).toContain("out = 42u;");
  expect(remarks).toContainEqual(expect.objectContaining({ kind: "done", line: expect.any(Number) }));
  expect(statistics.instructionsAfter).toBeLessThan(statistics.instructionsBefore);
  expect(statistics.passes.map(({ pass }) => pass)).toContain("dce");
  expect(optimizeSync(ANSWER).code).toBe(code);
  expect((await optimize(ANSWER, { passes: "O0", kernel: undefined })).code).toContain("x * 2u");
});

test("the package and the command agree", async () => {
  const file = `${ROOT}/examples/kernels/conv2d.wgsl`;
  const command = execFileSync(`${ROOT}/target/debug/kerf`, ["opt", "-O3", file], { encoding: "utf8" });
  expect((await optimize(readFileSync(file, "utf8"), { passes: "O3" })).code).toBe(command);
});

test("errors have a kind, a line and a column", async () => {
  const error = await failure(optimize("\ufeff// é\r\nfn main() { let é = nothing; }"));
  expect(error).toBeInstanceOf(KerfError);
  expect(error).toMatchObject({ kind: "input", line: 2, column: 21 });
  expect(await failure(optimize(ANSWER, { passes: "ssa,fuld" }))).toMatchObject({ kind: "usage", column: 5 });
  expect((await failure(optimize(ANSWER, { fastmath: true }))).message).toContain("did you mean `fastMath`?");
  expect((await failure(optimize(ANSWER, { passes: 2 }))).message).toContain("expected a string");
  expect((await failure(optimize(Buffer.from(ANSWER)))).message).toContain("must be a string");
  expect((await optimize(ANSWER)).code).toContain("42u");
});

test("the synchronous form asks for init", () => {
  const code = 'import { optimizeSync } from "kerf-opt"; try { optimizeSync("") } catch (e) { console.log(e.message) }';
  expect(node(code)).toContain("await init()");
});

test("run and check use the interpreter where there is no GPU", async () => {
  const ran = await run(DOUBLE);
  expect(ran).toMatchObject({ passed: true, adapter: { on: "cpu" } });
  expect([...ran.buffers.original.numbers("output")]).toEqual([2, 4, 6, 8]);
  expect(() => ran.buffers.original.numbers("outptu")).toThrow("did you mean `output`?");
  const stages = new Set();
  expect((await check(DOUBLE, { onProgress: ({ stage }) => stages.add(stage) })).verdict).toBe("Same results");
  expect(stages).toContain("Running the original");
  const files = { input: { name: "input.bin", bytes: new Uint8Array(new Float32Array([1, 2, 3, 5]).buffer) } };
  const unmet = await check(DOUBLE.replace(/.*bind.input.*\n/, ""), { files });
  expect(unmet).toMatchObject({ passed: false, difference: { element: "output[3]" } });
  expect(await failure(run(DOUBLE, { on: "gpu" }))).toMatchObject({ kind: "device" });
});

test("other languages and links", async () => {
  expect(await translate(ANSWER, "hlsl")).toContain("numthreads");
  expect([...(await toSpirv(ANSWER)).slice(0, 4)]).toEqual([3, 2, 0x23, 7]);
  await init();
  expect(openLink(makeLink("https://example.org/", { source: ANSWER }).url).source).toBe(ANSWER);
});

test("the Vite plugin optimizes imports, and points at errors", async () => {
  const root = test.info().outputPath();
  const bundle = (shader, specifier) => {
    mkdirSync(root, { recursive: true });
    writeFileSync(`${root}/shader.wgsl`, shader);
    writeFileSync(`${root}/main.js`, `export { default } from "${specifier}";`);
    return build({
      root,
      logLevel: "silent",
      plugins: [kerf()],
      build: { write: false, lib: { entry: "main.js", formats: ["es"], fileName: "out" } },
    });
  };
  for (const specifier of ["./shader.wgsl", "./shader.wgsl?raw"]) {
    expect((await bundle(ANSWER, specifier))[0].output[0].code).toContain("out = 42u;");
  }
  expect((await failure(bundle("\nfn f() { x; }", "./shader.wgsl"))).message).toContain("shader.wgsl:2:");
});

test("the snippets of the manual run, and print what they say", () => {
  const manual = readFileSync(`${ROOT}/docs/javascript.md`, "utf8");
  const snippets = [...manual.matchAll(/^```js\n(.*?)^```/gms)].map(([, snippet]) => snippet);
  expect(snippets.length).toBeGreaterThan(3);
  for (const snippet of snippets) {
    const printed = node(snippet, `${ROOT}/examples/kernels`);
    for (const [, promised] of snippet.matchAll(/^\s*console\.log.*; \/\/ (.*)$/gm))
      expect(printed).toContain(promised);
  }
});
