// What the parts of the editor share: the draft, the player and what is chosen.

import { same } from "../draft/fields.js";
import { tracksOf } from "./item.js";

/** @import { Draft } from "../draft/draft.js" */
/** @import { Player } from "../media/player.js" */
/** @import { Box } from "../media/tracks.js" */
/** @import { Item, Step } from "./item.js" */
/**
 * @typedef {object} Place
 * @property {number | null} step Null for the item's own boxes.
 * @property {number} span
 * @property {string | null} track
 */

/** Fires "change" when the item or the place changes. */
export class Desk extends EventTarget {
  /** @type {Place} */
  #place = { step: null, span: 0, track: null };
  /** @type {HTMLElement | null} The panel that `focus` looks in. */
  form = null;
  /** @type {Promise<unknown> | null} The seek that is under way. */
  #arrival = null;
  /** @type {Promise<unknown> | null} */
  #waiting = null;

  /**
   * @param {Draft} draft
   * @param {Player} player
   * @param {AbortSignal} signal Ends with the view.
   */
  constructor(draft, player, signal) {
    super();
    this.draft = draft;
    this.player = player;
    this.signal = signal;
    draft.addEventListener("change", () => this.choose({}), { signal });
    draft.addEventListener("merge", (event) => this.#follow(event), { signal });
  }

  /**
   * Keep to the chosen step when a colleague's change shifts it, or typing would land in another.
   * @param {Event} merge
   */
  #follow(merge) {
    const { step } = this.#place;
    const { reference } = this.item;
    const chosen = /** @type {CustomEvent<Item>} */ (merge).detail.reference[step ?? -1];
    if (step === null || same(reference[step], chosen)) return;
    const found = reference.findIndex((each) => same(each, chosen));
    if (found >= 0) this.#place.step = found;
  }

  get item() {
    return /** @type {Item} */ (this.draft.document);
  }

  /** What is chosen, kept within what exists. */
  get place() {
    const { reference } = this.item;
    const { step: wanted, span, track } = this.#place;
    const step =
      wanted === null || !reference.length ? null : Math.min(wanted, reference.length - 1);
    const spans = step === null ? [] : reference[step].spans;
    return { step, span: Math.max(0, Math.min(span, spans.length - 1)), track };
  }

  get step() {
    const { step } = this.place;
    return step === null ? null : this.item.reference[step];
  }

  /** The boxes of the chosen step, or else the item's own. */
  get boxes() {
    return (this.step ?? this.item).boxes;
  }

  get track() {
    return tracksOf(this.boxes).get(this.#place.track ?? "") ?? null;
  }

  /** The time of the frame on screen. A segment's first frame is timed from the segment's start. */
  get seconds() {
    const { seconds, until } = this.player;
    const start = this.item.segment?.[0] ?? 0;
    return seconds < start && start < until ? start : seconds;
  }

  /** "video", "audio" or "image", once known. */
  get kind() {
    return this.player.info?.kind;
  }

  /**
   * Call `show` now and after every change.
   * @param {() => void} show
   */
  watch(show) {
    this.addEventListener("change", show);
    show();
  }

  /** @param {Partial<Place>} place */
  choose(place) {
    const another = place.step !== undefined && place.step !== this.#place.step;
    this.#place = { ...this.#place, ...(another && { span: 0, track: null }), ...place };
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number} seconds */
  seek(seconds) {
    this.player.pause();
    this.move(this.player.seek(seconds));
  }

  /** @param {Promise<unknown>} arrival */
  move(arrival) {
    this.#arrival = arrival;
    arrival.then(() => {
      if (this.#arrival === arrival) this.#arrival = null;
    });
  }

  /**
   * Run keys in the order that they were pressed. Fingers are quicker than a seek, so a key that
   * acts on the frame waits for it, and later keys wait in turn.
   * @param {() => unknown} run
   * @param {boolean} onFrame
   */
  inOrder(run, onFrame) {
    if (!this.#waiting && !(onFrame && this.#arrival)) return void run();
    const turn = Promise.resolve(this.#waiting)
      .then(() => onFrame && this.#arrival)
      .then(() => void (this.signal.aborted || run()))
      .finally(() => {
        if (this.#waiting === turn) this.#waiting = null;
      });
    this.#waiting = turn;
  }

  /**
   * Put the caret in a field of the form.
   * @param {string} selector
   */
  focus(selector) {
    this.dispatchEvent(new Event("reveal"));
    const field = this.form?.querySelector(selector);
    if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return;
    field.focus();
    if (field instanceof HTMLInputElement) field.select();
    else field.setSelectionRange(field.value.length, field.value.length);
  }

  /**
   * @param {Partial<Item>} fields
   * @param {unknown} [run] Joins a run of typing or nudging into one step to undo.
   */
  edit(fields, run) {
    this.draft.edit(fields, { run, place: this.place });
  }

  /**
   * Change the chosen step, which makes it a person's work.
   * @param {Partial<Step>} fields
   * @param {unknown} [run]
   */
  editStep(fields, run) {
    const { step } = this.place;
    if (step === null) return;
    const { reference } = this.item;
    const fixed = { ...reference[step], ...fields, labelled_by: "human" };
    this.edit({ reference: reference.with(step, fixed) }, run);
  }

  /**
   * @param {Box[]} boxes
   * @param {unknown} [run]
   */
  editBoxes(boxes, run) {
    if (this.step) this.editStep({ boxes }, run);
    else this.edit({ boxes }, run);
  }

  /** @param {"undo" | "redo"} way */
  travel(way) {
    const place = this.draft.travel(way);
    if (place) this.choose(place);
  }
}
