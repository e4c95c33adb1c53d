"""Several people at one table, through the routes."""

import asyncio
import ctypes
import json
import re
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import segno
from routes import NEW, app_of, client_of, live_client, look, next_command, send, watching, with_friends
from table import card, deck

from chupate.agents import load_agent
from chupate.envs import Game, Rules
from chupate.envs.core.log import DEALT, GETS, RESHUFFLE
from chupate.envs.game import position_of
from chupate.play.match.storage import MatchSetup
from chupate.play.web import room, serving

SO_ATTACH_FILTER = 26  # which Python does not name


@pytest.fixture
def client():
    with client_of() as client:  # which keeps one event loop for all its requests
        yield client


@pytest.fixture
def live():
    with live_client(app_of()) as client:
        yield client


def set_table(client, state, *hands, **options):
    client.lobby.find(state["id"])[0].match.games[-1] = Game.position(hands, "6o", speech=True, **options)


def test_friends_take_their_seats_and_no_card_is_shown_before_all_have(client):
    host = client.post("/api/matches", json=NEW | {"name": "Ana", "friends": [1, 2]}).json()
    invitation = f"/api/invitations/{host['invitation']}"
    assert client.get(invitation).json() == {"people": ["Ana"], "empty": 2}
    code = segno.make_qr(f"http://127.0.0.1:8000/#join={host['invitation']}").svg_inline(light="white", omitsize=True)
    assert code.partition(">")[2] in client.get(f"{invitation}/qr.svg").text
    assert "has that name" in client.post(invitation, json={"name": "ana"}).json()["error"]
    luis = client.post(invitation, json={"name": "Luis"}).json()
    assert (luis["seat"], luis["waiting"], luis["hand"], luis["hints"]) == (1, "friends", [], False)
    host = send(client, host, do="give_to_bot", seat=2).json()
    assert (host["waiting"], len(host["hand"]), host["seats"][2]["agent"]) == ("card", 5, "heuristic")
    assert client.post(invitation, json={"name": "Eva"}).status_code == 409
    assert "without hints" in client.get(f"/api/matches/{host['id']}/hint").json()["error"]


def test_a_link_acts_for_its_own_seat_alone(client):
    host = client.post("/api/matches", json=NEW | {"friends": [1]}).json()
    assert client.get(f"/api/matches/{host['invitation']}").status_code == 404
    assert client.post(f"/api/invitations/{host['id']}", json={"name": "Eva"}).status_code == 404
    ana, luis = with_friends(client, "Luis")
    assert ana["id"].partition(".")[2] not in json.dumps(luis)
    assert "not your turn" in send(client, luis, **next_command(ana)).json()["error"]
    assert send(client, luis, do="give_to_bot", seat=1).status_code == 403
    for wrong in (ana["id"][:-1], ana["id"].partition(".")[0], "ñ.ñ"):
        assert client.get(f"/api/matches/{wrong}").status_code == 404
    assert look(client, ana) == ana


def test_with_a_key_only_its_holder_starts_a_match():
    client = client_of("0.0.0.0", key="abc")
    assert [client.post(f"/api/matches?{key}", json=NEW).status_code for key in ("", "key=ñ")] == [403, 403]
    assert [client.get(f"/api/config?{key}").json()["may_start"] for key in ("", "key=abc")] == [False, True]
    host = client.post("/api/matches?key=abc", json=NEW | {"friends": [1]}).json()
    assert client.post(f"/api/invitations/{host['invitation']}", json={"name": "Luis"}).status_code == 200


def test_other_peoples_talk_spoils_no_move_and_talk_has_limits(client, monkeypatch):
    ana, luis = with_friends(client, "Luis")
    for _ in range(room.TALK_LINES):
        luis = send(client, luis, do="talk", text="hola").json()
    assert "too much talk" in send(client, luis, do="talk", text="hola").json()["error"]
    ana = send(client, ana, **next_command(ana)).json()
    monkeypatch.setattr(room, "MAX_BYTES", 1000)
    assert "no room for more talk" in send(client, ana, do="talk", text="hola").json()["error"]
    monkeypatch.setattr(room, "MAX_BYTES", 100)
    asked = look(client, luis if ana["asked"] == [1] else ana)
    assert "too long" in send(client, asked, **next_command(asked)).json()["error"]


def test_two_presses_at_once_give_one_penalty(live):
    ana, luis, eva = with_friends(live, "Luis", "Eva")
    send(live, ana, do="talk", text="dos")
    with ThreadPoolExecutor() as pool:
        asked = [look(live, luis), look(live, eva)]
        answers = pool.map(lambda state: send(live, state, do="act", action=card("callout")).status_code, asked)
        assert sorted(answers) == [200, 409]
    assert [look(live, ana)["seats"][0][key] for key in ("holds", "glasses")] == [7, "1"]


