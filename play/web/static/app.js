// The flow of a match: send the person's commands to the server, and show the views that it sends back.

import { CALL_OUT, DRAW, SILENT, ULTIMA } from "./cards.js";
import { adoptChoices, fillSetup, options, readRules, readSetup, refreshSetup, showRules, showSetup, warnOfLosses } from "./dialogs.js";
import { refreshJoin, renderWaiting, showJoin } from "./friends.js";
import { catchLatePresses } from "./gestures.js";
import { holdSeat, invitation, keepSeat, key, latestSeat, matchOf, newSecret, seatAfter, seatsHeld, tabSeat } from "./links.js";
import { animate, runClock } from "./motion.js";
import { $, remembered, applyLanguage, word, words } from "./page.js";
import { showResults } from "./results.js";
import { showReview } from "./review.js";
import { requestWithRetry, pause, request, stopWatching, watch } from "./server.js";
import { clearHint, focusNextStep, makeSuitPicker, render, renderHint, renderLines } from "./table.js";

const FLIGHT_MS = { slow: 600, normal: 380, fast: 180, instant: 0 }; // the server's clock allows for these
const TIMED = ["ultima", "call_out"];
const SLOW_HINT_MS = 5000, SLOW_START_MS = 1500, TOAST_MS = 6000;

const config = await requestWithRetry("GET", "config", { query: { key } });
const languagePickers = [...document.querySelectorAll("#language, [name=language]")];
const languageKey = `language for ${config.language}`; // so that a new --language wins over a remembered choice
let state;
let ownLink; // of the seat that this tab has, or has asked for
let door; // the invitation that the form for joining answers
let toastTimer;
const joinSecret = newSecret();
let posting = false; // or the move that is on its way
let requests = Promise.resolve(), views = Promise.resolve();

const path = (...parts) => ["matches", state.id, ...parts].join("/");
const dialogIsOpen = () => Boolean(document.querySelector("dialog[open]"));

/** Queue a request behind the earlier ones, so that it sees the position that they led to. */
function enqueue(work) {
  requests = requests.then(work).catch(recover);
}

/** Where the table's own notice is out of sight, as in the waiting room or beside a phone's chat, it floats. */
function showNotice(text) {
  const place = document.querySelector("dialog[open] .error") ?? $("notice");
  place.textContent = text;
  const { top, height } = place.getBoundingClientRect();
  $("toast").textContent = height && top >= 0 ? "" : text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), TOAST_MS);
}

async function recover(error) {
  if (error.status === 404 || error.status === 410) {
    const next = error.status === 404 && seatAfter(ownLink);
    state = ownLink = undefined;
    stopWatching();
    $("table").hidden = $("side").hidden = true;
    if (next) return enqueue(() => arrive(next)); // another tab of this seat has started a new match
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    showSetup(); // the link is kept: it works again once the server has the right folder and bots
  }
  if (error.status === 409 && state) await look().catch(() => {});
  showNotice(!error.status ? word("offline") : error.status === 409 && error.wasCut ? word("was_cut") : error.message);
}

/** Take a seat, given its first view. */
async function enter(view) {
  keepSeat((ownLink = view.id));
  await (views = views.then(() => draw(view, true)));
  for (const id of ["setup", "join"]) $(id).close();
  focusNextStep(state);
  connect();
}

const resume = async (link) => enter(await requestWithRetry("GET", `matches/${(ownLink = link)}`));

/** Come to a match by a seat's link or an invitation. If that could mean more than one seat, ask. */
async function arrive(link, invited = false) {
  const answers = await Promise.allSettled(seatsHeld(link).map((held) => requestWithRetry("GET", `matches/${held}`)));
  const held = answers.flatMap(({ value }) => value ?? []).sort((one, other) => one.seat - other.seat);
  if (!invited && (answers.length < 2 || !held.length)) return resume(held[0]?.id ?? link);
  door = invited ? link : held[0].invitation;
  const table = door ? await requestWithRetry("GET", `invitations/${door}`) : { people: held[0].people.map((seat) => held[0].seats[seat].name), empty: 0 };
  if (!$("join").open) $("join-name").value = held.length ? "" : (remembered("name") ?? "");
  showJoin({ ...table, held });
  pause().then(() => enqueue(() => $("join").open && arrive(link, invited))); // seats are offered and taken meanwhile
}

const look = async (afresh) => state && show(await requestWithRetry("GET", path()), afresh);

/** Open the stream of views at this page's pace. The server's clock stops while every page is hidden or paused. */
function connect() {
  if (!state || document.hidden) return stopWatching();
  const reconnect = () => pause().then(() => look()).then(connect, recover);
  watch(path("events"), { pace: dialogIsOpen() ? "paused" : $("pace").value }, show, reconnect);
}

/** Show a view once those before it have been, unless it is out of date. `afresh` redraws the whole log. */
function show(next, afresh = false) {
  views = views.then(() => next.id === state?.id && next.version >= state.version && draw(next, afresh)).catch(reportError);
  return views;
}

