import { DOUBLE, expect, test } from "./fixtures.js";

test("presets, completion and errors in the pass list", async ({ kerf, page }) => {
  await kerf.open(DOUBLE);
  await page.getByRole("radio", { name: "O1" }).check();
  await expect(page.locator(".command code")).toHaveText("kerf opt -O1 kernel.wgsl");

  await kerf.paste(kerf.passes, "ssa,");
  await page.keyboard.type("hoi");
  await expect(page.getByRole("option", { name: /^hoist.*loop/i })).toBeVisible();
  await page.getByRole("option", { name: /^hoist/ }).click();
  await expect(page.locator(".command code")).toHaveText("kerf opt -p ssa,hoist kernel.wgsl");

  await kerf.paste(kerf.passes, "ssa,fuld,dce");
  await expect(kerf.status).toHaveText("In the pass list: there is no pass fuld. Did you mean fold?");
  await expect(kerf.passes.locator(".cm-lintRange-error")).toHaveText("fuld");
});

test("passes can be switched off and moved", async ({ kerf, page }) => {
  await kerf.open(DOUBLE, "kernel.wgsl", "&passes=ssa,fix(fold,dce),gvn");
  const command = page.locator(".command code");
  await page.getByRole("button", { name: "Arrange" }).click();
  await page.getByRole("checkbox", { name: "fold" }).uncheck();
  await expect(command).toHaveText("kerf opt -p 'ssa,fix(dce),gvn' kernel.wgsl");
  await kerf.button("Move gvn up").press("Enter");
  await expect(kerf.passes).toHaveText("ssa,gvn,fix(fold,dce)");
  await expect(kerf.button("Move gvn up")).toBeFocused();
  await kerf.button("Move fold down").click();
  await expect(kerf.button("Move fold down")).toBeDisabled();
  await page.getByRole("checkbox", { name: "fold" }).check();
  await page.getByRole("checkbox", { name: "Fast math" }).check();
  await expect(command).toHaveText("kerf opt -p 'ssa,gvn,fix(dce,fold)' --fast-math kernel.wgsl");
});

test("the timeline hides idle passes, and steps by keyboard", async ({ kerf, page }) => {
  await kerf.open(DOUBLE, "kernel.wgsl", "&passes=inline,ssa,raise-for");
  await kerf.choose("Show as", "IR");
  await expect(kerf.step("ssa")).toHaveAccessibleName(/^ssa −\d+ .*ms$/);
  await expect(kerf.step("inline")).toHaveCount(0);
  await kerf.step("original").check();
  await expect(kerf.output).toContainText("var(");
  await page.keyboard.press("ArrowRight");
  await expect(kerf.step("ssa")).toBeChecked();
  await expect(kerf.output).not.toContainText("var(");
  await page.getByRole("checkbox", { name: "1 idle" }).check();
  await expect(kerf.step("inline")).toHaveCount(1);
});
