// Requests, the stream of views, and what happens while the server does not answer.

import { word } from "./page.js";

const SLOW_TIMEOUT_MS = 300_000; // the first hint waits for the search to compile
const TIMEOUT_MS = 5000, RETRY_MS = 1000;
let streams = [], watchdog;

const address = (path, query) => `/api/${path}?${new URLSearchParams({ language: document.documentElement.lang, ...query })}`;
const setOffline = (now) => document.body.classList.toggle("offline", now);
export const pause = () => new Promise((resume) => setTimeout(resume, RETRY_MS));

/** The answer to a request. A failure has the server's `status`, or none if the server itself did not answer. */
export async function request(method, path, { body, query, slow } = {}) {
  const sending = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const signal = AbortSignal.timeout(slow ? SLOW_TIMEOUT_MS : TIMEOUT_MS);
  const response = await fetch(address(path, query), { method, signal, ...sending }).catch(() => {});
  const answer = await response?.json().catch(() => {}), status = response?.status;
  if (response?.ok && answer) return answer;
  if (answer?.error || status === 500) throw Object.assign(new Error(answer?.error ?? word("failed")), { status });
  throw new Error("offline"); // no answer, or a proxy's error page
}

/** Retry until the server answers, and show the offline notice meanwhile. A move that arrives twice is made once. */
export async function requestWithRetry(method, path, options) {
  for (let wasCut = false; ; wasCut = true) {
    try {
      const answer = await request(method, path, options);
      setOffline(false);
      return answer;
    } catch (error) {
      setOffline(!error.status);
      if (error.status) throw Object.assign(error, { wasCut });
    }
    await pause();
  }
}

export function stopWatching(kept) {
  clearTimeout(watchdog);
  for (const stream of streams) if (stream !== kept) stream.close();
  streams = kept ? [kept] : [];
}

/** Call `onView` with each new view. Older streams close only at this one's first message, so the seat never looks away. */
export function watch(path, query, onView, onLoss) {
  const stream = new EventSource(address(path, query));
  const lose = () => (stopWatching(), onLoss());
  const expectMore = () => (clearTimeout(watchdog), (watchdog = setTimeout(() => (setOffline(true), lose()), TIMEOUT_MS)));
  streams.push(stream);
  stream.onerror = () => stream === streams.at(-1) && lose();
  stream.onmessage = ({ data }) => {
    if (stream !== streams.at(-1)) return;
    stopWatching(stream);
    expectMore();
    setOffline(false);
    if (data !== "null") onView(JSON.parse(data)); // null is a ping
  };
  expectMore();
}
