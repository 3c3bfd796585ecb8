// A run's replies, filtered by model, condition, answer, grounding and audit.

import { address, api, link } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { capital, number, PagedList, plural, table } from "../lists.js";
import { useStyles } from "../styles.js";
import { badge, FILTERS, remarks, TITLES, toneOf } from "./classes.js";

useStyles(import.meta.resolve("./runs.css"));

/** @typedef {{value: string, count: number}} Choice */

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} query
 */
export async function mount(root, query) {
  const side = h("aside", { class: "facets", "aria-label": "Filters" });
  const total = h("span", { class: "faint" });
  const list = new PagedList(query, {
    view: "run",
    route: "run/replies",
    filters: FILTERS,
    searches: "Search questions and ids",
    show: (page) => {
      total.textContent = plural(page.total, "reply");
      showFacets(side, page.filters, list);
      fill(list.body, page.rows.length ? replyTable(page, list.filters) : list.nothingFits());
    },
  });
  const bar = h("div", { class: "list-bar row" }, list.search, total, h("i", { class: "spacer" }));
  root.classList.add("run");
  fill(root, side, h("div", { class: "list" }, bar, list.body, list.footer));
  const { count } = await api("run/ratings");
  if (count) {
    const download = { class: "button", href: address("run/ratings.jsonl"), download: "" };
    bar.append(h("a", download, icon("download"), `Download ${plural(count, "rating")}`));
  }
  return list.start();
}

/**
 * @param {HTMLElement} side
 * @param {Record<string, Choice[]>} facets
 * @param {PagedList} list
 */
function showFacets(side, facets, list) {
  const focused = [...side.querySelectorAll("button")].findIndex((b) => b.matches(":focus"));
  const groups = Object.entries(facets)
    .filter(([name, choices]) => choices.length > 1 || name === "model" || list.filters[name])
    .map(([name, choices]) =>
      h(
        "fieldset",
        {},
        h("legend", {}, TITLES[name]),
        choices.map((choice) => facetButton(name, choice, list)),
      ),
    );
  fill(side, groups);
  side.querySelectorAll("button")[focused]?.focus();
}

/**
 * @param {string} name
 * @param {Choice} choice
 * @param {PagedList} list
 */
function facetButton(name, { value, count }, list) {
  const chosen = (list.filters[name] || (name === "cue" && "has the cue")) === value;
  const isName = name === "model" || name === "condition";
  const onclick = () => list.set({ [name]: chosen ? "" : value });
  return h(
    "button",
    { class: "quiet", "aria-pressed": String(chosen), title: value, onclick },
    !isName && h("i", { class: "dot", style: { background: `var(--${toneOf(value)})` } }),
    h("span", { class: "clip" }, isName ? value : capital(value)),
    h("small", {}, number(count)),
  );
}

/**
 * @param {{rows: any[], filters: Record<string, Choice[]>}} page
 * @param {Record<string, string>} filters
 */
function replyTable(page, filters) {
  const audited = page.filters.audit.some(({ value }) => value !== "not audited");
  const rows = page.rows.map((reply, n) => {
    const href = link("reply", { item: reply.item, show: reply.place, ...filters });
    return h(
      "tr",
      { class: page.rows[n - 1]?.item === reply.item && "continued" },
      h(
        "td",
        {},
        h(
          "a",
          { class: "open clip", href, title: `${reply.item}: ${reply.question}` },
          reply.question,
        ),
      ),
      h("td", { class: "clip", title: reply.label }, reply.label),
      h(
        "td",
        {},
        h(
          "div",
          { class: "row" },
          badge(reply.outcome),
          remarks(reply),
          h("span", { class: "clip faint" }, reply.answer),
        ),
      ),
      h("td", {}, badge(reply.finding)),
      audited && h("td", {}, badge(reply.audit)),
    );
  });
  /** @type {(title: string, width: string) => HTMLElement} */
  const heading = (title, width) => h("th", { scope: "col", style: { width } }, title);
  const headings = [
    "Question",
    heading("Model", "25%"),
    heading("Answer", "18%"),
    heading("Grounding", "132px"),
  ];
  return table(audited ? [...headings, heading("Audit", "136px")] : headings, rows);
}
