"""How often a sequential test is right when it stops, and how soon: the figures of docs/evaluation.md.

python benchmarks/sequential.py

It takes 20 minutes on one core. Most runs draw their deals from a pool of real games, whose mean is the truth.
"""

import numpy as np

from chupate.arena import compare, evaluate, rate
from chupate.arena.runner.duplicate import Schedule
from chupate.arena.stats import Moments, best_weight
from chupate.envs import Rules

RUNS, WHOLE_RUNS, POOL, MARGIN = 1000, 200, 60_000, 0.01


def stop(pool, interval, players, most, random):
    """The games and the interval at the first look that decides. `pool` has a column for each deal."""
    blocks = Schedule(Rules(players), [0] + [1] * (players - 1), most // players, 0, margin=MARGIN).blocks()
    drawn = pool[:, :0]
    for _, block, *_ in blocks:
        drawn = np.hstack([drawn, pool[:, random.integers(pool.shape[1], size=len(block) // players)]])
        low, high = interval(drawn, players)
        if low > 0 or high < 0 or max(-low, high) < MARGIN:
            break
    return drawn.shape[1] * players, low, high


def of_evaluate(drawn, players):
    ends = Moments.of(drawn[0] / (1 - 1 / players), True).rate_interval(-1 / (players - 1))
    return [end * (1 - 1 / players) for end in ends]


def of_compare(drawn, players):
    return Moments.of(drawn[0], True).difference_interval(1 / players)


def of_rate(drawn, players):
    weight = best_weight(*drawn) if drawn.shape[1] >= 50 else 0
    return Moments.of(drawn[0] + weight * (drawn[1] - drawn[0]), True).gain_interval(drawn.shape[1] * players)


def simulate(pool, interval, players, truth, runs=RUNS):
    """The median games, and the shares of runs that hold the truth and that find a difference."""
    pool, random = pool - pool.mean(1, keepdims=True) + truth, np.random.default_rng(0)
    most = 15_000 if interval is of_rate else 10**6
    games, lows, highs = np.transpose([stop(pool, interval, players, most, random) for _ in range(runs)])
    held, different = np.mean((lows <= truth) & (truth <= highs)), np.mean((lows > 0) | (highs < 0))
    return f"{100 * truth:+.1f} points: median {np.median(games):,.0f} games, {held:.1%} hold, {different:.1%} differ"


def pools(rules):
    for a, b in [("sample:ppo", "sample:ppo"), ("ppo", "ppo-sober")]:
        wins = evaluate(a, b, rules, POOL, 2026, per_deal=True).per_deal.wins
        yield f"eval {a} {b}", wins[:, :1].T - 1 / rules.players, of_evaluate
    found = compare("ppo", "ppo-sober", "heuristic", rules, POOL, 2026)
    yield "compare ppo ppo-sober", (found.a.per_deal.wins - found.b.per_deal.wins)[:, :1].T, of_compare
    for name in ("sample:ppo", "ppo-sober"):
        rating = rate(name, rules, 600, 2026)
        wins = [game.winner == at % rules.players for at, (game, _) in enumerate(rating.kept)]
        by_game = np.array([rating.by_game, np.subtract(wins, rating.par)])
        yield f"rate {name}", by_game.reshape(2, -1, rules.players).mean(2), of_rate


def main():
    for players in (2, 4):
        for label, pool, interval in pools(Rules(players)):
            for truth in (pool[0].mean(), 0):
                print(f"{players} players, {label}, {simulate(pool, interval, players, truth)}", flush=True)
        runs = [evaluate("heuristic", "heuristic", Rules(players), seed=n, sequential=True) for n in range(WHOLE_RUNS)]
        wrong = sum(run.decision != "equal" for run in runs)
        print(f"{players} players, whole runs of heuristic and itself: {wrong} of {WHOLE_RUNS} differ", flush=True)
    for opponent in ("heuristic", "ppo-sober"):
        games = [evaluate("ppo", opponent, seed=seed, sequential=True).games for seed in range(40)]
        print(f"ppo against {opponent}, 40 seeds: median {np.median(games):,.0f} games, at most {max(games):,}")
    pool = evaluate("ppo", "heuristic", games=POOL, per_deal=True).per_deal.wins[:, :1].T
    for points in (10, 5, 2, 1, 0.5, 0):
        print("Unrelated agents,", simulate(pool, of_evaluate, 2, points / 100, 400))


if __name__ == "__main__":
    main()
