// The query in the page's address. It is in the fragment, which a browser sends to no server.

import { element } from "./dom.js";

const PAUSE_MS = 1500;

let draftedAt = null; // when typing last wrote the current entry of the history

export const currentQuery = () => (new URLSearchParams(location.hash.slice(1)).get("q") ?? "").trim();

const addressOf = (query) => (query ? `#${new URLSearchParams({ q: query })}` : "#");

export function linkTo(query, ...children) {
  return element("a", { href: addressOf(query), "data-word": query }, ...children);
}

// The keystrokes of one query share an entry, so that Back goes to the query before it.
export function writeQuery(query, isDraft) {
  const before = currentQuery();
  const isFixingSlip = before.startsWith(query) && Date.now() - draftedAt < PAUSE_MS;
  if (query !== before) {
    const continues = draftedAt !== null && (query.startsWith(before) || isFixingSlip);
    history[continues ? "replaceState" : "pushState"](null, "", addressOf(query));
  } else if (draftedAt === null) return;
  draftedAt = isDraft ? Date.now() : null;
}

// Back, Forward, or an edit of the address.
export function onNavigation(action) {
  addEventListener("hashchange", () => {
    draftedAt = null;
    action(currentQuery());
  });
}

// A plain click on a word, or Enter. Other clicks open a tab or a menu, as on any link.
export function onWordChosen(action) {
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-word], circle[data-word]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    action(link.dataset.word);
  });
}
