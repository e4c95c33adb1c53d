"""Duplicate deals: each deal is played once for each rotation of the agents round the table, to even out luck.

The games are dealt and added up in chunks of a fixed size. A chunk is one task, or several if an agent is slow.
So no figure depends on where the tasks ran.
"""

import contextlib
import itertools
import math
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ...agents.base import Agent
from ...envs.rules import Rules
from ...support.seeds import child_seeds
from .executor import TICK, Executor
from .options import Options
from .player import GameRunner, GameTask, PlayedGames, concatenate, uses_mps
from .resuming import WorkLog

GAMES_PER_CHUNK = 2048
GAMES_PER_SLOW_TASK = 32  # some seconds of a search
_STOP_TIMEOUT = 1.0  # seconds, since a user's bot may hang
_DEALS, _SEATING, _AGENTS = range(3)  # spawn keys, each for an independent stream from the seed


@dataclass(frozen=True)
class Schedule:
    """Which games to play."""

    rules: Rules
    lineup: Sequence[int]
    """The index of the agent in each place round the table, from the first agent's."""
    deals: int
    seed: int
    matches: int | None = None
    """The matches that were asked for, if any. The order round the table then changes only between matches."""
    fixed_order: bool = False
    """Whether the order round the table is that of `lineup`. Otherwise it is shuffled for each deal."""
    per_deal: bool = False
    """Whether the result is to hold each deal's outcomes."""

    @property
    def games(self) -> int:
        return self.deals * self.rules.players

    @property
    def chunk_size(self) -> int:
        """The games in a full chunk, which holds whole matches."""
        return GAMES_PER_CHUNK - GAMES_PER_CHUNK % self.rules.players**2

    def chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each chunk: the (games,) seeds of its deals, and the (games, players) index of the agent in each seat."""
        players = self.rules.players
        deals_per_order = players if self.matches else 1
        for chunk, start in enumerate(range(0, self.games, self.chunk_size)):
            deals = min(self.chunk_size, self.games - start) // players
            orders = np.tile(self.lineup, (deals // deals_per_order, 1))
            if not self.fixed_order:
                random = np.random.default_rng(int(child_seeds(self.seed, 1, _SEATING, chunk)[0]))
                orders[:, 1:] = random.permuted(orders[:, 1:], axis=1)
            rotations = [np.roll(orders.repeat(deals_per_order, 0), turn, 1) for turn in range(players)]
            seeds = child_seeds(self.seed, deals, _DEALS, chunk).repeat(players)
            yield seeds, np.stack(rotations, 1).reshape(-1, players)


def play_deals(
    agents: Sequence[Agent],
    schedule: Schedule,
    options: Options,
    log: WorkLog,
    progress: Callable[[int], object] = lambda games: None,
) -> Generator[PlayedGames]:
    """Play a schedule, and yield its chunks in order. Closing the generator stops the games.

    `log` keeps the games as they go, for a resume. `progress` is called now and then with the number finished.
    """
    players, counter = schedule.rules.players, _GameCounter(progress)
    is_slow = any(agent.contract.slow for agent in agents)
    task_size = GAMES_PER_SLOW_TASK // players * players if is_slow else GAMES_PER_CHUNK
    if options.concurrency:
        task_size = players  # one deal, since its games reveal each other's hands and must not be in flight together
    is_thread_safe = all(agent.contract.thread_safe and not uses_mps(agent) for agent in agents)
    executor = Executor(
        options,
        worth_processes=is_slow and schedule.games > 2 * GAMES_PER_SLOW_TASK and options.cores > 1,
        threads=options.concurrency or (options.cores if is_thread_safe else 1),
        stop_timeout=None if all(agent.contract.trusted for agent in agents) else _STOP_TIMEOUT,
        tick=counter.add,  # with no games to add, it only reports the count
    )

    def tasks() -> Iterator[GameTask]:
        for chunk, (seeds, seating) in enumerate(schedule.chunks()):
            for start in range(0, len(seeds), task_size):
                spawn_key = (chunk,) if task_size == GAMES_PER_CHUNK else (chunk, start)
                yield GameTask(
                    name=" against ".join(agent.name for agent in agents),
                    agents=agents,
                    agent_seeds=child_seeds(schedule.seed, len(agents), _AGENTS, *spawn_key).tolist(),
                    rules=schedule.rules,
                    seeds=seeds[start : start + task_size],
                    seating=seating[start : start + task_size],
                    on_illegal=options.on_illegal,
                    key=f"{chunk}.{start}",
                    logged=log.get(f"{chunk}.{start}"),
                )

    def on_done(task: GameTask, played: PlayedGames) -> None:
        log.put(task.key, played.answers)
        counter.add(len(task.seeds))

    with contextlib.closing(log), ThreadPoolExecutor(options.cores) as playout_threads:
        if executor.uses_workers:
            results = executor.map(_play_in_worker, tasks(), on_done)
        else:
            pool = playout_threads if options.cores > 1 else None
            runner = GameRunner(log, counter.add, executor.stopping, pool, bool(options.concurrency))
            results = executor.map(runner.play, tasks())
        with contextlib.closing(results):
            # Join the tasks of each chunk again, so that sums are taken over the same games however they were split.
            while parts := list(itertools.islice(results, math.ceil(schedule.chunk_size / task_size))):
                yield concatenate(parts) if len(parts) > 1 else parts[0]
                counter.add(report_now=True)


def _play_in_worker(task: GameTask) -> PlayedGames:
    return GameRunner().play(task)


class _GameCounter:
    """Counts the games that any thread finishes, and reports them on the caller's thread only."""

    def __init__(self, progress: Callable[[int], object]) -> None:
        self._progress, self._finished, self._lock = progress, 0, threading.Lock()
        self._caller, self._reported = threading.current_thread(), time.monotonic()

    def add(self, games: int = 0, report_now: bool = False) -> None:
        with self._lock:
            self._finished += games
        is_due = report_now or time.monotonic() - self._reported > TICK
        if is_due and threading.current_thread() is self._caller:
            self._reported = time.monotonic()
            self._progress(self._finished)
