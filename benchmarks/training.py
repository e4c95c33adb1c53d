"""Learning, against the peer of peer.py. The curves are drawn in runs/learning.png."""

import os
from pathlib import Path

import peer
import torch
from commands import MARK, SEEDS, shortest_budget
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter
from stopwatch import GAMES, Stopwatch, our_speed, ours
from timing import compare, rate

from chupate.agents import Network
from chupate.arena.plots import save
from chupate.envs import Tables
from chupate.envs.rules import smallest_deck
from chupate.train import Settings

OUR_SECONDS, PEER_SECONDS, WINDOW = 18, 60, 3
PICTURE = Path("runs/learning.png")


def speeds() -> None:
    print("\nTraining against tuned MaskablePPO, decisions learned from a second")
    for players in (2, 4, 8):
        compare(
            f"{players} players",
            lambda players=players: our_speed(players=players, deck=smallest_deck(players)),
            lambda players=players: peer.tuned(Stopwatch(WINDOW), players, changes=peer.FASTEST).speed,
            rounds=3,
        )
    compare(
        "2 players, against MaskablePPO with its defaults",
        our_speed,
        lambda: peer.with_defaults(Stopwatch(1)).speed,
        rounds=3,
    )


def matrix_limit() -> None:
    """Each layer has four products of one size: in the rollout, and forwards and twice backwards in the update."""
    network, products = Network(Settings().width), []
    for layer in network.children():
        layer.register_forward_hook(lambda layer, given, _: products.append((given[0].detach(), layer.weight.detach())))
    tables = Tables(count=1024, seed=0)
    batch = tables.reset()
    for _ in range(20):
        batch = tables.step(batch.action_masks.argmax(1))
    network(*map(torch.from_numpy, batch[:2]))

    def multiply() -> int:
        for inputs, weight in products:
            outputs = inputs @ weight.T
            inputs @ weight.T, outputs.T @ inputs
            if weight is not products[0][1] and weight.shape != network.move.weight.shape:  # features need no gradient
                outputs @ weight
        return tables.count

    compare(
        "2 players, against the matrix products alone",
        our_speed,
        lambda: rate(multiply),
        rounds=3,
        style=".2f",
    )


def headline() -> None:
    cores = os.sched_getaffinity(0)
    budget, whole = shortest_budget(None, OUR_SECONDS)
    print(f"  {MARK:.1%} against heuristic takes {whole:.1f} s with start-up, of which {budget:.1f} s is training")
    os.sched_setaffinity(0, cores)


def race() -> None:
    print(f"\nWins in {GAMES:,} games against heuristic, by seconds of training")
    runs: dict[str, list[Stopwatch]] = {"chupate train": [], "MaskablePPO, tuned": []}
    for seed in SEEDS:
        mine = ours(Stopwatch(OUR_SECONDS, first=0.5, spacing=1.6), seed=seed, minutes=(OUR_SECONDS + 1) / 60)
        theirs = peer.tuned(Stopwatch(PEER_SECONDS, first=3.5, spacing=2), seed=seed)
        for kept, run in zip(runs.values(), (mine, theirs), strict=True):
            kept.append(run)
        print(f"  seed {seed}\n    ours: {mine.curve_in_words}\n    peer: {theirs.curve_in_words}", flush=True)
    draw(runs)


def draw(runs: dict[str, list[Stopwatch]]) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for place, (name, watches) in enumerate(runs.items()):
        for seed, watch in enumerate(watches):
            axes.plot(*zip(*watch.curve, strict=True), f"C{place}.-", linewidth=1, label=None if seed else name)
    axes.axhline(MARK, color="grey", linestyle="--", linewidth=1)
    axes.set(xscale="log", xlabel="Seconds of training on one core", ylabel="Win rate against heuristic")
    axes.set_title(f"Two players, {len(SEEDS)} seeds each, {GAMES:,} games a point")
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right")
    axes.grid(alpha=0.3)
    save(figure, PICTURE)


def main() -> None:
    speeds()
    matrix_limit()
    race()
    headline()
