// JointAVBench's check of a question by a person: four criteria, and the verdict that follows.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { answerOf } from "../evidence/columns.js";
import { complain } from "../toast.js";
import { ago, badge } from "./states.js";

// The paper names the criteria and the scale. What each step of the scale means is ours.
const CRITERIA = {
  answer_correct: {
    title: "Answer",
    question: "Is the marked answer the right one?",
    meanings: new Map([
      [true, "It is right, and no other option is."],
      [false, "It is wrong, or not the only right one."],
    ]),
  },
  information: scale("Information", "Is all that the item says true of the clip?", [
    "Mostly false or invented.",
    "An error that bears on the answer.",
    "Errors, but none bears on the answer.",
    "One small slip.",
    "True throughout.",
  ]),
  dependency: scale("Audio-visual dependency", "Does it take both picture and sound?", [
    "The question's text is enough.",
    "Picture or sound alone is enough.",
    "One alone allows a good guess.",
    "Both are needed to be sure.",
    "Neither alone tells anything.",
  ]),
  difficulty: scale("Difficulty", "How hard is it for an attentive person?", [
    "Obvious at a glance.",
    "Easy after one viewing.",
    "It takes close attention.",
    "Several clues must be joined.",
    "It takes several viewings and real thought.",
  ]),
};

/**
 * @param {string} title
 * @param {string} question
 * @param {string[]} meanings From 1 to 5.
 */
function scale(title, question, meanings) {
  return { title, question, meanings: new Map(meanings.map((text, n) => [n + 1, text])) };
}

const TYPING_PAUSE_MS = 400;
const RETRY_MS = 2000;
/** @type {Set<() => Promise<unknown>>} A way to save for each panel whose marks the server lacks. */
const unsaved = new Set();

/** Save all marks now. Resolves to whether the server has them. */
export async function saveMarks() {
  await Promise.all([...unsaved].map((save) => save()));
  return !unsaved.size;
}

addEventListener("online", saveMarks);
addEventListener("beforeunload", (event) => {
  if (unsaved.size) event.preventDefault();
  saveMarks();
});

/**
 * Every mark is saved as it is given, and the note as it is typed.
 * @param {string} id
 */
