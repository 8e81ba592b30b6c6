// What the page says about the service: its state, totals and charts, and what to do if it is empty.

import { Chart } from "./chart.js";
import { byId, setText } from "./dom.js";
import { ago, compact, decimal } from "./numbers.js";

// Samples further apart than this are not joined. Under `serve` there is one for each save.
const REACH_MS = { live: 4000, saved: 15_000 };

const charts = {
  tokens_per_second: new Chart("throughput", compact, 0),
  loss: new Chart("loss", decimal),
};

let last = null; // {at, savedAt} of the latest overview

function showState(state, label, problem = "") {
  document.body.dataset.state = state;
  setText(byId("health"), label);
  setText(byId("problem"), problem);
}

// `when` is "live", "saved", or null for a model that has vectors.
function showAdvice(when, title = "") {
  [byId("advice").hidden, byId("results").hidden] = [!when, Boolean(when)];
  setText(byId("advice-title"), title);
  for (const part of byId("advice").querySelectorAll("[data-when]")) part.hidden = part.dataset.when !== when;
}

function showTotals(words, tokens) {
  setText(byId("vocabulary"), words.toLocaleString("en"));
  setText(byId("tokens"), compact(tokens));
}

function showSaved() {
  setText(byId("saved"), last?.savedAt ? ago((Date.now() - last.savedAt) / 1000) : "not yet");
}

export function showOverview({ status, live, newest }) {
  const [at, before, isEmpty] = [Date.now(), last, !newest.length];
  last = { at, savedAt: status.checkpoint_age === null ? null : at - 1000 * status.checkpoint_age };
  if (status.problem) showState("failing", "Unhealthy", status.problem);
  else if (!live) showState("saved", `As of checkpoint ${status.checkpoint_version}`);
  else if (status.tokens_per_second || status.lag) showState("live", "Live");
  else showState("waiting", isEmpty ? "Waiting for text" : "Live, waiting for text");
  const kind = live ? "live" : "saved";
  showAdvice(isEmpty ? kind : null, status.tokens_read ? "No word has a vector yet" : "Waiting for text");
  showTotals(status.vocabulary_size, status.tokens_read);
  showSaved();

  const time = live ? at : last.savedAt;
  const isNews = live || !before || time - before.savedAt > 500; // an age is measured a little late
  const isRecent = at - time <= REACH_MS[kind];
  const measured = { ...status, loss: status.tokens_per_second ? status.loss : null }; // only new text has a loss
  for (const [field, chart] of Object.entries(charts)) {
    if (isNews) chart.add(time, measured[field], REACH_MS[kind]);
    chart.draw(isRecent ? status[field] : null, live ? "" : isRecent ? "at the last save" : "no recent save");
  }
}

export function showFailure({ kind, message }) {
  if (kind === "locked") showState("locked", "Needs its token");
  else if (kind === "empty") {
    last = null;
    showState("waiting", "Waiting for a checkpoint");
    showAdvice("saved", "Waiting for text");
    showTotals(0, 0);
  } else {
    const since = last ? ` What is shown is from ${new Date(last.at).toLocaleTimeString()}.` : "";
    showState("down", "Not answering", `${message}${since} The page keeps trying.`);
  }
  if (last || kind === "empty") showSaved();
  for (const chart of Object.values(charts)) {
    chart.interrupt();
    chart.draw(null, "");
  }
}
