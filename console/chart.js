// Line charts that keep their own points, so that they go on recording while another view is shown.

import { fill, h, svg } from "./dom.js";
import { clock, rough } from "./language.js";

const SPAN_MIN_MS = 30_000;
const SPAN_MAX_MS = 600_000;

// Points further apart than this are not joined: nothing is known of the time between.
const GAP_MS = 5000;

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

export class Chart {
  /** Each of `lines` is [name, colour's class, its value in an Interval or null]. */
  constructor(title, lines, { format = rough, top = 1 } = {}) {
    Object.assign(this, { lines, format, top, points: [], pointer: null });
    const point = (event) => {
      const box = this.plot.getBoundingClientRect();
      this.pointer = event.type === "pointerleave" ? null : (event.clientX - box.left) / box.width;
      this.draw();
    };
    const frame = { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img" };
    this.plot = svg("svg", {
      ...frame,
      "aria-label": title,
      onpointermove: point,
      onpointerleave: point,
    });
    this.legend = h("div.legend");
    this.scale = h("div.scale");
    this.times = h("div.times");
    const drawing = h("div.drawing", null, this.scale, this.plot, this.times);
    this.node = h(
      "section.card.chart",
      { "aria-label": title },
      h("h2", null, title),
      this.legend,
      drawing,
    );
  }

  record(at, interval) {
    this.points.push({ at, values: this.lines.map(([, , measure]) => measure(interval)) });
    while (this.points[0].at < at - SPAN_MAX_MS) this.points.shift();
  }

  path(index, x, y) {
    let joinedTo = null;
    const steps = this.points.map(({ at, values }) => {
      const isJoined = joinedTo !== null && at - joinedTo <= GAP_MS;
      joinedTo = values[index] === null ? null : at;
      return joinedTo === null ? "" : `${isJoined ? "L" : "M"}${x(at)} ${y(values[index])}h0`;
    });
    return svg("path", { class: `line ${this.lines[index][1]}`, d: steps.join("") });
  }

  draw() {
    if (this.points.length === 0) return;
    const end = this.points.at(-1).at;
    const start = Math.min(this.points[0].at, end - SPAN_MIN_MS);
    const top = roundUp(Math.max(this.top, ...this.points.flatMap((point) => point.values)));
    const x = (at) => ((1000 * (at - start)) / (end - start)).toFixed(1);
    const y = (value) => (100 - (100 * value) / top).toFixed(1);
    const pointedAt = start + (this.pointer ?? 1) * (end - start);
    const shown = this.points.find((point) => point.at >= pointedAt) ?? this.points.at(-1);
    const cursor = this.pointer === null ? "" : `M${x(shown.at)} 0V100`;
    fill(
      this.plot,
      svg("path", { class: "grid", d: `M0 0H1000M0 50H1000M0 100H1000${cursor}` }),
      this.lines.map((_, index) => this.path(index, x, y)).reverse(),
    );
    fill(
      this.scale,
      [top, top / 2, 0].map((value) => h("span", null, this.format(value))),
    );
    const times = [start, this.pointer === null ? (start + end) / 2 : shown.at, end];
    fill(
      this.times,
      times.map((at) => h("span", null, clock(at))),
    );
    const entries = this.lines.map(([name, colour], index) => {
      const value = shown.values[index];
      return h(
        `span.${colour}`,
        null,
        `${name} `,
        h("strong", null, value === null ? "–" : this.format(value)),
      );
    });
    fill(this.legend, entries);
  }
}
