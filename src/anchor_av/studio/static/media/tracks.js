// Where boxes are between their key frames. `boxesAt` mirrors core/tracks.py, which scores them.

/**
 * @typedef {[number, number, number, number]} Xyxy
 * @typedef {[number, number]} Span
 * @typedef {{track?: string | number | null, label?: string}} Track
 * @typedef {{seconds: number, xyxy: Xyxy, label: string, track: string | number | null}} Box
 * @typedef {{track: Box["track"], label: string, xyxy: Xyxy, index: number | null}} Placed
 */

const ROUNDING = 1e-6;
/** The scorer's rules, as the server tells them. `box_seconds` is how far from its key a box holds. */
export const rules = { box_seconds: 0 };

/**
 * Boxes with the same track, or else the same label, are key frames of one object.
 * @param {Track} box
 */
export function trackId({ track = null, label = "" }) {
  return JSON.stringify([track, track === null ? label : ""]);
}

/**
 * The boxes that hold at a moment. `index` is the place in `boxes` of a key frame at that moment.
 *
 * Keys that were not made here often lie between two frames. With `until`, the time of the next
 * frame, they count as key frames of the frame on screen, here and in `removeKey`.
 * @param {Box[]} boxes
 * @param {Span[]} spans
 * @param {number} seconds
 * @param {number} [until]
 * @returns {Placed[]}
 */
export function boxesAt(boxes, spans, seconds, until = seconds) {
  const span = spans.find((each) => covers(each, seconds, ROUNDING));
  const near = boxes.filter(
    (box) => span || Math.abs(box.seconds - seconds) <= rules.box_seconds + ROUNDING,
  );
  /** @type {Map<string, Box[]>} */
  const tracks = new Map();
  for (const box of near.sort((a, b) => a.seconds - b.seconds)) {
    const id = trackId(box);
    if (!tracks.get(id)?.push(box)) tracks.set(id, [box]);
  }
  return [...tracks.values()]
    .flatMap((keys) => trackAt(keys, span, seconds))
    .map(({ xyxy, from }) => {
      const index = boxes.indexOf(from.find((key) => isAt(key, seconds, until)) ?? NO_KEY);
      const { track = null, label = "" } = boxes[index] ?? from[0];
      return { track, label, xyxy, index: index < 0 ? null : index };
    });
}

const NO_KEY = /** @type {Box} */ ({});

/**
 * Each box of one track, with the keys that it comes from.
 * @param {Box[]} all In order of time.
 * @param {Span | undefined} span
 * @param {number} seconds
 * @returns {{xyxy: Xyxy, from: Box[]}[]}
 */
function trackAt(all, span, seconds) {
  const within = span ? all.filter((key) => covers(span, key.seconds, rules.box_seconds)) : [];
  const keys = within.length ? within : all;
  const times = keyTimes(keys);
  const after = times.filter((time) => time < seconds).length;
  // Several keys at one moment are several objects, which cannot be paired up to interpolate.
  if (span && after > 0 && after < times.length && times.length === keys.length) {
    const [first, second] = [keys[after - 1], keys[after]];
    const share = (seconds - first.seconds) / (second.seconds - first.seconds);
    const xyxy = first.xyxy.map((edge, axis) => edge + (second.xyxy[axis] - edge) * share);
    return [{ xyxy: /** @type {Xyxy} */ (xyxy), from: [first, second] }];
  }
  const distance = (/** @type {number} */ time) => Number(Math.abs(time - seconds).toFixed(6));
  const nearest = times
    .slice(Math.max(0, after - 1), after + 1)
    .reduce((best, time) => (distance(time) < distance(best) ? time : best));
  return keys.filter((key) => key.seconds === nearest).map((key) => ({ ...key, from: [key] }));
}

/**
 * New boxes, in which a track has this key frame in place of any that it had at that moment.
 * @param {Box[]} boxes
 * @param {Track} owner
 * @param {number} seconds
 * @param {Xyxy} xyxy
 * @returns {Box[]}
 */
export function setKey(boxes, owner, seconds, xyxy) {
  const key = { seconds, xyxy, label: owner.label ?? "", track: owner.track ?? null };
  return [...removeKey(boxes, owner, seconds), key].sort((a, b) => a.seconds - b.seconds);
}

/**
 * @param {Box[]} boxes
 * @param {Track} owner
 * @param {number} seconds
 * @param {number} [until]
 */
export function removeKey(boxes, owner, seconds, until = seconds) {
  return boxes.filter((box) => !(trackId(box) === trackId(owner) && isAt(box, seconds, until)));
}

/**
 * @param {Box[]} boxes
 * @param {Track} owner
 */
export function removeTrack(boxes, owner) {
  return boxes.filter((box) => trackId(box) !== trackId(owner));
}

/**
 * The moments at which one track, or else any, has a key frame, in order.
 * @param {Box[]} boxes
 * @param {Track} [owner]
 */
export function keyTimes(boxes, owner) {
  const keys = owner ? boxes.filter((box) => trackId(box) === trackId(owner)) : boxes;
  return [...new Set(keys.map((key) => key.seconds))].sort((a, b) => a - b);
}

/**
 * The lowest number from 1 up that is no box's track.
 * @param {Box[]} boxes
 */
export function newTrack(boxes) {
  const taken = new Set(boxes.map((box) => String(box.track)));
  let track = 1;
  while (taken.has(String(track))) track += 1;
  return track;
}

/**
 * @param {Box} key
 * @param {number} seconds
 * @param {number} until
 */
function isAt(key, seconds, until) {
  const late = key.seconds - seconds;
  return late >= -ROUNDING && (late <= ROUNDING || key.seconds < until - ROUNDING);
}

/**
 * @param {Span} span
 * @param {number} seconds
 * @param {number} slack
 */
function covers([start, end], seconds, slack) {
  return start - slack <= seconds && seconds <= end + slack;
}
