// The flow of a match: what the person does goes to the server, and each view that it sends is shown.

import { CALL_OUT, DRAW, SILENT, ULTIMA } from "./cards.js";
import { adoptChoices, fillSetup, options, readRules, readSetup, refreshSetup, showRules, showSetup, warnOfLosses } from "./dialogs.js";
import { refreshJoin, renderWaiting, showJoin } from "./friends.js";
import { ignoreLatePresses } from "./gestures.js";
import { firstSeat, invitation, keepSeat, key, latestSeat } from "./links.js";
import { animate, runClock } from "./motion.js";
import { $, remembered, speak, word, words } from "./page.js";
import { showResults } from "./results.js";
import { showReview } from "./review.js";
import { insist, pause, request, stopWatching, watch } from "./server.js";
import { clearHint, focusNextStep, makeSuitPicker, render, renderHint, renderLines } from "./table.js";

const FLIGHT_MS = { slow: 600, normal: 380, fast: 180, instant: 0 }; // the server's clock allows for these
const TIMED = ["ultima", "call_out"];
const SLOW_HINT_MS = 5000, SLOW_START_MS = 1500;

const offer = await insist("GET", "offer", { query: { key } });
const languagePickers = [...document.querySelectorAll("#language, [name=language]")];
const languageKey = `language for ${offer.language}`; // so that a new --language outranks an old choice
let state;
let ownLink; // of the seat that this tab has, or has asked for
let position = 0; // counts the times that the table has moved
let posting = false;
let exchanges = Promise.resolve(), views = Promise.resolve();

const path = (...parts) => ["matches", state.id, ...parts].join("/");
const dialogIsOpen = () => Boolean(document.querySelector("dialog[open]"));

/** Run one exchange after those before it, so that each sees the position that the last one left. */
function inTurn(work) {
  exchanges = exchanges.then(work).catch(recover);
}

function tell(text) {
  (document.querySelector("dialog[open] .error") ?? $("notice")).textContent = text;
}

async function recover(error) {
  if (error.status === 404 || error.status === 410) {
    const another = error.status === 404 && ownLink && latestSeat() !== ownLink && latestSeat();
    state = undefined;
    stopWatching();
    if (another) return inTurn(() => resume(another)); // another tab has dealt
    $("table").hidden = $("side").hidden = true;
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    showSetup(); // the link is kept: it works again once the server has the right folder and bots
  }
  if (error.status === 409 && state) await look().catch(() => {});
  tell(!error.status ? word("offline") : error.status === 409 && error.wasCut ? word("was_cut") : error.message);
}

/** Take a seat, from its first view. */
async function enter(view, invitedBy) {
  keepSeat((ownLink = view.id), invitedBy);
  await (views = views.then(() => draw(view, true)));
  for (const id of ["setup", "join"]) $(id).close();
  focusNextStep(state);
  connect();
}

const resume = async (link) => enter(await insist("GET", `matches/${(ownLink = link)}`));
const look = async (afresh) => state && show(await insist("GET", path()), afresh);

/** Tell the server how this page looks at the table. Its clock stands still while nobody does. */
function connect() {
  if (!state || document.hidden) return stopWatching();
  const reconnect = () => pause().then(() => look()).then(connect, recover);
  watch(path("events"), { pace: dialogIsOpen() ? "paused" : $("pace").value }, show, reconnect);
}

/** Show a view once those before it have been, unless it is out of date. `afresh` tells the whole story again. */
function show(next, afresh = false) {
  views = views.then(() => next.id === state?.id && next.version >= state.version && draw(next, afresh)).catch(reportError);
  return views;
}

async function draw(next, afresh) {
  const last = state?.lines.at(-1)?.number ?? -1;
  afresh ||= next.lines[0]?.number > last + 1; // more has happened than a view tells of
  const news = next.lines.filter((line) => afresh || line.number > last);
  const moved = afresh || next.waiting !== state.waiting || news.some((line) => line.key !== "talks");
  if (moved && TIMED.includes(state?.waiting) && !posting) ignoreLatePresses();
  if (!afresh && !dialogIsOpen()) await animate(news, next, FLIGHT_MS[$("pace").value]);
  if (next.id !== state?.id) adoptChoices(next);
  const troubleIsNews = next.trouble !== state?.trouble;
  state = next;
  if (moved) {
    position++;
    clearHint();
  }
  if (moved || troubleIsNews) $("notice").textContent = words.troubles[state.trouble] ?? "";
  warnOfLosses(state);
  renderWaiting(state, offer.local);
  render(state, offer.labels);
  renderLines(news, afresh);
  runClock(TIMED.includes(state.waiting) && state.clock, moved);
  if (moved) focusNextStep(state);
}

async function post(deed) {
  posting = deed.do !== "talk";
  try {
    await show(await insist("POST", path(), { body: { version: state.version, ...deed } }));
  } finally {
    posting = false;
  }
}

