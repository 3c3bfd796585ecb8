// The editor: one item on one screen.

import { link } from "../api.js";
import { fill, h } from "../dom.js";
import { Draft } from "../draft/draft.js";
import { leave, savingDisplay } from "../draft/saving.js";
import { bindKeys } from "../keys.js";
import { Player } from "../media/player.js";
import { useStyles } from "../styles.js";
import { toast } from "../toast.js";
import { leaveField, oneAtATime, skip, topBar } from "./bar.js";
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