async function draw(next, afresh) {
  const last = state?.lines.at(-1)?.number ?? -1;
  afresh ||= next.lines[0]?.number > last + 1; // some lines were missed
  const newLines = next.lines.filter((line) => afresh || line.number > last);
  const moved = next.id !== state?.id || next.position !== state.position || next.waiting !== state.waiting;
  if (!afresh && !dialogIsOpen()) await animate(newLines, next, FLIGHT_MS[$("pace").value]);
  if (next.id !== state?.id) adoptChoices(next);
  if (TIMED.includes(state?.waiting) && next.waiting !== state.waiting && !posting) {
    catchLatePresses(["ultima", "call-out", "let-pass"].map($), () => showNotice(word("too_late")));
  }
  const failureChanged = next.failure !== state?.failure;
  state = next;
  if (moved || afresh) clearHint();
  if (moved || afresh || failureChanged) $("notice").textContent = words.errors[state.failure] ?? "";
  warnOfLosses(state);
  renderWaiting(state, config.local);
  render(state, config.labels);
  renderLines(newLines, afresh);
  runClock(TIMED.includes(state.waiting) && state.clock, moved);
  if (moved) focusNextStep(state);
}

async function post(command) {
  posting = command.do !== "talk" && JSON.stringify(command);
  try {
    await show(await requestWithRetry("POST", path(), { body: { version: state.version, ...command } }));
  } finally {
    posting = false;
  }
}

/** A move counts only in the position where it was made. One that is dropped says so, unless it repeats the last. */
function send(command, stillHolds = (seen) => seen.position === state.position && seen.id === state.id) {
  const seen = state, isRepeat = posting === JSON.stringify(command);
  enqueue(() => state && (stillHolds(seen) ? post(command) : isRepeat || showNotice(words.errors.moved_on)));
}

function act(action, whyNot) {
  if (whyNot) showNotice(whyNot);
  else send({ do: "act", action });
}

/** Ask for a hint once the queued moves are made. It blocks no later move, and is dropped if the table has moved on. */
function hint() {
  enqueue(() => {
    if (!["card", "suit"].includes(state.waiting)) return showNotice(reason("why_no_hint"));
    const asked = state, current = () => asked.position === state?.position && asked.id === state.id;
    const explain = setTimeout(() => current() && showNotice(word("compiling")), SLOW_HINT_MS);
    showNotice(word("thinking"));
    requestWithRetry("GET", path("hint"), { query: { version: state.version }, slow: true })
      .finally(() => clearTimeout(explain))
      .then(
        (answer) => current() && renderHint(answer),
        (error) => current() && (error.status === 409 ? showNotice(words.errors.moved_on) : recover(error)),
      );
  });
}

function review(game) {
  showReview(game, state, requestWithRetry("GET", path("games", game, "review"), { slow: true }));
}

function start() {
  const body = readSetup();
  if (!body) return;
  enqueue(async () => {
    if (!$("setup").open) return; // pressed twice
    const old = state, explain = setTimeout(() => showNotice(word("starting")), SLOW_START_MS);
    const fresh = await request("POST", "matches", { body, query: { key }, slow: true }).finally(() => clearTimeout(explain));
    config.has_seed &&= body.friends.length > 0 || body.seed !== null; // otherwise this match has used --seed up
    await enter(fresh);
    scrollTo(0, 0);
    if (old) await requestWithRetry("DELETE", `matches/${old.id}`, { query: { sequel: fresh.invitation ?? "" } });
  });
}

function join() {
  const name = $("join-name").value;
  enqueue(async () => {
    if (!$("join").open) return; // pressed twice
    holdSeat(`${matchOf(door)}.${joinSecret}`); // so that the seat is found again if the answer is lost
    const view = await requestWithRetry("POST", `invitations/${door}`, { body: { name, secret: joinSecret } });
    if (seatsHeld(door).length < 2) remembered("name", name);
    await enter(view);
  });
}

function talk() {
  const typed = $("talk-text").value;
  enqueue(async () => {
    if (!state || !typed.trim() || $("talk-text").value !== typed) return;
    // A refusal of the second try means that the first arrived.
    await post({ do: "talk", text: typed.trim() }).catch((error) => (error.status === 409 && error.wasCut) || Promise.reject(error));
    $("talk-text").value = $("talk-text").value.replace(typed, "");
  });
}

function setLanguage(chosen) {
  for (const picker of languagePickers) picker.value = chosen;
  applyLanguage(chosen, config.words[chosen]);
  refreshSetup();
  refreshJoin();
  stopWatching();
  if (state) enqueue(() => look(true).then(connect));
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !state || dialogIsOpen()) return;
  if (event.key === "Escape") return event.target.blur(), focusNextStep(state);
  if (event.target.closest("input") || (event.target.closest("select") && event.key.length > 1)) return;
  const row = [...$(state.waiting === "suit" ? "suits" : "hand").querySelectorAll("button:not([hidden])")];
  const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const control = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
    (element) => element.ariaKeyShortcuts === event.key.toUpperCase() && !element.closest("[hidden]"),
  );
  if (way) row.at((row.indexOf(document.activeElement) + way) % row.length)?.focus();
  else if (control) control.matches("input") ? control.focus() : control.click();
  else return;
  event.preventDefault();
}

