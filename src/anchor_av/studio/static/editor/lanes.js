// The timeline: a lane for each step, with the chosen one's tracks beneath it.

import { Timeline } from "../media/timeline.js";
import { keyTimes } from "../media/tracks.js";
import { CUES, someTracks } from "./item.js";
import { addSpan } from "./step_actions.js";

/** @import { Box, Span } from "../media/tracks.js" */
/** @import { Desk } from "./desk.js" */

// More diamonds than this would merge into a bar, and only slow the timeline down.
const MAX_LANE_KEYS = 200;
const [SEGMENT, LOOSE, TRACK] = ["segment", "boxes", "track "];

/** @param {Desk} desk */
export function timelineOf(desk) {
  /** @type {(lane: string, span?: number | null) => void} */
  const choose = (lane, span) => {
    if (lane.startsWith(TRACK)) desk.choose({ track: lane.slice(TRACK.length) });
    else if (lane === LOOSE) desk.choose({ step: null });
    else if (lane !== SEGMENT) desk.choose({ step: Number(lane), span: span ?? 0 });
  };
  const timeline = new Timeline(desk.player, {
    onSelect: choose,
    onSpan: (lane, index, span) => {
      if (lane === SEGMENT) return desk.edit({ segment: span });
      choose(lane, index);
      desk.editStep({ spans: desk.step?.spans.with(index, span) });
    },
    onNewSpan: (lane, span) => {
      if (lane === SEGMENT) return desk.edit({ segment: span });
      choose(lane);
      addSpan(desk, span);
    },
  });
  desk.watch(() => {
    desk.player.segment = desk.item.segment;
    timeline.show({ lanes: lanes(desk), lines: desk.item.subtitles });
  });
  return timeline;
}

/** @type {WeakMap<Box[], number[]>} Typing must not sort thousands of key frames anew. */
const sorted = new WeakMap();

/** @param {Box[]} boxes */
function keysOf(boxes) {
  if (!sorted.has(boxes)) {
    const times = keyTimes(boxes);
    const stride = Math.ceil(times.length / MAX_LANE_KEYS);
    sorted.set(
      boxes,
      times.filter((_, n) => n % stride === 0 || n === times.length - 1),
    );
  }
  return sorted.get(boxes) ?? [];
}

/** @param {Desk} desk */
function lanes(desk) {
  const { item, place } = desk;
  const plain = { tone: "other", spans: /** @type {Span[]} */ ([]), keys: [], editable: false };
  const tracks = someTracks(desk.boxes, place.track).map((track) => ({
    ...plain,
    id: TRACK + track.id,
    label: `↳ ${track.label || "unnamed"}`,
    tone: desk.step?.cue ?? "other",
    keys: keysOf(track.keys),
    selected: track.id === place.track,
  }));
  const steps = item.reference.flatMap(({ cue, spans, boxes }, index) => {
    const chosen = index === place.step;
    const lane = { id: String(index), label: `${index + 1} ${CUES[cue]}`, tone: cue, spans };
    const keys = chosen ? [] : keysOf(boxes);
    return [
      { ...lane, keys, selected: chosen && place.span, editable: true },
      ...(chosen ? tracks : []),
    ];
  });
  const segment = item.segment
    ? [{ ...plain, id: SEGMENT, label: "Segment", spans: [item.segment], editable: true }]
    : [];
  const loose = item.boxes.length
    ? [{ ...plain, id: LOOSE, label: "Item’s boxes", keys: keysOf(item.boxes) }]
    : [];
  return [...segment, ...steps, ...loose, ...(place.step === null ? tracks : [])];
}
