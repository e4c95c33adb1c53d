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

export function word(key, values = {}) {
  return (words.page[key] ?? words.labels[key]).replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

export const cardName = (card) => `${words.grammar.ranks[rankOf(card) - 1]} de ${SUITS[suitOf(card)]}`;
export const cardPicture = (card) => Object.assign(drawn(cardFace(card), "card"), { role: "img", ariaLabel: cardName(card) });

export function actionName(action) {
  const spoken = { [DRAW]: word("draw"), [ULTIMA]: "¡Última!", [SILENT]: word("silent"), [CALL_OUT]: word("call_out") };
  return spoken[action] ?? SUITS[action - NAME_SUIT] ?? cardName(action);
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
