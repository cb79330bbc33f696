import { defineConfig } from "@playwright/test";
import { launchOptions } from "./tests/browser/host.js";

export default defineConfig({
  testDir: "tests",
  outputDir: "target/playwright",
  projects: [
    { name: "node", testMatch: "node/*.spec.js" },
    { name: "browser", testMatch: "browser/*.spec.js" },
  ],
  forbidOnly: true,
  fullyParallel: true,
  workers: 2,
  reporter: "dot",
  // A software GPU on a busy machine is slow.
  timeout: 120_000,
  expect: { timeout: 45_000 },
  use: { launchOptions, viewport: { width: 1440, height: 900 }, actionTimeout: 45_000 },
});
