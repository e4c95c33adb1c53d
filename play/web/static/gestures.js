// One gesture makes one move. The first half of a double click or a double press changes what lies under the second, and
// a held key repeats, so these are stopped before they reach any control.

const DOUBLE_MS = 500, DOUBLE_PX = 40;
const MAY_REPEAT = /^(Arrow|Tab|Page)/, MOVES = /^(Enter|[ \dd])$/i;
let pressed; // the last click on a control: its time and place
let lastKey = {};
let late = { until: 0 }; // where the timed buttons were, and what to do about a press that misses them

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** Phones do not count clicks in `detail`, so compare time and place too. A key's click has a `detail` of 0. */
function isSecondHalf({ detail, timeStamp, clientX, clientY }) {
  if (!pressed || !detail) return false;
  return detail > 1 || (timeStamp - pressed.time < DOUBLE_MS && Math.hypot(clientX - pressed.x, clientY - pressed.y) < DOUBLE_PX);
}

/** A click where a timed button has just been, or Enter, which that button had until now. A shortcut is neither. */
function isLate({ detail, timeStamp, clientX: x, clientY: y, isTrusted, target }) {
  if (timeStamp >= late.until || !isTrusted || !target.closest("main")) return false;
  return detail ? late.boxes.some((box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom) : late.byKey;
}

function onClick(event) {
  if (isSecondHalf(event)) return swallow(event);
  if (isLate(event)) return swallow(event), late.explain();
  if (event.detail) pressed = event.target.closest("button, #stock") && { time: event.timeStamp, x: event.clientX, y: event.clientY };
}

function onKey(event) {
  const { key, timeStamp: time } = event, typing = event.target.closest("input") && key !== "Enter";
  const isSecond = MOVES.test(key) && key === lastKey.key && time - lastKey.time < DOUBLE_MS;
  if (!typing && (isSecond || (event.repeat && !MAY_REPEAT.test(key)))) return swallow(event);
  if (key.startsWith("Arrow")) late.byKey = false; // the person has chosen another control
  lastKey = { key, time };
}

/** These timed buttons are going. A press that comes just too late for them must not land on what takes their place. */
export function catchLatePresses(buttons, explain) {
  late = { until: performance.now() + DOUBLE_MS, boxes: buttons.map((button) => button.getBoundingClientRect()), byKey: true, explain };
}

addEventListener("click", onClick, true);
addEventListener("keydown", onKey, true);
