// Who changed a document, when and where, with a way back to each revision.

import { api } from "../api.js";
import { openDialog } from "../dialog.js";
import { fill, h } from "../dom.js";
import { complain, toast } from "../toast.js";
import { changed } from "./fields.js";
import { versions } from "./versions.js";

/** @import { Draft } from "./draft.js" */
/** @import { Describe } from "./versions.js" */
/** @typedef {{revision: number, by: string, at: string, action: string, fields: string[]}} Change */

/** @type {Record<string, string>} */
const ACTIONS = {
  imported: "was read",
  "source changed": "changed",
  refused: "sent a version that was not applied as it stood",
};

/**
 * A list that follows the draft's saves for as long as it is on screen.
 * @param {Draft} draft
 * @param {Describe} describe
 * @param {AbortSignal} signal Ends with the view.
 */
export function historyPanel(draft, describe, signal) {
  const element = h("ol", { class: "history" });
  const refresh = async () => {
    if (!element.checkVisibility() || draft.status !== "saved") return;
    /** @type {Change[]} */
    const changes = await api("history", { query: draft.target, signal });
    const rows = changes.map((change) => row(draft, change, describe));
    fill(element, rows.length ? rows : h("li", { class: "empty" }, "Nobody has changed this yet."));
  };
  const load = () => refresh().catch(complain);
  draft.addEventListener("status", load, { signal });
  return { element, load };
}

/**
 * @param {Draft} draft
 * @param {Change} change
 * @param {Describe} describe
 */
function row(draft, change, describe) {
  const titles = change.fields.map((name) => describe(name, draft.document[name]).title);
  const when = new Date(change.at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const compare = h(
    "button",
    {
      "aria-label": `Compare with revision ${change.revision}`,
      onclick: () => offerRevert(draft, change.revision, describe).catch(complain),
    },
    "Compare",
  );
  return h(
    "li",
    {},
    h(
      "div",
      {},
      h(
        "p",
        {},
        h("strong", {}, change.by || "The source file"),
        " ",
        ACTIONS[change.action] ?? change.action,
      ),
      h("small", { class: "faint" }, [when, titles.join(", ")].filter(Boolean).join(" · ")),
    ),
    change.revision === draft.entry.revision ? h("span", { class: "badge" }, "Current") : compare,
  );
}

/**
 * @param {Draft} draft
 * @param {number} revision
 * @param {Describe} describe
 * @returns {Promise<void>}
 */
async function offerRevert(draft, revision, describe) {
  const { document: then } = await api("revision", { query: { ...draft.target, revision } });
  const names = changed(then, draft.document);
  if (!names.length) return toast("That revision is the same as the current one.");
  const earlier = { heading: `Revision ${revision}`, fields: then };
  const now = { heading: "Now", fields: draft.document };
  const run = async () => {
    if (!(await draft.revert(revision, now.fields))) await offerRevert(draft, revision, describe);
  };
  openDialog(
    `Revert to revision ${revision}?`,
    names.map((name) => versions(name, [earlier, now], describe)),
    [{ label: "Cancel" }, { label: "Revert", primary: true, run }],
  );
}
