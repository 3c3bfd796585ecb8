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
    session.mode === "driving" ? "Frame" : "Item",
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
            href: link("edit", { id: row.id, review: row.blind ? 1 : null, ...filters }),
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
function needs({ id, state, reasons, authors, reviews }, { user }) {
  if (state === "open" || state === "started") {
    return h("div", { class: "reasons" }, reasons.join(" · "));
  }
  const compare = link("compare", { id });
  const names = Object.keys(reviews);
  const finished = names.filter((name) => reviews[name] === "finished");
  /** @type {(text: string) => HTMLElement} */
  const note = (text) => h("small", { class: "clip faint", title: text }, text);
  /** @type {(href: string, text: string, title?: string) => HTMLElement} */
  const way = (href, text, title) => h("a", { class: "button", href, title }, text);
  if (finished.length && (state === "reviewed" || reviews[user] !== "started")) {
    const by = note(`Second review by ${finished.join(", ")}`);
    return h("div", { class: "states" }, way(compare, "Compare"), by);
  }
  const title = "Annotate it again, without seeing the first person's work";
  const mayReview = names.includes(user) || !authors.includes(user);
  return h(
    "div",
    { class: "states" },
    mayReview && way(link("edit", { id, review: 1 }), "Second review", title),
    names.length > 0 && note(`Begun by ${names.join(", ")}`),
    !names.length && !mayReview && note("A second review by someone else"),
  );
}
