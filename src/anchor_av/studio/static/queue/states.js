// The states of the work, and how they look.

import { h } from "../dom.js";
import { number } from "../lists.js";
import { useStyles } from "../styles.js";

useStyles(import.meta.resolve("./queue.css"));

export const STATES = ["open", "started", "finished", "reviewed"];
export const VERDICTS = ["accepted", "pending", "discarded"];

/** @type {Record<string, string>} */
const TONES = {
  started: "warn",
  finished: "accent",
  reviewed: "good",
  accepted: "good",
  pending: "warn",
  discarded: "bad",
};

/**
 * A state or a verdict.
 * @param {string | null} word
 */
export function badge(word) {
  return word ? h("span", { class: `badge ${TONES[word] ?? ""}` }, word) : null;
}

/**
 * A bar of the work that is reviewed, finished and started.
 * @param {{total: number, states: Record<string, number>}} progress
 */
export function meter({ total, states }) {
  const parts = STATES.slice(1)
    .reverse()
    .filter((state) => states[state]);
  const label = STATES.map((state) => `${number(states[state] ?? 0)} ${state}`).join(", ");
  return h(
    "div",
    { class: "meter", role: "img", "aria-label": label, title: label },
    parts.map((state) => {
      const width = `${(100 * states[state]) / total}%`;
      return h("i", { style: { width, "--tone": `var(--${TONES[state]})` } });
    }),
  );
}

/** @param {{states: Record<string, number>}} progress */
export function doneCount({ states }) {
  return (states.finished ?? 0) + (states.reviewed ?? 0);
}

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });

/** @param {string} at In ISO 8601. */
export function ago(at) {
  const minutes = Math.round((Date.now() - Date.parse(at)) / 60_000);
  let text = "just now";
  if (minutes >= 24 * 60) text = RELATIVE.format(-Math.round(minutes / 1440), "day");
  else if (minutes >= 60) text = RELATIVE.format(-Math.round(minutes / 60), "hour");
  else if (minutes >= 1) text = RELATIVE.format(-minutes, "minute");
  return h("time", { datetime: at, title: new Date(at).toLocaleString() }, text);
}

/**
 * Everyone whom the studio knows of.
 * @param {import("../app.js").Session} session
 * @param {{people: {name: string}[]}} progress
 */
export function peopleOf(session, { people }) {
  return [...new Set([session.user, ...session.people, ...people.map(({ name }) => name)])].sort();
}
