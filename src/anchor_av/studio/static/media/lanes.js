// The timeline's lanes: spans to drag, and the diamonds of key frames.

import { fill, h } from "../dom.js";
import { drag } from "./drag.js";
import { clamp, clockText } from "./measures.js";
import { LONG_FRAME_SECONDS } from "./player.js";

/**
 * @typedef {import("./tracks.js").Span} Span
 * @typedef {{id: any, label: string, tone?: string, spans?: Span[], keys?: number[],
 *   selected?: boolean | number | null, editable?: boolean}} Lane
 *   `selected` is true for the lane, or the index of one of its spans.
 * @typedef {{onSpan?: (laneId: any, index: number, span: Span) => void,
 *   onNewSpan?: (laneId: any, span: Span) => void,
 *   onSelect?: (laneId: any, index: number | null) => void}} Reports
 */

const SNAP_PIXELS = 6;
const KEY_STEP_PIXELS = 8;

export class Lanes {
  element = h("div", { class: "timeline-lanes" });
  #shown = "";
  #player;
  #view;
  #secondsOf;
  #reports;

  /**
   * @param {import("./player.js").Player} player
   * @param {import("./viewport.js").Viewport} view
   * @param {(event: MouseEvent) => number} secondsOf The moment under the pointer.
   * @param {Reports} reports
   */
  constructor(player, view, secondsOf, reports) {
    this.#player = player;
    this.#view = view;
    this.#secondsOf = secondsOf;
    this.#reports = reports;
  }

