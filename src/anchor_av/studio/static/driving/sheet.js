// A frame's document, and how it reads to a person.

import { capital } from "../lists.js";

/** @typedef {[number, number, number, number]} Xywh In pixels of the panorama. */
/** @typedef {"location" | "intention" | "state" | "content" | "description" | "implication"} Text */
/**
 * An element. A mask holds only while the element has the box that it was made for.
 * @typedef {{key: string, category: string, type: string, box: Xywh,
 *   mask: {box: Xywh, runs: string} | null} & Record<Text, string>} Pick
 */
/** @typedef {{tool: string, reason: string, element: string | null, settled: boolean}} Flag */
/**
 * @typedef {object} Sheet
 * @property {{size: [number, number]}} origin
 * @property {Record<string, string>} context
 * @property {string[]} events
 * @property {Pick[]} elements By rank.
 * @property {string} reason
 * @property {string} plan
 * @property {Flag[]} flags
 */
/**
 * The vocabularies.
 * @typedef {object} Words
 * @property {number} most
 * @property {Record<string, string[]>} categories
 * @property {Record<string, Text[]>} attributes By type.
 * @property {Record<string, string[]>} context
 * @property {string[]} events
 * @property {Record<string, string[]>} phrases Offered for free text.
 */

/** @type {Text[]} */
export const ATTRIBUTES = ["location", "intention", "state", "content", "description"];

const TONES = ["cited", "visual", "reference", "audio", "logic"];

/** @param {number} index */
export function toneOf(index) {
  return TONES[index] ?? "other";
}

/** @param {Pick} pick */
export function isClick({ box }) {
  return !box[2] && !box[3];
}

/** @param {Pick} pick */
export function maskOf({ box, mask }) {
  return mask && String(mask.box) === String(box) ? mask.runs : null;
}

/** @param {Pick} pick */
export function gist(pick) {
  const said = ATTRIBUTES.map((name) => pick[name].trim());
  return [...new Set(said)].filter(Boolean).join(" · ");
}

/** @type {Record<string, (value: any) => string[]>} */
const LINES = {
  elements: (/** @type {Pick[]} */ picks) => picks.flatMap(pickLines),
  context: (context) =>
    Object.keys(context)
      .sort()
      .map((name) => `${capital(name)}: ${context[name]}`),
  events: (events) => events,
  flags: (/** @type {Flag[]} */ flags) =>
    flags.map(({ reason, settled }) => `${settled ? "Settled" : "Open"}: ${reason}`),
};

/** @type {import("../draft/versions.js").Describe} */
export function describe(name, value) {
  return {
    title: name === "reason" ? "Rationale" : capital(name),
    get lines() {
      if (!value) return [];
      if (name in LINES) return LINES[name](value);
      return (typeof value === "string" ? value : JSON.stringify(value, null, 1)).split("\n");
    },
  };
}

/**
 * @param {Pick} pick
 * @param {number} index
 */
function pickLines(pick, index) {
  const [x, y, width, height] = pick.box.map(Math.round);
  const shape = isClick(pick)
    ? "Click"
    : `${maskOf(pick) ? "Mask" : "Box"} of ${width} × ${height}`;
  const said = ATTRIBUTES.map((name) => pick[name] && `${capital(name)}: ${pick[name]}`);
  const lines = [`${shape} at ${x}, ${y}`, ...said, pick.implication].filter(Boolean);
  return [`${index + 1}. ${pick.type || "No type"}`, ...lines.map((line) => `    ${line}`)];
}
