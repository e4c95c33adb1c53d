"""Nothing is lost: matches outlast the server, and finished games lie in the folder as records."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest
from paths import STORED
from routes import NEW, client_of, look, next_command, play_on, play_together, played_until, send, with_friends

from chupate.agents import load_agent
from chupate.envs import InputError, load_record
from chupate.play.match import storage
from chupate.play.web import room


def file_of(state):
    return Path("data-matches", state["id"].partition(".")[0] + ".json")


def without_id(state):
    return state | {"id": None}


def test_a_match_that_is_restarted_again_and_again_ends_as_an_unbroken_one_does():
    def server():
        return client_of(random=load_agent("random"))

    new = NEW | {"rules": {"players": 2, "speech": True}, "opponents": ["random"]}
    unbroken = played_until(server(), "over", **new)
    client = server()
    state = client.post("/api/matches", json=new | {"seed": "1"}).json()
    while state["waiting"] != "over":
        if state["version"] % 9 == 0:
            client = server()
            assert look(client, state) == state
        state = send(client, state, **next_command(state)).json()
    assert without_id(state) == without_id(unbroken)
    records = sorted(path.read_text("utf-8") for path in Path("data").glob("*.json"))
    assert (len(records), records[::2]) == (4, records[1::2])


def test_a_move_that_is_sent_again_after_a_restart_is_made_once():
    before = client_of().post("/api/matches", json=NEW).json()
    for command in ({"do": "talk", "text": "hola"}, next_command(before)):
        after = send(client_of(), before, **command).json()
        assert send(client_of(), before, **command).status_code == 409
        before = look(client_of(), before)
        assert before == after


def test_a_full_disk_is_said_plainly_and_the_move_can_be_made_later(monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    client = client_of()
    state = client.post("/api/matches", json=NEW).json()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for answer in (send(client, state, **next_command(state)), client.post("/api/matches", json=NEW)):
            assert (answer.status_code, "disk may be full" in answer.json()["error"]) == (507, True)
    assert "No space left on device" in capsys.readouterr().err
    assert look(client, state) == look(client_of(), state) == state
    assert send(client, state, **next_command(state)).status_code == 200


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "\0" * len(text),
        lambda text: text.replace('"version":3', '"version":4'),
        lambda text: text.replace('"deeds":[]', '"deeds":[[0,"act",54]]'),
        lambda text: text.replace('"deeds":[]', '"deeds":[[0,"talk",5]]'),
        lambda text: text.replace('"secrets"', '"passwords"'),
        lambda text: text.replace('"deeds":[]', '"deeds":[[0,"dance",null]]'),
    ],
)
def test_a_damaged_file_costs_only_its_own_match(damage, capsys):
    client = client_of()
    damaged, sound = (client.post("/api/matches", json=NEW).json() for _ in range(2))
    file_of(damaged).write_text(content := damage(file_of(damaged).read_text()))
    client = client_of()
    assert "file is damaged" in look(client, damaged)["error"]
    assert look(client, sound) == sound
    assert (file_of(damaged).read_text(), file_of(damaged).name in capsys.readouterr().err) == (content, True)


def test_a_match_whose_bot_is_not_loaded_waits_for_it(capsys):
    mine = {"mine.py:bot": load_agent("random")}
    state = client_of(**mine).post("/api/matches", json=NEW | {"opponents": list(mine)}).json()
    assert "needs a bot" in look(client_of(), state)["error"]
    assert "--opponents mine.py:bot" in capsys.readouterr().err
    assert look(client_of(**mine), state) == state


def test_leaving_a_match_keeps_its_finished_games_with_names_and_hints(chupate):
    client = client_of()
    state = client.post("/api/matches", json=NEW | {"seed": "1", "name": "../<b>Añá"}).json()
    assert client.get(f"/api/matches/{state['id']}/hint").status_code == 200
    state = play_on(client := client_of(), state, "next_game")
    client.delete(f"/api/matches/{state['id']}")
    assert client.get(f"/api/matches/{state['id']}").status_code == 404
    (file,) = Path().rglob("*.json")
    record = load_record(file)
    assert (file.name, record.names[0], record.hinted) == (f"{file_of(state).stem}-1.json", "../<b>Añá", (1,))
    assert "wins the game" in chupate("replay", file).out


def test_the_last_to_leave_deletes_the_match_though_the_server_restarted_meanwhile():
    ana, luis = with_friends(client_of(), "Luis")
    client_of().delete(f"/api/matches/{ana['id']}")
    assert file_of(ana).exists()
    client_of().delete(f"/api/matches/{luis['id']}")
    assert not file_of(ana).exists()


def test_somebody_who_left_and_came_back_keeps_the_match_while_they_are_away():
    ana, luis = with_friends(client := client_of(), "Luis")
    client.delete(f"/api/matches/{luis['id']}")
    send(client, luis, do="come_back")
    send(client, ana, do="give_to_bot", seat=1)
    client.delete(f"/api/matches/{ana['id']}")
    assert look(client, luis)["may_come_back"]


def test_a_restart_does_not_make_room_for_more_talk(monkeypatch):
    state = client_of().post("/api/matches", json=NEW).json()
    monkeypatch.setattr(room, "MAX_BYTES", file_of(state).stat().st_size)
    assert "no room for more talk" in send(client_of(), state, do="talk", text="hola").json()["error"]


def test_results_count_the_games_of_one_name_and_skip_a_damaged_record():
    client = client_of()
    small = {"rules": {"deck": 10}}
    ana, again, luis = (played_until(client, "over", name=name, **small) for name in ("Ana", "ana", "Luis"))
    Path("data/cut.json").write_text('{"names": ["Ana"')
    file = sorted(path for path in Path("data").glob("2*.json") if "Luis" in path.read_text("utf-8"))[0]
    Path("data/stood-in.json").write_text(file.read_text("utf-8").replace("Luis", "ANA (ppo)"), "utf-8")
    results = client.get(f"/api/results/totals?seat={again['id']}").json()
    assert (results["games"], results["wins"], results["even_share"]) == (4, 2 * ana["seats"][0]["wins"], 2)
    assert results["left_out"] == 2
    assert client.get(f"/api/results/totals?seat={luis['id']}").json()["games"] == 2


def test_the_page_and_the_command_give_a_person_the_same_rating(chupate):
    client = client_of()
    state = played_until(client, "next_game", name="Ana", rules={"players": 2})
    assert client.get(f"/api/results/rating?seat={state['id']}").json() == {"games": 1, "gain": None, "ci95": None}
    play_on(client, state, "over")
    shown = client.get(f"/api/results/rating?seat={state['id']}").json()
    printed = json.loads(chupate("rate", "data", "--name", "Ana", "--json").out)
    assert (shown["games"], shown["gain"], shown["ci95"]) == (2, printed["gain"], printed["ci95"])


def rating_of_a_match(client, name, hints):
    """The page's rating of a person who plays the first card that fits, with a hint for their first so many moves."""
    state = client.post("/api/matches", json=NEW | {"seed": "1", "name": name, "rules": {"deck": 10}}).json()
    while state["waiting"] != "over":
        if state["waiting"] in ("card", "suit") and hints:
            assert client.get(f"/api/matches/{state['id']}/hint").status_code == 200
            hints -= 1
        state = send(client, state, **next_command(state)).json()
    return client.get(f"/api/results/rating?seat={state['id']}").json()


