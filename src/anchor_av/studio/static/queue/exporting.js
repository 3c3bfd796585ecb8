// Downloading what the team has finished.

import { ApiError, address } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { plural } from "../lists.js";
import { doneCount } from "./states.js";

const FORMATS = { anchor: "ANCHOR JSONL", native: "Native items" };

/**
 * @param {{states: Record<string, number>}} progress
 * @param {import("../app.js").Session} session
 */
export function askExport(progress, session) {
  const count = doneCount(progress);
  if (count && session.mode === "driving") return explainFolders(count);
  const text = count
    ? `${plural(count, "item")} finished so far. Those that were discarded are left out.`
    : "Nothing is finished yet, so there is nothing to export.";
  const actions = Object.entries(FORMATS).map(([format, label]) => {
    return { label, primary: format === "native", run: () => download(format) };
  });
  openDialog("Export the refined subset", h("p", {}, text), count ? actions : []);
}

/**
 * Frames are folders with their panoramas, which are too large to download.
 * @param {number} count
 */
function explainFolders(count) {
  openDialog("Export the finished frames", [
    h("p", {}, `${plural(count, "frame")} finished so far. On the studio’s machine, give:`),
    h("pre", {}, "anchor export WORKSPACE -o DIR"),
    h(
      "p",
      { class: "faint" },
      "The studio named its workspace when it started, and can go on running.",
    ),
  ]);
}

/**
 * Fetched first, because a plain link would save a refusal as if it were the file.
 * @param {string} format
 */
async function download(format) {
  const response = await fetch(address("export", { format }));
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  const name = /filename="?([^";]+)/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name ?? "refined.jsonl" }).click();
  URL.revokeObjectURL(href);
  const notes = new URLSearchParams(response.headers.get("X-Notes") ?? "").getAll("note");
  const list = h("ul", {}, ...notes.map((note) => h("li", {}, note)));
  if (notes.length) openDialog("What the file does not hold", list, []);
}
