"""The routes behind the page, and what they refuse."""

import asyncio
import mimetypes
import re
import socket
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ifaddr
import pytest
from packaging.requirements import Requirement
from paths import ROOT
from routes import NEW, app_of, client_of, live_client, next_command, played_until, send

from chupate.agents import load_agent
from chupate.envs import Rules, action_name, load_record
from chupate.envs.records import retrace
from chupate.play.web import lobby, routes, serving
from chupate.play.web.view import page_config, short_label


@pytest.fixture
def client():
    with client_of() as client:  # which keeps one event loop for all its requests
        yield client


def test_no_response_of_a_match_holds_a_hidden_card(client, tmp_path):
    responses = [client.post("/api/matches", json=NEW | {"seed": "987654321"})]
    hints = {}
    while (state := responses[-1].json())["waiting"] != "over":
        address = f"/api/matches/{state['id']}"
        if state["waiting"] == "card":
            assert client.get(f"{address}/games/{state['game']}").status_code == 409
            hints[len(responses) - 1] = client.get(f"{address}/hint").json()
        responses.append(send(client, state, **next_command(state)))

    assert hints
    assert all(hint["chances"] for hint in hints.values())

    # What the person has seen by each position of each game, from the records.
    positions = {}
    for number in (1, 2, 3):
        (tmp_path / "game.json").write_bytes(client.get(f"{address}/games/{number}").content)
        seen = set()
        for game in retrace(load_record(tmp_path / "game.json").game):
            seen = seen | {game.top, *game.hand(0)}
            key = (number, game.top, game.stock_size, *(len(game.hand(seat)) for seat in range(3)))
            positions.setdefault(key, (seen, game.hand(0)))

    for place, response in enumerate(responses):
        state = response.json()
        seen, hand = positions[state["game"], state["top"], state["stock"], *(s["holds"] for s in state["seats"])]
        starts = [line["number"] for line in state["lines"] if line["key"] == "new_game"]
        state["lines"] = [line for line in state["lines"] if line["number"] >= max(starts, default=0)]
        named = set(re.findall(r"\w+ de (?:oros|copas|espadas|bastos)", str(state)))
        assert named <= set(map(action_name, seen))
        assert [held["card"] for held in state["hand"]] == hand
        assert {action for action, _ in hints.get(place, {}).get("chances", [])} <= {*hand, 52}
        assert ("987654321" in response.text) == (state["waiting"] == "over")
        # Any new field must be looked at here, before it can carry a card as a number.
        assert " ".join(state) == (
            "rules game finished seat people empty asked hints may_come_back sequel waiting prompt top suit "
            "direction debt stock turn hand suits why_not_draw may_say_ultima ultima_ready usual_share seats winners "
            "result lines seed id version position invitation away give_to_bot offer clock failure may_save"
        )
        assert {" ".join(part) for part in state["seats"] + state["lines"]} == {
            "name short person agent holds wins glasses missed",
            "number key seat count text",
        }


def test_a_stale_or_doubled_move_is_refused(client):
    state = client.post("/api/matches", json=NEW).json()
    after = send(client, state, **next_command(state)).json()
    assert send(client, state, **next_command(state)).status_code == 409
    assert client.get(f"/api/matches/{state['id']}").json() == after


def test_a_match_answers_while_anothers_bot_thinks_and_users_bots_take_turns():
    thinking, done, threads = threading.Event(), threading.Event(), set()

    class Slow:
        def reseed(self, seed):
            threads.add(threading.get_ident())

        def act(self, observation, action_mask):
            threads.add(threading.get_ident())
            thinking.set()
            assert done.wait(120)
            return int(action_mask.argmax())

    with client_of(slow=load_agent(Slow()), other=load_agent(Slow())) as client, ThreadPoolExecutor() as pool:
        slow, other = (played_until(client, "bot", opponents=[name]) for name in ("slow", "other"))
        answers = [pool.submit(send, client, state, do="advance") for state in (slow, slow, other)]
        assert thinking.wait(120)
        try:
            quick = played_until(client, "next_game")
            assert client.get(f"/api/matches/{quick['id']}/games/1/review").status_code == 200
            assert client.get(f"/api/matches/{slow['id']}").json() == slow
            assert client.post("/api/matches", json=NEW | {"opponents": ["slow"]}).status_code == 200
            assert not any(answer.done() for answer in answers)
        finally:
            done.set()
        assert sorted(answer.result().status_code for answer in answers) == [200, 200, 409]
    assert len(threads) == 1


