// Asks the API, and hands the answers to draw.js.

import { drawChart, drawMap, drawWords } from "./draw.js";

const POLL_MS = 1000;
const TYPING_MS = 80;
const COMPLETIONS_KEPT_MS = 5000;
const CHART_SAMPLES = 300;

const byId = (id) => document.getElementById(id);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const decimal = (value) => value.toFixed(3);
const histories = { throughput: [], loss: [] };

let latestSearch = 0;
let completed = {};
let shownProgress;
let typing;

async function ask(route, parameters) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`v1/${route}?${new URLSearchParams(parameters)}`, { headers });
  byId("login").hidden = response.status !== 401;
  if (response.status === 404) return null;
  if (response.status === 401) throw new Error(token ? "wrong token" : "needs a token");
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

// Completing scans the vocabulary, which is too slow to repeat at every poll.
async function complete(prefix) {
  if (completed.prefix !== prefix || Date.now() > completed.until || !completed.words.length) {
    const words = await ask("words", { prefix, top: 10 });
    completed = { prefix, words, until: Date.now() + COMPLETIONS_KEPT_MS };
  }
  return completed.words;
}

// Shows the typed word or, while it is not yet a word, its most frequent completion.
async function search() {
  const number = ++latestSearch;
  const text = byId("search").value.trim();
  const neighbourhood = (word) => word && ask("map", { word, top: 40 });
  const exact = await neighbourhood(text);
  const completions = await complete(text);
  const points = exact || (text && (await neighbourhood(completions[0]?.word))) || [];
  if (number !== latestSearch) return; // a later keystroke has overtaken this one
  drawWords(byId("completions"), completions, () => "");
  drawWords(byId("neighbours"), points.slice(1, 19), (entry) => decimal(entry.score));
  drawMap(byId("map"), points);
  const missing = text ? `“${text}” has no vector yet.` : "Type a word, or pick one.";
  byId("notice").textContent = points.length ? (points[0].note ?? "") : missing;
}

function chart(name, value, format, floor) {
  if (value === null) return;
  histories[name] = [...histories[name], { time: Date.now(), value }].slice(-CHART_SAMPLES);
  byId(`${name}-now`).textContent = format(value);
  drawChart(byId(name), histories[name], format, floor);
}

function showHealth(problem) {
  byId("health").textContent = problem ?? "healthy";
  byId("health").classList.toggle("failing", Boolean(problem));
}

function showError(error) {
  showHealth(error instanceof TypeError ? "the service is not answering" : error.message);
}

async function refresh() {
  const { status, newest, movers } = await ask("overview", { top: 10 });
  showHealth(status.problem);
  byId("vocabulary").textContent = status.vocabulary_size.toLocaleString("en");
  byId("tokens").textContent = compact(status.tokens_read);
  byId("checkpoint").textContent = status.checkpoint_version
    ? `#${status.checkpoint_version} · ${Math.round(status.checkpoint_age)} s ago`
    : "none yet";
  chart("throughput", status.tokens_per_second, compact, 0);
  chart("loss", status.loss, decimal);
  drawWords(byId("newest"), newest, (entry) => compact(entry.count));
  drawWords(byId("movers"), movers, (entry) => decimal(1 - entry.score));
  const progress = `${status.checkpoint_version} ${status.tokens_read}`;
  if (progress !== shownProgress) await search();
  shownProgress = progress;
}

async function poll() {
  if (!document.hidden) await refresh().catch(showError);
  setTimeout(poll, POLL_MS);
}

byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => search().catch(showError), TYPING_MS);
});

document.addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-word]");
  if (!chosen) return;
  byId("search").value = chosen.dataset.word;
  search().catch(showError);
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  refresh().catch(showError);
});

poll();
