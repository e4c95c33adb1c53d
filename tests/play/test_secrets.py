"""Nothing that a seat is given during a match tells it a hidden card of the game in play, or of a later one."""

import asyncio
import io
import json
import shutil
import sys
from pathlib import Path

import httpx2
import numpy as np
import pytest
from paths import STORED
from routes import NEW, app_of, client_of, look, play_on, play_together, played_until, send, with_friends

from chupate.agents import load_agent
from chupate.envs import Game, Rules, load_record
from chupate.play.match.match import Match
from chupate.support.seeds import child_seeds

OLD_MATCH = (STORED / "match-v1.json").read_bytes()


def hand(state):
    return [held["card"] for held in state["hand"]]


def test_a_fresh_match_cannot_be_followed_through_the_children_of_its_seed():
    """SeedSequence can be run backwards from one child, so no child of it may reach a record or a bot."""
    given = []

    class Bot:
        def reseed(self, seed):
            given.append(seed)

        def act(self, observation, action_mask):
            return int(action_mask.argmax())

    client = client_of(bot=load_agent(Bot()))
    state = played_until(client, "over", seed=None, rules={"players": 2}, opponents=["bot"])
    seed = int(state["seed"])
    records = [client.get(f"/api/matches/{state['id']}/games/{number}").json() for number in (1, 2)]
    children = {int(child) for branch in range(3) for game in range(2) for child in child_seeds(seed, 2, branch, game)}
    children |= {int(np.random.default_rng(child).integers(2**53)) for child in children}
    assert given
    assert not children & {*given, *(record["seed"] for record in records)}
    assert seed >= 2**63  # too many to count through
    assert records[0]["seed"] != records[1]["seed"]
    assert records[0]["order"] != records[1]["order"]


def test_the_cards_of_a_fresh_match_do_not_follow_from_a_games_own_short_seed():
    game = Match(Rules(4), [load_agent("heuristic")]).game
    assert [game.hand(seat) for seat in range(4)] != [Game(Rules(4), game.seed).hand(seat) for seat in range(4)]


def test_the_seed_that_is_shown_at_the_end_deals_the_match_again(chupate, monkeypatch):
    client, small = client_of(), {"rules": {"deck": 10}}
    first = played_until(client, "over", seed=None, **small)
    assert played_until(client, "over", seed=first["seed"], **small)["lines"] == first["lines"]
    monkeypatch.setattr("sys.stdin", io.StringIO("save\n"))
    chupate("play", "--deck", 10, "--seed", first["seed"], "--opponents", "heuristic")
    (file,) = Path("runs/games").glob("*/*.json")
    assert list(load_record(file).game.order) == client.get(f"/api/matches/{first['id']}/games/1").json()["order"]


def test_a_typed_seed_keeps_its_deals():
    client = client_of()
    first = client.post("/api/matches", json=NEW | {"seed": "2026"}).json()
    second = send(client, play_on(client, first, "next_game"), do="next_game").json()
    assert (hand(first), hand(second)) == ([3, 12, 18, 23, 27], [4, 12, 22, 27, 33])


@pytest.mark.parametrize("seed", [0, 2026, 2**100])
def test_a_table_with_friends_refuses_a_typed_seed(seed):
    answer = client_of().post("/api/matches", json=NEW | {"friends": [1], "seed": str(seed)})
    assert answer.status_code == 422
    assert "Leave the seed empty" in answer.json()["error"]


def test_the_servers_seed_is_told_to_no_visitor_and_deals_only_the_first_match_alone():
    client = client_of(seed=987654321)
    assert "987654321" not in client.get("/api/config").text
    assert client.post("/api/matches", json=NEW | {"name": ""}).status_code == 422
    started = [client.post("/api/matches", json=NEW | new).json() for new in ({"friends": [1]}, {"seed": "0"}, {}, {})]
    friends, typed, first, second = (client.app.state.lobby.find(state["id"])[0].match.seed for state in started)
    assert (typed, first, min(friends, second) >= 2**63) == (0, 987654321, True)


def test_two_matches_that_start_at_once_do_not_share_the_servers_seed():
    app = app_of(seed=987654321)

    async def seeds():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://127.0.0.1:8000") as client:
            started = await asyncio.gather(*(client.post("/api/matches", json=NEW) for _ in range(2)))
        return [app.state.lobby.find(answer.json()["id"])[0].match.seed for answer in started]

    assert asyncio.run(seeds()).count(987654321) == 1


def test_a_match_of_1_2_keeps_its_deals_and_gives_its_records_out_only_at_its_end():
    Path("data/matches").mkdir(parents=True)
    Path("data/matches/1.json").write_bytes(OLD_MATCH)
    states, client = [{"id": f"1.{secret}"} for secret in json.loads(OLD_MATCH)["secrets"]], client_of()
    games = f"/api/matches/{states[1]['id']}/games"
    assert client.get(f"{games}/1").status_code == 409
    play_together(client, states, "next_game")
    client = client_of()
    assert (client.get(f"{games}/1").status_code, look(client, states[1])["may_save"]) == (409, False)
    assert play_together(client, states, "over")["may_save"]
    seeds = [client.get(f"{games}/{number}").json()["seed"] for number in (1, 2, 3)]
    assert seeds == [3247884046075857, 5214422823215758, 7562003829803771]


def test_the_folder_of_records_holds_no_secret():
    client = client_of()
    states = with_friends(client, "Luis")
    play_together(client, states, "next_game")
    saved = client.app.state.lobby.find(states[0]["id"])[0].saved
    (published,) = (file.read_text("utf-8") for file in Path("data").rglob("*") if file.is_file())
    assert not [secret for secret in (str(saved.seed), saved.invitation, *saved.secrets) if secret in published]
    assert sys.platform == "win32" or Path("data-matches").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("where", ["browser", "terminal"])
def test_matches_move_out_of_the_folder_of_records(where, chupate, monkeypatch):
    """A move that was cut short has left 2.json in both folders, and that match has gone on since."""
    old, new = Path("data/matches"), Path("data-matches")
    old.mkdir(parents=True), new.mkdir()
    files = {"1.json": OLD_MATCH, "2.json": OLD_MATCH, ".abc.partial": OLD_MATCH[:400]}
    for name, content in files.items():
        (old / name).write_bytes(content)
    (new / "2.json").write_bytes(further := OLD_MATCH.replace(b"]]}", b'],[0,"talk","hola"]]}'))
    monkeypatch.setattr("sys.stdin", io.StringIO())
    client_of() if where == "browser" else chupate("play", "--deck", 8, "--opponents", "random")
    assert list(Path("data").iterdir()) == []
    assert {file.name: file.read_bytes() for file in new.iterdir()} == files | {"2.json": further}


def test_a_users_own_files_stay_where_they_are():
    Path("data/matches").mkdir(parents=True)
    shutil.copy(STORED / "match-v1.json", "data/matches/1.json")
    Path("data/matches/notes.json").write_text("{}")
    client_of()
    assert [file.name for file in Path("data/matches").iterdir()] == ["notes.json"]


def test_the_terminal_saves_the_game_in_play_only_once_the_person_has_left_it(chupate, monkeypatch):
    def lines():
        yield "save"
        saved_in_play.extend(Path("runs/games").glob("*/*"))
        yield "q"

    saved_in_play, typed = [], lines()
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    assert "Saved in" in chupate("play", "--seed", 1, "--opponents", "heuristic").out
    (file,) = Path("runs/games").glob("*/*")
    assert (saved_in_play, load_record(file).game.over) == ([], False)