def test_a_review_has_each_choice_as_the_person_saw_it(client):
    state, seen = client.post("/api/matches", json=NEW | {"seed": "1"}).json(), []
    address = f"/api/matches/{state['id']}"
    assert client.get(f"{address}/games/1/review").status_code == 409
    assert client.get(f"{address}/hint?version=1").status_code == 409
    while state["waiting"] != "next_game":
        if state["waiting"] != "bot":
            hand, holds = [held["card"] for held in state["hand"]], [seat["holds"] for seat in state["seats"]]
            seen.append([next_command(state).get("action"), state["top"], state["debt"], hand, holds])
        state = send(client, state, **next_command(state)).json()
    review = client.get(f"{address}/games/1/review").json()
    assert review["choices"]
    assert review["won"] == (state["seats"][0]["wins"] == 1)
    for choice in review["choices"]:
        assert [choice[key] for key in ("move", "top", "debt", "hand", "holds")] in seen
        assert choice["chances"][0] == [choice["best"], choice["best_chance"]]


@pytest.mark.parametrize("deck", [8, 10])
def test_a_match_on_a_small_deck(client, deck):
    state = played_until(client, "over", rules={"deck": deck})
    assert state["result"][0]["key"] in ("takes_match", "shares_match")
    assert client.get(f"/api/matches/{state['id']}/games/2/review").status_code == 200


def test_opponents_are_offered_easiest_first_under_labels_that_differ():
    names = ["runs/mine", "search-50", "ppo-v1", "random", "ppo-sober-v1"]
    assert page_config(names, Rules(), names)["agents"] == [
        "random",
        "ppo-sober-v1",
        "ppo-v1",
        "search-50",
        "runs/mine",
    ]
    runs = [
        f"runs/experiment-lr{rate}-seed{seed}{file}"
        for rate in ("3e-4", "1e-4")
        for seed in (1, 2, 12)
        for file in ("", "/agent.safetensors")
    ]
    assert len({short_label(name, runs) for name in runs}) == len(runs)


@pytest.mark.parametrize(
    "command",
    [
        {"do": "act", "action": 54},
        {"do": "act", "action": -5},
        {"do": "act", "action": 10**30},
        {"do": "act", "action": "3"},
        {"do": "advance"},
        {"do": "next_game"},
        {"do": "share", "counts": [0, 1, 1]},
        {"do": "talk", "text": "x" * 201},
        {"do": "record"},
    ],
)
def test_an_illegal_move_is_explained_and_changes_nothing(client, command):
    state = client.post("/api/matches", json=NEW).json()
    answer = send(client, state, **command)
    assert (answer.status_code, answer.json()["error"][-1]) == (422, ".")
    assert client.get(f"/api/matches/{state['id']}").json() == state


