import { readFileSync } from "node:fs";
import { controls, DOUBLE, expect, test } from "./fixtures.js";
import { ROOT } from "./host.js";

const inline = (attributes = "", source = DOUBLE) =>
  `<kerf-playground ${attributes}><script type="text/wgsl">\n${source}</script></kerf-playground>`;

async function publish(page, blog, site, body) {
  const script = site ? `<script type="module" src="${site.url}embed.js"></script>` : "";
  blog.files.set("/post.html", `<!doctype html><html lang="en"><title>Post</title>${script}${body}`);
  await page.goto(`${blog.origin}/post.html`);
}

test("an embed runs on a second origin, keeps styles apart, and carries edits to the playground", async ({
  kerf,
  page,
  blog,
  site,
}) => {
  const styles =
    "<style>* { color: red !important; letter-spacing: 5px; font-size: 30px } html { direction: rtl }</style>";
  await publish(
    page,
    blog,
    site,
    `${styles}<button id="own">Own</button>${inline('theme="dark" height="500" passes="O1"')}`,
  );
  await kerf.run();
  await expect(kerf.source).toHaveCSS("letter-spacing", "normal");
  await expect(kerf.source).toHaveCSS("color", "rgb(233, 231, 228)");
  await expect(page.locator("#own")).toHaveCSS("border-radius", "0px");
  expect(await page.evaluate(() => document.styleSheets.length + document.adoptedStyleSheets.length)).toBe(1);
  expect((await page.locator("kerf-playground").boundingBox()).height).toBe(500);
  await kerf.button("Details").click();
  await expect(page.getByRole("table", { name: "output" })).toBeVisible();
  await kerf.button("Details").click();

  await kerf.paste(kerf.source, DOUBLE.replaceAll("sum", "mine"));
  await expect(kerf.output).toContainText("mine");
  const [opened] = await Promise.all([
    page.waitForEvent("popup"),
    page.getByRole("link", { name: "Open in playground" }).click(),
  ]);
  await expect(controls(opened).source).toContainText("var mine");
  await expect(controls(opened).passes).toHaveText("O1");
});

test("ten embeds load as they come into view, and share one download", async ({ kerf: _, page, blog, site }) => {
  blog.files.set("/double.wgsl", DOUBLE);
  const embeds = '<kerf-playground src="double.wgsl" view="remarks" readonly></kerf-playground>'.repeat(10);
  await publish(page, blog, site, `<div style="height: 3000px"></div>${embeds}`);
  await page.evaluate(() =>
    customElements.whenDefined("kerf-playground").then(() => new Promise(requestAnimationFrame)),
  );
  expect(site.sent.reduce((bytes, { body }) => bytes + body.length, 0)).toBeLessThan(10_000);
  for (const element of await page.locator("kerf-playground").all()) {
    await element.scrollIntoViewIfNeeded();
    await expect(controls(page, element).status).toHaveText(/Press Run/);
  }
  const last = controls(page, page.locator("kerf-playground").last());
  await last.source.press("x");
  await last.run();
  await expect(last.panel).toHaveAccessibleName("Remarks");
  expect(site.requests.filter((path) => /engine.*\.wasm$/.test(path))).toHaveLength(1);
  expect(site.requests.filter((path) => /rest.*\.wasm$/.test(path)).length).toBeLessThanOrEqual(1);
  expect(page.workers().length).toBeLessThanOrEqual(3);
});

test("inline source survives HTML in each documented way, and says so where it does not", async ({
  kerf: _,
  page,
  blog,
  site,
}) => {
  const source = DOUBLE.replace("input[lane]", "*(&input[lane])");
  const escaped = source.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const fence = `<pre><code class="language-wgsl">${escaped.replace("fn", "<span>fn</span>")}</code></pre>`;
  const bodies = [fence, escaped, source].map((body) => `<kerf-playground height="200">${body}</kerf-playground>`);
  await publish(page, blog, site, inline('height="200"', source) + bodies.join(""));
  const embed = (index) => controls(page, page.locator("kerf-playground").nth(index));
  for (const index of [0, 1, 2]) await embed(index).run();
  await expect(embed(3).status).toContainText("HTML took <storage> in this source for a tag");
});

