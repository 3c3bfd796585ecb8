// The editor: one item on one screen.

import { api, link } from "../api.js";
import { fill, h } from "../dom.js";
import { Draft } from "../draft/draft.js";
import { leave, savingDisplay } from "../draft/saving.js";
import { icon } from "../icons.js";
import { bindKeys } from "../keys.js";
import { Player } from "../media/player.js";
import { useStyles } from "../styles.js";
import { complain, toast } from "../toast.js";
import { iconButton } from "./controls.js";
import { describe } from "./describe.js";
import { Desk } from "./desk.js";
import { counted } from "./item.js";
import { timelineOf } from "./lanes.js";
import { Picture } from "./picture.js";
import { shortcuts } from "./shortcuts.js";
import { sidePanel } from "./side.js";
import { proposals, visitStep } from "./step_actions.js";

useStyles(import.meta.resolve("./editor.css"));
useStyles(import.meta.resolve("./form.css"));

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} query `id`, `review`, and the filters of the queue that it came from.
 * @param {import("../app.js").Session} session
 */
export async function mount(root, query, session) {
  const { id = "", review, ...filters } = Object.fromEntries(query);
  const draft = await Draft.open(review ? { id, review: 1 } : { id }, session);
  const life = new AbortController();
  const player = new Player(draft.entry.media, { segment: draft.document.segment });
  const desk = new Desk(draft, player, life.signal);
  const picture = new Picture(desk, session.can_propose);
  const saving = savingDisplay(draft, describe, life.signal);
  const moves = {
    finish: oneAtATime(() => finish(desk, filters)),
    skip: oneAtATime(() => skip(desk, filters)),
  };
  const timeline = timelineOf(desk);
  const media = h(
    "div",
    { class: "media", onpointerdown: leaveField },
    picture.element,
    player.controls,
    timeline.element,
  );
  const side = sidePanel(desk, () => picture.use("draw"));
  const bar = topBar(desk, saving.state, moves, filters);
  fill(root, h("div", { class: "editor" }, bar, saving.notices, media, side));
  document.title = `${id} · ${document.title}`;

  desk.choose({ step: proposals(desk)[0] ?? 0 });
  // The player shows its own failure, and the form can be used without it.
  player.ready.then(() => visitStep(desk, desk.place.step)).catch(() => {});
  const more = { ...moves, zoom: timeline.zoom.bind(timeline), canPropose: session.can_propose };
  const unbind = bindKeys(shortcuts(desk, picture, more));
  if (!desk.item.question) desk.focus(".question");

  return async () => {
    leaveField();
    unbind();
    life.abort();
    player.destroy();
    await leave(draft);
  };
}

/** Leaving a field hands over a time that was being typed, and wakes the keys. */
function leaveField() {
  const { activeElement: field } = document;
  if (field instanceof HTMLElement && field.closest("aside")) field.blur();
}

/** @param {() => Promise<unknown>} job */
function oneAtATime(job) {
  let busy = false;
  return async () => {
    if (busy) return;
    busy = true;
    await job().catch(complain);
    busy = false;
  };
}

/**
 * @param {Desk} desk
 * @param {Record<string, string>} filters
 */
async function finish(desk, filters) {
  const { draft } = desk;
  leaveField();
  if (!(await draft.finish())) return explainRefusal(desk);
  const left = proposals(desk).length;
  const unsettled = left ? `, with ${counted(left, "step")} left as the model’s` : "";
  toast(`Finished ${draft.entry.id}${unsettled}.`, { tone: left ? "warn" : "good" });
  if (draft.target.review) location.hash = link("compare", { id: draft.entry.id });
  else await skip(desk, filters);
}

/** @param {Desk} desk */
function explainRefusal(desk) {
  const { status, entry } = desk.draft;
  if (status === "offline") {
    toast("The studio cannot be reached. Your work is sent when it is back.", { tone: "warn" });
  } else if (status === "conflict" || status === "refused" || !entry.problems.length) {
    toast("Not finished yet. Look the item over, then finish again.", { tone: "warn" });
  } else {
    toast(`Mend ${counted(entry.problems.length, "problem")} to finish.`, { tone: "warn" });
    desk.dispatchEvent(new Event("reveal"));
    desk.form?.querySelector(".problems li")?.scrollIntoView({ block: "center" });
  }
}

/**
 * @param {Desk} desk
 * @param {Record<string, string>} filters
 */
async function skip({ draft, signal }, filters) {
  const query = { ...filters, after: draft.entry.id };
  const { id } = await api("queue/next", { query, signal });
  if (id === null) toast("Nothing else in the queue is waiting for you.");
  location.hash =
    id === null ? link("queue", filters) : link("edit", { ...filters, ...draft.target, id });
}

/**
 * @param {Desk} desk
 * @param {HTMLElement} saveState
 * @param {{finish: () => unknown, skip: () => unknown}} moves
 * @param {Record<string, string>} filters
 */
function topBar(desk, saveState, { finish, skip }, filters) {
  const { draft } = desk;
  const undo = iconButton("undo", "Undo", () => desk.travel("undo"), "Ctrl+Z");
  const redo = iconButton("redo", "Redo", () => desk.travel("redo"), "Ctrl+Shift+Z");
  const standing = h("div", { class: "standing" });
  const show = () => {
    const { state, reasons, finished_by: by } = draft.entry;
    const done = state === "finished" || state === "reviewed";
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
    h("div", {}, undo, redo),
    h("button", { onclick: skip, title: "Leave it unfinished (Ctrl+Shift+Enter)" }, "Skip"),
    h("button", { class: "primary", onclick: finish, title: "Finish (Ctrl+Enter)" }, "Finish"),
  );
}
