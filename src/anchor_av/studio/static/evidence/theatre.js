// Several accounts of one clip, played over it together: people's, or models' and the reference.

import { h } from "../dom.js";
import { CUES } from "../editor/item.js";
import { bindKeys } from "../keys.js";
import { Player } from "../media/player.js";
import { Stage } from "../media/stage.js";
import { Timeline } from "../media/timeline.js";
import { boxesAt, keyTimes } from "../media/tracks.js";

/** @import { Span, Xyxy } from "../media/tracks.js" */
/** @import { Shape } from "../media/stage.js" */
/**
 * A model's box has `against`, the reference boxes that it is scored against, and may be unreadable.
 * @typedef {{seconds: number | null, xyxy: Xyxy | null, label?: string, against?: Xyxy[]}} Mark
 * @typedef {{cue: keyof typeof CUES, spans: Span[], boxes: any[], quote?: string | null, description: string,
 *   analysis: string, unreadable?: string[]}} Step
 * @typedef {{outlined: Xyxy[], hidden: Xyxy[], kept: Xyxy[] | null}} Paint
 * @typedef {{window: Span, frame_seconds: number[], paints: Paint[]}} Sent
 * @typedef {object} Account
 * @property {string} name
 * @property {string} tone
 * @property {Step[]} steps
 * @property {any[]} [boxes] Those that belong to no step.
 * @property {boolean} [cited] Its boxes are a model's: each is for one moment, and never moves.
 * @property {Sent} [sent] The frames that a model got, and what a condition did to each.
 */

const ROUNDING = 1e-6;

export class Theatre {
  /** @type {Account[]} */
  #accounts = [];
  /** @type {{id: string, label: string, tone: string, spans: Span[], keys: number[]}[]} */
  #context = [];
  /** The box that was last asked for. @type {Mark | null} */
  #pinned = null;
  #stage;
  #timeline;
  #lines;
  #unbind;

  /**
   * @param {string | null} media
   * @param {{segment?: Span | null, subtitles?: any[]}} item
   */
  constructor(media, { segment, subtitles = [] }) {
    const player = new Player(media, { segment });
    this.player = player;
    this.#lines = subtitles;
    this.#stage = new Stage(player);
    this.#timeline = new Timeline(player, {
      onSelect: (id, index) => {
        const span = this.#lanes().find((lane) => lane.id === id)?.spans[index ?? -1];
        if (span) player.seek(span[0]);
      },
    });
    this.element = h(
      "section",
      { class: "theatre", "aria-label": "Evidence" },
      h("div", { class: "theatre-screen" }, player.element),
      player.controls,
      this.#timeline.element,
    );
    player.addEventListener("time", () => this.#draw());
    player.addEventListener("state", () => this.#draw());
    /** @type {(keys: string, label: string, run: () => unknown) => any} */
    const key = (keys, label, run) => ({ keys, label, group: "Playing", run });
    this.#unbind = bindKeys([
      key("Space", "Play or pause", () => player.toggle()),
      key("ArrowLeft", "A frame back or on", () => player.stepFrames(-1)),
      key("ArrowRight", "A frame back or on", () => player.stepFrames(1)),
      key("Shift+ArrowLeft", "A second back or on", () => player.seek(player.position - 1)),
      key("Shift+ArrowRight", "A second back or on", () => player.seek(player.position + 1)),
    ]);
  }

  /**
   * @param {Account[]} accounts
   * @param {{label: string, spans: Span[], keys: number[]}[]} [context] Lanes that are no one's.
   */
  show(accounts, context = []) {
    this.#accounts = accounts;
    this.#context = context.map((lane) => ({ ...lane, id: lane.label, tone: "other" }));
    this.#pinned = null;
    this.#timeline.show({ lanes: this.#lanes(), lines: this.#lines });
    this.#draw();
  }

  /**
   * Stop on a box's own frame.
   * @param {Mark} mark
   */
  async stopAt(mark) {
    this.#pinned = mark;
    this.player.pause();
    await this.player.seek(mark.seconds ?? Number.NaN);
    this.#draw();
  }

  /**
   * Go to an account's first box, or else its first span.
   * @param {Account} account
   */
  cueUp({ steps, boxes = [] }) {
    const marks = [...steps.flatMap((step) => step.boxes), ...boxes];
    const mark = marks.find(({ xyxy, seconds }) => xyxy && seconds !== null);
    const [span] = steps.flatMap((step) => step.spans);
    if (mark) this.stopAt(mark);
    else if (span) this.player.seek(span[0]);
  }

  destroy() {
    this.#unbind();
    this.player.destroy();
  }

  /** Lanes of one cue lie together, so that the eye can compare them. */
  #lanes() {
    const lanes = Object.entries(CUES).flatMap(([cue, word]) =>
      this.#accounts.map(({ name, tone, steps, boxes = [] }, place) => {
        const own = steps.filter((step) => step.cue === cue);
        const marks = [...own.flatMap((step) => step.boxes), ...(cue === "visual" ? boxes : [])];
        return {
          id: `${cue} ${place}`,
          label: `${word} · ${name}`,
          cue,
          tone,
          spans: own.flatMap((step) => step.spans),
          keys: keyTimes(marks.filter((mark) => mark.xyxy && mark.seconds !== null)),
        };
      }),
    );
    const used = lanes.filter((lane) => lane.spans.length || lane.keys.length);
    return [...lanes.filter(({ cue }) => used.some((lane) => lane.cue === cue)), ...this.#context];
  }

  #draw() {
    const { seconds, until, playing } = this.player;
    const pinned = !playing && this.#pinned && onFrame(this.#pinned, seconds, until);
    const mark = pinned ? this.#pinned : null;
    const shapes = this.#accounts.flatMap((account) => {
      const boxes = account.cited
        ? citedBoxes(account, seconds, until)
        : (mark?.against?.map((xyxy) => ({ xyxy })) ??
          trackedBoxes(account, mark?.seconds ?? seconds));
      const own = boxes.map((box) => ({ ...box, tone: account.tone, label: account.name }));
      return [...paintedBoxes(account, seconds), ...own];
    });
    this.#stage.show(shapes.map((shape, id) => ({ ...shape, id })));
  }
}

