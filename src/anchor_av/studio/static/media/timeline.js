// A zoomable timeline for a player: ruler, thumbnails, waveform, transcript and lanes of spans.

import { h } from "../dom.js";
import { useStyles } from "../styles.js";
import { iconButton } from "./controls.js";
import { drag } from "./drag.js";
import { Lanes } from "./lanes.js";
import { clamp, clockText, wheelFactor } from "./measures.js";
import { paintRuler, sheetOf, thumbnailPainter, wavePainter } from "./strips.js";
import { Transcript } from "./transcript.js";
import { Viewport } from "./viewport.js";

/** @typedef {import("./strips.js").Painter} Painter */

// A segment opens with this share of its length in view on either side.
const SEGMENT_MARGIN = 0.08;

export class Timeline {
  #view = new Viewport();
  /** @type {Map<HTMLCanvasElement, Painter>} */
  #painters = new Map();
  #strips = h("div", { class: "timeline-strips" });
  /** Lies over every row, exactly as wide as the time in view. */
  #glass = h("div", { class: "timeline-glass" });
  #playhead = h("div", { class: "timeline-playhead" });
  #hover = h("div", { class: "timeline-hover", hidden: true }, h("span"));
  #segment = h("div", { class: "timeline-segment", hidden: true });
  #thumb = h("div", { class: "timeline-thumb" });
  #queued = 0;
  #lastPosition = 0;
  #player;
  #lanes;
  #transcript;
  #ruler;
  #speech;

