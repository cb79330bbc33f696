import type { Optimized } from "kerf-opt";
import shader from "./answer.wgsl";

const code: Optimized["code"] = shader;
console.log(code);
