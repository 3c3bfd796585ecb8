// The one way to reach the server.

/** A refusal by the server, or with `status` 0, no answer at all. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {any} body
   */
  constructor(status, body) {
    super(body?.error ?? `The server answered with status ${status}.`);
    this.status = status;
    this.body = body;
  }
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/**
 * The address of a route under /api. Empty values are left out of the query.
 * @param {string} route
 * @param {Query} [query]
 */
export function address(route, query = {}) {
  return `/api/${route}${queryText(query)}`;
}

/**
 * A link to one of the studio's views, such as `#/queue?state=open`.
 * @param {string} view
 * @param {Query} [query]
 */
export function link(view, query = {}) {
  return `#/${view}${queryText(query)}`;
}

/** @param {Query} query */
function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const text = new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
  return text && `?${text}`;
}

/**
 * Call a route and return its JSON. With a `body` the method is POST, unless another is named.
 * @param {string} route
 * @param {{query?: Query, body?: unknown, method?: string, signal?: AbortSignal,
 *   keepalive?: boolean}} [options] With `keepalive`, a small request outlives the page.
 * @returns {Promise<any>}
 */
export async function api(route, { query, body, method, signal, keepalive } = {}) {
  let response;
  let text;
  try {
    response = await fetch(address(route, query), {
      method: method ?? (body === undefined ? "GET" : "POST"),
      headers: body === undefined ? {} : { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal,
      keepalive,
    });
    text = await response.text();
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ApiError(0, { error: "The studio cannot be reached. Check that it is running." });
  }
  const json = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (!response.ok) throw new ApiError(response.status, json);
  return json;
}
