// The flow of a match: what the person does goes to the server, and what comes back is shown.

import { CALL_OUT, DRAW, SILENT, ULTIMA } from "./cards.js";
import { adoptChoices, fillSetup, options, readRules, readSetup, refreshSetup, showRules, showSetup, warnOfLosses } from "./dialogs.js";
import { ignoreLatePresses } from "./gestures.js";
import { animate } from "./motion.js";
import { $, remembered, speak, word } from "./page.js";
import { showReview } from "./review.js";
import { request } from "./server.js";
import { focusNextStep, makeSuitPicker, render, renderHint, renderLines } from "./table.js";

// Milliseconds: a card's flight, the pause before a bot's move, and the time that the person has to speak.
const PACES = {
  slow: { flight: 600, pause: 1800, speech: 8000 },
  normal: { flight: 380, pause: 950, speech: 4000 },
  fast: { flight: 180, pause: 300, speech: 3000 },
  instant: { flight: 0, pause: 0, speech: 3000 },
};
const HEARTBEAT_MS = 2000, SILENCE_MS = 3000;

const offer = await firstOffer();
const languagePickers = [$("language"), $("setup-form").elements.language];
const languageKey = `language for ${offer.language}`; // so that a new --language outranks an old choice
let state, timer;
let position = 0; // counts the times that the table has moved
let offline = false;
let queue = Promise.resolve();

/** A browser has one match, which all its tabs show. Each move is stored with it, which tells the others to look. */
const storedMatch = () => remembered("match")?.split(" ")[0];
const store = (next) => (remembered("match", `${next.id} ${next.version}`), next);
const matchPath = () => `matches/${storedMatch() || state.id}`;

/** Run one exchange after those before it, so that each sees the position that the last one left. */
function inTurn(work) {
  queue = queue.then(work).catch(recover);
}

function tell(text) {
  (document.querySelector("dialog[open] .error") ?? $("notice")).textContent = text;
}

async function recover(error) {
  if (!error.status) return setOffline(true);
  const replaced = error.status === 404 && storedMatch() && !error.path.includes(storedMatch());
  if (error.status === 409 || replaced) return inTurn(() => look().then(() => tell(word("moved_on"))));
  if (error.status === 404) {
    const latest = await request("GET", "offer").catch(() => offer); // a new server may have other opponents
    if (JSON.stringify(latest) !== JSON.stringify(offer)) return location.reload();
    remembered("match", "");
    state = undefined;
    $("table").hidden = $("side").hidden = true;
    $("review").close();
    openSetup();
  }
  tell(error.message);
  $("retry").hidden = state?.waiting !== "bot";
}

/** The page's words come with the offer, so until it arrives a notice in index.html stands in for them. */
async function firstOffer() {
  for (;;) {
    const found = await request("GET", "offer", { patience: SILENCE_MS }).catch(() => {});
    $("no-server").hidden = Boolean(found);
    if (found) return found;
    await new Promise((resume) => setTimeout(resume, HEARTBEAT_MS));
  }
}

function setOffline(now) {
  offline = now;
  document.body.classList.toggle("offline", now);
  startClock();
}

/** Show the server's position, if it is not the one on the page. */
async function look(anyway = false) {
  if (!state && !storedMatch()) return;
  const next = await request("GET", matchPath());
  if (!state) $("setup").close();
  if (anyway || next.id !== state?.id || next.version !== state.version) await show(next, true);
}

/** Notice a server that has gone silent, come back or been restarted, even while nothing is asked of it. */
async function heartbeat() {
  try {
    const seen = await request("GET", state || storedMatch() ? matchPath() : "offer", { patience: SILENCE_MS });
    if (offline) setOffline(false);
    if (seen.version !== state?.version) inTurn(look);
  } catch (error) {
    setOffline(!error.status);
    if (error.status) inTurn(look);
  }
  setTimeout(heartbeat, HEARTBEAT_MS);
}

async function show(next, afresh = false) {
  const heard = afresh ? -1 : state.lines.at(-1).number;
  const news = next.lines.filter((line) => line.number > heard);
  const moved = afresh || next.waiting !== state.waiting || news.some((line) => line.key !== "talks");
  if (moved) stopClock();
  if (!afresh) await animate(news, next, PACES[$("pace").value].flight);
  if (next.id !== state?.id) adoptChoices(next);
  state = next;
  if ($("setup").open) warnOfLosses(state);
  $("notice").textContent = "";
  render(state, offer.labels);
  renderLines(news, afresh);
  if (moved) {
    position++;
    focusNextStep(state);
    startClock();
  }
}

async function post(deed) {
  await show(store(await request("POST", `matches/${state.id}`, { body: { version: state.version, ...deed } })));
}

/** A move counts only in the position where it was made. */
function send(deed, stillHolds = (seen) => seen === position) {
  const seen = position;
  inTurn(() => state && stillHolds(seen) && post(deed));
}

