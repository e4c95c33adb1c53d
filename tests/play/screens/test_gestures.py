"""One gesture makes one move."""

import itertools
import time

import pytest
from browser import (
    PLAYABLE,
    a_move,
    own_moves,
    position,
    press,
    say,
)
from table import card, play

from chupate.play.web import room

PACES = ["slow", "instant"]
GESTURE_TIMES = itertools.count(time.time() + 3600, 10)  # stamped on clicks, so that each is long after the last


def click(page, spot, count, at):
    """A click as the system reports it: its place in a run of clicks, and its time in seconds."""
    session = page.context.new_cdp_session(page)
    for kind in ("mousePressed", "mouseReleased"):
        session.send(
            "Input.dispatchMouseEvent", {"type": kind, **spot, "button": "left", "clickCount": count, "timestamp": at}
        )
    session.detach()


def spot_on(page, selector, across=0.5):
    box = page.locator(selector).first.bounding_box()
    return {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}


def double_click(page, spot, second, answered):
    """The second half comes once the first has had its effect, which is the worst moment."""
    now = next(GESTURE_TIMES)
    click(page, spot, 1, now)
    page.wait_for_selector(answered)
    click(page, spot, second, now + 0.3)


def settled(page):
    """Talk waits for every move that was sent before it."""
    say(page, "hm")


@pytest.mark.parametrize("second", [2, 1], ids=["mouse", "phone"])
def test_a_double_click_plays_one_card_at_any_pace(page, server, second):
    for pace in [*PACES, "reduced motion"]:
        page.emulate_media(reduced_motion="no-preference" if pace in PACES else "reduce")
        match = server.seat(page, position("1c 3c 12c 4e 5b", "1b 3b", top="6c"), pace if pace in PACES else "normal")
        spot = spot_on(page, f"#hand [data-action='{card('12c')}']", across=0.25)
        double_click(page, spot, second, "#table[data-version='1']")
        assert page.evaluate("s => document.elementFromPoint(s.x, s.y).closest('button').ariaDisabled", spot) == "false"
        settled(page)
        assert own_moves(match) == [card("12c")], pace
    with a_move(page):  # a click of its own on the same spot does play
        click(page, spot, 1, next(GESTURE_TIMES))
    assert own_moves(match) == [card("12c"), card("3c")]


def test_a_held_key_makes_one_move_at_any_pace(page, server):
    for pace, key in [*((pace, "3") for pace in PACES), ("instant", "Enter")]:
        match = server.seat(page, position("1c 3c 10c 4e", "1b 3b"), pace)
        page.focus(PLAYABLE)
        assert page.get_attribute(PLAYABLE, "aria-keyshortcuts") == "3"
        page.keyboard.down(key)
        page.wait_for_selector("#table[data-waiting=suit]")
        page.keyboard.down(key), page.keyboard.down(key), page.keyboard.up(key)
        settled(page)
        assert own_moves(match) == [card("10c")], pace


@pytest.mark.usefixtures("setup_form")
def test_a_double_tap_on_a_button_reaches_nothing_that_comes_under_it(page, server):
    page.evaluate("addEventListener('click', ({ target }) => (window.heard ??= []).push(target.id))")
    double_click(page, spot_on(page, "#start"), 1, "#hand .card")
    assert page.evaluate("heard") == ["start"]

    match = server.seat(page, play(position("2c 4e 5e", "2o 1b 3b", speech=True, seat=1), "2o saydos"))
    spot = spot_on(page, "#call-out")
    double_click(page, spot, 1, "#table[data-waiting=card]")
    assert page.evaluate("s => document.elementFromPoint(s.x, s.y).id", spot) == "draw"
    settled(page)
    assert (own_moves(match), match.game.debt) == ([card("callout")], 2)


def test_a_press_just_too_late_for_a_timed_button_does_nothing(page, server, monkeypatch):
    monkeypatch.setitem(room.SPEECH_SECONDS, "instant", 0.01)
    match = server.seat(page, play(position("2c 4e 5e", "2o 1b 3b", speech=True, seat=1), "2o saydos"))
    with a_move(page):
        page.evaluate("performance.now = () => Infinity")  # so that any press is still "just" too late
        page.select_option("#pace", "instant")
    press(page, "#draw")
    assert "too late" in page.inner_text("#notice")
    settled(page)
    assert (own_moves(match), match.game.debt) == ([card("silent")], 2)
