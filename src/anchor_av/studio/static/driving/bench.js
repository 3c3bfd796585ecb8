// The frame being edited, which of its elements is chosen, and every change that can be made to them.

import { api } from "../api.js";
import { uniqueName } from "../draft/fields.js";
import { toast } from "../toast.js";
import { ATTRIBUTES } from "./sheet.js";

/** @import { Draft } from "../draft/draft.js" */
/** @import { Pick, Sheet, Text, Words, Xywh } from "./sheet.js" */

const BLANK = {
  location: "",
  intention: "",
  state: "",
  content: "",
  description: "",
  implication: "",
};

/** Fires "change" when the frame or the choice changes, and "reveal" to bring the form into view. */
export class Bench extends EventTarget {
  /** @type {string | null} */
  #chosen = null;

  /**
   * @param {Draft} draft
   * @param {Words} words
   * @param {AbortSignal} signal Ends with the view.
   */
  constructor(draft, words, signal) {
    super();
    this.draft = draft;
    this.words = words;
    this.signal = signal;
    draft.addEventListener("change", () => this.choose(this.#chosen), { signal });
  }

  get sheet() {
    return /** @type {Sheet} */ (this.draft.document);
  }

  /** The chosen element's place in the list, or -1. */
  get index() {
    return this.sheet.elements.findIndex(({ key }) => key === this.#chosen);
  }

  /** @returns {Pick | undefined} */
  get pick() {
    return this.sheet.elements[this.index];
  }

  get isFull() {
    return this.sheet.elements.length >= this.words.most;
  }

  /** @param {string | null} key */
  find(key) {
    return this.sheet.elements.find((pick) => pick.key === key);
  }

  /**
   * Call `show` now and after every change.
   * @param {() => void} show
   */
  watch(show) {
    this.addEventListener("change", show);
    show();
  }

  /** @param {string | null} [key] */
  choose(key = null) {
    this.#chosen = key;
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number} index */
  chooseAt(index) {
    const pick = this.sheet.elements[index];
    if (pick) this.choose(pick.key);
  }

  /**
   * @param {Partial<Sheet>} fields
   * @param {unknown} [run] Joins a run of typing or nudging into one step to undo.
   */
  edit(fields, run) {
    this.draft.edit(fields, { run, place: this.#chosen });
  }

  /** @param {"undo" | "redo"} way */
  travel(way) {
    const key = this.draft.travel(way);
    if (typeof key === "string") this.choose(key);
  }

  /**
   * @param {string} key
   * @param {Partial<Pick>} fields
   * @param {unknown} [run]
   */
  change(key, fields, run) {
    const changed = (/** @type {Pick} */ pick) =>
      pick.key === key ? { ...pick, ...fields } : pick;
    this.edit({ elements: this.sheet.elements.map(changed) }, run);
  }

  /**
   * Add an element at the lowest rank, and return its key.
   * @param {Xywh} box
   */
  add(box) {
    if (this.isFull) return void this.#sayFull();
    const pick = { key: uniqueName(), category: "", type: "", box, mask: null, ...BLANK };
    this.#chosen = pick.key;
    this.edit({ elements: [...this.sheet.elements, pick] });
    this.dispatchEvent(new Event("reveal"));
    return pick.key;
  }

  /** The flags about it go with it. */
  remove() {
    const key = this.pick?.key;
    if (key === undefined) return;
    const { index, sheet } = this;
    const elements = sheet.elements.toSpliced(index, 1);
    const flags = sheet.flags.map((f) => (f.element === key ? { ...f, settled: true } : f));
    this.edit({ elements, flags });
    this.chooseAt(Math.min(index, elements.length - 1));
  }

  /** @param {number} by Ranks down the list. */
  move(by) {
    const { index, pick, sheet } = this;
    if (!pick || !sheet.elements[index + by]) return;
    this.edit({ elements: sheet.elements.toSpliced(index, 1).toSpliced(index + by, 0, pick) });
  }

  /**
   * The attributes of a type. One outside the vocabulary counts as Other.
   * @param {string} type
   * @returns {Text[]}
   */
  attributesOf(type) {
    const { attributes } = this.words;
    if (!type) return [];
    const known = Object.hasOwn(attributes, type) ? type : "Other";
    const vague = known === "Other" || known === "Object";
    return vague ? [...attributes[known], "description"] : attributes[known];
  }

  /**
   * Attributes that the new type does not have are cleared.
   * @param {string} category
   * @param {string} type
   */
  setType(category, type) {
    const kept = [...this.attributesOf(type), "description"];
    const cleared = ATTRIBUTES.filter((name) => !kept.includes(name)).map((name) => [name, ""]);
    if (this.pick) this.change(this.pick.key, { category, type, ...Object.fromEntries(cleared) });
  }

  /**
   * @param {number} index
   * @param {boolean} settled
   */
  settle(index, settled) {
    const { flags } = this.sheet;
    if (!flags[index]) return;
    this.edit({ flags: flags.with(index, { ...flags[index], settled }) });
    if (settled) this.chooseFlagged();
  }

  /** Choose the element that the first open flag is about, if it is about one. */
  chooseFlagged() {
    const key = this.sheet.flags.find(({ settled }) => !settled)?.element ?? null;
    if (this.find(key)) this.choose(key);
  }

  /**
   * Take another frame's elements in place of these, and its context and events where none are set.
   * Masks and implications belong to that moment, and stay behind. Returns the new elements.
   * @param {string} id
   */
  async copyFrom(id) {
    const query = { ...this.draft.target, id };
    /** @type {Sheet} */
    const other = await api("driving/glance", { query, signal: this.signal });
    if (!other.elements.length && !other.events.length && !Object.keys(other.context).length) {
      toast("The previous frame has nothing to copy.", { tone: "warn" });
      return [];
    }
    const { context, events, flags } = this.sheet;
    const elements = other.elements.map((pick) => {
      return { ...pick, key: uniqueName(), mask: null, implication: "", extra: "" };
    });
    this.edit({
      elements,
      context: { ...other.context, ...context },
      events: events.length ? events : other.events,
      // A copy answers no tool's doubt, so its flag stays open.
      flags: flags.map((flag) => ({ ...flag, element: null })),
    });
    this.chooseAt(0);
    toast("Copied from the previous frame. Check that each box still fits.");
    return elements;
  }

  #sayFull() {
    toast(`A frame has at most ${this.words.most} elements. Delete one first.`, { tone: "warn" });
  }
}
