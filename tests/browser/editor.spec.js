import { readFileSync } from "node:fs";
import { controls, DOUBLE, expect, test } from "./fixtures.js";
import { ROOT } from "./host.js";

test("the output follows typing, and stays while the text is broken", async ({ kerf, page }) => {
  await kerf.open(DOUBLE);
  await kerf.paste(kerf.source, DOUBLE.replace("= sum;", "= sum + 20.0 * 2.0;"));
  await expect(kerf.output).toContainText("sum + 40.0");
  await kerf.paste(kerf.source, DOUBLE.replace("output[lane] = sum;", "/* é😀 */ output[lane] = summ;"));
  await expect(kerf.status).toHaveText(/^Line 13, column 27: .*summ/);
  await expect(kerf.source.locator(".cm-lintRange-error")).toHaveText("summ");
  await expect(kerf.output).toContainText("sum + 40.0");
  await expect(page.getByText("Stale")).toBeVisible();
  await kerf.paste(kerf.source, DOUBLE);
  await expect(page.getByText("Stale")).toBeHidden();
});

test("a file opens by button or by dropping, as people save it", async ({ kerf, page }) => {
  await kerf.open(DOUBLE);
  await kerf.choose("Show as", "IR");
  await expect(kerf.output).toContainText("%lane");
  const ir = await kerf.download("Download the code");
  expect(ir.name).toBe("kernel.opt.kir");
  await kerf.drop(kerf.source, ir.name, ir.bytes);
  await expect(page.getByRole("combobox", { name: "Language" })).toHaveValue("ir");
  await kerf.run();

  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), kerf.button("Open a file").click()]);
  const saved = `\ufeff${DOUBLE.replace("= sum;", "= nothing;").replaceAll("\n", "\r\n")}`;
  await chooser.setFiles({ name: "windows.wgsl", mimeType: "text/plain", buffer: Buffer.from(saved) });
  await expect(kerf.source.locator(".cm-lintRange-error")).toHaveText("nothing");

  await kerf.drop(kerf.source, "utf16.wgsl", Buffer.from(`\ufeff${DOUBLE}`, "utf16le"));
  await expect(kerf.alert).toContainText("is not UTF-8 text");
  await expect(kerf.source).toContainText("nothing");
});

test("the output can be copied", async ({ kerf, page, context }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await kerf.open(DOUBLE);
  await kerf.button("Copy the code").click();
  const saved = (await kerf.download("Download the code")).bytes.toString();
  expect(saved).toContain("fn main(");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(saved);
});

test("edits survive a reload, an example and a second tab", async ({ kerf, page, context, site }) => {
  await kerf.open(DOUBLE);
  await kerf.paste(kerf.source, `${DOUBLE}// mine`);
  await expect(page).toHaveURL(site.url);
  await page.reload();
  await expect(kerf.source).toContainText("// mine");

  const otherPage = await context.newPage();
  const other = controls(otherPage);
  await otherPage.goto(site.url);
  await expect(other.source).toContainText("// mine");
  await other.paste(other.source, `${DOUBLE}// theirs`);
  await otherPage.reload();

  await kerf.paste(kerf.source, `${DOUBLE}// mine, later`);
  await kerf.example("Transpose");
  await kerf.source.pressSequentially("// another\n");
  await kerf.example("kernel.wgsl");
  await expect(kerf.source).toContainText("// mine, later");
  const stored = await page.evaluate(() => JSON.stringify(localStorage));
  for (const text of ["// theirs", "// mine, later", "// another"]) expect(stored).toContain(text);
});

test("edits that cannot be saved are not replaced unasked", async ({ kerf, page }) => {
  await page.addInitScript(() => {
    Storage.prototype.setItem = () => {
      throw new DOMException("full", "QuotaExceededError");
    };
  });
  await kerf.open(DOUBLE);
  await kerf.paste(kerf.source, `${DOUBLE}// mine`);
  await expect(kerf.alert).toContainText("no room");
  const asked = page.waitForEvent("dialog").then((dialog) => dialog.dismiss());
  await kerf.example("Transpose");
  await asked;
  await expect(kerf.source).toContainText("// mine");
});

test("text from users is only ever text", async ({ kerf, page }) => {
  const markup = "<img src=x onerror=alert(1)>";
  await kerf.visit();
  await kerf.drop(kerf.source, `${markup}'.wgsl`, `// ${markup}\n${DOUBLE}`);
  await expect(page.getByRole("heading", { name: markup })).toBeVisible();
  await expect(kerf.output).toContainText(markup);
  await expect(page.locator(".command code")).toHaveText(`kerf opt -O2 '${markup}'\\''.wgsl'`);
  await expect(page.locator('img[src="x"]')).toHaveCount(0);
});

test("pasting over an example leaves it behind, in either language", async ({ kerf, page }) => {
  await kerf.visit();
  await kerf.paste(kerf.source, readFileSync(`${ROOT}/examples/systems/jlm.kir`, "utf8"));
  await expect(page.locator(".command code")).toHaveText("kerf opt -O2 kernel.kir");
  await expect(page.locator(".about")).toHaveCount(0);
  await kerf.paste(kerf.source, DOUBLE);
  await expect(page.locator(".command code")).toHaveText("kerf opt -O2 kernel.wgsl");
  await kerf.run();
});
