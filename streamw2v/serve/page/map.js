// The map of a query and its neighbours.

import { linkTo } from "./address.js";
import { byId, element, shape } from "./dom.js";
import { placeLabels } from "./labels.js";
import { scale } from "./numbers.js";
import { project } from "./projection.js";

const ROOM_PER_LABEL = 4; // times its own area
const MARGIN = { x: 48, y: 32 };

const map = byId("map");

let shown = { points: [], places: null, spots: new Map() };
let drawnWidth = 0;

// A map of the same centre as before keeps its orientation.
export function showMap(points) {
  const continues = points.length && points[0].word === shown.points[0]?.word;
  const places = project(points, continues && shown.places);
  shown = { points, places, spots: continues ? shown.spots : new Map() };
  draw();
}

// As many as the map has room for, nearest first.
function measuredMarks(area) {
  const labels = shown.points.map(({ word }, rank) =>
    rank ? linkTo(word, element("bdi", {}, word)) : element("b", { class: "centre" }, element("bdi", {}, word)));
  map.replaceChildren(...labels);
  let room = (area.width * area.height) / ROOM_PER_LABEL;
  return shown.points.flatMap((point, rank) => {
    const { width, height } = labels[rank].getBoundingClientRect();
    room -= width * height;
    return rank && room < 0 ? [] : { ...point, label: labels[rank], width, height, spot: shown.spots.get(point.word) };
  });
}

function draw() {
  const area = { width: map.clientWidth, height: map.clientHeight };
  if (!shown.points.length || !area.width) return map.replaceChildren();
  const marks = measuredMarks(area);
  for (const [side, name, size] of [[0, "x", area.width], [1, "y", area.height]]) {
    const values = marks.map((mark) => shown.places.get(mark.word)[side]);
    const toPixels = scale(values, MARGIN[name], size - MARGIN[name]);
    marks.forEach((mark, rank) => (mark[name] = toPixels(values[rank])));
  }
  const boxes = placeLabels(marks, area);
  const strength = scale(marks.slice(1).map((mark) => mark.score), 0.4, 1);
  const [leaders, dots, labels] = [[], [], []];
  marks.forEach(({ word, score, x, y, label }, rank) => {
    const box = boxes[rank];
    if (!box) return;
    shown.spots.set(word, box.spot);
    label.style.translate = `${box.left}px ${box.top}px`;
    label.title = word;
    labels.push(label);
    const nearest = (value, from, size) => Math.min(Math.max(value, from + 4), from + size - 4);
    const end = { x2: nearest(x, box.left, box.width), y2: nearest(y, box.top, box.height) };
    if (Math.hypot(end.x2 - x, end.y2 - y) > 16) leaders.push(shape("line", { x1: x, y1: y, ...end }));
    const look = rank ? { r: 4, opacity: strength(score), "data-word": word } : { r: 6, class: "hub" };
    dots.unshift(shape("circle", { cx: x, cy: y, ...look }));
  });
  map.replaceChildren(shape("svg", { "aria-hidden": true }, ...leaders, ...dots), ...labels);
  drawnWidth = area.width;
}

new ResizeObserver(() => map.clientWidth !== drawnWidth && draw()).observe(map);
