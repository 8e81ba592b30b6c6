// Finds each label of the map a place where it covers no other label and no dot.

const DOT = 6; // pixels from a dot's middle that stay clear
const GAPS = [DOT, 18, 36, 60, 90, 125, 165]; // between a dot and its label, nearest first
const SIDES = [[1, 0], [-1, 0], [0, -1], [0, 1], [1, -0.5], [1, 0.5], [-1, -0.5], [-1, 0.5]];
const SPOTS = GAPS.flatMap((gap) => SIDES.map((side) => ({ gap, side })));

const overlap = (a, b) =>
  a.left < b.left + b.width && b.left < a.left + a.width && a.top < b.top + b.height && b.top < a.top + a.height;

// `marks` are {x, y, width, height, spot}, most important first; `spot` is where the label was before.
// Gives each a {left, top, width, height, spot}, or undefined if there is no room for it.
export function placeLabels(marks, area) {
  const taken = marks.map(({ x, y }) => ({ left: x - DOT, top: y - DOT, width: 2 * DOT, height: 2 * DOT }));
  const isInside = (box) =>
    box.left >= 0 && box.top >= 0 && box.left + box.width <= area.width && box.top + box.height <= area.height;
  return marks.map((mark, rank) => {
    const { x, y, width, height, spot } = mark;
    // Among places equally near, a label keeps the one it had.
    const boxes = SPOTS.toSorted((a, b) => a.gap - b.gap || (b === spot) - (a === spot)).map((spot) => ({
      left: x + spot.side[0] * (spot.gap + width / 2 + 0.5) - width / 2,
      top: y + spot.side[1] * (spot.gap + height / 2 + 0.5) - height / 2,
      width, height, spot,
    })).filter(isInside);
    const box = boxes.find((box) => !taken.some((other) => overlap(box, other))) ?? (rank ? undefined : boxes[0]);
    if (box) taken.push(box);
    return box;
  });
}
