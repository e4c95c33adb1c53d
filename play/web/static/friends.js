// Playing with friends: answering an invitation, and waiting for the others.

import { invitationAddress } from "./links.js";
import { $, make, remembered, word, words } from "./page.js";

let invitedTo;

/** `table` has the `people` who are there, and the number of seats that are `empty`. */
export function showJoin(table) {
  invitedTo = table;
  $("join-name").value = remembered("name") ?? "";
  refreshJoin();
  $("join").showModal();
}

export function refreshJoin() {
  if (invitedTo) $("join-who").textContent = word("join_who", { names: invitedTo.people.join(", ") });
  if (invitedTo?.empty === 0) $("join-error").textContent = words.errors.no_seat;
}

/** A button with which the host gives a seat to its bot. */
export function giveToBot(seat, text) {
  const button = make("button", {}, text);
  button.dataset.giveToBot = seat;
  return button;
}

export const isHost = (state) => state.people[0] === state.seat;

/** The seats, and the invitation to those that are empty. `local` says that only this computer reaches the server. */
export function renderWaiting(state, local) {
  $("waiting").hidden = state.waiting !== "friends";
  if ($("waiting").hidden) return;
  $("waiting-prompt").textContent = state.prompt;
  $("invitation").hidden = !state.invitation;
  const code = `/api/invitations/${state.invitation}/qr.svg`;
  if (state.invitation && $("qr-code").getAttribute("src") !== code) {
    $("qr-code").src = code;
    $("invitation-link").value = invitationAddress(state.invitation);
  }
  $("waiting").classList.toggle("hosting", isHost(state));
  $("local-only").hidden = !local || !isHost(state);
  const rows = state.seats.map(({ name, agent }, seat) => {
    const empty = state.empty.includes(seat), away = seat !== state.seat && state.away.includes(seat);
    const note = seat === state.seat ? word("you") : away ? word("away") : (agent ?? "");
    const who = make("span", {}, empty ? make("em", {}, word("empty_seat")) : name, " ", make("small", {}, note));
    return make("li", {}, who, (empty || away) && isHost(state) ? giveToBot(seat, word("give_to_bot")) : "");
  });
  $("waiting-seats").replaceChildren(...rows);
}
