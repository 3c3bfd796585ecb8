// The fields of the chosen step.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { iconButton, rows, setText, spanFields, textField } from "./controls.js";
import { CUES, isProposal, withEnd } from "./item.js";
import { accept, addSpan, deleteStep, moveStep, setCue } from "./step_actions.js";
import { trackList } from "./track_list.js";

/** @import { Span } from "../media/tracks.js" */
/** @import { Desk } from "./desk.js" */
/** @import { Cue, Step } from "./item.js" */

/** @param {Desk} desk */
export function fixStep(desk) {
  if (desk.step) desk.focus('[aria-label="Description"]');
}

/**
 * @param {Desk} desk
 * @param {() => void} draw Takes up the drawing tool.
 */
export function stepForm(desk, draw) {
  const verdict = verdictBar(desk);
  const cue = cueLine(desk);
  const spans = spanLine(desk);
  const tracks = trackList(desk, draw);
  const texts = /** @type {const} */ ([
    ["description", "Description", "What is seen or heard"],
    ["quote", "Quote", "Words that are spoken"],
    ["analysis", "Analysis", "What follows from it"],
  ]).map(([name, label, placeholder]) => {
    const field = textField(label, placeholder, (text) =>
      desk.editStep(
        { [name]: name === "quote" ? text || null : text },
        `${name}${desk.place.step}`,
      ),
    );
    return { name, field, line: h("label", { class: "line" }, h("span", {}, label), field) };
  });
  const lines = [cue.element, ...texts.map(({ line }) => line), spans.element, tracks.element];
  /** @param {Step} step */
  const show = (step) => {
    verdict.hidden = !isProposal(desk.item, step);
    for (const { name, field } of texts) setText(field, step[name]);
    const [, quote] = texts;
    quote.line.hidden = step.cue !== "audio" && !step.quote && !quote.field.matches(":focus");
    cue.show(step);
    spans.show(step);
    tracks.show();
  };
  // The verdict comes last, so that nothing moves under the pointer when a fix makes it go.
  return { element: h("div", { class: "step-form" }, lines, verdict), show };
}

/** @param {Desk} desk */
function verdictBar(desk) {
  /** @type {(label: string, key: string, run: (desk: Desk) => void) => HTMLElement} */
  const button = (label, key, run) =>
    h(
      "button",
      { class: label.toLowerCase(), "aria-keyshortcuts": key, onclick: () => run(desk) },
      label,
      h("kbd", { "aria-hidden": true }, key),
    );
  return h(
    "div",
    { class: "verdict-bar", role: "group", "aria-label": "Settle this proposal" },
    button("Accept", "A", accept),
    button("Fix", "F", fixStep),
    button("Reject", "X", deleteStep),
  );
}

/** @param {Desk} desk */
function cueLine(desk) {
  const cues = /** @type {Cue[]} */ (Object.keys(CUES));
  const buttons = cues.map((cue, n) => {
    const onclick = () => setCue(desk, cue);
    return h("button", { onclick, title: `${CUES[cue]} (${n + 1})`, "data-cue": cue }, CUES[cue]);
  });
  const up = iconButton("up", "Move step up", () => moveStep(desk, -1), "Shift+↑");
  const down = iconButton("down", "Move step down", () => moveStep(desk, 1), "Shift+↓");
  const element = h(
    "div",
    { class: "cue-line" },
    h("div", { class: "segmented", role: "group", "aria-label": "Cue" }, buttons),
    h("span", { class: "spacer" }),
    up,
    down,
    iconButton("trash", "Delete step", () => deleteStep(desk), "X"),
  );
  /** @param {Step} step */
  const show = (step) => {
    for (const [n, button] of buttons.entries()) button.ariaPressed = String(cues[n] === step.cue);
    up.disabled = desk.place.step === 0;
    down.disabled = desk.place.step === desk.item.reference.length - 1;
  };
  return { element, show };
}

/** @param {Desk} desk */
function spanLine(desk) {
  const list = h("div", { class: "stack" });
  const showRows = rows(list, (index) => spanRow(desk, index));
  const add = iconButton("plus", "Add a span here", () => addSpan(desk), "Shift+S");
  const stray = h(
    "small",
    { class: "stray" },
    icon("warning"),
    "Outside the spans, a box holds only at its key frames.",
  );
  const none = h("small", { class: "faint" }, "Press [ and ], or drag on the timeline");
  const element = h(
    "div",
    { class: "line" },
    h("span", {}, "When"),
    h("div", { class: "stack" }, h("div", { class: "spans" }, list, none, add), stray),
  );
  /** @param {Step} step */
  const show = ({ spans, boxes }) => {
    showRows(spans);
    none.hidden = spans.length > 0;
    element.hidden = desk.kind === "image" && !spans.length;
    stray.hidden = boxes.every(({ seconds }) =>
      spans.some(([a, b]) => a <= seconds && seconds <= b),
    );
  };
  return { element, show };
}

/**
 * @param {Desk} desk
 * @param {number} index
 */
function spanRow(desk, index) {
  const spans = () => desk.step?.spans ?? [];
  const name = `span ${index + 1}`;
  const fields = spanFields(desk, `Span ${index + 1}`, (end, seconds) => {
    desk.editStep({ spans: spans().with(index, withEnd(spans()[index], end, seconds)) });
    desk.seek(seconds);
  });
  const element = h(
    "div",
    { class: "span", onfocusin: () => desk.choose({ span: index }) },
    fields.element,
    iconButton("play", `Play ${name}`, () => desk.player.playSpan(spans()[index]), "P"),
    iconButton("close", `Remove ${name}`, () =>
      desk.editStep({ spans: spans().toSpliced(index, 1) }),
    ),
  );
  /** @param {Span} span */
  const show = (span) => {
    fields.show(span);
    element.ariaCurrent = spans().length > 1 && index === desk.place.span ? "true" : null;
  };
  return { element, show };
}
