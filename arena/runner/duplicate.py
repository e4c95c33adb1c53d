"""Duplicate deals: each is played once for every way of turning the agents round the table."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ...agents.base import Agent
from ...agents.loading import AgentSource
from ...envs.rules import Rules
from ...support.cores import thread_count
from ...support.jobs import Job
from ...support.seeds import child_seeds
from .chunk import Chunk, joined
from .identity import identity_of, load_in_worker
from .pieces import Piece, PiecePlayer
from .playing import Playing
from .resuming import WorkLog
from .scheduling import TICK, DaemonPool, in_order, on_threads, on_workers, one_torch_thread

GAMES_PER_CHUNK = 2048  # fixed, so that the number of threads changes nothing
GAMES_PER_SLOW_PIECE = 32  # fixed too: some seconds of a search
_PATIENCE = 1.0  # seconds for which a stop waits for users' calls in flight
_DEALS, _SEATING, _AGENTS = range(3)  # branches of the seed


class _Tally:
    """Counts the finished games of all threads, and reports them on the caller's."""

    def __init__(self, progress: Callable[[int], None] | None) -> None:
        self._progress, self._finished, self._lock = progress, 0, threading.Lock()
        self._caller, self._reported = threading.current_thread(), time.monotonic()

    def add(self, games: int = 0, at_once: bool = False) -> None:
        with self._lock:
            self._finished += games
        is_due = at_once or time.monotonic() - self._reported > TICK
        if self._progress and is_due and threading.current_thread() is self._caller:
            self._reported = time.monotonic()
            self._progress(self._finished)


def play_deals(
    agents: Sequence[Agent],
    lineup: Sequence[int],
    rules: Rules,
    deals: int,
    seed: int,
    playing: Playing,
    *,
    matches: bool = False,
    log: WorkLog | None = None,
    progress: Callable[[int], None] | None = None,
) -> Iterator[Chunk]:
    """Play so many deals, chunk by chunk and in order. `lineup` names an agent for each chair.

    Unless it is fixed, the order round the table is drawn afresh for each deal, or with `matches` for each match's
    worth of deals. The deals and the chunks depend on the seed alone, and not on the agents or on where the games are
    played. `log` keeps the games as they go, and `progress` is called now and then with the number that have finished.
    """
    players, log, tally = rules.players, log or WorkLog(), _Tally(progress)
    per_chunk = GAMES_PER_CHUNK // players**2 * players  # whole matches
    is_slow = any(agent.contract.slow for agent in agents)
    per_piece = GAMES_PER_SLOW_PIECE // players * players if is_slow else GAMES_PER_CHUNK
    if playing.concurrency:
        per_piece = players  # one deal, whose games must not be in flight together

    def sizes() -> Iterator[int]:
        return (min(per_chunk, deals - start) for start in range(0, deals, per_chunk))

    def pieces() -> Iterator[Piece]:
        for index, size in enumerate(sizes()):
            shuffle = None if playing.fixed_order else int(child_seeds(seed, 1, _SEATING, index)[0])
            seating = _seating(lineup, size, players if matches else 1, shuffle)
            games = child_seeds(seed, size, _DEALS, index).repeat(players)
            for start in range(0, len(games), per_piece):
                part, key = slice(start, start + per_piece), f"{index}.{start}"
                seeds = child_seeds(seed, len(agents), _AGENTS, index, *[start] * (per_piece < GAMES_PER_CHUNK))
                yield Piece(key, games[part], seating[part], seeds.tolist(), log.get(key))

    player = PiecePlayer(agents, rules, playing, log, tally.add)
    worth_processes = is_slow and deals * players > 2 * GAMES_PER_SLOW_PIECE and thread_count(playing.threads) > 1
    in_workers = playing.ray or (playing.processes and worth_processes)  # processes start slowly
    with (
        contextlib.closing(log),
        contextlib.closing((_in_workers if in_workers else _here)(player, pieces(), tally)) as played,
    ):
        ordered = in_order(played)
        for size in sizes():
            yield joined(list(itertools.islice(ordered, -(-size * players // per_piece))))
            tally.add(at_once=True)


def _here(player: PiecePlayer, pieces: Iterator[Piece], tally: _Tally) -> Generator[tuple[int, Chunk], None, None]:
    """Each piece's number and games, as they finish."""

    def play(piece: Piece) -> Chunk:
        return player.play(piece)[0]

    cores, concurrency = thread_count(player.playing.threads), player.playing.concurrency
    is_thread_safe = all(agent.contract.thread_safe for agent in player.agents) and not any(player.on_mps)
    at_once = concurrency or (cores if is_thread_safe else 1)
    patience = None if all(agent.contract.trusted for agent in player.agents) else _PATIENCE
    with one_torch_thread(), ThreadPoolExecutor(cores) as helpers, DaemonPool(at_once, patience) as pool:
        player.helpers = helpers if cores > 1 else None
        try:
            yield from (
                on_threads(play, pieces, pool, at_once, tally.add) if at_once > 1 else enumerate(map(play, pieces))
            )
        finally:
            player.stopped = True  # after an error or Ctrl-C


def _in_workers(
    player: PiecePlayer, pieces: Iterator[Piece], tally: _Tally
) -> Generator[tuple[int, Chunk], None, None]:
    """As `_here`, in processes or on Ray. Each loads the agents from what they were loaded from here."""
    sources, playing = [(agent.loaded_from, identity_of(agent)) for agent in player.agents], player.playing
    name = " against ".join(agent.name for agent in player.agents)
    jobs = (Job(_play_job, (sources, player.rules, playing, piece), name=name) for piece in pieces)
    for number, (key, chunk, answers) in on_workers(jobs, playing.threads, playing.ray):
        player.log.put(key, answers)
        tally.add(len(chunk.deals))
        yield number, chunk


def _play_job(
    sources: Sequence[tuple[AgentSource, str | None]], rules: Rules, playing: Playing, piece: Piece
) -> tuple[str, Chunk, bytes]:
    player = PiecePlayer([load_in_worker(*source) for source in sources], rules, playing)
    with one_torch_thread():
        return piece.key, *player.play(piece)


def _seating(lineup: Sequence[int], deals: int, deals_per_order: int, seed: int | None) -> np.ndarray:
    players = len(lineup)
    orders = np.tile(lineup, (-(-deals // deals_per_order), 1))
    if seed is not None:
        orders[:, 1:] = np.random.default_rng(seed).permuted(orders[:, 1:], axis=1)
    orders = orders.repeat(deals_per_order, 0)[:deals]
    return np.stack([np.roll(orders, turn, 1) for turn in range(players)], 1).reshape(-1, players)
