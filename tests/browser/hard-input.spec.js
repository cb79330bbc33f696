import { DOUBLE, expect, test } from "./fixtures.js";

const kernel = (body, before = "", header = "") => `//! workgroups = [1]\n${header}
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
${before}
@compute @workgroup_size(1) fn main() { let x = out[0]; ${body} }`;
const times = (count, each) => Array.from({ length: count }, (_, index) => each(index)).join("");

const doubling = times(40, (n) => `fn f${n + 1}(x: u32) -> u32 { return f${n}(x) + f${n}(x + 1u); }\n`);
const OPTIMIZED = /^Optimized/;

const HARD = {
  "a sum of 50,000 terms": [kernel(`out[0] = x${" + x".repeat(50_000)};`), /operators/],
  "25,000 else-if arms": [
    kernel(`if x == 0u {}${times(25_000, (n) => ` else if x == ${n}u { out[0] = ${n}u; }\n`)}`),
    /else if/,
  ],
  "100,000 parentheses": [kernel(`out[0] = ${"(".repeat(1e5)}x${")".repeat(1e5)};`), /^Line \d+|recursion limit/],
  "40 functions that each call the last twice": [
    kernel("out[0] = f40(x);", `fn f0(x: u32) -> u32 { return x; }\n${doubling}`),
    OPTIMIZED,
  ],
  "twelve nested constant loops": [
    kernel(`${times(12, (n) => `for (var i${n} = 0u; i${n} < 8u; i${n}++) {`)} out[0] += x; ${"}".repeat(12)}`),
    OPTIMIZED,
  ],
  "a local array of 100 million elements": [
    kernel("var a: array<u32, 100000000>; a[x] = 1u; out[0] = a[7];"),
    /^Optimized|^Line \d+/,
  ],
  // The reader's own limits must be within the browser's stack.
  "a sum of 1,000 terms": [kernel(`out[0] = x${" + x".repeat(1000)};`), OPTIMIZED],
  "250 else-if arms": [
    kernel(`if x == 999u {}${times(250, (n) => ` else if x == ${n}u { out[0] = ${n}u; }\n`)}`),
    OPTIMIZED,
  ],
};

for (const [name, [source, verdict]] of Object.entries(HARD)) {
  test(`${name} is refused or optimized, and the page goes on`, async ({ kerf }) => {
    await kerf.open(source, "kernel.wgsl", "&passes=O3");
    await expect(kerf.status).toHaveText(verdict);
    await kerf.paste(kerf.source, DOUBLE);
    await expect(kerf.output).toContainText("input[lane]");
  });
}

test("a buffer of 16 GB is refused", async ({ kerf }) => {
  await kerf.open(kernel("out[0] = x + 1u;", "", "//! bind.out = { len = 4000000000 }"));
  await kerf.run(/limit/);
  await kerf.button("Lift the limits").click();
  await expect(kerf.button("Lift the limits")).toBeHidden();
  await expect(kerf.status).toHaveText(/limit/);
});
