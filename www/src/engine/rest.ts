// Runs in the worker. The page downloads the engine's commonly used code first (see `xtask/src/split`), and the
// engine calls this when it comes to any other.

import { KerfError } from "kerf-opt";
import restUrl from "../../wasm/rest.wasm?url";

let rest: WebAssembly.Module | undefined;

/** The engine is in mid-call and cannot wait for a promise. In a worker, blocking holds up nobody else. */
function download(): ArrayBuffer {
  const request = new XMLHttpRequest();
  request.open("GET", restUrl, false);
  request.responseType = "arraybuffer";
  try {
    request.send();
  } catch {
    // The status stays 0.
  }
  if (request.status === 200) return request.response;
  throw KerfError.of("device", "a part of Kerf did not load", "check the connection, or reload the page");
}

function linkKerf(first: WebAssembly.ModuleImports): void {
  rest ??= new WebAssembly.Module(download());
  new WebAssembly.Instance(rest, { first });
}

Object.assign(globalThis, { linkKerf });
