// The timeline's row of spoken lines: the item's own, or else the transcriber's, on request.

import { api } from "../api.js";
import { h } from "../dom.js";
import { toast } from "../toast.js";

/** @typedef {{start: number, end: number, text: string}} Line */

export class Transcript {
  button = h("button", { type: "button", hidden: true, onclick: () => this.#toggle() });
  /** The lines that came with the item. @type {Line[]} */
  own = [];
  /** What the transcriber has heard, and the parts that it has not been given yet.
   * @type {{lines: Line[], missing: import("./tracks.js").Span[]}} */
  #made = { lines: [], missing: [] };
  #recalled = false;
  #wanted = false;
  #busy = false;
  #player;
  #view;
  #repaint;

  /**
   * @param {import("./player.js").Player} player
   * @param {import("./viewport.js").Viewport} view
   * @param {() => void} repaint
   */
  constructor(player, view, repaint) {
    this.#player = player;
    this.#view = view;
    this.#repaint = repaint;
  }

  get lines() {
    return this.own.length ? this.own : this.#made.lines;
  }

  /** Fetch what was transcribed before. */
  async recall() {
    const { key, signal } = this.#player;
    const made = await api("media/transcript", { query: { key }, signal }).catch(() => null);
    if (made) [this.#made, this.#recalled] = [made, true];
    this.#repaint();
  }

  /** @param {number} seconds */
  at(seconds) {
    return this.lines.find((line) => line.start <= seconds && seconds <= line.end);
  }

  /** @param {import("./strips.js").Sheet} sheet */
  paint({ pen, view, height, colour }) {
    this.#dressButton();
    const shown = this.lines.filter((line) => line.end >= view.start && line.start <= view.end);
    if (this.#recalled && !this.lines.length && !this.#next().length) {
      pen.fillStyle = colour("faint");
      pen.fillText("No speech was heard.", 6, height / 2 + 0.5);
    }
    const [paper, ink] = [colour("raised"), colour("ink")];
    for (const { start, end, text } of shown) {
      const left = Math.max(-4, view.xOf(start));
      const width = Math.max(1, Math.min(view.width + 4, view.xOf(end)) - left - 1);
      pen.fillStyle = width < 20 ? colour("edge") : paper;
      pen.beginPath();
      pen.roundRect(left, 2, width, height - 4, 3);
      pen.fill();
      pen.fillStyle = ink;
      if (width >= 20) pen.fillText(shortened(pen, text, width - 10), left + 5, height / 2 + 0.5);
    }
  }

  /** The parts in view that have not been transcribed, from the playhead onwards first. */
  #next() {
    const { start, end } = this.#view;
    const behind = (/** @type {number[]} */ part) => Number(part[1] <= this.#player.position);
    const parts = this.#made.missing.filter((part) => part[0] < end && part[1] > start);
    return parts.sort((a, b) => behind(a) - behind(b));
  }

  #dressButton() {
    this.button.hidden = this.own.length > 0 || !(this.#busy || this.#next().length);
    const working = this.#wanted ? "Listening…" : "Stopping…";
    this.button.textContent = this.#busy ? working : "Transcribe";
    this.button.title = this.#busy ? "Stop after this part" : "Transcribe the part in view";
  }

  async #toggle() {
    this.#wanted = !this.#wanted;
    this.#repaint();
    if (this.#busy) return;
    this.#busy = true;
    const { key, signal } = this.#player;
    try {
      while (this.#wanted && this.#next().length) {
        const [start, end] = this.#next()[0];
        const body = { key, seconds: (start + end) / 2 };
        this.#made = await api("media/transcript", { body, signal });
        this.#repaint();
      }
    } catch (error) {
      if (!signal.aborted) toast(/** @type {Error} */ (error).message, { tone: "bad" });
    }
    this.#busy = this.#wanted = false;
    this.#repaint();
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} width
 */
function shortened(pen, text, width) {
  const share = width / pen.measureText(text).width;
  if (share >= 1) return text;
  const letters = [...text];
  let count = Math.floor(letters.length * share);
  const cut = () => `${letters.slice(0, count).join("")}…`;
  while (count > 0 && pen.measureText(cut()).width > width) count -= 1;
  return cut();
}
