import { readFileSync } from "node:fs";
import { DOUBLE, expect, test } from "./fixtures.js";

const HEADERLESS = DOUBLE.replace(/^\/\/!.*\n/gm, "");
const RACY = `//! workgroups = [1]
//! bind.out = { len = 64 }
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
var<workgroup> tile: array<u32, 64>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
  tile[lane] = lane;
  out[lane] = tile[63u - lane];
}`;
const ENDLESS = `//! workgroups = [1]
@group(0) @binding(0) var<storage, read_write> out: u32;
@compute @workgroup_size(1)
fn main() { while out % 2u == 0u { out += 2u; } }`;

const readRegression = (path) => readFileSync(`tests/regressions/${path}`);

/** Runs `code` in each worker before the worker's own. */
async function inWorkers(page, code) {
  await page.route("**/worker-*.js", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, body: `${code}\n${await response.text()}` });
  });
}
const NO_WEBGPU = "delete WorkerNavigator.prototype.gpu;";

test.use({ serviceWorkers: "block" });

test("one press on a first visit gives a verdict, times and a picture", async ({ kerf, page }) => {
  await kerf.visit();
  await expect(kerf.output).toContainText("struct Scene");
  await kerf.run(/^Same results.*swiftshader, a software adapter/i);
  const speed = page.getByRole("region", { name: "Speed" });
  await expect(speed).toContainText(/x faster|x slower|No measurable difference|Inconclusive/);
  expect(await speed.locator("circle").count()).toBeGreaterThanOrEqual(6);
  const colours = (canvas) =>
    new Set(new Uint32Array(canvas.getContext("2d").getImageData(0, 0, 384, 240).data.buffer)).size;
  await expect.poll(() => page.getByRole("img", { name: "Image of pixels" }).evaluate(colours)).toBeGreaterThan(1000);
});

test("a kernel from ?src= gives the same results, until it is edited", async ({ kerf, page }) => {
  await kerf.open(DOUBLE);
  await kerf.run();
  await expect(page.getByRole("table", { name: "output" }).getByRole("cell")).toHaveText([/^2/, /^4/, /^6/, /^8/]);
  await expect(page.locator(".cm-counts .count").last()).toHaveAttribute("title", /stores: 4/);
  await expect(page.getByRole("row", { name: /^loads 8 / })).toBeVisible();
  await kerf.paste(kerf.source, DOUBLE.replace("6, 8]", "7, 8]"));
  await expect(kerf.status).toHaveText(/^Edited/);
  await kerf.run(/^Unexpected result.*output\[2\] = 6.*expects 7/);
});

test("a difference names the element, both values and the pass", async ({ kerf, page }) => {
  // Without its sign, a zero of `x * 0.0` is another number.
  const source = `//! workgroups = [1]
    //! bind.x = { value = -1.0 }
    @group(0) @binding(0) var<uniform> x: f32;
    @group(0) @binding(1) var<storage, read_write> out: u32;
    @compute @workgroup_size(1) fn main() { out = bitcast<u32>(x * 0.0) | 1u; }`;
  await inWorkers(page, NO_WEBGPU);
  await kerf.open(source, "kernel.wgsl", "&passes=ssa,fold,dce");
  await page.getByRole("button", { name: "Arrange" }).click();
  await page.getByRole("checkbox", { name: "Fast math" }).check();
  await kerf.run(/^Different results: out is 2147483649 in the original and 1 once optimized.*blame is fold/);
});

test("without WebGPU, the interpreter runs it and says so", async ({ kerf, page }) => {
  await inWorkers(page, NO_WEBGPU);
  await kerf.open(DOUBLE);
  await kerf.run(/^Same results.*CPU interpreter/);
  await expect(page.getByRole("region", { name: "Speed" })).toContainText("no WebGPU adapter");
});

