// Drawing a position. Nothing here talks to the server.

import { DRAW, NAME_SUIT, SUITS, cardBack, cardFace, directionIcon, glassIcon, rankOf, suitIcon } from "./cards.js";
import { offerButton, seatButton } from "./friends.js";
import { seatAddress } from "./links.js";
import { $, cardName, svgElement, make, percent, redraw, word, words } from "./page.js";

const MOST_BACKS = 8;
// A card's height over its width, the share of its width that stays visible when cards overlap, and the gap in pixels.
const ASPECT = 1.54, MIN_VISIBLE = 0.66, GAP = 8;
const SMALLEST_CAPTION = 10.5; // pixels
const UNCAPTIONED = ["gets", "talks"];
let handShown, caption = [];
let followedTo = 0; // where the log was last scrolled to its end. A panel that makes it shorter leaves it there

/** `labels` has each agent's name, cut short for a seat that has no room for it. */
export function render(state, labels) {
  $("table").hidden = $("side").hidden = false;
  Object.assign($("table").dataset, { match: state.id, version: state.version, waiting: state.waiting });
  $("game-number").textContent = word("game", { number: state.game, games: state.seats.length });
  $("own-glasses").replaceChildren(svgElement(glassIcon()), state.seats[state.seat].glasses);
  $("own-glasses").title = word("glasses");
  renderSeats(state, labels);
  renderMiddle(state);
  renderActions(state);
  renderHand(state);
  renderScores(state);
  renderShare(state);
  fitSeats();
}

function renderSeats(state, labels) {
  const chairs = state.seats.slice(1).map((_, place) => chair(state, (state.seat + 1 + place) % state.seats.length, labels));
  const side = chairs.length > 5 ? 2 : chairs.length > 2 ? 1 : 0; // the next seat is on the person's right
  $("seats-right").replaceChildren(...chairs.slice(0, side).reverse());
  $("seats-top").replaceChildren(...chairs.slice(side, chairs.length - side).reverse());
  $("seats-left").replaceChildren(...chairs.slice(chairs.length - side));
}

function fitSeats() {
  for (const note of document.querySelectorAll(".seat [data-short], #shares [data-short]")) {
    note.textContent = note.title;
    if (note.scrollWidth > note.clientWidth) note.textContent = note.dataset.short;
  }
}

/** A name that `fitSeats` cuts, if it must, to the part that tells it from the others. */
function nameOf({ name, short }, tag) {
  const element = make(tag, { title: name }, name);
  element.dataset.short = short;
  return element;
}

