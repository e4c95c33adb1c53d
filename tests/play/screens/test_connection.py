"""The page when the network or the server fails."""

import pytest
from browser import (
    PLAYABLE,
    own_moves,
    position,
    press,
    waiting,
)
from table import card

from chupate.play.match.language import words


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


@pytest.mark.slow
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
    press(page, "#talk-text")
    press(page, "#open-review")
    page.wait_for_selector("#review >> text=The server does not answer")
    page.unroute("**/api/**")
    page.wait_for_selector("#mistakes summary")
    page.wait_for_selector("#lines >> text=You: hola")


def test_a_seat_outlasts_a_server_that_does_not_have_its_match(page, server):
    server.seat(page, position("3c 4c", "1b"))
    link, lost = page.get_attribute("#table", "data-match"), words("en")["errors"]["lost"]
    page.route("**/api/matches/*", lambda route: route.fulfill(status=404, json={"error": lost}), times=1)
    page.reload()  # as if with another --data
    page.wait_for_selector(f"#setup-error >> text={lost}")
    page.reload()
    page.wait_for_selector(f"#table[data-match='{link}']")

    for _ in range(2):
        press(page, "#open-setup")
        with page.expect_response(lambda response: response.request.method == "DELETE"):
            press(page, "#start")
    latest = page.get_attribute("#table", "data-match")
    page.evaluate("link => sessionStorage.match = link", link)  # a tab that slept while another dealt
    page.reload()
    assert page.wait_for_selector("#table[data-match]").get_attribute("data-match") == latest != link


def test_a_page_that_loads_while_the_server_is_away_says_so_and_recovers(page, server):
    page.route("**/api/config*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    page.goto(server.address)
    page.wait_for_selector("text=The server does not answer. El servidor no responde.")
    page.unroute("**/api/config*")
    page.wait_for_selector("#setup[open]")
    assert not page.is_visible("#no-server")