test("races and out-of-bounds accesses are marked in the editor", async ({ kerf }) => {
  await kerf.open(RACY);
  await kerf.run(/race/);
  await expect(kerf.source.locator(".cm-lintRange").first()).toContainText("tile");
  await kerf.paste(
    kerf.source,
    DOUBLE.replace("input[lane]", "input[lane + i]").replace("expect = [2, 4, 6, 8]", "len = 4"),
  );
  await kerf.run(/bounds/);
  await expect(kerf.source.locator(".cm-lintRange-error").first()).toContainText("input");
});

test("the browser's own errors are marked in the editor", async ({ kerf }) => {
  // Only the browser checks that pointer arguments do not alias.
  const copy = "fn copy(a: ptr<function, u32>, b: ptr<function, u32>) { *a = *b; }";
  await kerf.open(`${RACY.replace("tile[lane] = lane;", "/* é */ var x = 1u; copy(&x, &x);")}\n${copy}`);
  await kerf.run(/^Line 7, column 32: .*alias/);
  await expect(kerf.source.locator(".cm-lintRange-error")).toHaveText("&x");
});

test("a large launch says that it was sampled, and can then be checked completely", async ({ kerf, page }) => {
  const source = `//! workgroups = [1024]
    @group(0) @binding(0) var<storage, read_write> out: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
      var x = id.x;
      for (var i = 0u; i < 1500u; i++) { x = x / 3u + x % 7u * i; }
      out[id.x] = x;
    }`;
  await kerf.open(source);
  await kerf.run(/^Same results, but races .* in only \d+ of 1024 workgroups/);
  await expect(page.locator(".status")).toHaveClass(/warning/);
  await kerf.button("Check every workgroup").click();
  await expect(kerf.status).toHaveText(/^Same results\. /, { timeout: 60_000 });
  await expect(page.locator(".status")).toHaveClass(/good/);
});

test("a launch that the adapter does not support runs in the interpreter", async ({ kerf, page }) => {
  const speed = page.getByRole("region", { name: "Speed" });
  await kerf.open(readRegression("verdicts/f16_without_adapter_support.wgsl").toString());
  await kerf.run(/^Same results.*CPU interpreter/);
  await expect(speed).toContainText("lacks the feature shader-f16");
  await kerf.paste(kerf.source, readRegression("data/read_texture.wgsl").toString().replace("r8unorm", "r16unorm"));
  await kerf.run(/^Same results.*CPU interpreter/);
  await expect(speed).toContainText("lacks the texture format r16unorm");
});

test("dropped files keep their exact values", async ({ kerf, page }) => {
  const source = readRegression("data/read_buffer.wgsl").toString();
  await kerf.open(source.replace("array<f32>", "array<u32>"));
  await kerf.run();
  for (const [name, bytes, type, expected] of [
    ["translucent.png", readRegression("data/translucent.png"), "image/png", [0x003264c8, 0x033264c8]],
    ["gray16.png", readRegression("data/gray16.png"), "image/png", [0, 200, 1000, 4095]],
    ["table.csv", "count\n7\n8\n", "text/csv", [7, 8]],
  ]) {
    await kerf.drop(page.getByRole("region", { name: "Buffers" }), name, bytes, type);
    await expect(page.getByText(`a ← ${name}`)).toBeVisible();
    await page.getByRole("radio", { name: "Table" }).check();
    const cells = page.getByRole("table", { name: "a" }).getByRole("cell");
    await expect
      .poll(async () => (await cells.allTextContents()).slice(0, expected.length).map(Number))
      .toEqual(expected);
  }
});

test("a uniform from a dropped file is specialized in the output", async ({ kerf, page }) => {
  await kerf.open(readRegression("verdicts/uniform_from_file.wgsl").toString(), "kernel.wgsl", "&passes=specialize,O2");
  await kerf.drop(page.getByRole("status"), "n.bin", readRegression("verdicts/n.bin"));
  await expect(kerf.status).toHaveText(/^Same results/);
  await expect(kerf.output).toContainText("== 3u");
});

