// The review of a finished game: the person's chance at each choice, and the moves that cost most.

import { SUITS, suitIcon } from "./cards.js";
import { $, cardPicture, svgElement, make, percent, word } from "./page.js";

const WIDTH = 400, HEIGHT = 120, LEFT = 42, MARGIN = 10;
let latest; // the review last asked for

/** Open the dialog at once, and fill it when the server has been through the game. */
export async function showReview(game, state, pending) {
  latest = pending;
  $("review-title").textContent = word("review_title", { number: game });
  $("review-summary").textContent = word("reviewing");
  for (const id of ["chart", "mistakes", "review-error"]) $(id).replaceChildren();
  $("review").showModal();
  try {
    const review = await pending;
    if (pending === latest) fill(review, state);
  } catch (error) {
    if (pending !== latest) return;
    $("review-summary").textContent = "";
    $("review-error").textContent = error.message;
  }
}

function fill(review, state) {
  const { choices, costliest, slips } = review;
  const verdict = costliest.length ? "costliest" : !choices.length ? "no_choices" : slips.length ? "no_other_mistakes" : "no_mistakes";
  $("review-summary").textContent = [...slips, word(verdict)].join(" ");
  if (choices.length) $("chart").replaceChildren(make("figcaption", { className: "small" }, word("chart")), chart(review));
  $("mistakes").replaceChildren(...costliest.map((place) => mistake(choices[place], place, state)));
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** The chance after each move, and then the result. A line joins a costly move to the chance of the best one. */
function chart({ choices, costliest, won }) {
  const chances = [...choices.map(({ chance }) => chance), Number(won)];
  const x = (place) => LEFT + MARGIN + (place * (WIDTH - LEFT - 2 * MARGIN)) / choices.length;
  const y = (chance) => MARGIN + (1 - chance) * (HEIGHT - 2 * MARGIN);
  const grid = [0, 0.5, 1].flatMap((level) => [
    shape("path", { class: "grid", d: `M${LEFT} ${y(level)}H${WIDTH}` }),
    shape("text", { class: "level", x: LEFT - 4, y: y(level) }, percent(level)),
  ]);
  const line = shape("polyline", { points: chances.map((chance, place) => `${x(place)},${y(chance)}`).join(" ") });
  const dots = choices.map(({ move, chance, words }, place) =>
    shape("circle", { cx: x(place), cy: y(chance), r: 3 }, shape("title", {}, `${place + 1}. ${words[move]}: ${percent(chance)}`)),
  );
  const drops = costliest.map((place) => {
    const { chance, best_chance } = choices[place];
    const drop = shape(
      "g",
      { class: "drop" },
      shape("path", { d: `M${x(place) - 4} ${y(best_chance)}h8h-4V${y(chance)}` }),
      shape("circle", { cx: x(place), cy: y(chance), r: 8 }),
      shape("text", { x: x(place), y: y(chance) }, place + 1),
    );
    drop.onclick = () => ($(`choice-${place}`).open = true);
    return drop;
  });
  const description = `${word("chart")} ${chances.map(percent).join(", ")}`;
  return shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description }, ...grid, line, ...dots, ...drops);
}

/** A costly move, which expands to show the position as the person saw it. */
function mistake(choice, place, state) {
  const { move, best, top, suit, debt, hand, holds, words } = choice, chances = new Map(choice.chances);
  const valued = (element, action) => {
    if (chances.has(action)) element.dataset.chance = percent(chances.get(action));
    const verdict = action === best ? "better" : action === move ? "played" : "";
    return make("figure", { className: verdict }, element, make("figcaption", {}, verdict && word(verdict)));
  };
  const others = [...chances.keys()].filter((action) => !hand.includes(action));
  const heading = word("mistake", {
    move: words[move],
    chance: percent(choice.chance),
    best: words[best],
    best_chance: percent(choice.best_chance),
  });
  const facts = [
    make("span", { className: "in-play" }, `${word("suit")}:`, svgElement(suitIcon(suit)), SUITS[suit]),
    make("span", {}, `${word("debt")}: ${debt}. ${word("direction")}: ${word(choice.direction > 0 ? "right" : "left")}.`),
    make("span", {}, `${word("cards")}: ${state.seats.map(({ name }, seat) => `${name} ${holds[seat]}`).filter((_, seat) => seat !== state.seat).join(", ")}.`),
  ];
  const element = make(
    "details",
    { id: `choice-${place}`, name: "mistake" },
    make("summary", {}, make("b", {}, place + 1), " ", heading),
    make("div", { className: "position" }, cardPicture(top), make("p", { className: "small" }, ...facts)),
    make(
      "div",
      { className: "held", role: "group", ariaLabel: word("hand") },
      ...hand.map((card) => valued(cardPicture(card), card)),
      ...others.map((action) => valued(make("span", { className: "word" }, words[action]), action)),
    ),
  );
  element.ontoggle = () => element.open && element.scrollIntoView({ block: "nearest" });
  return element;
}
