import { defineConfig, type Plugin } from "vite";
import { offline } from "./offline-plugin.ts";

const here = (path: string): string => `${import.meta.dirname}/${path}`;

/** The package names its engine in one piece, but the site hands it the first of two. */
const withoutWholeEngine: Plugin = {
  name: "without-whole-engine",
  generateBundle: {
    order: "post",
    handler(_, bundle) {
      for (const name of Object.keys(bundle)) if (name.includes("engine_bg")) delete bundle[name];
    },
  },
};

export default defineConfig({
  // Relative addresses let the site stand under any path of any host.
  base: "./",
  appType: "mpa",
  plugins: [withoutWholeEngine, offline(here("src/app/service-worker.ts"))],
  worker: { format: "es" },
  // Other origins load `embed.js`.
  preview: { cors: true },
  build: {
    target: ["chrome123", "firefox122", "safari17.5"],
    modulePreload: { polyfill: false },
    chunkSizeWarningLimit: 800,
    reportCompressedSize: false,
    rolldownOptions: {
      input: {
        index: here("index.html"),
        frame: here("embed.html"),
        tutorial: here("tutorial.html"),
        embed: here("src/embed/define.ts"),
      },
      output: { entryFileNames: ({ name }) => (name === "embed" ? "embed.js" : "assets/[name]-[hash].js") },
    },
  },
});
