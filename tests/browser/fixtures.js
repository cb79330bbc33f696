import { readFile } from "node:fs/promises";
import { test as base, expect } from "@playwright/test";
import { host } from "./host.js";

export { expect };

export const DOUBLE = `//! workgroups = [1]
//! bind.input = { value = [1, 2, 3, 4] }
//! bind.output = { expect = [2, 4, 6, 8] }
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) lane: u32) {
  var sum = 0.0;
  for (var i = 0u; i < 1u + 1u; i++) {
    sum += input[lane];
  }
  output[lane] = sum;
}
`;

/** The playground or an embed, as a user works it. */
export function controls(page, root = page) {
  const kerf = {
    status: root.getByRole("status"),
    alert: root.getByRole("alert"),
    source: root.getByRole("textbox", { name: "Source" }),
    passes: root.getByRole("textbox", { name: "Pass list" }),
    output: root.getByRole("textbox", { name: "Optimized code" }),
    panel: root.getByRole("tabpanel"),
    button: (name) => root.getByRole("button", { name, exact: true }),
    tab: (name) => root.getByRole("tab", { name }).click(),
    step: (name) => root.getByRole("radiogroup", { name: "Step" }).getByRole("radio", { name }),
    choose: (label, option) => root.getByRole("combobox", { name: label, exact: true }).selectOption({ label: option }),
    async run(verdict = /^Same results/) {
      await kerf.button("Run").click();
      await expect(kerf.status).toHaveText(verdict);
    },
    async example(title) {
      await kerf.button("Examples").click();
      await page.getByRole("dialog").getByRole("button", { name: title }).first().click();
    },
    /** Replaces an editor's text, as pasting would. */
    async paste(editor, text) {
      await editor.press("ControlOrMeta+a");
      await page.keyboard.insertText(text);
    },
    async download(button) {
      const [download] = await Promise.all([page.waitForEvent("download"), kerf.button(button).click()]);
      return { name: download.suggestedFilename(), bytes: await readFile(await download.path()) };
    },
    async drop(target, name, bytes, type = "") {
      const dataTransfer = await page.evaluateHandle(
        ([name, bytes, type]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([new Uint8Array(bytes)], name, { type }));
          return transfer;
        },
        [name, [...Buffer.from(bytes)], type],
      );
      await target.dispatchEvent("drop", { dataTransfer });
    },
  };
  return kerf;
}

async function serve(use) {
  const server = await host();
  await use(server);
  server.close();
}

export const test = base.extend({
  site: ({ browserName: _ }, use) => serve(use),
  /** A second origin. */
  blog: ({ browserName: _ }, use) => serve(use),
  /** Every test also fails on an uncaught error, and on a request to a host that it did not start. */
  kerf: async ({ page, site }, use) => {
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on(
      "request",
      (request) => /^(http:\/\/127\.0\.0\.1:|blob:|data:)/.test(request.url()) || faults.push(request.url()),
    );
    const kerf = controls(page);
    kerf.visit = async (rest = "") => {
      await page.goto(site.url + rest);
      await expect(kerf.status).not.toHaveText(/^(Loading|Optimizing)/);
    };
    kerf.open = (source, name = "kernel.wgsl", query = "") => {
      site.files.set(`/${name}`, source);
      return kerf.visit(`?src=/${name}${query}`);
    };
    await use(kerf);
    expect(faults).toEqual([]);
  },
});
