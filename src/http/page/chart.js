// Draws download and upload over time.

import { find } from "./dom.js";
import * as format from "./format.js";

/** @import {Rate} from "./api.js" */

const MARGIN = { top: 8, right: 2, bottom: 22, left: 70 };
const MINUTE = 60_000;
const TICK_STEPS = [10_000, 15_000, 30_000, MINUTE, 2 * MINUTE, 5 * MINUTE];

/** @type {(name: string, attributes: Record<string, string | number>, text?: string) => SVGElement} */
function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.textContent = text;
  return element;
}

/**
 * The least of 1, 2 and 5 times a power of ten that is at least `value`.
 * @type {(value: number) => number}
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 5].find((factor) => factor * power >= value) ?? 10) * power;
}

/** @type {(rates: Rate[], now: number) => void} */
export function drawChart(rates, now) {
  const chart = find("#chart");
  const { width, height } = chart.getBoundingClientRect();
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const points = rates.map((rate) => ({
    time: Date.parse(rate.time),
    down: 8 * rate.down_bytes,
    up: 8 * rate.up_bytes,
  }));

  const end = points.at(-1)?.time ?? now;
  const start = Math.min(points[0]?.time ?? end, end - MINUTE / 2);
  const peak = Math.max(0, ...points.map((point) => Math.max(point.down, point.up)));
  const step = roundUp(Math.max(peak, 1000) / 4);
  const ceiling = Math.ceil(Math.max(peak, 1000) / step) * step;
  /** @type {(time: number) => number} */
  const x = (time) => left + ((time - start) / (end - start)) * (right - left);
  /** @type {(rate: number) => number} */
  const y = (rate) => bottom - (rate / ceiling) * (bottom - MARGIN.top);

  const shapes = [];
  for (let rate = 0; rate <= ceiling; rate += step) {
    const level = Math.round(y(rate)) + 0.5;
    shapes.push(shape("line", { x1: left, x2: right, y1: level, y2: level }));
    shapes.push(
      shape("text", { x: left - 8, y: level + 4, "text-anchor": "end" }, rate ? format.bitRate(rate, true) : "0"),
    );
  }
  const tick = TICK_STEPS.find((ms) => x(start + ms) - left >= 80) ?? 10 * MINUTE;
  for (let time = Math.ceil(start / tick) * tick; x(time) < right - 26; time += tick) {
    shapes.push(
      shape("text", { x: x(time), y: height - 4, "text-anchor": "middle" }, format.clock(time, tick < MINUTE)),
    );
  }
  for (const series of /** @type {const} */ (["down", "up"])) {
    const line = points.map((point) => `${x(point.time).toFixed(1)},${y(point[series]).toFixed(1)}`).join(" ");
    const area = `${x(points[0]?.time ?? end)},${bottom} ${line} ${right},${bottom}`;
    shapes.push(shape("polygon", { class: series, points: area }), shape("polyline", { class: series, points: line }));
  }
  chart.replaceChildren(...shapes);
  const period = format.duration((end - start) / 1000);
  chart.setAttribute("aria-label", `Throughput over the last ${period}, with a peak of ${format.bitRate(peak)}`);
}
