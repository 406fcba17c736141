// The service's JSON API, as docs/api.md describes it.

/**
 * @typedef {{up_bytes: number, down_bytes: number, total_bytes: number, records: number}} Usage
 * @typedef {{held: number[], total: number}} Shares
 * @typedef {{time: string, up_bytes: number, down_bytes: number, records: number}} Rate
 * @typedef {{alert: string, window: string, of: string, subscribers: number}} Rule
 * @typedef {{alert: string, subscriber: string, threshold: number, value: number}} Over
 * @typedef {{rules: Rule[], alerts: Over[]}} Alerts
 * @typedef {{subscriber: string, total: Usage, windows: (Usage & {window: string, start: string, end: string})[]}} Found
 *
 * @typedef {object} Top
 * @property {string | null} start
 * @property {string | null} end
 * @property {Usage} total
 * @property {(Usage & {rank: number, subscriber: string})[]} top
 *
 * @typedef {object} Status
 * @property {string} name
 * @property {string} version
 * @property {string} time
 * @property {string} phase
 * @property {{level: string, text: string, also: string[]}} health
 * @property {Shares} shares
 * @property {string[]} windows
 * @property {number | null} subscribers
 * @property {{counted: number, rejected: number, late: number}} records
 * @property {number} lag_records
 * @property {number | null} grace_seconds
 * @property {string | null} last_commit
 */

/** An answer other than 200, with the service's explanation. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/**
 * @template T
 * @param {string} path Relative, so that the page also works below a proxy's prefix.
 * @returns {Promise<T>}
 */
async function get(path) {
  const headers = token.get() ? { authorization: `Bearer ${token.get()}` } : undefined;
  const response = await fetch(`api/v1/${path}`, { headers, signal: AbortSignal.timeout(5000) });
  const body = await response.json();
  if (!response.ok) throw new Refusal(response.status, body.error);
  return body;
}

/** @type {() => Promise<Status>} */
export const status = () => get("status");

/** @type {() => Promise<{per_second: Rate[]}>} */
export const throughput = () => get("throughput");

/** @type {() => Promise<Alerts>} */
export const alerts = () => get("alerts");

/** @type {(window: string, state: string) => Promise<Top>} */
export const top = (window, state) => get(`top?${new URLSearchParams({ window, state })}`);

/** @type {(id: string) => Promise<Found>} */
export const subscriber = (id) => get(`subscribers/${encodeURIComponent(id)}`);
