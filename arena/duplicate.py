"""Duplicate deals: each is played once for every way of turning the agents round the table."""

import contextlib
import functools
import itertools
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.loading import AgentSource
from ..agents.montecarlo import MonteCarloAgent
from ..envs.answers import AgentError
from ..envs.core.state import NOBODY
from ..envs.game import Game
from ..envs.records import record_text
from ..envs.render.text import render
from ..envs.rules import Rules
from ..envs.seated import SeatedAgent, finish_games
from ..envs.tables import Tables
from ..support.checks import InputError, brief, flag
from ..support.cores import thread_count
from ..support.jobs import Job
from ..support.seeds import child_seeds
from .scheduling import TICK, on_threads, on_workers, one_torch_thread
from .style import HABITS, count_habits

GAMES_PER_CHUNK = 2048  # fixed, so that the number of threads changes nothing
GAMES_PER_SLOW_PIECE = 32  # fixed too: some seconds of a search
_DEALS, _SEATING, _AGENTS = range(3)  # branches of the seed


@dataclass
class Chunk:
    """Some deals, played. Game g is deal g // players, with the line-up turned g % players seats on."""

    rules: Rules
    names: list[str]
    """Each agent's name."""
    deals: np.ndarray
    """(games,): the seed of each game."""
    seating: np.ndarray
    """(games, players): the index of the agent in each seat. The mano is seat 0."""
    winners: np.ndarray
    """(games,): the winning seat, or NOBODY in a game that was cut off."""
    half_glasses: np.ndarray
    """(games, players): what each seat drank."""
    habits: np.ndarray
    """(agents, habits, 2): times and chances."""
    decisions: list[tuple[np.ndarray, np.ndarray]]
    """For each step, the games that took one and their actions."""

    @property
    def won(self) -> np.ndarray:
        """(games, players): flags for the winner."""
        return self.winners[:, None] == np.arange(self.rules.players)

    @property
    def cut_off(self) -> int:
        """How many games ended with no winner."""
        return int((self.winners == NOBODY).sum())

    def per_deal(self, agent: int, values: np.ndarray) -> np.ndarray:
        """For each deal, the mean of (games, players) values over the seats that an agent took."""
        mine, players = self.seating == agent, self.rules.players
        return (values * mine).reshape(-1, players**2).sum(1) / (mine[0].sum() * players)

    def game(self, index: int) -> tuple[Game, list[str]]:
        """One game again, as far as it has come, and the name in each seat."""
        game = Game(self.rules, int(self.deals[index]))
        chosen = [action for games, actions in self.decisions for action in actions[games == index]]
        while (legal := game.legal_actions()) and (len(legal) == 1 or chosen):
            game.step(legal[0] if len(legal) == 1 else chosen.pop(0))
        return game, [self.names[agent] for agent in self.seating[index]]


@dataclass(frozen=True)
class Playing:
    """Where games are played: the keyword arguments of these names, as `evaluate` describes them."""

    threads: int | None = None
    processes: bool = False
    ray: str | None = None

    def __post_init__(self) -> None:
        if flag("processes", self.processes) and self.ray is not None:
            raise InputError("Give processes or ray, not both.")
        if self.ray is not None and not (self.ray and isinstance(self.ray, str)):
            raise InputError(f"ray={brief(self.ray)} must be a cluster's address, such as auto, local or HOST:PORT.")


class _Piece(NamedTuple):
    """Some games to play side by side: a chunk, or for a slow agent a part of one."""

    deals: np.ndarray
    seating: np.ndarray
    agent_seeds: list[int]


