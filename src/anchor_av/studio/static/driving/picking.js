// Marking elements on the panorama. No tool has to be taken up: a click or a drag on the bare
// picture adds an element, and one on a box chooses or moves it.

import { h } from "../dom.js";
import { iconButton } from "../editor/controls.js";
import { drag } from "../media/drag.js";
import { Panorama } from "./panorama.js";
import { toneOf } from "./sheet.js";

/** @import { Bench } from "./bench.js" */
/** @import { Proposals } from "./proposals.js" */
/** @import { Xywh } from "./sheet.js" */
/** @typedef {"add" | "redraw" | null} Aim What the next click or drag does, even on a box. */

const HINTS = {
  add: "Click an element, or drag its box",
  redraw: "Click it again, or drag its box",
};

export class Picking {
  /** @type {Aim} */
  aim = null;
  #hidden = false;
  #hint = h("div", { class: "hint", role: "status" });

  /**
   * @param {Bench} bench
   * @param {Proposals} proposals
   */
  constructor(bench, proposals) {
    this.bench = bench;
    this.proposals = proposals;
    const panorama = new Panorama(bench.draft.entry.id, bench.sheet.origin.size, {
      onDraw: (xyxy) => this.#mark(panorama.boxOf(xyxy)),
      onChange: (key, xyxy) => this.#reshape(key, panorama.boxOf(xyxy)),
      onSelect: (key) => bench.choose(key),
    });
    this.panorama = panorama;
    // The stage hears the press between these two, and so draws only when it should.
    panorama.element.addEventListener("pointerdown", (press) => this.#press(press), true);
    panorama.element.addEventListener("pointerdown", () => this.#show());
    this.buttons = {
      zoom: iconButton("search", "Zoom to the element", () => this.zoom(), "Z"),
      eye: iconButton("eye", "Show marks", () => this.toggleMarks(), "H"),
      masks: iconButton("wand", "Propose masks", () => proposals.toggle()),
    };
    const { zoom, eye, masks } = this.buttons;
    const tools = [proposals.possible && masks, eye, zoom];
    this.tools = h("div", { class: "tools", role: "group", "aria-label": "Picture tools" }, tools);
    this.element = h("div", { class: "picture" }, panorama.element, this.#hint);
    bench.watch(() => this.#show());
  }

  /** @param {Aim} aim */
  take(aim) {
    this.aim = aim;
    this.#hidden = false;
    this.#show();
  }

  zoom() {
    this.panorama.toggleZoom(this.bench.pick);
  }

  toggleMarks() {
    this.#hidden = !this.#hidden;
    this.#show();
  }

  /** @param {PointerEvent} press */
  #press(press) {
    const { panorama } = this;
    const target = /** @type {HTMLElement} */ (press.target);
    if (press.button !== 0 || target.closest("button")) return;
    if (target.closest(".stage-box") && !press.shiftKey && !this.aim) return;
    panorama.stage.setTool("draw");
    const click = () => {
      const box = panorama.clickOf(press);
      if (box) this.#mark(box);
    };
    if (panorama.picture.clientWidth) drag(panorama.element, press, { move: () => {}, click });
  }

  /** @param {Xywh} box */
  #mark(box) {
    const again = this.aim === "redraw" && this.bench.pick;
    this.take(null);
    if (again) return this.#reshape(again.key, box);
    const key = this.bench.add(box);
    if (key) this.proposals.ask(key);
  }

  /**
   * @param {string} key
   * @param {Xywh} box
   */
  #reshape(key, box) {
    if (String(this.bench.find(key)?.box) === String(box)) return;
    this.bench.change(key, { box, mask: null });
    this.proposals.ask(key);
  }

  #show() {
    const { bench, panorama, buttons } = this;
    if (this.aim === "redraw" && !bench.pick) this.aim = null;
    const shown = bench.sheet.elements.map((pick, index) => ({
      id: pick.key,
      pick,
      label: `${index + 1} ${pick.type}`.trim(),
      tone: toneOf(index),
      selected: index === bench.index,
      editable: true,
    }));
    panorama.show(this.#hidden ? [] : shown);
    panorama.stage.setTool(this.aim ? "draw" : "select");
    panorama.element.classList.toggle("bare", this.#hidden);
    buttons.eye.ariaPressed = String(!this.#hidden);
    buttons.masks.ariaPressed = String(this.proposals.wanted);
    this.#hint.textContent = this.aim ? HINTS[this.aim] : "";
  }
}
