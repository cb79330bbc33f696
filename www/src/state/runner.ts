// Runs a session's kernel. Nothing here starts unless the user asks.

import { batch, computed, effect, signal, untracked } from "@preact/signals";
import type { DataFile, Problem, Progress } from "kerf-opt";
import { newEngine } from "../engine/engine.ts";
import { Cancelled, problemOf } from "../engine/remote.ts";
import type { Job, Outcome, Show } from "../engine/running.ts";
import { isParameterFile, readDataFile } from "./data-files.ts";
import type { Session } from "./session.ts";
import { Tuning } from "./tuning.ts";

/** WebAssembly has 4 GiB in all, and a check holds several copies of the buffers. */
const LIFTED_LIMITS = { maxSeconds: 3600, maxBytes: 768 << 20 };
const DATA_FILE = /\.(npy|npz|csv|tsv|bin|raw|png|jpe?g|webp|gif|bmp|avif)$/i;

export const NO_KERNEL = "this module has no compute entry point, so there is nothing to run";

function refusal(message: string): Problem {
  return { ...problemOf(message), kind: "input" };
}

export class Runner {
  readonly engine = newEngine();
  /** A second worker, so that the interpreter's long work does not hold up a look at the buffers. */
  readonly #checker = newEngine();

  readonly files = signal(new Map<string, { name: string; data: DataFile }>());
  readonly progress = signal<Progress | undefined>(undefined);
  readonly failure = signal<Problem | undefined>(undefined);
  readonly outcome = signal<Outcome | undefined>(undefined);
  /** The check in which the interpreter ran every workgroup: the run itself, or a longer one that the user asks for. */
  readonly interpreted = signal<Outcome | Problem | "running" | undefined>(undefined);
  /** Whether the source or the pipeline has changed since the last run. */
  readonly stale = signal(false);
  /** How many launches Play has made. */
  readonly frame = signal(0);
  readonly playing = signal(false);
  /** The binding on show, which takes a dropped file. */
  readonly selected = signal<string | undefined>(undefined);
  /** How the user chose to see it, which outlasts a run. */
  readonly show = signal<Show | undefined>(undefined);
  readonly tuning = new Tuning();

  readonly hasResults = computed(() => Boolean(this.outcome.value || this.tuning.state.value));
  readonly checked = computed(() => {
    const interpreted = this.interpreted.value;
    return typeof interpreted === "object" && "verdict" in interpreted ? interpreted : undefined;
  });
  readonly lineCounts = computed(() => (this.stale.value ? undefined : this.checked.value));
  /** What to mark in the editor. */
  readonly findings = computed(() => {
    const failure = this.failure.value;
    if (failure) return failure.kind === "usage" ? [] : [failure];
    return this.stale.value ? [] : ((this.checked.value ?? this.outcome.value)?.problems ?? []);
  });

  /** Whether the user has lifted the limits on time and memory for this run. */
  unlimited = false;

  /** Counts the pieces of work begun, so that an old one can tell that it has been replaced. */
  #turn = 0;
  #plays = 0;

  constructor(readonly session: Session) {
    const whenChanged = (watched: () => unknown, action: () => void): void => {
      effect(() => {
        watched();
        untracked(() => batch(action));
      });
    };
    whenChanged(
      () => [session.source.value, session.recipe.value],
      () => {
        this.cancel();
        this.failure.value = undefined;
        this.stale.value = true;
      },
    );
    whenChanged(
      () => session.source.value,
      () => this.tuning.clear(),
    );
    whenChanged(
      () => session.opened.value,
      () => {
        this.outcome.value = this.interpreted.value = this.selected.value = this.show.value = undefined;
        this.tuning.clear();
        this.#setFiles(new Map());
      },
    );
  }

