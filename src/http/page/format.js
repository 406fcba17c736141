// Numbers and times as people read them. Sizes are decimal, as in the config: 1 MB is 10^6 bytes.

const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];

/** @type {(value: number, unit: string, exact: boolean) => string} */
function scaled(value, unit, exact) {
  const rounded = Number(value.toPrecision(3));
  const power = Math.min(Math.max(Math.floor(Math.log10(rounded) / 3), 0), PREFIXES.length - 1);
  const digits = { minimumSignificantDigits: exact || power === 0 ? 1 : 3, maximumSignificantDigits: 3 };
  return `${(rounded / 1000 ** power).toLocaleString("en", digits)} ${PREFIXES[power]}${unit}`;
}

/** @type {(value: number) => string} */
export const bytes = (value) => scaled(value, "B", false);

/** @type {(bitsPerSecond: number, exact?: boolean) => string} */
export const bitRate = (bitsPerSecond, exact = false) => scaled(bitsPerSecond, "bit/s", exact);

/** @type {(value: number) => string} */
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

/** @type {(value: number, measure: string) => string} */
export const amount = (value, measure) => (measure.endsWith("bytes") ? bytes(value) : count(value));

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  if (seconds < 120) return `${Math.max(Math.round(seconds), 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${count(Math.round(seconds / 3600))} h`;
}

/** @type {(time: number, seconds: boolean) => string} */
export const clock = (time, seconds) =>
  new Date(time).toLocaleTimeString("en-GB", { timeStyle: seconds ? "medium" : "short" });

/** @type {(time: Date) => boolean} */
const isToday = (time) => time.toDateString() === new Date().toDateString();

/**
 * A window's start in short: the time if it is today, else the date.
 * @type {(time: string) => string}
 */
export function start(time) {
  const date = new Date(time);
  if (isToday(date)) return clock(date.getTime(), date.getSeconds() > 0);
  return date.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
}

/**
 * A window in the browser's zone, with the date unless it lies within today.
 * @type {(start: string, end: string) => string}
 */
export function span(start, end) {
  const [from, to] = [new Date(start), new Date(end)];
  const seconds = from.getSeconds() + to.getSeconds() > 0;
  if ([from, to].every(isToday)) {
    return `${clock(from.getTime(), seconds)}–${clock(to.getTime(), seconds)}`;
  }
  const midnights = [from, to].every((time) => clock(time.getTime(), true) === "00:00:00");
  if (midnights) return new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" }).formatRange(from, to.getTime() - 1);
  const timeStyle = seconds ? "medium" : "short";
  return new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle }).formatRange(from, to);
}

/**
 * The service's messages are lower case and unpunctuated.
 * @type {(message: string) => string}
 */
export const sentence = (message) => `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
