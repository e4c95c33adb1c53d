import os

import pytest
from browser import CHROMIUM, a_move, chromium, deal, say, served, waiting

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CHUPATE_REQUIRE_BROWSER"), reason="no chromium on the path: browser not tested"
)
PLAYABLE = "#hand [aria-disabled=false]"
BUTTONS = {"suit": "#suits button", "call_out": "#call-out", "share": "#share-out", "next_game": "#next-game"}
MOMENTS = [
    "You name ",
    "You stack the 2 de",
    "You have one card left, and did not say",
    "You draw 2 cards and drink a glass",
    "You say “¡Última!”",
    "You point it out",
    "You win the game",
]


@pytest.fixture(scope="module")
def address():
    with served("--opponents", "heuristic", "random") as found:
        yield found


@pytest.fixture
def page(address):
    """The page, which must end with no error in its console, and have asked no other server for anything."""
    assert CHROMIUM, "chromium is required, and is not on the path"
    with chromium() as browser:
        page, faults = browser.new_page(), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        yield page
        assert faults == []


def story(page):
    return page.inner_text("#lines")


def test_a_whole_match(page, chupate):
    deal(page, players=3, seed=383)
    say(page, "<img src=x onerror=alert(1)> <b>todos</b>")
    assert "<img src=x onerror=alert(1)> <b>todos</b>" in story(page)
    assert page.locator("#lines img, #lines b, #latest b").count() == 0
    assert "forbidden" not in story(page)
    say(page, "¡Chúpate DOS!")
    assert "For that slip, you draw 2 cards" in story(page)

    waiting(page)
    hand, told = page.inner_html("#hand"), story(page)
    page.reload()
    assert (waiting(page), page.inner_html("#hand"), story(page)) == ("card", hand, told)

    while (asked := waiting(page)) != "over":
        with a_move(page):
            if asked == "card":
                page.click(PLAYABLE if page.locator(PLAYABLE).count() else "#draw")
            elif asked != "ultima":
                page.click(BUTTONS[asked])
            elif "did not say" in story(page):  # the first time, the clock runs out
                page.click("#ultima")
    for moment in MOMENTS:
        assert moment in story(page)
    assert "★" in page.inner_text("#scores")

    with page.expect_download() as download:
        page.click("text=Save game 3")
    assert "wins the game" in chupate("replay", download.value.path()).out


def test_a_game_by_keyboard_alone_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_selector("#start:focus")
    page.keyboard.press("Enter")
    page.wait_for_selector("#hand .card")
    page.focus("#pace")
    page.keyboard.press("End")
    page.keyboard.press("Escape")
    while waiting(page) != "next_game":
        with a_move(page):
            page.keyboard.press("Enter")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_help_is_at_hand_in_either_language(page):
    deal(page, players=2, seed=1, pace="fast")
    page.click("#hand [aria-disabled=true]", force=True)
    assert "is not of" in page.inner_text("#notice")
    page.focus("#pace")
    page.keyboard.press("h")
    page.wait_for_selector("#notice:has-text('chance of winning')")
    page.select_option("#language", "es")
    page.wait_for_selector("#lines:has-text('Eres mano')")
    page.click("#open-rules")
    assert "No se puede acabar con un Rey" in page.inner_text("#rules")


def test_a_double_click_plays_one_card(page):
    deal(page, players=2, seed=1, pace="slow")
    with a_move(page):
        page.dblclick(PLAYABLE)
    assert page.locator("#hand .card").count() == 4
