// Every key of the editor.

import {
  cycleTrack,
  deleteKey,
  deleteTrack,
  nameTrack,
  toggleKey,
  visitKey,
} from "./box_actions.js";
import {
  accept,
  acceptAll,
  addSpan,
  currentSpan,
  deleteStep,
  markEnd,
  moveStep,
  setCue,
  visitNeighbour,
} from "./step_actions.js";
import { fixStep } from "./step_form.js";
import { writeStep } from "./steps.js";

/** @import { Binding } from "../keys.js" */
/** @import { Desk } from "./desk.js" */
/** @import { Picture } from "./picture.js" */
/** @typedef {[Binding["keys"], string, () => unknown, Partial<Binding>?]} Line */

const ONCE = { once: true };
const ON_FRAME = ["[", "]", ",", ".", "K", "Delete", "Shift+S"];

/**
 * @param {Desk} desk
 * @param {Picture} picture
 * @param {{finish: () => unknown, skip: () => unknown, zoom: (factor: number) => void,
 *   canPropose: boolean}} more
 * @returns {Binding[]}
 */
export function shortcuts(desk, picture, { finish, skip, zoom, canPropose }) {
  // Elsewhere, as in the note of a verification, undo is the browser's own.
  const inForm = { whileTyping: desk.form ?? false };
  const always = { whileTyping: true, once: true };
  /** @type {Record<string, Line[]>} */
  const groups = {
    Playing: [
      ...playing(desk),
      [["+", "="], "Zoom the timeline", () => zoom(2)],
      ["-", "Zoom the timeline", () => zoom(1 / 2)],
    ],
    Item: [
      ["Q", "Write the question", () => desk.focus(".question")],
      ["Escape", "Leave a field, tool or box", () => backOut(desk, picture), always],
      ["Ctrl+Z", "Undo", () => desk.travel("undo"), inForm],
      [["Ctrl+Shift+Z", "Ctrl+Y"], "Redo", () => desk.travel("redo"), inForm],
      ["Ctrl+S", "Save now", () => desk.draft.save(), always],
      ["Ctrl+Enter", "Finish, and go on", finish, always],
      ["Ctrl+Shift+Enter", "Skip", skip, always],
    ],
    // Behind another tab, a 3 that was meant as a rating would change a step unseen.
    Steps: steps(desk).map(([keys, label, run, options]) => [
      keys,
      label,
      () => desk.form?.checkVisibility() && run(),
      options,
    ]),
    Boxes: boxes(desk, picture, canPropose),
  };
  return Object.entries(groups).flatMap(([group, lines]) =>
    lines.map(([keys, label, run, options]) => ({
      keys,
      label,
      group,
      run: () => desk.inOrder(run, ON_FRAME.includes([keys].flat()[0])),
      ...options,
    })),
  );
}

/**
 * @param {Desk} desk
 * @param {Picture} picture
 */
function backOut(desk, picture) {
  const { activeElement: field } = document;
  if (field instanceof HTMLElement && field.matches("input, textarea")) field.blur();
  else if (picture.tool !== "select") picture.use("select");
  else desk.choose({ track: null });
}

/**
 * @param {Desk} desk
 * @returns {Line[]}
 */
function playing(desk) {
  const { player } = desk;
  return [
    ["Space", "Play or pause", () => player.toggle(), ONCE],
    ["P", "Play the span", () => player.playSpan(currentSpan(desk)), ONCE],
    ["ArrowLeft", "One frame back, on", () => desk.move(player.stepFrames(-1))],
    ["ArrowRight", "One frame back, on", () => desk.move(player.stepFrames(1))],
    ["Shift+ArrowLeft", "One second", () => desk.move(player.seek(player.position - 1))],
    ["Shift+ArrowRight", "One second", () => desk.move(player.seek(player.position + 1))],
    ["Home", "To the span’s start, end", () => desk.seek(currentSpan(desk)[0])],
    ["End", "To the span’s start, end", () => desk.seek(currentSpan(desk)[1])],
  ];
}

/**
 * @param {Desk} desk
 * @returns {Line[]}
 */
function steps(desk) {
  return [
    ["ArrowUp", "Previous, next step", () => visitNeighbour(desk, -1)],
    ["ArrowDown", "Previous, next step", () => visitNeighbour(desk, 1)],
    ["A", "Accept, and go to the next proposal", () => accept(desk), ONCE],
    ["Shift+A", "Accept all proposals", () => acceptAll(desk)],
    ["F", "Fix the text", () => fixStep(desk)],
    ["X", "Reject or delete the step", () => deleteStep(desk), ONCE],
    ["S", "Add a step", () => writeStep(desk), ONCE],
    ["1", "Seen, heard, reasoned", () => setCue(desk, "visual")],
    ["2", "Seen, heard, reasoned", () => setCue(desk, "audio")],
    ["3", "Seen, heard, reasoned", () => setCue(desk, "logic")],
    ["[", "Start, end the span here", () => markEnd(desk, 0)],
    ["]", "Start, end the span here", () => markEnd(desk, 1)],
    ["Shift+S", "Add another span", () => addSpan(desk), ONCE],
    ["Shift+ArrowUp", "Move the step", () => moveStep(desk, -1)],
    ["Shift+ArrowDown", "Move the step", () => moveStep(desk, 1)],
  ];
}

/**
 * @param {Desk} desk
 * @param {Picture} picture
 * @param {boolean} canPropose
 * @returns {Line[]}
 */
function boxes(desk, picture, canPropose) {
  /** @type {Line} */
  const propose = ["C", "Propose a box from a click", () => picture.use("click")];
  return [
    ["N", "Draw a new box", () => picture.use("draw")],
    ["Shift+N", "Draw the box again", () => picture.use("redraw")],
    ...(canPropose ? [propose] : []),
    ["L", "Label the box", () => nameTrack(desk)],
    ["T", "Next, previous track", () => cycleTrack(desk, 1)],
    ["Shift+T", "Next, previous track", () => cycleTrack(desk, -1)],
    [",", "Previous, next key frame", () => visitKey(desk, -1)],
    [".", "Previous, next key frame", () => visitKey(desk, 1)],
    ["K", "Make or remove a key frame", () => toggleKey(desk), ONCE],
    [["Delete", "Backspace"], "Delete the key frame", () => deleteKey(desk), ONCE],
    [["Shift+Delete", "Shift+Backspace"], "Delete the track", () => deleteTrack(desk), ONCE],
    ["H", "Hide or show boxes", () => picture.toggleBoxes(), ONCE],
  ];
}
