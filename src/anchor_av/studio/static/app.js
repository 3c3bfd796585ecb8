// The shell: finds out who is here, then shows the view that the address names.

import { ApiError, api, link } from "./api.js";
import { fill, h } from "./dom.js";
import { applyTheme, showHeader } from "./header.js";
import { rules } from "./media/tracks.js";
import { stylesLoaded } from "./styles.js";
import { arrive } from "./unseen.js";

/**
 * @typedef {object} Session
 * @property {string} user
 * @property {"items" | "run" | "rating" | "driving"} mode
 * @property {string} title
 * @property {string[]} people
 * @property {boolean} can_rename
 * @property {boolean} can_propose
 * @property {number} box_seconds
 */

/** For each mode, each view's module and the tab that it belongs to. The first is home. */
const VIEWS = /** @type {Record<Session["mode"], Record<string, [string, string]>>} */ ({
  items: {
    queue: ["./queue/view.js", "queue"],
    edit: ["./editor/view.js", "queue"],
    compare: ["./queue/compare.js", "queue"],
    library: ["./queue/library.js", "library"],
    team: ["./queue/team.js", "team"],
  },
  driving: {
    queue: ["./queue/view.js", "queue"],
    edit: ["./driving/view.js", "queue"],
    compare: ["./queue/compare.js", "queue"],
    team: ["./queue/team.js", "team"],
  },
  run: {
    run: ["./runs/view.js", "run"],
    reply: ["./runs/reply.js", "run"],
    rate: ["./runs/rate.js", "rate"],
  },
  rating: { rate: ["./runs/rate.js", "rate"] },
});

const bar = /** @type {HTMLElement} */ (document.getElementById("bar"));
const main = /** @type {HTMLElement} */ (document.getElementById("view"));

/** @type {Session | undefined} */
let session;
/** @type {(() => unknown) | undefined} */
let unmount;
/** @type {string | undefined} */
let shownHash;
let turn = Promise.resolve();

/** One change of view at a time, so that a view has saved and left before the next arrives. */
function navigate() {
  turn = turn.then(() =>
    shownHash === location.href ? undefined : show().catch(showFailure).then(arrive),
  );
}

async function show() {
  const leave = unmount;
  unmount = undefined;
  await leave?.();
  shownHash = location.href;
  session ??= /** @type {Session} */ (await api("session"));
  rules.box_seconds = session.box_seconds;
  const [, given, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const views = VIEWS[session.mode];
  const name = given || Object.keys(views)[0];
  const [module, tab] = Object.hasOwn(views, name) ? views[name] : [];
  document.title = `${session.title} · Anchor studio`;
  showHeader(bar, session, tab ?? "");
  if (!module) throw new ApiError(404, { error: "The studio has no view at this address." });
  const { mount } = await import(module);
  await stylesLoaded();
  const root = h("div", { class: "view" });
  fill(main, root);
  unmount = await mount(root, new URLSearchParams(query), session);
}

/** @param {unknown} error */
function showFailure(error) {
  const status = error instanceof ApiError ? error.status : undefined;
  const text = error instanceof Error ? error.message : String(error);
  const content =
    status === 401
      ? [
          h("h2", {}, "Open your personal link"),
          h("p", {}, "This studio is shared, and each person has a link of their own."),
          h("p", {}, "Whoever runs the studio can give you yours."),
        ]
      : [
          h("h2", {}, "This could not be opened"),
          h("p", {}, text),
          h(
            "div",
            { class: "row" },
            h("button", { onclick: () => location.reload() }, "Try again"),
            h("a", { class: "button", href: link("") }, "Go to the start"),
          ),
        ];
  fill(main, h("div", { class: "empty", role: "alert" }, content));
  if (status === undefined) reportError(error);
}

applyTheme();
window.addEventListener("hashchange", () => {
  shownHash = undefined;
  navigate();
});
window.addEventListener("stale", () => {
  session = shownHash = undefined;
  navigate();
});
navigate();
