"""The table of docs/rating.md: `rate` beside games really played. It takes about 10 minutes of one core.

python benchmarks/rating.py [ROW ...]

Each part is kept in runs/rate-benchmark, so the script carries on after a stop.
"""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sb3_contrib import MaskablePPO

from chupate.agents import load_agent
from chupate.agents.networks.running import torch_threads
from chupate.arena import evaluate, rate
from chupate.envs import Rules
from chupate.support.files import write_file
from chupate.train import Settings, SingleSeatVecEnv, train

KEPT = Path("runs/rate-benchmark")
SHORT, STOCK = KEPT / "short", KEPT / "stock.zip"
RATED_SEED, PLAYED_SEED = 20_262_000, 20_263_000  # nothing was tuned on these
# The agent, the players, the games rated and the games played.
ROWS = {
    "short": (str(SHORT), 2, 2000, 30_000),
    "sober": ("ppo-sober", 2, 1000, 30_000),
    "heuristic": ("heuristic", 2, 1000, 30_000),
    "random": ("random", 2, 600, 30_000),
    "stock": (f"sb3:{STOCK}", 2, 600, 30_000),
    "montecarlo": ("montecarlo-100", 2, 1000, 30_000),
    "sober-4": ("ppo-sober", 4, 600, 30_000),
    "heuristic-4": ("heuristic", 4, 600, 30_000),
    "random-4": ("random", 4, 400, 30_000),
    "search": ("search", 2, 600, 0),  # benchmarks/search.py plays its 7,000
}


def train_agents() -> None:
    """A default run of about half a minute, and sb3-contrib's MaskablePPO as in examples/stock_maskable_ppo.py."""
    if not SHORT.exists():
        train(Settings(steps=1_500_000, threads=1, out=SHORT))
    if not STOCK.exists():
        tables = SingleSeatVecEnv(512, opponents=load_agent("heuristic"), scaled=True)
        model = MaskablePPO("MlpPolicy", tables, n_steps=16, batch_size=1024, n_epochs=2, learning_rate=0.002, seed=0)
        model.learn(250_000).save(STOCK)


def kept(name: str, measure: Callable[[], dict]) -> dict:
    path = KEPT / f"{name}.json"
    if not path.exists():
        write_file(path, json.dumps(measure()))
    return json.loads(path.read_text())


def figure(mean: float, ci95: tuple[float, float], games: int) -> dict:
    return {"points": 100 * mean, "margin": 50 * float(np.ptp(ci95)), "games": games}


def row(part: str) -> None:
    agent, players, rated_games, played_games = ROWS[part]

    def rated() -> dict:
        found = rate(agent, Rules(players), rated_games, RATED_SEED, threads=1)
        return figure(found.gain, found.ci95, found.games) | {"weight": found.weight_of_wins}

    def played() -> dict:
        result = evaluate(agent, "ppo", Rules(players), played_games, PLAYED_SEED, threads=1)
        return figure(result.win_rate - result.even_share, result.ci95, result.games)

    moves = kept(f"{part}-rated", rated)
    if not played_games:
        print(f"| {agent} | {players} | {moves['points']:+.1f} ± {moves['margin']:.1f} | {moves['games']:,} |")
        return
    games = kept(f"{part}-played", played)
    worth = games["margin"] ** 2 * games["games"] / (moves["margin"] ** 2 * moves["games"])
    bias = f"{moves['points'] - games['points']:+.1f} ± {math.hypot(moves['margin'], games['margin']):.1f}"
    figures = [f"{each['points']:+.1f} ± {each['margin']:.1f} | {each['games']:,}" for each in (moves, games)]
    print("|", " | ".join([agent, str(players), *figures, bias, f"{worth:.1f}"]), "|", flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(ROWS):
        sys.exit(f"Unknown row {unknown.pop()!r}. Choose from: {', '.join(ROWS)}.")
    print("Agent, players, from the moves, games, played, games, the difference, duplicate games that one is worth")
    with torch_threads(1):
        train_agents()
        for name in sys.argv[1:] or ROWS:
            row(name)
