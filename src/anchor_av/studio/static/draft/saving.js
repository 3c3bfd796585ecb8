// What a person sees of saving: its state, conflicts, and work that an earlier visit left unsaved.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { useStyles } from "../styles.js";
import { complain, toast } from "../toast.js";
import { changed, pick } from "./fields.js";
import { merge } from "./merge.js";
import { chooseVersions } from "./versions.js";

/** @import { Kept } from "./backup.js" */
/** @import { Draft } from "./draft.js" */
/** @import { Fields } from "./fields.js" */
/** @import { Describe } from "./versions.js" */

useStyles(import.meta.resolve("./draft.css"));

const LEAVING_WAIT_MS = 1500;
const WORDS = {
  saved: "Saved",
  saving: "Saving…",
  offline: "Offline, retrying",
  conflict: "Conflict, not saved",
  refused: "Not saved",
};

/**
 * `state` is a short line for a toolbar, and `notices` holds banners when there is more to say.
 * @param {Draft} draft
 * @param {Describe} describe
 * @param {AbortSignal} signal Ends with the view.
 */
export function savingDisplay(draft, describe, signal) {
  const state = h("span", { class: "save-state", role: "status" });
  const trouble = h("div", { role: "alert" });
  const offers = draft.backup.leftovers(draft.document).map((kept) => offer(draft, kept, describe));
  let shown = "";
  const show = () => {
    const { status, failure, backedUp } = draft;
    const now = [status, failure?.message, backedUp].join();
    if (now === shown) return;
    shown = now;
    state.dataset.status = status;
    state.textContent = WORDS[status];
    fill(trouble, troubleBanner(draft, describe));
    if (status === "conflict") askToSettle(draft, describe);
  };
  for (const name of ["change", "status"]) draft.addEventListener(name, show, { signal });
  show();
  return { state, notices: h("div", { class: "notices" }, trouble, offers) };
}

/**
 * Give a last save a moment to arrive. If it does not, the draft goes on trying.
 * @param {Draft} draft
 */
export async function leave(draft) {
  const patience = new Promise((resolve) => setTimeout(resolve, LEAVING_WAIT_MS));
  if (await Promise.race([draft.save(), patience])) return;
  toast(`${draft.entry.id} is not saved yet. Open it again to see why.`, { tone: "warn" });
}

/**
 * @param {string} text
 * @param {Record<string, () => unknown>} actions
 */
function banner(text, actions) {
  const buttons = Object.entries(actions).map(([label, onclick]) =>
    h("button", { onclick }, label),
  );
  return h("div", { class: "notice" }, icon("warning"), h("span", {}, text), buttons);
}

/**
 * @param {Draft} draft
 * @param {Describe} describe
 */
function troubleBanner(draft, describe) {
  const safety = draft.backedUp
    ? "Your changes are kept in this browser."
    : "This browser has no room to keep your changes, so leave the page open.";
  if (draft.rival) {
    return banner(`${draft.rival.updated_by} changed this too. ${safety}`, {
      "Compare and choose": () => askToSettle(draft, describe),
    });
  }
  // A short outage needs no banner, which would shift the picture under the pointer.
  if (!draft.failure || (draft.status === "offline" && draft.backedUp)) return null;
  return banner(`${draft.failure.message} ${safety}`, { "Try again": () => draft.save() });
}

/**
 * @param {Draft} draft
 * @param {Describe} describe
 */
function askToSettle(draft, describe) {
  if (!draft.rival) return;
  const { updated_by: name, document: theirs } = draft.rival;
  const base = draft.entry.document;
  const { document: ours, clashes: names } = merge(base, draft.document, theirs);
  if (!names.length) return draft.settle([]);
  chooseVersions(
    {
      title: `${name} changed this too`,
      note: "Choose a version of each field. All other changes, yours and theirs, are kept.",
      names,
      sides: [
        { heading: "Yours", fields: ours },
        { heading: `Saved by ${name}`, fields: merge(base, theirs, draft.document).document },
      ],
    },
    describe,
    (yielded) => draft.settle(yielded),
  );
}

/**
 * @param {Draft} draft
 * @param {Kept} kept
 * @param {Describe} describe
 */
function offer(draft, kept, describe) {
  const dismiss = () => {
    draft.backup.discard(kept);
    element.remove();
  };
  /** @param {Fields} fields */
  const take = async (fields) => {
    if (draft.isDone && !(await draft.reopen().catch(complain))) return;
    draft.edit(fields);
    draft.keep();
    if (draft.backedUp) dismiss();
    else element.remove();
  };
  const restore = () => {
    const { base, mine } = kept;
    const current = pick(draft.document, Object.keys(mine));
    const { document, clashes } = merge(base, mine, current);
    // A field that is kept though it did not change took back a save which may have arrived.
    const undone = changed(mine, current).filter((name) => !changed(base, mine).includes(name));
    const [names, ours] = [[...clashes, ...undone], { ...document, ...pick(mine, undone) }];
    if (!names.length) return take(ours);
    const theirs = merge(base, current, mine).document;
    chooseVersions(
      {
        title: "This has changed since",
        note: "Choose a version of each field.",
        names,
        sides: [
          { heading: "Your unsaved work", fields: ours },
          { heading: "As it is now", fields: theirs },
        ],
      },
      describe,
      (yielded) => take({ ...ours, ...pick(theirs, yielded) }),
    );
  };
  const titles = Object.entries(kept.mine).map(([name, value]) => describe(name, value).title);
  const when = new Date(kept.at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const text = `This browser kept unsaved work from ${when}: ${titles.join(", ").toLowerCase()}.`;
  const element = banner(text, { Restore: restore, Discard: dismiss });
  return element;
}
