// Drawing a position. Nothing here talks to the server.

import { SUITS, cardBack, cardFace, cardName, directionIcon, glassIcon, rankOf, suitIcon } from "./cards.js";
import { $, drawn, make, word, words } from "./page.js";

export const NAME_SUIT = 48, DRAW = 52, ULTIMA = 53, SILENT = 55, CALL_OUT = 56;
const MOST_BACKS = 8;

const nameOf = (state, seat) => (seat ? state.seats[seat].name : word("you"));

export function render(state) {
  $("table").hidden = $("side").hidden = false;
  $("table").dataset.waiting = state.waiting;
  $("table").dataset.version = state.version;
  $("game-number").textContent = word("game", { number: state.game, games: state.seats.length });
  $("own-glasses").replaceChildren(drawn(glassIcon()), state.seats[0].glasses);
  $("own-glasses").title = word("glasses");
  renderSeats(state);
  renderMiddle(state);
  renderActions(state);
  renderHand(state);
  renderScores(state);
  renderShare(state);
}

function renderSeats(state) {
  const chairs = state.seats.map((seat, number) => chair(seat, number, state.turn === number)).slice(1);
  const side = chairs.length > 5 ? 2 : chairs.length > 2 ? 1 : 0; // seat 1 is on the person's right
  $("seats-right").replaceChildren(...chairs.slice(0, side).reverse());
  $("seats-top").replaceChildren(...chairs.slice(side, chairs.length - side).reverse());
  $("seats-left").replaceChildren(...chairs.slice(chairs.length - side));
}

function chair(seat, number, toPlay) {
  const backs = Array.from({ length: Math.min(seat.holds, MOST_BACKS) }, () => make("i"));
  const element = make(
    "div",
    { id: `seat-${number}`, className: "seat", role: "group", ariaLabel: seat.name, ariaCurrent: String(toPlay) },
    make("strong", {}, seat.name),
    make("small", { title: seat.agent }, seat.agent),
    make("span", { className: "backs" }, ...backs),
    make(
      "span",
      { className: "counts" },
      make("b", { title: word("cards") }, make("i", { role: "img", ariaLabel: word("cards") }), String(seat.holds)),
      make("span", { title: word("glasses") }, drawn(glassIcon()), seat.glasses),
    ),
  );
  if (seat.missed) element.append(make("em", {}, `${word("missed")}: ${seat.missed}`));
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
    again: during("over"),
    retry: false,
  };
  for (const [id, visible] of Object.entries(shown)) $(id).hidden = !visible;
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
  const cards = state.hand.map(({ card, why_not }) => {
    const name = cardName(card), effect = words.effects[rankOf(card)];
    const button = make("button", { className: "card", innerHTML: cardFace(card), ariaDisabled: String(!!why_not) });
    button.title = [name, state.waiting === "card" && why_not ? why_not : effect].filter(Boolean).join(". ");
    button.ariaLabel = why_not ? name : `${name}, ${word("playable")}`;
    button.dataset.action = card;
    return button;
  });
  $("hand").dataset.size = cards.length > 12 ? "huge" : cards.length > 8 ? "large" : cards.length > 5 ? "some" : "few";
  $("hand").replaceChildren(...cards);
  cards.find((button) => button.dataset.action === focused)?.focus({ preventScroll: true });
}

function renderScores(state) {
  const rows = state.seats.map((seat, number) => {
    const name = nameOf(state, number) + (state.winners.includes(number) ? " ★" : "");
    return make("tr", {}, make("th", { scope: "row" }, name), make("td", {}, seat.wins), make("td", {}, seat.glasses));
  });
  $("scores").replaceChildren(...rows);
  const finished = state.game - !["next_game", "over"].includes(state.waiting);
  const links = Array.from({ length: finished }, (_, index) =>
    make("a", { href: `/api/matches/${state.id}/games/${index + 1}`, download: "" }, word("save", { number: index + 1 })),
  );
  $("records").replaceChildren(...links, state.seed ? word("match_seed", { seed: state.seed }) : "");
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

export function renderHint(hint) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const named = (action) => (action === DRAW ? $("draw").textContent : SUITS[action - NAME_SUIT] ?? cardName(action));
  const choices = hint.choices.map(([action, chance]) => `${named(action)} ${percent(chance)}`).join(", ");
  $("notice").textContent = `${word("hint_choices")} ${choices}. ${word("hint_result", { chance: percent(hint.win_chance) })}`;
  for (const [action, chance] of hint.choices) {
    const card = $("hand").querySelector(`[data-action="${action}"]`);
    if (card) card.dataset.chance = percent(chance);
  }
}

export function makeSuitPicker() {
  const buttons = SUITS.map((name, suit) => {
    const button = make("button", { className: "suit" }, drawn(suitIcon(suit)), name);
    button.dataset.action = NAME_SUIT + suit;
    return button;
  });
  $("suits").replaceChildren(...buttons);
}

/** Put the keyboard on the likeliest next step, unless the person is busy elsewhere on the page. */
export function focusNextStep(state) {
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
