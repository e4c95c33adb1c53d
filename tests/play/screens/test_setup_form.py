"""The form that starts a match."""

import pytest
from browser import (
    FIREFOX,
    LONG_NAMES,
    PLAY_ON,
    deal,
    firefox_at,
    opened,
    play_on,
    position,
    press,
    waiting,
)
from routes import app_of, listening
from table import play

from chupate.envs import Rules, load_record

ALL_FOUR = {"cards_dealt": 3, "draw": "until", "may_draw": True, "stacking": False}


def test_the_form_opens_at_its_top_and_explains_itself(page, server):
    page.set_viewport_size({"width": 360, "height": 640})
    opened(page, server.address)
    for selector in ("#setup-title", "#start"):
        box = page.wait_for_selector(selector).bounding_box()
        assert 0 < box["y"] < 640 - box["height"]
    assert page.locator("#agents dt").all_inner_texts() == ["random", "heuristic", "cfr", *LONG_NAMES]

    for deck in ("40", "48"):
        page.select_option("[name=deck]", deck)
        page.select_option("[name=players]", "8")
        assert (page.input_value("[name=deck]"), "need the deck of 48" in page.inner_text("#deck-note")) == ("48", True)
        page.select_option("[name=players]", "4")
        assert page.input_value("[name=deck]") == deck

    page.select_option("#setup [name=language]", "es")
    for seed in ("abc", "-1", str(2**128)):
        page.fill("[name=seed]", seed)
        press(page, "#start")
        assert "La semilla es un número entero" in page.inner_text("#setup-error")
    page.fill("[name=seed]", "1")
    assert not page.is_visible("#setup-error")

    page.check("[name=rey_can_finish]")
    page.select_option("#opponents select >> nth=0", "random")
    deal(page, players=3, seed=2**128 - 1)
    page.reload()
    waiting(page)
    press(page, "#open-setup")
    chosen = [page.input_value(field) for field in ("[name=players]", "[name=deck]", "#opponents select >> nth=0")]
    assert (chosen, page.is_checked("[name=rey_can_finish]")) == (["3", "48", "random"], True)
    assert "se acaba la partida" in page.inner_text("#losses")


@pytest.mark.usefixtures("setup_form")
def test_a_small_deck_has_two_seats_two_suits_and_no_speech(page, server):
    page.select_option("[name=players]", "2")
    page.select_option("#opponents select >> nth=0", "cfr")
    press(page, "#start")
    assert "only with 8 or 10 cards" in page.inner_text("#setup-error")
    page.select_option("#opponents select >> nth=0", "random")
    page.select_option("[name=deck]", "8")
    assert (page.is_checked("[name=speech]"), page.is_disabled("[name=speech]")) == (False, True)
    deal(page, players=2, seed=1)
    assert page.locator("#hand .card").count() == 2
    press(page, "#open-setup")
    page.select_option("[name=deck]", "40")
    assert page.is_checked("[name=speech]")
    server.seat(page, play(position("10o 7c", "2c 12c", top="7o", deck=8), "10o"))
    assert page.locator("#suits button:visible").all_inner_texts() == ["oros", "copas"]


def test_only_a_browser_with_the_key_deals_and_it_shows_its_persons_results(new_browser):
    with listening(app_of("0.0.0.0", key="abc")) as address:
        page = new_browser(viewport={"width": 375, "height": 553})(address)
        assert "with its key" in page.inner_text("#setup-error")
        assert opened(page, f"{address}?key=abc").url == address
        page.fill("[name=person]", "Ana")
        page.select_option("[name=players]", "2")
        page.select_option("[name=deck]", "8")
        deal(page, players=2, seed=1)
        play_on([page])
        press(page, "#open-results")
        page.wait_for_selector("#totals >> text=points (95%")
        assert page.inner_text("#results-title") == "Results of Ana"
        assert page.inner_text("#totals dd >> nth=0") == "2"
        heights = page.locator("#totals dt").evaluate_all("labels => labels.map(label => label.offsetHeight)")
        assert len(set(heights)) == 1  # the rating's long figure squeezes no label on to two lines


@pytest.mark.usefixtures("setup_form")
def test_a_match_under_all_four_house_rules_is_played_and_replays(page, server, chupate):
    page.fill("[name=person]", "Casa")
    page.select_option("[name=cards_dealt]", "3")
    page.select_option("[name=draw]", "until")
    page.check("[name=may_draw]"), page.uncheck("[name=stacking]"), page.uncheck("[name=hints]")
    deal(page, players=2, seed=1)
    page.reload()
    play_on([page])
    with page.expect_download() as download:
        press(page, "#records >> text=Save game 2")
    assert load_record(download.value.path()).game.rules == Rules(speech=True, **ALL_FOUR)
    assert "wins the game" in chupate("replay", download.value.path()).out

    press(page, "#again")
    assert not page.is_checked("[name=hints]")
    page.fill("[name=person]", "CASA")
    press(page, "#setup-results")
    assert page.inner_text("#totals dd >> nth=0") == "2"


@pytest.mark.slow
@pytest.mark.skipif(not FIREFOX, reason="no firefox on the path")
def test_a_whole_match_in_firefox(server):
    with firefox_at(server.address) as until:
        until("document.querySelector('#setup[open]')")
        until("(document.getElementById('start').click(), true)")
        until("document.querySelector('#hand .card')")
        until(f"(pace.value = 'instant', pace.onchange(), ({PLAY_ON})(Infinity), true)")
        until("window.done")
        assert "★" in until("document.getElementById('scores').innerText")["value"]
