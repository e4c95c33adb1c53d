"""The table, as one person plays at it."""

import io

import numpy as np
import pytest
from browser import (
    a_move,
    deal,
    position,
    press,
    say,
    waiting,
)
from PIL import Image
from table import card

from chupate.envs import action_name
from chupate.envs.render.art import drawing


@pytest.mark.usefixtures("setup_form")
def test_one_press_deals_a_game_that_keys_alone_can_play_on_a_phone(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    page.keyboard.press("Escape"), page.keyboard.press("Escape")
    page.wait_for_selector("#start:focus")
    page.keyboard.press("Enter")
    page.wait_for_selector("#seat-3")
    server.seat(page, position("10o 12c 3c", "1b 3b 4b", stock="1e 3e 4e 5e 5b 6b 6e 7e", speech=True))
    page.focus("#pace")
    page.keyboard.press("End")
    page.keyboard.press("Escape")
    say(page, "¡Chúpate DOS!")
    page.keyboard.press("Escape")
    waiting(page)
    assert page.locator("#hand mark").all_inner_texts() == ["new", "new"]
    hand, told = page.inner_html("#hand"), page.inner_text("#lines")
    page.reload()
    assert (waiting(page), page.inner_html("#hand"), page.inner_text("#lines")) == ("card", hand, told)
    while waiting(page) != "next_game":
        with a_move(page):
            page.keyboard.press("Shift"), page.keyboard.press("Enter")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_clock_waits_while_a_dialog_is_open(page, server):
    match = server.seat(page, position("3o 4e 5e", "1o 3b"), "slow")
    press(page, "#open-rules")
    table = server.lobby.find(link := page.get_attribute("#table", "data-match"))[0]
    page.select_option("#pace", "instant", force=True)
    page.wait_for_timeout(300)
    page.request.post(f"{server.address}api/matches/{link}", data={"version": 0, "do": "act", "action": card("3o")})
    page.wait_for_selector("#table[data-waiting=bot]")
    page.wait_for_timeout(300)
    assert (table.version, match.waiting) == (1, "bot")
    page.keyboard.press("Escape")
    assert waiting(page) == "card"


def test_the_cards_are_drawn_from_the_same_art_as_in_python(page, server):
    server.seat(page, position("12c 1b", "3e", top="11e"))
    shown = Image.open(io.BytesIO(page.locator("#top").screenshot())).convert("RGB").resize((10, 15), Image.BOX)

    def distance(card):
        return np.abs(np.int_(drawing(f"card-{card}", 100).resize((10, 15), Image.BOX))[..., :3] - shown).sum()

    assert action_name(min(range(48), key=distance)) == "Caballo de espadas"


@pytest.mark.usefixtures("setup_form")
def test_help_is_at_hand_in_either_language(page):
    deal(page, players=2, seed=1, pace="fast")
    page.click("#hand [aria-disabled=true]", force=True)
    assert "is not of" in page.inner_text("#notice")
    page.select_option("#language", "es")
    page.wait_for_selector("#lines:has-text('Eres mano')")
    press(page, "#open-rules")
    assert "No se puede acabar con un rey" in page.inner_text("#rules")
