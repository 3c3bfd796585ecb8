// What keys, buttons and the pointer do to boxes. All of it concerns the chosen step's boxes, or
// the item's own when no step is chosen.

import {
  boxesAt,
  keyTimes,
  newTrack,
  removeKey,
  removeTrack,
  setKey,
  trackId,
} from "../media/tracks.js";
import { toast } from "../toast.js";
import { tracksOf } from "./item.js";

/** @import { Placed, Xyxy } from "../media/tracks.js" */
/** @import { Desk } from "./desk.js" */

/**
 * The boxes on screen. Where the chosen track does not hold, it is still given, as a `ghost`, so
 * that it can be moved into a new key frame.
 * @param {Desk} desk
 * @returns {(Placed & {ghost?: boolean})[]}
 */
export function placedBoxes({ boxes, step, track, player: { seconds, until } }) {
  const placed = boxesAt(boxes, step?.spans ?? [], seconds, until);
  if (!track || placed.some((box) => trackId(box) === track.id)) return placed;
  const ghosts = boxesAt(track.keys, [[0, Infinity]], seconds);
  return [...placed, ...ghosts.map((box) => ({ ...box, index: null, ghost: true }))];
}

/** @param {Desk} desk */
function chosenBox(desk) {
  const id = desk.track?.id;
  return placedBoxes(desk).find((box) => trackId(box) === id);
}

/**
 * Begin a track, and offer to name it.
 * @param {Desk} desk
 * @param {Xyxy} xyxy
 * @param {number} seconds
 */
export function addTrack(desk, xyxy, seconds) {
  const owner = { track: freeTrack(desk), label: "" };
  desk.editBoxes(setKey(desk.boxes, owner, seconds, xyxy));
  desk.choose({ track: trackId(owner) });
  nameTrack(desk);
}

/** A number that no step uses, since one track in two steps would mean one object.
 * @param {Desk} desk */
function freeTrack({ item }) {
  return newTrack([item, ...item.reference].flatMap((holder) => holder.boxes));
}

/** @param {Desk} desk */
export function nameTrack(desk) {
  if (desk.track) desk.focus(".track[aria-current] input");
}

/**
 * Give a box new corners, which makes this frame a key frame of its track.
 * @param {Desk} desk
 * @param {Xyxy} xyxy
 * @param {Placed} [box] The chosen one, unless given.
 */
export function placeBox(desk, xyxy, box = chosenBox(desk)) {
  if (!box) return;
  const { boxes, player } = desk;
  const twins = placedBoxes(desk).filter((other) => trackId(other) === trackId(box));
  // Boxes that share a label and a moment are separate objects, so only this one may change.
  if (twins.length > 1) {
    desk.editBoxes(boxes.map((key) => (key.xyxy === box.xyxy ? { ...key, xyxy } : key)));
  } else {
    const others = removeKey(boxes, box, player.seconds, player.until);
    desk.editBoxes(setKey(others, box, desk.seconds, xyxy));
  }
}

/** @param {Desk} desk */
export function toggleKey(desk) {
  const box = chosenBox(desk);
  if (box?.index === null) placeBox(desk, box.xyxy, box);
  else deleteKey(desk);
}

/** @param {Desk} desk */
export function deleteKey(desk) {
  const box = chosenBox(desk);
  const { seconds, until } = desk.player;
  if (!box) toast("Choose a box first.", { tone: "warn" });
  else if (box.index !== null) desk.editBoxes(removeKey(desk.boxes, box, seconds, until));
  else if (desk.track?.keys.length === 1) deleteTrack(desk);
  else toast("This is no key frame. Shift+Delete deletes the whole track.", { tone: "warn" });
}

/** @param {Desk} desk */
export function deleteTrack(desk) {
  if (desk.track) desk.editBoxes(removeTrack(desk.boxes, desk.track));
}

/**
 * Move the chosen track into a step. A model's boxes that join a person's step become theirs.
 * @param {Desk} desk
 * @param {number} index
 */
export function moveTrack(desk, index) {
  const { track, item, place } = desk;
  if (!track || !item.reference[index]) return;
  const rest = removeTrack(desk.boxes, track);
  const reference = item.reference.map((step, n) => {
    if (n === index) return { ...step, boxes: [...step.boxes, ...track.keys] };
    return n === place.step ? { ...step, boxes: rest } : step;
  });
  desk.edit(place.step === null ? { reference, boxes: rest } : { reference });
  desk.choose({ step: index, track: track.id });
}

/**
 * @param {Desk} desk
 * @param {string} label
 * @param {unknown} run
 */
export function relabel(desk, label, run) {
  const chosen = desk.track;
  if (!chosen) return;
  // Boxes held together only by their label would join another's as the new one is typed.
  const track = chosen.track ?? freeTrack(desk);
  const keys = new Set(chosen.keys);
  desk.editBoxes(
    desk.boxes.map((box) => (keys.has(box) ? { ...box, label, track } : box)),
    run,
  );
  desk.choose({ track: trackId({ track }) });
}

/**
 * Go to the next or previous key frame of the chosen track, or else of any.
 * @param {Desk} desk
 * @param {1 | -1} way
 */
export function visitKey(desk, way) {
  const { seconds, until } = desk.player;
  const times = keyTimes(desk.track?.keys ?? desk.boxes);
  const time =
    way > 0
      ? times.find((time) => time > seconds + 1e-6 && time >= until - 1e-6)
      : times.findLast((time) => time < seconds - 1e-6);
  if (time !== undefined) desk.seek(time);
}

/**
 * Choose a track, and go to its first key frame unless it is on screen.
 * @param {Desk} desk
 * @param {string} id
 */
export function visitTrack(desk, id) {
  desk.choose({ track: id });
  if (desk.track && chosenBox(desk)?.ghost) desk.seek(desk.track.keys[0].seconds);
}

/**
 * @param {Desk} desk
 * @param {1 | -1} way
 */
export function cycleTrack(desk, way) {
  const ids = [...tracksOf(desk.boxes).keys()];
  const from = desk.track ? ids.indexOf(desk.track.id) : way > 0 ? -1 : 0;
  const id = ids.at((from + way) % ids.length);
  if (id) visitTrack(desk, id);
}
