// Drawing a position. Nothing here talks to the server.

import { DRAW, NAME_SUIT, SUITS, cardBack, cardFace, directionIcon, glassIcon, rankOf, suitIcon } from "./cards.js";
import { $, actionName, cardName, drawn, finishedGames, make, percent, saveLink, word, words } from "./page.js";

const MOST_BACKS = 8;
// A card's height over its width, the least of its width that a neighbour leaves in sight, and the pixels between two.
const TALL = 1.54, IN_SIGHT = 0.66, GAP = 8;

const nameOf = (state, seat) => (seat ? state.seats[seat].name : word("you"));

/** `labels` has each agent's name, cut to fit a seat. */
export function render(state, labels) {
  $("table").hidden = $("side").hidden = false;
  Object.assign($("table").dataset, { match: state.id, version: state.version, waiting: state.waiting });
  $("game-number").textContent = word("game", { number: state.game, games: state.seats.length });
  $("own-glasses").replaceChildren(drawn(glassIcon()), state.seats[0].glasses);
  $("own-glasses").title = word("glasses");
  renderSeats(state, labels);
  renderMiddle(state);
  renderActions(state);
  renderHand(state);
  renderScores(state, labels);
  renderShare(state);
}

function renderSeats(state, labels) {
  const chairs = state.seats.map((seat, number) => chair(seat, number, state.turn === number, labels[seat.agent])).slice(1);
  const side = chairs.length > 5 ? 2 : chairs.length > 2 ? 1 : 0; // seat 1 is on the person's right
  $("seats-right").replaceChildren(...chairs.slice(0, side).reverse());
  $("seats-top").replaceChildren(...chairs.slice(side, chairs.length - side).reverse());
  $("seats-left").replaceChildren(...chairs.slice(chairs.length - side));
}

function chair(seat, number, toPlay, label) {
  const backs = Array.from({ length: Math.min(seat.holds, MOST_BACKS) }, () => make("i"));
  const element = make(
    "div",
    { id: `seat-${number}`, className: "seat", role: "group", ariaLabel: seat.name, ariaCurrent: String(toPlay) },
    make("strong", {}, seat.name),
    make("small", { title: seat.agent }, label),
    make("span", { className: "backs" }, ...backs),
    make(
      "span",
      { className: "counts" },
      make("b", { title: word("cards") }, make("i", { role: "img", ariaLabel: word("cards") }), String(seat.holds)),
      make("span", { title: word("glasses") }, drawn(glassIcon()), seat.glasses),
    ),
  );
  if (seat.missed) element.append(make("em", { title: word("missed"), role: "img", ariaLabel: `${word("missed")}: ${seat.missed}` }, `⏸ ${seat.missed}`));
  return element;
}

function renderMiddle(state) {
  $("stock").innerHTML = state.stock ? cardBack() : "";
  $("stock-size").textContent = `${word("stock")}: ${state.stock}`;
  $("top").innerHTML = cardFace(state.top);
  $("top").ariaLabel = `${word("top")}: ${cardName(state.top)}`;
  $("top-name").textContent = cardName(state.top);
  $("suit").lastChild.replaceChildren(drawn(suitIcon(state.suit)), SUITS[state.suit]);
  const way = word(state.direction > 0 ? "right" : "left");
  $("direction").lastChild.replaceChildren(drawn(directionIcon(state.direction)), make("span", {}, way));
  $("debt").lastChild.textContent = state.debt ? `+${state.debt}` : "0";
  $("debt").classList.toggle("owed", state.debt > 0);
  $("result").replaceChildren(...state.result.map(({ key, text }) => make("p", { className: key }, text)));
}

function renderActions(state) {
  const during = (...moments) => moments.includes(state.waiting);
  const playing = during("bot", "card", "ultima");
  const owed = state.seats[0].missed ? ` ${word("you_owe", { count: state.seats[0].missed })}` : "";
  $("prompt").textContent = state.prompt + (during("bot") ? owed : "");
  const shown = {
    draw: playing,
    suits: during("suit"),
    ultima: state.rules.speech && (playing || during("suit")),
    hint: playing || during("suit"),
    "call-out": during("call_out"),
    "let-pass": during("call_out"),
    "next-game": during("next_game"),
    "open-review": during("next_game", "over"),
    again: during("over"),
    retry: false,
  };
  for (const [id, visible] of Object.entries(shown)) $(id).hidden = !visible;
  [...$("suits").children].forEach((button, suit) => (button.hidden = !state.suits.includes(suit)));
  for (const hinted of $("actions").querySelectorAll("[data-chance]")) delete hinted.dataset.chance;
  $("draw").textContent = word(state.debt && during("card") ? "take" : "draw");
  $("draw").ariaDisabled = String(Boolean(state.why_not_draw));
  $("draw").classList.toggle("primary", !state.why_not_draw);
  $("hint").ariaDisabled = String(!during("card", "suit"));
  $("ultima").ariaDisabled = String(!state.may_say_ultima);
  $("ultima").ariaPressed = String(state.ultima_ready);
  $("ultima").classList.toggle("urgent", during("ultima"));
}