  async run({ unlimited = false } = {}): Promise<void> {
    this.unlimited = unlimited;
    await this.#work(async (job, report) => {
      const outcome = await this.engine.call("check", job, report);
      const { checkedWorkgroups, totalWorkgroups } = outcome.coverage;
      batch(() => {
        this.outcome.value = outcome;
        this.interpreted.value = checkedWorkgroups === totalWorkgroups ? outcome : undefined;
        this.stale.value = false;
        this.frame.value = 0;
        this.progress.value = undefined;
      });
    });
  }

  /** Checks every workgroup on the interpreter, however long that takes. */
  async checkAllWorkgroups(): Promise<void> {
    this.interpreted.value = "running";
    try {
      this.interpreted.value = await this.#checker.call("check", { ...this.#job(LIFTED_LIMITS.maxSeconds), on: "cpu" });
    } catch (error) {
      if (!(error instanceof Cancelled)) this.interpreted.value = problemOf(error);
    }
  }

  /** Searches for the fastest schedule, makes it the pipeline, and checks it. */
  async tune(): Promise<void> {
    if (this.session.inspection.value?.summary.launch === "proposed") await this.insertHeader();
    await this.#work(async (job, report) => {
      this.outcome.value = this.interpreted.value = undefined;
      this.tuning.start();
      const found = await this.engine.call("tune", job, (event) => {
        report({ stage: event.phase === "searching" ? "Trying schedules" : "Timing the finalists", done: event.done });
        this.tuning.hear(event);
      });
      this.tuning.finish(found);
      this.#adoptBest();
    });
  }

  /** The user's Cancel, which keeps the best schedule so far. */
  stop(): void {
    const wasTuning = this.tuning.state.value?.running;
    this.cancel();
    if (wasTuning) this.#adoptBest();
    else this.failure.value = refusal("cancelled");
  }

  cancel(): void {
    this.#turn++;
    this.#plays++;
    this.playing.value = false;
    if (this.progress.value) {
      this.engine.end();
      // Its buffers went with the worker.
      this.outcome.value = undefined;
    }
    if (this.#checker.busy) this.#checker.end();
    if (this.interpreted.value === "running") this.interpreted.value = undefined;
    this.progress.value = undefined;
    this.tuning.halt();
  }

  async insertHeader(): Promise<void> {
    await this.#work(async (job) => {
      const source = await this.engine.call("sourceWithHeader", job);
      this.progress.value = undefined;
      this.session.source.value = source;
    });
  }

  async play(): Promise<void> {
    const turn = ++this.#plays;
    this.playing.value = true;
    try {
      while (turn === this.#plays && this.playing.value) {
        await Promise.all([this.engine.call("advance", undefined), new Promise(requestAnimationFrame)]);
        if (turn === this.#plays) this.frame.value++;
      }
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Fills a binding from a file, or again from the header, and runs. */
  async load(binding: string, file: File | undefined): Promise<void> {
    const files = new Map(this.files.value);
    try {
      if (file) files.set(binding, { name: file.name, data: await readDataFile(file) });
      else files.delete(binding);
    } catch (error) {
      this.failure.value = refusal(`cannot read ${file?.name}: ${problemOf(error).message}`);
      return;
    }
    this.#setFiles(files);
    await this.run();
  }

  /** Takes a dropped file if it is data rather than source. */
  offer(file: File): boolean {
    const named = this.session.inspection.value?.summary.files.find(([, path]) => path.split("/").at(-1) === file.name);
    if (!named && !DATA_FILE.test(file.name)) return false;
    const binding = named?.[0] ?? (this.outcome.value && this.selected.value);
    if (binding) void this.load(binding, file);
    else this.failure.value = refusal(`to load ${file.name}, press Run, choose a buffer, and drop the file again`);
    return true;
  }

  #setFiles(files: Map<string, { name: string; data: DataFile }>): void {
    if (files.size + this.files.value.size === 0) return;
    const parameters = [...files].filter(([, { data }]) => isParameterFile(data));
    this.files.value = files;
    this.session.parameterFiles.value = Object.fromEntries(parameters.map(([binding, { data }]) => [binding, data]));
  }

  #adoptBest(): void {
    const passes = this.tuning.state.value?.best?.passes;
    this.progress.value = undefined;
    if (passes === undefined) return;
    this.session.changeRecipe({ passes, off: [] });
    void this.run();
  }

  async #work(action: (job: Job, report: (progress: Progress) => void) => Promise<void>): Promise<void> {
    const { session } = this;
    this.cancel();
    const turn = this.#turn;
    this.failure.value =
      session.inspection.value?.summary.launch === "none" && !session.problem.value ? refusal(NO_KERNEL) : undefined;
    if (this.failure.value) return;
    const report = (progress: Progress): void => {
      if (turn === this.#turn) this.progress.value = progress;
    };
    report({ stage: "Starting", done: 0 });
    try {
      await action(this.#job(), report);
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    if (error instanceof Cancelled) return;
    batch(() => {
      this.progress.value = this.outcome.value = undefined;
      this.cancel();
      this.failure.value = problemOf(error);
    });
  }

  #job(maxSeconds?: number): Job {
    const files = Object.fromEntries([...this.files.value].map(([binding, { data }]) => [binding, data]));
    const limits = { ...(this.unlimited && LIFTED_LIMITS), ...(maxSeconds && { maxSeconds }) };
    return { source: this.session.source.value, options: { ...this.session.recipe.value, files, ...limits } };
  }
}
