// Modal dialogs.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/**
 * A button at the foot of a dialog. The dialog closes after `run`, unless that gives false or
 * throws. Enter in a field presses the primary one.
 * @typedef {{label: string, primary?: boolean, danger?: boolean, run?: () => unknown}} Action
 */

/**
 * Show a dialog. It leaves the page when it closes, and fires "close" then.
 * @param {string} title
 * @param {import("./dom.js").Child | import("./dom.js").Child[]} content
 * @param {(Action | HTMLElement)[]} [actions]
 */
export function openDialog(title, content, actions = []) {
  const problem = h("p", { class: "problem", role: "alert" });
  const close = () => dialog.close();

  /** @param {Action} action */
  function button({ label, primary, danger, run }) {
    const onclick = async () => {
      made.disabled = true;
      try {
        if ((await run?.()) !== false) close();
      } catch (error) {
        problem.textContent = error instanceof Error ? error.message : String(error);
      }
      made.disabled = false;
    };
    const look = danger ? "danger" : primary && "primary";
    const made = h("button", { type: primary ? "submit" : "button", class: look, onclick }, label);
    return made;
  }

  const buttons = actions.map((action) => (action instanceof Element ? action : button(action)));
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h(
      "form",
      { onsubmit: (/** @type {Event} */ event) => event.preventDefault() },
      h("h2", {}, title),
      h("div", { class: "dialog-content" }, content, problem),
      buttons.length > 0 && h("footer", {}, buttons),
      // Last, so that the first field has the focus when the dialog opens.
      h(
        "button",
        { type: "button", class: "quiet dismiss", "aria-label": "Close", onclick: close },
        icon("close"),
      ),
    ),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
