// Two people's work on one item, side by side, and the choice of which to keep.

import { api, link } from "../api.js";
import { fill, h } from "../dom.js";
import { answerOf, column, part, spanText, stepsOf } from "../evidence/columns.js";
import { Theatre } from "../evidence/theatre.js";
import { icon } from "../icons.js";
import { capital } from "../lists.js";
import { complain, toast } from "../toast.js";
import { badge } from "./states.js";

/** @import { Account } from "../evidence/theatre.js" */

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} query
 */
export async function mount(root, query) {
  const id = query.get("id");
  const [entry, pair] = await Promise.all([
    api("document", { query: { id } }),
    api("agreement", { query: { id } }),
  ]);
  const theatre = new Theatre(entry.media, pair.first.document);

  /** @param {"first" | "second"} keep */
  async function settle(keep) {
    await api("settle", { query: { id }, body: { base: entry.revision, keep } });
    toast(`Kept the work of ${pair[keep].by}.`);
    location.assign(link("queue", { state: "finished" }));
  }

  const sides = /** @type {const} */ (["first", "second"]).map((side, n) => {
    const { by, document } = pair[side];
    const tone = n ? "cited" : "reference";
    const account = { name: by, tone, steps: document.reference, boxes: document.boxes };
    const onclick = () => settle(side).catch(complain);
    const keep =
      entry.state !== "reviewed" && h("button", { onclick }, icon("check"), `Keep the ${side}`);
    const other = pair[n ? "first" : "second"].document;
    const content = [keep, ...itemParts(document, other, account, theatre)];
    return { account, column: column(account, `${capital(side)}: ${by}`, content) };
  });
  root.classList.add("hearing");
  fill(
    root,
    heading(entry),
    theatre.element,
    h(
      "div",
      { class: "accounts-pane" },
      measures(pair.measures),
      h(
        "div",
        { class: "accounts" },
        sides.map((side) => side.column),
      ),
    ),
  );
  theatre.show(sides.map((side) => side.account));
  return () => theatre.destroy();
}

/** @param {any} entry */
function heading({ id, document, state }) {
  return h(
    "header",
    { class: "row" },
    h(
      "a",
      { class: "button quiet", href: link("queue"), "aria-label": "Back to the queue" },
      icon("back"),
    ),
    h(
      "div",
      { class: "hearing-title" },
      h("h1", {}, document.question),
      h("small", { class: "clip" }, `Second review of ${id}`),
    ),
    badge(state),
    h("a", { class: "button", href: link("edit", { id }) }, "Open in the editor"),
  );
}

/** @param {Record<string, number | null>} found */
function measures(found) {
  const tiles = Object.entries(found).map(([name, value]) =>
    h(
      "div",
      {},
      h("dt", {}, capital(name.replaceAll("_", " ").replace(/\biou\b/, "IoU"))),
      h("dd", { class: value === null && "faint" }, value?.toFixed(2) ?? "n/a"),
    ),
  );
  return h("dl", { class: "measures", "aria-label": "Agreement" }, tiles);
}

/**
 * The question and the segment are given only where the two differ.
 * @param {any} item
 * @param {any} other
 * @param {Account} account
 * @param {Theatre} theatre
 */
function itemParts(item, other, account, theatre) {
  const segment = item.segment ? spanText(item.segment) : "The whole file";
  return [
    item.question !== other.question && part("Question", h("p", { class: "said" }, item.question)),
    String(item.segment) !== String(other.segment) && part("Part shown", h("p", {}, segment)),
    part("Answer", answerOf(item)),
    part("Steps", stepsOf(account, theatre)),
  ];
}
