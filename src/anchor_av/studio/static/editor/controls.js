// Controls that outlive a change of the item. They are updated in place and never rebuilt, which
// is what keeps the focus and the caret where they are.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { toast } from "../toast.js";
import { letter } from "./item.js";
import { readTime, timeText } from "./times.js";

/** @import { Desk } from "./desk.js" */
/** @import { Span } from "../media/tracks.js" */

/**
 * @param {Parameters<typeof icon>[0]} name
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {string} [keys] The shortcut, for the tooltip.
 */
export function iconButton(name, label, onclick, keys) {
  const title = keys ? `${label} (${keys})` : label;
  const look = { class: "quiet", "aria-label": label, title };
  const repeats = name !== "trash" && name !== "close";
  return h("button", { ...look, "data-repeats": repeats, onclick }, icon(name));
}

/**
 * @param {string} text
 * @param {() => unknown} onclick
 * @param {string} [title]
 */
export function addButton(text, onclick, title) {
  return h("button", { class: "quiet add", onclick, title }, icon("plus"), text);
}

/**
 * A text area that grows with its text. `write` gets the field too, to name the run of typing.
 * @param {string} label
 * @param {string} placeholder
 * @param {(text: string, field: HTMLTextAreaElement) => void} write
 */
export function textField(label, placeholder, write) {
  const field = h("textarea", { "aria-label": label, placeholder, rows: 2, dir: "auto" });
  field.addEventListener("input", () => write(field.value, field));
  return field;
}

/**
 * Setting a value moves the caret, so a field that already shows it is left alone.
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {string | null} text
 */
export function setText(field, text) {
  if (field.value !== (text ?? "")) field.value = text ?? "";
}

/**
 * Keep one row for each value. A row stays at its index, whichever value it shows.
 * @template Value
 * @param {HTMLElement} parent
 * @param {(index: number) => {element: HTMLElement, show: (value: Value) => void}} make
 * @returns {(values: Value[]) => void}
 */
export function rows(parent, make) {
  /** @type {ReturnType<typeof make>[]} */
  const made = [];
  return (values) => {
    for (const row of made.splice(values.length)) row.element.remove();
    values.forEach((value, index) => {
      if (!made[index]) {
        made[index] = make(index);
        parent.append(made[index].element);
      }
      made[index].show(value);
    });
  };
}

/**
 * Two fields for a span's ends. A time is taken on Enter or on leaving its field.
 * @param {Desk} desk
 * @param {string} name
 * @param {(end: number, seconds: number) => void} write
 */
export function spanFields(desk, name, write) {
  const shown = ["", ""];
  const fields = ["start", "end"].map((word, end) => {
    const field = h("input", { class: "time", "aria-label": `${name} ${word}`, placeholder: word });
    field.addEventListener("change", () => {
      const seconds = readTime(field.value);
      const problem = timeProblem(field.value, seconds, desk.player.info?.seconds ?? Infinity);
      field.value = shown[end];
      if (problem) toast(problem, { tone: "warn" });
      else if (seconds !== null) write(end, seconds);
    });
    return field;
  });
  /** @param {Span | null} span */
  const show = (span) => {
    fields.forEach((field, end) => {
      const text = span ? timeText(span[end]) : "";
      // Only a new value replaces what is being typed.
      if (text !== shown[end]) field.value = shown[end] = text;
    });
  };
  return { element: h("span", { class: "span-fields" }, fields[0], "–", fields[1]), show };
}

/**
 * @param {string} text
 * @param {number | null} seconds
 * @param {number} last
 */
function timeProblem(text, seconds, last) {
  if (seconds === null) return `“${text}” is not a time. Write seconds, such as 12.5, or 1:02.5.`;
  if (seconds > Math.ceil(last)) return `${text} is past the end of the file, ${timeText(last)}.`;
  return null;
}

/**
 * A list of the server's problems with some fields, which follows each save.
 * @param {Desk} desk
 * @param {(path: string[]) => boolean} applies Gets a path such as ["reference", "0", "spans"].
 */
export function problemList(desk, applies) {
  const element = h("ul", { class: "problems" });
  const show = () => {
    const found = desk.draft.entry.problems.filter(({ field }) => applies(field.split(/[.[\]]+/)));
    fill(
      element,
      found.map(({ message }) =>
        h("li", {}, icon("warning"), h("span", {}, inScreenWords(message))),
      ),
    );
  };
  desk.draft.addEventListener("status", show, { signal: desk.signal });
  show();
  return element;
}

/**
 * The server names a field by its path in the file, which nobody sees here.
 * @param {string} message
 */
function inScreenWords(message) {
  return message.replace(/^`([^`]*)`/, (_, path) => {
    const [, name, index] = [...path.matchAll(/([a-z_]+)(?:\[(\d+)\])?/g)].at(-1) ?? [path, path];
    if (index === undefined) return name === "xyxy" ? "A box" : `The ${name}`;
    if (name === "options") return `Option ${letter(Number(index))}`;
    return name === "spans" ? `Span ${Number(index) + 1}` : "An entry";
  });
}
