// Chooses the plane that the map shows.
//
// The first two principal components can turn, flip or swap at any moment of training. So the service
// gives several, and the map takes the plane among them that best matches its last picture: the
// orthogonal Procrustes solution Q = M (MᵀM)^-1/2, where M = (places)ᵀ (earlier places).

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

// `earlier` is what this returned last time: a Map from each word to its [x, y].
export function project(points, earlier) {
  const axes = earlier && matchingAxes(points.filter((point) => earlier.has(point.word)), earlier);
  return new Map(points.map(({ word, place }) => [word, axes ? axes.map((axis) => dot(axis, place)) : place.slice(0, 2)]));
}

function matchingAxes(shared, earlier) {
  if (shared.length < 3) return null;
  const [u, v] = [0, 1].map((side) => {
    const before = shared.map((point) => earlier.get(point.word)[side]);
    const mean = before.reduce((sum, value) => sum + value) / before.length;
    const centred = before.map((value) => value - mean);
    return shared[0].place.map((_, axis) => dot(centred, shared.map((point) => point.place[axis])));
  });
  // The inverse square root of the 2 × 2 matrix [[a, b], [b, d]] has a closed form.
  const [a, b, d] = [dot(u, u), dot(u, v), dot(v, v)];
  const root = Math.sqrt(a * d - b * b);
  if (!(root > 1e-6 * (a + d))) return null; // the words lay on a line
  const divisor = root * Math.sqrt(a + d + 2 * root);
  const mixed = (ofU, ofV) => u.map((_, axis) => (ofU * u[axis] + ofV * v[axis]) / divisor);
  return [mixed(d + root, -b), mixed(-b, a + root)];
}
