import { readFileSync } from "node:fs";
import { deflateSync, gzipSync } from "node:zlib";
import { controls, DOUBLE, expect, test } from "./fixtures.js";
import { ROOT } from "./host.js";

const stored = (name) => readFileSync(`${ROOT}/tests/stored/${name}`, "utf8").trim();
const fragment = (experiment, format = 1) =>
  `#kerf${format}=${deflateSync(JSON.stringify(experiment)).toString("base64url")}`;

test("a shared link opens the same state in a clean profile, and starts no GPU work", async ({
  kerf,
  page,
  browser,
}) => {
  await kerf.open(DOUBLE, "kernel.wgsl", "&passes=ssa,fold,raise-for");
  await page.getByRole("button", { name: "Arrange" }).click();
  await page.getByRole("checkbox", { name: "Fast math" }).check();
  await kerf.step("ssa").check();
  await kerf.tab("Diff");
  await kerf.choose("Show as", "IR");
  await kerf.button("Share").click();
  await expect(page).toHaveURL(/\/some\/path\/#kerf1=[\w-]{100,1900}$/);

  const clean = await browser.newPage();
  const visitor = controls(clean);
  await clean.goto(page.url());
  await expect(visitor.step("ssa")).toBeChecked();
  await expect(visitor.panel).toHaveText(await kerf.panel.textContent());
  await expect(visitor.source).toHaveText(await kerf.source.textContent());
  await expect(clean.locator(".command code")).toHaveText(
    "kerf opt -p ssa,fold,raise-for --fast-math --emit ir kernel.wgsl",
  );
  await expect(visitor.status).toHaveText(/Press Run/);
  // Kernels run in a second worker.
  expect(clean.workers()).toHaveLength(1);
  await visitor.run();
  await clean.close();
});

test("a long link comes with a warning and an alternative", async ({ kerf }) => {
  const noise = Array.from({ length: 500 }, (_, index) => Math.sin(index).toString(36).slice(3)).join(" ");
  await kerf.open(`${DOUBLE}// ${noise}`);
  await kerf.button("Share").click();
  await expect(kerf.alert).toContainText(/characters.*2000.*\?src=URL/);
});

test("a link of format 1 opens, and leaves a draft of format 1 alone", async ({ kerf, page }) => {
  await kerf.visit();
  await page.evaluate((draft) => localStorage.setItem("kerf.draft.old", draft), stored("draft-1.json"));
  await page.evaluate((hash) => Object.assign(location, { hash }), new URL(stored("link-1.txt")).hash);
  await expect(kerf.source).toContainText("A link from the first release");
  await expect(page.getByRole("tab", { name: "Diff" })).toHaveAttribute("aria-selected", "true");
  await kerf.run();
  await kerf.paste(kerf.source, "// changed");
  await expect(page.getByText("Draft", { exact: true })).toBeVisible();
  expect(await page.evaluate(() => localStorage.getItem("kerf.draft.old"))).toBe(stored("draft-1.json"));
  await kerf.example("first-draft.wgsl");
  await expect(kerf.source).toContainText("A draft from the first release");
  await expect(kerf.passes).toHaveText("ssa,fold,dce");
  await kerf.run();
});

const BAD = {
  "a truncated link": [() => fragment({ source: DOUBLE }).slice(0, -9), /cut short or damaged/],
  "a newer format": [() => fragment({ source: DOUBLE }, 2), /format 2, from a newer Kerf/],
  "a link that inflates too far": [() => fragment({ source: " ".repeat(20 << 20) }), /past the limit of 2 MiB/],
  "a missing src": [() => "?src=/missing.wgsl", /Cannot fetch \/missing.wgsl: the server answered 404/],
  "a src closed to other sites": [(blog) => `?src=${blog.origin}/private.wgsl`, /CORS/],
  "a src that is a web page": [() => "?src=tutorial.html", /link to the raw file/],
};

for (const [name, [address, message]] of Object.entries(BAD)) {
  test(`${name} gets a clear message`, async ({ kerf, blog }) => {
    blog.files.set("/private.wgsl", DOUBLE);
    await kerf.visit(address(blog));
    await expect(kerf.alert).toContainText(message);
    await expect(kerf.output).not.toBeEmpty();
  });
}

test("nothing extra is downloaded before the first verdict, and then the site works offline", async ({
  kerf,
  page,
  site,
}) => {
  await kerf.visit();
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  expect(site.requests.filter((path) => /writers|tutorial|layout/.test(path))).toEqual([]);
  expect(site.requests.filter((path) => /engine.*wasm/.test(path))).toHaveLength(1);
  await kerf.paste(kerf.source, DOUBLE);
  await kerf.run();
  const files = Object.keys(JSON.parse(/= (.*);/.exec(readFileSync(`${ROOT}/www/dist/sw.js`, "utf8"))[1]).files);
  const kept = async () => (await (await caches.open((await caches.keys())[0])).keys()).length;
  await expect.poll(() => page.evaluate(kept)).toBe(files.length);

  // A new release is seen at once, and does not get into the old one's cache.
  site.files.set("/some/path/index.html", "<h1>New release</h1>");
  await page.reload();
  await expect(page.getByRole("heading")).toHaveText("New release");
  site.close();
  await page.reload();
  await kerf.choose("Show as", "MSL");
  await expect(kerf.output).toContainText("metal_stdlib");
  await kerf.run();
});

for (const address of ["", "?src=/examples/kernels/conv2d.wgsl"]) {
  test(`the first verdict at "${address}" takes at most 1 MB gzipped @release`, async ({ kerf, page, site }) => {
    // Timers stand still, so that what they fetch after the verdict is not counted.
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 60_000);
    await kerf.visit(address);
    await kerf.run();
    const sizes = new Map(site.sent.map(({ path, body }) => [path, gzipSync(body).length]));
    expect(
      [...sizes.values()].reduce((sum, size) => sum + size),
      JSON.stringify([...sizes]),
    ).toBeLessThanOrEqual(1_000_000);
  });
}
