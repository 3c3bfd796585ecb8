// The frame editor: one driving frame on one screen.

import { address, api, link } from "../api.js";
import { fill, h } from "../dom.js";
import { Draft } from "../draft/draft.js";
import { leave, savingDisplay } from "../draft/saving.js";
import { finishing, oneAtATime, skip, topBar } from "../editor/bar.js";
import { iconButton } from "../editor/controls.js";
import { bindKeys } from "../keys.js";
import { useStyles } from "../styles.js";
import { toast } from "../toast.js";
import { belowPanel } from "./below.js";
import { Bench } from "./bench.js";
import { Picking } from "./picking.js";
import { Proposals } from "./proposals.js";
import { describe } from "./sheet.js";
import { shortcuts } from "./shortcuts.js";
import { sidePanel } from "./side.js";

/** @typedef {{number: number, count: number, previous: string | null, next: string | null}} Scene */

useStyles(import.meta.resolve("../editor/editor.css"));
useStyles(import.meta.resolve("../editor/form.css"));
useStyles(import.meta.resolve("./driving.css"));
useStyles(import.meta.resolve("./side.css"));
useStyles(import.meta.resolve("./below.css"));

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} query `id`, `review`, and the filters of the queue that it came from.
 * @param {import("../app.js").Session} session
 */
export async function mount(root, query, session) {
  const { id = "", review, ...filters } = Object.fromEntries(query);
  /** @type {import("../draft/draft.js").Target} */
  const target = review ? { id, review: 1 } : { id };
  const [draft, words, scene] = await Promise.all([
    Draft.open(target, session),
    api("driving/words"),
    /** @type {Promise<Scene>} */ (api("driving/scene", { query: target })),
  ]);
  const life = new AbortController();
  const bench = new Bench(draft, words, life.signal);
  const proposals = new Proposals(bench, session.can_propose);
  const picking = new Picking(bench, proposals);
  const saving = savingDisplay(draft, describe, life.signal);
  /** @param {string | null} other */
  const go = (other) =>
    other && location.assign(link("edit", { ...filters, ...target, id: other }));
  const moves = {
    finish: finishing(bench, filters, () => finish(bench, proposals)),
    skip: oneAtATime(() => skip(bench, filters)),
    previous: () => go(scene.previous),
    next: () => go(scene.next),
    copy: oneAtATime(async () => {
      const copies = scene.previous ? await bench.copyFrom(scene.previous) : [];
      for (const { key } of copies) proposals.ask(key);
    }),
  };
  const drive = api("driving/drive", { query: { id } });
  // The path's own panel says why it is missing.
  drive.then(({ road }) => picking.panorama.showRoad(road)).catch(() => {});
  const media = [sceneBar(scene, moves, picking.tools), picking.element, belowPanel(bench, drive)];
  fill(
    root,
    h(
      "div",
      { class: "editor driving" },
      topBar(bench, saving.state, moves, filters),
      saving.notices,
      h("div", { class: "media" }, media),
      sidePanel(bench, picking),
    ),
  );
  document.title = `${id} · ${document.title}`;
  bench.chooseAt(0);
  bench.chooseFlagged();
  if (scene.next) h("img", { src: address("driving/picture", { id: scene.next }) });
  const unbind = bindKeys(shortcuts(bench, picking, moves, root));

  return async () => {
    unbind();
    life.abort();
    await leave(draft);
  };
}

/**
 * @param {Scene} scene
 * @param {import("./shortcuts.js").Moves} moves
 * @param {HTMLElement} tools
 */
function sceneBar(scene, moves, tools) {
  const previous = iconButton("left", "Previous frame", moves.previous, "←");
  const next = iconButton("right", "Next frame", moves.next, "→");
  const title = "Take its elements in place of these (C)";
  const copy = h("button", { class: "quiet", title, onclick: moves.copy }, "Copy previous frame");
  previous.disabled = copy.disabled = !scene.previous;
  next.disabled = !scene.next;
  const place = h("span", {}, `Frame ${scene.number} of ${scene.count}`);
  return h(
    "div",
    { class: "scene-bar" },
    previous,
    place,
    next,
    copy,
    h("i", { class: "spacer" }),
    tools,
  );
}

/**
 * @param {Bench} bench
 * @param {Proposals} proposals
 */
async function finish(bench, proposals) {
  const { draft } = bench;
  // Nothing that the person has not seen may enter a frame that they finish.
  if (proposals.busy) {
    return toast("A mask is on its way. Look it over when it comes, then finish.", {
      tone: "warn",
    });
  }
  if (!(await draft.finish())) return explainRefusal(bench);
  toast(`Finished ${draft.entry.id}.`);
  return true;
}

/** @param {Bench} bench */
function explainRefusal(bench) {
  const { status, entry } = bench.draft;
  const [problem] = entry.problems;
  if (status === "offline") {
    toast("The studio cannot be reached. Your work is sent when it is back.", { tone: "warn" });
  } else if (status === "conflict" || status === "refused" || !problem) {
    toast("Not finished yet. Look the frame over, then finish again.", { tone: "warn" });
  } else {
    const index = Number(/^elements\[(\d+)/.exec(problem.field)?.[1] ?? -1);
    if (index < 0) bench.chooseFlagged();
    else bench.chooseAt(index);
    bench.dispatchEvent(new Event("reveal"));
    toast(`Not finished yet. ${problem.message}`, { tone: "warn" });
  }
}
