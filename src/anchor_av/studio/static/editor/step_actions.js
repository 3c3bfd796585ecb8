// What keys and buttons do to steps and their spans.

import { toast } from "../toast.js";
import { hasProposedBoxes, isProposal, moved, withEnd } from "./item.js";

/** @import { Desk } from "./desk.js" */
/** @import { Span } from "../media/tracks.js" */
/** @import { Cue, Step } from "./item.js" */

/**
 * Choose a step and go to its evidence: the first box if it has any, or else its first span.
 * @param {Desk} desk
 * @param {number | null} index Null for the item's own boxes.
 */
export function visitStep(desk, index) {
  desk.choose({ step: index, span: 0, track: null });
  const first = desk.boxes.reduce((least, box) => Math.min(least, box.seconds), Infinity);
  const seconds = desk.boxes.length ? first : desk.step?.spans[0]?.[0];
  if (seconds !== undefined) desk.seek(seconds);
}

/**
 * Go up or down the list, in which the item's own boxes come last.
 * @param {Desk} desk
 * @param {1 | -1} way
 */
export function visitNeighbour(desk, way) {
  const count = desk.item.reference.length;
  const index = (desk.place.step ?? count) + way;
  if (index >= 0 && index < count) visitStep(desk, index);
  else if (index === count && desk.item.boxes.length) visitStep(desk, null);
}

/**
 * Add a step after the chosen one.
 * @param {Desk} desk
 * @param {Span[]} [spans]
 */
export function addStep(desk, spans = []) {
  const { reference } = desk.item;
  const index = (desk.place.step ?? reference.length - 1) + 1;
  const cue = desk.kind === "audio" ? "audio" : "visual";
  /** @type {Step} */
  const step = {
    cue,
    spans,
    boxes: [],
    quote: null,
    description: "",
    analysis: "",
    labelled_by: "human",
  };
  desk.edit({ reference: reference.toSpliced(index, 0, step) });
  desk.choose({ step: index, span: 0, track: null });
}

/**
 * @param {Desk} desk
 * @param {1 | -1} way
 */
export function moveStep(desk, way) {
  const { step } = desk.place;
  if (step === null || !desk.item.reference[step + way]) return;
  desk.edit({ reference: moved(desk.item.reference, step, step + way) });
  desk.choose({ step: step + way });
}

/**
 * @param {Desk} desk
 * @param {Cue} cue
 */
export function setCue(desk, cue) {
  if (desk.step?.cue !== cue) desk.editStep({ cue });
}

/**
 * Delete the chosen step, which is how a proposal is rejected.
 * @param {Desk} desk
 */
export function deleteStep(desk) {
  const { step } = desk.place;
  if (step === null) return;
  desk.edit({ reference: desk.item.reference.toSpliced(step, 1) });
  visitStep(desk, desk.place.step);
  toast(`Step ${step + 1} was deleted. Undo brings it back.`);
}

/**
 * Accept the chosen step if it is a proposal, and go to the next one that is.
 * @param {Desk} desk
 */
export function accept(desk) {
  if (desk.step && isProposal(desk.item, desk.step)) desk.editStep({});
  if (!desk.step && hasProposedBoxes(desk.item)) acceptBoxes(desk);
  const waiting = proposals(desk);
  const next = waiting.find((index) => index > (desk.place.step ?? -1)) ?? waiting[0];
  if (next !== undefined) visitStep(desk, next);
  else if (hasProposedBoxes(desk.item)) visitStep(desk, null);
}

/**
 * Make the item's own boxes a person's work. Steps that went by the item's label keep it.
 * @param {Desk} desk
 */
function acceptBoxes(desk) {
  const reference = desk.item.reference.map((step) => {
    return { ...step, labelled_by: step.labelled_by ?? desk.item.labelled_by };
  });
  desk.edit({ reference, labelled_by: "human" });
}

/** @param {Desk} desk */
export function acceptAll(desk) {
  const { item } = desk;
  const reference = item.reference.map((step) =>
    isProposal(item, step) ? { ...step, labelled_by: "human" } : step,
  );
  desk.edit({ reference });
}

/**
 * The indices of the steps that nobody has settled.
 * @param {Desk} desk
 */
export function proposals({ item }) {
  return item.reference.flatMap((step, index) => (isProposal(item, step) ? [index] : []));
}

/**
 * Add a span to the chosen step, or to a new one if none is chosen.
 * @param {Desk} desk
 * @param {Span} [span] A second from now, unless given.
 */
export function addSpan(desk, span) {
  const now = desk.seconds;
  const last = desk.player.info?.seconds ?? Infinity;
  span ??= [now, Math.max(now, Math.min(Number((now + 1).toFixed(6)), last))];
  if (!desk.step) return addStep(desk, [span]);
  desk.editStep({ spans: [...desk.step.spans, span] });
  desk.choose({ span: desk.step.spans.length - 1 });
}

/**
 * Put one end of the chosen span at the frame on screen.
 * @param {Desk} desk
 * @param {0 | 1} end
 */
export function markEnd(desk, end) {
  const { step, seconds, place } = desk;
  if (!desk.kind || desk.kind === "image") return;
  if (!step?.spans.length) return addSpan(desk, [seconds, seconds]);
  const span = withEnd(step.spans[place.span], end, seconds);
  desk.editStep({ spans: step.spans.with(place.span, span) });
}

/**
 * The chosen span, or else the segment, or else the whole file.
 * @param {Desk} desk
 * @returns {Span}
 */
export function currentSpan({ step, place, item, player }) {
  return step?.spans[place.span] ?? item.segment ?? [0, player.info?.seconds ?? 0];
}
