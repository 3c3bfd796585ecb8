// The editor: one item on one screen.

import { fill, h } from "../dom.js";
import { Draft } from "../draft/draft.js";
import { leave, savingDisplay } from "../draft/saving.js";
import { bindKeys } from "../keys.js";
import { Player } from "../media/player.js";
import { saveMarks } from "../queue/verification.js";
import { useStyles } from "../styles.js";
import { toast } from "../toast.js";
import { finishing, leaveField, oneAtATime, skip, topBar } from "./bar.js";
import { describe } from "./describe.js";
import { Desk } from "./desk.js";
import { counted, hasProposedBoxes } from "./item.js";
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
    finish: finishing(desk, filters, () => finish(desk)),
    skip: oneAtATime(() => skip(desk, filters)),
  };
  const timeline = timelineOf(desk);
  const media = h(
    "div",
    { class: "media", "data-repeats": true, onpointerdown: leaveField },
    picture.element,
    player.controls,
    timeline.element,
  );
  const side = sidePanel(desk, () => picture.use("draw"), Boolean(filters.verdict));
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
    await Promise.all([leave(draft), saveMarks()]);
  };
}

/** @param {Desk} desk */
async function finish(desk) {
  const { draft } = desk;
  leaveField();
  if (!(await saveMarks())) {
    return toast("Not finished: your marks under Verify are not saved yet.", { tone: "warn" });
  }
  if (!(await draft.finish())) return explainRefusal(desk);
  const steps = proposals(desk).length;
  const left = [steps && counted(steps, "step"), hasProposedBoxes(desk.item) && "its boxes"];
  const words = left.filter(Boolean).join(" and ");
  const unsettled = words && `, with ${words} left as the model’s`;
  toast(`Finished ${draft.entry.id}${unsettled}.`, { tone: words ? "warn" : "good" });
  return true;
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
