// Keyboard shortcuts, and the sheet that lists those which are bound now.

import { h } from "./dom.js";
import { useStyles } from "./styles.js";

/**
 * @typedef {object} Binding
 * @property {string | string[]} keys Such as "Ctrl+Shift+Z", "Space", "[" or "ArrowLeft"; a list
 *   gives alternatives. Cmd counts as Ctrl.
 * @property {string} label What it does. Bindings with one label share a line of the help sheet.
 * @property {string} group The heading that it is listed under.
 * @property {(event: KeyboardEvent) => unknown} run
 * @property {boolean | Element} [whileTyping] Works in text fields too, or in those of an element.
 * @property {boolean} [once] Holding the key down does not repeat it.
 */

const GLYPHS = new Map([
  ["ArrowLeft", "←"],
  ["ArrowRight", "→"],
  ["ArrowUp", "↑"],
  ["ArrowDown", "↓"],
  ["Escape", "Esc"],
  ...(navigator.userAgent.includes("Mac") ? /** @type {const} */ ([["Ctrl", "⌘"]]) : []),
]);
const TYPED_INTO =
  "textarea, [contenteditable], " +
  "input:not([type=checkbox], [type=radio], [type=range], [type=button], [type=submit])";
const PRESSED = "button, a[href], summary, input";

/** @type {Binding[][]} */
const bound = [[{ keys: "?", label: "Show these keys", group: "Help", run: showHelp }]];
// Whoever tabs to a button means Space to press it. Whoever clicked it means Space to play.
let tabbing = false;

/**
 * Bind keys until the returned function is called. Of two bindings of a key, the later wins.
 * @param {Binding[]} bindings
 */
export function bindKeys(bindings) {
  bound.unshift(bindings);
  return () => {
    if (bound.includes(bindings)) bound.splice(bound.indexOf(bindings), 1);
  };
}

/**
 * A chord as it is printed on the keyboard.
 * @param {string} chord
 */
export function keyCaps(chord) {
  const caps = chord.split(/\+(?=.)/).map((key) => h("kbd", {}, GLYPHS.get(key) ?? key));
  return h("span", { class: "chord" }, caps);
}

export function showHelp() {
  if (document.querySelector("dialog.keys")) return;
  useStyles(import.meta.resolve("./keys.css"));
  const close = h("button", { class: "quiet", onclick: () => sheet.close() }, "Close");
  const sheet = h(
    "dialog",
    { class: "keys", "aria-label": "Keys", closedby: "any", onclose: () => sheet.remove() },
    h("header", {}, h("h2", {}, "Keys"), close),
    h("div", { class: "key-groups" }, [...helpGroups()].map(helpSection)),
    h("p", { class: "faint" }, "Keys sleep while you type in a field."),
  );
  document.body.append(sheet);
  sheet.showModal();
}

function helpGroups() {
  /** @type {Map<string, Map<string, string[]>>} */
  const groups = new Map();
  for (const { group, label, keys } of bound.flat()) {
    const lines = groups.get(group) ?? new Map();
    groups.set(group, lines.set(label, [...(lines.get(label) ?? []), [keys].flat()[0]]));
  }
  return groups;
}

/** @param {[string, Map<string, string[]>]} group */
function helpSection([title, lines]) {
  const rows = [...lines].map(([label, chords]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, chords.map(keyCaps))),
  );
  return h("section", {}, h("h3", {}, title), h("dl", {}, rows));
}

/** @param {KeyboardEvent} event */
function chordOf(event) {
  let key = event.key === " " ? "Space" : event.key;
  // On a Greek or Cyrillic layout, the key's place says which Latin letter is meant.
  if (/^(?![a-z])\p{L}$/iu.test(key) && event.code.startsWith("Key")) key = event.code.slice(3);
  const ctrl = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  // Many layouts need Shift, Option or AltGr to type a bracket or a digit at all.
  const symbol = /^[^a-z]$/i.test(key) && !(event.altKey && /\d/.test(key));
  const held = [
    ctrl && "Ctrl",
    !symbol && event.altKey && "Alt",
    !symbol && event.shiftKey && "Shift",
  ];
  return [...held.filter(Boolean), key.length === 1 ? key.toUpperCase() : key].join("+");
}

/**
 * Whether the focused control has a use of its own for a key.
 * @param {Element} target
 * @param {string} chord
 */
function belongsTo(target, chord) {
  if (target.matches(`${TYPED_INTO}, select`)) return true;
  if (!target.matches(PRESSED)) return false;
  if (chord === "Enter") return true;
  if (!tabbing) return false;
  const steered = target.matches("input, [role=tab]") && /^(Arrow|Home|End)/.test(chord);
  return chord === "Space" || steered;
}

addEventListener("pointerdown", () => (tabbing = false), true);
addEventListener("keydown", (event) => {
  // A browser that fills in a form sends events without a key.
  if (!event.key || event.defaultPrevented || event.isComposing) return;
  if (event.key === "Tab") tabbing = true;
  if (document.querySelector("dialog:modal")) return;
  const chord = chordOf(event);
  const binding = bound.flat().find(({ keys }) => [keys].flat().includes(chord));
  if (!binding) return;
  const target = event.target instanceof Element ? event.target : document.body;
  const { whileTyping } = binding;
  const awake = whileTyping instanceof Element ? whileTyping.contains(target) : whileTyping;
  if (!awake && belongsTo(target, chord)) return;
  event.preventDefault();
  if (!(binding.once && event.repeat)) binding.run(event);
});
