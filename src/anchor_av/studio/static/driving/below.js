// Under the panorama: the ego's path, the rationale and the plan, the context and the events.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { setText, textField } from "../editor/controls.js";
import { icon } from "../icons.js";
import { capital } from "../lists.js";
import { line, phraseField, setChoice } from "./fields.js";
import { pathFromAbove, spoken } from "./path.js";

/** @import { Bench } from "./bench.js" */
/** @import { Drive } from "./path.js" */
/**
 * @typedef {object} Check
 * @property {{speed: string | null, lateral: string | null}} read
 * @property {{longitudinal: boolean, lateral: boolean} | null} agrees
 * @property {string | null} repaired
 */

const TYPING_PAUSE_MS = 250;

/**
 * @param {Bench} bench
 * @param {Promise<Drive>} drive
 */
export function belowPanel(bench, drive) {
  const path = h("div", { class: "path" });
  drive.then(
    (found) => fill(path, pathFromAbove(found)),
    (error) => fill(path, h("p", { class: "faint" }, error.message)),
  );
  return h(
    "div",
    { class: "below item-form" },
    section("Path", path),
    section("Decision", ...decision(bench)),
    section("Context", ...context(bench)),
    h("section", { class: "events" }, h("h2", {}, "Events"), events(bench)),
  );
}

/**
 * @param {string} title
 * @param {...HTMLElement} content
 */
function section(title, ...content) {
  return h("section", { "aria-label": title }, h("h2", {}, title), content);
}

/** @param {Bench} bench */
function decision(bench) {
  const hint = "Why the ego should act so. Optional";
  const reason = textField("Rationale", hint, (text, field) => bench.edit({ reason: text }, field));
  const plan = phraseField("Plan", bench.words.phrases.plan, (text, field) =>
    bench.edit({ plan: text }, field),
  );
  plan.field.placeholder = "One or two actions. Optional";
  bench.watch(() => {
    setText(reason, bench.sheet.reason);
    setText(plan.field, bench.sheet.plan);
  });
  return [line("Rationale", reason), line("Plan", plan.element), consistency(bench)];
}

/**
 * Whether the plan agrees with what the ego went on to do.
 * @param {Bench} bench
 */
function consistency(bench) {
  const element = h("div", { class: "consistency", role: "status" });
  let [checked, timer] = ["", 0];
  /** @param {string} plan */
  const check = async (plan) => {
    const { draft, signal } = bench;
    const asked = { query: { id: draft.entry.id }, body: { plan }, signal };
    const found = plan ? await api("driving/plan", asked).catch(() => null) : null;
    if (plan === checked) fill(element, found && verdict(bench, found));
  };
  bench.watch(() => {
    const plan = bench.sheet.plan.trim();
    if (plan === checked) return;
    clearTimeout(timer);
    timer = setTimeout(() => check(plan), checked ? TYPING_PAUSE_MS : 0);
    checked = plan;
  });
  return element;
}

/**
 * @param {Bench} bench
 * @param {Check} check
 */
function verdict(bench, { read, agrees, repaired }) {
  if (!agrees) {
    const why = read.speed ? "the frame has no future" : "the plan names no speed";
    return h("span", { class: "faint" }, `Not checked: ${why}.`);
  }
  if (agrees.longitudinal && agrees.lateral) {
    return h("span", { class: "badge good" }, icon("check"), "Agrees with the path");
  }
  const faults = [!agrees.longitudinal && read.speed, !agrees.lateral && read.lateral];
  const said = faults.flatMap((fault) => (fault ? [spoken(fault)] : [])).join(" or ");
  const onclick = () => bench.edit({ plan: repaired ?? "" });
  return [
    h("span", { class: "badge warn" }, icon("warning"), `The ego does not ${said}`),
    agrees.lateral &&
      repaired &&
      h("button", { class: "quiet offer", onclick }, icon("wand"), repaired),
  ];
}

/** @param {Bench} bench */
function context(bench) {
  return Object.entries(bench.words.context).map(([name, values]) => {
    /** @type {(value: string, run?: unknown) => void} */
    const write = (value, run) => {
      const all = Object.entries({ ...bench.sheet.context, [name]: value });
      bench.edit({ context: Object.fromEntries(all.filter(([, each]) => each)) }, run);
    };
    const label = capital(name);
    // The only one whose vocabulary is open.
    if (name === "scenario") {
      const { field, element } = phraseField(label, values, write);
      field.placeholder = "Not set";
      bench.watch(() => setText(field, bench.sheet.context[name]));
      return line(label, element);
    }
    const options = ["", ...values].map((value) => h("option", { value }, value || "Not set"));
    const menu = h("select", { "aria-label": label, onchange: () => write(menu.value) }, options);
    bench.watch(() => setChoice(menu, bench.sheet.context[name] ?? ""));
    return line(label, menu);
  });
}

/** @param {Bench} bench */
function events(bench) {
  const chips = bench.words.events.map((name) => {
    const onclick = () => {
      const { events: held } = bench.sheet;
      bench.edit({
        events: held.includes(name) ? held.filter((e) => e !== name) : [...held, name],
      });
    };
    const chip = h("button", { onclick }, name);
    bench.watch(() => {
      chip.ariaPressed = String(bench.sheet.events.includes(name));
    });
    return chip;
  });
  return h("div", { class: "chips", role: "group", "aria-label": "Events" }, chips);
}
