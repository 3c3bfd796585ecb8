// Blind rating: the texts that a judge reads, against the judges' rubrics, one reply at a time.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { bindKeys } from "../keys.js";
import { number } from "../lists.js";
import { useStyles } from "../styles.js";
import { complain } from "../toast.js";

useStyles(import.meta.resolve("./runs.css"));

/**
 * @typedef {{facet: string, reference: string, reply: string, clock_origin: number,
 *   rating: number | null}} Facet
 * @typedef {{total: number, done: number, position: number,
 *   reply: {id: string, question: string, facets: Facet[]} | null}} Sheet
 * @typedef {{title: string, task: string, anchors: Record<string, string>}} Rubric
 */

const SCALE = [5, 4, 3, 2, 1];

/**
 * @param {HTMLElement} root
 * @param {URLSearchParams} _
 * @param {import("../app.js").Session} session
 */
export async function mount(root, _, session) {
  const [{ rubrics, replaced }, sheet] = await Promise.all([
    api("run/rubrics"),
    api("run/sheet", { query: { unrated: true } }),
  ]);
  const notes = [
    replaced && "This run's judges had rubrics of their own. These are the built-in ones.",
    session.mode === "run" &&
      "The Replies tab shows whose these are, so keep out of it. A studio started with --blind has none.",
  ];
  const desk = new Desk(root, rubrics, notes.filter(Boolean), sheet);
  const group = "Rating";
  const unbind = bindKeys([
    ...SCALE.toReversed().map((value) => {
      return { keys: String(value), label: "Rate", group, once: true, run: () => desk.rate(value) };
    }),
    {
      keys: "Backspace",
      label: "Take back the last rating",
      group,
      once: true,
      run: () => desk.undo(),
    },
    { keys: "0", label: "Clear this facet", group, run: () => desk.rate(null) },
    { keys: "ArrowUp", label: "Another facet", group, run: () => desk.move(-1) },
    { keys: "ArrowDown", label: "Another facet", group, run: () => desk.move(1) },
    { keys: "ArrowLeft", label: "Previous or next reply", group, run: () => desk.turn(-1) },
    { keys: "ArrowRight", label: "Previous or next reply", group, run: () => desk.turn(1) },
  ]);
  return () => {
    unbind();
    return desk.idle.catch(() => {});
  };
}

class Desk {
  /** Keys can come faster than the server answers, so each waits for those before it. */
  idle = Promise.resolve();
  #active = 0;
  /** @type {{id: string, position: number, place: number, facet: Facet}[]} As they were before. */
  #given = [];
  #bar = h("header", { class: "list-bar row", "data-repeats": true });
  #texts = h("div", { class: "rate-texts" });
  #scales = h("aside", { class: "rate-scales", "aria-label": "Ratings" });
  #rubrics;
  #notes;
  #sheet;

