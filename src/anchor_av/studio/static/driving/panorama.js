// The panorama, with masks, boxes and the path on the road. It speaks in pixels of the picture.

import { address } from "../api.js";
import { fill, h, svg } from "../dom.js";
import { magnify } from "../media/magnifier.js";
import { clamp } from "../media/measures.js";
import { Stage } from "../media/stage.js";
import { useStyles } from "../styles.js";
import { maskPaths } from "./masks.js";
import { isClick, maskOf } from "./sheet.js";

/** @import { Shape } from "../media/stage.js" */
/** @import { Xyxy } from "../media/tracks.js" */
/** @import { Pick, Xywh } from "./sheet.js" */
/** @typedef {Omit<Shape, "xyxy"> & {pick: Pick}} Shown */

useStyles(import.meta.resolve("../media/player.css"));
useStyles(import.meta.resolve("../media/stage.css"));
useStyles(import.meta.resolve("./panorama.css"));

// How much of the view an element fills when it is looked at closely, and the most that this magnifies.
const CLOSE_SHARE = 0.5;
const CLOSEST = 6;

export class Panorama {
  #masks = svg("g", { class: "masks" });
  #road = svg("polyline", { class: "road" });
  /** @type {Map<string, SVGGElement>} By id and runs, so that typing decodes nothing. */
  #paths = new Map();
  #look;

  /**
   * @param {string} id
   * @param {[number, number]} size
   * @param {import("../media/stage.js").Reports} [reports]
   */
  constructor(id, size, reports) {
    this.size = size;
    const note = h("div", { class: "player-note" }, "Opening…");
    const image = h("img", {
      alt: "The panorama",
      src: address("driving/picture", { id }),
      onload: () => {
        this.element.ariaBusy = "false";
        fill(note);
      },
      onerror: () => {
        note.classList.add("bad");
        fill(note, "The panorama cannot be read. `anchor drive check` says why.");
      },
    });
    const view = { viewBox: `0 0 ${size.join(" ")}`, preserveAspectRatio: "none" };
    const layer = svg("svg", { ...view, "aria-hidden": true }, this.#road, this.#masks);
    const style = { "--shape": size[0] / size[1] };
    this.picture = h("div", { class: "player-picture", style }, image, layer);
    this.element = h("div", { class: "player panorama", "aria-busy": true }, this.picture, note);
    this.stage = new Stage(this, reports);
    this.#look = magnify(this.element, this.picture);
  }

  /** @param {Shown[]} shown */
  show(shown) {
    this.stage.show(shown.map((shape) => ({ ...shape, xyxy: this.#shares(shape.pick) })));
    const before = this.#paths;
    this.#paths = new Map();
    for (const { id, pick, tone, selected } of shown) {
      const runs = maskOf(pick);
      if (!runs) continue;
      const path = before.get(id + runs) ?? this.#path(runs);
      path.style.setProperty("--tone", `var(--${tone})`);
      path.classList.toggle("selected", Boolean(selected));
      this.#paths.set(id + runs, path);
    }
    fill(this.#masks, [...this.#paths.values()]);
  }

  /** @param {number[][]} points */
  showRoad(points) {
    this.#road.setAttribute("points", points.join(" "));
  }

  /** Magnify about an element, or else the middle; or if magnified, show the whole picture.
   * @param {Pick} [pick] */
  toggleZoom(pick) {
    const [left, top, right, bottom] = pick ? this.#shares(pick) : [0.4, 0.6, 0.6, 0.6];
    const close = clamp(CLOSE_SHARE / Math.max(right - left, bottom - top), 2, CLOSEST);
    const magnified = Number(this.picture.style.getPropertyValue("--zoom")) > 1;
    this.#look(magnified ? 1 : close, [(left + right) / 2, (top + bottom) / 2]);
  }

  /**
   * The pixel under the pointer, as a box of no size. Null beside the picture.
   * @param {PointerEvent} event
   * @returns {Xywh | null}
   */
  clickOf({ clientX, clientY }) {
    const { left, top, width, height } = this.picture.getBoundingClientRect();
    const [x, y] = [(clientX - left) / width, (clientY - top) / height];
    return Math.min(x, y) < 0 || Math.max(x, y) >= 1 ? null : this.boxOf([x, y, x, y]);
  }

  /**
   * A box runs along the edges of whole pixels. A point is the pixel that it lies in.
   * @param {Xyxy} xyxy
   * @returns {Xywh}
   */
  boxOf(xyxy) {
    const pixels = xyxy.map((share, side) => share * this.size[side % 2]);
    if (xyxy[0] === xyxy[2] && xyxy[1] === xyxy[3]) {
      const [x, y] = this.size.map((side, axis) => Math.min(Math.floor(pixels[axis]), side - 1));
      return [x, y, 0, 0];
    }
    const [left, top, right, bottom] = pixels.map(Math.round);
    return [left, top, Math.max(1, right - left), Math.max(1, bottom - top)];
  }

  /** @param {Pick} pick */
  #shares(pick) {
    const [x, y, width, height] = pick.box;
    const middle = isClick(pick) ? 0.5 : 0;
    const edges = [x, y, x + width, y + height];
    return /** @type {Xyxy} */ (edges.map((edge, side) => (edge + middle) / this.size[side % 2]));
  }

  /** @param {string} runs */
  #path(runs) {
    const group = svg("g");
    maskPaths(runs, this.size[1]).then(
      (paths) =>
        fill(
          group,
          Object.entries(paths).map(([name, d]) => svg("path", { class: name, d })),
        ),
      // The server reports a damaged mask as a problem of its element.
      () => {},
    );
    return group;
  }
}
