"""The page in Chromium. One browser and one server do for all; each test has a profile of its own."""

import io
import itertools
import os
import time

import numpy as np
import pytest
from browser import CHROMIUM, Server, a_move, chromium, deal, position, press, say, served, waiting
from PIL import Image
from table import card, play

from chupate.envs import action_name
from chupate.envs.render.art import drawing

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CHUPATE_REQUIRE_BROWSER"), reason="no chromium on the path: browser not tested"
)
PLAYABLE = "#hand [aria-disabled=false]"
PACES = ["slow", "normal", "fast", "instant"]
GESTURE_TIMES = itertools.count(time.time() + 3600, 10)  # stamped on clicks, so that each is long after the last
BUTTONS = {"suit": "#suits button", "call_out": "#call-out", "share": "#share-out", "next_game": "#next-game"}
# The time to speak then runs out only on runOut(), however busy the machine is, and no press counts as a late one.
HOLD_THE_SPEECH_CLOCK = """() => {
  const usual = setTimeout;
  window.setTimeout = (work, ms) => (ms < 3000 ? usual(work, ms) : void (window.runOut = work));
  performance.now = () => 0;
}"""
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
def browser():
    assert CHROMIUM, "chromium is required, and is not on the path"
    with chromium() as found:
        yield found


@pytest.fixture(scope="module")
def server():
    running = Server()
    yield running
    running.stop()


