// Choosing rows of the queue, and dealing them out to people.

import { api } from "../api.js";
import { openDialog } from "../dialog.js";
import { fill, h } from "../dom.js";
import { number, plural } from "../lists.js";
import { complain, toast } from "../toast.js";
import { peopleOf } from "./states.js";

export class Selection {
  element = h("div", { class: "row selection" });
  /** @type {Set<string>} */
  #ids = new Set();
  /** Whether all that the filters leave is chosen, on every page. */
  #everything = false;
  /** @type {Record<string, string>} */
  #filters = {};
  #total = 0;
  #tickBoxes = () => {};
  #people;
  #open;
  #reload;

  /**
   * @param {import("../app.js").Session} session
   * @param {{people: {name: string}[]}} progress
   * @param {() => Promise<void>} reload
   */
  constructor(session, progress, reload) {
    this.#people = peopleOf(session, progress);
    this.#open = session.can_rename;
    this.#reload = reload;
  }

  /**
   * A selection lasts from page to page, but other filters would hide part of it.
   * @param {Record<string, string>} filters
   * @param {number} total
   */
  keepFor(filters, total) {
    const changed = JSON.stringify(filters) !== JSON.stringify(this.#filters);
    [this.#filters, this.#total] = [{ ...filters }, total];
    if (changed) this.#clear();
  }

  /**
   * One for each row, and one for them all. Shift chooses a range.
   * @param {string[]} ids
   */
  checkboxes(ids) {
    let last = 0;
    /** @type {(some: string[], chosen: boolean) => void} */
    const choose = (some, chosen) => {
      if (this.#everything) [this.#everything, this.#ids] = [false, new Set(ids)];
      for (const id of some) chosen ? this.#ids.add(id) : this.#ids.delete(id);
      this.#show();
    };
    const each = ids.map((id, n) => {
      const onclick = (/** @type {MouseEvent} */ event) => {
        const from = event.shiftKey ? last : n;
        choose(ids.slice(Math.min(from, n), Math.max(from, n) + 1), box.checked);
        last = n;
      };
      const box = h("input", { type: "checkbox", "aria-label": `Select ${id}`, onclick });
      return box;
    });
    const onclick = () => choose(ids, all.checked);
    const all = h("input", { type: "checkbox", "aria-label": "Select this page", onclick });
    this.#tickBoxes = () => {
      for (const [n, box] of each.entries())
        box.checked = this.#everything || this.#ids.has(ids[n]);
      all.checked = each.every((box) => box.checked);
      all.indeterminate = !all.checked && each.some((box) => box.checked);
    };
    this.#show();
    return { all, each };
  }

  get #count() {
    return this.#everything ? this.#total : this.#ids.size;
  }

  #clear() {
    [this.#everything, this.#ids] = [false, new Set()];
    this.#show();
  }

  #show() {
    this.#tickBoxes();
    if (!this.#count) return fill(this.element);
    const widen = () => {
      this.#everything = true;
      this.#show();
    };
    fill(
      this.element,
      h("b", { role: "status" }, `${number(this.#count)} selected`),
      h("button", { class: "primary", onclick: () => this.#ask() }, "Assign…"),
      h("button", { onclick: () => this.#assign([]).catch(complain) }, "Unassign"),
      this.#count < this.#total &&
        h("button", { class: "quiet", onclick: widen }, `Select all ${number(this.#total)}`),
      h("button", { class: "quiet", onclick: () => this.#clear() }, "Clear"),
    );
  }

  #ask() {
    const boxes = this.#people.map((value) => h("input", { type: "checkbox", value }));
    const more = h("input", { autocomplete: "off" });
    const run = () => {
      const typed = more.value.split(",").map((name) => name.trim());
      const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
      const people = [...new Set([...ticked, ...typed.filter(Boolean)])];
      if (!people.length) throw new Error("Choose at least one person.");
      return this.#assign(people);
    };
    const labels = boxes.map((box) => h("label", { class: "row" }, box, box.value));
    const content = [
      h("p", { class: "faint" }, "They are dealt out evenly among the people you choose."),
      h("div", { class: "people" }, labels),
      this.#open && h("label", { class: "field" }, "Other names, with commas between", more),
    ];
    const actions = [{ label: "Cancel" }, { label: "Assign", primary: true, run }];
    openDialog(`Assign ${plural(this.#count, "item")}`, content, actions);
  }

  /** @param {string[]} people */
  async #assign(people) {
    const filter = Object.fromEntries(Object.entries(this.#filters).filter(([, value]) => value));
    const which = this.#everything ? { filter } : { ids: [...this.#ids] };
    const { assigned } = await api("assign", { body: { ...which, people } });
    toast(`${people.length ? "Assigned" : "Unassigned"} ${plural(assigned, "item")}.`);
    this.#people = [...new Set([...this.#people, ...people])].sort();
    this.#clear();
    await this.#reload();
  }
}
