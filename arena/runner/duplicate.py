"""Duplicate deals: each deal is played once for each rotation of the agents round the table, to even out luck.

The games are dealt in chunks of a fixed size, and added up in blocks. A block is a whole chunk, or in a sequential test
a part of one. It is one task, or several if an agent is slow. So no figure depends on where the tasks ran.
"""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...agents.base import Agent
from ...envs.rules import Rules
from ...support.seeds import child_seeds
from .executor import TICK, Executor, Task
from .options import Options
from .player import GameRunner, PlayedGames, concatenate, uses_mps
from .resuming import Answers, WorkLog

GAMES_PER_CHUNK = 2048
GAMES_PER_SLOW_TASK = 32  # some seconds of a search
_FIRST_LOOK = 32  # games. Blocks then grow to a sixteenth of the games so far, so few are played beyond the answer
_STOP_TIMEOUT = 1.0  # seconds, since a user's bot may hang
_DEALS, _SEATING, _AGENTS = range(3)  # spawn keys, each for an independent stream from the seed


@dataclass(frozen=True)
class Schedule:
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
    margin: float | None = None
    """That of a sequential test, which looks at the games after each block."""

    @property
    def games(self) -> int:
        return self.deals * self.rules.players

    def blocks(self) -> Iterator[tuple[int, range, np.ndarray, np.ndarray]]:
        """Each block's chunk and games in that, with the chunk's `seeds` and `seating`, as in `PlayedGames`."""
        players = self.rules.players
        chunk_size = GAMES_PER_CHUNK - GAMES_PER_CHUNK % players**2  # a chunk holds whole matches
        deals_per_order = players if self.matches else 1
        for chunk, start in enumerate(range(0, self.games, chunk_size)):
            deals = min(chunk_size, self.games - start) // players
            orders = np.tile(self.lineup, (deals // deals_per_order, 1))
            if not self.fixed_order:
                random = np.random.default_rng(int(child_seeds(self.seed, 1, _SEATING, chunk)[0]))
                orders[:, 1:] = random.permuted(orders[:, 1:], axis=1)
            rotations = [np.roll(orders.repeat(deals_per_order, 0), turn, 1) for turn in range(players)]
            repeats = players if any(self.lineup) else 1  # one agent in every seat would play the same game again
            seeds = child_seeds(self.seed, deals * players // repeats, _DEALS, chunk).repeat(repeats)
            seating = np.stack(rotations, 1).reshape(-1, players)
            size = len(seeds) if self.margin is None else max(_FIRST_LOOK, start // 16) // players * players
            for first in range(0, len(seeds), size):
                yield chunk, range(len(seeds))[first : first + size], seeds, seating


def play_deals(
    tables: Sequence[Sequence[Agent]],
    schedule: Schedule,
    options: Options,
    logs: Sequence[WorkLog],
    progress: Callable[[int], object] = lambda games: None,
) -> Generator[list[PlayedGames]]:
    """Play a schedule with each of some `tables` of agents, and yield each block as they all played it.

    Closing the generator stops the games. Each table's log keeps its games as they go, for a resume. `progress` is
    called now and then with the number finished.
    """
    players, counter, everyone = schedule.rules.players, _GameCounter(progress), [*itertools.chain(*tables)]
    are_slow = [any(agent.contract.slow for agent in agents) for agents in tables]
    sizes = [GAMES_PER_SLOW_TASK // players * players if is_slow else GAMES_PER_CHUNK for is_slow in are_slow]
    if options.concurrency:  # one deal, since its games reveal each other's hands and must not be in flight together
        sizes = [players] * len(tables)
    is_thread_safe = all(agent.contract.thread_safe and not uses_mps(agent) for agent in everyone)
    executor = Executor(
        options,
        worth_processes=any(are_slow) and schedule.games > 2 * GAMES_PER_SLOW_TASK and options.cores > 1,
        threads=options.concurrency or (options.cores if is_thread_safe else 1),
        stop_timeout=None if all(agent.contract.trusted for agent in everyone) else _STOP_TIMEOUT,
        tick=counter.add,  # with no games to add, it only reports the count
        may_stop=schedule.margin is not None,
    )

    order = sorted(range(len(tables)), key=are_slow.__getitem__)  # a quick agent's fault shows before a slow one plays

    def after_worker(log: WorkLog, key: str, played: PlayedGames) -> None:
        """A worker process can neither log nor count its games, so that is done when they come back."""
        if executor.uses_workers:
            log.put(key, played.answers)
            counter.add(len(played.seeds))

    def tasks(runner: GameRunner) -> Iterator[Task[PlayedGames]]:
        for chunk, block, seeds, seating in schedule.blocks():
            for table in order:
                agents, size, log = tables[table], sizes[table], logs[table]
                names = [agent.name for agent in agents]
                for start in block[::size]:
                    spawn_key = (chunk,) if size == GAMES_PER_CHUNK and not start else (chunk, start)
                    agent_seeds = child_seeds(schedule.seed, len(agents), _AGENTS, *spawn_key).tolist()
                    games, key = slice(start, min(start + size, block.stop)), f"{chunk}.{start}"
                    played = PlayedGames(schedule.rules, names, seeds[games], seating[games])
                    answers = Answers(WorkLog() if executor.uses_workers else log, key, log.earlier.get(key))
                    work = partial(runner.play, played, answers, agent_seeds)
                    yield Task(" against ".join(names), work, agents, on_done=partial(after_worker, log, key))

    with contextlib.ExitStack() as stack:
        for log in logs:
            stack.callback(log.close)
        pool = stack.enter_context(ThreadPoolExecutor(options.cores)) if options.cores > 1 else None
        runner = GameRunner(options.on_illegal, counter.add, executor.stopping, pool, bool(options.concurrency))
        results = stack.enter_context(contextlib.closing(executor.map(tasks(runner))))
        for _, block, *_ in schedule.blocks():  # sums are taken over the same games, however they were split into tasks
            parts = {table: list(itertools.islice(results, len(block[:: sizes[table]]))) for table in order}
            yield [concatenate(parts[table]) for table in sorted(parts)]
            counter.add(report_now=True)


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
