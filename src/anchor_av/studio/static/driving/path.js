// The ego's path from above: where it came from, and where it went.

import { h, svg } from "../dom.js";

/**
 * @typedef {object} Drive Positions are metres, x forward and y left.
 * @property {number[][]} past
 * @property {number[][]} future
 * @property {number[][]} road The future, in pixels of the panorama.
 * @property {number} speed
 * @property {string} intent
 * @property {{lon: string, lat: string} | null} motion
 */

const [WIDTH, HEIGHT, MARGIN] = [130, 150, 12];
// A vehicle at rest is not magnified until its jitter looks like a journey.
const LEAST_METRES = 12;
const STEPS_A_SECOND = 4;

/** @param {string} label */
export function spoken(label) {
  return label === "keep" ? "keep speed" : label.toLowerCase().replaceAll("_", " ");
}

/** @param {Drive} drive */
export function pathFromAbove({ past, future, speed, intent, motion }) {
  const all = [[0, 0], ...past, ...future];
  const [[back, front], [right, left]] = [0, 1].map((axis) => {
    const values = all.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const scale = Math.min(
    (HEIGHT - 2 * MARGIN) / Math.max(front - back, LEAST_METRES),
    (WIDTH - 2 * MARGIN) / Math.max(left - right, LEAST_METRES),
  );
  /** @param {number[]} point */
  const at = ([x, y]) => [
    WIDTH / 2 - (y - (left + right) / 2) * scale,
    HEIGHT / 2 - (x - (front + back) / 2) * scale,
  ];
  const seconds = future.filter((_, step) => (step + 1) % STEPS_A_SECOND === 0).map(at);
  const metres = [50, 20, 10, 5, 2].find((length) => length * scale < WIDTH / 3) ?? 1;
  const label = "The ego’s path from above: dashed before now, with a dot for each second after";
  const drawing = svg(
    "svg",
    { class: "above", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    svg("title", {}, label),
    svg("polyline", { class: "past", points: past.map(at).join(" ") }),
    svg("polyline", { class: "future", points: [[0, 0], ...future].map(at).join(" ") }),
    seconds.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5 })),
    svg("path", { class: "ego", d: `M${at([0, 0])}m0 -6l5 11l-5 -3l-5 3z` }),
    svg("path", { class: "ruler", d: `M6 ${HEIGHT - 9}v3h${metres * scale}v-3` }),
    svg("text", { x: 6, y: HEIGHT - 13 }, `${metres} m`),
  );
  const facts = {
    Speed: `${speed.toFixed(1)} m/s`,
    Intent: spoken(intent),
    "Next 5 s": motion ? `${spoken(motion.lon)}, ${spoken(motion.lat)}` : "not logged",
  };
  const list = Object.entries(facts).flatMap(([name, text]) => [
    h("dt", {}, name),
    h("dd", {}, text),
  ]);
  return [drawing, h("dl", {}, list)];
}
