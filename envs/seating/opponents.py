"""The other seats of a one-seat environment."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from ...support.checks import InputError, brief
from ...support.seeds import seed_from
from ..core.state import uniform_actions
from .contract import Contract
from .seated import SeatedAgent, Source, finish_games


class _Agent(Protocol):
    @property
    def contract(self) -> Contract: ...


Opponent = _Agent | None
"""An agent from `load_agent`, or None for random play."""


class Opponents:
    """Plays every seat but 0 at some tables. Each seat of each game draws one of the agents, which get uint8."""

    def __init__(self, agents: Opponent | Sequence[Opponent], tables: int, players: int) -> None:
        self._table_streams: dict[int, np.random.Generator] = {}
        self._random = np.random.default_rng()
        self._lineups = np.zeros((tables, players), np.int64)  # the index of the agent in each seat
        self.replace(agents)

    def replace(self, agents: Opponent | Sequence[Opponent]) -> None:
        listed = tuple(agents) if isinstance(agents, Sequence) and not isinstance(agents, str) else (agents,)
        if not listed or not all(agent is None or hasattr(agent, "contract") for agent in listed):
            raise InputError(f"opponents={brief(agents)} must be an agent from load_agent(...), or a list of them.")
        self.agents = listed
        self._seated = [None if agent is None else SeatedAgent(agent) for agent in listed]
        self._seed_agents()
        self.draw_lineups(np.arange(len(self._lineups)))

    def use_stream(self, random: np.random.Generator) -> None:
        """Take all randomness from this generator. If it is a new one, the agents are forked and seeded from it."""
        if random is not self._random:
            self._random, self._table_streams = random, {}
            self._seed_agents()

    def seed_tables(self, seeds: Mapping[int, int]) -> None:
        """Give some tables, by index, generators of their own for their line-ups and for random play."""
        self._table_streams |= {table: np.random.default_rng(seed) for table, seed in seeds.items()}

    def draw_lineups(self, tables: np.ndarray) -> None:
        agents, players = len(self.agents), self._lineups.shape[1]
        self._lineups[tables] = self._random.integers(agents, size=(len(tables), players))
        for row, stream in self._own_streams(tables):
            self._lineups[tables[row]] = stream.integers(agents, size=players)

    def act(
        self, source: Source, tables: np.ndarray, seats: np.ndarray | int, observations: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        """An action for each row, given its table in `source`, its seat, its observation and its mask."""
        actions, acting = np.zeros(len(tables), np.int64), self._lineups[tables, seats]
        for index, agent in enumerate(self._seated):
            rows = np.flatnonzero(acting == index)
            if not len(rows):
                continue
            if agent is None:
                uniforms = self._random.random(len(rows))
                for row, stream in self._own_streams(tables[rows]):
                    uniforms[row] = stream.random()
                actions[rows] = uniform_actions(masks[rows].astype(bool), uniforms)
            else:
                actions[rows] = agent.act(observations[rows], masks[rows], source, tables[rows])
        return actions

    def finish(self, source: Source, tables: np.ndarray) -> None:
        """Tell the agents that the games at these tables have ended."""
        lineups = self._lineups[tables]
        lineups[:, 0] = -1  # the learner
        finish_games(self._seated, source, tables, lineups)

    def _seed_agents(self) -> None:
        for agent in self._seated:
            seed = seed_from(self._random)
            if agent:
                agent.reseed(seed)

    def _own_streams(self, tables: np.ndarray) -> list[tuple[int, np.random.Generator]]:
        own = self._table_streams
        return [(row, own[table]) for row, table in enumerate(tables.tolist()) if table in own] if own else []