test("an endless kernel is refused before any dispatch, with WebGPU present", async ({ kerf, page }) => {
  await inWorkers(
    page,
    "GPUComputePassEncoder.prototype.dispatchWorkgroups = () => { throw new Error('dispatched'); };",
  );
  await kerf.open(ENDLESS);
  for (const button of ["Run", "Tune"]) {
    await kerf.button(button).click();
    await expect(kerf.button("Cancel")).toBeVisible();
    await expect(kerf.status).toHaveText(/^Line 4.*this loop may be endless/, { timeout: 40_000 });
  }
});

test("a kernel with no header runs on a proposed launch, which can be inserted", async ({ kerf }) => {
  await kerf.open(HEADERLESS);
  await kerf.run();
  await kerf.button("Insert header").click();
  await expect(kerf.source).toContainText("//! workgroups");
  await expect(kerf.button("Insert header")).toBeHidden();
  await kerf.run();
  await kerf.source.press("ControlOrMeta+z");
  await expect(kerf.source).not.toContainText("//!");
});

test("a module with no kernel is optimized, and Run says why it cannot", async ({ kerf }) => {
  await kerf.open("@fragment fn main() -> @location(0) vec4f { var x = 20.0; return vec4f(x * 2.0); }");
  await expect(kerf.output).toContainText("40.0");
  await kerf.run(/^This module has no compute entry point/);
});

test("buffers load from files and save to them", async ({ kerf, page }) => {
  await kerf.open(DOUBLE.replace("value = [1, 2, 3, 4]", "len = 4").replace("expect = [2, 4, 6, 8]", "len = 4"));
  await kerf.run();
  const buffers = page.getByRole("region", { name: "Buffers" });
  const output = async (expected) => {
    await expect(kerf.status).toHaveText(/^Same results/);
    await kerf.choose("Buffer", "output");
    await expect(page.getByRole("table", { name: "output" }).getByRole("cell")).toHaveText(
      expected.map((n) => RegExp(`^${n}(\\.0)?$`)),
    );
  };
  const load = async (name, bytes, type) => {
    await kerf.choose("Buffer", "input");
    await kerf.drop(buffers, name, bytes, type);
    await expect(page.getByText(`input ← ${name}`)).toBeVisible();
  };
  await load("raw.bin", new Float32Array([5, 6, 7, 8]).buffer);
  await output([10, 12, 14, 16]);
  expect((await kerf.download("Save as .bin")).bytes).toEqual(Buffer.from(new Float32Array([10, 12, 14, 16]).buffer));
  await load("again.npy", (await kerf.download("Save as .npy")).bytes);
  await output([20, 24, 28, 32]);
  await load("white.png", await page.screenshot({ clip: { x: 500, y: 700, width: 2, height: 2 } }), "image/png");
  await output([2, 2, 2, 2]);
  await load("short.bin", [1, 2, 3]);
  await expect(kerf.status).toContainText("the file has 3 bytes");
  await kerf.button("Unload short.bin").click();
  await expect(kerf.status).toHaveText(/^Same results/);
});

test("a million elements show as a table, a plot, a heatmap and an image", async ({ kerf, page }) => {
  await kerf.open(`//! workgroups = [4096]
    //! bind.out = { len = 1048576 }
    @group(0) @binding(0) var<storage, read_write> out: array<u32>;
    @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { out[id.x] = id.x * 3u; }`);
  await kerf.run();
  await expect(page.getByRole("img", { name: "Plot of out" })).toBeVisible();
  for (const show of ["Heatmap", "Image"]) {
    await page.getByRole("radio", { name: show }).check();
    await expect(page.getByRole("img", { name: `${show} of out, 1024 by 1024` })).toBeVisible();
  }
  await page.getByRole("radio", { name: "Table" }).check();
  await page.getByLabel("From index").fill("1000000");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("table", { name: "out" }).getByRole("cell").first()).toHaveText("3000000");
});