test("both of Embed's snippets work, whatever the source holds", async ({ kerf, page, blog }) => {
  await kerf.open(`${DOUBLE}// </script></pre> &amp; "`, "kernel.wgsl", "&passes=O1");
  await kerf.button("Embed").click();
  const dialog = page.getByRole("dialog");
  await expect(controls(page, dialog).output).toContainText("@group(0)");
  await expect(dialog.getByRole("textbox", { name: "Frame" })).toHaveValue(/^<iframe/);
  const snippets = await dialog.locator(".snippet textarea").evaluateAll((areas) => areas.map((area) => area.value));
  await publish(page, blog, undefined, snippets.join("\n"));
  for (const embed of [kerf, controls(page, page.frameLocator("iframe"))]) {
    await embed.run();
    await expect(embed.source).toContainText('// </script></pre> &amp; "');
    await expect(embed.passes).toHaveText("O1");
  }
});

test("the snippets of the embedding manual work", async ({ kerf: _, page, blog, site }) => {
  blog.files.set("/kernels/blur.wgsl", DOUBLE);
  const manual = readFileSync(`${ROOT}/docs/embedding.md`, "utf8").replaceAll("https://example.org/kerf/", site.url);
  const snippets = [...manual.matchAll(/^```html\n(.*?)^```/gms)].map(([, snippet]) => snippet);
  await publish(page, blog, undefined, snippets.join("").replaceAll("https://example.org/", `${blog.origin}/`));
  const embeds = [...(await page.locator("kerf-playground").all()), page.frameLocator("iframe")];
  expect(embeds.length).toBeGreaterThan(2);
  for (const embed of embeds) {
    await (embed.owner?.() ?? embed).scrollIntoViewIfNeeded();
    await controls(page, embed).run();
  }
});

test("every step of the tutorial runs", async ({ kerf: _, page, site }) => {
  await page.goto(`${site.url}tutorial.html`);
  const steps = await page.locator("kerf-playground").all();
  expect(steps).toHaveLength(6);
  for (const step of steps) {
    await step.scrollIntoViewIfNeeded();
    await controls(page, step).run(/^Same results\./);
  }
  // The text promises that only `combine` removes the branch.
  const optimistic = controls(page, steps[3]);
  await optimistic.passes.scrollIntoViewIfNeeded();
  await expect(optimistic.output).not.toContainText("scale");
  await optimistic.paste(optimistic.passes, "fix(ssa,fold,copy-prop),dce,raise-for");
  await expect(optimistic.output).toContainText("scale");
});

test("the package works in a bare browser", async ({ page, site }) => {
  site.files.set("/bare.html", "");
  await page.goto(`${site.origin}/bare.html`);
  const use = async (source) => {
    const { check, optimize } = await import("/pkg/dist/index.js");
    const { verdict, adapter } = await check(source);
    return [(await optimize(source)).code.includes("fn main"), verdict, adapter.on];
  };
  expect(await page.evaluate(use, DOUBLE)).toEqual([true, "Same results", "gpu"]);
});

test("the tuning snippet of the JavaScript manual works", async ({ page, site }) => {
  const [, snippet] = /^```js browser\n(.*?)^```/ms.exec(readFileSync(`${ROOT}/docs/javascript.md`, "utf8"));
  const map = '<script type="importmap">{ "imports": { "kerf-opt": "/pkg/dist/index.js" } }</script>';
  site.files.set("/examples/kernels/tune.html", `${map}<script type="module">${snippet}</script>`);
  const last = page.waitForEvent("console", {
    predicate: (said) => /^(true|false)$/.test(said.text()),
    timeout: 90_000,
  });
  await page.goto(`${site.origin}/examples/kernels/tune.html`);
  expect((await last).text()).toBe("true");
});
