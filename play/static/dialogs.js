// The two dialogs: setting a match up, and the rules.

import { cardFace, cardName } from "./cards.js";
import { $, drawn, make, word, words } from "./page.js";

const FULL_TABLE = 8;
const fields = $("setup-form").elements;
let offered; // the rules that the server offers first
const switches = () => Object.keys(offered).filter((name) => typeof offered[name] === "boolean");

export const options = (values, label = String) => values.map((value) => make("option", { value }, label(value)));

export function fillSetup(offer) {
  $("fan").replaceChildren(...[9, 22, 25, 47].map((card) => drawn(cardFace(card), "card")));
  fields.players.replaceChildren(...options([2, 3, 4, 5, 6, 7, 8]));
  fields.players.value = offer.rules.players;
  fields.seed.value = offer.seed ?? "";
  fields.deck.checked = offer.rules.deck === 48;
  offered = offer.rules;
  for (const name of switches()) {
    const text = make("span", {}, word(name));
    text.dataset.word = name;
    $("house-rules").append(make("label", {}, make("input", { type: "checkbox", name, checked: offered[name] }), " ", text));
  }
  const seats = offer.names.slice(1).map((name, place) => {
    const choice = make("select", {}, ...options(offer.agents));
    choice.value = offer.opponents[place % offer.opponents.length];
    return make("label", {}, make("span", {}, name), choice);
  });
  $("opponents").replaceChildren(...seats);
  fields.players.onchange = () => {
    const players = Number(fields.players.value);
    seats.forEach((seat, place) => (seat.hidden = place >= players - 1));
    const full = players === FULL_TABLE; // forty cards are too few for it
    if (full !== fields.deck.disabled) fields.deck.checked = fields.deck.disabled = full;
  };
  fields.players.onchange();
}

export function readSetup() {
  const rules = { ...offered, players: Number(fields.players.value), deck: fields.deck.checked ? 48 : 40 };
  for (const name of switches()) rules[name] = fields[name].checked;
  const opponents = [...$("opponents").querySelectorAll("label:not([hidden]) select")].map((choice) => choice.value);
  return { rules, opponents, seed: fields.seed.value || null };
}

export function showRules(rules) {
  const special = Object.entries(words.effects).map(([rank, effect], place) => {
    const card = 12 * (place % 4) + Number(rank) - 1;
    const picture = Object.assign(drawn(cardFace(card), "card"), { role: "img", ariaLabel: cardName(card) });
    return make("figure", {}, picture, make("figcaption", {}, effect));
  });
  $("effects").replaceChildren(...special);
  const holds = ({ when = {} }) => Object.entries(when).every(([option, on]) => rules[option] === on);
  $("rule-list").replaceChildren(...words.rules.filter(holds).map(({ text }) => make("li", {}, text)));
  $("rules").showModal();
}
