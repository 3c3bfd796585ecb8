// A JSON document that is being edited: undo, autosave, and merging with other people's saves.

import { ApiError, api } from "../api.js";
import { toast } from "../toast.js";
import { Backup } from "./backup.js";
import { changed, pick, uniqueName } from "./fields.js";
import { merge } from "./merge.js";
import { UndoStack } from "./undo.js";

/** @import { Fields } from "./fields.js" */
/**
 * @typedef {object} Entry A document as the server holds it.
 * @property {string} id
 * @property {number} revision
 * @property {Fields} document
 * @property {{field: string, message: string}[]} problems
 * @property {string} state
 * @property {boolean} deletable
 * @property {string[]} reasons
 * @property {string | null} assignee
 * @property {string | null} media
 * @property {string | null} finished_by
 * @property {string | null} updated_by
 */
/** @typedef {{id: string, review?: 1}} Target */

const PAUSE_MS = 500;
const LONGEST_WAIT_MS = 3000;
const BACKUP_MS = 200;
const TIMEOUT_MS = 15000;
const RETRY_MS = [500, 1000, 2000, 4000];

/** @type {Map<string, Draft>} Drafts go on saving after their editor closes. */
const drafts = new Map();

/**
 * Fires "change" when the document changes, and "status" when anything else does. Before a change
 * that is someone else's comes "merge", whose `detail` is the document as it was.
 */
export class Draft extends EventTarget {
  steps = new UndoStack();
  /** @type {Entry | null} Someone else's save that clashes with ours, until `settle` is called. */
  rival = null;
  /** @type {ApiError | null} Why the last save failed. */
  failure = null;
  backedUp = true;
  /** @type {{base: number, change: string, document: Fields, finish: boolean} | null} */
  #request = null;
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();
  #saveTimer = 0;
  #backupTimer = 0;
  #deadline = Infinity;
  #retries = 0;

  /**
   * @param {Target} target
   * @param {{title: string, user: string}} session
   */
  static async open(target, session) {
    const backup = new Backup([session.title, session.user, target]);
    for (const [name, draft] of drafts) if (draft.status === "saved") drafts.delete(name);
    const unsaved = drafts.get(backup.prefix);
    return unsaved ?? new Draft(target, await api("document", { query: target }), backup);
  }

  /**
   * @param {Target} target
   * @param {Entry} entry
   * @param {Backup} backup
   */
  constructor(target, entry, backup) {
    super();
    this.target = target;
    this.entry = entry;
    this.document = entry.document;
    this.backup = backup;
  }

  get status() {
    if (this.rival) return "conflict";
    if (this.failure) return isPassing(this.failure) ? "offline" : "refused";
    return this.#request || changed(this.entry.document, this.document).length ? "saving" : "saved";
  }

  /** A finished document takes no edit until it is reopened, so a stray key cannot undo a finish. */
  get isDone() {
    return this.entry.state === "finished" || this.entry.state === "reviewed";
  }

  reopen() {
    return this.#inTurn(() => this.#post("reopen", {}));
  }

  /**
   * Replace some fields, as one step to undo.
   * @param {Fields} fields
   * @param {{run?: unknown, place?: unknown}} [options] See `UndoStack`.
   */
  edit(fields, { run, place } = {}) {
    const names = changed(this.document, { ...this.document, ...fields });
    if (!names.length || this.#refuses()) return;
    const after = pick(fields, names);
    this.steps.record({ before: pick(this.document, names), after, place }, run);
    this.#apply(after);
  }

  /**
   * Undo or redo, and return the place of that step.
   * @param {"undo" | "redo"} way
   */
  travel(way) {
    const step = this.#refuses() ? null : this.steps.take(way);
    if (step) this.#apply(step.fields);
    return step?.place;
  }

  /** Save now. Resolves to whether the server has everything. */
  save() {
    return this.#inTurn(async () => (await this.#send()) && this.status === "saved");
  }

  /** Save and mark as finished. Resolves to whether that happened. */
  finish() {
    return this.#inTurn(async () => (!this.#request || (await this.#send())) && this.#send(true));
  }

  /**
   * End a conflict. Giving up a field of one's own is a step that can be undone.
   * @param {string[]} yielded The clashing fields in which the other person's version wins.
   */
  settle(yielded) {
    const { rival } = this;
    if (!rival) return;
    this.rival = null;
    const { document } = merge(this.entry.document, rival.document, this.document);
    this.#adopt(this.entry.document, rival);
    this.edit(pick(document, yielded));
    this.save();
  }

  /**
   * Bring back an earlier revision, as a step that can be undone. Resolves to false, and does
   * nothing, if the document is no longer the one that the person compared it with.
   * @param {number} revision
   * @param {Fields} seen
   */
  async revert(revision, seen) {
    if (!(await this.save())) throw new Error("Your latest changes are not saved yet. Try again.");
    return this.#inTurn(async () => {
      if (changed(seen, this.document).length) return false;
      if (!(await this.#post("revert", { revision }))) return false;
      this.edit(this.entry.document);
      return true;
    });
  }

  /**
   * Have the server make a revision from the current one. False if someone else's came first.
   * @param {string} route
   * @param {object} more
   */
  async #post(route, more) {
    try {
      const body = { base: this.entry.revision, ...more };
      this.entry = await api(route, { query: this.target, body });
      return true;
    } catch (error) {
      if (!(error instanceof ApiError && error.body?.theirs)) throw error;
      this.#meet(error.body.theirs);
      toast(error.message, { tone: "warn" });
      return false;
    }
  }

