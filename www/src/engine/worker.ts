import { catalog, type Experiment, init, makeLink, openLink, toSpirv } from "kerf-opt";
import "./rest.ts";
import { inspect } from "./inspect.ts";
import { serve } from "./remote.ts";
import * as running from "./running.ts";

const calls = {
  inspect,
  ...running,
  catalog: (_: undefined) => catalog(),
  openLink: (link: string) => openLink(link),
  makeLink: ({ base, experiment }: { base: string; experiment: Experiment }) => makeLink(base, experiment),
  toSpirv: (wgsl: string) => toSpirv(wgsl),
};

export type EngineCalls = typeof calls;

serve(calls, init);
