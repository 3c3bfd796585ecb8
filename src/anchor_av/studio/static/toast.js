// Brief messages at the foot of the window.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const SHOWN_MS = 3500;
const BAD_SHOWN_MS = 9000;
const MOST_AT_ONCE = 3;

/**
 * @param {string} text
 * @param {{tone?: "good" | "warn" | "bad"}} [options]
 */
export function toast(text, { tone = "good" } = {}) {
  const tray = document.getElementById("toasts");
  if (!tray) return;
  const note = h(
    "div",
    { class: `toast ${tone}` },
    icon(tone === "good" ? "check" : "warning"),
    h("span", {}, text),
  );
  for (const old of [...tray.children].reverse().slice(MOST_AT_ONCE - 1)) old.remove();
  tray.append(note);
  // Shown anew each time, so that it lies above a dialog that has opened since.
  tray.togglePopover(false);
  tray.togglePopover(true);
  setTimeout(() => note.remove(), tone === "good" ? SHOWN_MS : BAD_SHOWN_MS);
}

/**
 * Tell the person why something failed; fit for `promise.catch`.
 * @param {unknown} error
 */
export function complain(error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  toast(error instanceof Error ? error.message : String(error), { tone: "bad" });
}
