// An item's fields as lines that a person can compare.

import { CUES, counted, letter, tracksOf } from "./item.js";
import { spanText, timeText } from "./times.js";

/** @import { Box } from "../media/tracks.js" */
/** @import { Step } from "./item.js" */

/** @type {Record<string, (value: any) => string[]>} */
const LINES = {
  segment: (span) => [spanText(span)],
  options: (/** @type {string[]} */ options) => options.map((text, n) => `${letter(n)}. ${text}`),
  reference: (/** @type {Step[]} */ steps) => steps.flatMap(stepLines),
  boxes: boxLines,
};

/** @type {import("../draft/versions.js").Describe} */
export function describe(name, value) {
  const words = name === "reference" ? "steps" : name.replaceAll("_", " ");
  const title = words[0].toUpperCase() + words.slice(1);
  return {
    title,
    get lines() {
      if ((value ?? "") === "") return [];
      if (name in LINES) return LINES[name](value);
      return (typeof value === "string" ? value : JSON.stringify(value, null, 1)).split("\n");
    },
  };
}

/**
 * @param {Step} step
 * @param {number} index
 */
function stepLines(step, index) {
  const checked = step.labelled_by === "human" && "checked by a person";
  const head = [`${index + 1}. ${CUES[step.cue]}`, ...step.spans.map(spanText), checked];
  const body = [step.quote && `“${step.quote}”`, step.description, step.analysis];
  const lines = [...body, ...boxLines(step.boxes)].filter(Boolean).map((line) => `    ${line}`);
  return [head.filter(Boolean).join(" · "), ...lines];
}

/** @param {Box[]} boxes */
function boxLines(boxes) {
  return [...tracksOf(boxes).values()].flatMap(({ label, keys }) => [
    `Box “${label}”, ${counted(keys.length, "key frame")}`,
    ...keys.map(({ seconds, xyxy }) => {
      return `    at ${timeText(seconds)}: ${xyxy.map((edge) => edge.toFixed(3)).join(", ")}`;
    }),
  ]);
}
