// Lists of words, each a link to its own address.

import { linkTo } from "./address.js";
import { byId, element } from "./dom.js";
import { Hold } from "./hold.js";
import { compact, decimal } from "./numbers.js";

const READING_MS = 5000; // for which a side list keeps its words and their order

export function drawWords(list, entries, figure) {
  const row = (entry) => {
    const link = linkTo(entry.word, element("bdi", { title: entry.word }, entry.word), element("span", {}, figure(entry)));
    link.style.setProperty("--share", Math.max(entry.score ?? 0, 0));
    return element("li", {}, link);
  };
  list.replaceChildren(...entries.map(row));
}

function sideList(name, length, figure) {
  const list = byId(name);
  const hold = new Hold(list.parentElement);
  let [drawn, drawnAt] = ["", 0];
  return (overview) => {
    const entries = overview[name].slice(0, length);
    const content = JSON.stringify(entries);
    if (content === drawn) return hold.update(null);
    if (list.children.length && Date.now() - drawnAt < READING_MS) return;
    hold.update(() => {
      [drawn, drawnAt] = [content, Date.now()];
      drawWords(list, entries, figure);
    });
  };
}

const sideLists = [
  sideList("rising", 12, (entry) => `+${compact(entry.recent)}`),
  sideList("newest", 6, (entry) => compact(entry.count)),
  sideList("movers", 6, (entry) => decimal(1 - entry.score)),
];

export function showSideLists(overview) {
  for (const show of sideLists) show(overview);
}
