"""Duplicate deals: each is played once for every way of turning the agents round the table."""

import collections
import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ..agents.base import Agent
from ..agents.foreign import AgentError, checked_actions, is_built_in
from ..envs.core.state import NOBODY
from ..envs.game import Game
from ..envs.records import record_text
from ..envs.rules import Rules
from ..envs.seated import SeatedAgent
from ..envs.tables import Tables
from ..envs.text import render
from ..support.cores import thread_count
from ..support.seeds import child_seeds
from .style import HABITS, count_habits

GAMES_PER_CHUNK = 2048  # fixed, so that the number of threads changes nothing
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


def play_deals(
    agents: Sequence[Agent],
    lineup: Sequence[int],
    rules: Rules,
    deals: int,
    seed: int,
    threads: int | None = None,
    matches: bool = False,
) -> Iterator[Chunk]:
    """Play so many deals, chunk by chunk and in order. `lineup` names an agent for each chair.

    The order round the table is drawn afresh for each deal, or with `matches` for each match's worth of deals.
    """
    per_chunk = GAMES_PER_CHUNK // rules.players**2 * rules.players  # whole matches
    sizes = enumerate(min(per_chunk, deals - start) for start in range(0, deals, per_chunk))
    workers = thread_count(threads)
    stop = threading.Event()

    def play(index: int, size: int) -> Chunk:
        seating = _seating(lineup, size, rules.players if matches else 1, int(child_seeds(seed, 1, _SEATING, index)[0]))
        return _play_chunk(agents, seating, rules, seed, index, stop)

    with _one_torch_thread():
        if workers == 1 or not all(agent.forks for agent in agents):
            for index, size in sizes:
                yield play(index, size)
            return
        with ThreadPoolExecutor(workers) as pool:
            running: collections.deque[Future[Chunk]] = collections.deque()
            try:
                for index, size in sizes:
                    running.append(pool.submit(play, index, size))
                    if len(running) > workers:
                        yield running.popleft().result()
                while running:
                    yield running.popleft().result()
            finally:
                stop.set()  # after an error or Ctrl-C, the other threads give up at their next step


def _one_torch_thread() -> contextlib.AbstractContextManager[None]:
    """One thread inside torch, if an agent has loaded it: the sums then have one order, and chunks run side by side."""
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    from ..agents.network import torch_threads

    return torch_threads(1)


def _seating(lineup: Sequence[int], deals: int, deals_per_order: int, seed: int) -> np.ndarray:
    players = len(lineup)
    orders = np.tile(lineup, (-(-deals // deals_per_order), 1))
    orders[:, 1:] = np.random.default_rng(seed).permuted(orders[:, 1:], axis=1)
    orders = orders.repeat(deals_per_order, 0)[:deals]
    return np.stack([np.roll(orders, turn, 1) for turn in range(players)], 1).reshape(-1, players)


def _play_chunk(
    agents: Sequence[Agent], seating: np.ndarray, rules: Rules, seed: int, index: int, stop: threading.Event
) -> Chunk:
    seeds = child_seeds(seed, len(agents), _AGENTS, index).tolist()
    seated = [SeatedAgent(agent).reseed(its) for agent, its in zip(agents, seeds, strict=True)]
    count = len(seating)
    chunk = Chunk(
        rules,
        names=[agent.name for agent in agents],
        deals=child_seeds(seed, count // rules.players, _DEALS, index).repeat(rules.players),
        seating=seating,
        winners=np.full(count, NOBODY),
        half_glasses=np.zeros((count, rules.players), np.int64),
        habits=np.zeros((len(agents), len(HABITS), 2), np.int64),
        decisions=[],
    )
    tables, games = Tables(rules, count, seed=0), np.arange(count)
    batch = tables.reset(chunk.deals)
    while not stop.is_set():
        chunk.winners[games], chunk.half_glasses[games] = batch.winners, batch.half_glasses
        going = batch.seats != NOBODY
        for place, agent in enumerate(seated):
            for seat in range(rules.players) if agent.remembers else ():
                ended = games[~going & (chunk.seating[games, seat] == place)]
                with _shown(chunk, ended):
                    agent.finish(tables, ended, seat)
        if not going.any():
            break
        actions, to_act = np.zeros(len(games), np.int8), np.where(going, chunk.seating[games, batch.seats], NOBODY)
        for place, agent in enumerate(seated):
            for rows in _calls(agent.agent, to_act == place, games % rules.players):
                observations, masks = batch.observations[rows], batch.action_masks[rows]
                with _shown(chunk, games[rows]):
                    actions[rows] = chosen = _ask(agent, observations, masks, tables, games[rows])
                count_habits(observations, masks, chosen, chunk.habits[place])
        games = games[going]
        chunk.decisions.append((games, actions[going]))
        batch = tables.step(actions[going], games)
    return chunk


def _calls(agent: Agent, its_turn: np.ndarray, rotations: np.ndarray) -> list[np.ndarray]:
    """The rows of each call to an agent in one step.

    The games of one deal show one another's hands, so a user's agent gets a call for each rotation of the line-up.
    """
    if is_built_in(agent):
        return [np.flatnonzero(its_turn)]
    return [np.flatnonzero(its_turn & (rotations == rotation)) for rotation in np.unique(rotations[its_turn])]


def _ask(
    seated: SeatedAgent, observations: np.ndarray, masks: np.ndarray, tables: Tables, games: np.ndarray
) -> np.ndarray:
    """A user's agent gets arrays of its own to write to, and its answer is checked."""
    if is_built_in(seated.agent):
        return seated.act(observations, masks, tables, games)
    return checked_actions(seated.agent.name, seated.act(observations.copy(), masks.copy(), tables, games), masks)


@contextlib.contextmanager
def _shown(chunk: Chunk, games: np.ndarray) -> Iterator[None]:
    """If an agent fails at one of these games, add the position and the record to its error."""
    try:
        yield
    except AgentError as error:
        game, names = chunk.game(games[error.row])
        error.args, error.record = (f"{error}\n\n{render(game, None)}",), record_text(game, names)
        raise
