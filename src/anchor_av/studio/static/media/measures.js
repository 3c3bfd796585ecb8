// Small sums that the player, the stage and the timeline share.

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/**
 * A time as on a clock, such as 1:54:00 or 0:03.250.
 * @param {number} seconds
 * @param {number} [decimals]
 */
export function clockText(seconds, decimals = 3) {
  const [whole, fraction] = seconds.toFixed(decimals).split(".");
  const [hours, minutes, rest] = [+whole / 3600, (+whole / 60) % 60, +whole % 60].map(Math.floor);
  const two = (/** @type {number} */ count) => String(count).padStart(2, "0");
  const head = hours ? `${hours}:${two(minutes)}` : minutes;
  return `${head}:${two(rest)}${fraction ? `.${fraction}` : ""}`;
}

/**
 * By how much a turn of the wheel, or a pinch, magnifies.
 * @param {WheelEvent} event
 */
export function wheelFactor(event) {
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
  return Math.exp(-clamp(pixels, -150, 150) / 400);
}
