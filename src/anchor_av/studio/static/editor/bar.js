// The bar above an editor of any kind of document, and going on to the next in the queue.

import { api, link } from "../api.js";
import { openDialog } from "../dialog.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { complain, toast } from "../toast.js";
import { isUnseen, moveOn } from "../unseen.js";
import { iconButton } from "./controls.js";

/** @typedef {Pick<import("./desk.js").Desk, "draft" | "signal" | "travel" | "watch">} Bench */

/** Leaving a field hands over a time that was being typed, and wakes the keys. */
export function leaveField() {
  const { activeElement: field } = document;
  if (field instanceof HTMLElement && field.closest("aside")) field.blur();
}

/** @param {() => Promise<unknown>} job */
export function oneAtATime(job) {
  let busy = false;
  return async () => {
    if (busy) return;
    busy = true;
    await job().catch(complain);
    busy = false;
  };
}

/**
 * The Finish of an editor.
 * @param {Bench} desk
 * @param {Record<string, string>} filters
 * @param {() => Promise<unknown>} store Resolves to true once the document is finished.
 */
export function finishing(desk, filters, store) {
  return oneAtATime(async () => {
    if (isUnseen() || (await store()) !== true) return;
    const { target, entry } = desk.draft;
    if (target.review) location.hash = link("compare", { id: entry.id });
    else await skip(desk, filters);
    moveOn();
  });
}

/**
 * @param {Bench} desk
 * @param {Record<string, string>} filters
 */
function askToDelete({ draft }, filters) {
  const run = async () => {
    await draft.save();
    await api("document", { method: "DELETE", query: draft.target });
    location.hash = link("queue", filters);
  };
  const text = h("p", {}, "It leaves the queue and every export.");
  const actions = [{ label: "Cancel" }, { label: "Delete", danger: true, run }];
  openDialog(`Delete ${draft.entry.id}?`, text, actions);
}

/**
 * @param {Bench} desk
 * @param {Record<string, string>} filters
 */
export async function skip({ draft, signal }, filters) {
  const query = { ...filters, after: draft.entry.id };
  const { id } = await api("queue/next", { query, signal });
  if (id === null) toast("Nothing else in the queue is waiting for you.");
  location.hash =
    id === null ? link("queue", filters) : link("edit", { ...filters, ...draft.target, id });
}

/**
 * @param {Bench} desk
 * @param {HTMLElement} saveState
 * @param {{finish: () => unknown, skip: () => unknown}} moves
 * @param {Record<string, string>} filters
 */
export function topBar(desk, saveState, { finish, skip }, filters) {
  const { draft } = desk;
  const undo = iconButton("undo", "Undo", () => desk.travel("undo"), "Ctrl+Z");
  const redo = iconButton("redo", "Redo", () => desk.travel("redo"), "Ctrl+Shift+Z");
  const standing = h("div", { class: "standing" });
  const title = "Take the finish back, to change it";
  const reopen = h("button", { title, onclick: () => draft.reopen().catch(complain) }, "Reopen");
  const remove = iconButton("trash", "Delete the item", () => askToDelete(desk, filters));
  const show = () => {
    const { state, reasons, deletable, finished_by: by } = draft.entry;
    const done = draft.isDone;
    reopen.hidden = !done;
    remove.hidden = done || !deletable;
    const words = { finished: `Finished by ${by}`, reviewed: "Reviewed" }[state];
    undo.disabled = !draft.steps.done.length;
    redo.disabled = !draft.steps.undone.length;
    standing.title = reasons.join("\n");
    fill(
      standing,
      draft.target.review && h("span", { class: "badge accent" }, "Second review: your own copy"),
      done && h("span", { class: "badge good" }, icon("check"), words),
      !done && h("span", { class: "faint clip" }, reasons.join(" · ")),
    );
  };
  draft.addEventListener("status", show, { signal: desk.signal });
  desk.watch(show);
  const back = { class: "button quiet back", href: link("queue", filters), title: "To the queue" };
  return h(
    "header",
    {},
    h("a", { ...back, "aria-label": "Back to the queue" }, icon("back")),
    h("h1", { class: "clip" }, draft.entry.id),
    standing,
    saveState,
    h("div", {}, undo, redo, remove),
    reopen,
    h("button", { onclick: skip, title: "Leave it unfinished (Ctrl+Shift+Enter)" }, "Skip"),
    h("button", { class: "primary", onclick: finish, title: "Finish (Ctrl+Enter)" }, "Finish"),
  );
}
