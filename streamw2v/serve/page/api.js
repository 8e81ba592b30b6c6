// Asks the service. URLs are relative, so the page also works under a proxy's path prefix.

import { requireToken, token } from "./token.js";

// `kind` is "locked", "empty" (no checkpoint yet), "refused" or "down".
export class Failure extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

export async function ask(route, parameters, { seconds = 15, signal } = {}) {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), seconds * 1000);
  const sent = token();
  try {
    const response = await fetch(`v1/${route}?${new URLSearchParams(parameters)}`, {
      headers: sent ? { Authorization: `Bearer ${sent}` } : {},
      signal: signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal,
      cache: "no-store",
    });
    return await read(response, sent);
  } catch (error) {
    if (error instanceof Failure) throw error;
    const cause = timeout.signal.aborted ? `has not answered in ${seconds} s` : "cannot be reached";
    throw new Failure("down", `The service ${cause}.`);
  } finally {
    clearTimeout(timer);
  }
}

// The service's own answers name a model version. Any other may be a proxy's, in any format.
async function read(response, sent) {
  const { ok, status, headers } = response;
  if (status === 401 && headers.get("WWW-Authenticate") === "Bearer") {
    requireToken(sent);
    throw new Failure("locked", "The service needs its token.");
  }
  const text = await response.text();
  const body = parsed(text);
  if (ok && body) return body;
  if (status === 503 && headers.get("X-Model-Version") === "0") throw new Failure("empty", body.detail);
  if (status >= 400 && status < 500 && typeof body?.detail === "string") throw new Failure("refused", body.detail);
  if (ok) throw new Failure("down", "Something else answered in place of the service; reload the page.");
  const cause = status >= 502 && status <= 504 ? "A proxy could not reach the service" : "The request failed";
  throw new Failure("down", `${cause} (HTTP ${status}).`);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
