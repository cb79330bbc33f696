import { readFile } from "node:fs/promises";
import { optimize } from "kerf-opt";

console.log((await optimize(await readFile("answer.wgsl", "utf8"))).code);
