// Looking closer at a picture: the wheel magnifies about the pointer, the middle button pans.

import { h } from "../dom.js";
import { drag } from "./drag.js";
import { clamp, wheelFactor } from "./measures.js";

const MOST = 16;
const MARGINS_PIXELS = 14;

/**
 * The picture grows rather than being scaled, so that outlines and handles on it keep their size.
 * @param {HTMLElement} frame
 * @param {HTMLElement} picture Centred in the frame, and sized by `--zoom`.
 * @returns {(zoom: number, point: number[]) => void} Magnifies about a point of the picture, in 0..1.
 */
export function magnify(frame, picture) {
  let [zoom, x, y] = [1, 0, 0];
  const label = "Show the whole picture";
  const reset = h("button", { class: "player-zoom", hidden: true, title: label });
  /** @type {(next: number, across: number, down: number) => void} */
  const place = (next, across, down) => {
    zoom = next;
    picture.style.setProperty("--zoom", String(zoom));
    const spareX = Math.max(0, picture.offsetWidth + MARGINS_PIXELS - frame.clientWidth) / 2;
    const spareY = Math.max(0, picture.offsetHeight + MARGINS_PIXELS - frame.clientHeight) / 2;
    [x, y] = [clamp(across, -spareX, spareX), clamp(down, -spareY, spareY)];
    picture.style.translate = `calc(${x}px - 50%) calc(${y}px - 50%)`;
    reset.hidden = zoom === 1;
    reset.textContent = `${zoom.toFixed(1)}× · Fit`;
  };
  reset.addEventListener("click", () => place(1, 0, 0));
  frame.append(reset);
  frame.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { left, top, width, height } = frame.getBoundingClientRect();
    const [atX, atY] = [event.clientX - left - width / 2, event.clientY - top - height / 2];
    const next = clamp(zoom * wheelFactor(event), 1, MOST);
    place(next, atX + ((x - atX) * next) / zoom, atY + ((y - atY) * next) / zoom);
  });
  frame.addEventListener("pointerdown", (press) => {
    if (press.button !== 1) return;
    press.preventDefault();
    const [fromX, fromY] = [x - press.clientX, y - press.clientY];
    drag(frame, press, { move: (to) => place(zoom, fromX + to.clientX, fromY + to.clientY) });
  });
  return (wanted, [across, down]) => {
    const next = clamp(wanted, 1, MOST);
    const [width, height] = [picture.offsetWidth, picture.offsetHeight].map((side) => side / zoom);
    place(next, (0.5 - across) * width * next, (0.5 - down) * height * next);
  };
}
