// Cards and actions, and their drawings as markup. The art is envs/render/deck.svg, which Python draws too.

export const NAME_SUIT = 48, DRAW = 52, ULTIMA = 53, SILENT = 55, CALL_OUT = 56; // actions that are no card
export const SUITS = ["oros", "copas", "espadas", "bastos"];
export const suitOf = (card) => Math.floor(card / 12);
export const rankOf = (card) => (card % 12) + 1;

const deck = new DOMParser().parseFromString(await (await fetch("deck.svg")).text(), "image/svg+xml").documentElement;
document.head.append(deck); // out of sight, but in the page, since each drawing refers to its parts

function drawing(name) {
  const symbol = deck.getElementById(name), svg = deck.cloneNode();
  svg.setAttribute("viewBox", symbol.getAttribute("viewBox"));
  svg.setAttribute("aria-hidden", "true");
  svg.append(...symbol.cloneNode(true).children);
  return svg.outerHTML;
}

export const cardFace = (card) => drawing(`card-${card}`);
export const cardBack = () => drawing("card-back");
export const suitIcon = (suit) => drawing(`suit-${suit}`);
export const glassIcon = () => drawing("glass");
export const directionIcon = (direction) => drawing(direction > 0 ? "arrow-right" : "arrow-left");
