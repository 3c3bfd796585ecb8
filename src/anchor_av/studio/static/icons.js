// Line icons on a 16 px grid, in the colour of the text around them.

import { svg } from "./dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z";

const PATHS = {
  back: "M13 8H3M7 4 3 8l4 4",
  box: "M2.5 5.5v-3h3M10.5 2.5h3v3M13.5 10.5v3h-3M5.5 13.5h-3v-3",
  check: "m3 8.5 3.2 3.2L13 4.5",
  close: "m4 4 8 8M12 4l-8 8",
  down: "m4 6 4 4 4-4",
  download: "M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  eye: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8zM8 6a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  film: "M2 3h12v10H2zM5 3v10M11 3v10M2 8h3M11 8h3",
  fit: "M2.5 4v8M13.5 4v8M5 8h6M6.5 6.3 4.8 8l1.7 1.7M9.5 6.3 11.2 8 9.5 9.7",
  forward: "M3 8h10M9 4l4 4-4 4",
  help: `${RING}M6.2 6.4a1.85 1.85 0 1 1 2.7 1.7c-.6.3-.9.6-.9 1.2M8 11.3v.1`,
  history: `${RING}M8 5v3l2 1.5`,
  left: "m10 4-4 4 4 4",
  minus: "M3 8h10",
  moon: "M13.5 9.5a5.75 5.75 0 0 1-7-7 5.75 5.75 0 1 0 7 7z",
  muted: "M2.5 6v4H5l3 2.8V3.2L5 6zM10.8 6.3l3.2 3.4M14 6.3l-3.2 3.4",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  person:
    "M8 2.5a2.6 2.6 0 1 0 0 5.2 2.6 2.6 0 0 0 0-5.2zM3 13.5c.6-2.3 2.4-3.5 5-3.5s4.4 1.2 5 3.5",
  play: "M5 3v10l8-5z",
  plus: "M8 3v10M3 8h10",
  redo: "m10.5 3 3 3-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h3",
  right: "m6 4 4 4-4 4",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  sound: "M2.5 6v4H5l3 2.8V3.2L5 6zM10.5 6a2.8 2.8 0 0 1 0 4M12.3 4.2a5.4 5.4 0 0 1 0 7.6",
  sun: "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM8 1.5v1.2M8 13.3v1.2M1.5 8h1.2M13.3 8h1.2M3.4 3.4l.8.8M11.8 11.8l.8.8M3.4 12.6l.8-.8M11.8 4.2l.8-.8",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.3 4.5l.6 9h6.2l.6-9",
  undo: "m5.5 3-3 3 3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  up: "m4 10 4-4 4 4",
  diamond: "M8 3l5 5-5 5-5-5z",
  pointer: "M3.5 2.5 13 7l-4.2 1.6L7 13z",
  wand: "m2.5 13.5 7-7M11.5 1.8v1.7M11.5 6.5v1.4M14.4 4.8H13M9.6 3.2l-.9-.8M13.4 6.8l.7.7",
  earlier: "m5 5-3 3 3 3M11 5l3 3-3 3-3-3z",
  later: "m11 5 3 3-3 3M5 5l3 3-3 3-3-3z",
  warning: "M8 2.5 14 13H2zM8 6.7v2.8M8 11.3v.1",
};

/**
 * An icon is decoration: give the control that holds it a label.
 * @param {keyof typeof PATHS} name
 */
export function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