test("Play repeats the launch on live buffers", async ({ kerf, page }) => {
  await kerf.open(ENDLESS.replace("while out % 2u == 0u { out += 2u; }", "out++;"));
  await kerf.run();
  const count = page.getByRole("table", { name: "out" }).getByRole("cell");
  await kerf.button("Play").click();
  await expect.poll(async () => Number(await count.textContent())).toBeGreaterThan(5);
  await kerf.button("Pause").click();
  await expect
    .poll(async () => (await page.locator(".frames").textContent()) === `Launch ${await count.textContent()}`)
    .toBe(true);
});

test("an endless kernel can be cancelled, and the page works meanwhile", async ({ kerf, page }) => {
  await kerf.open(ENDLESS);
  await kerf.run(/^Running the original/);
  await expect(page.getByRole("progressbar")).toBeVisible();
  await kerf.choose("Show as", "IR");
  await expect(kerf.output).toContainText("loop");
  await kerf.button("Cancel").click();
  await expect(kerf.status).toHaveText(/^Cancelled/);
  await kerf.paste(kerf.source, DOUBLE);
  await kerf.run();
});

test("after a lost device, the page explains and recovers", async ({ kerf, page }) => {
  await kerf.open(DOUBLE);
  await inWorkers(
    page,
    `GPUDevice.prototype.createComputePipeline = new Proxy(GPUDevice.prototype.createComputePipeline, {
    apply(create, device, args) { device.destroy(); return create.apply(device, args); } });`,
  );
  await kerf.run(/device was lost.*Your text is safe/);
  await page.unrouteAll();
  await kerf.run();
});

test("after a crash, the page explains, keeps the text and recovers", async ({ kerf, page }) => {
  // The module calls this for every string that it gives back.
  await inWorkers(
    page,
    `TextDecoder.prototype.decode = new Proxy(TextDecoder.prototype.decode, {
    apply(...call) { const text = Reflect.apply(...call); if (text.includes("boom")) throw new WebAssembly.RuntimeError("unreachable"); return text; } });`,
  );
  await kerf.open(DOUBLE);
  await kerf.paste(kerf.source, DOUBLE.replaceAll("input", "boom"));
  await expect(kerf.status).toHaveText(/^Kerf crashed.*bug in Kerf.*Your text is safe/);
  await expect(kerf.source).toContainText("boom");
  await kerf.paste(kerf.source, DOUBLE);
  await kerf.run();
});

test("Tune charts its search, and the winner becomes the pipeline", async ({ kerf, page }) => {
  await kerf.visit("?src=/examples/kernels/matmul.wgsl");
  await kerf.button("Tune").click();
  await expect(page.getByRole("region", { name: "Tuning" }).locator("circle.timed").first()).toBeVisible();
  await expect(kerf.status).toHaveText(/^Same results.*x faster/, { timeout: 90_000 });
  await expect(kerf.passes).toHaveText(/coarsen|specialize|unroll/);
  await kerf.button("Share").click();
  await expect(page).toHaveURL(/#kerf1=/);
  const passes = await kerf.passes.textContent();
  await page.reload();
  await expect(kerf.passes).toHaveText(passes);
});

test("cancelling Tune keeps the best schedule so far", async ({ kerf, page }) => {
  await kerf.visit("?src=/examples/kernels/blur.wgsl");
  await kerf.button("Tune").click();
  await expect(page.getByText("Best so far")).toBeVisible();
  await kerf.button("Cancel").click();
  await expect(kerf.passes).not.toHaveText("O2");
  await expect(kerf.status).toHaveText(/^Same results/);
});

test("without WebGPU, Tune says what it needs", async ({ kerf, page }) => {
  await inWorkers(page, NO_WEBGPU);
  await kerf.open(DOUBLE);
  await kerf.button("Tune").click();
  await expect(kerf.status).toHaveText(/^Tuning measures on a GPU/);
});