  /**
   * @param {HTMLElement} root
   * @param {Record<string, Rubric>} rubrics
   * @param {string[]} notes Shown beneath the scales.
   * @param {Sheet} sheet
   */
  constructor(root, rubrics, notes, sheet) {
    this.#rubrics = rubrics;
    this.#notes = notes;
    this.#sheet = sheet;
    root.classList.add("rate");
    fill(root, this.#bar, this.#texts, this.#scales);
    this.#open(sheet);
  }

  /** @param {number | null} value */
  rate(value) {
    this.#then(async () => {
      const { reply, position } = this.#sheet;
      if (!reply) return;
      const rated = () => reply.facets.every((each) => each.rating !== null);
      const [facet, before] = [reply.facets[this.#active], rated()];
      await api("run/rating", { method: "PUT", body: { id: reply.id, facet: facet.facet, value } });
      this.#given.push({ id: reply.id, position, place: this.#active, facet: { ...facet } });
      facet.rating = value;
      this.#sheet.done += Number(rated()) - Number(before);
      if (rated() && !before) {
        return this.#open(await api("run/sheet", { query: { position, unrated: true } }));
      }
      const waiting = reply.facets.findIndex((each) => each.rating === null);
      this.#choose(value === null || waiting < 0 ? this.#active : waiting);
    });
  }

  /** Go back to the facet that was rated last, and give it what it had before. */
  undo() {
    this.#then(async () => {
      const last = this.#given.at(-1);
      if (!last) return;
      const { id, position, place, facet } = last;
      const body = { id, facet: facet.facet, value: facet.rating };
      await api("run/rating", { method: "PUT", body });
      this.#sheet = await api("run/sheet", { query: { position } });
      this.#given.pop();
      this.#choose(place);
    });
  }

  /** @param {number} by */
  move(by) {
    this.#then(
      () => this.#sheet.reply?.facets[this.#active + by] && this.#choose(this.#active + by),
    );
  }

  /** @param {number} by */
  turn(by) {
    this.#then(async () => {
      const position = this.#sheet.position + by;
      if (position < 0 || position >= this.#sheet.total) return;
      this.#open(await api("run/sheet", { query: { position } }));
    });
  }

  /** @param {() => unknown} task */
  #then(task) {
    const queue = this.idle.then(task).then(() => {});
    // After a failure, the keys that wait were meant for facets further on, so they are dropped.
    queue.catch((error) => {
      if (this.idle !== queue) return;
      this.idle = Promise.resolve();
      complain(error);
    });
    this.idle = queue;
  }

  /** @param {Sheet} sheet */
  #open(sheet) {
    this.#sheet = sheet;
    this.#choose(Math.max(0, sheet.reply?.facets.findIndex((each) => each.rating === null) ?? 0));
  }

  /** @param {number} active */
  #choose(active) {
    const { reply } = this.#sheet;
    this.#active = active;
    this.#showBar();
    this.#scales.hidden = !reply;
    if (!reply) return fill(this.#texts, ending(this.#sheet));
    const shown = texts(reply.question, reply.facets[active]);
    // Left alone if it reads the same, so that the person keeps their place in a long reply.
    if (this.#texts.textContent !== shown.map((each) => each.textContent).join("")) {
      fill(this.#texts, shown);
    }
    const focused = this.#scales.querySelector(":focus-visible");
    fill(
      this.#scales,
      reply.facets.map((facet, place) => this.#scale(facet, place)),
      this.#notes.map((note) => h("small", { class: "faint" }, note)),
    );
    if (focused) this.#scales.querySelectorAll("button.facet")[active].parentElement?.focus();
  }

  #showBar() {
    const { total, done, position, reply } = this.#sheet;
    /** @type {(label: string, by: number, disabled: boolean) => HTMLElement} */
    const button = (label, by, disabled) =>
      h(
        "button",
        {
          class: "quiet",
          "aria-label": label,
          title: label,
          disabled,
          onclick: () => this.turn(by),
        },
        icon(by < 0 ? "left" : "right"),
      );
    fill(
      this.#bar,
      h("h2", {}, reply ? `Reply ${number(position + 1)}` : "Blind rating"),
      button("Previous reply", -1, position === 0),
      button("Next reply", 1, position + 1 >= total),
      h("span", { class: "spacer faint" }, "Shuffled, with no model, score or verdict."),
      h(
        "span",
        { class: "faint", role: "status" },
        `You have rated ${number(done)} of ${number(total)}`,
      ),
      h("div", { class: "meter" }, h("i", { style: { width: `${(100 * done) / (total || 1)}%` } })),
    );
  }

  /**
   * @param {Facet} facet
   * @param {number} place
   */
  #scale({ facet, rating }, place) {
    const { title, task, anchors } = this.#rubrics[facet];
    const active = place === this.#active;
    const choices = SCALE.map((value) =>
      h(
        "button",
        {
          class: "quiet",
          "aria-pressed": String(value === rating),
          onclick: () => this.rate(value),
        },
        h("kbd", {}, value),
        anchors[value].replace(/^./, (letter) => letter.toUpperCase()),
      ),
    );
    const onclick = () => this.#then(() => this.#choose(place));
    return h(
      "section",
      { class: "panel", "aria-label": title, "aria-current": active, tabindex: -1 },
      h(
        "button",
        { class: "facet", "aria-expanded": String(active), onclick },
        title,
        h(
          "span",
          { class: rating ? "badge accent" : "badge" },
          rating ? `${rating} of 5` : "not rated",
        ),
      ),
      active && [h("p", { class: "faint" }, task), ...choices],
    );
  }
}

/**
 * @param {string} question
 * @param {Facet} facet
 */
function texts(question, { reference, reply, clock_origin: origin }) {
  const [asked, ...options] = question.split("\n");
  const late = `Add ${Number(origin.toFixed(2))} s to its times before comparing them.`;
  /** @type {(title: string, text: string, note?: string) => HTMLElement} */
  const card = (title, text, note) =>
    h(
      "section",
      { class: "panel", "aria-label": title },
      h("h2", { class: "row" }, title, note && h("span", { class: "badge warn" }, note)),
      h("p", { tabindex: 0 }, text),
    );
  const lines = options.map((line) => h("span", {}, line));
  return [
    h("header", {}, h("h1", {}, asked), h("p", { class: "faint" }, lines)),
    card("Reference", reference),
    card("Reply", reply, origin ? late : undefined),
  ];
}

/** @param {Sheet} sheet */
function ending({ total }) {
  const [title, text] = total
    ? ["You have rated every reply", "The run's next report sets its judges against these ratings."]
    : [
        "Nothing to rate",
        "Rating needs replies with text, to items with an answer or a reference.",
      ];
  return h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, text));
}