function chair(state, number, labels) {
  const seat = state.seats[number], note = make("small", { title: seat.agent ?? "" }, state.away.includes(number) ? word("away") : "");
  if (seat.agent) note.dataset.short = labels[seat.agent] ?? seat.agent;
  const backs = Array.from({ length: Math.min(seat.holds, MOST_BACKS) }, () => make("i"));
  const element = make(
    "div",
    { id: `seat-${number}`, className: "seat", role: "group", ariaLabel: seat.name, ariaCurrent: String(state.turn === number) },
    nameOf(seat, "strong"),
    note,
    make("span", { className: "backs" }, ...backs),
    make(
      "span",
      { className: "counts" },
      make("b", { title: word("cards") }, make("i", { role: "img", ariaLabel: word("cards") }), String(seat.holds)),
      make("span", { title: word("glasses") }, svgElement(glassIcon()), seat.glasses),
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
  $("suit").lastChild.replaceChildren(svgElement(suitIcon(state.suit)), SUITS[state.suit]);
  const way = word(state.direction > 0 ? "right" : "left");
  $("direction").lastChild.replaceChildren(svgElement(directionIcon(state.direction)), make("span", {}, way));
  $("debt").lastChild.textContent = state.debt ? `+${state.debt}` : "0";
  $("debt").classList.toggle("owed", state.debt > 0);
  const names = state.winners.map((seat) => state.seats[seat].name).join(", "); // a line for each would fill the felt
  const result = state.winners.length > 1 ? [{ key: "shares_match", text: word("tie", { names }) }, state.result.at(-1)] : state.result;
  $("result").replaceChildren(...result.map(({ key, text }) => make("p", { className: key }, text)));
}

function renderActions(state) {
  const during = (...moments) => moments.includes(state.waiting);
  const seated = state.people.includes(state.seat), { missed } = state.seats[state.seat];
  const awaited = during("others") ? state.asked.filter((seat) => state.give_to_bot.includes(seat)) : [];
  const gameIsOver = state.turn === null, playing = seated && !gameIsOver && !awaited.length && during("bot", "others", "card", "ultima");
  const owed = missed ? ` ${word("you_owe", { count: missed })}` : "";
  $("prompt").textContent = state.prompt + (during("bot", "others") && !gameIsOver ? owed : "");
  const shown = {
    draw: playing,
    suits: during("suit"),
    ultima: state.rules.speech && (playing || during("suit")),
    hint: state.hints && (playing || during("suit")),
    "call-out": during("call_out"),
    "let-pass": during("call_out"),
    "next-game": during("next_game"),
    "open-review": state.finished === state.game,
    again: during("over"),
    retry: Boolean(state.failure) && during("bot"),
    "come-back": state.may_come_back,
    follow: Boolean(state.sequel),
  };
  for (const [id, visible] of Object.entries(shown)) $(id).hidden = !visible;
  [...$("suits").children].forEach((button, suit) => (button.hidden = !state.suits.includes(suit)));
  redraw($("absent"), ...awaited.slice(0, 1).map((seat) => seatButton("give_to_bot", seat, word("give_away", state.seats[seat]))));
  $("draw").textContent = word(state.debt && during("card") ? "take" : "draw");
  $("draw").ariaDisabled = String(Boolean(state.why_not_draw));
  $("draw").classList.toggle("primary", !state.why_not_draw);
  $("hint").ariaDisabled = String(!during("card", "suit"));
  $("ultima").ariaDisabled = String(!state.may_say_ultima);
  $("ultima").ariaPressed = String(state.ultima_ready);
  $("ultima").classList.toggle("urgent", during("ultima"));
}

/** Redraw only if the hand has changed, so that somebody's talk cannot replace a card in the middle of a tap. */
function renderHand(state) {
  const wanted = JSON.stringify([state.hand, state.waiting, document.documentElement.lang]);
  if (wanted === handShown) return;
  handShown = wanted;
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
    const width = Math.min(largest, (clientHeight / rows - between) / ASPECT, clientWidth / (1 + (columns - 1) * MIN_VISIBLE));
    return { columns, width: Math.floor(width) };
  });
  const { columns, width } = layouts.reduce((best, layout) => (layout.width > best.width ? layout : best));
  const step = Math.floor(Math.min(width + GAP, (clientWidth - width) / (columns - 1 || 1)));
  style.setProperty("--card", `${width}px`);
  style.gridTemplateColumns = `${`${step}px `.repeat(columns - 1)}${width}px`;
}
new ResizeObserver(fitHand).observe($("hand"));

function renderScores(state) {
  const rows = state.seats.map((seat, number) => {
    const own = number === state.seat, name = (own ? word("you") : seat.name) + (state.winners.includes(number) ? " ★" : "");
    const who = make("th", { scope: "row" }, name, " ", make("small", {}, seat.agent ?? ""), " ", state.waiting === "friends" ? "" : offerButton(state, number, { className: "link small" }));
    return make("tr", { className: own ? "own" : "" }, who, make("td", {}, seat.wins), make("td", {}, seat.glasses));
  });
  redraw($("scores"), ...rows.filter((_, number) => !state.empty.includes(number)));
  const games = Array.from({ length: state.finished }, (_, index) => {
    const number = index + 1, review = make("button", { className: "link" }, word("review_game", { number }));
    review.dataset.game = number;
    const save = make("a", { href: `/api/matches/${state.id}/games/${number}`, download: "" }, word("save", { number }));
    return make("span", {}, review, state.may_save ? save : "");
  });
  redraw($("records"), ...games, state.seed ? word("match_seed", { seed: state.seed }) : "");
  $("seat-link").value = seatAddress(state.id);
}

