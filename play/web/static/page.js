// Small tools for the page: elements, words and remembered choices.

import { SUITS, cardFace, rankOf, suitOf } from "./cards.js";

export const $ = (id) => document.getElementById(id);

/** An element. Strings among its children become text, never markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Replace an element's children, if they differ. The keyboard stays on a control that is still there. */
export function redraw(parent, ...children) {
  const fresh = make("div", {}, ...children), focused = parent.contains(document.activeElement) && document.activeElement;
  if (fresh.innerHTML === parent.innerHTML) return;
  parent.replaceChildren(...fresh.childNodes);
  if (focused) [...parent.querySelectorAll("a, button")].find((control) => control.isEqualNode(focused))?.focus({ preventScroll: true });
}

/** A drawing from cards.js: the only markup that scripts put on the page. */
export const svgElement = (svg, className = "icon") => make("span", { className, innerHTML: svg });

export let words = {};

export const word = (key, values = {}) => (words.page[key] ?? words.labels[key]).replace(/\{(\w+)\}/g, (_, name) => values[name]);

export const cardName = (card) => `${words.grammar.ranks[rankOf(card) - 1]} de ${SUITS[suitOf(card)]}`;
export const cardPicture = (card) => Object.assign(svgElement(cardFace(card), "card"), { role: "img", ariaLabel: cardName(card) });

/** Only a certainty reads 100%. */
export const percent = (share) => `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;

export function applyLanguage(language, translations) {
  words = translations;
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-word]")) element.textContent = word(element.dataset.word);
  for (const element of document.querySelectorAll("[data-label]")) element.ariaLabel = word(element.dataset.label);
  $("pace").title = word("pace");
  $("talk-text").placeholder = word("talk");
}

/** Read a choice that outlasts the tab, or store one. Some browsers forbid storage, which costs only that. */
export function remembered(key, value, storage = "localStorage") {
  try {
    if (value !== undefined) window[storage].setItem(key, value);
    return window[storage].getItem(key);
  } catch {
    return null;
  }
}
