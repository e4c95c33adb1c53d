"""No press is dropped in silence or lands elsewhere, and a redraw leaves the keyboard and the log where they were."""

from browser import PLAYABLE, a_move, own_moves, position, press, say, waiting
from table import card, play

from chupate.play.web import room

STOP_TIME = "performance.now = () => Infinity"  # so that any press is still "just" after what came before


def as_seat(server, page, seat, **command):
    address = server.address_of(page.get_attribute("#table", "data-match"), seat).replace("#seat=", "api/matches/")
    with a_move(page):
        assert page.request.post(address, data={"version": page.request.get(address).json()["version"], **command}).ok


def test_an_offence_is_pointed_out_though_somebody_has_just_typed_dos(page, server):
    game = play(position("3c 4e", "1o 3b", "1b 4b 5b", speech=True, seat=1), "1o silent")
    match = server.seat(page, game, friends=["Luis", "Eva"])
    page.evaluate(STOP_TIME)
    as_seat(server, page, 2, do="talk", text="dos")
    with a_move(page):
        page.click("#call-out")
    assert len(match.game.hand(2)) == 5


def test_a_hint_that_is_asked_just_before_ultima_comes(page, server):
    server.seat(page, position("3o 4o", "1b 3b", speech=True))
    held = []
    page.route("**/hint?*", lambda route: held.append(route))
    page.keyboard.press("h")
    with a_move(page):
        page.keyboard.press("u")
    held[0].continue_()
    page.wait_for_selector("#hand [data-chance]")


def test_a_move_just_after_a_countdown_is_made(page, server, monkeypatch):
    monkeypatch.setitem(room.SPEECH_SECONDS, "instant", 0.01)
    match = server.seat(page, play(position("2c 4e 5e", "2o 1b 3b", speech=True, seat=1), "2o saydos"))
    with a_move(page):
        page.evaluate(STOP_TIME)
        page.select_option("#pace", "instant")
    page.click(PLAYABLE)
    say(page, "hm")
    assert own_moves(match)[:2] == [card("silent"), card("2c")]


def test_two_quick_presses_of_enter_on_a_sota_name_no_suit(page, server):
    match = server.seat(page, position("10c 3c 4e", "1b 3b"), "instant")
    page.evaluate("Object.defineProperty(KeyboardEvent.prototype, 'timeStamp', { get: () => 0 })")
    press(page, PLAYABLE)
    page.wait_for_selector("#suits button:focus")
    page.keyboard.press("Enter")
    say(page, "hm")
    assert own_moves(match) == [card("10c")]


def test_a_redraw_leaves_the_focus_on_a_link(page, server):
    server.seat(page, position("3c 4c", "5o", seat=1), "instant", friends=["Luis"])
    as_seat(server, page, 1, do="act", action=card("5o"))
    as_seat(server, page, 1, do="share", counts=[0, 0])
    page.focus("text=Review game 1")
    as_seat(server, page, 1, do="talk", text="hola")
    assert page.evaluate("document.activeElement.textContent") == "Review game 1"


def test_a_redraw_leaves_the_focus_on_the_card_that_the_arrows_chose(page, server):
    server.seat(page, position("3o 4o 5o", "1o 3b", seat=1), "instant", friends=["Luis"])
    page.keyboard.press("ArrowRight"), page.keyboard.press("ArrowRight")
    as_seat(server, page, 1, do="act", action=card("1o"))
    assert (waiting(page), page.evaluate("Number(document.activeElement.dataset.action)")) == ("card", card("4o"))


def test_the_log_stays_where_one_reads_it(page, server):
    server.seat(page, position("3o 4o 5o", "1o 3b"), friends=["Luis"])
    for _ in range(7):
        as_seat(server, page, 1, do="talk", text="bla " * 50)
    assert page.evaluate("lines.scrollTop > 100 && (lines.scrollTop = 10)")
    as_seat(server, page, 1, do="talk", text="hola")
    assert page.evaluate("lines.scrollTop") == 10


def test_opening_the_rules_does_not_restart_a_countdown(page, server):
    def seconds_left():
        link = page.get_attribute("#table", "data-match")
        return page.request.get(f"{server.address}api/matches/{link}").json()["clock"]

    server.seat(page, play(position("2c 4e 5e", "2o 1b 3b", speech=True, seat=1), "2o saydos"))
    page.wait_for_timeout(700)
    before = seconds_left()
    press(page, "#open-rules")
    while seconds_left() is not None:
        page.wait_for_timeout(20)
    page.keyboard.press("Escape")
    while (after := seconds_left()) is None:
        page.wait_for_timeout(20)
    assert after <= before


def test_the_log_still_follows_new_lines_once_an_offer_has_made_it_shorter(page, server):
    server.seat(page, position("3o 4o 5o", "1o 3b"), friends=["Luis"])
    for _ in range(7):
        as_seat(server, page, 1, do="talk", text="bla " * 50)
    page.once("dialog", lambda question: question.accept())
    press(page, "[aria-label='Offer the seat of Luis again']")
    page.wait_for_selector("#lines >> text=The seat of Luis is offered")
    assert page.evaluate("lines.scrollHeight - lines.scrollTop - lines.clientHeight") < 20
