// Joining two people's changes to one document: by top-level field, and an item's steps one by one.

import { changed, same } from "./fields.js";

/** @import { Fields } from "./fields.js" */
/** @typedef {{from: number, to: number, put: unknown[]}} Patch Replaces `from` up to `to`. */

/** The fields whose members stand alone. Key frames do not: both sides may number a track 1. */
const LISTS = ["reference"];

/**
 * A document with both sides' changes, and the fields in which they clash. There, mine wins.
 * @param {Fields} base
 * @param {Fields} mine
 * @param {Fields} theirs
 */
export function merge(base, mine, theirs) {
  const document = { ...mine };
  const clashes = [];
  for (const name of changed(base, theirs)) {
    const [old, own, other] = [base[name], mine[name], theirs[name]];
    if (same(old, own)) document[name] = other;
    else if (!same(own, other)) {
      const joined = LISTS.includes(name) ? mergeLists(old, own, other) : null;
      document[name] = joined ? joined.list : own;
      if (!joined || joined.clash) clashes.push(name);
    }
  }
  return { document, clashes };
}

/**
 * Null if they cannot be joined. Of members that both added at one place, theirs come first.
 * @param {unknown[]} base
 * @param {unknown[]} mine
 * @param {unknown[]} theirs
 */
function mergeLists(base, mine, theirs) {
  const [own, other] = [patches(base, mine), patches(base, theirs)];
  const met = other.filter((patch) => own.some((each) => overlap(patch, each)));
  // A move is a removal here and an addition there. Taking half of one would double a member.
  const moves = [...own, ...other].some(({ put }) => put.some((each) => holds(base, each)));
  if (met.length && moves) return null;
  const added = own.flatMap(({ put }) => put);
  const taken = other
    .filter((patch) => !met.includes(patch))
    .map((patch) => ({ ...patch, put: patch.put.filter((each) => !holds(added, each)) }));
  const list = [...base];
  for (const { from, to, put } of [...own, ...taken].sort((a, b) => b.from - a.from || b.to - a.to))
    list.splice(from, to - from, ...put);
  return { list, clash: met.some((patch) => !holds(own, patch)) };
}

/**
 * @param {unknown[]} list
 * @param {unknown} member
 */
function holds(list, member) {
  return list.some((each) => same(each, member));
}

/**
 * @param {Patch} one
 * @param {Patch} other
 */
function overlap(one, other) {
  return one.from < other.to && other.from < one.to;
}

/**
 * What turns one list into another, around the longest run of members that they share.
 * @param {unknown[]} before
 * @param {unknown[]} after
 */
function patches(before, after) {
  const shared = [...before, null].map(() => Array(after.length + 1).fill(0));
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      const skipping = Math.max(shared[i + 1][j], shared[i][j + 1]);
      shared[i][j] = same(before[i], after[j]) ? shared[i + 1][j + 1] + 1 : skipping;
    }
  }
  /** @type {Patch[]} */
  const found = [];
  for (let i = 0, j = 0; i < before.length || j < after.length; i++, j++) {
    const [from, start] = [i, j];
    while ((i < before.length || j < after.length) && !same(before[i], after[j])) {
      if (j === after.length || (i < before.length && shared[i + 1][j] >= shared[i][j + 1])) i++;
      else j++;
    }
    const put = after.slice(start, j);
    if (put.length !== i - from) found.push({ from, to: i, put });
    // As many went as came: each was edited where it stands.
    else found.push(...put.map((each, n) => ({ from: from + n, to: from + n + 1, put: [each] })));
  }
  return found;
}
