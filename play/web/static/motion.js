// Cards that fly, words that pop up and time that runs out, so that a move can be followed.

import { cardBack, cardFace } from "./cards.js";
import { $, svgElement, make, word } from "./page.js";

const PLAYS = ["plays", "plays_drawn", "stacks"];
const DRAWS = /^draws_|^(takes_debt|pays_for_silence|pays_for_dos)$/;
const BUBBLE_MS = 1800;
let wholeTime = 0; // seconds that the present clock began with

const placeOf = (seat) => ($(`seat-${seat}`) ?? $("hand")).getBoundingClientRect();

function centred(element, box) {
  element.style.left = `${box.left + box.width / 2}px`;
  element.style.top = `${box.top + box.height / 2}px`;
  document.body.append(element);
  return element;
}

async function fly(svg, from, to, duration, delay = 0) {
  const card = centred(svgElement(svg, "card flying"), to);
  const x = from.left + from.width / 2 - (to.left + to.width / 2);
  const y = from.top + from.height / 2 - (to.top + to.height / 2);
  const frames = [{ transform: `translate(${x}px, ${y}px) rotate(-12deg) scale(0.7)` }, { transform: "none" }];
  await card.animate(frames, { duration, delay, easing: "ease-out", fill: "backwards" }).finished;
  card.remove();
}

/** Show the new lines of a position over the old one. It resolves when every card has landed. */
export function animate(lines, state, duration) {
  const flights = [], still = !duration || document.hidden || matchMedia("(prefers-reduced-motion: reduce)").matches;
  for (const { key, seat, count, text } of lines) {
    const other = seat !== state.seat;
    const said = { says_ultima: "¡Última!", says_dos: "¡Dos!", calls_out: other && word("caught"), talks: other && text }[key];
    if (said) {
      const bubble = centred(make("span", { className: `bubble ${key}`, ariaHidden: "true" }, said), placeOf(seat));
      const half = bubble.offsetWidth / 2;
      bubble.style.left = `clamp(${half}px, ${bubble.style.left}, 100vw - ${half}px)`;
      setTimeout(() => bubble.remove(), key === "talks" ? 2 * BUBBLE_MS : BUBBLE_MS); // on a phone, the log is out of sight
    } else if (PLAYS.includes(key) && !still) {
      const own = $("hand").querySelector(`[data-action="${state.top}"]`);
      const from = own?.getBoundingClientRect() ?? placeOf(seat);
      own?.classList.add("gone");
      flights.push(fly(cardFace(state.top), from, $("top").getBoundingClientRect(), duration));
    } else if (DRAWS.test(key) && !still) {
      for (let card = 0; card < count; card++) {
        flights.push(fly(cardBack(), $("stock").getBoundingClientRect(), placeOf(seat), duration, (card * duration) / Math.max(count / 2, 4)));
      }
    }
  }
  return Promise.all(flights);
}

/** Count down the `seconds` that are left for speaking. Without any, hide the countdown. */
export function runClock(seconds, isNew) {
  $("clock").getAnimations().forEach((animation) => animation.cancel());
  wholeTime = Math.max(isNew ? 0 : wholeTime, seconds);
  if (seconds) $("clock").animate({ transform: [`scaleX(${seconds / wholeTime})`, "scaleX(0)"] }, 1000 * seconds);
}