  /**
   * It lasts as long as its player.
   * @param {import("./player.js").Player} player
   * @param {import("./lanes.js").Reports} [reports]
   */
  constructor(player, reports = {}) {
    const view = this.#view;
    this.#player = player;
    this.#lanes = new Lanes(player, view, (event) => this.#secondsOf(event), reports);
    this.#transcript = new Transcript(player, view, this.#repaint);
    const zoom = [
      iconButton("minus", "Zoom out", () => this.zoom(1 / 2)),
      iconButton("plus", "Zoom in", () => this.zoom(2)),
      iconButton("fit", "Fit the timeline", () => this.fit()),
    ];
    this.#ruler = this.#strip("ruler", zoom, paintRuler);
    Object.assign(this.#ruler, { role: "slider", tabIndex: 0, ariaLabel: "Playhead" });
    this.#ruler.addEventListener("keydown", (event) => this.#key(event));
    const speech = [h("span", {}, "Speech"), this.#transcript.button];
    this.#speech = this.#strip("speech", speech, (sheet) => this.#transcript.paint(sheet));
    this.#glass.append(this.#segment, this.#hover, this.#playhead);
    const bar = h("div", { class: "timeline-scroll" }, this.#thumb);
    this.element = h("section", { class: "timeline", "aria-label": "Timeline", inert: true }, [
      this.#strips,
      this.#lanes.element,
      bar,
      this.#glass,
    ]);
    bar.addEventListener("pointerdown", (press) => this.#scroll(press, bar));
    this.#listen();
    const styled = useStyles(import.meta.resolve("./timeline.css"));
    // The player shows why a file cannot be opened.
    Promise.all([player.ready, styled]).then(([info]) => this.#open(info), this.#repaint);
  }

  /** @param {{lanes?: import("./lanes.js").Lane[], lines?: import("./transcript.js").Line[]}} data */
  show({ lanes = [], lines = [] }) {
    this.#lanes.show(lanes);
    this.#markSegment();
    const { own } = this.#transcript;
    if (own === lines || own.length + lines.length === 0) return;
    this.#transcript.own = lines;
    this.#repaint();
  }

  /**
   * Magnify about the playhead, or about the middle if that is out of view.
   * @param {number} factor
   */
  zoom(factor) {
    const [view, { position }] = [this.#view, this.#player];
    view.zoom(factor, view.holds(position) ? position : view.start + view.length / 2);
  }

  /** Show the item's segment; if there is none, or that is what shows, the whole file. */
  fit() {
    const view = this.#view;
    const [start, end] = this.#player.segment ?? [0, view.seconds];
    const [margin, before] = [(end - start) * SEGMENT_MARGIN, [view.start, view.length]];
    view.set(start - margin, end - start + 2 * margin);
    if (view.start === before[0] && view.length === before[1]) view.set(0, view.seconds);
  }

  /** @param {import("./screen.js").Info} info */
  #open({ kind, seconds, size, has_sound, can_transcribe }) {
    const player = this.#player;
    this.element.dataset.kind = kind;
    if (kind === "image") return;
    this.element.inert = false;
    if (size) {
      this.#strip("picture", "Picture", thumbnailPainter(player, size[0] / size[1], this.#repaint));
    }
    if (has_sound) this.#strip("sound", "Sound", wavePainter(player, this.#repaint));
    if (can_transcribe) this.#transcript.recall();
    Object.assign(this.#ruler, { ariaValueMin: "0", ariaValueMax: String(seconds) });
    this.#view.seconds = seconds;
    this.#markSegment();
    this.fit();
    this.#follow();
  }

  #markSegment() {
    const { segment } = this.#player;
    this.#segment.hidden = !segment;
    this.#segment.style.setProperty("--from", String(segment?.[0] ?? 0));
    this.#segment.style.setProperty("--to", String(segment?.[1] ?? 0));
  }

  /**
   * @param {string} name
   * @param {string | HTMLElement[]} head
   * @param {Painter} paint
   */
  #strip(name, head, paint) {
    const canvas = h("canvas");
    canvas.addEventListener("pointerdown", (press) => this.#scrub(press));
    this.#strips.append(
      h(
        "div",
        { class: `timeline-strip timeline-${name}` },
        h("div", { class: "timeline-head" }, head),
        canvas,
      ),
    );
    this.#painters.set(canvas, paint);
    return canvas;
  }

  #listen() {
    const [{ element }, view, { signal }] = [this, this.#view, this.#player];
    view.addEventListener("change", this.#repaint);
    this.#player.addEventListener("move", () => this.#follow());
    element.addEventListener("wheel", (event) => this.#wheel(event));
    element.addEventListener("pointerdown", (press) => this.#pan(press));
    element.addEventListener("pointermove", (event) => this.#point(event));
    element.addEventListener("pointerleave", () => this.#hover.toggleAttribute("hidden", true));
    const resized = new ResizeObserver(() => {
      view.width = this.#glass.clientWidth || view.width;
      view.set(view.start);
    });
    resized.observe(this.#glass);
    const themed = new MutationObserver(this.#repaint);
    themed.observe(document.documentElement, { attributeFilter: ["data-theme"] });
    const watchDensity = () => {
      this.#repaint();
      const density = matchMedia(`(resolution: ${devicePixelRatio}dppx)`);
      density.addEventListener("change", watchDensity, { once: true, signal });
    };
    watchDensity();
    signal.addEventListener("abort", () => {
      for (const observer of [resized, themed]) observer.disconnect();
    });
  }

  #repaint = () => {
    this.#queued ||= requestAnimationFrame(() => {
      this.#queued = 0;
      if (!this.#player.signal.aborted) this.#paint();
    });
  };

  #paint() {
    const view = this.#view;
    const hasSpeech = this.#transcript.lines.length || this.#player.info?.can_transcribe;
    this.#speech.parentElement?.toggleAttribute("hidden", !hasSpeech);
    this.element.style.setProperty("--start", String(view.start));
    this.element.style.setProperty("--width", `${view.width}px`);
    this.element.style.setProperty("--scale", `${view.scale}px`);
    this.#thumb.hidden = view.length >= view.seconds;
    this.#thumb.style.setProperty("--share", `${(100 * view.length) / view.seconds}%`);
    this.#thumb.style.setProperty("--way", String(view.start / (view.seconds - view.length) || 0));
    if (this.element.inert) return;
    for (const [canvas, paint] of this.#painters) {
      if (canvas.clientHeight) paint(sheetOf(canvas, view));
    }
  }

  /** The view turns a page when play runs off it, unless it was moved away on purpose. */
  #follow() {
    const { position, playing } = this.#player;
    const ranOn = playing && Math.abs(position - this.#lastPosition) < 0.5;
    const stays =
      position === this.#lastPosition || (ranOn && !this.#view.holds(this.#lastPosition));
    if (!stays) this.#view.reveal(position, playing ? 0.05 : 0.3);
    this.#lastPosition = position;
    this.#playhead.style.setProperty("--from", String(position));
    if (playing) return;
    const said = this.#transcript.at(position)?.text ?? "";
    this.#ruler.ariaValueNow = String(position);
    this.#ruler.ariaValueText = `${clockText(position)} ${said}`.trim();
  }

  /** @param {PointerEvent} press */
  #scrub(press) {
    if (press.button !== 0) return;
    const seek = (/** @type {PointerEvent} */ event) => this.#player.seek(this.#secondsOf(event));
    seek(press);
    drag(this.#strips, press, { move: seek });
  }

  /** @param {PointerEvent} press */
  #pan(press) {
    if (press.button !== 1) return;
    press.preventDefault();
    const { start, scale } = this.#view;
    drag(this.element, press, {
      move: (event) => this.#view.set(start + (press.clientX - event.clientX) / scale),
    });
  }

  /**
   * @param {PointerEvent} press
   * @param {HTMLElement} bar
   */
  #scroll(press, bar) {
    const view = this.#view;
    const { left, width } = bar.getBoundingClientRect();
    const pressed = ((press.clientX - left) / width) * view.seconds;
    if (press.target === bar) view.set(pressed - view.length / 2);
    const { start } = view;
    const pace = (view.seconds - view.length) / Math.max(1, width - this.#thumb.offsetWidth);
    drag(bar, press, { move: (to) => view.set(start + (to.clientX - press.clientX) * pace) });
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    const [view, lanes] = [this.#view, this.#lanes.element];
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    const overLanes = lanes.contains(/** @type {Node} */ (event.target));
    const scrolls = overLanes && lanes.scrollHeight > lanes.clientHeight;
    if (sideways) view.set(view.start + (event.deltaX || event.deltaY) / view.scale);
    else if (scrolls && !event.ctrlKey && !event.metaKey) return;
    else view.zoom(wheelFactor(event), clamp(this.#secondsOf(event), view.start, view.end));
    event.preventDefault();
    this.#point(event);
  }

  /** @param {MouseEvent} event */
  #point(event) {
    const [view, seconds] = [this.#view, this.#secondsOf(event)];
    this.#hover.hidden = !view.holds(seconds);
    if (this.#hover.hidden) return;
    this.#hover.style.left = `${view.xOf(seconds)}px`;
    this.#hover.classList.toggle("late", view.xOf(seconds) > view.width - 80);
    this.#hover.children[0].textContent = clockText(seconds, view.scale > 10 ? 2 : 0);
    if (event.target === this.#speech)
      this.#speech.title = this.#transcript.at(seconds)?.text ?? "";
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const [player, view] = [this.#player, this.#view];
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowLeft: () => player.stepFrames(-1),
      ArrowRight: () => player.stepFrames(1),
      PageUp: () => player.seek(player.position - view.length / 2),
      PageDown: () => player.seek(player.position + view.length / 2),
      Home: () => player.seek(0),
      End: () => player.seek(view.seconds),
    };
    const plain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.altKey);
    if (!plain || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {MouseEvent} event */
  #secondsOf(event) {
    return this.#view.secondsAt(event.clientX - this.#glass.getBoundingClientRect().left);
  }
}
