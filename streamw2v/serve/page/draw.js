// Lists, the map and the charts. Words are untrusted, so they are only ever set as textContent.

const LONGEST_LABEL = 24;

function element(tag, text) {
  const node = document.createElement(tag);
  node.textContent = text;
  return node;
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// Maps the range of `values` onto [from, to].
function scale(values, from, to) {
  const low = Math.min(...values);
  const span = Math.max(...values) - low;
  return (value) => from + (to - from) * (span ? (value - low) / span : 0.5);
}

// Rows are updated in place, so that a refresh takes away neither the focus nor a click.
export function drawWords(list, entries, figure) {
  while (list.children.length > entries.length) list.lastChild.remove();
  while (list.children.length < entries.length) {
    list.appendChild(element("li", "")).append(element("button", ""), element("span", ""));
  }
  entries.forEach((entry, index) => {
    const row = list.children[index];
    const [button, number] = row.children;
    button.textContent = button.title = button.dataset.word = entry.word;
    number.textContent = figure(entry);
    row.style.setProperty("--share", entry.score ?? 0);
  });
}

export function drawMap(svg, points) {
  const x = scale(points.map((point) => point.x), 44, svg.clientWidth - 60);
  const y = scale(points.map((point) => point.y), 30, svg.clientHeight - 30);
  const strength = scale(points.slice(1).map((point) => point.score), 0.35, 1);
  const [centre] = points;
  const spokes = points.slice(1, 9).map((point) =>
    shape("line", { x1: x(centre.x), y1: y(centre.y), x2: x(point.x), y2: y(point.y) }));
  const marks = points.map((point) => {
    const letters = [...point.word];
    const label = letters.slice(0, LONGEST_LABEL).join("") + (letters[LONGEST_LABEL] ? "…" : "");
    const size = point === centre ? { r: 7 } : { r: 4.5, opacity: strength(point.score) };
    const mark = shape("g", { class: point === centre ? "centre" : "", "data-word": point.word });
    mark.append(
      shape("circle", { cx: x(point.x), cy: y(point.y), ...size }),
      shape("text", { x: x(point.x), y: y(point.y) }, label),
    );
    return mark;
  });
  svg.replaceChildren(...spokes, ...marks);
  placeLabels(svg, marks);
}

// Nearer words choose first among the sides of their dot. One with no room shows on hover.
function placeLabels(svg, marks) {
  const taken = marks.map((mark) => mark.firstChild.getBBox());
  const overlap = (a, b) =>
    a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  for (const mark of marks) {
    const label = mark.lastChild;
    const { x, y, width, height } = label.getBBox();
    const sides = [
      [9, 4], [-9 - width, 4], [-width / 2, -12], [-width / 2, 21],
      [6, -9], [6, 18], [-6 - width, -9], [-6 - width, 18],
    ].map(([dx, dy]) => ({ dx, dy, x: x + dx, y: y + dy, width, height }));
    const inside = sides.filter((box) => box.x > 4 && box.x + width < svg.clientWidth - 4);
    const free = inside.find((box) => !taken.some((other) => overlap(box, other)));
    const side = free ?? inside[0] ?? sides[0];
    label.setAttribute("dx", side.dx);
    label.setAttribute("dy", side.dy);
    if (free) taken.push(free);
    else if (mark !== marks[0]) mark.classList.add("crowded");
  }
}

// `samples` are {time, value}; `floor`, if given, is kept on the axis.
export function drawChart(svg, samples, format, floor) {
  if (samples.length < 2) return svg.replaceChildren();
  const [left, right, top, bottom] = [40, svg.clientWidth, 6, svg.clientHeight - 14];
  const range = [...samples.map((sample) => sample.value), floor ?? samples[0].value];
  const x = scale(samples.map((sample) => sample.time), left, right);
  const y = scale(range, bottom, top);
  const points = samples.map((sample) => `${x(sample.time)},${y(sample.value)}`).join(" ");
  const ticks = new Set([Math.min(...range), Math.max(...range)]);
  const seconds = Math.round((samples.at(-1).time - samples[0].time) / 1000);
  svg.replaceChildren(
    shape("polygon", { points: `${left},${bottom} ${points} ${right},${bottom}` }),
    shape("polyline", { points }),
    ...[...ticks].map((value) => shape("text", { x: 0, y: y(value) + 3 }, format(value))),
    shape("text", { x: left, y: bottom + 12 }, `${seconds} s ago`),
    shape("text", { x: right, y: bottom + 12, "text-anchor": "end" }, "now"),
  );
}
