// Small tools for the page: elements, words and remembered choices.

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

export function speak(language, itsWords) {
  words = itsWords;
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-word]")) element.textContent = word(element.dataset.word);
  for (const element of document.querySelectorAll("[data-label]")) element.ariaLabel = word(element.dataset.label);
  $("pace").title = word("pace");
  $("talk-text").placeholder = word("talk");
}

/** Read a choice that outlasts a reload, or store one. Some browsers forbid storage, which costs only that. */
export function remembered(key, value) {
  try {
    if (value !== undefined) sessionStorage.setItem(key, value);
    return sessionStorage.getItem(key);
  } catch {
    return null;
  }
}
