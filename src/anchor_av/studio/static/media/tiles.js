// Pieces of a strip, fetched as they come into view.

import { address, api } from "../api.js";

/** @typedef {import("../api.js").Query} Query */

const MOST_KEPT = 300;
const RETRY_MS = 10_000;

/**
 * One request is out at a time, so that saves always find a free connection.
 * @template Tile
 */
export class Tiles {
  /** @type {Map<string, Tile | Error>} */
  #kept = new Map();
  /** @type {Query[]} */
  #wanted = [];
  /** @type {{id: string, stop: AbortController} | null} */
  #out = null;
  #route;
  #read;
  #onTile;

  /**
   * @param {string} route
   * @param {(answer: any) => Tile | Promise<Tile>} read
   * @param {() => void} onTile
   * @param {AbortSignal} signal
   */
  constructor(route, read, onTile, signal) {
    this.#route = route;
    this.#read = read;
    this.#onTile = onTile;
    signal.addEventListener("abort", () => this.want([]));
  }

  /**
   * A tile, the reason why there is none, or undefined if it has yet to come.
   * @param {Query} query
   */
  get(query) {
    return this.#kept.get(this.#id(query));
  }

  /**
   * Fetch these, in this order, and give up on any other.
   * @param {Query[]} queries
   */
  want(queries) {
    this.#wanted = queries;
    if (!this.#out) this.#fetchNext();
    else if (!queries.some((query) => this.#id(query) === this.#out?.id)) this.#out.stop.abort();
  }

  async #fetchNext() {
    const query = this.#wanted.find((each) => !this.get(each));
    if (!query) return;
    const [id, stop] = [this.#id(query), new AbortController()];
    this.#out = { id, stop };
    try {
      this.#kept.set(id, await this.#read(await api(this.#route, { query, signal: stop.signal })));
    } catch (error) {
      if (!stop.signal.aborted) {
        this.#kept.set(id, /** @type {Error} */ (error));
        setTimeout(() => this.#kept.delete(id), RETRY_MS);
      }
    }
    this.#out = null;
    this.#forgetOldest();
    this.#onTile();
    this.#fetchNext();
  }

  #forgetOldest() {
    if (this.#kept.size <= MOST_KEPT) return;
    const wanted = new Set(this.#wanted.map((query) => this.#id(query)));
    this.#kept.delete([...this.#kept.keys()].find((id) => !wanted.has(id)) ?? "");
  }

  /** @param {Query} query */
  #id(query) {
    return address(this.#route, query);
  }
}

/**
 * The numbers of the tiles of some length that a stretch touches, those nearest a moment first.
 * @param {{start: number, end: number}} stretch
 * @param {number} tileSeconds
 * @param {number} near
 */
export function tilesIn({ start, end }, tileSeconds, near) {
  const first = Math.floor(start / tileSeconds);
  const count = Math.max(1, Math.ceil(end / tileSeconds - 1e-9) - first);
  const distance = (/** @type {number} */ tile) => Math.abs(tile + 0.5 - near / tileSeconds);
  return Array.from({ length: count }, (_, n) => first + n).sort(
    (a, b) => distance(a) - distance(b),
  );
}

/** @param {string} text */
export function fromBase64(text) {
  return Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
}
