// The answer to the current query. Its heading, notice, list and map always change together.

import { linkTo } from "./address.js";
import { ask } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { Hold } from "./hold.js";
import { drawWords } from "./lists.js";
import { showMap } from "./map.js";
import { notice } from "./notice.js";
import { decimal } from "./numbers.js";

const [MAPPED, LISTED, ADDED] = [40, 18, 8];
const GRACE_MS = 150; // for which the last answer may stay, so that typing does not flicker

const hold = new Hold(byId("results"));

let query = "";
let request = null; // while one is under way
let drawn = null; // the answer on the page as JSON, or null if there is none for `query`

function draw(subject, sentences, { points = [], added = [] } = {}) {
  setText(byId("subject"), subject);
  const text = element("p", {}, ...sentences);
  if (text.textContent !== byId("notice").textContent) byId("notice").replaceChildren(...text.childNodes);
  byId("notice").classList.toggle("differs", points.length > 0 && sentences.length > 0);
  byId("answer").hidden = !points.length;
  byId("expansion").hidden = !added.length;
  byId("added").replaceChildren(...added.map((term) => element("li", {}, linkTo(term, term))));
  drawWords(byId("neighbours"), points.slice(1, 1 + LISTED), (entry) => decimal(entry.score));
  showMap(points);
}

async function answerTo(q, signal) {
  const answer = await ask("explore", { q, top: MAPPED }, { signal });
  const words = answer.readings.filter(({ word, kind }) => word && kind !== "class").map(({ word }) => word);
  if (answer.readings.length < 2 || !words.length) return answer;
  const { terms } = await ask("expand", { q: words.join(" "), top: ADDED }, { signal });
  return { ...answer, added: terms.filter((term) => term.kind !== "query").map((term) => term.term) };
}

async function load() {
  const { signal } = (request = new AbortController());
  try {
    const answer = await answerTo(query, signal);
    if (signal.aborted) return;
    const content = JSON.stringify(answer);
    const show = () => {
      drawn = content;
      draw(answer.points[0]?.word ?? query, notice(query, answer), answer);
    };
    if (drawn === null) hold.force(show);
    else hold.update(content === drawn ? null : show);
  } catch (failure) {
    if (!failure.kind) throw failure;
    if (!signal.aborted && drawn === null) hold.force(() => draw(query, [`No answer. ${failure.message}`]));
  } finally {
    if (!signal.aborted) request = null;
  }
}

// `hint` is shown if there is no text.
export function showResults(text, hint = "Type a word or a whole query, or pick any word on this page.") {
  request?.abort();
  [query, request, drawn] = [text, null, null];
  hold.update(null);
  if (!query) return draw("", [hint]);
  load();
  const asked = request;
  setTimeout(() => request === asked && draw(query, ["Looking…"]), GRACE_MS);
}

// Asks again, if the answer may have changed or there is none.
export function refreshResults(mayHaveChanged) {
  if (query && !request && (mayHaveChanged || drawn === null)) load();
}
