// The bar above every view: title, navigation, name, theme and help.

import { api, link } from "./api.js";
import { openDialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { showHelp } from "./keys.js";

/** @typedef {import("./app.js").Session} Session */

const TABS = {
  items: { queue: "Queue", library: "Library", team: "Team" },
  driving: { queue: "Queue", team: "Team" },
  run: { run: "Replies", rate: "Rate blind" },
  rating: { rate: "Rate blind" },
};

/**
 * @param {Element} bar
 * @param {Session} session
 * @param {string} tab The tab that the open view belongs to.
 */
export function showHeader(bar, session, tab) {
  const tabs = Object.entries(TABS[session.mode]).map(([view, label]) =>
    h("a", { href: link(view), "aria-current": view === tab && "page" }, label),
  );
  const name = [icon("person"), h("span", { class: "clip" }, session.user)];
  // Until it is confirmed, the name is only the login of whoever started the studio.
  const unsure = session.can_rename && !localStorage.getItem("named");
  if (unsure) name.push(h("span", { class: "badge accent" }, "Set your name"));
  const rename = { class: "quiet", title: "Change your name", onclick: () => askName(session) };
  fill(
    bar,
    h("img", { src: import.meta.resolve("./favicon.svg"), alt: "Anchor studio", width: 20 }),
    h("strong", { class: "clip", title: session.title }, session.title),
    h("nav", { "aria-label": "Views" }, tabs),
    session.can_rename ? h("button", rename, name) : h("span", { class: "row faint" }, name),
    themeButton(),
    h(
      "button",
      { class: "quiet", "aria-label": "Keys", title: "Keys (?)", onclick: () => showHelp() },
      icon("help"),
    ),
  );
}

/**
 * Let the person choose the name under which their work is kept.
 * @param {Session} session
 */
function askName(session) {
  const input = h("input", { value: session.user, maxlength: 60, autocomplete: "off" });
  const run = async () => {
    const user = input.value.trim();
    await api("session", { body: { user } });
    localStorage.setItem("named", "yes");
    window.dispatchEvent(new Event("stale"));
  };
  const content = [
    h("p", { class: "faint" }, "Every change and rating is kept with the name of who made it."),
    h("label", { class: "field" }, "Your name", input),
  ];
  openDialog("Who is working?", content, [{ label: "Continue", primary: true, run }]);
  input.select();
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");

/** Use the theme that the person chose, or else the system's. Drawings hear of it as "theme". */
export function applyTheme() {
  const theme = localStorage.getItem("theme") ?? (systemDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  window.dispatchEvent(new Event("theme"));
}
systemDark.addEventListener("change", applyTheme);

function themeButton() {
  const onclick = () => {
    const dark = document.documentElement.dataset.theme === "dark";
    localStorage.setItem("theme", dark ? "light" : "dark");
    applyTheme();
  };
  const label = "Switch between light and dark";
  return h(
    "button",
    { class: "quiet theme", "aria-label": label, title: label, onclick },
    icon("moon"),
    icon("sun"),
  );
}
