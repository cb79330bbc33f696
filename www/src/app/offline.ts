import { effect } from "@preact/signals";
import type { Runner } from "../state/runner.ts";
import type { Session } from "../state/session.ts";

const SETTLE_MS = 3000;

function once(condition: () => unknown): Promise<void> {
  return new Promise((resolve) => {
    const stop = effect(() => {
      if (!condition()) return;
      resolve();
      queueMicrotask(() => stop());
    });
  });
}

/** Keeps the site for use offline, and downloads no file for that before the first verdict. */
export async function keepOffline(session: Session, runner: Runner): Promise<void> {
  await once(() => session.inspection.value);
  // Browsers refuse in private windows and on insecure pages, where the site still works online.
  const registration = await navigator.serviceWorker?.register("./sw.js").catch(() => undefined);
  await once(() => runner.outcome.value);
  // The results come first.
  await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  (registration?.installing ?? registration?.waiting ?? registration?.active)?.postMessage("keep everything");
}
