// What the tuner has found so far.

import { signal } from "@preact/signals";
import type { Trial, TuneEvent, TuneReport } from "kerf-opt";

export interface TuningState {
  running: boolean;
  originalMs?: number;
  trials: Trial[];
  /** Its results have been checked. */
  best?: Trial;
  verdict?: string;
  notes?: string[];
}

export class Tuning {
  readonly state = signal<TuningState | undefined>(undefined);

  start(): void {
    this.state.value = { running: true, trials: [] };
  }

  clear(): void {
    this.state.value = undefined;
  }

  hear({ originalMs, trial, best }: TuneEvent): void {
    const trials = this.state.value?.trials ?? [];
    this.state.value = { running: true, originalMs, best, trials: trial ? [...trials, trial] : trials };
  }

  finish({ originalMs, trials, winner, verdict, notes }: TuneReport): void {
    this.state.value = { running: false, originalMs, trials, best: winner, verdict, notes };
  }

  /** The search has ended early. A chart with nothing on it goes. */
  halt(): void {
    const state = this.state.value;
    if (!state?.running) return;
    this.state.value = state.trials.length
      ? { ...state, running: false, verdict: "The search was stopped early" }
      : undefined;
  }
}
