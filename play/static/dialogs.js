// Two dialogs: setting a match up, and the rules.

import { cardFace } from "./cards.js";
import { $, cardPicture, drawn, finishedGames, isSaved, make, saveLink, word, words } from "./page.js";

const USUAL_DECK = 40;
const fields = $("setup-form").elements;
let offer;
let wanted; // the rules as chosen. A table that cannot have one of them overrides it only for as long as it must.
let match; // the one that dealing would end
const switches = () => Object.keys(offer.rules).filter((name) => typeof offer.rules[name] === "boolean");
const seatPickers = () => [...$("opponents").querySelectorAll("select")];

export const options = (values, label = String) => values.map((value) => make("option", { value }, label(value)));

export function fillSetup(offered) {
  offer = offered;
  $("fan").replaceChildren(...[9, 22, 25, 47].map((card) => drawn(cardFace(card), "card")));
  fields.players.replaceChildren(...options(offer.names.map((_, seat) => seat + 1).slice(1)));
  fields.deck.replaceChildren(...options(offer.decks.map(({ cards }) => cards)));
  fields.seed.value = offer.seed ?? "";
  for (const name of switches()) {
    const text = make("span");
    text.dataset.word = name;
    $("house-rules").append(make("label", {}, make("input", { type: "checkbox", name }), " ", text));
  }
  const picker = () => make("select", {}, ...options(offer.agents, (name) => offer.labels[name]));
  $("opponents").replaceChildren(...offer.names.slice(1).map((name) => make("label", {}, make("span", {}, name), picker())));
  choose(offer.rules, offer.opponents);
  $("setup-form").onchange = ({ target }) => {
    if (target.name in wanted) wanted[target.name] = target.type === "checkbox" ? target.checked : Number(target.value);
    refreshSetup();
  };
}

function choose(rules, opponents) {
  wanted = { ...rules };
  seatPickers().forEach((picker, place) => (picker.value = opponents[place % opponents.length]));
}

/** The rules that a match would have: those wanted, with a deck that seats the players, and the switches that it allows. */
export function readRules() {
  const fitting = offer.decks.filter(({ seats }) => seats >= wanted.players);
  const deck = fitting.find(({ cards }) => cards === wanted.deck) ?? fitting[0];
  return { ...wanted, deck: deck.cards, ...Object.fromEntries(deck.refuses.map((name) => [name, false])) };
}

/** Bring the form into line with the choices, in the page's language. */
export function refreshSetup() {
  const rules = readRules(), { refuses } = offer.decks.find(({ cards }) => cards === rules.deck);
  fields.players.value = rules.players;
  fields.deck.value = rules.deck;
  offer.decks.forEach(({ cards, seats }, place) => {
    Object.assign(fields.deck.options[place], { text: word(seats > 2 ? "deck_of" : "deck_for_two", { cards }), disabled: seats < rules.players });
  });
  const onlyOne = offer.decks.filter(({ seats }) => seats >= rules.players).length === 1;
  const note = onlyOne ? "deck_too_small" : wanted.deck < USUAL_DECK ? "deck_small" : rules.deck > USUAL_DECK && "deck_48";
  $("deck-note").textContent = note ? word(note, rules) : "";
  for (const name of switches()) Object.assign(fields[name], { checked: rules[name], disabled: refuses.includes(name) });
  seatPickers().forEach((picker, place) => (picker.parentElement.hidden = place >= rules.players - 1));
  const described = (name) => [make("dt", {}, offer.labels[name]), make("dd", {}, words.agents[offer.kinds[name]].replace("{name}", () => name))];
  $("agents").replaceChildren(...offer.agents.flatMap(described));
  warnOfLosses();
}

/** Say what dealing would lose of the match, which another tab may have moved on. */
export function warnOfLosses(state = match) {
  match = state;
  const unsaved = match ? finishedGames(match).filter((game) => !isSaved(match, game)) : [];
  const ends = match && match.waiting !== "over" ? [word("leaves_match")] : [];
  const loses = unsaved.length ? [word("loses_games"), ...unsaved.map((game) => saveLink(match, game))] : [];
  $("losses").replaceChildren(...[...ends, ...loses].flatMap((part) => [part, " "]));
  $("losses").onclick = () => setTimeout(warnOfLosses); // once the download has begun
}

/** Make the form say what the match on the table has, wherever it was started. */
export function adoptChoices(state) {
  choose(state.rules, state.seats.slice(1).map(({ agent }) => agent));
  fields.seed.value = ""; // the same seed would deal the same cards
}

/** Open the form at its top. `state` is the match on the table, if there is one. */
export function showSetup(state) {
  match = state;
  refreshSetup();
  $("setup-error").textContent = "";
  $("close-setup").hidden = !state;
  if (!$("setup").open) $("setup").showModal();
  $("setup-fields").scrollTop = 0;
}

/** The request for a match, or null once what is wrong with the form has been explained. */
export function readSetup() {
  const seed = fields.seed.value.trim(), rules = readRules();
  const opponents = seatPickers().slice(0, rules.players - 1).map(({ value }) => value);
  const faults = {
    bad_seed: seed && !(/^\d+$/.test(seed) && BigInt(seed) <= BigInt(offer.max_seed)),
    cfr_needs_small: rules.deck >= USUAL_DECK && opponents.some((name) => offer.kinds[name] === "cfr"),
  };
  const fault = Object.keys(faults).find((key) => faults[key]);
  $("setup-error").textContent = fault ? word(fault, { most: offer.max_seed }) : "";
  if (faults.bad_seed) fields.seed.focus();
  return fault ? null : { rules, opponents, seed: seed ? String(BigInt(seed)) : null };
}

export function showRules(rules) {
  const special = Object.entries(words.effects).map(([rank, effect], place) =>
    make("figure", {}, cardPicture(12 * (place % 4) + Number(rank) - 1), make("figcaption", {}, effect)),
  );
  $("effects").replaceChildren(...special);
  const holds = ({ when = {} }) => Object.entries(when).every(([option, on]) => rules[option] === on);
  const texts = [...words.rules.filter(holds).map(({ text }) => text), ...(rules.deck < USUAL_DECK ? [word("deck_small")] : [])];
  $("rule-list").replaceChildren(...texts.map((text) => make("li", {}, text)));
  $("rules").showModal();
}
