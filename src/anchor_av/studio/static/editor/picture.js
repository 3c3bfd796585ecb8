// The picture with its boxes, and the tools beside it.

import { api } from "../api.js";
import { h } from "../dom.js";
import { Stage } from "../media/stage.js";
import { boxesAt, trackId } from "../media/tracks.js";
import { complain, toast } from "../toast.js";
import { addTrack, placeBox, placedBoxes, toggleKey, visitKey } from "./box_actions.js";
import { iconButton } from "./controls.js";

/** @import { Placed, Xyxy } from "../media/tracks.js" */
/** @import { Desk } from "./desk.js" */
/** @typedef {"select" | "draw" | "redraw" | "click"} Tool */

const HINTS = {
  select: "",
  draw: "Drag to draw a box",
  redraw: "Drag to draw this box again",
  click: "Click on an object",
};

export class Picture {
  /** @type {Tool} */
  tool = "select";
  /** @type {Map<string, Placed & {step: number | null}>} */
  #shown = new Map();
  #hidden = false;
  #hint = h("div", { class: "hint", role: "status" });

  /**
   * @param {Desk} desk
   * @param {boolean} canPropose
   */
  constructor(desk, canPropose) {
    this.desk = desk;
    this.stage = new Stage(desk.player, {
      onDraw: (xyxy) => this.#drawn(xyxy),
      onChange: (id, xyxy) => {
        this.#select(id);
        placeBox(desk, xyxy, this.#shown.get(id));
      },
      onSelect: (id) => this.#select(id),
      onClick: (point) => this.#propose(point),
    });
    this.buttons = {
      select: iconButton("pointer", "Choose and move", () => this.use("select"), "Esc"),
      draw: iconButton("box", "Draw a box", () => this.use("draw"), "N"),
      click: iconButton("wand", "Propose a box from a click", () => this.use("click"), "C"),
      previous: iconButton("earlier", "Previous key frame", () => visitKey(desk, -1), ","),
      key: iconButton("diamond", "Key frame here", () => toggleKey(desk), "K"),
      next: iconButton("later", "Next key frame", () => visitKey(desk, 1), "."),
      eye: iconButton("eye", "Show boxes", () => this.toggleBoxes(), "H"),
    };
    const { select, draw, click, previous, key, next, eye } = this.buttons;
    const tools = [select, draw, canPropose && click, h("hr"), previous, key, next, h("hr"), eye];
    this.rail = h("div", { class: "rail", role: "group", "aria-label": "Box tools" }, tools);
    this.element = h("div", { class: "picture" }, this.rail, desk.player.element, this.#hint);
    desk.player.addEventListener("time", () => this.#show());
    desk.watch(() => this.#show());
  }

  /** @param {Tool} tool */
  use(tool) {
    if (!this.desk.player.info?.size) return;
    this.tool = tool === "redraw" && !this.desk.track ? "draw" : tool;
    this.#hidden = false;
    this.#hint.textContent = HINTS[this.tool];
    this.stage.setTool(tool === "redraw" ? "draw" : tool);
    this.#show();
  }

  toggleBoxes() {
    this.#hidden = !this.#hidden;
    this.#show();
  }

  #show() {
    const { desk } = this;
    const { seconds, until, info } = desk.player;
    const [{ step }, chosen, cue] = [desk.place, desk.track?.id, desk.step?.cue];
    const loose = step === null ? [] : boxesAt(desk.item.boxes, [], seconds, until);
    const placed = [
      ...loose.map((box) => ({ ...box, ghost: false, step: null })),
      ...placedBoxes(desk).map((box) => ({ ...box, step })),
    ];
    this.#shown.clear();
    const shapes = placed.map((box) => {
      let id = `${box.step}${trackId(box)}`;
      while (this.#shown.has(id)) id += "+";
      this.#shown.set(id, box);
      const selected = box.step === step && trackId(box) === chosen;
      return {
        id,
        xyxy: box.xyxy,
        label: box.ghost ? `${box.label} (not in effect here)`.trim() : box.label,
        tone: box.step === null || box.ghost ? "other" : cue,
        dashed: box.index === null,
        selected,
        editable: true,
      };
    });
    this.stage.show(this.#hidden ? [] : shapes);
    this.rail.hidden = Boolean(info && !info.size);
    this.#showButtons(shapes.some(({ selected, dashed }) => selected && !dashed));
  }

  /** @param {boolean} onKey */
  #showButtons(onKey) {
    const { select, draw, click, previous, key, next, eye } = this.buttons;
    const still = this.desk.kind === "image";
    select.ariaPressed = String(this.tool === "select");
    draw.ariaPressed = String(this.tool.endsWith("draw"));
    click.ariaPressed = String(this.tool === "click");
    key.ariaPressed = String(onKey);
    eye.ariaPressed = String(!this.#hidden);
    key.disabled = still || !this.desk.track;
    previous.disabled = next.disabled = still || !this.desk.boxes.length;
  }

  /** @param {string | null} id */
  #select(id) {
    const box = this.#shown.get(id ?? "");
    this.desk.choose(box ? { step: box.step, track: trackId(box) } : { track: null });
  }

  /** @param {Xyxy} xyxy */
  #drawn(xyxy) {
    const again = this.tool === "redraw";
    this.use("select");
    if (again) placeBox(this.desk, xyxy);
    else addTrack(this.desk, xyxy, this.desk.seconds);
  }

  /** @param {[number, number]} point */
  async #propose(point) {
    const { desk } = this;
    const { seconds, signal, boxes } = desk;
    const body = { key: desk.player.key, seconds, point };
    this.use("select");
    this.#hint.textContent = "Finding the object…";
    try {
      const { xyxy } = await api("media/propose", { body, signal });
      if (!xyxy) toast("No object was found there. Draw the box instead.", { tone: "warn" });
      else if (desk.boxes === boxes) addTrack(desk, xyxy, seconds);
      else toast("The step changed before the box was found. Click again.", { tone: "warn" });
    } catch (error) {
      complain(error);
    }
    this.#hint.textContent = HINTS[this.tool];
  }
}
