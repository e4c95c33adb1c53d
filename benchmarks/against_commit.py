"""This checkout's speed beside another commit's, by turns on one core.

python benchmarks/against_commit.py COMMIT [--races]

The ratios take about five minutes, and the races to 60% against heuristic as long again. COMMIT is 1.2 or later.
"""

import argparse
import contextlib
import functools
import io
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


def training() -> float:
    from stopwatch import our_speed

    return our_speed(2)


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


def seconds_to_60(seed: int) -> float:
    from stopwatch import Stopwatch, ours

    watch = ours(Stopwatch(180, first=10, goal=0.6, spacing=1.25), seed=seed)
    print(f"    {watch.curve_in_words}", file=sys.stderr)
    return watch.time_to(0.6)


WORKS = {
    "Tables.step, 1,024 tables": (lambda: table_steps(1024), 41),
    "Tables.step, 10,240 tables": (lambda: table_steps(10_240), 41),
    "The AEC loop": (aec_steps, 21),
    "Training, decisions learned from": (training, 9),
    "Search, decisions": (searching, 15),
}
RACES = {f"Seconds to 60% against heuristic, seed {seed}": functools.partial(seconds_to_60, seed) for seed in range(3)}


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


def main(commit: str, races: bool) -> None:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(Path(folder, "then", "chupate"), filter="data")
        Path(folder, "now").mkdir()
        Path(folder, "now", "chupate").symlink_to(ROOT)
        with process(Path(folder, "now", "chupate")) as now, process(Path(folder, "then", "chupate")) as then:
            with ThreadPoolExecutor() as pool:  # they compile side by side, and then share one core
                list(pool.map(lambda child: [ask(child, name) for name in WORKS], (now, then)))
            for child in (now, then) if hasattr(os, "sched_setaffinity") else ():
                os.sched_setaffinity(child.pid, {max(os.sched_getaffinity(0))})
            print(f"A second, with {commit} as the peer. Medians, with ranges.")
            for name, (_, rounds) in WORKS.items():
                compare(name, lambda name=name: ask(now, name), lambda name=name: ask(then, name), rounds, ".2f")
            for name in RACES if races else ():
                print(f"  {name}: ours {ask(now, name):.1f}, peer {ask(then, name):.1f}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("commit")
        parser.add_argument("--races", action="store_true")
        main(**vars(parser.parse_args()))
    else:
        for line in sys.stdin:
            name = line.strip()
            print((RACES.get(name) or WORKS[name][0])(), flush=True)
