// Small tools for the page: elements, words and remembered choices.

import { CALL_OUT, DRAW, NAME_SUIT, SILENT, SUITS, ULTIMA, cardFace, rankOf, suitOf } from "./cards.js";

export const $ = (id) => document.getElementById(id);

/** An element. Strings among its children become text, never markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** A drawing from cards.js: the only markup that scripts put on the page. */
export const drawn = (svg, className = "icon") => make("span", { className, innerHTML: svg });

export let words = {};

const filled = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
export const word = (key, values = {}) => filled(words.page[key] ?? words.labels[key], values);

export const cardName = (card) => `${words.grammar.ranks[rankOf(card) - 1]} de ${SUITS[suitOf(card)]}`;
export const cardPicture = (card) => Object.assign(drawn(cardFace(card), "card"), { role: "img", ariaLabel: cardName(card) });

/** A move as it stands in a sentence. Under a `debt`, to draw is to take it. */
export function actionName(action, debt) {
  const spoken = { [DRAW]: debt ? "take" : "draw", [ULTIMA]: "ultima", [SILENT]: "silent", [CALL_OUT]: "call_out" };
  const cards = `${words.grammar.ranks_in_a_sentence[rankOf(action) - 1]} de ${SUITS[suitOf(action)]}`;
  return filled(words.moves[spoken[action] ?? (action < NAME_SUIT ? "card" : "suit")], { cards, suit: SUITS[action - NAME_SUIT] });
}

/** Only a certainty reads 100%. */
export const percent = (share) => `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;

export function speak(language, itsWords) {
  words = itsWords;
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-word]")) element.textContent = word(element.dataset.word);
  for (const element of document.querySelectorAll("[data-label]")) element.ariaLabel = word(element.dataset.label);
  $("pace").title = word("pace");
  $("talk-text").placeholder = word("talk");
}

/** Read a choice that outlasts the tab, or store one. Some browsers forbid storage, which costs only that. */
export function remembered(key, value) {
  try {
    if (value !== undefined) localStorage.setItem(key, value);
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

/** The numbers of a match's games that can be saved and reviewed. */
export function finishedGames(state) {
  return Array.from({ length: state.game - !["next_game", "over"].includes(state.waiting) }, (_, index) => index + 1);
}

const recordOf = (state, game) => `/api/matches/${state.id}/games/${game}`;
export const isSaved = (state, game) => remembered("saved")?.includes(recordOf(state, game));

export function saveLink(state, game) {
  const href = recordOf(state, game), onclick = () => void remembered("saved", `${remembered("saved") ?? ""} ${href}`);
  return make("a", { href, download: "", onclick }, word("save", { number: game }));
}
