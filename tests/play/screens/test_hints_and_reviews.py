"""Hints on the table, and the dialog that reviews a game."""

from browser import (
    PLAYABLE,
    position,
    press,
)


def test_a_hint_and_the_review_teach_the_winning_move(page, server):
    # The Rey first wins for sure. The 5 de oros first lets Toro win.
    server.seat(page, position("5o 12o", "1o", stock="1c 3c"), "instant")
    page.focus("#pace")
    page.keyboard.press("h")
    page.wait_for_selector("#notice:has-text('Best: Rey de oros, which wins 100%')")
    assert page.locator("#hand [data-chance]").count() == 2
    page.keyboard.press("1")
    page.wait_for_selector("#result:has-text('Toro wins the game')")
    press(page, "#open-review")
    page.click("#chart .drop text")
    assert "Better: Rey de oros (100%)" in page.inner_text("#mistakes summary")
    shown = [page.wait_for_selector(f"#mistakes {part} .card") for part in (".position", ".played", ".better")]
    assert [picture.get_attribute("aria-label") for picture in shown] == ["6 de oros", "5 de oros", "Rey de oros"]


def test_a_hint_that_is_asked_while_a_sota_is_in_the_air_is_for_its_suit(page, server):
    server.seat(page, position("10o 3c 4c", "1b 3b"))
    page.keyboard.press("1"), page.keyboard.press("h")
    page.wait_for_selector("#notice:has-text('Best: ')")
    assert page.locator("#suits [data-chance]").count() == 4


def test_a_review_reads_as_spanish_and_opens_on_a_phone_held_sideways(page, server):
    page.set_viewport_size({"width": 640, "height": 360})
    server.seat(page, position("5o 12o", "1o", stock="1c 3c"), "instant")
    page.select_option("#language", "es")
    press(page, PLAYABLE + " >> nth=0")
    page.wait_for_selector("#result:has-text('Toro gana')")
    press(page, "#open-review")
    press(page, "#mistakes summary")
    assert "Elegiste echar el cinco de oros" in page.inner_text("#mistakes summary")
    assert "y era mejor echar el rey de oros (100%)" in page.inner_text("#mistakes summary")
    assert page.is_visible("#mistakes .better") and not page.is_visible("#chart")
