"""Stopping as soon as the answer is known."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from chupate.arena import compare, evaluate, rate
from chupate.arena.stats import Moments
from chupate.envs import InputError, Rules


@pytest.mark.parametrize(
    ("a", "b", "decision"),
    [("heuristic", "random", "better"), ("random", "heuristic", "worse"), ("random", "random", "equal")],
)
@pytest.mark.parametrize("players", [2, 4])
def test_each_answer_is_found_and_said(a, b, decision, players):
    test = {"rules": Rules(players), "sequential": True, "margin": 0.03}
    for found in evaluate(a, b, **test), compare(a, b, "heuristic", **test):
        assert found.decision == found.as_dict()["decision"] == found.rows()[0]["decision"] == decision
        assert found.verdict.lower().startswith(decision)
        assert found.as_dict()["games"] < 10_000


def test_at_the_limit_there_is_no_decision_and_a_fixed_test_has_none():
    found = evaluate("random", "random", games=100, sequential=True)
    assert (found.games, found.decision, found.verdict[:9]) == (100, None, "Undecided")
    assert evaluate("heuristic", "random", games=2000).decision is None


def test_games_that_were_all_cut_off_decide_nothing():
    test = {"rules": Rules(max_steps=2), "sequential": True, "margin": 0.05}
    results = evaluate("heuristic", "random", **test), compare("heuristic", "random", **test)
    for found in *results, rate("random", judge="search-8", **test):
        assert found.decision is found.as_dict()["decision"] is found.rows()[0]["decision"] is None
        assert found.verdict.startswith("Every game was cut off")
        assert found.as_dict()["games"] < 1000


def test_the_width_is_that_of_the_published_sequence():
    """Waudby-Smith and others (2021), theorem 2.2, with rho squared = 1 / 50."""
    values = np.random.default_rng(0).normal(size=20_000)
    inner = len(values) / 50 + 1
    margin = values.std() * math.sqrt(2 * inner / (len(values) ** 2 / 50) * math.log(math.sqrt(inner) / 0.05))
    assert Moments.of(values, True).interval()[1] - values.mean() == pytest.approx(margin, rel=0.001)


def test_equals_are_seldom_called_different_where_peeking_often_does():
    runs = evaluate("random", "random", games=200 * 512, per_deal=True).per_deal.wins[:, 0].reshape(200, -1)

    def errors(sequential):
        looks = ([Moments.of(wins[:end], sequential).rate_interval() for end in range(16, 257, 16)] for wins in runs)
        return np.mean([any(not low <= 0.5 <= high for low, high in run) for run in looks])

    assert errors(True) < 0.05 and errors(False) > 0.15


class Counted:
    identity = "the lowest action"

    def __init__(self, most=math.inf):
        self.calls, self.most = 0, most

    def act(self, observation, action_mask):
        self.calls += 1
        assert self.calls <= self.most
        return action_mask.argmax()


def test_the_stop_depends_on_the_seed_alone_and_few_games_are_played_beyond_it():
    def figures(bot, **keywords):
        return evaluate(bot, "heuristic", sequential=True, **keywords).as_dict()

    assert figures("ppo", threads=1) == figures("ppo", threads=2)
    alone, busy = Counted(), Counted()
    expected = figures(alone, concurrency=1)
    assert figures(busy, concurrency=8) == expected
    assert busy.calls - expected["agents"][0]["decisions"] < 15 * 2 * (2 * 8 + 1)  # the deals in flight
    with pytest.raises(InputError):
        figures(Counted(alone.calls // 2), concurrency=1, resume="kept")
    assert figures(resumed := Counted(), concurrency=4, resume="kept") == expected
    assert resumed.calls < busy.calls


def test_progress_is_given_the_interval_as_it_narrows():
    widths = []

    def progress(done, total, interval=None):
        widths.extend([interval[1] - interval[0]] if interval else [])

    evaluate("random", "random", sequential=True, margin=0.04, progress=progress)
    assert widths[0] > 3 * widths[-1] > 0


def test_a_rating_stops_too(chupate):
    found = rate("random", sequential=True, judge="search-8")
    assert (found.decision, found.ci95[1] < 0, found.games <= 64) == ("worse", True, True)
    assert found.as_dict() == rate("random", sequential=True, judge="search-8", threads=1).as_dict()
    assert json.loads(chupate("rate", "ppo", "--sequential", "--json").out)["decision"] == "equal"


def test_the_flag_is_in_points_and_is_refused_where_it_has_no_effect(chupate, refused):
    chupate("eval", "random", "random", "--sequential", "--margin", 5, "--out", "found")
    assert json.loads(Path("found/result.json").read_text())["margin"] == 0.05
    assert "sequential" in refused("eval", "random", "random", "--margin", 5)
    assert "matches" in refused("eval", "random", "random", "--sequential", "--matches", 4)
    assert "--sequential" in refused("rate", "found", "--name", "random", "--sequential")
