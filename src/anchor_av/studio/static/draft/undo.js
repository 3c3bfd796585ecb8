// Undo and redo. A step holds only the fields that it changed, so it never undoes a colleague's work.

/** @import { Fields } from "./fields.js" */
/**
 * @typedef {object} Step
 * @property {Fields} before
 * @property {Fields} after
 * @property {unknown} place Where in the editor it was made.
 */

const MAX_STEPS = 500;
const RUN_PAUSE_MS = 2000;

export class UndoStack {
  /** @type {Step[]} */
  done = [];
  /** @type {Step[]} */
  undone = [];
  /** @type {{name: unknown, until: number} | null} */
  #run = null;

  /**
   * @param {Step} step
   * @param {unknown} [run] Steps that follow each other closely with the same `run` become one.
   */
  record(step, run) {
    const now = performance.now();
    const last = this.done.at(-1);
    if (last && run && this.#run?.name === run && now < this.#run.until) {
      last.before = { ...step.before, ...last.before };
      last.after = { ...last.after, ...step.after };
    } else this.done = [...this.done.slice(1 - MAX_STEPS), step];
    this.#run = { name: run, until: now + RUN_PAUSE_MS };
    this.undone = [];
  }

  /**
   * Take one step back or forward, if there is one.
   * @param {"undo" | "redo"} way
   */
  take(way) {
    const [from, to] = way === "undo" ? [this.done, this.undone] : [this.undone, this.done];
    const step = from.pop();
    this.#run = null;
    if (!step) return null;
    to.push(step);
    return { fields: way === "undo" ? step.before : step.after, place: step.place };
  }

  /**
   * Drop the steps that touch fields which someone else has since changed.
   * @param {string[]} names
   */
  forget(names) {
    if (!names.length) return;
    const clear = (/** @type {Step} */ step) => !names.some((name) => name in step.after);
    this.done = this.done.filter(clear);
    this.undone = this.undone.filter(clear);
    this.#run = null;
  }
}