@pytest.fixture
def new_tab(browser, server):
    """Opens the page. It must end with no error in its scripts, and have asked no other server for anything."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(90_000)

    def open_it(address=server.address):
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        page.wait_for_selector("#setup[open], #table[data-waiting]")
        return page

    yield open_it
    context.close()
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []


@pytest.fixture
def page(new_tab):
    return new_tab()


def story(page):
    return page.inner_text("#lines")


def own_moves(match):
    return [event.action for event in match.game.history if event.seat == 0]


def test_a_whole_match(page, chupate):
    page.select_option("#opponents select >> nth=1", "random")
    deal(page, players=3, seed=383)
    say(page, "<img src=x onerror=alert(1)> <b>todos</b>")
    assert "<img src=x onerror=alert(1)> <b>todos</b>" in story(page)
    assert page.locator("#lines img, #lines b, #latest b").count() == 0
    assert "forbidden" not in story(page)
    say(page, "¡Chúpate DOS!")
    assert "For that slip, you draw 2 cards" in story(page)

    waiting(page)
    assert page.locator("#hand mark").all_inner_texts() == ["new", "new"]
    hand, told = page.inner_html("#hand"), story(page)
    page.reload()
    assert (waiting(page), page.inner_html("#hand"), story(page)) == ("card", hand, told)

    page.evaluate(HOLD_THE_SPEECH_CLOCK)
    while (asked := waiting(page)) != "over":
        with a_move(page):
            if asked == "card":
                press(page, PLAYABLE if page.locator(PLAYABLE).count() else "#draw")
            elif asked != "ultima":
                press(page, BUTTONS[asked])
            elif "did not say" in story(page):
                press(page, "#ultima")
            else:
                page.evaluate("runOut()")
    for moment in MOMENTS:
        assert moment in story(page)
    assert "★" in page.inner_text("#scores")
    assert " the match" in page.inner_text("#result")

    press(page, "#again")
    assert "not saved" in page.inner_text("#losses")
    with page.expect_download() as download:
        press(page, "#losses >> text=Save game 3")
    assert "wins the game" in chupate("replay", download.value.path()).out
    page.keyboard.press("Escape")
    press(page, "#again")
    assert page.locator("#losses a").all_inner_texts() == ["Save game 1", "Save game 2"]


def test_the_command_serves_a_game_that_keys_alone_can_play_on_a_phone(new_tab):
    with served("--opponents", "heuristic", "--players", "2", "--seed", "1", "--no-speech") as address:
        page = new_tab(address)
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
        page.close()


def test_the_cards_are_drawn_from_the_same_art_as_in_python(page, server):
    server.seat(page, position("12c 1b", "3e", top="11e"))
    shown = Image.open(io.BytesIO(page.locator("#top").screenshot())).convert("RGB").resize((10, 15), Image.BOX)

    def distance(card):
        return np.abs(np.int_(drawing(f"card-{card}", 100).resize((10, 15), Image.BOX))[..., :3] - shown).sum()

    assert action_name(min(range(48), key=distance)) == "Caballo de espadas"


def test_help_is_at_hand_in_either_language(page):
    deal(page, players=2, seed=1, pace="fast")
    page.click("#hand [aria-disabled=true]", force=True)
    assert "is not of" in page.inner_text("#notice")
    page.select_option("#language", "es")
    page.wait_for_selector("#lines:has-text('Eres mano')")
    press(page, "#open-rules")
    assert "No se puede acabar con un rey" in page.inner_text("#rules")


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
    assert [each.get_attribute("aria-label") for each in shown] == ["6 de oros", "5 de oros", "Rey de oros"]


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
    server.seat(page, play(position("10o 7c", "2c 12c", top="7o", deck=8), "10o"))
    assert page.locator("#suits button:visible").all_inner_texts() == ["oros", "copas"]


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


def test_a_double_tap_on_a_button_reaches_nothing_that_comes_under_it(page, server):
    page.evaluate(HOLD_THE_SPEECH_CLOCK)
    page.evaluate("addEventListener('click', ({ target }) => (window.heard ??= []).push(target.id))")
    double_click(page, spot_on(page, "#start"), 1, "#hand .card")
    assert page.evaluate("heard") == ["start"]

    match = server.seat(page, play(position("2c 4e 5e", "2o 1b 3b", speech=True, seat=1), "2o saydos"))
    spot = spot_on(page, "#call-out")
    double_click(page, spot, 1, "#table[data-waiting=card]")
    assert page.evaluate("s => document.elementFromPoint(s.x, s.y).id", spot) == "draw"
    settled(page)
    assert (own_moves(match), match.game.debt) == ([card("callout")], 2)


def test_a_press_just_too_late_for_a_timed_button_does_nothing(page, server):
    page.evaluate(HOLD_THE_SPEECH_CLOCK)
    match = server.seat(page, play(position("2c 4e 5e", "2o 1b 3b", speech=True, seat=1), "2o saydos"))
    with a_move(page):
        page.evaluate("performance.now = () => Infinity; runOut()")  # so that any press is still "just" too late
    press(page, "#draw")
    settled(page)
    assert (own_moves(match), match.game.debt) == ([card("silent")], 2)


SIZES = [(640, 360), (915, 412), (360, 640), (960, 950), (1024, 700), (1366, 650)]
OUT_OF_SIGHT = """async () => {
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  const wanted = "#top, #suit, #prompt, #actions button, #hand .card, .seat, nav > *";
  const hidden = [...document.querySelectorAll(wanted)].filter((each) => each.checkVisibility()).filter((each) => {
    const { left, right, top, bottom, width } = each.getBoundingClientRect();
    const inside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
    return !inside || width < 30 || !each.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
  });
  const faults = hidden.map((each) => each.id || each.ariaLabel);
  if (document.getElementById("lines").clientHeight < 100) faults.push("the log");
  if (scrollY || document.documentElement.scrollWidth > innerWidth) faults.push("the page");
  return faults;
}"""


def crowded(players, held, moment):
    """Seat 0 holds so many cards, and is asked for a card, for a suit, or about an offence."""
    rest = [each for each in range(48) if each not in (card("6o"), card("10o"), card("2o"))]
    others = [[rest.pop(), rest.pop()] for _ in range(players - 1)]
    mine, theirs = [card("10o"), *rest[: held - (moment != "suit")]], [card("2o"), *others[0]]
    game = position(mine, theirs, *others[1:], deck=48, speech=True, seat=int(moment == "call_out"), direction=-1)
    return play(game, {"card": "", "suit": "10o", "call_out": "2o saydos"}[moment])


def test_the_table_and_the_whole_hand_are_in_view_at_every_size(page, server):
    page.evaluate(HOLD_THE_SPEECH_CLOCK)
    page.select_option("#setup [name=language]", "es")  # the longer words
    tables = [(2, 5, "card"), (3, 20, "card"), (4, 6, "call_out"), (5, 9, "suit"), (6, 14, "card"), (7, 15, "call_out")]
    for players, held, moment in [*tables, (8, 20, "call_out"), (8, 20, "suit")]:
        server.seat(page, crowded(players, held, moment))
        assert (waiting(page), page.locator("#hand .card").count()) == (moment, held)
        for width, height in SIZES:
            page.set_viewport_size({"width": width, "height": height})
            assert page.evaluate(OUT_OF_SIGHT) == [], (players, held, moment, width, height)


def test_the_form_opens_at_its_top_and_explains_itself(page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.reload()
    for selector in ("#setup-title", "#start"):
        box = page.wait_for_selector(selector).bounding_box()
        assert 0 < box["y"] < 640 - box["height"]
    assert page.locator("#agents dt").all_inner_texts() == ["random", "heuristic", "cfr", "…4-seed1", "…4-seed2"]

    for deck in ("40", "48"):
        page.select_option("[name=deck]", deck)
        page.select_option("[name=players]", "8")
        assert (page.input_value("[name=deck]"), "40 are too few" in page.inner_text("#deck-note")) == ("48", True)
        page.select_option("[name=players]", "4")
        assert page.input_value("[name=deck]") == deck

    page.select_option("#setup [name=language]", "es")
    for seed in ("abc", "-1", str(2**63)):
        page.fill("[name=seed]", seed)
        press(page, "#start")
        assert "La semilla es un número entero" in page.inner_text("#setup-error")

    page.check("[name=rey_can_finish]")
    page.select_option("#opponents select >> nth=0", "random")
    deal(page, players=3, seed=2**63 - 1)
    page.reload()
    waiting(page)
    press(page, "#open-setup")
    chosen = [page.input_value(each) for each in ("[name=players]", "[name=deck]", "#opponents select >> nth=0")]
    assert (chosen, page.is_checked("[name=rey_can_finish]")) == (["3", "48", "random"], True)
    assert "se acaba la partida" in page.inner_text("#losses")


def test_tabs_share_the_match_and_it_outlasts_them(page, new_tab, server):
    match = server.seat(page, position("12o 3o 4o 5b", "1b 3b"))
    other = new_tab()
    with a_move(page), a_move(other):
        press(other, PLAYABLE + " >> nth=-1")
    hand = page.inner_html("#hand")
    page.close(), other.close()
    page = new_tab()
    assert (page.inner_html("#hand"), own_moves(match)) == (hand, [card("12o")])

    other = new_tab()
    press(other, "#open-setup")
    deal(other, players=5, seed=1)
    page.wait_for_selector("#seat-4")


def test_a_tab_that_is_behind_gets_no_hint_and_makes_no_move(page, server):
    match = server.seat(page, position("12o 3o 4o 5b", "1b 3b"))
    opened = server.lobby.find(page.get_attribute("#table", "data-match"))
    for control in ("#hint", PLAYABLE):
        # The heartbeat must not bring the tab up to date first, so the match moves on as the request leaves.
        def move_on(route):
            opened.version += route.request.method == "POST" or "hint" in route.request.url
            route.continue_()

        page.route("**/api/matches/**", move_on)
        with a_move(page):
            press(page, control)
        page.wait_for_selector("#notice:has-text('had moved on')")
        page.unroute("**/api/matches/**")
        assert (page.locator("[data-chance]").count(), own_moves(match)) == (0, [])


def test_a_paused_server_is_noticed_and_the_move_counts_once_it_is_back(page, server):
    match = server.seat(page, position("12o 3o 4o 5b", "1b 3b"))
    with server.paused():
        press(page, PLAYABLE + " >> nth=-1")
        page.wait_for_selector("main >> text=The server does not answer")
        assert not page.is_visible("#prompt")
    page.wait_for_selector("#table[data-version='1'] #prompt")
    assert own_moves(match) == [card("12o")]


def test_a_bad_gateway_is_explained_and_loses_no_talk(page, server):
    server.seat(page, position("12o 3o 4o 5b", "1b 3b"))
    page.route("**/api/**", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    page.fill("#talk-text", "hola")
    page.press("#talk-text", "Enter")
    page.wait_for_selector("main >> text=The server does not answer")
    assert page.input_value("#talk-text") == "hola"
    page.unroute("**/api/**")
    page.wait_for_selector("#prompt")
    page.press("#talk-text", "Enter")
    page.wait_for_selector("#lines >> text=You: hola")


def test_a_restarted_server_is_explained(page, server):
    deal(page, players=2, seed=1)
    server.stop(), server.start()
    page.wait_for_selector("#setup-error:has-text('restarted')")
    page.wait_for_selector("body:not(.offline)")
    deal(page, players=2, seed=1)
    assert waiting(page) == "card"


def test_a_page_that_loads_while_the_server_is_away_says_so_and_recovers(page):
    page.route("**/api/offer*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    page.reload()
    page.wait_for_selector("text=The server does not answer. El servidor no responde.")
    page.unroute("**/api/offer*")
    page.wait_for_selector("#setup[open]")
    assert not page.is_visible("#no-server")


def test_an_open_form_warns_of_a_game_that_another_tab_has_just_finished(page, new_tab, server):
    server.seat(page, position("5o 3b", "1o"), "instant")
    other = new_tab()
    press(other, "#open-setup")
    press(page, PLAYABLE)
    other.wait_for_selector("#losses a:has-text('Save game 1')")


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
