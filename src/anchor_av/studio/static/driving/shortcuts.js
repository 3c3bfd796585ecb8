// Every key of the frame editor.

/** @import { Binding } from "../keys.js" */
/** @import { Bench } from "./bench.js" */
/** @import { Picking } from "./picking.js" */
/** @typedef {[Binding["keys"], string, (event: KeyboardEvent) => unknown, Partial<Binding>?]} Line */
/** @typedef {Record<"finish" | "skip" | "previous" | "next" | "copy", () => unknown>} Moves */

const ONCE = { once: true };
const ALWAYS = { whileTyping: true, once: true };

/**
 * @param {Bench} bench
 * @param {Picking} picking
 * @param {Moves} moves
 * @param {HTMLElement} root
 * @returns {Binding[]}
 */
export function shortcuts(bench, picking, moves, root) {
  /** @param {string} selector */
  const focus = (selector) => {
    bench.dispatchEvent(new Event("reveal"));
    const field = [...root.querySelectorAll(selector)].find((each) => each.checkVisibility());
    if (field instanceof HTMLElement) field.focus();
    if (field instanceof HTMLSelectElement) field.showPicker();
  };
  const settleFirst = () =>
    bench.settle(
      bench.sheet.flags.findIndex((f) => !f.settled),
      true,
    );
  /** @type {Record<string, Line[]>} */
  const groups = {
    Elements: [
      ["N", "Add one, even within a box", () => picking.take("add")],
      ["ArrowUp", "Previous, next", () => bench.chooseAt(Math.max(0, bench.index - 1))],
      ["ArrowDown", "Previous, next", () => bench.chooseAt(bench.index + 1)],
      ["Shift+ArrowUp", "Rank it higher, lower", () => bench.move(-1)],
      ["Shift+ArrowDown", "Rank it higher, lower", () => bench.move(1)],
      ...ranks(bench),
      ["T", "Choose its type", () => focus(".step-form select"), ONCE],
      ["E", "Write its attributes", () => focus(".step-form :is(input, textarea)")],
      ["B", "Mark it again", () => picking.take("redraw")],
      [["X", "Delete", "Backspace"], "Delete it", () => bench.remove(), ONCE],
    ],
    Scene: [
      ["ArrowLeft", "Previous, next frame", moves.previous, ONCE],
      ["ArrowRight", "Previous, next frame", moves.next, ONCE],
      ["C", "Copy the previous frame", moves.copy, ONCE],
      ["Z", "Zoom to the element, and back", () => picking.zoom(), ONCE],
      ["H", "Hide or show marks", () => picking.toggleMarks(), ONCE],
    ],
    Frame: [
      ["F", "Settle the first flag", settleFirst, ONCE],
      ["R", "Write the rationale, the plan", () => focus("[aria-label=Rationale]")],
      ["P", "Write the rationale, the plan", () => focus("[aria-label=Plan]")],
      ["Escape", "Leave a field, tool or element", () => backOut(bench, picking), ALWAYS],
      ["Ctrl+Z", "Undo", () => bench.travel("undo"), { whileTyping: true }],
      [["Ctrl+Shift+Z", "Ctrl+Y"], "Redo", () => bench.travel("redo"), { whileTyping: true }],
      ["Ctrl+S", "Save now", () => bench.draft.save(), ALWAYS],
      ["Ctrl+Enter", "Finish, and go on", moves.finish, ALWAYS],
      ["Ctrl+Shift+Enter", "Skip", moves.skip, ALWAYS],
    ],
  };
  return Object.entries(groups).flatMap(([group, lines]) =>
    lines.map(([keys, label, run, options]) => ({ keys, label, group, run, ...options })),
  );
}

/**
 * @param {Bench} bench
 * @returns {Line[]}
 */
function ranks(bench) {
  return Array.from({ length: bench.words.most }, (_, index) => [
    String(index + 1),
    "Give it this rank",
    () => bench.move(Math.min(index, bench.sheet.elements.length - 1) - bench.index),
  ]);
}

/**
 * @param {Bench} bench
 * @param {Picking} picking
 */
function backOut(bench, picking) {
  const { activeElement: field } = document;
  if (field instanceof HTMLElement && field.matches("input, textarea, select")) field.blur();
  else if (picking.aim) picking.take(null);
  else bench.choose(null);
}