class _Watch:
    """Counts the finished games of all threads, reports them on the caller's, and tells the others when to give up."""

    def __init__(self, progress: Callable[[int], None] | None = None) -> None:
        self.stopped = False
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
    matches: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Iterator[Chunk]:
    """Play so many deals, chunk by chunk and in order. `lineup` names an agent for each chair.

    The order round the table is drawn afresh for each deal, or with `matches` for each match's worth of deals. The
    deals and the chunks depend on the seed alone, and not on the agents or on where the games are played. `progress`
    is called now and then with the number of games that have finished.
    """
    players, watch = rules.players, _Watch(progress)
    per_chunk = GAMES_PER_CHUNK // players**2 * players  # whole matches
    is_slow = any(agent.contract.slow for agent in agents)
    per_piece = GAMES_PER_SLOW_PIECE // players * players if is_slow else GAMES_PER_CHUNK

    def sizes() -> Iterator[int]:
        return (min(per_chunk, deals - start) for start in range(0, deals, per_chunk))

    def pieces() -> Iterator[_Piece]:
        for index, size in enumerate(sizes()):
            seating = _seating(lineup, size, players if matches else 1, int(child_seeds(seed, 1, _SEATING, index)[0]))
            games = child_seeds(seed, size, _DEALS, index).repeat(players)
            for start in range(0, len(games), per_piece):
                seeds = child_seeds(seed, len(agents), _AGENTS, index, *[start] * is_slow).tolist()
                yield _Piece(games[start : start + per_piece], seating[start : start + per_piece], seeds)

    def in_workers() -> Generator[Chunk, None, None]:
        sources = [agent.loaded_from for agent in agents]
        jobs = (Job(_play_job, (sources, rules, piece)) for piece in pieces())
        yield from on_workers(jobs, playing.threads, playing.ray, lambda chunk: watch.add(len(chunk.deals)))

    cores = thread_count(playing.threads)
    worth_processes = is_slow and cores > 1 and deals * players > 2 * GAMES_PER_SLOW_PIECE  # they start slowly
    leaves = playing.ray or (playing.processes and worth_processes)
    with contextlib.closing(in_workers() if leaves else _here(agents, rules, pieces(), cores, watch)) as played:
        for size in sizes():
            yield _joined(list(itertools.islice(played, -(-size * players // per_piece))))
            watch.add(at_once=True)


def _here(
    agents: Sequence[Agent], rules: Rules, pieces: Iterator[_Piece], cores: int, watch: _Watch
) -> Generator[Chunk, None, None]:
    with one_torch_thread(), ThreadPoolExecutor(cores) as helpers, ThreadPoolExecutor(cores) as pool:
        play = functools.partial(_play_piece, agents, rules, watch=watch, helpers=helpers if cores > 1 else None)
        try:
            if cores > 1 and all(agent.contract.thread_safe for agent in agents):
                yield from on_threads(play, pieces, pool, cores, watch.add)
            else:
                yield from map(play, pieces)
        finally:
            watch.stopped = True  # after an error or Ctrl-C, the other threads give up at their next step


def _play_job(sources: Sequence[AgentSource], rules: Rules, piece: _Piece) -> Chunk:
    agents = [source.load() for source in sources]
    with one_torch_thread():
        return _play_piece(agents, rules, piece, _Watch())


def _joined(pieces: list[Chunk]) -> Chunk:
    if len(pieces) == 1:
        return pieces[0]
    starts = itertools.accumulate((len(piece.deals) for piece in pieces), initial=0)
    fields = ("deals", "seating", "winners", "half_glasses")
    by_game: dict[str, Any] = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in fields}
    return replace(
        pieces[0],
        **by_game,
        habits=np.sum([piece.habits for piece in pieces], 0),
        decisions=[
            (start + games, actions)
            for start, piece in zip(starts, pieces, strict=False)
            for games, actions in piece.decisions
        ],
    )


def _seating(lineup: Sequence[int], deals: int, deals_per_order: int, seed: int) -> np.ndarray:
    players = len(lineup)
    orders = np.tile(lineup, (-(-deals // deals_per_order), 1))
    orders[:, 1:] = np.random.default_rng(seed).permuted(orders[:, 1:], axis=1)
    orders = orders.repeat(deals_per_order, 0)[:deals]
    return np.stack([np.roll(orders, turn, 1) for turn in range(players)], 1).reshape(-1, players)


def _play_piece(
    agents: Sequence[Agent], rules: Rules, piece: _Piece, watch: _Watch, helpers: Executor | None = None
) -> Chunk:
    deals, seating, seeds = piece
    seated = [SeatedAgent(agent).reseed(its) for agent, its in zip(agents, seeds, strict=True)]
    for each in seated:
        if type(each.agent) is MonteCarloAgent:  # its figures for a seed need whole chunks, so it cannot be `slow`
            each.agent.threads = helpers
    count = len(seating)
    chunk = Chunk(
        rules,
        names=[agent.name for agent in agents],
        deals=deals,
        seating=seating,
        winners=np.full(count, NOBODY),
        half_glasses=np.zeros((count, rules.players), np.int64),
        habits=np.zeros((len(agents), len(HABITS), 2), np.int64),
        decisions=[],
    )
    tables, games = Tables(rules, count, seed=0), np.arange(count)
    batch = tables.reset(chunk.deals)
    while not watch.stopped:
        chunk.winners[games], chunk.half_glasses[games] = batch.winners, batch.half_glasses
        going = batch.seats != NOBODY
        if any(agent.contract.remembers for agent in seated):
            for ended in games[~going, None]:  # one at a time, so that an error names its game
                with _shown(chunk, ended):
                    finish_games(seated, tables, ended, chunk.seating[ended])
        watch.add(len(games) - int(going.sum()))
        if not going.any():
            break
        actions, to_act = np.zeros(len(games), np.int8), np.where(going, chunk.seating[games, batch.seats], NOBODY)
        for place, agent in enumerate(seated):
            for rows in _calls(agent, to_act == place, games % rules.players):
                observations, masks = batch.observations[rows], batch.action_masks[rows]
                with _shown(chunk, games[rows]):
                    actions[rows] = chosen = agent.act(observations, masks, tables, games[rows])
                count_habits(observations, masks, chosen, chunk.habits[place])
        games = games[going]
        chunk.decisions.append((games, actions[going]))
        batch = tables.step(actions[going], games)
    return chunk


def _calls(agent: SeatedAgent, its_turn: np.ndarray, rotations: np.ndarray) -> list[np.ndarray]:
    """The rows of each call to an agent in one step.

    The games of one deal show one another's hands, so a user's agent gets a call for each rotation of the line-up.
    """
    if agent.contract.trusted:
        return [np.flatnonzero(its_turn)]
    return [np.flatnonzero(its_turn & (rotations == rotation)) for rotation in np.unique(rotations[its_turn])]


@contextlib.contextmanager
def _shown(chunk: Chunk, games: np.ndarray) -> Iterator[None]:
    """If an agent fails at one of these games, add the position and the record to its error."""
    try:
        yield
    except AgentError as error:
        game, names = chunk.game(games[error.row])
        error.args, error.record = (f"{error}\n\n{render(game, None)}",), record_text(game, names)
        raise