/**
 * @param {Mark} mark
 * @param {number} seconds When the frame on screen appears.
 * @param {number} until When the next does.
 */
function onFrame({ seconds: at }, seconds, until) {
  return (
    at !== null && at >= seconds - ROUNDING && at < Math.max(until - ROUNDING, seconds + ROUNDING)
  );
}

/**
 * @param {Account} account
 * @param {number} seconds
 * @returns {Omit<Shape, "id">[]}
 */
function trackedBoxes({ steps, boxes = [] }, seconds) {
  return [{ boxes, spans: [] }, ...steps].flatMap((own) => boxesAt(own.boxes, own.spans, seconds));
}

/**
 * A cited box is solid on its own frame, where it is scored. Elsewhere in its step's spans the
 * nearest ones stay on, dashed, or they would flash by unseen.
 * @param {Account} account
 * @param {number} seconds
 * @param {number} until
 * @returns {Omit<Shape, "id">[]}
 */
function citedBoxes({ steps }, seconds, until) {
  return steps.flatMap(({ boxes, spans }) => {
    const drawn = boxes.filter((box) => box.xyxy && box.seconds !== null);
    const exact = drawn.filter((box) => onFrame(box, seconds, until));
    if (exact.length || !spans.some(([start, end]) => start <= seconds && seconds <= end)) {
      return exact.map(({ xyxy }) => ({ xyxy }));
    }
    const least = Math.min(...drawn.map((box) => Math.abs(box.seconds - seconds)));
    const nearest = drawn.filter((box) => Math.abs(box.seconds - seconds) === least);
    return nearest.map(({ xyxy }) => ({ xyxy, dashed: true }));
  });
}

/**
 * What a condition did to the frame, of those that were sent, which is nearest to a moment.
 * @param {Account} account
 * @param {number} seconds
 * @returns {Omit<Shape, "id">[]}
 */
function paintedBoxes({ name, sent }, seconds) {
  if (!sent?.paints.length || seconds < sent.window[0] || seconds > sent.window[1]) return [];
  const distances = sent.frame_seconds.map((time) => Math.abs(time - seconds));
  const { outlined, hidden, kept } = sent.paints[distances.indexOf(Math.min(...distances))];
  /** @type {(boxes: Xyxy[], words: string, hatched?: boolean) => Omit<Shape, "id">[]} */
  const shapes = (boxes, words, hatched) =>
    boxes.map((xyxy) => ({ xyxy, label: `${words} ${name}`, hatched }));
  return [
    ...shapes(kept?.length === 0 ? [[0, 0, 1, 1]] : hidden, "Hidden from", true),
    ...shapes(kept ?? [], "All else hidden from"),
    ...shapes(outlined, "Outlined for"),
  ];
}
