"""The figures of docs/search.md. All of them take about two hours of one core.

python benchmarks/search.py [PART ...]

Matches are played in rounds, which are kept in runs/search-benchmark. So the script carries on after a stop, and
several copies can play different parts at once.
"""

import functools
import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from chupate.agents import load_agent, save_agent
from chupate.agents.loading import read_agent
from chupate.arena import evaluate, rate, review
from chupate.arena.reports import percent, points
from chupate.arena.stats import Moments
from chupate.envs import Game, Rules
from chupate.envs.records import retrace
from chupate.support.files import write_file
from chupate.train import Settings, train
from chupate.train.exploit import RESPONSE_DEALS, by_search, searching_response

SEED, ROUND = 20_261_000, 200  # nothing was tuned on these seeds
KEPT = Path("runs/search-benchmark")
# The agent, its opponent, the players and the games.
MATCHES = {
    "ppo": ("search", "ppo", 2, 7000),
    "probe": ("probe", "ppo", 2, 3000),
    "probe-memory": ("probe", "ppo-memory", 2, 1000),
    "probe-sober": ("probe", "ppo-sober", 2, 1000),
    "heuristic": ("search", "heuristic", 2, 4000),
    "montecarlo": ("search", "montecarlo", 2, 4000),
    "random": ("search", "random", 2, 4000),
    "four": ("search", "ppo", 4, 1000),
    "16": ("search-16", "ppo", 2, 2000),
    "64": ("search-64", "ppo", 2, 2000),
    "memory": ("search@ppo-memory", "ppo", 2, 1000),
}
EXAMPLES = Path(__file__).parents[1] / "examples"
RECIPES = {
    "constant": (None, {"entropy": 0.06}),
    "fading": ("fading_entropy.py:FadingEntropy", {"entropy": 0.2}),
    "magnet": ("magnet.py:Magnet", {"entropy": 0.03, "algorithm_kwargs": {"magnet": 0.1, "rate": 0.05}}),
}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def play_round(agent: str, opponent: str, players: int, seed: int) -> dict:
    """The agent's share of each deal's games, ppo's on the same deals, and the agent's CPU time."""

    def shares(name: str) -> list[float]:
        player = searching_response(read_agent(opponent)) if name == "probe" else name
        return (
            evaluate(player, opponent, Rules(players), ROUND, seed, per_deal=True, threads=1)
            .per_deal.wins[:, 0]
            .tolist()
        )

    start = time.process_time()
    return {"agent": shares(agent), "seconds": time.process_time() - start, "ppo": shares("ppo")}


