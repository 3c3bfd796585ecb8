// The data set's media files, to write new items about.

import { api, link } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { number, PagedList, plural, table } from "../lists.js";
import { useStyles } from "../styles.js";
import { complain } from "../toast.js";

useStyles(import.meta.resolve("./queue.css"));

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} query
 */
export function mount(root, query) {
  const total = h("span", { class: "faint" });
  const list = new PagedList(query, {
    view: "library",
    route: "library",
    filters: ["search"],
    searches: "Search file names",
    show: (page) => {
      total.textContent = plural(page.total, "file");
      const none = list.filters.search ? list.nothingFits() : noMedia();
      const headings = [
        "File",
        h("th", { scope: "col", class: "number", style: { width: "120px" } }, "Items"),
        h("th", { scope: "col", "aria-label": "Write", style: { width: "144px" } }),
      ];
      fill(list.body, page.rows.length ? table(headings, page.rows.map(fileRow)) : none);
    },
  });
  root.classList.add("list");
  fill(root, h("div", { class: "list-bar row" }, list.search, total), list.body, list.footer);
  return list.start();
}

/** @param {{key: string, name: string, items: number}} file */
function fileRow({ key, name, items }) {
  const onclick = async () => {
    button.disabled = true;
    try {
      const { id } = await api("documents", { body: { media: key } });
      location.assign(link("edit", { id }));
    } catch (error) {
      button.disabled = false;
      complain(error);
    }
  };
  const look = { class: "open", "aria-label": `New item on ${name}`, onclick };
  const button = h("button", look, icon("plus"), h("span", {}, "New item"));
  const count = h("span", { class: "faint" }, items ? number(items) : "none");
  return h(
    "tr",
    {},
    h(
      "td",
      {},
      h(
        "div",
        { class: "row" },
        h("span", { class: "faint" }, icon("film")),
        h("span", { class: "clip" }, name),
      ),
    ),
    h("td", { class: "number" }, count),
    h("td", { class: "number" }, button),
  );
}

function noMedia() {
  const fix = "Start the studio again with --media and the folder that holds the files.";
  return h("div", { class: "empty" }, h("h2", {}, "No media was found"), h("p", {}, fix));
}
