// What the long lists share: filters kept in the address, a search box and paging.

import { api, link } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { bindKeys } from "./keys.js";
import { useStyles } from "./styles.js";
import { complain } from "./toast.js";

useStyles(import.meta.resolve("./lists.css"));

const PAGE_ROWS = 50;
const TYPING_PAUSE_MS = 200;

/** @param {number} count */
export function number(count) {
  return count.toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${number(count)} ${count === 1 ? noun : `${noun.replace(/y$/, "ie")}s`}`;
}

/** @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * The filters among a view's query.
 * @param {URLSearchParams} query
 * @param {string[]} names
 * @returns {Record<string, string>}
 */
export function filtersOf(query, names) {
  return Object.fromEntries(names.map((name) => [name, query.get(name) ?? ""]));
}

/**
 * @param {(string | Node)[]} headings
 * @param {HTMLElement[]} rows
 */
export function table(headings, rows) {
  const cells = headings.map((cell) =>
    cell instanceof HTMLTableCellElement ? cell : h("th", { scope: "col" }, cell),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, rows));
}

/** A list that the server filters and pages. Each row's link of class "open" is its way in. */
export class PagedList {
  body = h("div", { class: "list-rows" });
  footer = h("footer", { class: "list-footer row", "data-repeats": true });
  #request = new AbortController();
  #typing = 0;
  #total = 0;
  #offset;
  #options;

  /**
   * @param {URLSearchParams} query
   * @param {{view: string, route: string, filters: string[], searches: string,
   *   show: (page: any) => void}} options
   */
  constructor(query, options) {
    this.#options = options;
    this.filters = filtersOf(query, options.filters);
    this.#offset = PAGE_ROWS * Math.max(0, (Number.parseInt(query.get("page") ?? "", 10) || 1) - 1);
    const input = h("input", {
      type: "search",
      value: this.filters.search,
      placeholder: options.searches,
      "aria-label": "Search",
      oninput: () => {
        clearTimeout(this.#typing);
        this.#typing = setTimeout(() => this.set({ search: input.value }), TYPING_PAUSE_MS);
      },
    });
    this.input = input;
    this.search = h("label", { class: "search" }, icon("search"), input);
  }

  /** @param {Record<string, string>} changes */
  set(changes) {
    Object.assign(this.filters, changes);
    this.#offset = 0;
    this.body.scrollTop = 0;
    return this.load().catch(complain);
  }

  /** What to show in place of rows when the filters leave none. */
  nothingFits() {
    const clear = () => {
      this.input.value = "";
      this.set(filtersOf(new URLSearchParams(), this.#options.filters));
    };
    const button = h("button", { onclick: clear }, "Clear the filters");
    return h("div", { class: "empty" }, h("h2", {}, "Nothing fits these filters"), button);
  }

  /** @returns {Promise<void>} */
  async load() {
    const { view, route, show } = this.#options;
    this.#request.abort();
    this.#request = new AbortController();
    const query = { ...this.filters, offset: this.#offset, limit: PAGE_ROWS };
    const page = await api(route, { query, signal: this.#request.signal });
    this.#total = page.total;
    if (this.#offset && !page.rows.length) {
      this.#offset = PAGE_ROWS * Math.floor(Math.max(0, page.total - 1) / PAGE_ROWS);
      return this.load();
    }
    const place = this.#offset ? this.#offset / PAGE_ROWS + 1 : null;
    // The person may have followed a link while the page was on its way.
    if ([view, ""].includes(location.hash.slice(2).split("?")[0])) {
      history.replaceState(null, "", link(view, { ...this.filters, page: place }));
    }
    show(page);
    this.#showFooter(page.rows.length);
  }

  /** Show the first page and listen for keys, until the returned function is called. */
  async start() {
    await this.load();
    const group = "List";
    const unbind = bindKeys([
      { keys: "/", label: "Search", group, run: () => this.input.select() },
      { keys: ["J", "ArrowDown"], label: "Next or previous row", group, run: () => this.#walk(1) },
      { keys: ["K", "ArrowUp"], label: "Next or previous row", group, run: () => this.#walk(-1) },
      { keys: "ArrowLeft", label: "Turn the page", group, run: () => this.#turn(-1) },
      { keys: "ArrowRight", label: "Turn the page", group, run: () => this.#turn(1) },
    ]);
    return () => {
      clearTimeout(this.#typing);
      this.#request.abort();
      unbind();
    };
  }

  /** @param {number} count */
  #showFooter(count) {
    if (!count) return fill(this.footer);
    const [first, last] = [this.#offset + Math.min(count, 1), this.#offset + count];
    /** @type {(label: string, by: number, disabled: boolean) => HTMLElement} */
    const button = (label, by, disabled) =>
      h(
        "button",
        { class: "quiet", "aria-label": label, disabled, onclick: () => this.#turn(by) },
        icon(by < 0 ? "left" : "right"),
      );
    fill(
      this.footer,
      h("span", { class: "faint" }, `${number(first)}–${number(last)} of ${number(this.#total)}`),
      button("Previous page", -1, !this.#offset),
      button("Next page", 1, last >= this.#total),
    );
  }

  /** @param {number} by */
  #turn(by) {
    const offset = this.#offset + by * PAGE_ROWS;
    if (offset < 0 || offset >= this.#total) return;
    this.#offset = offset;
    this.load().then(() => this.body.scrollTo(0, 0), complain);
  }

  /** @param {number} by */
  #walk(by) {
    const ways = /** @type {HTMLElement[]} */ ([...this.body.querySelectorAll(".open")]);
    const here = ways.findIndex((way) => way.closest("tr")?.contains(document.activeElement));
    ways[Math.max(0, here + by)]?.focus();
  }
}
