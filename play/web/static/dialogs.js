// Two dialogs: setting a match up, and the rules.

import { cardFace } from "./cards.js";
import { $, cardPicture, svgElement, make, remembered, word, words } from "./page.js";

const USUAL_DECK = 40, FRIEND = "";
const fields = $("setup-form").elements;
let config;
let wanted; // the rules as chosen. readRules() overrides those that the table cannot have, and leaves these as they are.
let wantsHints; // undefined until it is chosen
let match; // the one that dealing would end
const switches = () => Object.keys(config.rules).filter((name) => typeof config.rules[name] === "boolean");
const seatPickers = () => [...$("opponents").querySelectorAll("select")];
const chosenSeats = () => seatPickers().slice(0, readRules().players - 1).map(({ value }) => value);

export const options = (values, label = String) => values.map((value) => make("option", { value }, label(value)));

export function fillSetup(fromServer) {
  config = fromServer;
  $("fan").replaceChildren(...[9, 22, 25, 47].map((card) => svgElement(cardFace(card), "card")));
  fields.players.replaceChildren(...options(config.names.map((_, seat) => seat + 1).slice(1)));
  fields.deck.replaceChildren(...options(config.decks.map(({ cards }) => cards)));
  fields.cards_dealt.replaceChildren(...options([2, 3, 4, 5, 6, 7, 8, 9, 10]));
  Object.assign(fields.person, { value: config.name ?? remembered("name") ?? "", maxLength: config.max_name });
  for (const name of switches()) {
    const text = make("span");
    text.dataset.word = name;
    $("hints").before(make("label", {}, make("input", { type: "checkbox", name }), " ", text));
  }
  const picker = () => make("select", {}, ...options([FRIEND, ...config.agents]));
  $("opponents").replaceChildren(...config.names.slice(1).map((name) => make("label", {}, make("span", {}, name), picker())));
  $("opponents").style.setProperty("--longest", `${Math.max(...config.agents.map(({ length }) => length))}ch`);
  choose(config.rules, config.opponents);
  $("setup-form").oninput = () => ($("setup-error").textContent = "");
  $("setup-form").onchange = ({ target }) => {
    if (target === fields.hints) wantsHints = target.checked;
    const before = usualBot();
    if (target.name in wanted) wanted[target.name] = target.type === "checkbox" ? target.checked : Number(target.value) || target.value;
    for (const picker of seatPickers()) if (picker.value === before && config.agents.includes(usualBot())) picker.value = usualBot();
    refreshSetup();
  };
}

function choose(rules, opponents) {
  const { refuses } = config.decks.find(({ cards }) => cards === rules.deck); // the deck turned these off, and not the person
  wanted = { ...rules, ...Object.fromEntries(refuses.map((name) => [name, wanted?.[name] ?? true])) };
  seatPickers().forEach((picker, place) => (picker.value = opponents[place % opponents.length]));
}

const mostDealt = (deck) => Math.floor((deck - 1) / wanted.players);
const usualBot = () => (Object.entries(config.standard).every(([name, value]) => readRules()[name] === value) ? "ppo" : "ppo-house");

/** The decks that seat the players. Hands that not even the largest deck holds are cut down to what it does. */
function fittingDecks() {
  const dealt = Math.min(wanted.cards_dealt, mostDealt(48));
  return config.decks.filter(({ cards, seats }) => seats >= wanted.players && (cards < USUAL_DECK || dealt <= mostDealt(cards)));
}

/** The rules that a match would have: those wanted, with a deck that seats the players, and what that deck allows. */
export function readRules() {
  const deck = fittingDecks().find(({ cards }) => cards === wanted.deck) ?? fittingDecks()[0];
  const cards_dealt = deck.cards < USUAL_DECK ? config.standard.cards_dealt : Math.min(wanted.cards_dealt, mostDealt(deck.cards));
  return { ...wanted, deck: deck.cards, cards_dealt, ...Object.fromEntries(deck.refuses.map((name) => [name, false])) };
}