  /** @param {Lane[]} lanes */
  show(lanes) {
    // Callers may show the same lanes on every frame of a video.
    if (this.#shown === JSON.stringify(lanes)) return;
    this.#shown = JSON.stringify(lanes);
    const stops = () => [...this.element.querySelectorAll("button, [tabindex]")];
    const chosen = () => this.element.querySelector(".timeline-lane.selected");
    const focused = stops().indexOf(document.activeElement ?? document.body);
    const before = chosen()?.ariaLabel;
    fill(this.element, ...lanes.map((lane) => this.#lane(lane)));
    /** @type {HTMLElement | undefined} */ (stops()[focused])?.focus({ preventScroll: true });
    if (chosen()?.ariaLabel !== before) chosen()?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Lane} lane */
  #lane(lane) {
    const { id, label, tone = "other", spans = [], keys = [], selected, editable } = lane;
    const select = () => this.#reports.onSelect?.(id, null);
    const diamonds = keys.map((seconds) =>
      h("b", {
        title: `Key frame at ${clockText(seconds)}`,
        style: { "--from": seconds },
        onpointerdown: (/** @type {PointerEvent} */ press) => {
          if (press.button !== 0) return;
          press.stopPropagation();
          if (!isChosen) select();
          this.#player.seek(seconds);
        },
      }),
    );
    const track = h(
      "div",
      { class: "timeline-track", onpointerdown: (/** @type {any} */ e) => this.#create(e, lane) },
      spans.map((span, index) => this.#span(lane, span, index)),
      diamonds,
    );
    const isChosen = selected === true || typeof selected === "number";
    const looks = `timeline-lane${isChosen ? " selected" : ""}${editable ? " editable" : ""}`;
    const name = {
      type: "button",
      title: label,
      "aria-pressed": String(isChosen),
      onclick: select,
    };
    return h(
      "div",
      { class: looks, role: "group", "aria-label": label, style: { "--tone": `var(--${tone})` } },
      h("button", name, h("span", { class: "clip" }, label)),
      track,
    );
  }

  /**
   * @param {Lane} lane
   * @param {Span} span
   * @param {number} index
   */
  #span(lane, span, index) {
    const edges = lane.editable ? [0, 1].map((edge) => h("i", { "data-edge": edge })) : [];
    const node = h(
      "div",
      { class: "timeline-span", role: "button", tabindex: 0 },
      h("span"),
      edges,
    );
    node.classList.toggle("selected", lane.selected === index);
    place(node, span);
    node.addEventListener("pointerdown", (press) => this.#press(press, lane, span, index, node));
    node.addEventListener("focus", () => {
      const unseen = span[1] < this.#view.start || span[0] > this.#view.end;
      if (unseen) this.#view.reveal(span[0], 0.2);
    });
    node.addEventListener("keydown", (event) => this.#key(event, lane, span, index));
    return node;
  }

  /**
   * @param {PointerEvent} press
   * @param {Lane} lane
   * @param {Span} span
   * @param {number} index
   * @param {HTMLElement} node
   */
  #press(press, lane, span, index, node) {
    if (press.button !== 0) return;
    press.stopPropagation();
    const { edge } = /** @type {HTMLElement} */ (press.target).dataset;
    const from = this.#secondsOf(press);
    /** @type {(event: PointerEvent) => Span} */
    const spanAt = (event) => {
      const by = this.#secondsOf(event) - from;
      if (!edge) return this.#moved(span, by, event.altKey);
      return ordered(span[1 - +edge], this.#snapped(span[+edge] + by, event.altKey));
    };
    drag(this.element, press, {
      move: (event) => lane.editable && place(node, spanAt(event)),
      drop: (event) => {
        place(node, span);
        const [start, end] = spanAt(event);
        if (lane.editable && (start < end || !edge)) {
          this.#reports.onSpan?.(lane.id, index, [start, end]);
        }
      },
      click: () => this.#reports.onSelect?.(lane.id, index),
      cancel: () => place(node, span),
    });
  }

  /**
   * @param {PointerEvent} press
   * @param {Lane} lane
   */
  #create(press, lane) {
    if (press.button !== 0) return;
    const track = /** @type {HTMLElement} */ (press.currentTarget);
    const sketch = h("div", { class: "timeline-span selected" }, h("span"));
    const from = this.#secondsOf(press);
    const spanTo = (/** @type {PointerEvent} */ event) =>
      ordered(
        this.#snapped(from, event.altKey),
        this.#snapped(this.#secondsOf(event), event.altKey),
      );
    drag(this.element, press, {
      move: (event) => {
        if (lane.editable) place(track.appendChild(sketch), spanTo(event));
        else this.#player.seek(this.#secondsOf(event));
      },
      drop: (event) => {
        sketch.remove();
        const [start, end] = spanTo(event);
        if (lane.editable && start < end) this.#reports.onNewSpan?.(lane.id, [start, end]);
      },
      click: () => this.#player.seek(from),
      cancel: () => sketch.remove(),
    });
  }

  /**
   * Enter chooses a span. Alt+arrows move it, and with Shift move its end.
   * @param {KeyboardEvent} event
   * @param {Lane} lane
   * @param {Span} span
   * @param {number} index
   */
  #key(event, lane, [start, end], index) {
    const way = event.altKey && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Enter" && !event.ctrlKey && !event.metaKey) {
      this.#reports.onSelect?.(lane.id, index);
    } else if (way && lane.editable) {
      const by = (way * KEY_STEP_PIXELS) / this.#view.scale;
      const span = event.shiftKey
        ? ordered(start, this.#snapped(end + by, true))
        : this.#moved([start, end], by, true);
      this.#reports.onSpan?.(lane.id, index, span);
    } else return;
    event.preventDefault();
  }

  /**
   * @param {Span} span
   * @param {number} by
   * @param {boolean} freely
   * @returns {Span}
   */
  #moved([start, end], by, freely) {
    const [length, { position }] = [end - start, this.#player];
    const endsOnPlayhead = !freely && this.#snapped(end + by, false) === position;
    const first = endsOnPlayhead ? position - length : this.#snapped(start + by, freely);
    const kept = clamp(first, 0, this.#view.seconds - length);
    return [Number(kept.toFixed(6)), Number((kept + length).toFixed(6))];
  }

  /**
   * The playhead if it is near, else the nearest frame, else the nearest millisecond.
   * @param {number} seconds
   * @param {boolean} freely
   */
  #snapped(seconds, freely) {
    const { position, playing, info, frames } = this.#player;
    const time = clamp(Number(seconds.toFixed(3)), 0, this.#view.seconds);
    if (freely || time === 0 || time === this.#view.seconds) return time;
    if (!playing && Math.abs(position - time) * this.#view.scale <= SNAP_PIXELS) return position;
    const [before, after] = (info?.kind === "video" && frames.peek(time)) || [time, time];
    const frame = time - before <= after - time ? before : after;
    return Math.abs(frame - time) < LONG_FRAME_SECONDS ? frame : time;
  }
}

/**
 * The style sheet turns seconds into pixels, so that zooming and panning touch no span.
 * @param {HTMLElement} node
 * @param {Span} span
 */
function place(node, [start, end]) {
  node.style.setProperty("--from", String(start));
  node.style.setProperty("--to", String(end));
  node.title = node.ariaLabel = `${clockText(start)} to ${clockText(end)}`;
  node.children[0].textContent = `${clockText(start, 2)} – ${clockText(end, 2)}`;
}

/** @type {(one: number, other: number) => Span} */
const ordered = (one, other) => [Math.min(one, other), Math.max(one, other)];
