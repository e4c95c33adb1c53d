// The secrets that come in the page's address: a seat's link, an invitation, and the key to start a match.
// They are taken out of the address, so that nobody gives their seat away by sharing it.

import { remembered } from "./page.js";

const inAddress = new URLSearchParams(`${location.search.slice(1)}&${location.hash.slice(1)}`);
const seatOf = (invitation) => `seat for ${invitation}`;
const given = inAddress.get("seat") ?? remembered(seatOf(inAddress.get("join")));
const checked = (link) => link?.match(/^[\w.-]+/)?.[0];

export const key = inAddress.get("key") ?? remembered("key") ?? "";
/** An invitation that this browser has not accepted yet. Opening an accepted one leads back to its seat. */
export const invitation = given ? undefined : checked(inAddress.get("join"));

/** The seat that this browser took last. A new tab opens on it. */
export const latestSeat = () => checked(remembered("match"));
/** A tab keeps its own seat through a reload, so that two people can share a computer. */
export const firstSeat = checked(given ?? remembered("match", undefined, "sessionStorage")) ?? latestSeat();

export function keepSeat(link, invitedBy) {
  for (const storage of ["localStorage", "sessionStorage"]) remembered("match", link, storage);
  if (invitedBy) remembered(seatOf(invitedBy), link);
  history.replaceState(null, "", "/");
}

export const seatAddress = (link) => `${location.origin}/#seat=${link}`;
export const invitationAddress = (link) => `${location.origin}/#join=${link}`;

remembered("key", key);
history.replaceState(null, "", invitation ? `/#join=${invitation}` : "/");
addEventListener("hashchange", () => location.reload());
