"""How often the intervals hold the truth, and what shared deals gain: the figures of docs/evaluation.md.

python benchmarks/intervals.py [evaluate | compare]

Each part takes some minutes.
"""

import math
import sys
from dataclasses import replace

import numpy as np

from chupate.arena import compare, evaluate
from chupate.arena.comparison import Comparison, paired
from chupate.arena.evaluation import DealOutcomes
from chupate.envs import Rules

REPEATS, GAMES = 2000, 400


def of_evaluate() -> None:
    for players in (2, 4):
        rules = Rules(players)
        truth = evaluate("heuristic", "random", rules, 2_000_000, seed=REPEATS).win_rate
        intervals = [evaluate("heuristic", "random", rules, GAMES, seed, threads=1).ci95 for seed in range(REPEATS)]
        held = np.mean([low <= truth <= high for low, high in intervals])
        print(f"{players} players: {held:.1%} of {REPEATS:,} intervals, of {GAMES} games each, hold {truth:.2%}")

    for agent, opponent in [("heuristic", "random"), ("ppo", "heuristic"), ("ppo", "ppo-sober")]:
        for players in (2, 4):
            result = evaluate(agent, opponent, Rules(players), 100_000)
            margin = (result.ci95[1] - result.ci95[0]) / 2
            plain = 1.96 * math.sqrt(result.win_rate * (1 - result.win_rate) / result.games)
            print(f"{agent} against {opponent}, {players} players: ±{100 * margin:.3f} points,", end=" ")
            print(f"{margin / plain:.2f} of the ±{100 * plain:.3f} of {result.games:,} independent games")


def coverage(whole: Comparison, deals: int) -> tuple[float, float]:
    """Cut a long comparison into short ones. How many of their intervals hold its differences, in wins and drinks?"""
    held = []
    for start in range(0, len(whole.a.per_deal.seeds), deals):
        a, b = (
            replace(each, per_deal=DealOutcomes(*(column[start : start + deals] for column in each.per_deal)))
            for each in (whole.a, whole.b)
        )
        part = paired(a, b)
        checks = (part.ci95, whole.difference), (part.drinks_ci95, whole.drinks_difference)
        held.append([low <= truth <= high for (low, high), truth in checks])
    return tuple(np.mean(held, 0))


def of_compare() -> None:
    for players in (2, 4):
        whole = compare("heuristic", "random", "heuristic", Rules(players), REPEATS * GAMES)
        for games in (20, 100, GAMES):
            wins, drinks = coverage(whole, games // players)
            print(f"{players} players, {whole.a.games // games:,} comparisons of {games} games:", end=" ")
            print(f"{wins:.1%} hold the difference in wins, and {drinks:.1%} that in drinks", flush=True)

    for a, b in [("heuristic", "random"), ("ppo", "ppo-sober")]:
        found = compare(a, b, "heuristic")
        margin, *apart = ((each.ci95[1] - each.ci95[0]) / 2 for each in (found, found.a, found.b))
        print(f"{a} minus {b}, against heuristic: ±{100 * margin:.2f} points from {found.a.games:,} games,", end=" ")
        print(f"{margin / math.hypot(*apart):.2f} of that of two evaluations on different deals")


if __name__ == "__main__":
    parts = {"evaluate": of_evaluate, "compare": of_compare}
    for name in sys.argv[1:] or parts:
        parts.get(name, lambda: sys.exit(__doc__))()
