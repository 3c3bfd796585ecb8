// Documents are compared and undone by their top-level fields. They are never changed in place,
// so what an edit leaves alone stays the same object and compares at once.

/** @typedef {Record<string, any>} Fields */

/**
 * Whether two JSON values are equal.
 * @param {any} one
 * @param {any} other
 * @returns {boolean}
 */
export function same(one, other) {
  if (one === other) return true;
  if (!one || !other || typeof one !== "object" || typeof other !== "object") return false;
  if (Array.isArray(one) !== Array.isArray(other)) return false;
  const names = Object.keys(one);
  return (
    names.length === Object.keys(other).length && names.every((key) => same(one[key], other[key]))
  );
}

/**
 * The names of the fields that differ.
 * @param {Fields} before
 * @param {Fields} after
 */
export function changed(before, after) {
  return Object.keys({ ...before, ...after }).filter((name) => !same(before[name], after[name]));
}

/**
 * @param {Fields} fields
 * @param {string[]} names
 * @returns {Fields}
 */
export function pick(fields, names) {
  return Object.fromEntries(names.map((name) => [name, fields[name]]));
}

/** `crypto.randomUUID` is missing on a page that is served over plain HTTP. */
export function uniqueName() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("-");
}
