// One drag of the pointer, from the press to its end.

// A hand that clicks also moves a little.
const SLOP_PIXELS = 6;

/**
 * Exactly one of `drop`, `click` and `cancel` ends it. Escape cancels.
 * @param {HTMLElement} holder Keeps the pointer meanwhile, so it has to stay in the page.
 * @param {PointerEvent} press
 * @param {{move: (event: PointerEvent) => void, drop?: (event: PointerEvent) => void,
 *   click?: () => void, cancel?: () => void}} on
 */
export function drag(holder, press, on) {
  const over = new AbortController();
  const options = { signal: over.signal, capture: true };
  let moved = false;
  const cancel = () => {
    over.abort();
    on.cancel?.();
  };
  const move = (/** @type {PointerEvent} */ event) => {
    const pixels = Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY);
    moved ||= pixels > SLOP_PIXELS;
    if (moved) on.move(event);
  };
  const release = (/** @type {PointerEvent} */ event) => {
    over.abort();
    if (moved) on.drop?.(event);
    else on.click?.();
  };
  // No shortcut may change the frame or the data under a drag.
  const key = (/** @type {KeyboardEvent} */ event) => {
    event.stopPropagation();
    event.preventDefault();
    if (event.key === "Escape") cancel();
  };
  holder.setPointerCapture(press.pointerId);
  window.addEventListener("pointermove", move, options);
  window.addEventListener("pointerup", release, options);
  window.addEventListener("pointercancel", cancel, options);
  window.addEventListener("keydown", key, options);
}
