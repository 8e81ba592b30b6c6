// Says how the answer differs from what was typed.

import { linkTo } from "./address.js";
import { element } from "./dom.js";

// `bdi` keeps a right-to-left word from reordering the sentence around it.
const quoted = (text) => element("span", {}, "“", element("bdi", {}, text), "”");

const SENTENCES = {
  known: () => [],
  class: ({ term }) => [quoted(term), " stands for a whole class; train with --keep REGEX to tell its members apart."],
  completion: ({ term, word }) => [quoted(term), " has no vector, so it is completed to ", quoted(word), "."],
  variant: ({ term, word }) => [quoted(term), " has no vector, so another form is shown: ", quoted(word), "."],
  typo: ({ term, word }) => [quoted(term), " has no vector, so it is corrected to ", quoted(word), "."],
  parts: ({ term }) => [quoted(term), " has no vector, so one is guessed from words that are spelled like it."],
  unknown: ({ term }, isAnswered) => [quoted(term), isAnswered ? " has no vector, and is left out." : " has no vector yet."],
};

// Text and elements, or nothing if the answer is for exactly `query`.
export function notice(query, { readings, points }) {
  if (!readings.length) return [quoted(query), " holds nothing that the model reads as a word."];
  const terms = readings.map((reading) => reading.term);
  const distinct = new Map(readings.map((reading) => [reading.term, reading])).values();
  const sentences = [...distinct].map((reading) => SENTENCES[reading.kind](reading, points.length > 0));
  if (terms.join(" ") !== query.split(/\s+/).join(" ")) {
    sentences.unshift([quoted(query), " is read as ", quoted(terms.join(" ")), "."]);
  }
  const { otherwise } = readings.at(-1);
  if (otherwise) sentences.push(["Did you mean ", linkTo([...terms.slice(0, -1), otherwise].join(" "), element("bdi", {}, otherwise)), "?"]);
  return sentences.filter((parts) => parts.length).flatMap((parts, place) => (place ? [" ", ...parts] : parts));
}