def test_moves_with_a_hint_are_not_rated_as_the_persons_own():
    client = client_of()
    own, helped, led = (rating_of_a_match(client, *player) for player in (("Ana", 0), ("Eva", 1), ("Luis", 1000)))
    assert helped["gain"] not in (None, own["gain"])
    assert (led, own["unmodelled"]) == ({"games": 2, "gain": None, "ci95": None}, [])


def test_the_rating_names_the_opponents_that_its_judge_cannot_model():
    client = client_of()
    ana, _ = states = with_friends(client, "Luis", rules={"deck": 10})
    play_together(client, states, "over")
    assert client.get(f"/api/results/rating?seat={ana['id']}").json()["unmodelled"] == ["Luis"]


def test_the_folder_has_a_limit(monkeypatch):
    monkeypatch.setattr(storage, "MAX_FILES", 1)
    assert [client_of().post("/api/matches", json=NEW).status_code for _ in range(2)] == [200, 507]


def test_by_default_games_go_to_the_platforms_folder_for_user_data(monkeypatch):
    monkeypatch.delenv("CHUPATE_DATA")
    assert storage.DataFolder().path.name == "chupate"
    assert storage.DataFolder().path.is_absolute()


def test_a_folder_that_cannot_be_written_is_refused_at_once(refused):
    Path("in-the-way").touch()
    assert "Choose another --data" in refused("play", "--web", "--port", 0, "--data", "in-the-way")


def test_the_stored_match_goes_on():
    Path("data/matches").mkdir(parents=True)
    shutil.copy(STORED / "match-v1.json", "data/matches/1.json")
    secrets, client = json.loads((STORED / "match-v1.json").read_text("utf-8"))["secrets"], client_of()
    ana, luis = (look(client, {"id": f"1.{secret}"}) for secret in secrets[:2])
    assert [(seat["name"], seat["wins"], seat["glasses"]) for seat in ana["seats"]] == [
        ("Ana", 1, "0"),
        ("Luis", 0, "2½"),
        ("Gato", 0, "7½"),
    ]
    assert (ana["game"], [held["card"] for held in luis["hand"]]) == (2, [5, 14, 15, 17, 33])
    assert send(client, luis, **next_command(luis)).status_code == 200


def test_the_stored_match_with_a_secret_seed_goes_on():
    Path("data-matches").mkdir()
    shutil.copy(STORED / "match-v2.json", "data-matches/1.json")
    secrets, client = json.loads((STORED / "match-v2.json").read_text("utf-8"))["secrets"], client_of()
    luis = look(client, {"id": f"1.{secrets[1]}"})
    assert (luis["game"], [held["card"] for held in luis["hand"]]) == (2, [17, 24, 29, 45, 46])
    assert send(client, luis, **next_command(luis)).status_code == 200


def test_the_stored_match_with_an_offered_seat_goes_on():
    Path("data-matches").mkdir()
    shutil.copy(STORED / "match-v3.json", "data-matches/1.json")
    secrets, client = json.loads((STORED / "match-v3.json").read_text("utf-8"))["secrets"], client_of()
    ana, eva = (look(client, {"id": f"1.{secret}"}) for secret in secrets[:2])
    assert (ana["seats"][1]["name"], len(ana["hand"]), eva["hand"]) == ("Eva", 5, [])
    play_on(client, ana, "next_game")
    assert send(client, look(client, ana), do="next_game").json()["people"] == [0, 1]


def test_the_stored_record_under_house_rules_replays():
    game = load_record(STORED / "record-v4-house-rules.json").game
    assert (game.rules.draw, game.rules.may_draw, game.winner) == ("until", True, 0)


def test_the_stored_record_says_which_moves_had_a_hint():
    game, names = record = load_record(STORED / "record-v2-hinted.json")
    assert (names[:2], record.hinted, game.history[0].seat) == (["Ana", "Luis"], (1,), 0)
    Path("game.json").write_text(
        (STORED / "record-v2-hinted.json").read_text("utf-8").replace("[1],", "[999],"), "utf-8"
    )
    with pytest.raises(InputError, match="a hinted move=999"):
        load_record("game.json")
