// The item's file, its tags to edit, and its original trace.

import { h } from "../dom.js";
import { toast } from "../toast.js";
import { iconButton, rows, setText } from "./controls.js";

/** @import { Desk } from "./desk.js" */

// The Verify tab decides these.
const VERDICT_TAGS = ["state", "state_by"];

/** @param {Desk} desk */
export function aboutSection(desk) {
  const { media, trace } = desk.item;
  const list = h("div", { class: "stack" });
  const showRows = rows(list, () => tagRow(desk));
  desk.watch(() => showRows(Object.entries(desk.item.tags)));
  /** @type {(name: string, text: string) => HTMLElement} */
  const fact = (name, text) => h("div", { class: "line" }, h("span", {}, name), h("p", {}, text));
  return h(
    "details",
    { class: "about" },
    h("summary", {}, "Tags and source"),
    h("div", { class: "stack" }, list, newTag(desk), fact("File", media)),
    trace ? fact("Trace", trace) : null,
  );
}

/** @param {Desk} desk */
function newTag(desk) {
  const field = h("input", { "aria-label": "New tag", placeholder: "name: value, then Enter" });
  const element = h("label", { class: "line" }, h("span", {}, "New tag"), field);
  field.addEventListener("change", () => {
    const [, name, text] = /^\s*([^:]*[^:\s])\s*:\s*(\S.*)$/.exec(field.value) ?? [];
    if (!name) return toast("Write a tag as name: value.", { tone: "warn" });
    if (VERDICT_TAGS.includes(name)) return toast("The Verify tab sets that.", { tone: "warn" });
    field.value = "";
    setTag(desk, name, text);
  });
  return element;
}

/** @param {Desk} desk */
function tagRow(desk) {
  let name = "";
  let shown = "";
  const title = h("span", { class: "clip" });
  const field = h("input", { dir: "auto", onchange: () => setTag(desk, name, field.value) });
  const remove = iconButton("close", "Remove this tag", () => setTag(desk, name, ""));
  /** @param {[string, unknown]} tag */
  const show = ([key, value]) => {
    const text = [value].flat().join(", ");
    // Only a new value replaces what is being typed.
    if (key !== name || text !== shown) setText(field, text);
    [name, shown] = [key, text];
    title.textContent = title.title = name;
    field.ariaLabel = `Tag ${name}`;
    field.disabled = remove.hidden = VERDICT_TAGS.includes(name);
  };
  const value = h("div", { class: "tag" }, field, remove);
  return { element: h("div", { class: "line" }, title, value), show };
}

/**
 * No text removes the tag. A list stays a list, and a number a number if it still reads as one.
 * @param {Desk} desk
 * @param {string} name
 * @param {string} text
 */
function setTag(desk, name, text) {
  const { [name]: old, ...others } = desk.item.tags;
  const [sample] = [old].flat();
  /** @param {string} word */
  const read = (word) => {
    if (typeof sample === "number" && Number.isFinite(Number(word))) return Number(word);
    return typeof sample === "boolean" && /^(true|false)$/.test(word) ? word === "true" : word;
  };
  const words = Array.isArray(old) ? text.split(",") : [text];
  const values = words
    .map((word) => word.trim())
    .filter(Boolean)
    .map(read);
  const value = Array.isArray(old) ? values : values[0];
  desk.edit({ tags: values.length ? { ...desk.item.tags, [name]: value } : others });
}