def test_the_server_runs_the_clocks_and_the_bots_while_somebody_looks(live, monkeypatch):
    monkeypatch.setitem(room.SPEECH_SECONDS, "instant", 0.01)
    ana, luis = with_friends(live, "Luis")
    set_table(live, ana, "1b 3b", "3o 4e", "1o 3e 5c", seat=1)
    with watching(live, ana, "paused") as views:
        luis = send(live, luis, do="act", action=card("3o")).json()
        assert (luis["waiting"], luis["clock"]) == ("ultima", None)
        with watching(live, luis, "instant") as others:
            next(view for view in views if view["waiting"] == "card")
            assert next(others)["seat"] == 1
    assert {"forgets", "plays"} <= {line["key"] for line in look(live, ana)["lines"] if line["seat"] in (1, 2)}


def test_the_host_gives_only_an_absent_friends_seat_to_a_bot_and_they_can_come_back(live):
    ana, luis = with_friends(live, "Luis")
    with watching(live, ana, "paused") as views:
        with watching(live, luis, "paused"):
            next(view for view in views if not view["away"])
            assert send(live, ana, do="give_to_bot", seat=1).status_code == 403
        next(view for view in views if view["away"] == [1])
        assert send(live, ana, do="give_to_bot", seat=1).json()["people"] == [0]
    back = send(live, luis, do="come_back").json()
    assert (back["people"], back["hand"]) == ([0, 1], luis["hand"])
    live.delete(f"/api/matches/{ana['id']}")
    assert look(live, luis)["people"] == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems give such a connection up by themselves")
def test_a_phone_that_leaves_the_network_is_soon_away(monkeypatch):
    monkeypatch.setattr(serving, "STALL_SECONDS", 0.2)
    monkeypatch.setattr(room, "PING_SECONDS", 0.05)
    with live_client(app_of()) as client:
        ana, luis = with_friends(client, "Luis")
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as phone:
            phone.sendall(f"GET /api/matches/{luis['id']}/events HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
            next(line for line in phone.makefile() if line.startswith("data:"))
            assert look(client, ana)["away"] == [0]
            drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))  # BPF's "return 0"
            phone.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(drop_all)))
            assert any(look(client, ana)["away"] == [0, 1] or time.sleep(0.05) for _ in range(600))


def test_a_screen_that_reads_nothing_delays_nobody_and_a_seat_keeps_its_newest_screens():
    async def scene():
        setup = MatchSetup(rules={"players": 2}, opponents=["heuristic"], friends=[1])
        table = await app_of().state.lobby.start(setup, seed=0)
        stalled, *newer = (table.watch(0, "en", "paused") for _ in range(room.MAX_PAGES + 1))
        await anext(stalled)
        await table.join("Luis", "his secret")
        assert (await table.view(1, "en"))["waiting"] == "others"
        assert (await anext(stalled))["waiting"] == "card"  # the table as it is now, and no backlog
        for screen in newer:
            await anext(screen)
        assert [view async for view in stalled] == []

    asyncio.run(scene())


def test_a_bot_that_fails_stops_the_clock_and_gives_no_card_away(capsys):
    app = app_of(broken=load_agent(lambda observation, action_mask: 54))
    with live_client(app) as client:
        state = client.post("/api/matches", json={"rules": {}, "opponents": ["broken"]}).json()
        set_table(client, state, "1b 3b", "3o 4o", seat=1)
        with watching(client, state, "instant") as views:
            failed = next(view for view in views if view["failure"])
    assert (failed["failure"], "4 de oros" in json.dumps(failed)) == ("bot_failed", False)
    assert "4 de oros" in capsys.readouterr().err


def order_of(game):
    """The shuffle that gives a game's deal and draws."""
    log, players = position_of(game).events.tolist(), game.rules.players
    assert RESHUFFLE not in [kind for kind, _, _ in log]
    hands = [[value for kind, seat, value in log if (kind, seat) == (DEALT, player)] for player in range(players)]
    dealt = [number for cards in zip(*hands, strict=True) for number in cards]
    used = [*dealt, log[len(dealt)][2], *(value for kind, _, value in log if kind == GETS)]
    return [*used, *sorted(set(deck(game.rules)) - set(used))]


