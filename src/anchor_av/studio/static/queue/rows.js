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
    heading("Needs", "25%"),
    heading("State", "172px"),
    heading("Assigned to", "10%"),
    heading("Changed", "10%"),
    heading(h("span", { role: "img", "aria-label": "Second review" }), "104px"),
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
        h("small", { class: "clip" }, [row.id, row.media].filter(Boolean).join(" · ")),
      ),
      h("td", {}, h("div", { class: "reasons" }, row.reasons.join(" · "))),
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
      h("td", { class: "number" }, reviewLink(row, session)),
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
 * The next thing to do about a row's second review, if this person can do it.
 * @param {any} row
 * @param {Session} session
 */
function reviewLink({ id, state, finished_by, review }, { user }) {
  if (review === "finished" || state === "reviewed") {
    return h("a", { class: "button", href: link("compare", { id }) }, "Compare");
  }
  if (state !== "finished" || finished_by === user) return null;
  const title = "Annotate it again, without seeing the first person's work";
  return h("a", { class: "button", href: link("edit", { id, review: 1 }), title }, "Review");
}
