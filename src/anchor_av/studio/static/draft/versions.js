// Two versions of a document's fields, side by side, with the lines that differ marked.

import { openDialog } from "../dialog.js";
import { h } from "../dom.js";

/** @import { Fields } from "./fields.js" */
/**
 * How a field reads to a person.
 * @typedef {(name: string, value: any) => {title: string, lines: string[]}} Describe
 */
/** @typedef {{heading: string, fields: Fields}} Side */

const MAX_LINES = 200;

/**
 * Each line, and whether the other version has it. An indented line must be under the same number.
 * @param {string[]} lines
 * @param {string[]} others
 */
export function compared(lines, others) {
  const placed = (/** @type {string[]} */ all) => {
    let under = "";
    return all.map((line) => {
      if (line.startsWith(" ")) return under + line;
      under = /^\d*/.exec(line)?.[0] ?? "";
      return line;
    });
  };
  const theirs = new Set(placed(others));
  return placed(lines).map((key, n) => ({ line: lines[n], shared: theirs.has(key) }));
}

/**
 * @param {string[]} lines
 * @param {string[]} others
 */
function markedLines(lines, others) {
  if (!lines.length) return h("span", { class: "lines faint" }, "Nothing");
  const all = compared(lines, others);
  const long = lines.length > MAX_LINES;
  const shown = long ? all.filter(({ shared }) => !shared).slice(0, MAX_LINES) : all;
  return h(
    "span",
    { class: "lines" },
    shown.map(({ line, shared }) => {
      const style = { "--indent": Math.max(0, line.search(/\S/)) };
      return h(shared ? "span" : "mark", { style }, line.trimStart());
    }),
    long && h("span", { class: "faint" }, `and ${lines.length - shown.length} more lines`),
  );
}

/**
 * One field in two versions.
 * @param {string} name
 * @param {[Side, Side]} sides
 * @param {Describe} describe
 * @param {HTMLElement[]} [radios] One for each side, if a choice is to be made.
 */
export function versions(name, sides, describe, radios) {
  const texts = sides.map(({ fields }) => describe(name, fields[name]));
  const cards = sides.map(({ heading }, n) =>
    h(
      radios ? "label" : "div",
      { class: "version" },
      h("strong", { class: "row" }, radios?.[n], heading),
      markedLines(texts[n].lines, texts[1 - n].lines),
    ),
  );
  const legend = h("legend", {}, texts[0].title);
  return h("fieldset", { class: "versions" }, legend, h("div", {}, cards));
}

/**
 * Ask which side's version of each field to keep. Nothing is chosen beforehand, so that an Enter
 * meant for a text field decides nothing.
 * @param {{title: string, note: string, names: string[], sides: [Side, Side]}} question
 * @param {Describe} describe
 * @param {(yielded: string[]) => void} decide Gets the fields in which the second side won.
 */
export function chooseVersions({ title, note, names, sides }, describe, decide) {
  const radios = names.map((name) =>
    sides.map(({ heading }) => h("input", { type: "radio", name, "aria-label": heading })),
  );
  const run = () => {
    if (!radios.every((pair) => pair.some((radio) => radio.checked))) {
      throw new Error("Choose a version of each field.");
    }
    decide(names.filter((_, n) => radios[n][1].checked));
  };
  const content = [
    h("p", { class: "faint note", tabindex: -1, autofocus: true }, note),
    ...names.map((name, n) => versions(name, sides, describe, radios[n])),
  ];
  return openDialog(title, content, [
    { label: "Decide later" },
    { label: "Keep these", primary: true, run },
  ]);
}
