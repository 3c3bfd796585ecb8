// Times as they are shown in fields, and as people type them.

/**
 * `12.48` under a minute, and `1:02.5` or `1:02:03` beyond.
 * @param {number} seconds
 */
export function timeText(seconds) {
  const ms = Math.round(seconds * 1000);
  const rest = (ms % 60000) / 1000;
  const minutes = Math.floor(ms / 60000);
  if (!minutes) return String(rest);
  const two = (/** @type {number} */ n) => (n < 10 ? `0${n}` : String(n));
  const lead = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${lead}:${two(rest)}`;
}

/** @param {[number, number]} span */
export function spanText([start, end]) {
  return `${timeText(start)}${end > start ? `–${timeText(end)}` : ""}${end < 60 ? " s" : ""}`;
}

/**
 * The seconds in `12.5`, `12,5 s` or `1:02.5`, or null if the text is no time.
 * @param {string} text
 */
export function readTime(text) {
  const plain = text.normalize("NFKC").trim().replace(",", ".").replace(/\s*s$/i, "");
  if (!/^(\d+\.?\d*|\.\d+|\d+(:[0-5]?\d){1,2}(\.\d*)?)$/.test(plain)) return null;
  const seconds = plain.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
  return Number(seconds.toFixed(6));
}
