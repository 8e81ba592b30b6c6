// The search box and its completions, as a combobox.

import { ask } from "./api.js";
import { byId, element } from "./dom.js";
import { Hold } from "./hold.js";

const TYPING_MS = 120;
const COMPLETIONS = 8;

const [box, list] = [byId("search"), byId("completions")];
const hold = new Hold(list);

let typing;
let request = new AbortController();
let completed = null; // the query that the options are for
let active = -1;

function activate(index) {
  active = index;
  [...list.children].forEach((option, place) => option.setAttribute("aria-selected", place === index));
  if (index < 0) return box.removeAttribute("aria-activedescendant");
  box.setAttribute("aria-activedescendant", list.children[index].id);
  list.children[index].scrollIntoView({ block: "nearest", inline: "nearest" });
}

function expand(isOpen) {
  box.setAttribute("aria-expanded", isOpen && list.children.length > 0);
  activate(-1);
}

function draw(queries) {
  const option = (query, place) =>
    element("li", { id: `completion-${place}`, role: "option", "data-word": query }, query);
  list.replaceChildren(...queries.map(option));
  expand(true);
}

// Of the whole query, which may begin a phrase, or else of its last word.
async function completions(query, signal) {
  const words = async (prefix) => (await ask("words", { prefix, top: COMPLETIONS }, { signal })).map((e) => e.word);
  const whole = await words(query);
  const split = query.lastIndexOf(" ") + 1;
  if (whole.length || !split) return whole;
  return (await words(query.slice(split))).map((word) => query.slice(0, split) + word);
}

export async function showCompletions(query) {
  request.abort();
  const { signal } = (request = new AbortController());
  if (query !== completed) hold.force(() => draw([]));
  completed = query;
  const found = await completions(query, signal).catch(() => null); // the results report failures
  const shown = [...list.children].map((option) => option.dataset.word);
  if (!found || signal.aborted || found.join("\n") === shown.join("\n")) return;
  hold.update(() => active < 0 && draw(found));
}

export function setSearchText(text) {
  clearTimeout(typing);
  box.value = text;
  activate(-1);
}

// `onTyped` gets the text after a pause, and `onEntered` what Enter or a click chose.
export function startCombobox({ onTyped, onEntered }) {
  function typed(event) {
    clearTimeout(typing);
    activate(-1);
    if (!event.isComposing) typing = setTimeout(onTyped, TYPING_MS, box.value.trim());
  }
  box.addEventListener("input", typed);
  box.addEventListener("compositionend", typed);

  box.addEventListener("keydown", (event) => {
    // These keys belong to the input method. Safari ends the composition first, and sends 229.
    if (event.isComposing || event.keyCode === 229) return;
    const stops = list.children.length + 1; // the box itself is one
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      box.setAttribute("aria-expanded", stops > 1);
      activate(((active + 1 + step + stops) % stops) - 1);
    } else if (event.key === "Enter") onEntered(list.children[active]?.dataset.word ?? box.value.trim());
    else if (event.key === "Escape" && box.getAttribute("aria-expanded") === "true") expand(false);
    else return;
    event.preventDefault();
  });
  box.addEventListener("blur", () => activate(-1));

  list.addEventListener("mousedown", (event) => event.preventDefault()); // the box keeps the focus
  list.addEventListener("click", ({ target }) => target.dataset.word && onEntered(target.dataset.word));

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
    event.preventDefault();
    box.focus();
    box.select();
  });
}
