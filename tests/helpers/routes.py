"""Playing through the page's routes, with no page."""

import contextlib
import functools
import json
import threading
from unittest import mock

import httpx2
from fastapi.testclient import TestClient

from chupate.agents import load_agent
from chupate.envs import Rules
from chupate.play.match.storage import DataFolder
from chupate.play.web import serving
from chupate.play.web.lobby import Lobby
from chupate.play.web.routes import make_app
from chupate.play.web.view import page_config

NEW = {"rules": {"players": 3, "speech": True}, "opponents": ["heuristic"]}


@functools.cache
def adviser():
    return load_agent("search-8", seed=0)


def app_of(host="127.0.0.1", key=None, seed=None, **agents):
    agents["heuristic"] = load_agent("heuristic")
    config = page_config(agents, Rules(4), ["heuristic"])
    return make_app(Lobby(agents, DataFolder()), adviser(), config, seed, host, key)


def client_of(*arguments, **options):
    """Each is a server started afresh on the test's data folder."""
    return TestClient(app_of(*arguments, **options), base_url="http://127.0.0.1:8000")


@contextlib.contextmanager
def listening(app):
    """The address of a real server on a thread, which a stream needs."""
    with serving.listen("127.0.0.1", 0) as listener:
        server = serving.Server(app)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def watching(client, state, pace):
    """The views that a seat's screen is sent."""
    with client.stream("GET", f"/api/matches/{state['id']}/events?pace={pace}") as stream:
        yield filter(None, (json.loads(line.removeprefix("data: ")) for line in stream.iter_lines() if line))


@contextlib.contextmanager
def live_client(app):
    """A client of a real server, which has the server's `lobby`."""
    with listening(app) as address, httpx2.Client(base_url=address, timeout=60, trust_env=False) as client:
        client.lobby = app.state.lobby
        yield client


def look(client, state):
    return client.get(f"/api/matches/{state['id']}").json()


def send(client, state, **command):
    return client.post(f"/api/matches/{state['id']}", json={"version": state["version"], **command})


def next_command(state):
    playable = [held["card"] for held in state["hand"] if not held["why_not"]]
    actions = {"card": (playable or [52])[0], "suit": 48, "ultima": 53, "call_out": 56}
    if state["waiting"] in actions:
        return {"do": "act", "action": actions[state["waiting"]]}
    return {"do": state["waiting"].replace("bot", "advance"), "counts": state["usual_share"]}


def play_on(client, state, until):
    while state["waiting"] != until:
        state = send(client, state, **next_command(state)).json()
    return state


def play_together(client, states, until):
    while (state := look(client, states[0]))["waiting"] != until:
        state = look(client, states[(state["asked"] or [0])[0]])
        assert send(client, state, **next_command(state)).status_code == 200
    return state


def played_until(client, waiting, **new):
    return play_on(client, client.post("/api/matches", json=NEW | {"seed": "1"} | new).json(), waiting)


def same_secret():
    """Inside this, a match's secret seed is always the same, so that a test with friends repeats."""
    return mock.patch("secrets.randbelow", return_value=1)


def with_friends(client, *names, **new):
    """The first view of Ana, who hosts, and of each friend, who has the next seat."""
    friends = list(range(1, len(names) + 1))
    with same_secret():
        host = client.post("/api/matches", json=NEW | {"name": "Ana", "friends": friends} | new).json()
    guests = [client.post(f"/api/invitations/{host['invitation']}", json={"name": name}).json() for name in names]
    return [look(client, state) for state in (host, *guests)]
