"""The tables of docs/rating.md: `rate` beside games really played. They take about 20 minutes of one core.

python benchmarks/rating.py [saved | agents | coverage]

The work is kept in runs/rate-benchmark, so the script carries on after a stop.
"""

import functools
import json
import math
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sb3_contrib import MaskablePPO

from chupate.agents import load_agent
from chupate.arena import compare, evaluate, rate
from chupate.arena.rating import Rating
from chupate.arena.stats import Moments, best_weight
from chupate.envs import Rules
from chupate.support.files import write_file
from chupate.support.system import torch_threads
from chupate.train import Settings, SingleSeatVecEnv, train

KEPT = Path("runs/rate-benchmark")
SHORT, STOCK = KEPT / "short", KEPT / "stock.zip"
RATED_SEED, PLAYED_SEED = 20_262_000, 20_263_000  # no agent or judge was chosen on these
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
OPPONENTS = "random", "heuristic", "ppo-sober", "ppo"
SAVED_GAMES, COMPARED_GAMES = 1000, 200_000
RESAMPLES = 10_000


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


@functools.cache
def rating_of_agent(part: str) -> Rating:
    agent, players, games, _ = ROWS[part]
    return rate(agent, Rules(players), games, RATED_SEED, threads=1, resume=KEPT / part)


@functools.cache
def rating_of_saved(opponent: str, players: int) -> Rating:
    """Games of `heuristic`, under a person's name, so that an opponent `heuristic` is not rated too."""
    games = evaluate("heuristic", opponent, Rules(players), SAVED_GAMES, RATED_SEED, keep=SAVED_GAMES, threads=1).kept
    for number, (_, names) in enumerate(games):
        names[number % players] = "Ana"
    return rate(games, name="Ana", seed=RATED_SEED, threads=1, resume=KEPT / f"saved-{opponent}-{players}")


def cells(found: Rating, played: dict) -> list[str]:
    """The gain from the moves, that from the games played, and their difference."""
    rated = figure(found.gain, found.ci95, found.games)
    bias = {"points": rated["points"] - played["points"], "margin": math.hypot(rated["margin"], played["margin"])}
    return [f"{cell['points']:+.1f} ± {cell['margin']:.1f}" for cell in (rated, played, bias)]


def print_row(*row: object) -> None:
    print("|", " | ".join(map(str, row)), "|", flush=True)


def played_gain(opponent: str, players: int) -> dict:
    found = compare("heuristic", "ppo", opponent, Rules(players), COMPARED_GAMES, PLAYED_SEED, threads=1)
    return figure(found.difference, found.ci95, found.a.games)


def played_margin(agent: str, players: int, games: int) -> dict:
    result = evaluate(agent, "ppo", Rules(players), games, PLAYED_SEED, threads=1)
    return figure(result.win_rate - result.even_share, result.ci95, result.games)


def of_saved_games() -> None:
    print_row("Opponent", "Players", "From the moves", "Played", "The bias")
    for players in (2, 4):
        for opponent in OPPONENTS:
            played = kept(f"saved-{opponent}-{players}-played", functools.partial(played_gain, opponent, players))
            print_row(opponent, players, *cells(rating_of_saved(opponent, players), played))


def of_agents() -> None:
    train_agents()
    print_row("Agent", "Players", "Games rated", "From the moves", "Played", "The bias", "One game is worth")
    for part, (agent, players, _, games) in ROWS.items():
        found = rating_of_agent(part)
        if not games:
            print_row(agent, players, f"{found.games:,}", f"{100 * found.gain:+.1f} ± {50 * np.ptp(found.ci95):.1f}")
            continue
        played = kept(f"{part}-played", functools.partial(played_margin, agent, players, games))
        worth = played["margin"] ** 2 * played["games"] / ((50 * np.ptp(found.ci95)) ** 2 * found.games)
        print_row(agent, players, f"{found.games:,}", *cells(found, played), f"{worth:.1f}")


def coverage(found: Rating, players: int, games: int) -> float:
    """Draw deals from a long rating. How many of their intervals hold its mean?"""
    gains = np.reshape(found.by_game, (-1, players)).mean(1)
    margins = gains
    if found.result:
        won = [game.winner == number % players for number, (game, _) in enumerate(found.kept)]
        margins = np.reshape(won, (-1, players)).mean(1)
        margins += gains.mean() - margins.mean()  # both estimate one truth
    deals, held = -(-games // players), 0
    for drawn in np.random.default_rng(0).integers(len(gains), size=(RESAMPLES, deals)):
        weight = best_weight(gains[drawn], margins[drawn]) if deals >= 50 else 0  # as `rate` mixes them
        low, high = Moments.of(gains[drawn] + weight * (margins - gains)[drawn]).gain_interval(deals * players)
        held += low <= gains.mean() <= high
    return held / RESAMPLES


def of_intervals() -> None:
    train_agents()
    sizes = 10, 30, 100, 300
    print_row("Rating", "Players", *(f"{games} games" for games in sizes))
    ratings = [(ROWS[part][0], ROWS[part][1], rating_of_agent(part)) for part in ROWS]
    ratings += [(f"against {name}", seats, rating_of_saved(name, seats)) for seats in (2, 4) for name in OPPONENTS]
    for name, players, found in ratings:
        print_row(name, players, *(f"{coverage(found, players, games):.1%}" for games in sizes))


if __name__ == "__main__":
    parts = {"saved": of_saved_games, "agents": of_agents, "coverage": of_intervals}
    with torch_threads(1):
        for name in sys.argv[1:] or parts:
            parts.get(name, lambda: sys.exit(__doc__))()
