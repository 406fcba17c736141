// Puts each answer of the API on the page.

import { drawChart } from "./chart.js";
import { find, input, rows, write } from "./dom.js";
import * as format from "./format.js";

/** @import {Alerts, Found, Rate, Status, Top} from "./api.js" */

const TOP_ROWS = 100;

/** @type {(level: string, text: string) => void} */
export function health(level, text) {
  find("#health").dataset.level = level;
  write("#health", text);
}

/** @type {(status: Status) => void} */
export function status(status) {
  const name = status.name === "flowtally" ? "" : status.name;
  document.title = name ? `${name} · flowtally` : "flowtally";
  write("#name", name);
  health(status.health.level, [status.health.text, ...status.health.also].map(format.sentence).join(" "));

  const { held, total } = status.shares;
  find("#shares").hidden = total === 1 || held.length === 0;
  const which = `${held.length === 1 ? "share" : "shares"} ${new Intl.ListFormat("en-GB").format(held.map(String))}`;
  const part = `This page shows only ${which}, of ${total} in all. The other subscribers are on other instances.`;
  write("#shares", held.length === total ? `This page shows all ${total} shares.` : part);

  write("#subscribers", status.subscribers === null ? "–" : format.count(status.subscribers));
  write("#counted", format.count(status.records.counted));
  write("#rejected", format.count(status.records.rejected));
  write("#late", format.count(status.records.late));
  write("#lag", format.count(status.lag_records));
  const sinceCommit = (Date.parse(status.time) - Date.parse(status.last_commit ?? "")) / 1000;
  write("#commit", status.last_commit ? `${format.duration(sinceCommit)} ago` : "none yet");
  write("#grace", status.grace_seconds === null ? "–" : `${format.duration(status.grace_seconds)} for stragglers`);
  write(
    "#footer",
    `flowtally ${status.version} · Record counts are since this process started · Times are in your zone`,
  );

  rows("#windows", "#window-choice", status.windows, String, (row, window) => {
    input("input", row).value = window;
    write("span", window, row);
  });
  if (!document.querySelector("#windows :checked")) input("#windows input").checked = true;
}

/** @type {(rates: Rate[], now: string) => void} */
export function throughput(rates, now) {
  const last = rates.at(-1);
  write("#down-rate", format.bitRate(8 * (last?.down_bytes ?? 0)));
  write("#up-rate", format.bitRate(8 * (last?.up_bytes ?? 0)));
  write("#record-rate", format.count(last?.records ?? 0));
  drawChart(rates, Date.parse(now));
}

/** @type {(row: HTMLElement, subscriber: string) => void} */
function who(row, subscriber) {
  write(".who", subscriber, row);
  find(".who", row).title = `Look up ${subscriber}`;
}

/**
 * A top list, or why there is none.
 * @type {(answer: Top | string, state: string, alerts: Alerts | string) => void}
 */
export function top(answer, state, alerts) {
  const { start, end, total, top = [] } = typeof answer === "string" ? {} : answer;
  const whole = start && end && total ? `${format.span(start, end)} · ${format.bytes(total.total_bytes)} in all` : "";
  write("#top-window", whole);
  const none = state === "open" ? "No traffic in this window yet." : "No traffic in the last closed window.";
  write("#top-empty", typeof answer === "string" ? answer : top.length > 0 ? "" : none);
  const most = Math.max(top[0]?.total_bytes ?? 0, 1);
  const over = new Set(typeof alerts === "string" ? [] : alerts.alerts.map((alert) => alert.subscriber));
  rows(
    "#top-rows",
    "#top-row",
    top.slice(0, TOP_ROWS),
    (entry) => entry.subscriber,
    (row, { rank, subscriber, down_bytes, up_bytes, total_bytes }) => {
      row.classList.toggle("over", over.has(subscriber));
      write(".rank", String(rank), row);
      who(row, subscriber);
      find(".down", row).style.width = `${(100 * down_bytes) / most}%`;
      find(".up", row).style.width = `${(100 * up_bytes) / most}%`;
      write(".total", format.bytes(total_bytes), row);
      write(".split", `↓ ${format.percent(down_bytes, total_bytes)} ↑ ${format.percent(up_bytes, total_bytes)}`, row);
      find(".split", row).title = `${format.bytes(down_bytes)} down, ${format.bytes(up_bytes)} up`;
    },
  );
}

/**
 * Who is over a threshold, or why that is unknown.
 * @type {(answer: Alerts | string) => void}
 */
export function alerts(answer) {
  const { rules = [], alerts = [] } = typeof answer === "string" ? {} : answer;
  const count = rules.reduce((sum, rule) => sum + rule.subscribers, 0);
  find("#alert-count").hidden = count === 0;
  write("#alert-count", format.count(count));
  rows(
    "#alert-rows",
    "#alert-row",
    alerts,
    (over) => JSON.stringify([over.alert, over.subscriber]),
    (row, { alert, subscriber, threshold, value }) => {
      const { window = "", of = "" } = rules.find((rule) => rule.alert === alert) ?? {};
      const sum = of === "total_bytes" ? "" : ` ${of.replace("_bytes", "").replace("_", " ")}`;
      who(row, subscriber);
      write(".total", format.amount(value, of), row);
      write(".why", `${alert}: over ${format.amount(threshold, of)}${sum} in ${window}`, row);
    },
  );
  let note = count > alerts.length ? `And ${format.count(count - alerts.length)} more.` : "";
  if (count === 0) note = "Nobody is over a threshold.";
  if (rules.length === 0) note = "None are set up. Add an [[alert]] to the config to hear of heavy users.";
  write("#alerts-note", typeof answer === "string" ? answer : note);
}

/**
 * A subscriber's sums, or why there are none.
 * @type {(found: Found | string) => void}
 */
export function lookup(found) {
  find("#lookup-table").hidden = typeof found === "string";
  write("#lookup-note", typeof found === "string" ? found : `Usage of ${found.subscriber}`);
  if (typeof found === "string") return;
  // An older window of the same name stays open for a few seconds, and would make the table jump.
  const newest = new Map(found.windows.map((sums) => [sums.window, sums]));
  const lines = [...newest.values()].map((sums) => ({
    ...sums,
    label: `${sums.window} from ${format.start(sums.start)}`,
  }));
  rows(
    "#lookup-rows",
    "#lookup-row",
    [...lines, { ...found.total, label: "All time" }],
    (line) => line.label,
    (row, line) => {
      write("th", line.label, row);
      [line.down_bytes, line.up_bytes, line.total_bytes].forEach((value, column) => {
        write(`td:nth-of-type(${column + 1})`, format.bytes(value), row);
      });
    },
  );
}
