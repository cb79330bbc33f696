import type { ErrorKind, Problem } from "../wasm/engine.js";

/** Why Kerf refused a shader, a pass list or a launch. */
export class KerfError extends Error {
  override readonly name = "KerfError";
  /** Whose fault it is. For `usage`, the place is in the pass list rather than the source. */
  readonly kind: ErrorKind;
  /** From 1, if the error has a place. */
  readonly line: number | undefined;
  /** From 1, in characters. */
  readonly column: number | undefined;
  /** Every detail, as plain data that can be posted from a worker. */
  readonly problem: Problem;

  constructor(problem: Problem) {
    const [place] = problem.places;
    const where = place ? `${problem.kind === "usage" ? "pass list " : ""}${place.line}:${place.column}: ` : "";
    super([where + problem.message, ...problem.notes].join("\n"));
    this.kind = problem.kind;
    this.line = place?.line;
    this.column = place?.column;
    this.problem = problem;
  }

  /** An error that points at no text. */
  static of(kind: ErrorKind, message: string, ...notes: string[]): KerfError {
    return new KerfError({ kind, message, notes, places: [], rendered: [`error: ${message}`, ...notes].join("\n") });
  }
}
