// The controls that a frame's forms share.

import { fill, h } from "../dom.js";
import { uniqueName } from "../draft/fields.js";
import { icon } from "../icons.js";

/** @import { Bench } from "./bench.js" */

/**
 * Free text, with the usual phrases on offer.
 * @param {string} label
 * @param {string[]} phrases
 * @param {(text: string, field: HTMLInputElement) => void} write
 */
export function phraseField(label, phrases, write) {
  const id = uniqueName();
  const field = h("input", { "aria-label": label, list: id, autocomplete: "off", dir: "auto" });
  field.addEventListener("input", () => write(field.value, field));
  const options = phrases.map((value) => h("option", { value }));
  return { field, element: h("div", { class: "phrase" }, field, h("datalist", { id }, options)) };
}

/**
 * Show a value in a menu, even one from a file that the vocabulary does not have.
 * @param {HTMLSelectElement} menu
 * @param {string} value
 * @param {string} [text]
 */
export function setChoice(menu, value, text = value) {
  if (![...menu.options].some((option) => option.value === value)) {
    menu.append(h("option", { value }, text));
  }
  if (menu.value !== value) menu.value = value;
}

/**
 * A control with its name before it.
 * @param {string} name
 * @param {HTMLElement} control It has to carry a label of its own.
 */
export function line(name, control) {
  return h("div", { class: "line" }, h("span", { "aria-hidden": true }, name), control);
}

/**
 * The server's problems that concern no one element, and no flag.
 * @param {Bench} bench
 */
export function otherProblems({ draft, signal }) {
  const element = h("ul", { class: "problems" });
  const show = () => {
    const found = draft.entry.problems.filter(({ field }) => !/^(flags|elements\[)/.test(field));
    fill(
      element,
      found.map(({ message }) => h("li", {}, icon("warning"), h("span", {}, message))),
    );
  };
  draft.addEventListener("status", show, { signal });
  show();
  return element;
}
