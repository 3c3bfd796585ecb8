// The painted rows of the timeline: ruler, thumbnails and waveform.

import { clockText } from "./measures.js";
import { fromBase64, Tiles, tilesIn } from "./tiles.js";

/**
 * @typedef {import("./player.js").Player} Player
 * @typedef {import("./viewport.js").Viewport} Viewport
 * @typedef {{pen: CanvasRenderingContext2D, view: Viewport, height: number,
 *   colour: (name: string) => string}} Sheet
 * @typedef {(sheet: Sheet) => void} Painter
 */

// The seconds between numbered marks.
const RULINGS = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21_600];
const LABEL_PIXELS = 72;
const THUMBNAILS_PER_TILE = 6;
const WAVE_TILE_SECONDS = 120;
// A faint recording is drawn larger, but silence must still look like silence.
const FAINTEST_FULL_PEAK = 64;

/**
 * Clear a canvas, at the screen's own resolution, for drawing in CSS pixels and the theme's colours.
 * @param {HTMLCanvasElement} canvas
 * @param {Viewport} view
 * @returns {Sheet}
 */
export function sheetOf(canvas, view) {
  const [height, style] = [canvas.clientHeight, getComputedStyle(canvas)];
  canvas.width = Math.round(view.width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(canvas.width / view.width, canvas.height / height);
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";
  return { pen, view, height, colour: (name) => style.getPropertyValue(`--${name}`) };
}

/** @type {Painter} */
export function paintRuler({ pen, view, height, colour }) {
  const step = RULINGS.find((each) => each * view.scale >= LABEL_PIXELS) ?? view.length;
  const parts = [30, 60, 120, 1800, 3600].includes(step) ? 6 : 5;
  const decimals = step < 0.1 ? 2 : step < 1 ? 1 : 0;
  for (let n = Math.floor(view.start / step) * parts; (n * step) / parts <= view.end; n += 1) {
    const seconds = (n * step) / parts;
    const [x, rise] = [Math.round(view.xOf(seconds)), n % parts ? 4 : 16];
    pen.fillStyle = colour("edge");
    pen.fillRect(x, height - rise, 1, rise);
    pen.fillStyle = colour("faint");
    if (n % parts === 0) pen.fillText(clockText(seconds, decimals), x + 5, height - 12);
  }
}

/**
 * @param {Player} player
 * @param {number} shape The picture's width over its height.
 * @param {() => void} repaint
 * @returns {Painter}
 */
export function thumbnailPainter(player, shape, repaint) {
  const bitmap = (/** @type {string | null} */ jpeg) =>
    jpeg ? createImageBitmap(new Blob([fromBase64(jpeg)])) : null;
  const read = (/** @type {(string | null)[]} */ jpegs) => Promise.all(jpegs.map(bitmap));
  const tiles = new Tiles("media/thumbnails", read, repaint, player.signal);
  /** @type {(step: number, tile: number) => import("../api.js").Query} */
  const query = (step, tile) => {
    const count = THUMBNAILS_PER_TILE;
    return { key: player.key, start: tile * count * step, step, count };
  };
  /** While a picture is on its way, one from a neighbouring zoom stands in.
   * @type {(step: number, seconds: number) => ImageBitmap | null | undefined} */
  const pictureAt = (step, seconds) => {
    for (const each of [1, 2, 0.5, 4, 8].map((times) => times * step)) {
      const cell = Math.floor(seconds / each);
      const tile = tiles.get(query(each, Math.floor(cell / THUMBNAILS_PER_TILE)));
      if (Array.isArray(tile)) return tile[cell % THUMBNAILS_PER_TILE];
    }
  };
  return ({ pen, view, height, colour }) => {
    // Steps are powers of two, so that pictures serve again as the zoom changes.
    const step = 2 ** Math.round(Math.log2(Math.max(32, height * shape) / view.scale));
    const numbers = tilesIn(view, step * THUMBNAILS_PER_TILE, player.position);
    tiles.want(numbers.map((tile) => query(step, tile)));
    pen.fillStyle = colour("raised");
    pen.imageSmoothingQuality = "high";
    for (let cell = Math.floor(view.start / step); cell * step < view.end; cell += 1) {
      const x = Math.round(view.xOf(cell * step));
      const width = Math.round(view.xOf((cell + 1) * step)) - x - 1;
      const picture = pictureAt(step, (cell + 0.5) * step);
      if (picture) drawFilling(pen, picture, x, width, height);
      else pen.fillRect(x, 0, width, height);
    }
  };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {ImageBitmap} picture
 * @param {number} x
 * @param {number} width
 * @param {number} height
 */
function drawFilling(pen, picture, x, width, height) {
  const scale = Math.min(picture.width / width, picture.height / height);
  const [across, down] = [width * scale, height * scale];
  const [left, top] = [(picture.width - across) / 2, (picture.height - down) / 2];
  pen.drawImage(picture, left, top, across, down, x, 0, width, height);
}

/**
 * @param {Player} player
 * @param {() => void} repaint
 * @returns {Painter}
 */
export function wavePainter(player, repaint) {
  let loudest = FAINTEST_FULL_PEAK;
  const read = (/** @type {{peaks: string, per_second: number}} */ answer) => {
    const peaks = fromBase64(answer.peaks);
    loudest = Math.max(loudest, highest(peaks, 0, peaks.length));
    return { peaks, rate: answer.per_second };
  };
  const tiles = new Tiles("media/waveform", read, repaint, player.signal);
  const query = (/** @type {number} */ tile) => {
    const start = tile * WAVE_TILE_SECONDS;
    return { key: player.key, start, end: start + WAVE_TILE_SECONDS };
  };
  return ({ pen, view, height, colour }) => {
    const numbers = tilesIn(view, WAVE_TILE_SECONDS, player.position);
    tiles.want(numbers.map(query));
    const [middle, dot] = [height / 2, 1 / devicePixelRatio];
    for (const number of numbers) {
      const [tile, start] = [tiles.get(query(number)), number * WAVE_TILE_SECONDS];
      const left = Math.max(0, Math.round(view.xOf(start)));
      const right = Math.min(view.width, Math.round(view.xOf(start + WAVE_TILE_SECONDS)));
      if (!tile || tile instanceof Error) {
        // Hatched, because a flat line would claim silence.
        pen.fillStyle = colour(tile ? "bad" : "rule");
        for (let x = left; x < right; x += 4) pen.fillRect(x, middle - 4, 1, 8);
        if (tile && right - left > 300) pen.fillText(tile.message, left + 4, 7, right - left - 8);
        continue;
      }
      pen.fillStyle = `color-mix(in srgb, ${colour("audio")} 62%, ${colour("panel")})`;
      const placeOf = (/** @type {number} */ x) => (view.secondsAt(x) - start) * tile.rate;
      for (let x = left; x < right; x += dot) {
        const peak = highest(tile.peaks, Math.floor(placeOf(x)), Math.ceil(placeOf(x + dot)));
        const rise = Math.max(0.5, (peak / loudest) * (middle - 2));
        pen.fillRect(x, middle - rise, dot, 2 * rise);
      }
    }
  };
}

/**
 * @param {Uint8Array} peaks
 * @param {number} first
 * @param {number} end
 */
function highest(peaks, first, end) {
  let most = 0;
  for (let place = Math.max(0, first); place < Math.min(end, peaks.length); place += 1) {
    if (peaks[place] > most) most = peaks[place];
  }
  return most;
}
