// The form of the chosen element: its type, the attributes of that type, and its implication.

import { api } from "../api.js";
import { h } from "../dom.js";
import { iconButton, setText, textField } from "../editor/controls.js";
import { icon } from "../icons.js";
import { capital } from "../lists.js";
import { line, phraseField, setChoice } from "./fields.js";
import { ATTRIBUTES, maskOf } from "./sheet.js";

/** @import { Bench } from "./bench.js" */
/** @import { Picking } from "./picking.js" */
/** @import { Text } from "./sheet.js" */

/**
 * One form serves whichever element is chosen, so that it is never rebuilt under the caret.
 * @param {Bench} bench
 * @param {Picking} picking
 */
export function elementForm(bench, picking) {
  /** @type {(name: Text) => (text: string, run?: unknown) => void} */
  const writer = (name) => (text, run) =>
    bench.pick && bench.change(bench.pick.key, { [name]: text }, run && bench.pick.key + name);
  const menu = typeMenu(bench);
  const choices = typeChoices(bench);
  const attributes = ATTRIBUTES.map((name) => attribute(bench, name, writer(name)));
  const hint = "How it limits or frees the ego’s path. Optional";
  const implication = textField("Implication", hint, writer("implication"));
  const up = iconButton("up", "Rank higher", () => bench.move(-1), "Shift+↑");
  const down = iconButton("down", "Rank lower", () => bench.move(1), "Shift+↓");
  const again = iconButton("box", "Mark it again", () => picking.take("redraw"), "B");
  const remove = iconButton("trash", "Delete the element", () => bench.remove(), "X");
  const implied = line("Implication", implication);
  const element = h(
    "div",
    { class: "step-form" },
    line("Type", h("div", { class: "type-line" }, menu, up, down, again, remove)),
    choices,
    attributes.map((each) => each.element),
    implied,
  );
  const suggested = suggester(bench, () => show());
  const show = () => {
    const { pick, index, sheet } = bench;
    if (!pick) return;
    setChoice(menu, pick.type && JSON.stringify([pick.category, pick.type]), pick.type);
    choices.hidden = Boolean(pick.type);
    implied.hidden = !pick.type && !pick.implication;
    up.disabled = index === 0;
    down.disabled = index === sheet.elements.length - 1;
    setText(implication, pick.implication);
    const found = suggested();
    for (const each of attributes) each.show(found);
  };
  bench.watch(show);
  return element;
}

/** @param {Bench} bench */
function typeMenu(bench) {
  const groups = Object.entries(bench.words.categories).map(([category, types]) =>
    h(
      "optgroup",
      { label: capital(category) },
      types.map((type) => {
        const text = type === "Other" ? `Other ${category}` : type;
        return h("option", { value: JSON.stringify([category, type]) }, text);
      }),
    ),
  );
  const none = h("option", { value: "", disabled: true }, "Choose…");
  const menu = h("select", { "aria-label": "Type" }, none, groups);
  menu.addEventListener("change", () => {
    const [category, type] = JSON.parse(menu.value);
    bench.setType(category, type);
  });
  return menu;
}

/**
 * A new element gets its type in one click.
 * @param {Bench} bench
 */
function typeChoices(bench) {
  const groups = Object.entries(bench.words.categories).map(([category, types]) =>
    h(
      "div",
      { class: "chips", role: "group", "aria-label": capital(category) },
      types
        .filter((type) => type !== "Other")
        .map((type) => h("button", { onclick: () => bench.setType(category, type) }, type)),
    ),
  );
  return h("div", { class: "type-choices" }, groups);
}

/**
 * @param {Bench} bench
 * @param {Text} name
 * @param {(text: string, run?: unknown) => void} write
 */
function attribute(bench, name, write) {
  const phrase = phraseField(capital(name), bench.words.phrases[name] ?? [], write);
  const said = h("span");
  const onclick = () => {
    // A direction is only the start of a location, whose lane the list then offers.
    write(name === "location" ? `${said.textContent} ` : said.textContent);
    if (name === "location") phrase.field.focus();
  };
  const title = "Take the tool’s suggestion";
  const offer = h("button", { class: "quiet offer", title, onclick }, icon("wand"), said);
  phrase.element.append(offer);
  const element = line(capital(name), phrase.element);
  /** @param {Record<string, string | null>} suggestions */
  const show = (suggestions) => {
    const { pick } = bench;
    if (!pick) return;
    const typing = document.activeElement === phrase.field;
    element.hidden = !(bench.attributesOf(pick.type).includes(name) || pick[name] || typing);
    setText(phrase.field, pick[name]);
    said.textContent = suggestions[name] ?? "";
    offer.hidden = Boolean(pick[name]) || !suggestions[name];
  };
  return { element, show };
}

/**
 * Gives the tools' suggestions for the chosen element as it is now, and fetches them if need be.
 * @param {Bench} bench
 * @param {() => void} arrived
 */
function suggester(bench, arrived) {
  /** @type {Map<string, Record<string, string | null>>} */
  const known = new Map();
  return () => {
    const { pick, draft, signal } = bench;
    if (!pick?.type) return {};
    const name = JSON.stringify([pick.type, pick.box, Boolean(maskOf(pick))]);
    if (!known.has(name) && bench.attributesOf(pick.type).some((each) => !pick[each])) {
      known.set(name, {});
      api("driving/suggestions", { query: { id: draft.entry.id }, body: pick, signal }).then(
        (found) => known.set(name, found) && arrived(),
        // The form is whole without them.
        () => {},
      );
    }
    return known.get(name) ?? {};
  };
}
