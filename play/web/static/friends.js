// Playing with friends: choosing a seat, inviting others, and waiting for them.

import { invitationAddress } from "./links.js";
import { $, make, redraw, word, words } from "./page.js";

let door;

/** `table` has the `people` who are there, how many seats are `empty`, and the views of the seats `held` by this browser. */
export function showJoin(table) {
  door = table;
  refreshJoin();
  if (!$("join").open) $("join").showModal();
}

export function refreshJoin() {
  if (!door) return;
  const { people, empty, held } = door;
  $("join-title").textContent = word(held.length ? "which_seat" : "join_title");
  $("join-who").textContent = word("join_who", { names: people.join(", ") });
  redraw($("held"), ...held.map(({ id, seat, seats }) => make("button", { type: "button", value: id }, word("go_on_as", seats[seat]))));
  $("join-full").textContent = empty || held.length ? "" : words.errors.no_seat;
  $("sit").hidden = $("join-name").parentElement.hidden = !empty;
}

/** A button that sends a command about a seat. */
export function seatButton(command, seat, text, more = {}) {
  const button = make("button", more, text);
  Object.assign(button.dataset, { command, seat });
  return button;
}

export const offerButton = (state, seat, more) =>
  state.offer.includes(seat) ? seatButton("offer", seat, word("offer"), { ariaLabel: word("offer_of", state.seats[seat]), ...more }) : "";

/** The invitation, while a seat is open, and the waiting room. `local` says that only this computer reaches the server. */
export function renderWaiting(state, local) {
  const waiting = state.waiting === "friends", hosting = state.give_to_bot.length > 0;
  $("waiting").hidden = !waiting;
  $("invitation").hidden = !state.invitation;
  const home = $(waiting ? "waiting" : "side");
  if ($("invitation").parentElement !== home) home.prepend($("invitation"));
  const code = `/api/invitations/${state.invitation}/qr.svg`;
  if (state.invitation && $("qr-code").getAttribute("src") !== code) {
    $("qr-code").src = code;
    $("invitation-link").value = invitationAddress(state.invitation);
  }
  $("local-only").hidden = !local;
  $("waiting").classList.toggle("hosting", hosting);
  $("waiting-prompt").textContent = state.prompt;
  const rows = state.seats.map(({ name, agent }, seat) => {
    const empty = state.empty.includes(seat), own = seat === state.seat;
    const note = agent ?? (own ? word("you") : state.away.includes(seat) ? word("away") : "");
    const who = make("span", {}, empty ? make("em", {}, word("empty_seat")) : name, " ", make("small", {}, note));
    const give = state.give_to_bot.includes(seat) ? seatButton("give_to_bot", seat, word("give_to_bot")) : "";
    return make("li", {}, who, own && state.may_come_back ? seatButton("come_back", seat, word("come_back")) : give, offerButton(state, seat));
  });
  redraw($("waiting-seats"), ...(waiting ? rows : []));
}

// The clipboard's own interface is only for pages that come encrypted, and a table on a network is not one.
$("copy").onclick = () => {
  $("invitation-link").select();
  const copied = document.execCommand("copy");
  $("copy").focus();
  if (copied) $("copy").textContent = word("copied");
};
$("copy").onblur = () => ($("copy").textContent = word("copy"));
