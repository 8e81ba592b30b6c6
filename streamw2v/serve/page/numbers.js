// Writes and scales numbers.

const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const decimal = (value) => value.toFixed(3);

export function ago(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.round(Math.max(seconds, 0) / size)} ${unit} ago`;
}

// Maps the range of `values` onto [from, to].
export function scale(values, from, to) {
  const low = Math.min(...values);
  const span = Math.max(...values) - low;
  return (value) => from + (to - from) * (span > 1e-6 ? (value - low) / span : 0.5);
}
