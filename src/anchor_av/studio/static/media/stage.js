// Boxes over a picture, to draw, move and resize. It only reports: the caller owns the data.

import { h } from "../dom.js";
import { useStyles } from "../styles.js";
import { drag } from "./drag.js";
import { clamp } from "./measures.js";

/**
 * @typedef {import("./tracks.js").Xyxy} Xyxy
 * @typedef {"select" | "draw" | "click"} Tool
 * @typedef {{id: any, xyxy: Xyxy, label?: string, tone?: string, dashed?: boolean,
 *   hatched?: boolean, selected?: boolean, editable?: boolean}} Shape
 * @typedef {{onDraw?: (xyxy: Xyxy) => void, onChange?: (id: any, xyxy: Xyxy) => void,
 *   onSelect?: (id: any) => void, onClick?: (point: [number, number]) => void}} Reports
 * @typedef {{element: HTMLElement, picture: HTMLElement, pause?: () => void}} Host
 */

const HANDLES = ["n", "e", "s", "w", "nw", "ne", "se", "sw"];
// The edges that the letters of a handle stand for, in the order of a box's numbers.
const EDGES = "wnes";
const SMALLEST_PIXELS = 3;
/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Stage {
  #boxes = h("div");
  #sketch = h("div", { class: "stage-box stage-sketch" });
  #layer = h("div", { class: "stage" }, this.#boxes, h("div", { class: "stage-aim" }));
  /** @type {Shape[]} */
  #shapes = [];
  /** The box that is being dragged. @type {{id: any, xyxy: Xyxy} | null} */
  #held = null;
  /** @type {Tool} */
  #tool = "select";
  #host;
  #reports;

  /**
   * @param {Host} host Its `picture` has to be positioned, and able to hold other elements.
   * @param {Reports} [reports]
   */
  constructor(host, reports = {}) {
    useStyles(import.meta.resolve("./stage.css"));
    this.#host = host;
    this.#reports = reports;
    host.picture.append(this.#layer);
    // The margins count too: a box that reaches the edge is easiest to begin outside it.
    host.element.addEventListener("pointerdown", (event) => this.#press(event));
    host.element.addEventListener("pointermove", (event) => this.#aim(event));
    this.#layer.addEventListener("keydown", (event) => this.#key(event));
    this.setTool("select");
  }

  /** @param {Shape[]} shapes */
  show(shapes) {
    this.#shapes = shapes;
    // Elements are used again, so that focus and hover last while a video plays.
    const nodes = this.#boxes.children;
    while (nodes.length > shapes.length) nodes[shapes.length].remove();
    while (nodes.length < shapes.length) this.#boxes.append(newBox());
    for (const [place, shape] of shapes.entries()) {
      const held = this.#held?.id === shape.id ? this.#held : null;
      dress(/** @type {HTMLElement} */ (nodes[place]), { ...shape, ...held });
    }
  }

  /** @param {Tool} tool */
  setTool(tool) {
    this.#tool = tool;
    this.#host.element.dataset.tool = tool;
  }

  /** @param {PointerEvent} press */
  #press(press) {
    const target = /** @type {HTMLElement} */ (press.target);
    if (press.button !== 0 || target.closest("button") || !this.#layer.clientWidth) return;
    const shape = this.#shapeOf(target);
    if (this.#tool === "draw") this.#draw(press);
    else if (this.#tool === "click") this.#click(press);
    else {
      if (shape?.editable) this.#reshape(press, shape, target.dataset.handle);
      if (!shape?.selected) this.#reports.onSelect?.(shape ? shape.id : null);
    }
  }

  /** @param {PointerEvent} press */
  #click(press) {
    const point = this.#pointOf(press);
    if (point.some((share) => share < 0 || share > 1)) return;
    this.#host.pause?.();
    this.#reports.onClick?.(point);
  }

  /** @param {PointerEvent} press */
  #draw(press) {
    this.#host.pause?.();
    const from = this.#pointOf(press);
    const boxTo = (/** @type {PointerEvent} */ event) => tidy([...from, ...this.#pointOf(event)]);
    const cancel = () => this.#sketch.remove();
    drag(this.#host.element, press, {
      move: (event) => {
        this.#boxes.after(this.#sketch);
        position(this.#sketch, boxTo(event));
      },
      drop: (event) => {
        cancel();
        if (this.#isLargeEnough(boxTo(event))) this.#reports.onDraw?.(boxTo(event));
      },
      cancel,
    });
  }

  /**
   * @param {PointerEvent} press
   * @param {Shape} shape
   * @param {string} [handle] Without one, the box moves.
   */
  #reshape(press, { id, xyxy }, handle) {
    this.#host.pause?.();
    const [fromX, fromY] = this.#pointOf(press);
    const boxAt = (/** @type {PointerEvent} */ event) => {
      const [x, y] = this.#pointOf(event);
      return shifted(xyxy, [x - fromX, y - fromY], handle);
    };
    const hold = (/** @type {Xyxy | null} */ box) => {
      this.#held = box && { id, xyxy: box };
      this.show(this.#shapes);
    };
    drag(this.#host.element, press, {
      move: (event) => hold(boxAt(event)),
      drop: (event) => {
        hold(null);
        if (!handle || this.#isLargeEnough(boxAt(event)))
          this.#reports.onChange?.(id, boxAt(event));
      },
      cancel: () => hold(null),
    });
  }

  /** Enter chooses a box. Alt+arrows move it by a pixel, and with Shift resize it.
   * @param {KeyboardEvent} event */
  #key(event) {
    const shape = this.#shapeOf(/** @type {HTMLElement} */ (event.target));
    const arrow = event.altKey && ARROWS[event.key];
    if (shape && event.key === "Enter" && !event.ctrlKey && !event.metaKey) {
      this.#reports.onSelect?.(shape.id);
    } else if (shape?.editable && arrow) {
      const { width, height } = this.#layer.getBoundingClientRect();
      const handle = event.shiftKey ? "se" : undefined;
      const box = shifted(shape.xyxy, [arrow[0] / width, arrow[1] / height], handle);
      if (!handle || this.#isLargeEnough(box)) this.#reports.onChange?.(shape.id, box);
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /** @param {PointerEvent} event */
  #aim(event) {
    const [x, y] = this.#pointOf(event).map((share) => `${clamp(share, 0, 1) * 100}%`);
    const { style } = /** @type {HTMLElement} */ (this.#layer.lastElementChild);
    style.setProperty("--x", x);
    style.setProperty("--y", y);
  }

  /**
   * @param {HTMLElement} target
   * @returns {Shape | undefined}
   */
  #shapeOf(target) {
    return this.#shapes[[...this.#boxes.children].findIndex((node) => node.contains(target))];
  }

  /**
   * @param {PointerEvent} event
   * @returns {[number, number]}
   */
  #pointOf(event) {
    const { left, top, width, height } = this.#layer.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height];
  }

  /** @param {Xyxy} xyxy */
  #isLargeEnough([left, top, right, bottom]) {
    const { width, height } = this.#layer.getBoundingClientRect();
    return Math.min((right - left) * width, (bottom - top) * height) >= SMALLEST_PIXELS;
  }
}

function newBox() {
  const handles = HANDLES.map((handle) => h("i", { "data-handle": handle }));
  return h("div", { class: "stage-box", role: "button", tabindex: 0 }, h("span"), handles);
}

/**
 * @param {HTMLElement} node
 * @param {Shape} shape
 */
function dress(node, { xyxy, label = "", tone = "other", dashed, hatched, selected, editable }) {
  const [width, height] = [xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]];
  const point = !width && !height;
  const [high, far] = [xyxy[1] < 0.07, xyxy[0] > 0.8];
  const looks = { dashed, hatched, selected, editable, point, high, far };
  for (const [name, on] of Object.entries(looks)) node.classList.toggle(name, Boolean(on));
  position(node, xyxy);
  node.style.setProperty("--tone", `var(--${tone})`);
  // Small boxes lie on top, or one inside another could never be reached.
  node.style.zIndex = String(Math.round(1000 * (1 - width * height)));
  node.ariaLabel = `${point ? "Point" : "Box"}${label && `: ${label}`}`;
  node.ariaPressed = String(Boolean(selected));
  if (node.children[0].textContent !== label) node.children[0].textContent = label;
}

/**
 * @param {HTMLElement} node
 * @param {Xyxy} xyxy
 */
function position(node, [left, top, right, bottom]) {
  node.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${share * 100}%`).join(" ");
}

/**
 * A box with the edges of a handle moved, or else all of it, kept within the picture.
 * @param {Xyxy} xyxy
 * @param {[number, number]} by
 * @param {string} [handle]
 */
function shifted(xyxy, by, handle) {
  const whole = by.map((share, axis) => clamp(share, -xyxy[axis], 1 - xyxy[axis + 2]));
  /** @type {(side: number) => number} */
  const shift = (side) => {
    if (!handle) return whole[side % 2];
    return handle.includes(EDGES[side]) ? by[side % 2] : 0;
  };
  return tidy(xyxy.map((edge, side) => edge + shift(side)));
}

/**
 * Two corners as a box in the picture. Five decimals are finer than any picture's pixels.
 * @param {number[]} corners
 * @returns {Xyxy}
 */
function tidy(corners) {
  const [x1, y1, x2, y2] = corners.map((share) => Number(clamp(share, 0, 1).toFixed(5)));
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}
