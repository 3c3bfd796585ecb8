// The stretch of time that the timeline shows.

import { clamp } from "./measures.js";

const MOST_PIXELS_PER_SECOND = 2000;

/** Sends "change" whenever it is moved, zoomed or resized. */
export class Viewport extends EventTarget {
  start = 0;
  length = 1;
  /** The length of the whole file. */
  seconds = 1;
  /** In CSS pixels. */
  width = 1;

  get end() {
    return this.start + this.length;
  }

  /** Pixels to a second. */
  get scale() {
    return this.width / this.length;
  }

  /** @param {number} seconds */
  xOf(seconds) {
    return (seconds - this.start) * this.scale;
  }

  /** @param {number} x */
  secondsAt(x) {
    return this.start + x / this.scale;
  }

  /**
   * @param {number} start
   * @param {number} [length]
   */
  set(start, length = this.length) {
    this.length = this.#allowed(length);
    this.start = clamp(start, 0, this.seconds - this.length);
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {number} factor
   * @param {number} about The moment that stays where it is.
   */
  zoom(factor, about) {
    const length = this.#allowed(this.length / factor);
    this.set(about - ((about - this.start) * length) / this.length, length);
  }

  /**
   * Bring a moment into view, if it is not.
   * @param {number} seconds
   * @param {number} share How far across it then lies.
   */
  reveal(seconds, share) {
    if (!this.holds(seconds)) this.set(seconds - share * this.length);
  }

  /** @param {number} seconds */
  holds(seconds) {
    return this.start <= seconds && seconds <= this.end;
  }

  /** @param {number} length */
  #allowed(length) {
    return Math.min(this.seconds, Math.max(length, this.width / MOST_PIXELS_PER_SECOND));
  }
}
