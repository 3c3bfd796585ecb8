// One item of a run: what each chosen reply cites, played over the media beside the reference.

import { api, link } from "../api.js";
import { fill, h } from "../dom.js";
import { answerOf, column, facts, folded, part, stepsOf } from "../evidence/columns.js";
import { Theatre } from "../evidence/theatre.js";
import { icon } from "../icons.js";
import { bindKeys } from "../keys.js";
import { filtersOf } from "../lists.js";
import { useStyles } from "../styles.js";
import { complain } from "../toast.js";
import { FILTERS, toneOf } from "./classes.js";
import { replyColumn, shownLanes } from "./reply-column.js";

useStyles(import.meta.resolve("./runs.css"));

/** @import { Account } from "../evidence/theatre.js" */

// A colour for each reply on view.
const TONES = ["cited", "visual", "audio", "logic"];

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} query
 */
export async function mount(root, query) {
  const [id, filters] = [query.get("item"), filtersOf(query, FILTERS)];
  const found = await api("run/item", { query: { item: id, ...filters } });
  const asked = (query.get("show") ?? "").split(",").map(Number);
  const known = [...new Set(asked)].filter((place) => found.replies[place]).slice(0, TONES.length);
  let places = known.length ? known : [0];
  const read = () =>
    Promise.all(places.map((place) => api("run/reply", { query: { item: id, place } })));
  const first = await read();

  const theatre = new Theatre(found.media, found.item);
  const columns = h("div", { class: "accounts" });
  const buttons = found.replies.map((/** @type {any} */ reply) =>
    replyButton(reply, () => toggle(reply.place).catch(complain)),
  );

  /** @param {any[]} replies */
  function show(replies) {
    for (const [place, button] of buttons.entries()) {
      button.ariaPressed = String(places.includes(place));
      button.style.setProperty("--side", `var(--${TONES[places.indexOf(place)] ?? "other"})`);
    }
    return showReplies(found.item, replies, theatre, columns);
  }

  /** @param {number} place */
  async function toggle(place) {
    const others = places.filter((each) => each !== place);
    if (!others.length) return;
    const wanted = places.includes(place) ? others : [...others.slice(1 - TONES.length), place];
    places = wanted;
    history.replaceState(null, "", link("reply", { item: id, show: places.join(), ...filters }));
    const replies = await read();
    if (places === wanted) show(replies);
  }

  const bar = h(
    "div",
    { class: "accounts-bar row" },
    h("small", { class: "faint" }, "Compare"),
    buttons,
  );
  const ways = {
    back: link("run", filters),
    previous: wayTo(found.previous, filters),
    next: wayTo(found.next, filters),
  };
  root.classList.add("hearing");
  fill(
    root,
    heading(found, ways),
    theatre.element,
    h("div", { class: "accounts-pane" }, buttons.length > 1 && bar, columns),
  );
  theatre.cueUp(show(first)[0]);
  const go = (/** @type {string | null} */ href) => () => href && location.assign(href);
  const unbind = bindKeys([
    { keys: "J", label: "Next or previous item", group: "Replies", run: go(ways.next) },
    { keys: "K", label: "Next or previous item", group: "Replies", run: go(ways.previous) },
    { keys: "Escape", label: "Back to the list", group: "Replies", run: go(ways.back) },
  ]);
  return () => {
    unbind();
    theatre.destroy();
  };
}

/**
 * @param {any} reply
 * @param {Record<string, string>} filters
 */
function wayTo(reply, filters) {
  return reply && link("reply", { item: reply.item, show: reply.place, ...filters });
}

/**
 * @param {any} reply
 * @param {() => unknown} onclick
 */
function replyButton({ label, outcome, finding }, onclick) {
  const tone = toneOf(outcome === "right" && finding !== "unscored" ? finding : outcome);
  return h(
    "button",
    { class: "quiet", title: `${label}: ${outcome}, ${finding}`, onclick },
    h("i", { class: "dot", style: { background: `var(--${tone})` } }),
    h("span", { class: "clip" }, label),
  );
}

/**
 * @param {{item: any, file: string}} found
 * @param {Record<string, string | null>} ways
 */
function heading({ item, file }, ways) {
  /** @type {(label: string, name: "back" | "up" | "down", href: string | null) => HTMLElement} */
  const way = (label, name, href) => {
    const onclick = () => href && location.assign(href);
    const look = { class: "quiet", "aria-label": label, title: label, disabled: !href, onclick };
    return h("button", look, icon(name));
  };
  return h(
    "header",
    { class: "row" },
    way("Back to the list", "back", ways.back),
    h(
      "div",
      { class: "hearing-title" },
      h("h1", {}, item.question),
      h("small", { class: "clip" }, `${item.id} · ${file}`),
    ),
    way("Previous item", "up", ways.previous),
    way("Next item", "down", ways.next),
  );
}

/**
 * @param {any} item
 * @param {any[]} replies
 * @param {Theatre} theatre
 * @param {HTMLElement} columns
 */
function showReplies(item, replies, theatre, columns) {
  const scored = replies.find((reply) => reply.scored_against)?.scored_against;
  const { reference: steps, boxes } = scored ?? item;
  /** @type {Account} */
  const reference = { name: "Reference", tone: "reference", steps, boxes };
  const accounts = replies.map(({ label, steps, shown: sent }, n) => {
    return { name: label.replace(/^[^/ ]+\//, ""), tone: TONES[n], steps, cited: true, sent };
  });
  theatre.show([reference, ...accounts], shownLanes(replies[0].shown));
  const tags = Object.entries(item.tags).map(
    ([name, value]) => /** @type {[string, string]} */ ([name, [value].flat().join(", ")]),
  );
  const unscored = !scored && (steps.length > 0 || boxes.length > 0);
  fill(
    columns,
    column(
      reference,
      "Reference",
      answerOf(item),
      part(
        item.labelled_by ? `Steps, labelled by ${item.labelled_by}` : "Steps",
        stepsOf(reference, theatre),
      ),
      unscored &&
        h("small", { class: "faint" }, "No reply on view was scored against this evidence."),
      tags.length > 0 && part("Tags", facts(tags)),
      item.trace && folded("The reference's own text", item.trace),
    ),
    replies.map((reply, n) => replyColumn(reply, accounts[n], theatre)),
  );
  return accounts;
}
