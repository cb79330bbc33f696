import { expect, test } from "./fixtures.js";

const SHARDS = 4;

for (let shard = 0; shard < SHARDS; shard++) {
  test(`every example gives the same results, part ${shard + 1}`, async ({ kerf, page }) => {
    test.slow();
    await kerf.visit();
    await kerf.button("Examples").click();
    const titles = await page.locator(".examples .card > b").allTextContents();
    await page.keyboard.press("Escape");
    expect(titles.length).toBeGreaterThanOrEqual(15);
    for (const title of titles.filter((_, index) => index % SHARDS === shard)) {
      await test.step(title, async () => {
        await kerf.example(RegExp(`^${title}`));
        await expect(page.locator(".about")).toContainText(title);
        await kerf.run(/^Same results\./);
      });
    }
  });
}
