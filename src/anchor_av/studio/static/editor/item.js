// The native item as the editor sees it, and small pure helpers over it.

import { trackId } from "../media/tracks.js";

/** @import { Box, Span } from "../media/tracks.js" */
/** @typedef {"visual" | "audio" | "logic"} Cue */
/**
 * @typedef {object} Step
 * @property {Cue} cue
 * @property {Span[]} spans
 * @property {Box[]} boxes
 * @property {string | null} quote
 * @property {string} description
 * @property {string} analysis
 * @property {string | null} labelled_by
 */
/**
 * @typedef {object} Item Only the fields that are shown. The others pass through untouched.
 * @property {string} media
 * @property {Span | null} segment
 * @property {string} question
 * @property {string[]} options
 * @property {string | null} answer
 * @property {Step[]} reference
 * @property {Box[]} boxes
 * @property {unknown[]} pixel_boxes Those that could not be fitted to the picture.
 * @property {string | null} trace
 * @property {{start: number, end: number, text: string}[]} subtitles
 * @property {Record<string, unknown>} tags
 * @property {string | null} labelled_by
 */

/** @type {Record<Cue, string>} */
export const CUES = { visual: "Seen", audio: "Heard", logic: "Reasoned" };
export const MAX_OPTIONS = 26;
const PAGE_TRACKS = 8;

/** @param {number} index */
export function letter(index) {
  return String.fromCharCode(65 + index);
}

/**
 * @param {Item} item
 * @param {Step} step
 */
export function isProposal(item, step) {
  return (step.labelled_by ?? item.labelled_by) === "model";
}

/**
 * The item's own label says whose its own boxes are.
 * @param {Item} item
 */
export function hasProposedBoxes({ boxes, labelled_by }) {
  return boxes.length > 0 && labelled_by === "model";
}

/** @typedef {{id: string, track: Box["track"], label: string, keys: Box[]}} Keyed */
/** @type {WeakMap<Box[], Map<string, Keyed>>} */
const grouped = new WeakMap();

/**
 * The tracks among some boxes, by id, each with its key frames in order of time.
 * @param {Box[]} boxes
 */
export function tracksOf(boxes) {
  const known = grouped.get(boxes);
  if (known) return known;
  /** @type {Map<string, Keyed>} */
  const tracks = new Map();
  for (const box of boxes) {
    const id = trackId(box);
    if (!tracks.has(id)) tracks.set(id, { id, track: box.track, label: box.label, keys: [] });
    tracks.get(id)?.keys.push(box);
  }
  for (const { keys } of tracks.values()) keys.sort((a, b) => a.seconds - b.seconds);
  grouped.set(boxes, tracks);
  return tracks;
}

/**
 * @template T
 * @param {T[]} list
 * @param {number} from
 * @param {number} to
 */
export function moved(list, from, to) {
  return list.toSpliced(from, 1).toSpliced(to, 0, list[from]);
}

/**
 * Move one end of a span. It pushes the other end along rather than pass it.
 * @param {Span} span
 * @param {number} end 0 for the start, 1 for the end.
 * @param {number} seconds
 * @returns {Span}
 */
export function withEnd([start, stop], end, seconds) {
  return end ? [Math.min(start, seconds), seconds] : [seconds, Math.max(stop, seconds)];
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * One page of the tracks: that which holds the chosen one.
 * @param {Box[]} boxes
 * @param {string | null} chosen
 */
export function someTracks(boxes, chosen) {
  const tracks = [...tracksOf(boxes).values()];
  const index = tracks.findIndex(({ id }) => id === chosen);
  const first = Math.floor(Math.max(0, index) / PAGE_TRACKS) * PAGE_TRACKS;
  return tracks.slice(first, first + PAGE_TRACKS);
}
