// Keeps a second click or key from landing on what the first one has just brought up.

import { toast } from "./toast.js";

// Nobody has looked at an item, or even its first frame, in less than this.
const GLANCE_MS = 700;

let movingOn = false;
let arrived = -Infinity;

/** Note that a finish is about to bring up another item. */
export function moveOn() {
  movingOn = true;
}

/** Note that a view has come on screen. */
export function arrive() {
  arrived = movingOn ? performance.now() : -Infinity;
  movingOn = false;
}

/** Whether the item on screen came up too recently for a finish to be meant for it. */
export function isUnseen() {
  const unseen = movingOn || performance.now() - arrived < GLANCE_MS;
  if (unseen) toast("That was too quick to be meant for this one.", { tone: "warn" });
  return unseen;
}

// A double click is one click, except on buttons that step through something.
addEventListener(
  "click",
  (event) => {
    const pressed = event.target instanceof Element && event.target.closest("button, a");
    if (event.detail < 2 || !pressed || pressed.closest("[data-repeats]")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
