// The queue: what is left to do, neediest first.

import { api, link } from "../api.js";
import { fill, h } from "../dom.js";
import { same } from "../draft/fields.js";
import { icon } from "../icons.js";
import { bindKeys } from "../keys.js";
import { capital, number, PagedList } from "../lists.js";
import { complain, toast } from "../toast.js";
import { askExport } from "./exporting.js";
import { queueTable } from "./rows.js";
import { Selection } from "./selection.js";
import { doneCount, meter, peopleOf, STATES, VERDICTS } from "./states.js";

/** @import { Session } from "../app.js" */

const FILTERS = ["search", "state", "assignee", "verdict", "tag", "order"];
const COUNTING_MS = 4000;

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} query
 * @param {Session} session
 */
export async function mount(root, query, session) {
  const progress = await api("progress");
  const tabs = h("div", { class: "segmented", role: "group", "aria-label": "State" });
  const standing = h("div", { class: "row" });
  const showCounts = () => {
    showTabs(tabs, progress, list);
    const text = `${number(doneCount(progress))} of ${number(progress.total)} done`;
    fill(standing, h("span", { class: "faint" }, text), meter(progress));
  };
  // Others work meanwhile. The rows wait until a count changes, and never move under a choice.
  const recount = async () => {
    const now = await api("progress");
    const moved = !same(now.states, progress.states) || !same(now.verdicts, progress.verdicts);
    Object.assign(progress, now);
    showCounts();
    if (moved && !list.body.matches(":hover, :focus-within")) await list.load();
  };
  const list = new PagedList(query, {
    view: "queue",
    route: "queue",
    filters: FILTERS,
    searches: "Search",
    show: (page) => {
      showCounts();
      for (const menu of menus) {
        menu.value = list.filters[menu.name];
        menu.classList.toggle("set", menu.value !== "");
      }
      selection.keepFor(list.filters, page.total);
      const rows = page.rows.length > 0 && queueTable(page.rows, list.filters, selection, session);
      fill(list.body, rows || (progress.total ? list.nothingFits() : nothingYet()));
    },
  });
  const selection = new Selection(session, progress, () => list.load());
  const menus = filterMenus(progress, session, list);
  const startNext = () => openNext(list.filters).catch(complain);
  root.classList.add("list");
  fill(
    root,
    h(
      "div",
      { class: "list-bar row" },
      tabs,
      h("i", { class: "spacer" }),
      standing,
      h(
        "button",
        { onclick: () => askExport(session, list.filters.verdict).catch(complain) },
        icon("download"),
        "Export",
      ),
      h("button", { class: "primary", onclick: startNext }, "Start next", icon("forward")),
    ),
    h("div", { class: "list-bar row filters" }, list.search, menus),
    list.body,
    h("div", { class: "queue-foot" }, selection.element, list.footer),
  );
  const stop = await list.start();
  const unbind = bindKeys([
    { keys: "S", label: "Start the next item", group: "Queue", run: startNext },
    { keys: "X", label: "Select the row", group: "Queue", run: selectFocused },
  ]);
  const counting = setInterval(() => document.hidden || recount().catch(() => {}), COUNTING_MS);
  return () => {
    clearInterval(counting);
    unbind();
    stop();
  };
}

/** @param {Record<string, string>} filters */
async function openNext(filters) {
  const { id } = await api("queue/next", { query: filters });
  if (id === null) toast("Nothing here is waiting for you.", { tone: "warn" });
  // Among finished items, the next is the next to give a second review, or to verify.
  else
    location.assign(
      link("edit", {
        id,
        review: filters.state === "finished" && !filters.verdict ? 1 : null,
        ...filters,
      }),
    );
}

function selectFocused() {
  document.activeElement?.closest("tbody tr")?.querySelector("input")?.click();
}

/**
 * @param {HTMLElement} tabs
 * @param {any} progress
 * @param {PagedList} list
 */
function showTabs(tabs, progress, list) {
  const states = ["", ...STATES];
  if (!tabs.children.length) {
    const tab = (/** @type {string} */ state) => {
      const onclick = () => list.set({ state });
      return h("button", { onclick }, capital(state || "all"), h("small"));
    };
    fill(tabs, states.map(tab));
  }
  for (const [n, state] of states.entries()) {
    const count = state ? (progress.states[state] ?? 0) : progress.total;
    fill(tabs.children[n].children[0], number(count));
    tabs.children[n].ariaPressed = String(list.filters.state === state);
  }
}

/**
 * @param {any} progress
 * @param {Session} session
 * @param {PagedList} list
 */
function filterMenus(progress, session, list) {
  /** @type {(value: string, text?: string) => HTMLElement} */
  const option = (value, text = value) => h("option", { value }, text);
  /** @type {(name: string, label: string, options: HTMLElement[]) => HTMLSelectElement} */
  const menu = (name, label, options) => {
    const onchange = () => list.set({ [name]: made.value });
    const made = h("select", { name, "aria-label": label, onchange }, options);
    // An address can name a person or a tag that the menu would not offer.
    const given = list.filters[name];
    if (![...made.options].some(({ value }) => value === given)) made.append(option(given));
    return made;
  };
  const others = peopleOf(session, progress).filter((name) => name !== session.user);
  const tags = Object.entries(progress.tags).map(([label, values]) =>
    h(
      "optgroup",
      { label },
      /** @type {string[]} */ (values).map((value) =>
        option(`${label}:${value}`, `${label}: ${value}`),
      ),
    ),
  );
  const verdicts = [
    option("", "Any verdict"),
    option("-", "Not verified"),
    ...VERDICTS.map((v) => option(v, capital(v))),
  ];
  return [
    menu("assignee", "Assigned to", [
      option("", "Anyone's"),
      option(session.user, "Mine"),
      option("-", "Unassigned"),
      ...others.map((name) => option(name)),
    ]),
    ...(session.mode === "items" ? [menu("verdict", "Verdict", verdicts)] : []),
    ...(tags.length || list.filters.tag
      ? [menu("tag", "Tag", [option("", "Any tag"), ...tags])]
      : []),
    menu("order", "Order", [
      option("", "Neediest first"),
      option("updated", "Last changed first"),
      option("id", "By id"),
    ]),
  ];
}

function nothingYet() {
  return h(
    "div",
    { class: "empty" },
    h("h2", {}, "No items yet"),
    h("p", {}, "Choose a video in the library, and write the first question about it."),
    h("a", { class: "button primary", href: link("library") }, "Open the library"),
  );
}
