// Plays a video, a sound or an image on the toolkit's clock, and knows which frame is on screen.

import { ApiError, api } from "../api.js";
import { fill, h } from "../dom.js";
import { useStyles } from "../styles.js";
import { controlsOf } from "./controls.js";
import { FrameTimes } from "./frames.js";
import { magnify } from "./magnifier.js";
import { clamp } from "./measures.js";
import { CLOCK_SLACK, Screen } from "./screen.js";

/** @typedef {import("./screen.js").Info} Info */
/** @typedef {import("./tracks.js").Span} Span */

// Sound has no frames, so it steps by this much.
const SOUND_STEP_SECONDS = 0.02;
const RETRY_MS = 500;
const AWAY = "The studio cannot be reached. Waiting for it…";
// The playhead keeps to the frame on screen unless that frame is older than this.
export const LONG_FRAME_SECONDS = 0.25;

/**
 * Events: "time" when `seconds` changes or a seek ends, "move" when `position` changes, and
 * "state" when `playing` or `playable` does. No method rejects: faults are shown in the player.
 */
export class Player extends EventTarget {
  /** @type {Info | null} */
  info = null;
  /** When the frame on screen really appears; for sound alone, the playhead. */
  seconds = 0;
  /** When the next frame appears. */
  until = 0;
  #life = new AbortController();
  #note = h("div", { class: "player-note", role: "status" });
  #screen;
  #clock = 0;
  #stopAt = Infinity;
  /** Where the seek that is under way has to end. @type {number | null} */
  #target = null;
  #seeking = Promise.resolve();
  #steps = Promise.resolve();
  #tick = 0;