@pytest.mark.parametrize("name", ["random", "os:getcwd", "./runs/mine", "sb3:model.zip"])
def test_only_agents_named_at_start_up_can_be_chosen(client, name):
    answer = client.post("/api/matches", json=NEW | {"opponents": [name]})
    assert (answer.status_code, answer.json()["error"][:16]) == (422, "Unknown opponent")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "localhost:8443", "origin": "https://localhost:8443"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"origin": "https://example.com"}, 403),
        ({"origin": "https://127.0.0.1:9000"}, 403),
        ({"host": "example.com"}, 403),
        ({"host": "127.0.0.1.example.com"}, 403),
        ({"host": "192.0.2.1:8000"}, 403),
        ({"origin": "http://example.com"}, 403),
        ({"origin": "http://127.0.0.1:9000"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, headers, status):
    assert client.post("/api/matches", json=NEW, headers=headers).status_code == status


def test_open_to_a_network_it_answers_to_addresses_but_not_to_strange_names():
    client = client_of("0.0.0.0")
    assert client.get("/", headers={"host": "192.0.2.1:8000"}).status_code == 200
    assert client.get("/", headers={"host": "example.com"}).status_code == 403


def test_bodies_and_open_matches_have_limits(client, monkeypatch):
    assert client.post("/api/matches", content="x" * 5000).status_code == 413
    assert client.post("/api/matches", content=iter([b"x"])).status_code == 411
    monkeypatch.setattr(lobby, "MAX_MATCHES", 2)
    client = client_of()
    assert [client.post("/api/matches", json=NEW).status_code for _ in range(3)] == [200, 200, 429]
    monkeypatch.setattr(lobby, "IDLE_SECONDS", 0)
    client = client_of()
    states = [client.post("/api/matches", json=NEW).json() for _ in range(3)]
    assert client.get(f"/api/matches/{states[0]['id']}").json() == states[0]  # from its file


def test_the_page_may_load_nothing_from_elsewhere():
    with live_client(app_of()) as client:
        assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
        assert client.get("/docs").status_code == 404


def test_open_to_a_network_it_prints_an_address_that_others_can_reach(monkeypatch):
    ours = [ifaddr.IP(address, 24, "eth") for address in ("127.0.0.1", "169.254.3.4", "192.0.2.7")]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: [ifaddr.Adapter("eth", "eth", ours)])
    assert serving.addresses("0.0.0.0", 8000, "abc") == ["http://192.0.2.7:8000/?key=abc"]
    assert serving.addresses("::1", 8000, None) == ["http://[::1]:8000/"]


def test_an_unknown_opponent_is_refused_before_any_address_is_printed(chupate):
    outcome = chupate("play", "--web", "--port", 0, "--opponents", "nobody")
    assert (outcome.out, "Unknown agent" in outcome.err) == ("", True)


def test_a_connection_sends_each_answer_without_waiting_for_an_acknowledgement():
    async def accepted_option():
        writers = asyncio.Queue()
        listener = serving.listen("127.0.0.1", 0)
        async with await asyncio.start_server(lambda _, writer: writers.put_nowait(writer), sock=listener):
            with socket.create_connection(listener.getsockname()):
                writer = await writers.get()
                option = writer.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
                writer.close()
                return option

    assert asyncio.run(accepted_option())


def test_the_oldest_uvicorn_allowed_tells_when_a_streams_page_has_gone():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    (uvicorn,) = (wanted for wanted in map(Requirement, dependencies) if wanted.name == "uvicorn")
    assert list(uvicorn.specifier.filter(["0.30.0", "0.32.0", "0.32.1"])) == ["0.32.1"]


def test_a_port_in_use_is_explained(refused):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in refused("play", "--web", "--port", taken.getsockname()[1])


def test_the_pages_files_have_their_types_whatever_the_system_says(monkeypatch):
    mimetypes.init()
    types = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
    for suffix in types:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    client = client_of()
    for file in Path(routes.__file__).with_name("static").iterdir():
        assert client.get(f"/{file.name}").headers["content-type"].split(";")[0] == types[file.suffix]
    assert client.get("/").headers["content-type"].startswith("text/html")


def test_an_install_made_of_links_serves_the_page(tmp_path, monkeypatch):
    (tmp_path / "static").mkdir()
    for file in Path(routes.__file__).with_name("static").iterdir():
        (tmp_path / "static" / file.name).symlink_to(file)
    (tmp_path / "private.txt").write_text("not part of the page")
    monkeypatch.setattr(routes, "__file__", str(tmp_path / "web.py"))
    client = client_of()
    assert [client.get(path).status_code for path in ("/", "/app.js", "/%2e%2e/private.txt")] == [200, 200, 404]