def match(part: str) -> None:
    agent, opponent, players, games = MATCHES[part]
    rounds = []
    for number in range(games // ROUND):
        path = KEPT / f"{part}-{number}.json"
        if not path.exists():
            write_file(path, json.dumps(play_round(agent, opponent, players, SEED + number)))
        rounds.append(json.loads(path.read_text()))
    own, plain = (np.concatenate([each[key] for each in rounds]) for key in ("agent", "ppo"))
    wins, gain = Moments.of(own), Moments.of(100 * (own - plain))
    low, high = gain.interval() or (0, 0)
    row(
        *(agent, opponent, players, f"{games:,}", percent(wins.mean, wins.rate_interval())),
        f"ppo wins {plain.mean():.1%}: {gain.mean:+.1f} ({low:+.1f} to {high:+.1f})",
        f"{np.median([each['seconds'] for each in rounds]) / ROUND:.3f} s a game",
    )


def kept_row(name: str, measure: Callable[[], list[str]]) -> None:
    path = KEPT / f"{name}.json"
    if not path.exists():
        write_file(path, json.dumps(measure()))
    row(name, *json.loads(path.read_text()))


def four_rated() -> None:
    """With four players, from the moves. The judge knows that the others are ppo, and trusts no network's value."""
    bare = KEPT / "bare.safetensors"  # it does not say how it was trained, so playouts go on to the end
    if not bare.exists():
        save_agent(load_agent("ppo").network, bare)
    judge = replace(read_agent(f"search-v1-128@{bare}"), opponent_model=read_agent("ppo"))

    def rated(agent: str, games: int) -> list[str]:
        start = time.process_time()
        found = rate(agent, Rules(4), games, SEED, judge=judge, threads=1)
        won = percent(found.win_rate, found.win_rate_ci95)
        return [f"{games:,}", points(found.gain, found.ci95), won, f"{time.process_time() - start:.0f} s"]

    print("Playouts, games, the gain on ppo in points, games won")
    for name, agent, games in ("short", "search", 1200), ("to-the-end", f"search@{bare}", 600):
        kept_row(f"four-{name}", functools.partial(rated, agent, games))


def robust() -> None:
    """The small decks' baselines on 40 cards, from ppo-memory: how much a search that knows each one gains."""
    fresh = {"init": "ppo-memory", "greedy": False, "steps": 10_000_000, "threads": 1, "workers": 1, "eval_games": 100}
    shared = fresh | {
        "optimizer": "soap",
        "learning_rate": 0.0015,
        "gae_lambda": 0.9,
        "tables": 4096,
        "batch_size": 4096,
    }
    targets = ["sample:ppo-memory"]
    for name, (algorithm, own) in RECIPES.items():
        targets.append(str(folder := KEPT / name))
        settings = Settings(**shared | own, out=folder)
        train(settings, resume=folder if folder.exists() else None, algorithm=algorithm and f"{EXAMPLES / algorithm}")

    def probed(target: str) -> list[str]:
        found = by_search(read_agent(target), Rules(), 1000, SEED, RESPONSE_DEALS, threads=1)
        plain = evaluate(target, "heuristic", games=200_000, seed=SEED, threads=1)
        return [points(found.margin, found.ci95), percent(plain.win_rate, plain.ci95)]

    print("Target, the search's margin from the moves of 1,000 games, wins in 200,000 against heuristic")
    for target in targets:
        kept_row(f"robust-{Path(target).name.removeprefix('sample:')}", functools.partial(probed, target))


def games_of(agent: str, rules: Rules, count: int) -> Iterator[tuple[Game, int]]:
    """Games against ppo, each on a deal of its own, with the agent's seat."""
    kept = evaluate(agent, "ppo", rules, count * rules.players, SEED, keep=count * rules.players, threads=1).kept
    for deal in range(count):
        yield kept[deal * rules.players + deal % rules.players][0], deal % rules.players


def reviews() -> None:
    print("Agent, games, points charged a game")
    chances, results = [], []
    for agent, count in ("random", 60), ("heuristic", 100), ("ppo", 500):
        totals = []
        for game, seat in games_of(agent, Rules(), count):
            found = review(game, seat)
            totals.append(100 * found.total)
            if agent == "ppo":
                chances.append(np.array([each.chance for each in found.decisions]))
                results.append(game.winner == seat)
        low, high = Moments.of(totals).interval() or (0, 0)
        row(agent, count, f"{np.mean(totals):.1f} ({low:.1f} to {high:.1f})")
    print("Chance given, positions, their mean chance, the share won")
    for low in np.arange(0, 1, 0.2):
        inside = [each[(each >= low) & (each < low + 0.2 + (low > 0.7))] for each in chances]
        counts = np.array([len(each) for each in inside])
        won = counts @ results / counts.sum()
        margin = 1.96 * np.linalg.norm(counts * (np.array(results) - won)) / counts.sum()  # a game is one unit
        given = f"{np.concatenate(inside).mean():.1%}"
        row(
            f"{low:.0%} to {low + 0.2:.0%}",
            counts.sum(),
            given,
            percent(won, (max(won - margin, 0), min(won + margin, 1))),
        )


def times() -> None:
    import resource

    print("Players, decisions, and the CPU time of one at a time in ms: median, 99th percentile, longest")
    agent = load_agent("search", 0)
    for rules, count in (Rules(), 40), (Rules(8, 48), 6):
        taken = []
        for game, _ in games_of("ppo", rules, count):
            for position in retrace(game):
                if len(position.legal_actions()) > 1:
                    seen = *position.observe(position.seat).values(), position.seen_by(position.seat)
                    if not taken:
                        agent.action_values(seen[-1])  # loads the compiled code
                    start = time.process_time()
                    agent.act(*seen)
                    taken.append(1000 * (time.process_time() - start))
        row(rules.players, len(taken), *np.percentile(taken, [50, 99, 100]).round())
    print(f"Peak memory on Linux: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


PARTS: dict[str, Callable[[], None]] = {part: functools.partial(match, part) for part in MATCHES}
PARTS |= {"four-rated": four_rated, "robust": robust, "review": reviews, "times": times}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown part {unknown.pop()!r}. Choose from: {', '.join(PARTS)}.")
    torch.set_num_threads(1)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
