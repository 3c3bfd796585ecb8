// Each area of the studio keeps its own style sheet, loaded when the area is first shown.

/** @type {Map<string, Promise<void>>} */
const sheets = new Map();

/**
 * Load a style sheet once. The promise settles when it applies, or has failed to load.
 * @param {string} href
 */
export function useStyles(href) {
  const loading = sheets.get(href) ?? load(href);
  sheets.set(href, loading);
  return loading;
}

/** Settles when every sheet asked for so far applies. */
export function stylesLoaded() {
  return Promise.all(sheets.values());
}

/**
 * @param {string} href
 * @returns {Promise<void>}
 */
function load(href) {
  const sheet = Object.assign(document.createElement("link"), { rel: "stylesheet", href });
  document.head.append(sheet);
  return new Promise((resolve) => {
    sheet.onload = sheet.onerror = () => resolve();
  });
}
