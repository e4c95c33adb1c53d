"""The page in Chromium. One server does for all, and one tab for most, since a new profile takes seconds to open."""

import contextlib
import io
import itertools
import os
import re
import time
from pathlib import Path

import numpy as np
import pytest
from browser import CHROMIUM, LONG_NAMES, Server, a_move, chromium, deal, position, press, say, served, waiting
from PIL import Image
from routes import app_of, listening
from table import card, play

from chupate.envs import action_name, load_record
from chupate.envs.moves import Move, Slip
from chupate.envs.render.art import drawing
from chupate.play.match.language import words
from chupate.play.web import clock

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CHUPATE_REQUIRE_BROWSER"), reason="no chromium on the path: browser not tested"
)
PLAYABLE = "#hand [aria-disabled=false]"
PACES = ["slow", "instant"]
GESTURE_TIMES = itertools.count(time.time() + 3600, 10)  # stamped on clicks, so that each is long after the last
# Plays as fast as it is asked. It stops at a version of the table, or at the end of the match.
PLAY_ON = """(stopAt) => {
  const next = { card: "#hand [aria-disabled=false]", suit: "#suits button", ultima: "#ultima", call_out: "#call-out",
                 share: "#share-out", next_game: "#next-game" };
  let answered, since;
  const timer = setInterval(() => {
    const { waiting, version } = document.getElementById("table").dataset;
    window.done = waiting === "over" || Number(version) >= stopAt;
    if (window.done) return clearInterval(timer);
    if (!next[waiting] || (version === answered && Date.now() - since < 600)) return;
    [answered, since] = [version, Date.now()];
    (document.querySelector(next[waiting]) ?? document.getElementById("draw")).click();
  }, 20);
  window.done = false;
}"""


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "chromium is required, and is not on the path"
    with chromium() as found:
        yield found


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its time to speak runs out only where a test says so, however busy the machine is."""
    with pytest.MonkeyPatch.context() as patch, Server(tmp_path_factory.mktemp("data")) as running:
        patch.setattr(clock, "SPEECH_SECONDS", dict.fromkeys(clock.SPEECH_SECONDS, 1000))
        yield running


@pytest.fixture(scope="module")
def faults():
    return []


@pytest.fixture(autouse=True)
def no_script_fails_or_asks_another_server(faults):
    faults.clear()
    yield
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []


def watched_tab(context, address, faults):
    page, origin = context.new_page(), re.split("[?#]", address)[0]
    page.set_default_timeout(90_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
    return page


def opened(page, address):
    page.goto(address)
    page.wait_for_selector("dialog[open], #table[data-waiting]")
    return page


@pytest.fixture
def new_browser(browser, server, faults):
    """Makes a profile, as a function that opens its tabs."""
    with contextlib.ExitStack() as profiles:

        def make(**options):
            context = profiles.enter_context(browser.new_context(**options))
            return lambda address=server.address: opened(watched_tab(context, address, faults), address)

        yield make


@pytest.fixture(scope="module")
def shared_tab(browser, server, faults):
    with browser.new_context() as context:
        yield watched_tab(context, server.address, faults)


@pytest.fixture
def page(shared_tab, server):
    """The first form, in a tab that remembers nothing."""
    shared_tab.set_viewport_size({"width": 1280, "height": 720})
    yield opened(shared_tab, server.address)
    shared_tab.unroute_all()
    shared_tab.emulate_media(reduced_motion="no-preference")
    shared_tab.goto(f"{server.address}icon.svg")  # where no script stores anything again
    shared_tab.evaluate("localStorage.clear(), sessionStorage.clear()")


def story(page):
    return page.inner_text("#lines")


def own_moves(match):
    return [event.action for event in match.game.history if event.seat == 0]


def play_on(pages, stop_at=10**6):
    for page in pages:
        page.evaluate(PLAY_ON, stop_at)
    for page in pages:
        page.wait_for_function("() => window.done", polling=100, timeout=300_000)


def test_three_friends_and_a_bot_finish_a_match_though_the_server_is_killed(new_browser, chupate):
    flags = "--opponents", "heuristic", "--data", "party", "--seed", "92"  # which a table with friends does not take
    with served("--port", "0", *flags, killed=True) as address:
        ana = new_browser()(address)
        assert ana.get_attribute("[name=seed]", "placeholder") == "That of --seed"
        ana.fill("[name=person]", "Ana")
        for place in (0, 2):
            ana.select_option(f"#opponents select >> nth={place}", label="A friend")
        assert not ana.is_checked("[name=hints]")
        ana.fill("[name=seed]", "2026")
        press(ana, "#start")
        ana.wait_for_selector("#setup-error >> text=Leave the seed empty")
        ana.fill("[name=seed]", "")
        press(ana, "#start")
        ana.wait_for_function("() => document.getElementById('qr-code').naturalWidth")
        pages = [ana]
        for name, width, height, locale in (("<b>Luis</b>", 390, 720, "es"), ("Eva", 568, 320, "en")):
            phone = new_browser(viewport={"width": width, "height": height}, has_touch=True, locale=locale)
            pages.append(guest := phone(invitation := ana.input_value("#invitation-link")))
            guest.fill("#join-name", name)
            guest.tap("#sit")
            guest.wait_for_selector("#table[data-waiting]")
        _, luis, eva = pages
        for page in pages:
            page.wait_for_selector("#hand .card")
            page.select_option("#pace", "slow")
        say(luis, "<img src=x onerror=alert(1)> tengo un dos")
        press(eva, "#call-out")
        ana.wait_for_selector("#lines >> text=For that slip, <b>Luis</b> draws 2 cards")
        assert ana.locator("#lines img, #lines b, main strong b").count() == 0
        for page in pages:
            page.select_option("#pace", "instant")
        play_on(pages, stop_at=18)
        assert ana.inner_text("#game-number") == "Game 1 of 4"
    for page in pages:
        page.wait_for_selector("body.offline")
    hand = eva.locator("#hand .card").evaluate_all("cards => cards.map(card => card.dataset.action)")
    eva.close()

    with served("--port", address.rpartition(":")[2].strip("/"), *flags):
        pages[2] = eva = phone(invitation)  # she scans the code again
        assert eva.locator("#hand .card").evaluate_all("cards => cards.map(card => card.dataset.action)") == hand
        play_on(pages)
        assert all("★" in page.inner_text("#scores") for page in pages)
        with ana.expect_download() as download:
            press(ana, "#records >> text=Save game 4")
        assert "wins the game" in chupate("replay", download.value.path()).out

    # Ana's page heard every card once, through the kill, and the records hold those same cards.
    records = [load_record(path) for path in sorted(Path("party").glob("*.json"))]
    assert [record.names for record in records] == [["Ana", "<b>Luis</b>", "Gato (heuristic)", "Eva"]] * 4
    events = [event for record in records for event in record.game.history]
    played = [action_name(event.action) for event in events if isinstance(event, Move) and event.action < 48]
    heard = ana.locator("#lines :is(.plays, .plays_drawn, .stacks)").all_inner_texts()
    assert len(heard) == len(played)
    assert all(name in line for name, line in zip(played, heard, strict=True))
    assert [event.seat for event in events if isinstance(event, Slip)] == [1]
    for moment in ("says “¡Última!”", "is given"):
        assert moment in story(ana)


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
    hand, told = page.inner_html("#hand"), story(page)
    page.reload()
    assert (waiting(page), page.inner_html("#hand"), story(page)) == ("card", hand, told)
    while waiting(page) != "next_game":
        with a_move(page):
            page.keyboard.press("Enter")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_host_lets_a_bot_play_for_an_absent_friend_who_then_comes_back(page, new_browser, server):
    match = server.seat(page, position("1b 3b", "3o 4e 5e", seat=1), "instant", friends=["Luis"])
    press(page, "text=Luis is away: let a bot play")
    assert waiting(page) == "card"
    room = server.lobby.seat(page.get_attribute("#table", "data-match"))[0]
    luis = new_browser()(f"{server.address}#seat={room.id}.{room.saved.secrets[1]}")
    assert luis.url == server.address
    press(luis, "#come-back")
    page.wait_for_selector("#lines >> text=Luis is back")
    assert match.people == [0, 1]


def test_the_clock_waits_while_a_dialog_is_open(page, server):
    match = server.seat(page, position("3o 4e 5e", "1o 3b"), "slow")
    press(page, "#open-rules")
    room = server.lobby.seat(link := page.get_attribute("#table", "data-match"))[0]
    page.select_option("#pace", "instant", force=True)
    page.wait_for_timeout(300)
    page.request.post(f"{server.address}api/matches/{link}", data={"version": 0, "do": "act", "action": card("3o")})
    page.wait_for_selector("#table[data-waiting=bot]")
    page.wait_for_timeout(300)
    assert (room.version, match.waiting) == (1, "bot")
    page.keyboard.press("Escape")
    assert waiting(page) == "card"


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


def test_a_hint_that_is_asked_while_a_sota_is_in_the_air_is_for_its_suit(page, server):
    server.seat(page, position("10o 3c 4c", "1b 3b"))
    page.keyboard.press("1"), page.keyboard.press("h")
    page.wait_for_selector("#notice:has-text('Best: ')")
    assert page.locator("#suits [data-chance]").count() == 4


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
    monkeypatch.setitem(clock.SPEECH_SECONDS, "instant", 0.01)
    match = server.seat(page, play(position("2c 4e 5e", "2o 1b 3b", speech=True, seat=1), "2o saydos"))
    with a_move(page):
        page.evaluate("performance.now = () => Infinity")  # so that any press is still "just" too late
        page.select_option("#pace", "instant")
    press(page, "#draw")
    settled(page)
    assert (own_moves(match), match.game.debt) == ([card("silent")], 2)


SIZES = [(568, 320), (375, 553), (390, 720), (1280, 800), (640, 360), (915, 412), (360, 640), (960, 950), (1366, 650)]
# What is off the screen, or is cut short, or lies over something else.
MISPLACED = """async () => {
  scrollTo(0, 0);
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  const all = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const name = (each) => each.id || each.ariaLabel || each.className;
  const faults = all("#top, #suit, #prompt, #actions button, #hand .card, .seat, nav > *").filter((each) => {
    const { left, right, top, bottom, width } = each.getBoundingClientRect();
    const inside = left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
    return !inside || width < 30 || !each.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
  }).map(name);
  const parts = all(".seat, .pile > *, #facts > *, #latest, #result, #messages > *, #actions button, #share, #hand");
  const boxes = parts.map((each) => {
    const { left, right, top, bottom } = each.getBoundingClientRect();
    const badge = parseFloat(getComputedStyle(each, "::before").top) || 0; // a hint's
    return { left, right, bottom, top: top + badge };
  });
  boxes.forEach((one, first) => boxes.slice(0, first).forEach((other, second) => {
    const across = Math.min(one.right, other.right) - Math.max(one.left, other.left);
    const down = Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top);
    if (across > 1 && down > 1) faults.push(`${name(parts[first])} on ${name(parts[second])}`);
  }));
  for (const each of all("#latest, #result, #felt, #mine")) {
    if (each.scrollHeight > each.clientHeight + 1) faults.push(`${each.id} overflows`);
  }
  if (document.getElementById("lines").clientHeight < 100) faults.push("the log");
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page");
  return faults;
}"""


def misplaced(page, sizes=SIZES[:4], also=list):
    found = {}
    for width, height in sizes:
        page.set_viewport_size({"width": width, "height": height})
        found[width, height] = page.evaluate(MISPLACED) + also()
    return {size: faults for size, faults in found.items() if faults}


def crowded(players, held, moment):
    """Seat 0 holds so many cards, and is asked for a card, for a suit, or about an offence."""
    rest = [each for each in range(48) if each not in (card("6o"), card("10o"), card("2o"))]
    others = [[rest.pop(), rest.pop()] for _ in range(players - 1)]
    mine, theirs = [card("10o"), *rest[: held - (moment != "suit")]], [card("2o"), *others[0]]
    game = position(mine, theirs, *others[1:], deck=48, speech=True, seat=int(moment == "call_out"), direction=-1)
    return play(game, {"card": "", "suit": "10o", "call_out": "2o saydos"}[moment])


def test_the_table_and_the_whole_hand_are_in_view_at_every_size(page, server):
    page.select_option("#setup [name=language]", "es")  # the longer words
    found = {}
    for table in [(4, 6, "call_out"), (6, 15, "card"), (8, 20, "suit")]:
        server.seat(page, crowded(*table))
        assert (page.locator("#hand .card").count(), waiting(page)) == table[1:]
        found[table] = misplaced(page, SIZES)
    assert not any(found.values()), str(found)


def test_the_longest_texts_fit_at_every_size(page, server, monkeypatch):
    def caption_is_cut():
        return [] if page.inner_text("#latest").endswith("Pierdes el turno por haber dicho «dos».") else ["cut"]

    monkeypatch.setitem(clock.BOT_SECONDS, "instant", 1000)
    page.select_option("#setup [name=language]", "es")
    server.seat(page, position("10o 3c 4c", "1b", "3b", "4b", speech=True), "instant")
    found = {}
    page.keyboard.press("1"), page.keyboard.press("h")
    page.wait_for_selector("#suits [data-chance]")
    found["hint"] = misplaced(page)

    server.seat(page, position("10o 3c 4c", "1b", "3b", "4b", speech=True), "instant")
    say(page, "tengo un dos")
    assert page.inner_text("#latest").startswith("¡Se te ha escapado")
    found["slip"] = misplaced(page, also=caption_is_cut)

    # Eight people with the longest names. One is away. Then the winner shares, and takes the match on glasses.
    names = [f"Wenceslao María ÑÑÑ{seat}" for seat in range(1, 8)]
    hands = ["11o", *(f"{rank}c {rank}e" for rank in range(1, 8))]
    server.seat(page, position(*hands, speech=True, seat=1), friends=names)
    page.wait_for_selector("#absent button")
    found["away"] = misplaced(page)
    match = server.seat(page, position(*hands), "instant", friends=names)
    match.games[:0] = [play(position(*hands[-seat:], *hands[:-seat], seat=seat), "11o") for seat in range(1, 8)]
    match.games[0].share_glasses([0] * 8)
    page.keyboard.press("1")
    page.wait_for_selector("#table[data-waiting=share]")
    found["share"] = misplaced(page)
    press(page, "#spare")
    page.wait_for_selector("#result :is(.by_glasses, .by_nothing)")
    found["result"] = misplaced(page)
    assert not any(found.values()), str(found)


def test_an_agents_name_is_cut_only_where_there_is_no_room(page, server):
    server.seat(page, position("3c 4c", "1b"))
    assert (page.inner_text("#seat-1 small"), page.inner_text("#scores small >> nth=1")) == (LONG_NAMES[0],) * 2
    page.set_viewport_size({"width": 360, "height": 640})
    server.seat(page, position("3c 4c", "1b", "3b", "4b"))
    assert page.inner_text("#seat-1 small") == "…4-seed1"


def test_the_form_opens_at_its_top_and_explains_itself(page):
    page.set_viewport_size({"width": 360, "height": 640})
    page.reload()
    for selector in ("#setup-title", "#start"):
        box = page.wait_for_selector(selector).bounding_box()
        assert 0 < box["y"] < 640 - box["height"]
    assert page.locator("#agents dt").all_inner_texts() == ["random", "heuristic", "cfr", *LONG_NAMES]

    for deck in ("40", "48"):
        page.select_option("[name=deck]", deck)
        page.select_option("[name=players]", "8")
        assert (page.input_value("[name=deck]"), "40 are too few" in page.inner_text("#deck-note")) == ("48", True)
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
    chosen = [page.input_value(each) for each in ("[name=players]", "[name=deck]", "#opponents select >> nth=0")]
    assert (chosen, page.is_checked("[name=rey_can_finish]")) == (["3", "48", "random"], True)
    assert "se acaba la partida" in page.inner_text("#losses")


def test_tabs_share_the_match_and_a_new_one_opens_on_it(new_browser, server):
    new_tab = new_browser()
    match = server.seat(page := new_tab(), position("12o 3o 4o 5b", "1b 3b"))
    other = new_tab()
    with a_move(page), a_move(other):
        press(other, PLAYABLE + " >> nth=-1")
    hand = page.inner_html("#hand")
    page.close()
    page = new_tab()
    assert (page.inner_html("#hand"), own_moves(match)) == (hand, [card("12o")])

    press(other, "#open-setup")
    deal(other, players=5, seed=1)
    page.wait_for_selector("#seat-4")


def test_a_move_for_a_position_that_has_passed_is_not_made(page, server):
    match = server.seat(page, position("12o 3o 4o 5b", "1b 3b"))

    def another_tab_is_quicker(route):
        page.request.post(route.request.url, data={"version": 0, "do": "act", "action": card("12o")})
        route.continue_()

    page.route("**/api/matches/*", another_tab_is_quicker, times=1)
    press(page, PLAYABLE)
    page.wait_for_selector("#notice:has-text('had moved on')")
    assert own_moves(match) == [card("12o")]


@pytest.mark.parametrize("arrives", [False, True])
def test_a_move_is_made_once_though_the_network_loses_it_or_its_answer(page, server, arrives):
    match = server.seat(page, position("12o 3o 4o 5b", "1b 3b"), "instant")
    page.route("**/api/matches/*", lambda route: (arrives and route.fetch(), route.abort()), times=1)
    press(page, PLAYABLE + " >> nth=-1")
    page.wait_for_selector("#notice:has-text('was cut')" if arrives else "#table[data-version='1']")
    assert own_moves(match) == [card("12o")]


def test_a_paused_server_is_noticed_and_the_move_counts_once_it_is_back(page, server):
    match = server.seat(page, position("12o 3o 4o 5b", "1b 3b"))
    with server.paused():
        press(page, PLAYABLE + " >> nth=-1")
        page.wait_for_selector("#messages >> text=The server does not answer")
        assert not page.is_visible("#prompt")
    page.wait_for_selector("#table[data-version='1'] #prompt")
    assert own_moves(match) == [card("12o")]


def test_a_bad_gateway_is_explained_and_loses_no_talk_and_no_review(page, server):
    server.seat(page, position("5o 12o", "1o"), "instant")
    press(page, PLAYABLE + " >> nth=0")
    waiting(page), page.wait_for_selector("#result p")
    page.route("**/api/**", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    page.fill("#talk-text", "hola")
    page.press("#talk-text", "Enter")
    press(page, "#open-review")
    page.wait_for_selector("#review >> text=The server does not answer")
    page.unroute("**/api/**")
    page.wait_for_selector("#mistakes summary")
    page.wait_for_selector("#lines >> text=You: hola")


def test_a_seat_outlasts_a_server_that_does_not_have_its_match(page, server):
    server.seat(page, position("3c 4c", "1b"))
    link, lost = page.get_attribute("#table", "data-match"), words("en")["troubles"]["lost"]
    page.route("**/api/matches/*", lambda route: route.fulfill(status=404, json={"error": lost}), times=1)
    page.reload()  # as if with another --data
    page.wait_for_selector(f"#setup-error >> text={lost}")
    page.reload()
    page.wait_for_selector(f"#table[data-match='{link}']")

    page.evaluate("sessionStorage.match = '1.gone'")  # a tab that slept while another dealt
    page.reload()
    page.wait_for_selector(f"#table[data-match='{link}']")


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


def test_a_page_that_loads_while_the_server_is_away_says_so_and_recovers(page):
    page.route("**/api/offer*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    page.reload()
    page.wait_for_selector("text=The server does not answer. El servidor no responde.")
    page.unroute("**/api/offer*")
    page.wait_for_selector("#setup[open]")
    assert not page.is_visible("#no-server")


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