function stopClock() {
  clearTimeout(timer);
  $("clock").getAnimations().forEach((animation) => animation.cancel());
}

/** Bots wait for the eye, and the person's time to speak runs out. Both wait while the table is unseen, and start again. */
function startClock() {
  stopClock();
  if (!state || offline || document.hidden || document.querySelector("dialog[open]") || !$("retry").hidden) return;
  const { pause, speech } = PACES[$("pace").value], seen = position;
  const unlessAnotherTabDid = (error) => (error.status === 409 ? look() : Promise.reject(error));
  const sendUnasked = (deed) => inTurn(() => state && seen === position && post(deed).catch(unlessAnotherTabDid));
  if (state.waiting === "bot") {
    timer = setTimeout(() => sendUnasked({ do: "advance" }), pause);
  } else if (state.waiting === "ultima" || state.waiting === "call_out") {
    $("clock").animate({ transform: ["scaleX(1)", "scaleX(0)"] }, speech);
    timer = setTimeout(() => (ignoreLatePresses(), sendUnasked({ do: "act", action: SILENT })), speech);
  }
}

function act(action, whyNot) {
  if (whyNot) tell(whyNot);
  else send({ do: "act", action });
}

function hint() {
  if (!["card", "suit"].includes(state.waiting)) return tell(reason("why_no_hint"));
  const { id, version } = state;
  tell(word("thinking"));
  // It waits in no queue, and is dropped if the person has not waited for it.
  const current = () => state?.id === id && state.version === version;
  request("GET", `matches/${id}/hint`, { query: { version } }).then(
    (answer) => current() && renderHint(answer, state.debt),
    (error) => current() && (tell(""), recover(error)),
  );
}

function review(game) {
  stopClock();
  showReview(game, state, request("GET", `matches/${state.id}/games/${game}/review`));
}

function start() {
  const body = readSetup();
  if (!body) return;
  inTurn(async () => {
    if (!$("setup").open) return; // pressed twice
    const old = state, fresh = store(await request("POST", "matches", { body }));
    remembered("saved", "");
    $("setup").close();
    document.activeElement.blur();
    await show(fresh, true);
    scrollTo(0, 0);
    if (old) await request("DELETE", `matches/${old.id}`);
  });
}

function talk() {
  const typed = $("talk-text").value;
  inTurn(async () => {
    if (!state || !typed.trim() || $("talk-text").value !== typed) return;
    await post({ do: "talk", text: typed.trim() });
    $("talk-text").value = $("talk-text").value.replace(typed, ""); // only now is it known to have arrived
  });
}

function openSetup() {
  stopClock();
  showSetup(state);
}

function setLanguage(chosen) {
  for (const picker of languagePickers) picker.value = chosen;
  speak(chosen, offer.words[chosen]);
  refreshSetup();
  if (state) inTurn(() => look(true));
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !state || document.querySelector("dialog[open]")) return;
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

const reason = (key) => offer.words[document.documentElement.lang].lines[key];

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
$("records").onclick = ({ target }) => target.dataset.game && review(target.dataset.game);
$("next-game").onclick = () => send({ do: "next_game" });
$("spare").onclick = () => send({ do: "share", counts: state.seats.map(() => 0) });
onSubmit("share", () => {
  // The server explains a bad share, in the page's language.
  const counts = [...$("shares").querySelectorAll("input")].map((input) => (input.validity.valid ? Number(input.value) : -1));
  send({ do: "share", counts: [0, ...counts] });
});
onSubmit("talk", talk);
onSubmit("setup-form", start);
$("retry").onclick = () => inTurn(() => look(true));
$("open-setup").onclick = $("again").onclick = openSetup;
$("close-setup").onclick = () => $("setup").close();
$("open-rules").onclick = () => (stopClock(), showRules(state?.rules ?? readRules()));
$("setup-rules").onclick = () => showRules(readRules());
for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = startClock;
$("pace").onchange = () => (remembered("pace", $("pace").value), startClock());
document.onkeydown = onKey;
document.onvisibilitychange = startClock;
window.onstorage = ({ key, newValue }) => {
  if (key === "match") inTurn(look);
  if (key === "pace") ($("pace").value = newValue), startClock();
};

for (const picker of languagePickers) {
  picker.replaceChildren(...options(Object.keys(offer.words), (each) => offer.words[each].name));
  picker.onchange = () => setLanguage(remembered(languageKey, picker.value) ?? picker.value);
}
$("pace").value = remembered("pace") ?? "normal";
$("talk-text").maxLength = offer.max_talk;
makeSuitPicker();
fillSetup(offer);
setLanguage(remembered(languageKey) ?? offer.language ?? (navigator.language.startsWith("es") ? "es" : "en"));
if (storedMatch()) inTurn(look);
else openSetup();
setTimeout(heartbeat, HEARTBEAT_MS);
