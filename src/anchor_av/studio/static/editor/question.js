// The question, its options and its answer, and the part of the file that is shown.

import { h } from "../dom.js";
import {
  addButton,
  iconButton,
  problemList,
  rows,
  setText,
  spanFields,
  textField,
} from "./controls.js";
import { letter, MAX_OPTIONS, moved, withEnd } from "./item.js";

/** @import { Desk } from "./desk.js" */

/** @param {Desk} desk */
export function questionSection(desk) {
  const question = textField("Question", "What is asked?", (text, field) =>
    desk.edit({ question: text }, field),
  );
  question.className = "question";
  const answer = textField("Answer", "The right answer, in words", (text, field) =>
    desk.edit({ answer: text || null }, field),
  );
  const open = h("label", { class: "line" }, h("span", {}, "Answer"), answer);
  const options = new Options(desk);
  const add = addButton("Add option", () => options.add(desk.item.options.length));
  desk.watch(() => {
    const { item } = desk;
    setText(question, item.question);
    setText(answer, item.answer);
    open.hidden = item.options.length > 0;
    add.disabled = item.options.length >= MAX_OPTIONS;
    options.show();
  });
  const rest = h(
    "section",
    { "aria-label": "Answer and segment" },
    problemList(desk, ([field]) => field === "question"),
    options.element,
    open,
    problemList(desk, ([field]) => field === "options" || field === "answer"),
    h("div", { class: "row foot" }, add, segmentFields(desk)),
    problemList(desk, ([field]) => field === "segment"),
  );
  return [h("div", { class: "asked" }, question), rest];
}

/** @param {Desk} desk */
function segmentFields(desk) {
  const fields = spanFields(desk, "Segment", (end, seconds) => {
    const whole = desk.player.info?.seconds ?? seconds;
    desk.edit({ segment: withEnd(desk.item.segment ?? [0, whole], end, seconds) });
  });
  const clear = iconButton("close", "Show the whole file", () => desk.edit({ segment: null }));
  const title = "The part of the file that a model is shown";
  const element = h("div", { class: "segment", title }, "Segment", fields.element, clear);
  desk.watch(() => {
    fields.show(desk.item.segment);
    clear.hidden = !desk.item.segment;
    element.hidden = desk.kind === "image";
  });
  return element;
}

class Options {
  // The item holds the answer as text. Its index is remembered here, because while an option is
  // typed its text may for a moment equal another's.
  #right = -1;

  /** @param {Desk} desk */
  constructor(desk) {
    this.desk = desk;
    this.element = h("div", { class: "options", role: "group", "aria-label": "Options" });
    this.showRows = rows(this.element, (index) => this.#row(index));
  }

  show() {
    const { options, answer } = this.desk.item;
    if (answer === null) this.#right = -1;
    else if (options[this.#right] !== answer) this.#right = options.indexOf(answer);
    this.showRows(options);
  }

  /**
   * An open question's answer becomes its first option.
   * @param {number} index
   */
  add(index) {
    const { options, answer } = this.desk.item;
    if (options.length >= MAX_OPTIONS) return;
    if (options.length) {
      this.#write(options.toSpliced(index, 0, ""), this.#right + Number(this.#right >= index));
    } else this.#write([answer ?? "", ""], answer ? 0 : -1);
    this.#focus(!options.length && answer ? 1 : index);
  }

  /** @param {number} index */
  #focus(index) {
    this.desk.focus(`[aria-label="Option ${letter(index)}"]`);
  }

  /** @param {number} index */
  #remove(index) {
    const options = this.desk.item.options.toSpliced(index, 1);
    if (!options.length) this.desk.edit({ options });
    else
      this.#write(options, this.#right === index ? -1 : this.#right - Number(this.#right > index));
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #move(from, to) {
    const { options } = this.desk.item;
    if (to < 0 || to >= options.length) return;
    const right = moved([...options.keys()], from, to).indexOf(this.#right);
    this.#write(moved(options, from, to), right);
    this.#focus(to);
  }

  /**
   * @param {string[]} options
   * @param {number} right
   * @param {unknown} [run]
   */
  #write(options, right, run) {
    this.#right = right;
    this.desk.edit({ options, answer: options[right] ?? null }, run);
    this.show();
  }

  /**
   * @param {KeyboardEvent} event
   * @param {number} index
   */
  #press(event, index) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.isComposing) return;
    const { options } = this.desk.item;
    if (event.key === "Enter") {
      if (index + 1 < options.length) this.#focus(index + 1);
      else if (options[index]) this.add(index + 1);
    } else if (event.key === "Backspace" && !options[index] && !event.repeat) {
      this.#remove(index);
      this.#focus(Math.max(0, index - 1));
    } else if (event.altKey && event.key === "ArrowUp") this.#move(index, index - 1);
    else if (event.altKey && event.key === "ArrowDown") this.#move(index, index + 1);
    else return;
    event.preventDefault();
  }

  /** @param {number} index */
  #row(index) {
    const name = letter(index);
    const mark = h(
      "button",
      {
        class: "mark",
        "aria-label": `${name} is the right answer`,
        title: "Mark as the right answer",
        onclick: () => this.#write(this.desk.item.options, index),
      },
      name,
    );
    const text = textField(`Option ${name}`, "", (typed, field) =>
      this.#write(this.desk.item.options.with(index, typed), this.#right, field),
    );
    text.addEventListener("keydown", (event) => this.#press(event, index));
    const tools = [
      iconButton("up", `Move option ${name} up`, () => this.#move(index, index - 1), "Alt+↑"),
      iconButton("down", `Move option ${name} down`, () => this.#move(index, index + 1), "Alt+↓"),
      iconButton("close", `Remove option ${name}`, () => this.#remove(index)),
    ];
    return {
      element: h("div", { class: "option" }, mark, text, h("span", { class: "tools" }, tools)),
      show: (/** @type {string} */ value) => {
        setText(text, value);
        mark.ariaPressed = String(index === this.#right);
        tools[0].disabled = index === 0;
        tools[1].disabled = index === this.desk.item.options.length - 1;
      },
    };
  }
}
