// Masks that the local model proposes for clicks and boxes, while the person carries on.

import { api } from "../api.js";
import { toast } from "../toast.js";
import { isClick } from "./sheet.js";

/** @import { Bench } from "./bench.js" */

// A box is often put right in several pulls.
const SETTLING_MS = 600;

export class Proposals {
  /** @type {Map<string, AbortController>} By the element's key. */
  #asked = new Map();

  /**
   * @param {Bench} bench
   * @param {boolean} possible
   */
  constructor(bench, possible) {
    this.bench = bench;
    this.possible = possible;
    bench.signal.addEventListener("abort", () => this.stop());
  }

  get wanted() {
    return this.possible && localStorage.getItem("masks") !== "off";
  }

  toggle() {
    localStorage.setItem("masks", this.wanted ? "off" : "on");
    this.stop();
  }

  /** @param {string} key */
  awaits(key) {
    return this.#asked.has(key);
  }

  get busy() {
    return this.#asked.size > 0;
  }

  /** Drop what is under way. */
  stop() {
    for (const request of this.#asked.values()) request.abort();
    this.#asked.clear();
    this.#tell();
  }

  /** @param {string} key */
  async ask(key) {
    const pick = this.bench.find(key);
    if (!pick || !this.wanted || this.bench.draft.isDone) return;
    this.#asked.get(key)?.abort();
    const request = new AbortController();
    this.#asked.set(key, request);
    this.#tell();
    const { signal } = request;
    try {
      if (!isClick(pick)) await new Promise((resolve) => setTimeout(resolve, SETTLING_MS));
      const query = { id: this.bench.draft.entry.id };
      const body = { key, box: pick.box };
      const { mask, doubt } = await api("driving/outline", { query, body, signal });
      if (String(this.bench.find(key)?.box) !== String(pick.box)) return;
      if (mask) this.bench.change(key, { box: mask.box, mask });
      else toast(`Your mark is kept without a mask. ${doubt}`, { tone: "warn" });
    } catch (error) {
      const why = error instanceof Error ? error.message : String(error);
      if (!signal.aborted) toast(`Your mark is kept without a mask. ${why}`, { tone: "warn" });
    } finally {
      if (this.#asked.get(key) === request) this.#asked.delete(key);
      this.#tell();
    }
  }

  #tell() {
    this.bench.dispatchEvent(new Event("change"));
  }
}
