// The flow of a match: what the person does goes to the server, and what comes back is shown.

import { fillSetup, options, readSetup, showRules } from "./dialogs.js";
import { animate } from "./motion.js";
import { $, remembered, speak, word } from "./page.js";
import { CALL_OUT, DRAW, SILENT, ULTIMA, focusNextStep, makeSuitPicker, render, renderHint, renderLines } from "./table.js";

// Milliseconds: a card's flight, the pause before a bot's move, and the time that the person has to speak.
const PACES = {
  slow: { flight: 600, pause: 1800, speech: 8000 },
  normal: { flight: 380, pause: 950, speech: 4000 },
  fast: { flight: 180, pause: 300, speech: 3000 },
  instant: { flight: 0, pause: 0, speech: 3000 },
};
const KEYS = { d: "draw", u: "ultima", c: "call-out", h: "hint", r: "open-rules" };

const offer = await (await fetch("/api/offer")).json();
const languagePickers = [$("language"), $("setup-form").elements.language];
let language, state, timer;
let position = 0; // counts the times that the table has moved
let queue = Promise.resolve();

async function request(method, path, body) {
  const sending = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/matches${path}?language=${language}`, { method, ...sending }).catch(() => {
    throw new Error(word("offline"));
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

/** Run one exchange after those before it, so that each sees the position that the last one left. */
function inTurn(work) {
  queue = queue.then(work).catch(recover);
}

async function recover(error) {
  if (error.status === 404) {
    remembered("match", "");
    state = undefined;
    $("table").hidden = $("side").hidden = true;
    return openSetup();
  }
  if (error.status === 409) return inTurn(() => reload(state.id));
  $($("setup").open ? "setup-error" : "notice").textContent = error.message;
  $("retry").hidden = Boolean(error.status) && state?.waiting !== "bot";
}

async function reload(id) {
  await show(await request("GET", `/${id}`), true);
}

async function show(next, afresh = false) {
  const heard = afresh ? -1 : state.lines.at(-1).number;
  const news = next.lines.filter((line) => line.number > heard);
  const moved = afresh || next.waiting !== state.waiting || news.some((line) => line.key !== "talks");
  if (moved) stopClock();
  if (!afresh) await animate(news, next, PACES[$("pace").value].flight);
  state = next;
  $("notice").textContent = "";
  render(state);
  renderLines(news, afresh);
  if (moved) {
    position++;
    focusNextStep(state);
    startClock();
  }
}

/** A move counts only in the position where it was made: the second half of a double click does nothing. */
function send(deed, stillHolds = (seen) => seen === position) {
  const seen = position;
  inTurn(async () => {
    if (state && stillHolds(seen)) await show(await request("POST", `/${state.id}`, { version: state.version, ...deed }));
  });
}

function stopClock() {
  clearTimeout(timer);
  $("clock").getAnimations().forEach((animation) => animation.cancel());
}

/** Bots wait for the eye, and the person's time to speak runs out. Both wait behind a dialog, and start again. */
function startClock() {
  stopClock();
  if (!state || document.querySelector("dialog[open]")) return;
  const { pause, speech } = PACES[$("pace").value], { waiting, id } = state;
  const unchanged = () => state.id === id && state.waiting === waiting;
  if (waiting === "bot") {
    timer = setTimeout(() => send({ do: "advance" }, unchanged), pause);
  } else if (waiting === "ultima" || waiting === "call_out") {
    $("clock").animate({ transform: ["scaleX(1)", "scaleX(0)"] }, speech);
    timer = setTimeout(() => send({ do: "act", action: SILENT }, unchanged), speech);
  }
}

function act(action, whyNot) {
  if (whyNot) $("notice").textContent = whyNot;
  else send({ do: "act", action });
}

function start() {
  inTurn(async () => {
    const old = state, fresh = await request("POST", "", readSetup());
    remembered("match", fresh.id);
    $("setup").close();
    document.activeElement.blur();
    await show(fresh, true);
    if (old) await request("DELETE", `/${old.id}`);
  });
}

function openSetup() {
  stopClock();
  $("setup-error").textContent = "";
  $("close-setup").hidden = !state;
  $("setup").showModal();
}

function setLanguage(chosen) {
  language = chosen;
  for (const picker of languagePickers) picker.value = chosen;
  speak(chosen, offer.words[chosen]);
  if (state) inTurn(() => reload(state.id));
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !state || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") return event.target.blur(), focusNextStep(state);
  if (event.target.closest("input") || (event.target.closest("select") && event.key.length > 1)) return;
  const key = event.key.toLowerCase(), row = [...$(state.waiting === "suit" ? "suits" : "hand").children];
  const way = { arrowleft: -1, arrowright: 1 }[key];
  if (way) row.at((row.indexOf(document.activeElement) + way) % row.length)?.focus();
  else if (/^[1-9]$/.test(key)) row[key - 1]?.click();
  else if (key === "t") $("talk-text").focus();
  else if (KEYS[key] && !$(KEYS[key]).hidden) $(KEYS[key]).click();
  else return;
  event.preventDefault();
}

function onSubmit(id, handle) {
  $(id).onsubmit = (event) => (event.preventDefault(), handle());
}

const reason = (key) => offer.words[language].lines[key];

$("hand").onclick = $("suits").onclick = (event) => {
  const action = Number(event.target.closest("[data-action]")?.dataset.action);
  if (action >= 0) act(action, state.hand.find(({ card }) => card === action)?.why_not);
};
$("draw").onclick = $("stock").onclick = () => act(DRAW, state.why_not_draw);
$("ultima").onclick = () => {
  // It may be pressed while the card that calls for it is still in the air.
  if (state.may_say_ultima) send({ do: "act", action: ULTIMA }, () => state.may_say_ultima);
  else $("notice").textContent = reason("why_not_ultima");
};
$("call-out").onclick = () => act(CALL_OUT);
$("let-pass").onclick = () => act(SILENT);
$("hint").onclick = () =>
  inTurn(async () => {
    if (["card", "suit"].includes(state.waiting)) renderHint(await request("GET", `/${state.id}/hint`));
    else $("notice").textContent = reason("why_no_hint");
  });
$("next-game").onclick = () => send({ do: "next_game" });
$("spare").onclick = () => send({ do: "share", counts: state.seats.map(() => 0) });
onSubmit("share", () => {
  const counts = [...$("shares").querySelectorAll("input")].map((input) => Number(input.value));
  send({ do: "share", counts: [0, ...counts] });
});
onSubmit("talk", () => {
  const text = $("talk-text").value.trim();
  $("talk-text").value = "";
  if (text) send({ do: "talk", text }, () => true);
});
onSubmit("setup-form", start);
$("retry").onclick = () => inTurn(() => reload(state.id));
$("open-setup").onclick = openSetup;
$("again").onclick = () => {
  $("setup-form").elements.seed.value = ""; // the same seed would deal the same cards
  openSetup();
};
$("close-setup").onclick = () => $("setup").close();
$("open-rules").onclick = () => (stopClock(), showRules(state?.rules ?? readSetup().rules));
$("setup-rules").onclick = () => showRules(readSetup().rules);
$("setup").onclose = $("rules").onclose = startClock;
$("pace").onchange = () => (remembered("pace", $("pace").value), startClock());
document.onkeydown = onKey;

for (const picker of languagePickers) {
  picker.replaceChildren(...options(Object.keys(offer.words), (each) => offer.words[each].name));
  picker.onchange = () => setLanguage(remembered("language", picker.value) ?? picker.value);
}
$("pace").value = remembered("pace") ?? "normal";
$("talk-text").maxLength = offer.max_talk;
$("share").hidden = true;
setLanguage(remembered("language") ?? offer.language ?? (navigator.language.startsWith("es") ? "es" : "en"));
makeSuitPicker();
fillSetup(offer);
if (remembered("match")) inTurn(() => reload(remembered("match")));
else openSetup();
