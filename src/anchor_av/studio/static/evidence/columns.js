// One account as a column of text, whose times and boxes play in the theatre.

import { h } from "../dom.js";
import { CUES } from "../editor/item.js";
import { icon } from "../icons.js";
import { useStyles } from "../styles.js";

useStyles(import.meta.resolve("./evidence.css"));

/** @import { Child } from "../dom.js" */
/** @import { Account, Mark, Step, Theatre } from "./theatre.js" */

// A tracked object can have hundreds of key frames, which the timeline shows better.
const MOST_BOX_BUTTONS = 4;

/** @param {number} value */
export function seconds(value) {
  return `${Number(value.toFixed(2))} s`;
}

/** @param {number[]} span */
export function spanText([start, end]) {
  return `${Number(start.toFixed(2))}–${seconds(end)}`;
}

/**
 * @param {Account} account
 * @param {string} title
 * @param {...(Child | Child[])} content
 */
export function column(account, title, ...content) {
  return h(
    "article",
    { class: "account", "aria-label": title, style: { "--side": `var(--${account.tone})` } },
    h("h2", { title }, h("i", { class: "swatch" }), h("span", { class: "clip" }, title)),
    ...content,
  );
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} content
 */
export function part(title, ...content) {
  return h("section", {}, h("h3", {}, title), ...content);
}

/**
 * @param {string} title
 * @param {string} text
 * @param {boolean} [open]
 */
export function folded(title, text, open = false) {
  return h("details", { open }, h("summary", {}, title), h("pre", {}, text));
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  const rows = pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: "facts" }, rows);
}

/**
 * The options with the right one marked, or else the answer.
 * @param {{options: string[], answer: string | null}} item
 */
export function answerOf({ options, answer }) {
  if (!options.length) return h("p", { class: answer ? "said" : "faint" }, answer ?? "No answer");
  const tick = () => h("span", { role: "img", "aria-label": "the answer" }, icon("check"));
  const rows = options.map((option) =>
    h("li", { class: option === answer && "right" }, option, option === answer && tick()),
  );
  return h("ol", { class: "choices" }, rows);
}

/**
 * @param {Account} account
 * @param {Theatre} theatre
 */
export function stepsOf(account, theatre) {
  const cards = account.steps.map((step) => stepCard(step, account, theatre));
  const loose = boxButtons(account.boxes ?? [], account, theatre);
  if (loose.length)
    cards.push(h("li", {}, h("div", { class: "cites" }, "Boxes of no step", loose)));
  return cards.length ? h("ol", { class: "cards" }, cards) : h("p", { class: "faint" }, "No steps");
}

/**
 * @param {Step} step
 * @param {Account} account
 * @param {Theatre} theatre
 */
function stepCard(step, account, theatre) {
  const spans = step.spans.map((span) =>
    h(
      "button",
      { "aria-label": `Play ${spanText(span)}`, onclick: () => theatre.player.playSpan(span) },
      icon("play"),
      spanText(span),
    ),
  );
  return h(
    "li",
    {},
    h(
      "div",
      { class: "cites" },
      h("b", {}, CUES[step.cue]),
      spans,
      step.unreadable?.map((text) => unreadable("time", text)),
      boxButtons(step.boxes, account, theatre),
    ),
    step.quote ? h("q", {}, step.quote) : null,
    step.description ? h("p", {}, step.description) : null,
    step.analysis ? h("p", { class: "faint" }, step.analysis) : null,
  );
}

/**
 * @param {Mark[]} marks
 * @param {Account} account
 * @param {Theatre} theatre
 * @returns {HTMLElement[]}
 */
function boxButtons(marks, account, theatre) {
  const shown = account.cited ? marks : marks.slice(0, MOST_BOX_BUTTONS);
  const buttons = shown.map((mark) => {
    if (!mark.xyxy || mark.seconds === null) return unreadable("box");
    const label = `Show the box at ${seconds(mark.seconds)}`;
    const onclick = () => theatre.stopAt(mark);
    const look = { "aria-label": label, title: mark.label || label, onclick };
    return h("button", look, icon("box"), seconds(mark.seconds));
  });
  const more = marks.length - shown.length;
  return more ? [...buttons, h("small", { class: "faint" }, `+${more}`)] : buttons;
}

/**
 * @param {string} what
 * @param {string} [text]
 */
function unreadable(what, text) {
  return h("span", { class: "badge warn", title: text }, `unreadable ${what}`);
}
