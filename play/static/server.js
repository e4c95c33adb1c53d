// Requests, and what to tell the person when they fail.

import { word } from "./page.js";

const PATIENCE_MS = 120_000; // a bot may think for long, so only the heartbeat is quick to give up
const REASONS = { 404: "lost", 429: "full", 500: "bot_failed" };

/** The answer to a request. A failure has the server's `status`, or none if the server itself did not answer. */
export async function request(method, path, { body, query, patience = PATIENCE_MS } = {}) {
  const address = `/api/${path}?${new URLSearchParams({ language: document.documentElement.lang, ...query })}`;
  const sending = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, { method, signal: AbortSignal.timeout(patience), ...sending }).catch(() => {});
  const answer = await response?.json().catch(() => {}), status = response?.status;
  if (response?.ok && answer) return answer;
  const reason = REASONS[status] ? word(REASONS[status]) : status < 500 && answer?.error;
  throw reason ? Object.assign(new Error(reason), { status, path }) : new Error(word("offline")); // or a proxy's page came
}
