"""Everything fits, from a phone on its side to a large window."""

import pytest
from browser import (
    LONG_NAMES,
    position,
    press,
    say,
    waiting,
)
from table import card, play

from chupate.play.web import room

SIZES = [(568, 320), (375, 553), (390, 720), (1280, 800), (640, 360), (915, 412), (360, 640), (960, 950), (1366, 650)]
SIZES += [(1280, 590), (320, 640)]
# What is off the screen, or is cut short, or lies over something else.
MISPLACED = """async () => {
  scrollTo(0, 0);
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  const all = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
  const name = (node) => node.id || node.ariaLabel || node.className;
  const faults = all("#top, #suit, #prompt, #actions button, #hand .card, .seat, nav > *").filter((node) => {
    const { left, right, top, bottom, width } = node.getBoundingClientRect();
    const inside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
    return !inside || width < 30 || !node.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
  }).map(name);
  const parts = all(".seat, .pile > *, #facts > *, #latest, #result, #messages > *, #actions button, #share, #hand");
  const boxes = parts.map((node) => {
    const { left, right, top, bottom } = node.getBoundingClientRect();
    const badge = parseFloat(getComputedStyle(node, "::before").top) || 0; // a hint's
    return { left, right, bottom, top: top + badge };
  });
  boxes.forEach((one, first) => boxes.slice(0, first).forEach((other, second) => {
    const across = Math.min(one.right, other.right) - Math.max(one.left, other.left);
    const down = Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top);
    if (across > 1 && down > 1) faults.push(`${name(parts[first])} on ${name(parts[second])}`);
  }));
  for (const node of all("#latest, #result, #felt, #mine")) {
    if (node.scrollHeight > node.clientHeight + 1) faults.push(`${node.id} overflows`);
  }
  if (document.getElementById("lines").clientHeight < 100) faults.push("the log");
  const isBeside = side.getBoundingClientRect().top < innerHeight / 2;
  if (isBeside && talk.getBoundingClientRect().bottom > innerHeight) faults.push("the log is pushed out");
  faults.push(...all("nav > *").filter((node) => {
    const copy = node.parentElement.appendChild(node.cloneNode(true));
    if (copy.options) copy.replaceChildren(node.selectedOptions[0].cloneNode(true));
    copy.style.position = "fixed";
    const needed = copy.offsetWidth;
    return copy.remove(), needed > node.offsetWidth + 1;
  }).map((node) => `${name(node)} is cut`));
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page");
  return faults;
}"""


def misplaced(page, sizes=SIZES[:4], also=list):
    problems = {}
    for width, height in sizes:
        page.set_viewport_size({"width": width, "height": height})
        problems[width, height] = page.evaluate(MISPLACED) + also()
    return {size: faults for size, faults in problems.items() if faults}


def crowded(players, held, moment):
    """Seat 0 holds so many cards, and is asked for a card, for a suit, or about an offence."""
    rest = [number for number in range(48) if number not in (card("6o"), card("10o"), card("2o"))]
    others = [[rest.pop(), rest.pop()] for _ in range(players - 1)]
    mine, theirs = [card("10o"), *rest[: held - (moment != "suit")]], [card("2o"), *others[0]]
    game = position(mine, theirs, *others[1:], deck=48, speech=True, seat=int(moment == "call_out"), direction=-1)
    return play(game, {"card": "", "suit": "10o", "call_out": "2o saydos"}[moment])


@pytest.mark.usefixtures("setup_form")
def test_the_table_and_the_whole_hand_are_in_view_at_every_size(page, server):
    page.select_option("#setup [name=language]", "es")  # the longer words
    problems = {}
    for table in [(4, 6, "call_out"), (6, 15, "card"), (8, 20, "suit")]:
        server.seat(page, crowded(*table))
        assert (page.locator("#hand .card").count(), waiting(page)) == table[1:]
        problems[table] = misplaced(page, SIZES)
    assert not any(problems.values()), str(problems)


@pytest.mark.usefixtures("setup_form")
def test_the_longest_texts_fit_at_every_size(page, server, monkeypatch):
    def caption_is_cut():
        return [] if page.inner_text("#latest").endswith("Pierdes el turno por haber dicho «dos».") else ["cut"]

    monkeypatch.setitem(room.BOT_SECONDS, "instant", 1000)
    page.select_option("#setup [name=language]", "es")
    server.seat(page, position("10o 3c 4c", "1b", "3b", "4b", speech=True), "instant")
    problems = {}
    page.keyboard.press("1"), page.keyboard.press("h")
    page.wait_for_selector("#suits [data-chance]")
    problems["hint"] = misplaced(page)

    server.seat(page, position("10o 3c 4c", "1b", "3b", "4b", speech=True), "instant")
    say(page, "tengo un dos")
    assert page.inner_text("#latest").startswith("¡Se te ha escapado")
    problems["slip"] = misplaced(page, also=caption_is_cut)

    # Eight people with the longest names. One is away. Then the winner shares, and takes the match on glasses.
    names = [f"Wenceslao María ÑÑÑ{seat}" for seat in range(1, 8)]
    hands = ["11o", *(f"{rank}c {rank}e" for rank in range(1, 8))]
    server.seat(page, position(*hands, speech=True, seat=1), friends=names)
    page.wait_for_selector("#absent button")
    problems["away"] = misplaced(page)
    match = server.seat(page, position(*hands), "instant", friends=names)
    match.games[:0] = [play(position(*hands[-seat:], *hands[:-seat], seat=seat), "11o") for seat in range(1, 8)]
    match.games[0].share_glasses([0] * 8)
    page.keyboard.press("1")
    page.wait_for_selector("#table[data-waiting=share]")
    problems["share"] = misplaced(page)
    press(page, "#spare")
    page.wait_for_selector("#result :is(.by_glasses, .by_nothing)")
    problems["result"] = misplaced(page, [*SIZES[:4], (1366, 650)])
    assert page.inner_text("#seat-2 strong") == "…ÑÑÑ2"
    assert not any(problems.values()), str(problems)


def test_an_agents_name_is_cut_only_where_there_is_no_room(page, server):
    server.seat(page, position("3c 4c", "1b"))
    assert (page.inner_text("#seat-1 small"), page.inner_text("#scores small >> nth=1")) == (LONG_NAMES[0],) * 2
    page.set_viewport_size({"width": 360, "height": 640})
    server.seat(page, position("3c 4c", "1b", "3b", "4b"))
    assert page.inner_text("#seat-1 small") == "…4-seed1"