  #refuses() {
    if (!this.isDone) return false;
    toast("This is finished. Reopen it to change it.", { tone: "warn" });
    // Fields go back to showing the document.
    this.dispatchEvent(new Event("change"));
    return true;
  }

  /** Write the browser's copy of what is unsaved. */
  keep() {
    clearTimeout(this.#backupTimer);
    this.#backupTimer = 0;
    const base = this.entry.document;
    const unsure = this.#request ? changed(base, this.#request.document) : [];
    this.backedUp = this.backup.keep(base, this.document, unsure);
  }

  /** @param {Fields} fields */
  #apply(fields) {
    this.document = { ...this.document, ...fields };
    drafts.set(this.backup.prefix, this);
    this.#backupTimer ||= setTimeout(() => this.keep(), BACKUP_MS);
    this.#deadline = Math.min(this.#deadline, performance.now() + LONGEST_WAIT_MS);
    if (this.status !== "offline") {
      this.#saveIn(Math.min(PAUSE_MS, this.#deadline - performance.now()));
    }
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number} ms */
  #saveIn(ms) {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = setTimeout(() => this.save(), ms);
  }

  /** @param {() => Promise<boolean>} job */
  #inTurn(job) {
    const result = this.#queue.then(job).finally(() => {
      const { status } = this;
      if (status === "saving") this.#saveIn(PAUSE_MS);
      if (status === "offline") this.#saveIn(RETRY_MS[this.#retries++] ?? RETRY_MS.at(-1));
      else this.#retries = 0;
      this.keep();
      this.dispatchEvent(new Event("status"));
    });
    this.#queue = result.catch(() => {});
    return result;
  }

  /** One attempt. A request that got no answer is sent again unchanged, so it counts only once. */
  async #send(finish = false) {
    if (this.rival) return false;
    this.#deadline = Infinity;
    if (!this.#request && !finish && !changed(this.entry.document, this.document).length) {
      this.failure = null;
      return true;
    }
    const { document, target: query } = this;
    this.#request ??= { base: this.entry.revision, change: uniqueName(), document, finish };
    const body = this.#request;
    this.dispatchEvent(new Event("status"));
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const entry = await api("document", { method: "PUT", query, body, signal });
      [this.#request, this.failure] = [null, null];
      // A retry may be answered with what somebody else has saved since.
      this.entry = { ...this.entry, document: body.document };
      this.#meet(entry);
      return true;
    } catch (error) {
      this.#fail(error instanceof ApiError ? error : new ApiError(0, { error: "No answer came." }));
      return false;
    }
  }

  /** @param {ApiError} error */
  #fail(error) {
    this.failure = error;
    if (isPassing(error)) return;
    this.#request = null;
    if (error.body?.theirs) {
      this.failure = null;
      const { theirs } = error.body;
      this.#meet(theirs);
      if (!this.rival) toast(`${theirs.updated_by} also saved this. Your changes were merged.`);
    } else if (error.body?.problems) {
      this.failure = null;
      this.entry = { ...this.entry, problems: error.body.problems };
    }
  }

  /**
   * Take in what the server now holds, unless it clashes with what was changed here.
   * @param {Entry} theirs
   */
  #meet(theirs) {
    const base = this.entry.document;
    if (merge(base, this.document, theirs.document).clashes.length) this.rival = theirs;
    else this.#adopt(base, theirs);
  }

  /**
   * Go on from a newer entry, keeping what was changed here since `base`.
   * @param {Fields} base
   * @param {Entry} entry
   */
  #adopt(base, entry) {
    const before = this.document;
    const { document } = merge(base, before, entry.document);
    const news = changed(base, entry.document);
    this.steps.forget(news);
    // Fields that did not change keep their identity, so views need not draw them again.
    this.entry = { ...entry, document: { ...base, ...pick(entry.document, news) } };
    if (!changed(before, document).length) return;
    this.document = document;
    this.dispatchEvent(new CustomEvent("merge", { detail: before }));
    this.dispatchEvent(new Event("change"));
  }
}

/** @param {ApiError} error */
function isPassing(error) {
  return error.status === 0 || error.status >= 500;
}

function keepUnsaved() {
  const unsaved = [...drafts.values()].filter((draft) => draft.status !== "saved");
  for (const draft of unsaved) {
    draft.keep();
    draft.save();
  }
  return unsaved.length > 0;
}

addEventListener("beforeunload", (event) => {
  // Leaving a field hands over a time or a tag that was being typed.
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
  if (keepUnsaved()) event.preventDefault();
});
addEventListener("online", keepUnsaved);
document.addEventListener("visibilitychange", keepUnsaved);
