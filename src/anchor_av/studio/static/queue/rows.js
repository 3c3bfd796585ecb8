// The queue's table.

import { link } from "../api.js";
import { h } from "../dom.js";
import { table } from "../lists.js";
import { ago, badge } from "./states.js";

/** @import { Session } from "../app.js" */
/** @import { Selection } from "./selection.js" */

/**
 * @param {any[]} rows
 * @param {Record<string, string>} filters
 * @param {Selection} selection
 * @param {Session} session
 */
export function queueTable(rows, filters, selection, session) {
  const { all, each } = selection.checkboxes(rows.map(({ id }) => id));
  const headings = [
    heading(h("label", { class: "tick" }, all), "44px"),
    "Item",
    heading("Needs", "23%"),
    heading("State", "172px"),
    heading("Assigned to", "10%"),
    heading("Changed", "10%"),
  ];
  const lines = rows.map((row, n) =>
    h(
      "tr",
      {},
      h("td", {}, h("label", { class: "tick" }, each[n])),
      h(
        "td",
        {},
        h(
          "a",
          {
            class: "open clip",
            href: link("edit", { id: row.id, ...filters }),
            title: [row.title, ...row.reasons].join("\n"),
          },
          row.title || h("span", { class: "faint" }, "No question yet"),
        ),
        h("small", { class: "clip" }, row.id),
      ),
      h("td", {}, needs(row, session)),
      h("td", {}, h("div", { class: "states" }, badge(row.state), badge(row.verdict))),
      h("td", { class: "clip" }, row.assignee),
      h(
        "td",
        {},
        row.updated_by && [
          h("div", { class: "clip" }, row.updated_by),
          h("small", {}, ago(row.updated_at)),
        ],
      ),
    ),
  );
  return table(headings, lines);
}

/**
 * @param {string | Node} content
 * @param {string} width
 */
function heading(content, width) {
  return h("th", { scope: "col", style: { width } }, content);
}

/**
 * Why a row needs work or, once it is finished, the way to its second review.
 * @param {any} row
 * @param {Session} session
 */
function needs({ id, state, reasons, finished_by: first }, { user }) {
  if (state === "open" || state === "started") {
    return h("div", { class: "reasons" }, reasons.join(" · "));
  }
  const title = "Annotate it again, without seeing the first person's work";
  const review = { class: "button", href: link("edit", { id, review: 1 }), title };
  return h(
    "div",
    { class: "states" },
    state === "finished" && first !== user && h("a", review, "Second review"),
    h("a", { class: "button quiet", href: link("compare", { id }) }, "Compare"),
  );
}
