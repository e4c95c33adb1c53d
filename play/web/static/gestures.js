// One gesture makes one move. The first half of a double click changes what lies under the second, and a held key
// repeats, so both are stopped before they reach any control.

const DOUBLE_MS = 500, DOUBLE_PX = 40;
const MAY_REPEAT = /^(Arrow|Tab|Page)/;
let pressed; // the last click on a control: its time and place
let quietUntil = 0;

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** Phones do not count clicks in `detail`, so compare time and place too. A key's click has a `detail` of 0. */
function isSecondHalf({ detail, timeStamp, clientX, clientY }) {
  if (!pressed || !detail) return false;
  return detail > 1 || (timeStamp - pressed.time < DOUBLE_MS && Math.hypot(clientX - pressed.x, clientY - pressed.y) < DOUBLE_PX);
}

function onClick(event) {
  if (isSecondHalf(event) || (event.timeStamp < quietUntil && event.target.closest("main"))) return swallow(event);
  if (event.detail) pressed = event.target.closest("button, #stock") && { time: event.timeStamp, x: event.clientX, y: event.clientY };
}

function onKey(event) {
  const typing = event.target.closest("input") && event.key !== "Enter";
  if (event.repeat && !typing && !MAY_REPEAT.test(event.key)) swallow(event);
}

/** A timed button has gone. A press that comes just too late for it must not land on what takes its place. */
export function ignoreLatePresses() {
  quietUntil = performance.now() + DOUBLE_MS;
}

addEventListener("click", onClick, true);
addEventListener("keydown", onKey, true);
