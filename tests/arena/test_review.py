"""Game review: in Python, as a command, and in the terminal."""

import io
import json
from pathlib import Path

import pytest
from table import card, finished_game, play

from chupate.arena import evaluate, review
from chupate.envs import Game, InputError, Rules, save_record

QUICK = "search-64"
BY_HAND = """
hand: 12o 3o 5c 4e 1b
top: 6o
I play 3o
seat 1 plays 7o
"""


def test_throwing_a_sure_win_away_is_the_costliest_move():
    game = play(Game.position(hands=["12o 3o", "5o"], top="6o"), "3o 5o")
    found = review(game, 0)
    (blunder,) = found.mistakes
    assert (blunder.number, blunder.action, blunder.best) == (1, card("3o"), card("12o"))
    assert (blunder.values[card("12o")], found.advice) == (1, None)
    assert found.total == blunder.cost == 1 - blunder.chance > 0.3
    assert blunder.history == Game.position(hands=["12o 3o", "5o"], top="6o").seen_by(0)


def test_a_choice_between_twins_is_no_mistake():
    game = play(Game.position(hands=["6c 6e 4b", "3c 5e 1b"], top="6o"), "6c")
    found = [review(game, 0, agent=QUICK, seed=seed).decisions[0] for seed in range(12)]
    assert any(each.cost > 0.01 for each in found)
    assert not any(each.mistake for each in found)


def test_it_uses_only_what_the_seat_knew():
    game = finished_game(Rules(3, speech=True), 1)
    found = review(game, 1, agent="search-8")
    assert found == review(game.resample(1, seed=0), 1, agent="search-8") == review(game.seen_by(1), agent="search-8")
    assert [game.history[each.number - 1] for each in found.decisions] == [(1, each.action) for each in found.decisions]
    assert all(len(each.values) > 1 for each in found.decisions)


def test_random_is_charged_more_than_ppo():
    kept = evaluate("random", "ppo", games=16, keep=16).kept
    totals = {
        name: sum(review(game, names.index(name), agent=QUICK).total for game, names in kept)
        for name in ("random", "ppo")
    }
    assert totals["random"] > 2 * totals["ppo"]


def test_the_command_reviews_a_record(chupate):
    games = (finished_game(Rules(), seed) for seed in range(20))
    game = next(game for game in games if review(game, 1, agent=QUICK).mistakes)
    save_record(game, "game.json", ["Ana", "[bold]Luis"])
    words = ["review", "game.json", "--seat", 1, "--agent", QUICK]
    report, found = json.loads(chupate(*words, "--json").out), review(game, 1, agent=QUICK)
    assert [each["cost"] for each in report["decisions"]] == [each.cost for each in found.decisions]
    assert report["total"] == found.total > 0
    said = chupate(*words).out
    assert "[bold]Luis, in seat 1" in said
    assert f"cost {100 * found.total:.1f} points" in said


def test_the_command_advises_on_a_history_written_by_hand(chupate):
    Path("table.txt").write_text(BY_HAND, "utf-8-sig", newline="\r\n")
    assert "Advice: Rey de oros." in chupate("review", "table.txt", "--agent", QUICK).out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table.txt --seat 1", "history of seat 0"),
        ("table.txt --agent ppo", "made by a search"),
        ("game.json --seat 2", "seat=2"),
        ("nothing.json", "nothing.json"),
    ],
)
def test_a_mistake_is_named(refused, words, message):
    Path("table.txt").write_text(BY_HAND)
    save_record(Game(seed=0), "game.json")
    assert message in refused("review", *words.split())


def test_a_game_needs_a_seat():
    with pytest.raises(InputError, match="whose play"):
        review(Game(seed=0))


def test_the_terminal_hints_with_chances_and_reviews_each_game(chupate, monkeypatch):
    tries = "".join(f"{number}\n" for number in range(1, 13)) + "d\n"
    monkeypatch.setattr("sys.stdin", io.StringIO("h\n" + tries * 40))
    said = chupate("play", "--players", 2, "--no-speech", "--seed", 1, "--opponents", "heuristic").out
    assert "Your chance of winning this game, with each move:" in said
    assert said.count("Review: ") == 1