export function verificationPanel(id) {
  /** @type {Record<string, any>} */
  let marks = { note: "" };
  const status = h("div", { class: "row verdict", role: "status" });
  const wording = h("div", { class: "wording" });
  const others = h("div", { class: "others" });
  const panel = h("div", { class: "verification" });
  let saving = Promise.resolve();
  let timer = 0;
  /** Names the wording on view. Marks are refused if the item no longer reads so. */
  let subject = "";

  /** @param {any} found */
  function show({ mine, all, verdict }) {
    const whole = mine && Object.keys(CRITERIA).every((name) => mine[name] !== null);
    const counts = whole || mine?.answer_correct === false;
    const text = counts ? "Your marks are saved." : "Give all four marks for a verdict.";
    // What others found stays out of sight until then, so that it cannot sway these marks.
    const known = whole || (counts && all.length === 1);
    fill(status, known && badge(verdict), h("span", { class: "faint" }, text));
    fill(
      others,
      whole && all.length > 1 && [h("h3", {}, "Everyone's marks"), ...all.map(marksLine)],
    );
  }

  /** @type {(retry: () => unknown) => (error: Error) => void} */
  const failed = (retry) => (error) =>
    fill(
      status,
      h("span", { class: "fault" }, error.message),
      h("button", { onclick: retry }, "Try again"),
    );

  /** @param {object} given */
  function change(given, pause = 0) {
    marks = { ...marks, ...given };
    unsaved.add(save);
    fill(status, h("span", { class: "faint" }, "Saving…"));
    clearTimeout(timer);
    timer = setTimeout(save, pause);
  }

  function save() {
    clearTimeout(timer);
    const body = marks;
    const request = { method: "PUT", query: { id, subject }, body, keepalive: true };
    const saved = (/** @type {any} */ found) => {
      if (marks !== body) return;
      unsaved.delete(save);
      show(found);
    };
    saving = saving
      .then(() => api("verification", request))
      .then(saved, (error) => {
        if (error.status === 0 || error.status >= 500) timer = setTimeout(save, RETRY_MS);
        else unsaved.delete(save);
        if (error.status !== 409) return failed(save)(error);
        complain(error);
        start();
      });
    return saving;
  }

  /** Marks are given to the team's copy, so that is the one to read. */
  async function showWording() {
    const { document: item } = await api("document", { query: { id } });
    fill(wording, "question" in item && [h("b", {}, item.question), answerOf(item)]);
  }

  async function open() {
    await saving;
    // In this order, so that the wording on view is never older than `subject`.
    const found = await api("verification", { query: { id } });
    await showWording();
    if (found.subject !== subject) marks = found.mine ?? { note: marks.note };
    subject = found.subject;
    const oninput = () => change({ note: note.value }, TYPING_PAUSE_MS);
    const note = h("textarea", { rows: 2, maxlength: 10_000, value: marks.note ?? "", oninput });
    const fields = Object.entries(CRITERIA).map(([name, criterion]) =>
      criterionField(criterion, marks[name], (value) => change({ [name]: value })),
    );
    const rule = "A wrong answer discards the item, and a low rating leaves it pending.";
    fill(
      panel,
      wording,
      fields,
      status,
      h("label", { class: "field" }, "Note", note),
      h("small", { class: "faint" }, rule),
      others,
    );
    if (unsaved.has(save)) save();
    else show(found);
  }

  const start = () => open().catch(failed(start));
  fill(panel, status);
  // Marks hold for one wording of the item, which may have changed while the panel was hidden.
  new IntersectionObserver((seen) => seen.at(-1)?.isIntersecting && start()).observe(panel);
  return panel;
}

/**
 * @param {{title: string, question: string, meanings: Map<any, string>}} criterion
 * @param {any} given
 * @param {(value: any) => void} choose
 */
function criterionField({ title, question, meanings }, given, choose) {
  let chosen = given;
  const meaning = h("small", { class: "meaning" });
  const explain = (/** @type {any} */ value) => fill(meaning, meanings.get(value));
  const buttons = [...meanings].map(([value, text]) => {
    const onclick = () => {
      chosen = value;
      for (const each of buttons) each.ariaPressed = String(each === button);
      explain(value);
      choose(value);
    };
    const [peek, stop] = [() => explain(value), () => explain(chosen)];
    const listeners = {
      onclick,
      onpointerenter: peek,
      onfocus: peek,
      onpointerleave: stop,
      onblur: stop,
    };
    const look = { "aria-pressed": String(value === given), "aria-description": text };
    /** @type {HTMLElement} */
    const button = h("button", { ...look, ...listeners }, markText(value));
    return button;
  });
  explain(given);
  return h(
    "fieldset",
    {},
    h("legend", {}, title),
    h("small", { class: "faint" }, question),
    h("div", { class: "row" }, h("div", { class: "segmented" }, buttons), meaning),
  );
}

/** @param {boolean | number | null} value */
function markText(value) {
  if (value === null) return "none";
  if (typeof value === "number") return value;
  return value ? "Right" : "Wrong";
}

/** @param {Record<string, any>} marks */
function marksLine(marks) {
  const given = Object.entries(CRITERIA).map(
    ([name, { title }]) => `${title}: ${markText(marks[name])}`,
  );
  return h(
    "div",
    {},
    h(
      "div",
      { class: "row" },
      h("b", { class: "clip" }, marks.by),
      h("small", { class: "faint" }, ago(marks.at)),
    ),
    h("small", { class: "faint" }, given.join(" · ")),
    marks.note ? h("p", {}, marks.note) : null,
  );
}
