// A chart of the last five minutes, whose line breaks wherever nothing was measured.

import { byId, setText, shape } from "./dom.js";
import { ago, scale } from "./numbers.js";

const [SHORTEST_MS, LONGEST_MS] = [20_000, 300_000];

export class Chart {
  #name;
  #format;
  #floor;
  #lines = [[]]; // of {time, value}

  // `floor`, if given, is kept on the axis.
  constructor(name, format, floor) {
    [this.#name, this.#format, this.#floor] = [name, format, floor];
  }

  // The line goes on from the last sample if that is at most `reach` milliseconds older.
  add(time, value, reach) {
    if (value === null || time - this.#lines.at(-1).at(-1)?.time > reach) this.interrupt();
    if (value !== null) this.#lines.at(-1).push({ time, value });
  }

  interrupt() {
    if (this.#lines.at(-1).length) this.#lines.push([]);
  }

  // `current` is the figure beside the title, or null, and `when` says what time it is of.
  draw(current, when) {
    setText(byId(`${this.#name}-now`), current === null ? "–" : this.#format(current));
    setText(byId(`${this.#name}-when`), when);
    const [svg, now] = [byId(this.#name), Date.now()];
    this.#lines = this.#lines
      .map((line) => line.filter((sample) => now - sample.time <= LONGEST_MS))
      .filter((line, place, all) => line.length || place === all.length - 1);
    const samples = this.#lines.flat();
    const [left, right, top, bottom] = [40, svg.clientWidth - 3, 6, svg.clientHeight - 16];
    if (!samples.length) {
      const middle = { x: "50%", y: "50%", "text-anchor": "middle" };
      return svg.replaceChildren(shape("text", middle, "Nothing has been measured lately."));
    }
    const start = Math.min(samples[0].time, now - SHORTEST_MS);
    const values = [...samples.map((sample) => sample.value), this.#floor ?? samples[0].value];
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const x = scale([start, now], left, right);
    const y = high === this.#floor ? () => bottom : scale(values, bottom, top);
    const marks = this.#lines.filter((line) => line.length).flatMap((line) => {
      // The first point twice, or a line of one sample would not show.
      const points = [line[0], ...line].map((sample) => `${x(sample.time)},${y(sample.value)}`).join(" ");
      const area = `${x(line[0].time)},${bottom} ${points} ${x(line.at(-1).time)},${bottom}`;
      return [shape("polygon", { points: area }), shape("polyline", { points })];
    });
    svg.replaceChildren(
      shape("line", { x1: left, x2: right, y1: bottom, y2: bottom }),
      ...marks,
      ...[...new Set([low, high])].map((value) => shape("text", { x: 0, y: y(value) + 3 }, this.#format(value))),
      shape("text", { x: left, y: bottom + 13 }, ago((now - start) / 1000)),
      shape("text", { x: right, y: bottom + 13, "text-anchor": "end" }, "now"),
    );
  }
}
