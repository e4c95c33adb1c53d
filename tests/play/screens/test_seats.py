"""Nobody loses their seat, and no seat sees another's cards."""

import io

import pytest
import zxingcpp
from browser import PLAYABLE, a_move, opened, play_on, position, press, say, waiting
from PIL import Image
from routes import app_of, listening, same_secret


@pytest.fixture(autouse=True)
def same_deals():
    with same_secret():
        yield


def host(page, friends=1, players=3, deck="40"):
    """Ana sets a table up. Returns the invitation."""
    page.fill("[name=person]", "Ana")
    page.select_option("[name=players]", str(players))
    page.select_option("[name=deck]", deck)
    for place in range(friends):
        page.select_option(f"#opponents select >> nth={place}", label="A friend")
    press(page, "#start")
    page.wait_for_selector("#invitation-link")
    return page.input_value("#invitation-link")


def join(page, name):
    page.fill("#join-name", name)
    press(page, "#sit")
    page.wait_for_selector("#table[data-waiting]")
    return page


def link(page):
    return page.wait_for_selector("#table[data-match]").get_attribute("data-match")


def hand(page):
    return page.locator("#hand .card").evaluate_all("cards => cards.map(card => Number(card.dataset.action))")


def hide(page):
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true }); document.onvisibilitychange()")


def test_when_the_host_is_away_the_next_person_lets_a_bot_play(page, new_browser, server):
    match = server.seat(page, position("3o 4e 5e", "1o 3b", "1b 4b"), "instant", friends=["Luis", "Eva"])
    luis = new_browser()(server.address_of(link(page), 1))
    page.wait_for_selector("#seat-1 small:not(:has-text('away'))", state="attached")
    assert not luis.is_visible("#absent button")
    hide(page)  # which counts as away
    press(luis, "text=Person is away: let a bot play")
    assert (waiting(luis), match.people) == ("card", [1, 2])


def test_a_bots_moves_are_not_told_as_its_persons(page, new_browser, server):
    server.seat(page, position("1o 3b", "3o 4e 5e", seat=1), "instant", friends=["Luis"])
    press(page, "text=Luis is away: let a bot play")
    waiting(page)
    luis = new_browser()(server.address_of(link(page), 1))
    assert luis.inner_text("#lines .plays") == "Luis (bot) plays the 3 de oros."


def test_a_browser_with_several_seats_asks_which_and_lets_a_new_friend_join(new_browser):
    tab = new_browser()
    invitation, own = host(ana := tab(), friends=2), link(ana)
    luis = join(tab(invitation), "Luis")
    ana.close()
    ana = tab()
    assert ana.locator("#held button").all_inner_texts() == ["Go on as Ana", "Go on as Luis"]
    press(ana, "text=Go on as Ana")
    assert link(ana) == own
    eva = join(tab(invitation), "Eva")
    luis.reload()
    for page in ana, luis, eva:
        page.wait_for_selector("#hand .card")
    assert len({*hand(ana), *hand(luis), *hand(eva)}) == 15


def test_the_invitation_leads_the_host_to_their_seat(page, new_browser):
    tab = new_browser()
    invitation = host(ana := tab())
    join(opened(page, invitation), "Luis")
    press(again := tab(invitation), "text=Go on as Ana")  # asked, since a friend may have borrowed the browser
    assert link(again) == link(ana)


def test_a_join_whose_answer_is_lost_gets_the_same_seat(page, new_browser):
    opened(page, host(ana := new_browser()(), friends=2))
    page.route("**/api/invitations/*", lambda route: (route.fetch(), route.abort()), times=1)
    join(page, "Luis")
    assert ana.inner_text("#waiting-prompt").startswith("Seats still empty: 1")


def test_a_seat_is_offered_again_and_shows_its_cards_from_the_next_deal(page, new_browser, server):
    invitation = host(ana := new_browser()(), players=2)
    old = link(join(opened(page, invitation), "Luis"))
    page.goto(f"{server.address}icon.svg")  # his battery dies
    luis = new_browser()(invitation)
    assert "Every seat" in luis.inner_text("#join")
    ana.once("dialog", lambda question: question.accept())
    press(ana, "[aria-label='Offer the seat of Luis again']")
    ana.wait_for_selector("#lines >> text=The seat of Luis is offered")
    assert ana.input_value("#invitation-link") == invitation and ana.is_visible("#qr-code")
    assert page.request.get(f"{server.address}api/matches/{old}").status == 404
    join(luis, "luis")
    ana.select_option("#pace", "instant"), luis.select_option("#pace", "instant")
    while waiting(ana) != "next_game":
        assert (hand(luis), luis.is_visible("#come-back"), luis.locator("#lines .gets").count()) == ([], False, 0)
        with a_move(ana):
            ana.keyboard.press("Escape"), ana.keyboard.press("Enter")
    press(ana, "#next-game")
    luis.wait_for_selector("#hand .card")
    assert sorted(hand(luis)) == server.lobby.find(link(ana))[0].match.game.hand(1)


