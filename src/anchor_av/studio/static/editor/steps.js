// The ordered steps, with the chosen one open, and after them the item's own boxes.

import { h } from "../dom.js";
import { addButton, problemList, rows } from "./controls.js";
import { CUES, counted, hasProposedBoxes, isProposal, tracksOf } from "./item.js";
import { accept, acceptAll, addStep, proposals, visitStep } from "./step_actions.js";
import { fixStep, stepForm } from "./step_form.js";
import { spanText } from "./times.js";
import { trackList } from "./track_list.js";

/** @import { Desk } from "./desk.js" */
/** @import { Step } from "./item.js" */

/** @param {Desk} desk */
export function writeStep(desk) {
  addStep(desk);
  fixStep(desk);
}

/**
 * @param {Desk} desk
 * @param {() => void} draw Takes up the drawing tool.
 */
export function stepsSection(desk, draw) {
  const form = stepForm(desk, draw);
  const list = h("ol", { class: "steps" });
  const showRows = rows(list, (index) => stepCard(desk, index, form));
  const waiting = h("span", { class: "faint clip" });
  const all = h(
    "button",
    { class: "quiet", title: "Accept every proposal (Shift+A)", onclick: () => acceptAll(desk) },
    "Accept all",
  );
  const none = h("p", { class: "no-steps" }, "Add what must be seen or heard to answer, in order.");
  const loose = looseBoxes(desk, draw);
  desk.watch(() => {
    const count = proposals(desk).length;
    waiting.textContent = count ? `${count} to settle` : "";
    all.hidden = count < 2;
    none.hidden = desk.item.reference.length > 0;
    showRows(desk.item.reference);
    if (!desk.step) form.element.remove();
    loose.show();
  });
  const add = addButton("Add step", () => writeStep(desk), "Add a step (S)");
  return h(
    "section",
    { "aria-label": "Steps" },
    h("header", {}, h("h2", {}, "Steps"), waiting, h("span", { class: "spacer" }), all, add),
    problemList(desk, ([field, index]) => field === "reference" && !index),
    doubts(desk),
    none,
    list,
    loose.element,
    problemList(desk, ([field]) => field === "boxes"),
  );
}

/**
 * What the checks of a machine's draft found. The top bar has no room for all of it.
 * @param {Desk} desk
 */
function doubts({ draft }) {
  const reasons = draft.document.extra?.review?.reasons;
  if (!Array.isArray(reasons) || !reasons.length) return null;
  const lines = reasons.map((reason) => h("li", {}, String(reason)));
  return h("ul", { class: "doubts", "aria-label": "Doubts about the draft" }, lines);
}

/**
 * @param {Desk} desk
 * @param {number} index
 * @param {ReturnType<typeof stepForm>} form There is one, which moves to the chosen step.
 */
function stepCard(desk, index, form) {
  const [title, when, gist] = ["cue", "when clip", "gist"].map((name) =>
    h("span", { class: name }),
  );
  const proposal = h("span", { class: "badge warn" }, "Proposal");
  const head = h(
    "button",
    { class: "head", onclick: () => visitStep(desk, index) },
    h("span", { class: "ordinal" }, index + 1),
    title,
    when,
    proposal,
    gist,
  );
  const problems = problemList(desk, ([field, n]) => field === "reference" && n === String(index));
  const element = h("li", { class: "card" }, head, problems);
  /** @param {Step} step */
  const show = (step) => {
    const chosen = index === desk.place.step;
    const boxes = tracksOf(step.boxes).size;
    element.dataset.cue = step.cue;
    head.ariaExpanded = String(chosen);
    title.textContent = CUES[step.cue];
    when.textContent = [...step.spans.map(spanText), boxes && counted(boxes, "track")]
      .filter(Boolean)
      .join(" · ");
    gist.textContent = step.description || (step.quote && `“${step.quote}”`) || step.analysis;
    gist.hidden = chosen;
    proposal.hidden = !isProposal(desk.item, step);
    if (!chosen) return;
    form.show(step);
    if (form.element.parentNode === element) return;
    // Moving an element drops the focus that is within it.
    const focused = form.element.querySelector(":focus");
    element.append(form.element);
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    queueMicrotask(() => element.scrollIntoView({ block: "nearest" }));
  };
  return { element, show };
}

/**
 * @param {Desk} desk
 * @param {() => void} draw
 */
function looseBoxes(desk, draw) {
  const tracks = trackList(desk, draw);
  const when = h("span", { class: "when clip" });
  const proposal = h("span", { class: "badge warn" }, "Proposal");
  const head = h(
    "button",
    { class: "head", onclick: () => visitStep(desk, null) },
    h("span", { class: "cue" }, "Item’s boxes"),
    when,
    proposal,
  );
  const settle = h("button", { onclick: () => accept(desk) }, "Accept these boxes");
  const body = h("div", { class: "step-form" }, tracks.element, settle);
  const unfit = h("p", { class: "no-steps" });
  const element = h("div", { class: "card loose" }, head, unfit);
  const show = () => {
    const count = tracksOf(desk.item.boxes).size;
    const hidden = desk.item.pixel_boxes.length;
    proposal.hidden = settle.hidden = !hasProposedBoxes(desk.item);
    unfit.hidden = !hidden;
    unfit.textContent = `Boxes that do not fit this file, and are not exported: ${hidden}. Start the studio with the original video, and see History.`;
    element.hidden = desk.kind === "audio" && !count;
    when.textContent = count ? counted(count, "track") : "that belong to no step";
    head.ariaExpanded = String(!desk.step);
    if (desk.step) return body.remove();
    tracks.show();
    if (!body.parentNode) element.append(body);
  };
  return { element, show };
}
