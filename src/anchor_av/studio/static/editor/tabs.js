// Panels that share one place.

import { h } from "../dom.js";

/** @param {{label: string, content: HTMLElement, load?: () => unknown}[]} pages */
export function tabs(pages) {
  /** @param {number} index */
  const open = (index) => {
    for (const [n, button] of buttons.entries()) {
      button.ariaSelected = String(n === index);
      panes[n].hidden = n !== index;
    }
    pages[index].load?.();
  };
  const buttons = pages.map(({ label }, n) =>
    h("button", { role: "tab", onclick: () => open(n) }, label),
  );
  const panes = pages.map(({ label, content }) =>
    h("div", { class: "pane", role: "tabpanel", "aria-label": label }, content),
  );
  open(0);
  return {
    elements: [h("div", { role: "tablist", "aria-label": "Panels" }, buttons), ...panes],
    open,
  };
}
