import kerf from "kerf-opt/vite";

export default { plugins: [kerf()], build: { lib: { entry: "bundled.ts", formats: ["es"], fileName: "bundled" } } };
