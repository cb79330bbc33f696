import { signal } from "@preact/signals";
import type { FunctionComponent } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { Empty } from "./controls.tsx";

/** A component whose code is downloaded when it is first shown. */
export function lazy<Props extends object>(load: () => Promise<FunctionComponent<Props>>): FunctionComponent<Props> {
  const state = signal<FunctionComponent<Props> | "loading" | "failed">("loading");
  return (props) => {
    useLayoutEffect(() => {
      load()
        .catch(() => "failed" as const)
        .then((outcome) => {
          state.value = outcome;
        });
    }, []);
    const Loaded = state.value;
    if (Loaded === "failed") return <Empty>This part of the page did not load. Reload the page to try again.</Empty>;
    return Loaded === "loading" ? <Empty>Loading…</Empty> : <Loaded {...props} />;
  };
}
