// Unsaved work, kept in the browser until the server has it.

import { changed, pick, uniqueName } from "./fields.js";

/** @import { Fields } from "./fields.js" */
/**
 * @typedef {object} Kept
 * @property {string} key
 * @property {string} at
 * @property {Fields} base The changed fields as the server last had them.
 * @property {Fields} mine
 */

const PREFIX = "anchor-studio/unsaved/1/";

export class Backup {
  /** @param {unknown[]} identity The data set, the person and the document. */
  constructor(identity) {
    this.prefix = PREFIX + JSON.stringify(identity);
    // A key for each visit, so that neither a second tab nor new edits replace what is kept.
    this.key = this.prefix + uniqueName();
  }

  /**
   * Keep what differs, and say whether the browser had room for it.
   * @param {Fields} base
   * @param {Fields} mine
   * @param {string[]} unsure Fields of a save that may or may not have arrived.
   */
  keep(base, mine, unsure) {
    const names = [...changed(base, mine), ...unsure];
    const kept = { at: new Date().toISOString(), base: pick(base, names), mine: pick(mine, names) };
    try {
      if (names.length) localStorage.setItem(this.key, JSON.stringify(kept));
      else localStorage.removeItem(this.key);
      return true;
    } catch {
      return false;
    }
  }

  /**
   * What earlier visits left that `document` lacks, oldest first.
   * @param {Fields} document
   * @returns {Kept[]}
   */
  leftovers(document) {
    try {
      const found = Object.keys(localStorage)
        .filter((key) => key.startsWith(this.prefix) && key !== this.key)
        .map((key) => ({ ...JSON.parse(localStorage[key]), key }));
      const arrived = found.filter(
        ({ mine }) => !changed(document, { ...document, ...mine }).length,
      );
      for (const kept of arrived) this.discard(kept);
      return found.filter((kept) => !arrived.includes(kept)).sort((a, b) => (a.at < b.at ? -1 : 1));
    } catch {
      // The browser forbids storage, so nothing was kept.
      return [];
    }
  }

  /** @param {Kept} kept */
  discard(kept) {
    localStorage.removeItem(kept.key);
  }
}
