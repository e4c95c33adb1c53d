// The secrets that come in the page's address: a seat's link, an invitation, and the key to start a match.
// They are taken out of the address, so that nobody gives their seat away by sharing it.

import { remembered } from "./page.js";

const inAddress = new URLSearchParams(`${location.search.slice(1)}&${location.hash.slice(1)}`);
const checked = (link) => link?.match(/^[\w.-]+/)?.[0];

export const key = inAddress.get("key") ?? remembered("key") ?? "";
export const invitation = checked(inAddress.get("join"));
/** A tab keeps its own seat through a reload, so that two people can share a computer. */
export const tabSeat = checked(inAddress.get("seat") ?? remembered("match", undefined, "sessionStorage"));
/** The seat that this browser took last. A new tab opens on its match. */
export const latestSeat = () => checked(remembered("match"));
export const matchOf = (link) => link?.split(".")[0];

/** Every seat that this browser has taken in the match of a link or an invitation. */
export function seatsHeld(link) {
  try {
    const links = Object.keys(localStorage).filter((name) => /^(seat |match$)/.test(name)).map((name) => checked(localStorage[name]));
    return [...new Set(links)].filter((held) => matchOf(held) === matchOf(link));
  } catch {
    return []; // storage is forbidden
  }
}

export const holdSeat = (link) => remembered(`seat ${link}`, link);

/** The seat in a newer match to which a seat's own person has gone. Nobody else's will do: it shows their cards. */
export const seatAfter = (link) => checked(remembered(`after ${link}`));

export function keepSeat(link) {
  const before = remembered("match", undefined, "sessionStorage");
  if (before && matchOf(before) !== matchOf(link)) remembered(`after ${before}`, link);
  if (seatAfter(link)) remembered(`after ${link}`, ""); // they have come back, and these must not lead round in a circle
  for (const storage of ["localStorage", "sessionStorage"]) remembered("match", link, storage);
  holdSeat(link);
  history.replaceState(null, "", "/");
}

export const newSecret = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
export const seatAddress = (link) => `${location.origin}/#seat=${link}`;
export const invitationAddress = (link) => `${location.origin}/#join=${link}`;

remembered("key", key);
history.replaceState(null, "", invitation ? `/#join=${invitation}` : "/");
addEventListener("hashchange", () => location.reload());