/** Bring the form into line with the choices, in the page's language. */
export function refreshSetup() {
  const rules = readRules(), { refuses } = config.decks.find(({ cards }) => cards === rules.deck);
  for (const name of ["players", "deck", "cards_dealt", "draw"]) fields[name].value = rules[name];
  fields.cards_dealt.disabled = rules.deck < USUAL_DECK;
  for (const option of fields.cards_dealt.options) option.disabled = option.value > mostDealt(48);
  config.decks.forEach((deck, place) => {
    Object.assign(fields.deck.options[place], { text: word(deck.seats > 2 ? "deck_of" : "deck_for_two", deck), disabled: !fittingDecks().includes(deck) });
  });
  const onlyOne = fittingDecks().length === 1;
  const note = onlyOne ? "deck_too_small" : wanted.deck < USUAL_DECK ? "deck_small" : rules.deck > USUAL_DECK && "deck_48";
  $("deck-note").textContent = note ? word(note, rules) : "";
  for (const name of switches()) Object.assign(fields[name], { checked: rules[name], disabled: refuses.includes(name) });
  seatPickers().forEach((picker, place) => {
    picker.parentElement.hidden = place >= rules.players - 1;
    picker.options[0].text = word("friend");
  });
  const withFriends = chosenSeats().includes(FRIEND);
  fields.hints.checked = wantsHints ?? !withFriends;
  fields.seed.placeholder = withFriends ? word("seed_secret") : config.has_seed ? word("seed_from_flag") : "";
  $("start").textContent = word(withFriends ? "invite" : "start");
  const described = (name) => [make("dt", {}, name), make("dd", {}, words.agents[config.families[name]])];
  $("agents").replaceChildren(...config.agents.flatMap(described));
  warnOfLosses();
}

/** Warn that dealing ends or leaves the current match. Another tab may have changed it. */
export function warnOfLosses(state = match) {
  match = state;
  const ends = match && match.waiting !== "over" && match.people.includes(match.seat);
  $("losses").textContent = ends ? word(match.people.length > 1 ? "leaves_friends" : "leaves_match") : "";
}

/** Copy the current match's set-up into the form, even if another tab started it. */
export function adoptChoices(state) {
  choose(state.rules, state.seats.filter((_, seat) => seat !== state.seat).map(({ agent, person }) => (person ? FRIEND : agent)));
  wantsHints = state.hints === chosenSeats().includes(FRIEND) ? state.hints : undefined; // if it is not the usual choice
  fields.seed.value = ""; // the same seed would deal the same cards
}

/** Open the form at its top. `state` is the match on the table, if there is one. */
export function showSetup(state) {
  match = state;
  refreshSetup();
  $("setup-error").textContent = config.may_start ? "" : words.errors.needs_key;
  $("close-setup").hidden = !state;
  if (!$("setup").open) $("setup").showModal();
  $("setup-fields").scrollTop = 0;
}

/** The request for a match, or null once what is wrong with the form has been explained. */
export function readSetup() {
  const seed = fields.seed.value.trim(), rules = readRules();
  const name = fields.person.value.trim(), seats = chosenSeats();
  const friends = seats.flatMap((chosen, place) => (chosen === FRIEND ? [place + 1] : []));
  const standIn = (name) => (["ppo", "ppo-house"].includes(name) && config.agents.includes(usualBot()) ? usualBot() : name);
  const opponents = seats.map((chosen, place) => chosen || standIn(config.opponents[place % config.opponents.length]));
  const faults = {
    name_needed: friends.length && !name,
    bad_seed: seed && !(/^\d+$/.test(seed) && BigInt(seed) <= BigInt(config.max_seed)),
    cfr_needs_small: rules.deck >= USUAL_DECK && opponents.some((name) => config.families[name] === "cfr"),
  };
  const fault = Object.keys(faults).find((key) => faults[key]);
  $("setup-error").textContent = fault ? word(fault, { most: config.max_seed }) : "";
  ({ name_needed: fields.person, bad_seed: fields.seed })[fault]?.focus();
  if (fault) return null;
  remembered("name", name);
  return { rules, opponents, friends, hints: fields.hints.checked, name: name || undefined, seed: seed ? String(BigInt(seed)) : null };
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
