// How a reply is classed, and how each class looks.

import { h } from "../dom.js";

/** @type {Record<string, string>} */
export const TITLES = {
  model: "Model",
  condition: "Condition",
  gap: "Faithfulness",
  outcome: "Answer",
  finding: "Grounding",
  audit: "Audit",
  cue: "The condition's cue",
};
export const FILTERS = ["search", ...Object.keys(TITLES)];

const TONES = new Map([
  ["right", "good"],
  ["right and grounded", "good"],
  ["right but not grounded", "warn"],
  ["grounded", "good"],
  ["relied on", "good"],
  ["wrong", "bad"],
  ["failed", "bad"],
  ["wrong reasons", "bad"],
  ["cites elsewhere", "warn"],
  ["unsupported", "warn"],
  ["cites nothing", "warn"],
  ["prior-driven", "warn"],
]);
const UNREMARKABLE = ["unscored", "not audited", "has the cue", "answered"];

/** @param {string} word */
export function toneOf(word) {
  return TONES.get(word) ?? "other";
}

/** @param {string} word */
export function badge(word) {
  return !UNREMARKABLE.includes(word) && h("span", { class: `badge ${toneOf(word)}` }, word);
}

/**
 * What sets a reply apart beyond its three classes.
 * @param {{status: string, cue: string, unparsed: boolean}} reply
 */
export function remarks({ status, cue, unparsed }) {
  return [status !== "failed" && badge(status), badge(cue), unparsed && badge("unparsed")];
}
