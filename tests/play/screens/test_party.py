"""Several people and several tabs at one table."""

from pathlib import Path

from browser import (
    PLAYABLE,
    a_move,
    deal,
    own_moves,
    play_on,
    position,
    press,
    say,
    served,
    waiting,
)
from table import card

from chupate.envs import action_name, load_record
from chupate.envs.moves import Move, Slip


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
        press(eva, "text=Go on as Eva")
        eva.wait_for_selector("#hand .card")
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
        assert moment in ana.inner_text("#lines")


def test_the_host_lets_a_bot_play_for_an_absent_friend_who_then_comes_back(page, new_browser, server):
    match = server.seat(page, position("1b 3b", "3o 4e 5e", seat=1), "instant", friends=["Luis"])
    press(page, "text=Luis is away: let a bot play")
    assert waiting(page) == "card"
    luis = new_browser()(server.address_of(page.get_attribute("#table", "data-match"), 1))
    assert luis.url == server.address
    press(luis, "#come-back")
    page.wait_for_selector("#lines >> text=Luis is back")
    assert match.people == [0, 1]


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
