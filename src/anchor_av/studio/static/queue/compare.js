// Two people's work on one item, side by side, and the choice of which to keep.

import { api, link } from "../api.js";
import { openDialog } from "../dialog.js";
import { fill, h } from "../dom.js";
import { same } from "../draft/fields.js";
import { answerOf, column, facts, part, spanText, stepsOf } from "../evidence/columns.js";
import { Theatre } from "../evidence/theatre.js";
import { icon } from "../icons.js";
import { capital } from "../lists.js";
import { complain, toast } from "../toast.js";
import { badge } from "./states.js";
import { verificationPanel } from "./verification.js";

/** @import { Account } from "../evidence/theatre.js" */

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} query
 * @param {import("../app.js").Session} session
 */
export async function mount(root, query, session) {
  const id = query.get("id");
  const entry = await api("document", { query: { id } });
  const pair = await api("agreement", { query: { id } }).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (!pair) return root.replaceWith(notYet(entry, session.user));
  const frames = session.mode === "driving" ? await import("../driving/compare.js") : null;
  const theatre = frames ? null : new Theatre(entry.media, pair.first.document);

  /** @param {"first" | "second"} keep */
  async function settle(keep) {
    const body = { base: pair.base, seen: pair.second.revision, keep };
    await api("settle", { query: { id }, body }).catch((error) => {
      if (error.status === 409 || error.status === 404) dispatchEvent(new Event("stale"));
      throw error;
    });
    toast(`Kept the work of ${pair[keep].by}.`);
    location.assign(link("queue", { state: "finished" }));
  }

  const sides = /** @type {const} */ (["first", "second"]).map((side, n) => {
    const [{ by, document }, other] = [pair[side], pair[n ? "first" : "second"].document];
    const tone = n ? "cited" : "reference";
    const account = { name: by, tone, steps: document.reference, boxes: document.boxes };
    const onclick = () => settle(side).catch(complain);
    const keep = h("button", { onclick }, icon("check"), `Keep the ${side}`);
    const parts = theatre
      ? [...itemParts(document, other, account, theatre), verdictPart(entry, pair[side])]
      : frames?.sheetParts(document, other);
    const title = `${capital(side)}: ${by}`;
    return { account, element: column(account, title, entry.state !== "reviewed" && keep, parts) };
  });
  const columns = h(
    "div",
    { class: "accounts" },
    sides.map((side) => side.element),
  );
  const pane = h("div", { class: "accounts-pane" }, measures(pair.measures), columns);
  root.classList.add("hearing");
  const shown =
    theatre?.element ?? frames?.bothPicks(entry.id, pair.first.document, pair.second.document);
  fill(root, heading(entry, !frames), shown, pane);
  theatre?.show(sides.map((side) => side.account));
  theatre?.cueUp(sides[0].account);
  return () => theatre?.destroy();
}

/**
 * @param {any} entry
 * @param {boolean} verified
 */
function heading({ id, title, state }, verified) {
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
      h("h1", {}, title),
      h("small", { class: "clip" }, `Second review of ${id}`),
    ),
    badge(state),
    verified &&
      h("button", { onclick: () => openDialog("Verify", verificationPanel(id)) }, "Verify…"),
    h("a", { class: "button", href: link("edit", { id }) }, "Open in the editor"),
  );
}

/**
 * @param {any} entry
 * @param {string} user
 */
function notYet({ id, state, finished_by: first }, user) {
  const review = { class: "button primary", href: link("edit", { id, review: 1 }) };
  return h(
    "div",
    { class: "empty" },
    h("h2", {}, "Nothing to compare yet"),
    h("p", {}, `Two people must each finish ${id}, the second without seeing the first's work.`),
    h(
      "div",
      { class: "row" },
      h("a", { class: "button", href: link("queue") }, "Back to the queue"),
      state === "finished" && first !== user && h("a", review, "Start the second review"),
    ),
  );
}

/** @param {Record<string, number | null>} found */
function measures(found) {
  const tiles = Object.entries(found).map(([name, value]) =>
    h(
      "div",
      {},
      h("dt", {}, capital(name.replaceAll("_", " ").replace(/\biou\b/, "IoU"))),
      h("dd", { class: value === null && "faint" }, written(name, value)),
    ),
  );
  return h("dl", { class: "measures", "aria-label": "Agreement" }, tiles);
}

/**
 * @param {string} name
 * @param {number | null} value
 */
function written(name, value) {
  if (value === null) return "n/a";
  if (name === "answer") return value ? "Same" : "Different";
  return value.toFixed(2);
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
    item.question.trim() !== other.question.trim() &&
      part("Question", h("p", { class: "said" }, item.question)),
    String(item.segment) !== String(other.segment) && part("Part shown", h("p", {}, segment)),
    part("Answer", answerOf(item)),
    part("Steps", stepsOf(account, theatre)),
    !same(item.tags, other.tags) &&
      part("Tags", facts(Object.entries(item.tags).map(([name, value]) => [name, String(value)]))),
  ];
}

/**
 * Marks hold for one wording, so keeping a version can change the item's verdict.
 * @param {{verdict: string | null}} now
 * @param {{verdict: string | null}} kept
 */
function verdictPart(now, kept) {
  const [before, after] = [now, kept].map(({ verdict }) => verdict ?? "not verified");
  const text = `The item is ${before}. With this wording it would be ${after}.`;
  return before !== after && part("Verdict", h("p", {}, text));
}
