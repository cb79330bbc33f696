import axe from "axe-core";
import { DOUBLE, expect, test } from "./fixtures.js";

async function expectAccessible(page) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"] }));
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))).toEqual(
    [],
  );
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBeLessThanOrEqual(0);
}

for (const [colorScheme, width] of [
  ["light", 1440],
  ["dark", 390],
]) {
  test(`every view is accessible and fits, ${colorScheme} at ${width} px`, async ({ kerf, page, site }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 844 });
    await kerf.open(DOUBLE);
    await kerf.run();
    await page.getByRole("button", { name: "Arrange" }).click();
    await kerf.source.getByText("sum +=").click();
    for (const [tab, text] of [
      ["Output", "struct|@group"],
      ["Diff", "change"],
      ["Graph", "entry"],
      ["Remarks", "line"],
    ]) {
      await kerf.tab(tab);
      await expect(kerf.panel).toContainText(RegExp(text));
      await expectAccessible(page);
    }
    for (const dialog of ["Examples", "Embed"]) {
      await kerf.button(dialog).click();
      await expect(page.getByRole("dialog")).toBeVisible();
      await expectAccessible(page);
      await page.keyboard.press("Escape");
    }
    await page.goto(`${site.url}tutorial.html`);
    await expect(kerf.status.first()).toHaveText(/Press Run/);
    await expectAccessible(page);
  });
}

test("the theme can be switched, and is remembered", async ({ kerf, page }) => {
  await kerf.visit();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(245, 244, 241)");
  await kerf.button("Switch between light and dark").click();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(21, 21, 23)");
});

test("the keyboard alone reaches everything, resizes the panes and runs", async ({ kerf, page }) => {
  await kerf.open(DOUBLE);
  const reached = [];
  for (let press = 0; press < 26; press++) {
    await page.keyboard.press("Tab");
    reached.push(await page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent));
  }
  expect(reached).toEqual(
    expect.arrayContaining(["Examples", "Run", "Source", "Pass list", "Output", "Copy the command"]),
  );
  await page.getByRole("tab", { name: "Output" }).press("ArrowLeft");
  await expect(kerf.panel).toHaveAccessibleName("Remarks");
  const width = async () => (await page.getByRole("region", { name: "Kernel" }).boundingBox()).width;
  const before = await width();
  await page.getByRole("separator").press("ArrowRight");
  await expect.poll(width).toBeGreaterThan(before + 30);
  await page.getByRole("separator").hover();
  await page.mouse.down();
  await page.mouse.move(400, 400);
  await expect.poll(width).toBeCloseTo(400, -1);
  await page.mouse.up();
  await kerf.source.press("ControlOrMeta+Enter");
  await expect(kerf.status).toHaveText(/^Same results/);
});
