// Experiments from elsewhere: a link, a URL or a file.

import type { Experiment } from "kerf-opt";
import { ask } from "../engine/engine.ts";
import { problemOf } from "../engine/remote.ts";

const FETCH_SECONDS = 30;
/** The optimizer's own limit, past which there is no point in filling an editor. */
const SOURCE_BYTES = 16 << 20;

export function isLink(fragment: string): boolean {
  return fragment.startsWith("#kerf");
}

export async function fromLink(link: string): Promise<Experiment> {
  try {
    return await ask("openLink", link);
  } catch (error) {
    const { message, notes } = problemOf(error);
    throw new Error([message, ...notes].join(": "));
  }
}

export async function fromFile(file: Blob, name: string): Promise<Experiment> {
  if (file.size > SOURCE_BYTES) throw new Error(`${name} is larger than ${SOURCE_BYTES >> 20} MiB`);
  const bytes = await file.arrayBuffer();
  try {
    return { name, source: new TextDecoder("utf-8", { fatal: true }).decode(bytes) };
  } catch {
    throw new Error(`${name} is not UTF-8 text: save it as UTF-8`);
  }
}

export async function fromUrl(address: string): Promise<Experiment> {
  const fail = (cause: string): Error => new Error(`cannot fetch ${address}: ${cause}`);
  if (!URL.canParse(address, document.baseURI)) throw fail("it is not a URL");
  const url = new URL(address, document.baseURI);
  let file: Blob;
  let response: Response;
  try {
    response = await fetch(url, { signal: AbortSignal.timeout(FETCH_SECONDS * 1000) });
    file = await response.blob();
  } catch (error) {
    const isLate = error instanceof DOMException && error.name === "TimeoutError";
    throw fail(
      isLate
        ? `there was no answer in ${FETCH_SECONDS} seconds`
        : "the server cannot be reached, or does not let other sites read the file (CORS)",
    );
  }
  if (!response.ok) throw fail(`the server answered ${response.status} ${response.statusText}`.trim());
  const name = url.protocol.startsWith("http") ? (url.pathname.split("/").at(-1) ?? "") : "";
  const experiment = await fromFile(file, name);
  if (/^\s*<(!doctype|html)/i.test(experiment.source ?? "")) throw fail("it is a web page; link to the raw file");
  return experiment;
}
