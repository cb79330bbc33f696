/// <reference lib="esnext.disposable" preserve="true" />
/// <reference lib="dom" preserve="true" />

export type {
  Baseline,
  Binding,
  Catalog,
  Counts,
  Coverage,
  ErrorKind,
  Event as TuneEvent,
  Experiment,
  Graph,
  GraphBlock,
  Graphs,
  Language,
  Link,
  ListItem,
  Listing,
  NonFinite,
  On,
  Optimized,
  Output,
  PassInfo,
  Place,
  Problem,
  Profile,
  Progress,
  Remark,
  RemarkKind,
  Statistics,
  Summary,
  Timing,
  TraceStep,
  Trial,
  TuneReport,
  View,
} from "../wasm/engine.js";
export { KerfError } from "./error.js";
export type { DataFile, DataFiles } from "./files.js";
export { init } from "./instance.js";
export {
  catalog,
  makeLink,
  type OptimizeOptions,
  type Options,
  openLink,
  optimize,
  optimizeSync,
  outline,
  Trace,
} from "./optimize.js";
export {
  Buffers,
  check,
  type DeviceOptions,
  Lab,
  type LaunchOptions,
  type Report,
  run,
  type SearchOptions,
  tune,
} from "./run.js";
export { toSpirv, translate } from "./translate.js";
