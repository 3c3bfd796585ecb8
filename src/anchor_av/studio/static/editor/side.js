// The right-hand panel: the item's form, its verification and its history, as tabs.

import { fill, h } from "../dom.js";
import { historyPanel } from "../draft/history.js";
import { verificationPanel } from "../queue/verification.js";
import { aboutSection } from "./about.js";
import { problemList } from "./controls.js";
import { describe } from "./describe.js";
import { questionSection } from "./question.js";
import { stepsSection } from "./steps.js";
import { tabs } from "./tabs.js";

/** @import { Desk } from "./desk.js" */

// Their problems are shown beside them.
const EDITED = ["question", "options", "answer", "segment", "reference", "boxes"];

/**
 * @param {Desk} desk
 * @param {() => void} draw Takes up the drawing tool.
 * @param {boolean} verifying Whether the person came to verify a finished item.
 */
export function sidePanel(desk, draw, verifying) {
  const { draft, signal } = desk;
  const form = h(
    "div",
    { class: "item-form" },
    problemList(desk, ([field]) => !EDITED.includes(field)),
    questionSection(desk),
    stepsSection(desk, draw),
    aboutSection(desk),
  );
  desk.form = form;
  // A second reviewer must not see what the first person did or thought.
  if (draft.target.review) return h("aside", {}, h("div", { class: "pane" }, form));
  const history = historyPanel(draft, describe, signal);
  const marks = h("div", { class: "marks" });
  const loadMarks = () => marks.firstChild || fill(marks, verificationPanel(draft.target.id));
  const { elements, open } = tabs([
    { label: "Item", content: form },
    { label: "Verify", content: marks, load: loadMarks },
    { label: "History", content: history.element, load: history.load },
  ]);
  if (verifying && draft.isDone) open(1);
  desk.addEventListener("reveal", () => open(0));
  return h("aside", {}, elements);
}
