"""Whole training commands, each in a new process, and the strength of their final agents."""

import functools
import math
import os
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from costs import CHUPATE, cost

from chupate.arena import evaluate
from chupate.envs import Rules

MARK, GAMES, SEEDS = 0.605, 400_000, (11, 12, 13)  # the defaults were chosen on other seeds and deals
DEALS_SEED = 2026
CORES = range(os.cpu_count() or 1)


class Finished(NamedTuple):
    seconds: float
    """With starting and finishing."""
    megabytes: float
    win_rate: float


@functools.cache
def finished(package: Path | None, budget: float, cores: int, seed: int, players: int = 2) -> Finished:
    """A default run of `budget` seconds, with `package` as chupate. This checkout then plays its agent."""
    environment = {"PYTHONPATH": str(package.parent)} if package else {}
    flags = f"--minutes {budget / 60} --seed {seed} --players {players} --threads {cores}"
    with tempfile.TemporaryDirectory() as folder:
        os.sched_setaffinity(0, CORES[-cores:])
        seconds, megabytes = cost([*CHUPATE, "train", *flags.split(), "--out", f"{folder}/run"], **environment)
        os.sched_setaffinity(0, CORES)
        won = evaluate(Path(folder, "run"), "heuristic", Rules(players), GAMES, DEALS_SEED).win_rate
        level = evaluate(Path(folder, "run"), "ppo-v1", games=GAMES // 2) if (budget, players) == (180, 2) else None
    run = Finished(seconds, megabytes, won)
    print(f"    {budget:.0f} s, seed {seed}: {won:.2%} won, {seconds:.1f} s in all, {run.megabytes:.0f} MB", end="")
    print(f", {level.win_rate:.2%} against ppo-v1" if level else "", flush=True)
    return run


def mean_run(package: Path | None, budget: float, cores: int, players: int = 2) -> Finished:
    runs = [finished(package, budget, cores, seed, players) for seed in SEEDS]
    return Finished(*map(statistics.mean, zip(*runs, strict=True)))


def shortest_budget(package: Path | None, guess: float) -> tuple[float, float]:
    """The seconds of training on one core that win `MARK` on average, and those of the whole command.

    Budgets go from `guess` by factors of 1.5 until two enclose the mark, and their logarithms are interpolated.
    """
    is_reached = mean_run(package, guess, 1).win_rate >= MARK
    factor = 1 / 1.5 if is_reached else 1.5
    while (mean_run(package, guess * factor, 1).win_rate >= MARK) == is_reached:
        guess *= factor
    near, far = mean_run(package, guess, 1), mean_run(package, guess * factor, 1)
    budget = guess * math.pow(factor, (MARK - near.win_rate) / (far.win_rate - near.win_rate))
    return budget, budget + statistics.mean([near.seconds - guess, far.seconds - guess * factor])
