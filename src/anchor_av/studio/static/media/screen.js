// What the player shows: the browser's own video, or over it a frame that the server decoded.
//
// A browser may land a frame away from where it was sent, and has nothing to play while a proxy is
// being made. The server's frame is the scorer's, so it settles every such case.

import { address, api } from "../api.js";
import { h } from "../dom.js";

/**
 * @typedef {{kind: "video" | "audio" | "image", seconds: number, size: [number, number] | null,
 *   has_sound: boolean, can_transcribe: boolean}} Info
 */

const POLL_MS = 300;
// How long after a seek has ended its frame may take to be shown.
const PAINT_MS = 200;
const SEEK_MS = 5000;
// Containers round times to the millisecond.
export const CLOCK_SLACK = 0.0011;

export class Screen {
  video = h("video", { preload: "auto", playsinline: true, disablepictureinpicture: true });
  still = h("img", { alt: "", hidden: true, draggable: "false" });
  /** Whether the video can be played and sought. */
  playable = false;
  /** The browser's time for the frame in the video. */
  painted = Number.NaN;
  /** Whether the server was told to encode the picture anew. */
  encoded = false;
  #paints = 0;
  #key;
  #signal;

  /**
   * @param {string} key
   * @param {AbortSignal} signal Ends everything.
   * @param {() => void} onPaint
   */
  constructor(key, signal, onPaint) {
    this.#key = key;
    this.#signal = signal;
    /** @type {VideoFrameRequestCallback} */
    const watch = (_, { mediaTime }) => {
      this.painted = mediaTime;
      this.#paints += 1;
      onPaint();
      this.video.dispatchEvent(new Event("paint"));
      this.video.requestVideoFrameCallback(watch);
    };
    this.video.requestVideoFrameCallback?.(watch);
    signal.addEventListener("abort", () => {
      // Only this makes a browser let go of the connection and the decoder.
      this.video.removeAttribute("src");
      this.video.load();
    });
  }

  /**
   * Load the file, or its proxy once that is made.
   * @param {Info} info
   * @param {boolean} encode
   * @param {(share: number | null) => void} onProgress Gets null while the server is away.
   */
  async load(info, encode, onProgress) {
    Object.assign(this, { playable: false, painted: Number.NaN, encoded: encode });
    const query = { key: this.#key, encode };
    for (;;) {
      const asked = api("media/prepare", { body: query, signal: this.#signal });
      const { ready, share = null } = await asked.catch((error) => {
        if (error.status !== 0) throw error;
        return {};
      });
      if (ready) break;
      onProgress(share);
      await new Promise((wake) => setTimeout(wake, POLL_MS));
    }
    this.video.src = address("media/file", query);
    await this.#next(["loadeddata", "error"]);
    if (!this.video.error && this.#hasShape(info)) this.playable = true;
    else if (!encode) await this.load(info, true, onProgress);
    else throw new Error("This browser cannot play H.264 and AAC. Use Chrome, Edge or Chromium.");
  }

  /**
   * Send the video to a time, and wait until it shows a frame: `frame`, if all goes well.
   * @param {number} clock
   * @param {number | null} frame Null for sound alone.
   */
  async seek(clock, frame) {
    const before = this.#paints;
    this.video.currentTime = clock;
    await this.#next(["seeked", "error", "emptied"], SEEK_MS);
    const isDone = frame === null || this.shows(frame) || this.#paints > before;
    if (!isDone) await this.#next(["paint"], PAINT_MS);
  }

  /** @param {number} frame */
  shows(frame) {
    return this.playable && Math.abs(this.painted - frame) <= CLOCK_SLACK;
  }

  /**
   * Cover the video with the server's picture of a frame.
   * @param {number} frame
   */
  async cover(frame) {
    const query = { key: this.#key, seconds: frame };
    const still = h("img", { alt: "", draggable: "false", src: address("media/still", query) });
    try {
      await still.decode();
    } catch {
      // An image keeps the server's reason to itself.
      await api("media/still", { query, signal: this.#signal });
      throw new Error("The frame could not be loaded. Try again.");
    }
    // Played meanwhile: the video is in charge again.
    if (!this.video.paused) return;
    this.still.replaceWith(still);
    this.still = still;
  }

  /** A browser that lacks a codec may play the sound alone, and one may ignore a rotation.
   * @param {Info} info */
  #hasShape({ size }) {
    const { videoWidth, videoHeight } = this.video;
    return !size || Math.abs(Math.log(videoWidth / videoHeight / (size[0] / size[1]))) < 0.02;
  }

  /**
   * Wait for the first of some events of the video, or for a time.
   * @param {string[]} names
   * @param {number} [mostMs]
   * @returns {Promise<void>}
   */
  #next(names, mostMs) {
    const over = new AbortController();
    return new Promise((resolve) => {
      const end = () => resolve(over.abort());
      for (const name of names) this.video.addEventListener(name, end, { signal: over.signal });
      this.#signal.addEventListener("abort", end, { signal: over.signal });
      if (mostMs) setTimeout(end, mostMs);
    });
  }
}
