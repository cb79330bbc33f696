// One experiment, and what the optimizer makes of it. The page has one session, and so has each embed.

import { batch, computed, effect, type ReadonlySignal, signal, untracked } from "@preact/signals";
import type { Baseline, DataFiles, Experiment, Language, Options, Output, Problem, View } from "kerf-opt";
import { compiler } from "../engine/engine.ts";
import type { FullExperiment, Inspection, Question } from "../engine/inspect.ts";
import { Cancelled, problemOf } from "../engine/remote.ts";
import { loadCatalog } from "./catalog.ts";

/** After this long, the page shows that it is working, and a new edit ends the work rather than wait for it. */
const SLOW_MS = 600;

export function languageOf(path: string): Language {
  return /\.kir$/i.test(path) ? "ir" : "wgsl";
}

/** A line of the source that the user is looking at, and where they chose it. */
export interface Focus {
  line: number;
  from: "source" | "output" | "link";
}

type ViewPart = "listing" | "diff" | "graphs" | "remarks";

export class Session {
  readonly name = signal("");
  readonly source = signal("");
  readonly recipe = signal<Options>({});
  readonly pinned = signal<Options | undefined>(undefined);
  readonly step = signal<number | undefined>(undefined);
  readonly view = signal<View>("output");
  readonly output = signal<Output>("wgsl");
  readonly baseline = signal<Baseline>("previous");
  readonly graphOf = signal<string | undefined>(undefined);
  /** The loaded data files that are small enough to hold uniform values, for `specialize`. */
  readonly parameterFiles = signal<DataFiles>({});
  readonly focus = signal<Focus | undefined>(undefined);

  /** Counts the experiments that have been opened. */
  readonly opened = signal(0);
  /** The last good answer, which stays while the text is broken. */
  readonly inspection = signal<Inspection | undefined>(undefined);
  readonly problem = signal<Problem | undefined>(undefined);
  readonly slow = signal(false);

  readonly language = computed<Language>(() => this.recipe.value.from ?? "wgsl");
  readonly experiment = computed<FullExperiment>(() => ({
    name: this.name.value || (this.language.value === "ir" ? "kernel.kir" : "kernel.wgsl"),
    source: this.source.value,
    recipe: this.recipe.value,
    pinned: this.pinned.value,
    step: this.step.value,
    view: this.view.value,
    output: this.output.value,
    baseline: this.baseline.value,
  }));

  readonly #parts = {
    listing: computed(() => this.inspection.value?.listing),
    diff: computed(() => this.inspection.value?.diff),
    graphs: computed(() => this.inspection.value?.graphs),
    remarks: computed(() => this.inspection.value?.remarks),
  };
  readonly #question = computed<Question>(() => ({
    ...this.experiment.value,
    graphOf: this.graphOf.value,
    parameterFiles: this.parameterFiles.value,
  }));
  #newest: Question | undefined;
  #next: Question | undefined;
  #asking = false;
  #stopped = false;

  constructor() {
    effect(() => this.#follow());
  }

  /** Takes an edit. The worker starts on it before `draw` shows it, and all else that follows the source comes after. */
  edit(source: string, draw: () => void): void {
    batch(() => {
      this.source.value = source;
      untracked(() => this.#follow());
      draw();
    });
  }

  open({ name = "", source = "", recipe, pinned, step, view, output, baseline }: Experiment): void {
    const from = recipe?.from ?? languageOf(name);
    batch(() => {
      this.name.value = name;
      // As the editor holds it, so that places in messages are places in the editor.
      this.source.value = source.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
      this.recipe.value = { passes: "O2", ...recipe, from };
      this.pinned.value = pinned;
      this.step.value = step;
      this.view.value = view ?? "output";
      this.output.value = output ?? from;
      this.baseline.value = baseline ?? "previous";
      this.graphOf.value = this.focus.value = this.inspection.value = this.problem.value = undefined;
      this.#newest = undefined;
      this.opened.value++;
    });
  }

  /** What one view last showed. It stays while another view is selected, and so while the text is broken. */
  latest<Part extends ViewPart>(part: Part): ReadonlySignal<Inspection[Part]> {
    return this.#parts[part] as ReadonlySignal<Inspection[Part]>;
  }

  changeRecipe(change: Options): void {
    batch(() => {
      this.recipe.value = { ...this.recipe.value, ...change };
      this.step.value = undefined;
    });
  }

  /** Gives up on the work in hand. */
  stop(): void {
    this.#stopped = true;
    compiler.end();
  }

  #follow(): void {
    if (!this.opened.value || this.#newest === this.#question.value) return;
    this.#next = this.#newest = this.#question.value;
    if (this.slow.peek()) compiler.end();
    void this.#ask();
  }

  /** Asks one question at a time, and always the newest. */
  async #ask(): Promise<void> {
    if (this.#asking) return;
    this.#asking = true;
    while (this.#next) {
      const [question, opened] = [this.#next, this.opened.peek()];
      this.#next = undefined;
      this.#stopped = false;
      loadCatalog();
      const timer = setTimeout(() => this.#noteSlowness(), SLOW_MS);
      try {
        const inspection = await compiler.call("inspect", question);
        if (inspection === "other language") {
          if (!this.#next) this.changeRecipe({ from: question.recipe.from === "ir" ? "wgsl" : "ir" });
        } else if (opened === this.opened.peek()) {
          this.#show({ ...this.inspection.peek(), ...inspection }, undefined);
        }
      } catch (error) {
        if (error instanceof Cancelled && !this.#stopped) this.#next ??= question;
        else if (!this.#next) this.#show(this.inspection.peek(), this.#stopped ? STOPPED : problemOf(error));
      }
      clearTimeout(timer);
      this.slow.value = false;
    }
    this.#asking = false;
  }

  #noteSlowness(): void {
    this.slow.value = true;
    if (this.#next && this.inspection.peek()) compiler.end();
  }

  #show(inspection: Inspection | undefined, problem: Problem | undefined): void {
    batch(() => {
      this.inspection.value = inspection;
      this.problem.value = problem;
    });
  }
}

const STOPPED: Problem = {
  kind: "input",
  message: "optimizing was cancelled",
  notes: ["edit the source or the pass list to start again"],
  places: [],
  rendered: "",
};
