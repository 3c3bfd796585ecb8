// The true times of a video's frames, fetched a window at a time.

import { api } from "../api.js";

const WINDOW_SECONDS = 60;
const ROUNDING = 1e-6;

export class FrameTimes {
  /** @type {Map<number, Promise<number[]>>} */
  #asked = new Map();
  /** Each window also holds the frame on screen at its start, and the first after its end.
   * @type {Map<number, number[]>} */
  #known = new Map();
  #key;
  #signal;

  /**
   * @param {string} key
   * @param {AbortSignal} signal
   */
  constructor(key, signal) {
    this.#key = key;
    this.#signal = signal;
  }

  /**
   * When the frame on screen at a time appeared, and when the next does (Infinity after the last).
   * @param {number} seconds
   */
  async at(seconds) {
    return around(await this.#load(seconds), seconds);
  }

  /**
   * As `at`, without waiting: null while that part is still being fetched.
   * @param {number} seconds
   */
  peek(seconds) {
    // A failure is reported by whoever awaits the same window.
    for (const ahead of [0, 5]) this.#load(seconds + ahead).catch(() => {});
    const times = this.#known.get(windowOf(seconds));
    return times ? around(times, seconds) : null;
  }

  /**
   * The time of the frame that is `count` frames from the one on screen at a time.
   * @param {number} seconds
   * @param {number} count
   */
  async step(seconds, count) {
    let [frame, next] = await this.at(seconds);
    for (let left = Math.abs(count); left > 0; left -= 1) {
      const beyond = count > 0 ? next : frame - 10 * ROUNDING;
      if (beyond !== Infinity) [frame, next] = await this.at(beyond);
    }
    return frame;
  }

  /** @param {number} seconds */
  #load(seconds) {
    const number = windowOf(seconds);
    let asked = this.#asked.get(number);
    if (!asked) {
      const start = number * WINDOW_SECONDS;
      const query = { key: this.#key, start, end: start + WINDOW_SECONDS };
      asked = api("media/frames", { query, signal: this.#signal });
      asked.then(
        (times) => this.#known.set(number, times),
        () => setTimeout(() => this.#asked.delete(number), 1000),
      );
      this.#asked.set(number, asked);
    }
    return asked;
  }
}

/** @param {number} seconds */
function windowOf(seconds) {
  return Math.floor(Math.max(0, seconds) / WINDOW_SECONDS);
}

/**
 * @param {number[]} times
 * @param {number} seconds
 * @returns {[number, number]}
 */
function around(times, seconds) {
  const last = times.findLastIndex((time) => time <= seconds + ROUNDING);
  const place = Math.max(0, last);
  return [times[place], times[place + 1] ?? Infinity];
}
