// What is particular to frames when two people's work is compared.

import { h } from "../dom.js";
import { compared } from "../draft/versions.js";
import { part } from "../evidence/columns.js";
import { Panorama } from "./panorama.js";
import { describe } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */

/**
 * Both people's elements on the panorama, in the colours of their columns.
 * @param {string} id
 * @param {Sheet} first
 * @param {Sheet} second
 */
export function bothPicks(id, first, second) {
  const panorama = new Panorama(id, first.origin.size);
  const shown = [first, second].flatMap(({ elements }, side) =>
    elements.map((pick, index) => ({
      id: `${side} ${pick.key}`,
      pick,
      label: `${index + 1} ${pick.type}`,
      tone: side ? "cited" : "reference",
      dashed: side > 0,
    })),
  );
  panorama.show(shown);
  return h("div", { class: "both-picks" }, panorama.element);
}

/**
 * One person's version, with the lines marked that the other's does not have.
 * @param {Record<string, any>} own
 * @param {Record<string, any>} other
 */
export function sheetParts(own, other) {
  return ["elements", "context", "events", "reason", "plan"].map((name) => {
    const { title, lines } = describe(name, own[name]);
    const theirs = describe(name, other[name]).lines;
    const marked = compared(lines, theirs).map(({ line, shared }) =>
      h(
        "p",
        { class: line.startsWith(" ") && "detail" },
        shared ? line : h("mark", {}, line.trim()),
      ),
    );
    const content = lines.length ? marked : h("p", { class: "faint" }, "Nothing");
    return lines.length + theirs.length > 0 && part(title, content);
  });
}