def test_a_friend_who_comes_after_their_seat_went_to_a_bot_is_offered_it(page, new_browser):
    invitation = host(ana := new_browser()())
    press(ana, "text=Give to a bot")
    press(ana, "[aria-label='Offer the seat of Toro again']")
    join(opened(page, invitation), "Luis")
    assert "from the next deal" in page.inner_text("#prompt")


def test_a_friend_whose_seat_goes_to_a_bot_in_the_waiting_room_is_told(page, new_browser, server):
    invitation = host(ana := new_browser()(), friends=2)
    join(opened(page, invitation), "Luis").goto(f"{server.address}icon.svg")
    press(ana, "#waiting-seats li:has-text('Luis') >> text=Give to a bot")
    ana.wait_for_selector("#waiting-seats li:has-text('Luis'):has-text('heuristic')")
    assert opened(page, server.address).inner_text("#waiting-prompt") == "A bot plays for you."
    press(page, "#waiting >> text=Take my seat back")
    page.wait_for_selector("#waiting-prompt >> text=Seats still empty")


def test_another_match_is_offered_to_the_friends_and_its_invitation_can_be_copied(page, new_browser):
    ana = new_browser(permissions=["clipboard-read"])()
    old = link(join(opened(page, host(ana, players=2, deck="8")), "Luis"))
    play_on([ana, page])
    press(ana, "#again"), press(ana, "#start")
    page.click("text=Join the new match")
    page.wait_for_selector("#join[open]")
    press(ana, "#copy")
    assert ana.evaluate("navigator.clipboard.readText()") == page.url
    assert page.input_value("#join-name") == "Luis"
    assert link(join(page, "Luis")).split(".")[0] == link(ana).split(".")[0] != old.split(".")[0]


def test_open_to_others_a_guest_comes_by_the_qr_code_and_cannot_deal(new_browser):
    with listening(app_of("0.0.0.0", key="abc")) as address:
        ana = new_browser()(f"{address}?key=abc")
        invitation = host(ana, friends=2)
        ana.wait_for_function("() => document.getElementById('qr-code').naturalWidth")
        assert zxingcpp.read_barcode(Image.open(io.BytesIO(ana.locator("#qr-code").screenshot()))).text == invitation
        luis = join(new_browser()(invitation), "Luis")
        assert ("abc" in invitation, luis.is_visible("#open-setup"), ana.is_visible("#local-only")) == (False,) * 3
        assert luis.request.get(f"{address}api/results/totals?name=Ana").status == 403
        say(luis, "👩‍👩‍👧")
        assert ana.inner_text("#lines .talks") == "Luis: 👩‍👩‍👧"
        luis.route("**/api/matches/*", lambda route: route.fulfill(status=507, json={"error": "Disk full"}), times=1)
        luis.fill("#talk-text", "hola"), press(luis, "#talk-text")
        luis.wait_for_selector("#toast >> text=Disk full")


def test_a_hidden_tab_stops_the_bots(page, server):
    match = server.seat(page, position("3o 4e 5e", "1o 3b"), "slow")
    with a_move(page):
        press(page, PLAYABLE)
    hide(page)
    page.select_option("#pace", "instant")
    page.wait_for_timeout(300)
    assert match.waiting == "bot"


def test_a_leftover_tab_does_not_follow_somebody_else_to_their_next_match(new_browser, server):
    tab = new_browser()
    invitation = host(ana := tab(), players=2)
    old = link(luis := join(tab(invitation), "Luis"))
    press(ana, "#open-setup")
    ana.select_option("#opponents select", "heuristic")
    with ana.expect_response(lambda response: response.request.method == "DELETE"):
        press(ana, "#start")
    luis.request.delete(f"{server.address}api/matches/{old}")  # he left on his phone, as the last to go
    luis.wait_for_selector(f"#setup[open], #table[data-match='{link(ana)}']")
    assert not luis.is_visible("#table")