function renderShare(state) {
  const sharing = state.waiting === "share";
  if (sharing && $("share").hidden) {
    const fields = state.seats.map((seat, number) => {
      const limits = { type: "number", min: 0, max: rankOf(state.top), required: true };
      return make("label", { hidden: number === state.seat }, nameOf(seat, "span"), make("input", { ...limits, value: state.usual_share[number] }));
    });
    $("shares").replaceChildren(...fields);
  }
  $("share").hidden = !sharing;
}

/** Add lines to the log, or with `afresh` replace it. The caption on the felt repeats the latest. */
export function renderLines(lines, afresh) {
  const log = $("lines"), follows = afresh || log.scrollTop > Math.min(followedTo, log.scrollHeight - log.clientHeight) - 20;
  if (afresh) log.replaceChildren();
  log.append(...lines.map((line) => make("p", { className: line.key }, line.text)));
  if (follows) log.scrollTop = log.scrollHeight;
  followedTo = follows ? log.scrollTop : Infinity;
  const latest = (afresh ? lines.slice(-2) : lines).filter((line) => !UNCAPTIONED.includes(line.key));
  if (latest.length || afresh) caption = latest.map((line) => line.text);
  fitCaption();
}

/** A long caption gets smaller letters. If that is not enough it loses its last sentences: the first say who did what. */
function fitCaption() {
  const box = $("latest"), overflows = () => box.scrollHeight > box.clientHeight;
  box.textContent = caption.join(" ");
  box.style.fontSize = "";
  for (let size = parseFloat(getComputedStyle(box).fontSize) - 0.5; overflows() && size >= SMALLEST_CAPTION; size -= 0.5) {
    box.style.fontSize = `${size}px`;
  }
  for (let kept = caption.length - 1; overflows() && kept; kept--) box.textContent = `${caption.slice(0, kept).join(" ")} …`;
}
new ResizeObserver(() => (fitSeats(), fitCaption())).observe($("felt"));

/** Put each legal move's chance of winning on its card or button. The best comes first in `chances`. */
export function renderHint({ chances, words }) {
  for (const [action, chance] of chances) {
    const control = action === DRAW ? $("draw") : document.querySelector(`main [data-action="${action}"]`);
    control.dataset.chance = percent(chance);
  }
  const [[best, chance], ...others] = chances;
  const rest = others.map(([action, value]) => ` ${words[action]}: ${percent(value)}.`).join("");
  $("notice").replaceChildren(word("best_move", { move: words[best], chance: percent(chance) }), make("span", { className: "unseen" }, rest));
}

export function clearHint() {
  for (const hinted of $("table").querySelectorAll("[data-chance]")) delete hinted.dataset.chance;
}

export function makeSuitPicker() {
  const buttons = SUITS.map((name, suit) => {
    const button = make("button", { className: "suit", ariaKeyShortcuts: suit + 1 }, svgElement(suitIcon(suit)), name);
    button.dataset.action = NAME_SUIT + suit;
    return button;
  });
  $("suits").replaceChildren(...buttons);
}

/** Put the keyboard on the likeliest next step, unless the person is busy elsewhere on the page. */
export function focusNextStep(state) {
  const isTimed = ["ultima", "call_out"].includes(state.waiting);
  if (isTimed) $("table").scrollIntoView({ block: "nearest" });
  if (document.activeElement.closest(`#talk, dialog[open]${isTimed ? "" : ', aside, #hand [aria-disabled="false"]'}`)) return;
  const selectors = {
    card: '#hand [aria-disabled="false"]',
    suit: "#suits button",
    ultima: "#ultima",
    call_out: "#call-out",
    share: "#share-out",
    next_game: "#next-game",
    over: "#again",
  };
  if (state.waiting in selectors) (document.querySelector(selectors[state.waiting]) ?? $("draw")).focus({ preventScroll: true });
}
