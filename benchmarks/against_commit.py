"""This checkout's speed beside another commit's, by turns on one core.

python benchmarks/against_commit.py COMMIT [--races]

The ratios take about ten minutes. The races, which are whole runs with each side's own defaults, take an hour.
COMMIT is 1.2 or later.
"""

import argparse
import contextlib
import functools
import io
import itertools
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from timing import compare, rate

ROOT = Path(__file__).parents[1]


def table_steps(count: int) -> float:
    from chupate.agents import load_agent
    from chupate.envs import Tables

    tables, agent = Tables(count=count, seed=0), load_agent("random", 0)
    batch, spent, steps = tables.reset(), 0.0, 0
    while spent < 0.2:
        actions, start = agent.act_batch(*batch[:2]), time.perf_counter()
        batch = tables.step(actions)
        spent, steps = spent + time.perf_counter() - start, steps + count
    return steps / spent


def aec_steps() -> float:
    from chupate.envs import env

    table, choose = env(), random.Random(0).choice

    def one_game() -> int:
        table.reset()
        for _ in table.agent_iter():
            seen, _, terminated, truncated, _ = table.last()
            table.step(None if terminated or truncated else choose(seen["action_mask"].nonzero()[0]))
        return len(table.game.history)

    return rate(one_game, 0.2)


def training(threads: int, **settings: Any) -> float:
    from stopwatch import our_speed

    return our_speed(131_072 * threads, threads, **settings)


@functools.cache
def searcher() -> tuple[Any, list[Any]]:
    """The search, and the first choice of each of some deals."""
    from chupate.agents import load_agent
    from chupate.envs import Tables

    tables = Tables(count=16, seed=0)
    return load_agent("search", 0), [*tables.reset()[:2], tables.histories()]


def searching() -> float:
    import torch

    torch.set_num_threads(1)
    agent, positions = searcher()
    return rate(lambda: len(agent.act_batch(*positions)), 0.2)


SOAP = {"optimizer": "soap", "width": 96, "tables": 1024, "batch_size": 4096}
ADAM = {"optimizer": "adam", "width": 128, "tables": 2048, "batch_size": 2048}
WORKS = {
    "Tables.step, 1,024 tables": (lambda: table_steps(1024), 41),
    "Tables.step, 10,240 tables": (lambda: table_steps(10_240), 41),
    "The AEC loop": (aec_steps, 21),
    "Search, decisions": (searching, 15),
    "Decisions learned from, by SOAP": (lambda: training(1, **SOAP), 7),
    "Decisions learned from, by Adam": (lambda: training(1, **ADAM), 7),
    "By SOAP on two cores": (lambda: training(2, **SOAP), 7),
    "By Adam on two cores": (lambda: training(2, **ADAM), 7),
}


@contextlib.contextmanager
def process(package: Path) -> Iterator[subprocess.Popen[str]]:
    """This script, answering each name of a work with its rate, with `package` as chupate."""
    environment = os.environ | {"PYTHONPATH": str(package.parent), "OMP_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, __file__], env=environment, stdin=-1, stdout=-1, text=True) as child:
        yield child


def ask(child: subprocess.Popen[str], name: str) -> float:
    assert child.stdin and child.stdout
    print(name, file=child.stdin, flush=True)
    return float(child.stdout.readline())


def speeds(packages: dict[str, Path]) -> None:
    with process(packages["ours"]) as now, process(packages["peer"]) as then:
        with ThreadPoolExecutor() as pool:  # they compile side by side, and then take turns
            list(pool.map(lambda child: [ask(child, name) for name in WORKS], (now, then)))
        for name, (_, rounds) in WORKS.items():
            for child in now, then:
                os.sched_setaffinity(child.pid, sorted(os.sched_getaffinity(0))[-2 if "two cores" in name else -1 :])
            compare(name, lambda name=name: ask(now, name), lambda name=name: ask(then, name), rounds, ".2f")


def race(packages: dict[str, Path]) -> None:
    from commands import MARK, SEEDS, finished, mean_run, shortest_budget

    for (side, package), guess in zip(packages.items(), (18, 81), strict=True):
        budget, whole = shortest_budget(package, guess)
        print(f"  {side}: {MARK:.1%} takes {budget:.1f} s of one core, and {whole:.1f} s with start-up", flush=True)
    for players in 2, 4:
        print(f"  Three minutes on two cores with {players} players, ours and the peer by turns")
        for seed, package in itertools.product(SEEDS, packages.values()):
            finished(package, 180, 2, seed, players)
        for side, package in packages.items():
            run = mean_run(package, 180, 2, players)
            print(f"  {side}: {run.win_rate:.2%} won, {run.megabytes:.0f} MB", flush=True)


def main(commit: str, races: bool) -> None:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        packages = {side: Path(folder, side, "chupate") for side in ("ours", "peer")}
        files.extractall(packages["peer"], filter="data")
        packages["ours"].parent.mkdir()
        packages["ours"].symlink_to(ROOT)
        print(f"A second, with {commit} as the peer. Medians, with ranges.")
        speeds(packages)
        if races:
            race(packages)


if __name__ == "__main__":
    if sys.argv[1:]:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("commit")
        parser.add_argument("--races", action="store_true")
        main(**vars(parser.parse_args()))
    else:
        for line in sys.stdin:
            name = line.strip()
            print(WORKS[name][0](), flush=True)
