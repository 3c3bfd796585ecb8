// All that is known of one reply: its steps, scores, verdicts and audit, and what it was shown.

import { h } from "../dom.js";
import { column, facts, folded, part, seconds, spanText, stepsOf } from "../evidence/columns.js";
import { capital, plural } from "../lists.js";
import { badge, remarks } from "./classes.js";

/** @import { Account, Theatre } from "../evidence/theatre.js" */

// Beyond this, the marks of the frames would merge into a bar.
const MOST_FRAME_MARKS = 120;

/**
 * @param {any} reply
 * @param {Account} account
 * @param {Theatre} theatre
 */
export function replyColumn(reply, account, theatre) {
  const { shown, steps, text, scores, verdicts, trials } = reply;
  const badges = [badge(reply.outcome), badge(reply.finding), ...remarks(reply)];
  const notes = reply.notes.map((/** @type {any} */ note) =>
    folded(`Notes on ${spanText(note.window)}`, note.text),
  );
  return column(
    account,
    reply.label,
    h(
      "div",
      { class: "outcome" },
      h("div", { class: "cites" }, badges, reply.audit !== "failed" && badge(reply.audit)),
      reply.answer ? h("p", { class: "said" }, reply.answer) : null,
      reply.why ? h("p", { class: "faint" }, reply.why) : null,
      reply.status !== "answered" && h("p", { class: "faint" }, reply.reason),
    ),
    steps.length > 0 && part("Steps", stepsOf(account, theatre)),
    text ? folded("The reply as written", text, !steps.length) : null,
    trials && auditPart(reply),
    verdicts.length > 0 && part("Judges", h("ul", { class: "cards" }, verdicts.map(verdictCard))),
    scores.length > 0 && reply.status !== "failed" && part("Scores", facts(scores)),
    shown && part("What it was shown", facts(shownFacts(shown))),
    shown?.prompt ? folded("The prompt", shown.prompt) : null,
    notes,
  );
}

/**
 * What reached the model, as lanes of the timeline.
 * @param {any} shown
 */
export function shownLanes(shown) {
  if (!shown?.recorded) return [];
  const frames = shown.frame_seconds;
  const lanes = [
    {
      label: "Frames sent",
      spans: frames.length > MOST_FRAME_MARKS ? [shown.window] : [],
      keys: frames.length > MOST_FRAME_MARKS ? [] : frames,
    },
    { label: "Silenced", spans: shown.muted, keys: [] },
  ];
  return lanes.filter((lane) => lane.spans.length || lane.keys.length);
}

/** @param {{title: string, value: string, judge: string, reason: string}} verdict */
function verdictCard({ title, value, judge, reason }) {
  return h(
    "li",
    {},
    h("div", { class: "row" }, h("b", { class: "spacer" }, title), h("b", {}, value)),
    reason ? h("p", {}, reason) : null,
    h("small", { class: "faint" }, judge),
  );
}

/** @param {any} reply */
function auditPart({ audit, trials }) {
  /** @type {Record<string, {outcome: string, answer: string}[]>} */
  const kinds = trials.kinds;
  const rows = Object.entries(kinds).map(([kind, own]) => {
    const outcomes = [...new Set(own.map((trial) => trial.outcome))];
    const counts = outcomes.map(
      (name) => `${own.filter((t) => t.outcome === name).length} ${name}`,
    );
    const title = own.map((trial) => trial.answer).join("\n");
    return /** @type {[string, Node]} */ ([capital(kind), h("span", { title }, counts.join(", "))]);
  });
  const wide = trials.too_wide.map(
    (/** @type {string} */ cue) => ` The ${cue} citation is too wide for a control.`,
  );
  const sure = trials.confidence ? `, ${Math.floor(100 * trials.confidence)}% sure` : "";
  return part(
    `Audit: ${audit}${sure}`,
    h("p", { class: "reason" }, trials.reason, wide),
    facts(rows),
  );
}

/** @param {any} shown */
function shownFacts(shown) {
  const count = shown.frame_seconds.length;
  const thinned = shown.frames_wanted > count ? `, thinned from ${shown.frames_wanted}` : "";
  const pairs = [
    ["Part", spanText(shown.window)],
    ["Its clock began at", shown.clock_origin && seconds(shown.clock_origin)],
    ["Pictures", shown.recorded && plural(count, "frame") + thinned],
    ["Size", shown.recorded && shown.frame_size?.join(" × ")],
    ["Sound", shown.recorded && shown.sound],
    ["Boxes asked as", shown.boxes],
    ["Options, in order", shown.options.join(" · ")],
  ];
  return /** @type {[string, string][]} */ (pairs.filter(([, value]) => value));
}