function onSubmit(id, handle) {
  $(id).onsubmit = (event) => (event.preventDefault(), handle());
}

const reason = (key) => words.lines[key];

$("hand").onclick = $("suits").onclick = (event) => {
  const action = Number(event.target.closest("[data-action]")?.dataset.action);
  if (action >= 0) act(action, state.hand.find(({ card }) => card === action)?.why_not);
};
$("draw").onclick = $("stock").onclick = () => act(DRAW, state.why_not_draw);
$("ultima").onclick = () => {
  // It may be pressed while the card that calls for it is still in the air.
  if (state.may_say_ultima) send({ do: "act", action: ULTIMA }, () => state.may_say_ultima);
  else showNotice(reason("why_not_ultima"));
};
$("call-out").onclick = () => send({ do: "act", action: CALL_OUT }, () => state.waiting === "call_out");
$("let-pass").onclick = () => act(SILENT);
$("hint").onclick = hint;
$("open-review").onclick = () => review(state.game);
const results = (name, query) => showResults(name, (part) => requestWithRetry("GET", `results/${part}`, { query, slow: true }));
$("open-results").onclick = () => results(state.seats[state.seat].name, { seat: state.id });
$("setup-results").onclick = () => {
  const name = $("setup-form").elements.person.value.trim();
  results(name || word("person"), { name, key });
};
$("held").onclick = ({ target }) => target.value && enqueue(() => resume(target.value));
$("follow").onclick = () => {
  stopWatching();
  const { id, sequel } = state;
  enqueue(() => requestWithRetry("DELETE", `matches/${id}`).then(() => (location.hash = `join=${sequel}`)));
};
$("records").onclick = ({ target }) => target.dataset.game && review(target.dataset.game);
$("next-game").onclick = () => send({ do: "next_game" }, () => state.waiting === "next_game");
$("spare").onclick = () => send({ do: "share", counts: state.seats.map(() => 0) });
onSubmit("share", () => {
  // The server explains a bad share, in the page's language.
  const counts = [...$("shares").querySelectorAll("input")].map((input) => (input.validity.valid ? Number(input.value) : -1));
  send({ do: "share", counts });
});
onSubmit("talk", talk);
onSubmit("setup-form", start);
onSubmit("join-form", join);
$("retry").onclick = () => send({ do: "advance" });
$("come-back").onclick = () => send({ do: "come_back" }, () => state.may_come_back);
document.body.addEventListener("click", ({ target: { dataset } }) => {
  const ending = dataset.command === "offer" && state.seats[dataset.seat].person;
  if (ending && !confirm(word("offer_sure", state.seats[dataset.seat]))) return;
  if (dataset.command) send({ do: dataset.command, seat: Number(dataset.seat) }, () => true);
});
$("open-setup").onclick = $("again").onclick = () => showSetup(state);
$("close-setup").onclick = () => $("setup").close();
$("open-rules").onclick = () => showRules(state?.rules ?? readRules());
$("setup-rules").onclick = () => showRules(readRules());
for (const link of document.querySelectorAll("input[readonly]")) link.onfocus = () => link.select();
for (const dialog of document.querySelectorAll("dialog")) new MutationObserver(connect).observe(dialog, { attributeFilter: ["open"] });
// With no table behind a form, Escape must not leave an empty page.
for (const id of ["setup", "join"]) $(id).onclose = () => state || dialogIsOpen() || $(id).showModal();
$("pace").onchange = () => (remembered("pace", $("pace").value), connect());
document.onkeydown = onKey;
document.onvisibilitychange = connect;
window.onstorage = ({ key, newValue }) => {
  if (key === "match" && newValue && !state && $("setup").open) enqueue(() => arrive(newValue));
  if (key === "pace") ($("pace").value = newValue), connect();
};

for (const picker of languagePickers) {
  picker.replaceChildren(...options(Object.keys(config.words), (code) => config.words[code].name));
  picker.onchange = () => setLanguage(remembered(languageKey, picker.value) ?? picker.value);
}
$("no-server").remove();
$("pace").value = remembered("pace") ?? "normal";
$("talk-text").maxLength = config.max_talk;
$("join-name").maxLength = config.max_name;
document.body.classList.toggle("guest", !config.may_start);
makeSuitPicker();
fillSetup(config);
setLanguage(remembered(languageKey) ?? config.language ?? (navigator.language.startsWith("es") ? "es" : "en"));
if (invitation) enqueue(() => arrive(invitation, true));
else if (tabSeat) enqueue(() => resume(tabSeat));
else if (latestSeat()) enqueue(() => arrive(latestSeat()));
else showSetup();