function renderHand(state) {
  const focused = document.activeElement.dataset?.action;
  const cards = state.hand.map(({ card, why_not, drawn: isNew }, place) => {
    const name = cardName(card), effect = words.effects[rankOf(card)];
    const button = make("button", { className: "card", innerHTML: cardFace(card), ariaDisabled: String(!!why_not) });
    button.title = [name, state.waiting === "card" && why_not ? why_not : effect].filter(Boolean).join(". ");
    button.ariaLabel = [name, isNew && word("drawn"), !why_not && word("playable")].filter(Boolean).join(", ");
    button.dataset.action = card;
    if (place < 9 && state.waiting !== "suit") button.ariaKeyShortcuts = place + 1;
    if (isNew) button.append(make("mark", {}, word("drawn")));
    return button;
  });
  $("hand").replaceChildren(...cards);
  fitHand();
  cards.find((button) => button.dataset.action === focused)?.focus({ preventScroll: true });
}

/** Lay the whole hand out in the room that it has, in as many rows as make its cards largest. */
function fitHand() {
  const { clientWidth, clientHeight, children, style } = $("hand");
  const [largest, between] = ["--largest", "--between"].map((name) => parseFloat(getComputedStyle($("hand")).getPropertyValue(name)));
  const layouts = [1, 2, 3, 4].map((rows) => {
    const columns = Math.ceil(children.length / rows) || 1;
    const width = Math.min(largest, (clientHeight / rows - between) / TALL, clientWidth / (1 + (columns - 1) * IN_SIGHT));
    return { columns, width: Math.floor(width) };
  });
  const { columns, width } = layouts.reduce((best, each) => (each.width > best.width ? each : best));
  const step = Math.floor(Math.min(width + GAP, (clientWidth - width) / (columns - 1 || 1)));
  style.setProperty("--card", `${width}px`);
  style.gridTemplateColumns = `${`${step}px `.repeat(columns - 1)}${width}px`;
}
new ResizeObserver(fitHand).observe($("hand"));

function renderScores(state, labels) {
  const rows = state.seats.map((seat, number) => {
    const name = nameOf(state, number) + (state.winners.includes(number) ? " ★" : "");
    const agent = seat.agent ? make("small", { title: seat.agent }, labels[seat.agent]) : "";
    return make("tr", {}, make("th", { scope: "row" }, name, agent), make("td", {}, seat.wins), make("td", {}, seat.glasses));
  });
  $("scores").replaceChildren(...rows);
  const games = finishedGames(state).map((game) => {
    const review = make("button", { className: "link" }, word("review_game", { number: game }));
    review.dataset.game = game;
    return make("span", {}, review, saveLink(state, game));
  });
  $("records").replaceChildren(...games, state.seed ? word("match_seed", { seed: state.seed }) : "");
}

function renderShare(state) {
  const sharing = state.waiting === "share";
  if (sharing && $("share").hidden) {
    const fields = state.seats.map((seat, number) => {
      const limits = { type: "number", min: 0, max: rankOf(state.top), required: true };
      return make("label", {}, seat.name, make("input", { ...limits, value: state.usual_share[number] }));
    });
    $("shares").replaceChildren(...fields.slice(1));
  }
  $("share").hidden = !sharing;
}

/** Add lines to the story, or start it again. The felt repeats the latest. */
export function renderLines(lines, afresh) {
  if (afresh) $("lines").replaceChildren();
  $("lines").append(...lines.map((line) => make("p", { className: line.key }, line.text)));
  $("lines").scrollTop = $("lines").scrollHeight;
  const latest = (afresh ? lines.slice(-2) : lines).filter((line) => !["gets", "talks"].includes(line.key));
  if (latest.length) $("latest").textContent = latest.map((line) => line.text).join(" ");
}

/** Put each legal move's chance of winning on its card or button. The best comes first in `choices`. */
export function renderHint({ choices }, debt) {
  for (const [action, chance] of choices) {
    const control = action === DRAW ? $("draw") : document.querySelector(`main [data-action="${action}"]`);
    control.dataset.chance = percent(chance);
  }
  const [[best, chance], ...others] = choices;
  const move = actionName(best, debt);
  const rest = others.map(([action, its]) => ` ${actionName(action, debt)}: ${percent(its)}.`).join("");
  $("notice").replaceChildren(word("best_move", { move, chance: percent(chance) }), make("span", { className: "unseen" }, rest));
}

export function makeSuitPicker() {
  const buttons = SUITS.map((name, suit) => {
    const button = make("button", { className: "suit", ariaKeyShortcuts: suit + 1 }, drawn(suitIcon(suit)), name);
    button.dataset.action = NAME_SUIT + suit;
    return button;
  });
  $("suits").replaceChildren(...buttons);
}

/** Put the keyboard on the likeliest next step, unless the person is busy elsewhere on the page. */
export function focusNextStep(state) {
  if (["ultima", "call_out"].includes(state.waiting)) $("table").scrollIntoView({ block: "nearest" }); // the clock is running
  if (document.activeElement.closest("#talk, dialog[open]")) return;
  const selectors = {
    card: '#hand [aria-disabled="false"]',
    suit: "#suits button",
    ultima: "#ultima",
    call_out: "#call-out",
    share: "#share-out",
    next_game: "#next-game",
    over: "#again",
  };
  if (state.waiting !== "bot") (document.querySelector(selectors[state.waiting]) ?? $("draw")).focus({ preventScroll: true });
}