def test_twin_games_that_differ_only_in_hidden_cards_send_a_seat_the_same_bytes():
    rules, script = Rules(3, speech=True), []
    app = app_of(scripted=load_agent(lambda observation, action_mask: script[len(match.game.history)]))

    def sent_to_ana(order):
        """Her stream, the answers to her requests, her hints and her review. The first game writes the script."""
        nonlocal match
        ana, luis = with_friends(client, "Luis", opponents=["scripted" if script else "heuristic"], hints=True)
        match, sent = app.state.lobby.find(ana["id"])[0].match, []
        match.games[0] = Game(rules, order=order)
        match.seats[2].agent.name = "bot"
        with client.stream("GET", f"/api/matches/{ana['id']}/events?pace=paused") as stream:
            events = stream.iter_lines()
            sent.append(next(events))
            while not match.game.over:
                state = look(client, luis if match.asked == [1] else ana)
                command = next_command(state)
                if state["waiting"] in ("card", "suit") and script:
                    command["action"] = script[len(match.game.history)]
                if state["waiting"] == "card" and state["seat"] == 0:
                    sent.append(client.get(f"/api/matches/{ana['id']}/hint").text)
                answer = send(client, state, **command)
                sent += [answer.text] * (state["seat"] == 0)
                sent.append(next(line for line in events if f'"version":{answer.json()["version"]},' in line))
        sent.append(client.get(f"/api/matches/{ana['id']}/games/1/review").text)
        return re.sub(r'"id":"[^"]+"', "", "\n".join(sent)), match.game

    match = None
    with live_client(app) as client:
        _, played = sent_to_ana(order_of(Game(rules, seed=9)))
        script += [move.action for move in played.history]
        (first, one), (second, other) = (sent_to_ana(order_of(played.seen_by(0).imagine(seed))) for seed in (1, 2))
    assert all(set(one.hand(seat)) != set(other.hand(seat)) for seat in (1, 2) if seat != one.winner)
    assert first == second
    assert first.count('{"chances"') > 3


def offered_and_taken(client, host, name):
    invitation = send(client, host, do="offer", seat=1).json()["invitation"]
    return client.post(f"/api/invitations/{invitation}", json={"name": name}).json()


def test_a_friend_who_waits_for_the_deal_can_carry_the_match_on_alone(client):
    ana, luis = with_friends(client, "Luis")
    send(client, luis, do="talk", text="I am Luis")
    marta = offered_and_taken(client, ana, "Marta")
    assert (marta["hand"], marta["give_to_bot"], "I am Luis" in str(marta)) == ([], [0], False)
    marta = send(client, marta, do="give_to_bot", seat=0).json()
    while marta["game"] == 1:
        assert not any(line["text"].startswith("You play the") for line in marta["lines"])
        marta = send(client, marta, do="advance").json()
    assert len(marta["hand"]) == 5


def test_an_offer_between_games_waits_for_the_deal_and_a_bot_gives_out_no_glasses(live):
    client = live
    ana, luis = with_friends(client, "Luis")
    match = client.lobby.find(ana["id"])[0].match
    match.record = lambda index: "{}"  # it follows from no seed
    set_table(client, ana, "1b 3b", "3o", "4b", seat=1)
    send(client, luis, do="act", action=card("3o"))
    ana = send(client, ana, do="give_to_bot", seat=1).json()
    assert ana["waiting"] == "next_game"
    assert match.game.half_glasses == [2, 0, 1]
    send(client, luis, do="come_back")
    luis = offered_and_taken(client, send(client, ana, do="next_game").json(), "Luis")
    assert luis["game"] == 1
    send(client, look(client, ana), do="next_game")
    assert len(look(client, luis)["hand"]) == 5


def test_a_match_is_kept_for_a_friend_who_is_only_away(client):
    ana, luis = with_friends(client, "Luis")
    send(client, ana, do="give_to_bot", seat=1)
    client.delete(f"/api/matches/{ana['id']}")
    assert look(client, luis)["may_come_back"]
    client.delete(f"/api/matches/{luis['id']}")
    assert client.get(f"/api/matches/{luis['id']}").status_code == 404


def test_a_command_that_waited_behind_an_offer_is_refused(client):
    table = client.app.state.lobby.find(with_friends(client, "Luis")[0]["id"])[0]

    async def both():
        commands = room.Command(version=0, do="offer", seat=1), room.Command(version=1, do="talk", text="hola")
        async with table._command_lock:  # as while a bot thinks
            answers = asyncio.gather(*map(table.handle, (0, 1), commands), return_exceptions=True)
            await asyncio.sleep(0)
        return await answers

    offered, refused = client.portal.call(both)
    assert (offered, refused.status_code) == (None, 404)
