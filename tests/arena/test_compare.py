"""Paired comparisons, and each deal's outcomes."""

import csv
import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from paths import ROOT
from scipy.stats import ttest_rel

from chupate.agents import AgentError
from chupate.arena import compare, evaluate
from chupate.envs import InputError, Rules


def test_the_intervals_hold_the_true_difference_about_95_times_in_100():
    coverage = runpy.run_path(ROOT / "benchmarks/intervals.py")["coverage"]
    wins, drinks = coverage(compare("heuristic", "random", games=40_000), deals=50)
    assert 0.92 <= wins <= 0.98
    assert 0.92 <= drinks <= 0.98


def test_a_comparison_is_a_paired_t_test_of_two_evaluations():
    found = compare("random", "heuristic", rules=Rules(3), games=6000, seed=4)
    a, b = (evaluate(name, "heuristic", Rules(3), 6000, 4, per_deal=True) for name in ("random", "heuristic"))
    assert (found.a, found.b) == (a, b)
    assert np.array_equal(a.per_deal.seeds, b.per_deal.seeds)
    assert found.difference == pytest.approx(a.win_rate - b.win_rate)
    assert found.drinks_difference == pytest.approx(a.standings[0].drinks_reward - b.standings[0].drinks_reward)
    for interval, name, within in (found.ci95, "wins", 2e-4), (found.drinks_ci95, "drinks_reward", 3e-3):
        paired = ttest_rel(getattr(a.per_deal, name)[:, 0], getattr(b.per_deal, name)[:, 0])
        assert interval == pytest.approx(paired.confidence_interval(), abs=within)


def test_each_deals_outcomes_are_those_of_its_games():
    result = evaluate("heuristic", ["random", "montecarlo-1"], Rules(3, max_steps=40), 60, keep=60, per_deal=True)
    outcomes, deals = result.per_deal, [result.kept[start : start + 3] for start in range(0, 60, 3)]
    assert outcomes.seeds.tolist() == [games[0][0].seed for games in deals]
    assert 0 < result.cut_off < 60
    for row, games in enumerate(deals):
        assert outcomes.cut_off[row] == pytest.approx(np.mean([game.winner is None for game, _ in games]))
        for column, name in enumerate(result.labels):
            seats = [(game, names.index(name)) for game, names in games]
            assert outcomes.wins[row, column] == pytest.approx(np.mean([game.winner == seat for game, seat in seats]))
            drunk = np.mean([game.half_glasses[seat] / 2 for game, seat in seats])
            assert outcomes.glasses[row, column] == pytest.approx(drunk)
    assert evaluate("random", "random", games=2).per_deal is None


@pytest.mark.parametrize("games", [1, 2000])
def test_an_agent_beside_itself_differs_by_nothing_and_the_interval_keeps_a_width(chupate, games):
    report = json.loads(chupate("compare", "random", "random", "--games", games, "--json").out)
    assert report["ci95"][0] < report["difference"] == 0 < report["ci95"][1] <= min(1, 3 / games)
    assert report["drinks_ci95"][0] < report["drinks_difference"] == 0 < report["drinks_ci95"][1]
    assert "random (1) and random (2) had the same wins" in report["verdict"]


def test_a_lead_on_two_deals_proves_nothing():
    found = [compare("heuristic", "random", "random", games=4, seed=seed, threads=1) for seed in range(10)]
    ahead = [each for each in found if each.difference > 0]
    assert ahead
    assert all(-1 <= each.ci95[0] < 0 < each.difference <= each.ci95[1] <= 1 for each in ahead)


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ("heuristic random", r"real: in wins, heuristic is [\d.]+ points above random"),
        ("random heuristic", r"real: in wins, random is [\d.]+ points below heuristic"),
        ("random heuristic", "drinks reward, heuristic is better"),
        ("random heuristic --games 6", "No real difference shows: in wins"),
        ("random heuristic --max-steps 2", "Every game was cut off"),
        ("random heuristic --max-steps 20", "Nobody wins a cut-off game"),
    ],
)
def test_the_verdict_names_the_better_agent_or_says_why_not(chupate, words, verdict):
    assert re.search(verdict, chupate("compare", "--games", 1000, *words.split()).out)


def test_the_command_saves_what_the_function_finds(chupate, refused):
    Path("bot.py").write_text("def play(observation, mask):\n    return mask.argmax()\n")
    command = ["compare", "heuristic", "bot.py:play", "--against", "random", "heuristic", "--speech", "--games", 90]
    printed = json.loads(chupate(*command, "--seed", 3, "--out", "o", "--json").out)
    found = compare("heuristic", "bot.py:play", ["random", "heuristic"], Rules(3, speech=True), 90, 3)
    assert printed == json.loads(Path("o/comparison.json").read_text())
    assert (printed["difference"], printed["ci95"]) == (found.difference, list(found.ci95))
    (row,) = csv.DictReader(Path("o/comparison.csv").read_text().splitlines())
    assert (float(row["difference_low"]), float(row["b_win_rate"])) == (found.ci95[0], found.b.win_rate)
    assert row["b_sha256"] == printed["sha256"]["bot.py:play"]
    assert "never overwritten" in refused(*command, "--out", "o")


def test_a_fault_in_b_does_not_wait_for_the_games_of_a_slow_a():
    def slow(observation, mask):
        pytest.fail("It should not have been asked.")

    slow.slow = True
    with pytest.raises(InputError, match="Unknown agent"):
        compare(slow, "nobody")
    with pytest.raises(AgentError):
        compare(slow, lambda observation, mask: -1)
    with pytest.raises(InputError, match="10,000,000"):
        compare(slow, "random", games=10**8)


def test_progress_counts_the_games_of_both():
    calls = []
    compare("random", "heuristic", games=3000, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert calls[0] < calls[-1] == (6000, 6000)
