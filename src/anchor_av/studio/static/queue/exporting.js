// Downloading what the team has finished.

import { ApiError, address, api } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { capital, number, plural } from "../lists.js";
import { doneCount } from "./states.js";

const FORMATS = { anchor: "ANCHOR JSONL", native: "Native items" };
const VERDICTS = ["accepted", "pending", "unverified"];

/**
 * @param {import("../app.js").Session} session
 * @param {string} filtered The queue's filter by verdict, which makes the first choice.
 */
export async function askExport(session, filtered) {
  const progress = await api("progress");
  const title = "Export the refined subset";
  if (!doneCount(progress)) {
    return openDialog(title, h("p", {}, "Nothing is finished yet, so there is nothing to export."));
  }
  if (session.mode === "driving") return explainFolders(doneCount(progress));
  const countOf = (/** @type {string} */ verdict) => progress.exportable[verdict] ?? 0;
  const first = filtered === "-" ? "unverified" : filtered;
  const total = h("p", { role: "status" });
  const chosen = () => VERDICTS.filter((_, n) => boxes[n].checked);
  const onchange = () => {
    const count = chosen().reduce((sum, verdict) => sum + countOf(verdict), 0);
    total.textContent = `The file will hold ${plural(count, "finished item")}. Unfinished and discarded ones are left out, and the queue’s other filters do not apply.`;
  };
  const boxes = VERDICTS.map((verdict) =>
    h("input", { type: "checkbox", checked: !first || first === verdict, onchange }),
  );
  onchange();
  const lines = VERDICTS.map((verdict, n) =>
    h("label", { class: "row" }, boxes[n], `${capital(verdict)}: ${number(countOf(verdict))}`),
  );
  const actions = Object.entries(FORMATS).map(([format, label]) => {
    return { label, primary: format === "native", run: () => download(format, chosen()) };
  });
  openDialog(title, [...lines, total], actions);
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
 * @param {string[]} verdicts
 */
async function download(format, verdicts) {
  if (!verdicts.length) throw new Error("Choose at least one verdict.");
  const response = await fetch(address("export", { format, verdicts: verdicts.join(" ") }));
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  const name = /filename="?([^";]+)/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name ?? "refined.jsonl" }).click();
  URL.revokeObjectURL(href);
  const notes = new URLSearchParams(response.headers.get("X-Notes") ?? "").getAll("note");
  const list = h("ul", {}, ...notes.map((note) => h("li", {}, note)));
  if (notes.length) openDialog("What the file does not hold", list, []);
}
