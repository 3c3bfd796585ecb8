// How far the team has come, who did what, and how well people agree.

import { api, link } from "../api.js";
import { fill, h } from "../dom.js";
import { number, table } from "../lists.js";
import { badge, doneCount, meter, STATES, VERDICTS } from "./states.js";

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} _query
 * @param {import("../app.js").Session} session
 */
export async function mount(root, _query, session) {
  const [progress, { tables }] = await Promise.all([api("progress"), api("agreement")]);
  const none = "Agreement shows here once two people have annotated or verified the same item.";
  root.classList.add("team");
  fill(
    root,
    overview(progress, session.mode === "items" ? VERDICTS : []),
    card("People", peopleTable(progress.people)),
    tables.length ? tables.map(agreementCard) : card("Agreement", h("p", { class: "empty" }, none)),
  );
}

/**
 * @param {string} title
 * @param {...import("../dom.js").Child} content
 */
function card(title, ...content) {
  return h("section", { class: "panel", "aria-label": title }, h("h2", {}, title), ...content);
}

/**
 * @param {any} progress
 * @param {string[]} verdicts
 */
function overview(progress, verdicts) {
  /** @type {(filter: string, word: string, count?: number) => HTMLElement} */
  const tile = (filter, word, count = 0) =>
    h("a", { href: link("queue", { [filter]: word }) }, h("b", {}, number(count)), badge(word));
  return card(
    `${number(doneCount(progress))} of ${number(progress.total)} done`,
    meter(progress),
    h(
      "div",
      { class: "tiles" },
      STATES.map((state) => tile("state", state, progress.states[state])),
      verdicts.map((verdict) => tile("verdict", verdict, progress.verdicts[verdict])),
    ),
  );
}

/** @param {Record<string, any>[]} people */
function peopleTable(people) {
  if (!people.length)
    return h("p", { class: "empty" }, "Nobody has been assigned or finished an item.");
  const counts = ["assigned", "finished", "reviewed", "verified"];
  /** @param {Record<string, any>} person */
  const share = ({ assigned, done }) =>
    assigned > 0 && meter({ total: assigned, states: { open: assigned - done, finished: done } });
  const rows = people.map((person) =>
    h(
      "tr",
      {},
      h("td", {}, h("a", { href: link("queue", { assignee: person.name }) }, person.name)),
      h("td", { class: "share" }, share(person)),
      counts.map((name) => h("td", { class: "number" }, number(person[name]))),
    ),
  );
  return table(
    [
      "Name",
      "Assignment done",
      ...["Assigned", "Finished", "Second reviews", "Verified"].map(numberHeading),
    ],
    rows,
  );
}

/** @param {{title: string, note: string, columns: string[], rows: string[][]}} agreement */
function agreementCard({ title, note, columns, rows }) {
  const lines = rows.map((cells) =>
    h(
      "tr",
      {},
      cells.map((cell, n) => h("td", { class: n > 0 && "number" }, cell)),
    ),
  );
  const headings = columns.map((column, n) => (n ? numberHeading(column) : column));
  return card(title, table(headings, lines), note ? h("p", { class: "faint note" }, note) : null);
}

/** @param {string} text */
function numberHeading(text) {
  return h("th", { scope: "col", class: "number" }, text);
}
