// Connects the parts: the address chooses the query, and a poll keeps the rest up to date.

import { currentQuery, onNavigation, onWordChosen, writeQuery } from "./address.js";
import { ask } from "./api.js";
import { setSearchText, showCompletions, startCombobox } from "./combobox.js";
import { byId } from "./dom.js";
import { showSideLists } from "./lists.js";
import { refreshResults, showResults } from "./results.js";
import { showFailure, showOverview } from "./state.js";
import { admit, onTokenEntered, token } from "./token.js";

const POLL_MS = 1000;
const POLL_TIMEOUT_SECONDS = 5;
const COMPLETIONS_KEPT_MS = 10_000; // completing scans the vocabulary
const isTouchScreen = matchMedia("(pointer: coarse)").matches;

let query = null; // until the service lets the page in
let completedAt = 0;
let progress;
let pollTimer;
let pollRequest;

function show(text) {
  if (text === query) return;
  [query, completedAt] = [text, Date.now()];
  document.title = text ? `${text} · streamw2v` : "streamw2v";
  showResults(text);
  showCompletions(text);
}

function search(text, isDraft = false) {
  if (token() && text.split(/\s+/).includes(token())) {
    search("", isDraft);
    return showResults("", "That is the service's token, so it was not searched for.");
  }
  if (!isDraft) setSearchText(text);
  writeQuery(text, isDraft);
  show(text);
}

function open() {
  if (!admit()) return;
  query = null;
  setSearchText(currentQuery());
  show(currentQuery());
  if (!isTouchScreen) byId("search").focus(); // there a keyboard would cover the page
}

function refresh(overview) {
  open();
  showOverview(overview);
  showSideLists(overview);
  // A trainer also learns while it reads nothing, by replay.
  const now = JSON.stringify({ ...overview.status, checkpoint_age: null });
  refreshResults(overview.live || now !== progress);
  const lacksSuggestions = !query && !byId("completions").children.length;
  if (lacksSuggestions || Date.now() - completedAt > COMPLETIONS_KEPT_MS) {
    completedAt = Date.now();
    showCompletions(query);
  }
  progress = now;
}

async function poll() {
  clearTimeout(pollTimer);
  pollRequest?.abort();
  if (document.hidden) return;
  const { signal } = (pollRequest = new AbortController());
  try {
    refresh(await ask("overview", { top: 12 }, { seconds: POLL_TIMEOUT_SECONDS, signal }));
  } catch (failure) {
    if (!failure.kind) throw failure;
    if (failure.kind === "empty") open();
    if (!signal.aborted) showFailure(failure);
  } finally {
    if (!signal.aborted) pollTimer = setTimeout(poll, POLL_MS);
  }
}

startCombobox({
  onTyped: (text) => search(text, true),
  onEntered(text) {
    search(text);
    if (isTouchScreen) byId("search").blur();
  },
});

onWordChosen((word) => {
  search(word);
  byId("subject").focus({ preventScroll: true }); // the link that had the focus may be replaced
  if (byId("search").getBoundingClientRect().top < 0) byId("explorer").scrollIntoView();
});

onNavigation((text) => {
  if (query === null) return;
  setSearchText(text);
  show(text);
});

onTokenEntered(poll);
document.addEventListener("visibilitychange", poll);
poll();
