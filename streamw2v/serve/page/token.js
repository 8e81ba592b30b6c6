// The bearer token and its form. The search box is hidden until the service has let the page in,
// so that a token cannot be typed there.

import { byId, setText } from "./dom.js";

const KEY = `token ${location.pathname}`; // one proxy may have several services behind it
const [form, field, main] = [byId("login"), byId("token"), document.querySelector("main")];

export const token = () => sessionStorage.getItem(KEY);

function showError(text) {
  setText(byId("token-error"), text);
  field.setAttribute("aria-invalid", Boolean(text));
}

// `refused` is the token that was sent, if any.
export function requireToken(refused) {
  if (refused !== token()) return; // another has been entered since
  sessionStorage.removeItem(KEY);
  if (refused) showError("The service refused that token.");
  if (!form.hidden) return;
  [form.hidden, main.hidden] = [false, true];
  field.focus();
}

// Says whether the page was closed until now.
export function admit() {
  const wasClosed = main.hidden;
  [form.hidden, main.hidden] = [true, false];
  showError("");
  return wasClosed;
}

export function onTokenEntered(action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const entered = field.value.trim();
    field.focus();
    if (!/^[!-~]+$/.test(entered)) return showError("A token is one run of ASCII characters, with no spaces.");
    sessionStorage.setItem(KEY, entered);
    field.value = "";
    showError("");
    action();
  });
}