  /**
   * @param {string | null} key Null for a file that was not found.
   * @param {{segment?: Span | null}} [options]
   */
  constructor(key, { segment = null } = {}) {
    super();
    useStyles(import.meta.resolve("./player.css"));
    this.key = key ?? "";
    this.segment = segment;
    /** Aborted by `destroy`, which so ends whatever else was built on this player. */
    this.signal = this.#life.signal;
    this.frames = new FrameTimes(this.key, this.signal);
    this.#screen = new Screen(this.key, this.signal, () => this.#painted());
    const { video, still } = this.#screen;
    this.picture = h("div", { class: "player-picture" }, video, still);
    this.element = h("div", { class: "player", "aria-busy": true }, this.picture, this.#note);
    this.controls = controlsOf(this, video);
    video.addEventListener("play", () => this.#follow());
    video.addEventListener("pause", () => this.#paused());
    // A dropped connection is no fault of the file's, and no reason to encode a whole film.
    const dropped = () => video.error?.code === MediaError.MEDIA_ERR_NETWORK;
    video.addEventListener("error", () => this.playable && this.#load(!dropped()));
    /** Rejects if the file cannot be read. @type {Promise<Info>} */
    this.ready = this.#open();
    this.ready.catch((error) => this.#fail(error));
  }

  get playing() {
    return !this.#screen.video.paused;
  }

  /** False for an image, and while a proxy is being made; frames can be sought all the same. */
  get playable() {
    return this.#screen.playable;
  }

  /** The playhead. It leaves `seconds` behind in a long frame, and after the picture has ended. */
  get position() {
    if (this.#target !== null) return this.#target;
    const onFrame = !this.playing && Math.abs(this.#clock - this.seconds) < LONG_FRAME_SECONDS;
    return onFrame ? this.seconds : this.#clock;
  }

  /**
   * Show the frame that is on screen at a time. Of seeks in quick succession, only the last counts.
   * @param {number} seconds
   */
  seek(seconds) {
    if (Number.isNaN(seconds)) return this.#seeking;
    const idle = this.#target === null;
    this.#target = clamp(seconds, 0, this.info?.seconds ?? Infinity);
    this.#stopAt = this.#endFrom(this.#target);
    if (idle) this.#seeking = this.#chase();
    this.#emit("move");
    return this.#seeking;
  }

  /** @param {number} count */
  async stepFrames(count) {
    this.pause();
    const step = async () => {
      const [{ kind }, from] = [await this.ready, this.position];
      if (kind === "audio") this.seek(from + count * SOUND_STEP_SECONDS);
      if (kind === "video") this.seek(await this.frames.step(from, count));
    };
    this.#steps = this.#steps.then(step).catch((error) => this.#fail(error));
    await this.#steps;
    await this.#seeking;
  }

  toggle() {
    if (this.playing) return this.pause();
    const [from, ends] = [this.position, [this.segment?.[1], this.info?.seconds]];
    const atEnd = ends.some(
      (end) => end && from <= end && end - Math.max(from, this.#clock) < 0.05,
    );
    const start = atEnd ? (this.segment?.[0] ?? 0) : from;
    this.playSpan([start, this.#endFrom(start)]);
  }

  pause() {
    this.#screen.video.pause();
  }

  /** @param {Span} span */
  async playSpan([start, end]) {
    const isThere = start === this.position && !this.#screen.video.ended;
    await (isThere ? this.#seeking : this.seek(start));
    this.#stopAt = end;
    // A pause that comes first rejects it, as does a page that has not been touched yet.
    if (this.playable) await this.#screen.video.play().catch(() => {});
  }

  destroy() {
    this.#life.abort();
    cancelAnimationFrame(this.#tick);
    this.element.remove();
    this.controls.remove();
  }

  async #open() {
    this.#say("Opening…");
    if (!this.key) throw new Error("The media file was not found. Name its folder with --media.");
    /** @type {Info} */
    const info = await api("media/info", { query: { key: this.key }, signal: this.signal });
    this.info = info;
    this.element.dataset.kind = info.kind;
    if (info.size) {
      this.picture.style.setProperty("--shape", String(info.size[0] / info.size[1]));
      magnify(this.element, this.picture);
    }
    this.#clock = clamp(this.segment?.[0] ?? 0, 0, info.seconds);
    // Ready as soon as there is something to show: the video, or else a frame of it.
    if (info.kind === "image") this.#say(null);
    else await new Promise((shown) => this.#load(false, () => shown(null)).then(shown));
    await this.#show(this.#clock);
    this.element.ariaBusy = "false";
    this.#emit("state", "time", "move");
    return info;
  }

  /**
   * @param {boolean} encode
   * @param {() => void} [onWait]
   */
  async #load(encode, onWait) {
    if (!this.info) return;
    this.pause();
    const progress = (/** @type {number | null} */ share) => {
      if (share === null) this.#say(AWAY);
      else {
        const text = `Making a copy that this browser can play: ${Math.floor(share * 100)}%`;
        this.#say(text, h("progress", { value: share, "aria-label": "Progress of the copy" }));
      }
      this.#emit("state");
      onWait?.();
    };
    try {
      if (encode && this.#screen.encoded) {
        this.#screen.playable = false;
        throw new Error("The browser stopped playing this file. Reload the page.");
      }
      await this.#screen.load(this.info, encode || this.#screen.encoded, progress);
      this.#say(null);
      if (this.element.ariaBusy === "false") this.seek(this.position);
    } catch (error) {
      this.#fail(error);
    }
    this.#emit("state");
  }

  async #chase() {
    try {
      const { seconds: end } = await this.ready;
      for (let reached = null; this.#target !== null && reached !== this.#target; ) {
        reached = this.#target;
        try {
          await this.#show(Math.min(reached, end));
        } catch (error) {
          // Giving up would leave the playhead at one time and the picture at another.
          if (!(error instanceof ApiError) || error.status !== 0) throw error;
          this.#say(AWAY);
          await new Promise((wake) => setTimeout(wake, RETRY_MS));
          reached = null;
        }
      }
      if (this.playable) this.#say(null);
    } catch (error) {
      this.#fail(error);
    }
    this.#target = null;
    this.#emit("time", "move");
  }

  /** @param {number} seconds */
  async #show(seconds) {
    const screen = this.#screen;
    this.#clock = seconds;
    if (this.info?.kind === "image") return screen.cover(0);
    if (this.info?.kind === "audio") {
      if (screen.playable) await screen.seek(seconds, null);
      return this.#arrive(Number(seconds.toFixed(3)));
    }
    const [frame, next] = await this.frames.at(seconds);
    // Just inside the frame, because its very start may round to the frame before.
    const inside = frame + Math.min(2 * CLOCK_SLACK, (next - frame) / 2);
    const isFar = Math.abs(seconds - frame) >= LONG_FRAME_SECONDS;
    if (screen.playable) await screen.seek(isFar ? seconds : inside, frame);
    if (screen.shows(frame)) screen.still.hidden = true;
    else if (!this.playing) await screen.cover(frame);
    if (!this.playing) this.#arrive(frame, next);
  }

  #painted() {
    const { still, painted } = this.#screen;
    if (this.playing) still.hidden = true;
    const frame = this.frames.peek(painted + CLOCK_SLACK);
    if (!frame) return;
    // A frame at a time that no frame has: this browser reads the file's clock in its own way.
    const strays = this.playing && Math.abs(painted - frame[0]) > CLOCK_SLACK;
    if (strays && !this.#screen.encoded) this.#load(true);
    else if (still.hidden) this.#arrive(...frame);
  }

  /**
   * @param {number} seconds
   * @param {number} [until]
   */
  #arrive(seconds, until = seconds) {
    const changed = seconds !== this.seconds;
    Object.assign(this, { seconds, until });
    if (changed) this.#emit("time");
  }

  #follow() {
    const tick = () => {
      if (!this.playing) return;
      this.#tick = requestAnimationFrame(tick);
      if (this.#target !== null) return;
      this.#clock = Math.min(this.#screen.video.currentTime, this.#stopAt);
      if (this.info?.kind === "audio") this.#arrive(Number(this.#clock.toFixed(3)));
      this.#emit("move");
      if (this.#clock === this.#stopAt) this.pause();
    };
    cancelAnimationFrame(this.#tick);
    tick();
    this.#emit("state");
  }

  /** A browser may show one more frame as it stops, so the last one seen is sought again. */
  #paused() {
    if (this.#screen.video.ended) this.#clock = this.info?.seconds ?? 0;
    const atEnd = this.#clock === this.#stopAt || this.#screen.video.ended;
    if (!this.playing) this.seek(this.#target ?? (atEnd ? this.#clock : this.position));
    this.#emit("state");
  }

  /** Play that begins before the end of the segment stops there. @param {number} seconds */
  #endFrom(seconds) {
    return this.segment && seconds < this.segment[1] ? this.segment[1] : Infinity;
  }

  /** @param {...string} names */
  #emit(...names) {
    if (!this.signal.aborted) for (const name of names) this.dispatchEvent(new Event(name));
  }

  /** @param {...import("../dom.js").Child} content */
  #say(...content) {
    this.#note.classList.remove("bad");
    fill(this.#note, ...content);
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#say(error instanceof Error ? error.message : String(error));
    this.#note.classList.add("bad");
  }
}