/** A move counts only in the position where it was made. */
function send(deed, stillHolds = (seen) => seen === position) {
  const seen = position;
  inTurn(() => state && stillHolds(seen) && post(deed));
}

function act(action, whyNot) {
  if (whyNot) tell(whyNot);
  else send({ do: "act", action });
}

/** It is for the position that the moves under way lead to. Nothing waits for it, and it is dropped if it comes late. */
function hint() {
  inTurn(() => {
    if (!["card", "suit"].includes(state.waiting)) return tell(reason("why_no_hint"));
    const asked = position, current = () => asked === position;
    const explain = setTimeout(() => current() && tell(word("compiling")), SLOW_HINT_MS);
    tell(word("thinking"));
    insist("GET", path("hint"), { query: { version: state.version }, slow: true })
      .finally(() => clearTimeout(explain))
      .then(
        (answer) => current() && renderHint(answer),
        (error) => current() && (error.status === 409 ? tell("") : recover(error)),
      );
  });
}

function review(game) {
  showReview(game, state, insist("GET", path("games", game, "review"), { slow: true }));
}

function start() {
  const body = readSetup();
  if (!body) return;
  inTurn(async () => {
    if (!$("setup").open) return; // pressed twice
    const old = state, explain = setTimeout(() => tell(word("starting")), SLOW_START_MS);
    const fresh = await request("POST", "matches", { body, query: { key }, slow: true }).finally(() => clearTimeout(explain));
    offer.has_seed &&= body.friends.length > 0 || body.seed !== null; // or this match has taken it
    await enter(fresh);
    scrollTo(0, 0);
    if (old) await insist("DELETE", `matches/${old.id}`);
  });
}

function join() {
  const name = $("join-name").value;
  inTurn(async () => {
    if (!$("join").open) return; // pressed twice
    await enter(await request("POST", `invitations/${invitation}`, { body: { name }, slow: true }), invitation);
    remembered("name", name);
  });
}

function talk() {
  const typed = $("talk-text").value;
  inTurn(async () => {
    if (!state || !typed.trim() || $("talk-text").value !== typed) return;
    // A refusal of the second try means that the first arrived.
    await post({ do: "talk", text: typed.trim() }).catch((error) => (error.status === 409 && error.wasCut) || Promise.reject(error));
    $("talk-text").value = $("talk-text").value.replace(typed, "");
  });
}

function setLanguage(chosen) {
  for (const picker of languagePickers) picker.value = chosen;
  speak(chosen, offer.words[chosen]);
  refreshSetup();
  refreshJoin();
  stopWatching();
  if (state) inTurn(() => look(true).then(connect));
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !state || dialogIsOpen()) return;
  if (event.key === "Escape") return event.target.blur(), focusNextStep(state);
  if (event.target.closest("input") || (event.target.closest("select") && event.key.length > 1)) return;
  const row = [...$(state.waiting === "suit" ? "suits" : "hand").querySelectorAll("button:not([hidden])")];
  const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const control = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
    (each) => each.ariaKeyShortcuts === event.key.toUpperCase() && !each.closest("[hidden]"),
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
  else tell(reason("why_not_ultima"));
};
$("call-out").onclick = () => act(CALL_OUT);
$("let-pass").onclick = () => act(SILENT);
$("hint").onclick = hint;
$("open-review").onclick = () => review(state.game);
$("open-results").onclick = () => showResults(state.seats[state.seat].name, (route) => insist("GET", path(route), { slow: true }));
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
$("come-back").onclick = () => send({ do: "come_back" }, () => !state.people.includes(state.seat));
$("table").addEventListener("click", ({ target }) => {
  if (target.dataset.giveToBot) send({ do: "give_to_bot", seat: Number(target.dataset.giveToBot) }, () => true);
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
  if (key === "match" && newValue && !state && !invitation) inTurn(() => resume(newValue));
  if (key === "pace") ($("pace").value = newValue), connect();
};

for (const picker of languagePickers) {
  picker.replaceChildren(...options(Object.keys(offer.words), (each) => offer.words[each].name));
  picker.onchange = () => setLanguage(remembered(languageKey, picker.value) ?? picker.value);
}
$("no-server").remove();
$("pace").value = remembered("pace") ?? "normal";
$("talk-text").maxLength = offer.max_talk;
$("join-name").maxLength = offer.max_name;
document.body.classList.toggle("guest", !offer.may_start);
makeSuitPicker();
fillSetup(offer);
setLanguage(remembered(languageKey) ?? offer.language ?? (navigator.language.startsWith("es") ? "es" : "en"));
if (invitation) inTurn(async () => showJoin(await insist("GET", `invitations/${invitation}`)));
else if (firstSeat) inTurn(() => resume(firstSeat));
else showSetup();
