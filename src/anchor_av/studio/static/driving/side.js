// The right-hand panel: a frame's flags and its elements by rank, and its history.

import { fill, h } from "../dom.js";
import { historyPanel } from "../draft/history.js";
import { addButton, rows } from "../editor/controls.js";
import { tabs } from "../editor/tabs.js";
import { icon } from "../icons.js";
import { elementForm } from "./element_form.js";
import { otherProblems } from "./fields.js";
import { describe, gist, isClick, maskOf, toneOf } from "./sheet.js";

/** @import { Bench } from "./bench.js" */
/** @import { Picking } from "./picking.js" */
/** @import { Flag, Pick } from "./sheet.js" */

/**
 * @param {Bench} bench
 * @param {Picking} picking
 */
export function sidePanel(bench, picking) {
  const parts = [otherProblems(bench), flagSection(bench), elementSection(bench, picking)];
  const form = h("div", { class: "item-form" }, parts);
  // A second reviewer must not see what the first person did.
  if (bench.draft.target.review) return h("aside", {}, h("div", { class: "pane" }, form));
  const history = historyPanel(bench.draft, describe, bench.signal);
  const { elements, open } = tabs([
    { label: "Frame", content: form },
    { label: "History", content: history.element, load: history.load },
  ]);
  bench.addEventListener("reveal", () => open(0));
  return h("aside", {}, elements);
}

/** @param {Bench} bench */
function flagSection(bench) {
  const list = h("ul", { class: "flags" });
  const count = h("span", { class: "faint" });
  const header = h("header", {}, h("h2", {}, "Flags"), count);
  const element = h("section", { "aria-label": "Flags" }, header, list);
  const show = rows(list, (index) => flagRow(bench, index));
  bench.watch(() => {
    const { flags } = bench.sheet;
    const open = flags.filter(({ settled }) => !settled).length;
    element.hidden = !flags.length;
    count.textContent = open ? `${open} to settle` : "All settled";
    show(flags);
  });
  return element;
}

/**
 * @param {Bench} bench
 * @param {number} index
 */
function flagRow(bench, index) {
  const own = () => bench.sheet.flags[index];
  const [sign, reason] = [h("span"), h("span")];
  const subject = h("button", { class: "subject", onclick: () => bench.choose(own().element) });
  const settle = h("button", { onclick: () => bench.settle(index, !own().settled) });
  const element = h("li", {}, sign, h("p", {}, subject, reason), settle);
  /** @param {Flag} flag */
  const show = (flag) => {
    const at = bench.sheet.elements.findIndex(({ key }) => key === flag.element);
    element.classList.toggle("settled", flag.settled);
    element.title = `Flagged by the tool “${flag.tool}”`;
    fill(sign, icon(flag.settled ? "check" : "warning"));
    subject.hidden = at < 0;
    subject.textContent = `Element ${at + 1}`;
    subject.style.setProperty("--cue", `var(--${toneOf(at)})`);
    reason.textContent = flag.reason;
    settle.textContent = flag.settled ? "Reopen" : "Settle";
    settle.className = flag.settled ? "quiet" : "";
  };
  return { element, show };
}

/**
 * @param {Bench} bench
 * @param {Picking} picking
 */
function elementSection(bench, picking) {
  const list = h("div", { class: "picks" });
  const count = h("span", { class: "faint" });
  const add = addButton("Add", () => picking.take("add"), "Add an element, even within a box (N)");
  const none = h(
    "p",
    { class: "no-steps" },
    "Click what the driving decision rests on, the most important first, or drag a box around it. ",
    "A frame can also have no such element.",
  );
  const form = elementForm(bench, picking);
  const show = rows(list, (index) => card(bench, picking, index));
  list.append(form);
  let shown = -1;
  bench.watch(() => {
    const { sheet, index, words } = bench;
    show(sheet.elements);
    if (index >= 0 && form.previousElementSibling !== list.querySelectorAll(".head")[index]) {
      place(form, list.querySelectorAll(".head")[index]);
    }
    form.hidden = index < 0;
    form.style.setProperty("--cue", `var(--${toneOf(index)})`);
    if (index !== shown) form.scrollIntoView({ block: "nearest" });
    shown = index;
    count.textContent = `${sheet.elements.length} of ${words.most}`;
    none.hidden = sheet.elements.length > 0;
    add.disabled = bench.isFull;
  });
  const header = h("header", {}, h("h2", {}, "Elements"), count, h("i", { class: "spacer" }), add);
  return h("section", { "aria-label": "Elements" }, header, none, list);
}

/**
 * Moving a node takes the focus from it, which someone who is ranking by keyboard needs.
 * @param {HTMLElement} form
 * @param {Element} head
 */
function place(form, head) {
  const focused = form.querySelector("button:focus");
  head.after(form);
  if (focused instanceof HTMLElement) focused.focus();
}

/**
 * @param {Bench} bench
 * @param {Picking} picking
 * @param {number} index
 */
function card(bench, { proposals }, index) {
  const [name, said] = [h("span", { class: "cue" }), h("span", { class: "when clip" })];
  const shape = h("span", { class: "badge" });
  const style = { "--cue": `var(--${toneOf(index)})` };
  const head = { class: "head", style, onclick: () => bench.chooseAt(index) };
  const rank = h("span", { class: "ordinal" }, index + 1);
  const element = h("button", head, rank, name, said, shape);
  /** @param {Pick} pick */
  const show = (pick) => {
    const chosen = index === bench.index;
    const marked = maskOf(pick) ? "Mask" : isClick(pick) ? "Click" : "Box";
    element.ariaExpanded = String(chosen);
    name.textContent = pick.type || "No type yet";
    said.textContent = chosen ? "" : gist(pick);
    shape.textContent = proposals.awaits(pick.key) ? "Finding its mask…" : marked;
  };
  return { element, show };
}
