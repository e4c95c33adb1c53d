"""How often the intervals hold the truth, and what duplicate deals gain: the figures of docs/evaluation.md.

python benchmarks/intervals.py
"""

import math

import numpy as np

from chupate.arena import evaluate
from chupate.envs import Rules

REPEATS, GAMES = 2000, 400


def main() -> None:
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


if __name__ == "__main__":
    main()
