"""The other seats of a one-seat environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...support.checks import InputError, brief
from ...support.seeds import seed_from
from ..core.chance import uniform_actions
from .seated import SeatedAgent, Source, finish_games


class Opponents:
    """The agents that play the other seats, and the chance that they use. They always get uint8 observations.

    Args:
        agents: One agent, a list to draw from for each seat and game, or None for random play.
    """

    def __init__(self, agents: Any) -> None:
        self._table_streams: dict[int, np.random.Generator] = {}
        self._random = np.random.default_rng()
        self.seat(agents)

    def seat(self, agents: Any) -> None:
        """Take these agents in place of any others. The line-ups must then be drawn again."""
        listed = list(agents) if isinstance(agents, Sequence) and not isinstance(agents, str) else [agents]
        if not listed or not all(agent is None or hasattr(agent, "act_batch") for agent in listed):
            raise InputError(f"opponents={brief(agents)} must be an agent from load_agent(...), or a list of them.")
        self._agents = [None if agent is None else SeatedAgent(agent) for agent in listed]
        self.given = tuple(listed)
        self._seed_agents()

    def reseed(self, random: np.random.Generator) -> None:
        """Take all chance from this stream. Agents are forked, so that environments which share one stay apart."""
        self._random, self._table_streams = random, {}
        self._seed_agents()

    def _seed_agents(self) -> None:
        for agent in self._agents:
            seed = seed_from(self._random)
            if agent:
                agent.reseed(seed)

    def follow(self, random: np.random.Generator) -> None:
        """`reseed`, if this is another stream than before: the environment was seeded, or was given one."""
        if random is not self._random:
            self.reseed(random)

    def seed_tables(self, seeds: Mapping[int, int]) -> None:
        """Give some tables, by number, streams of their own for their line-ups and for random play."""
        self._table_streams |= {table: np.random.default_rng(seed) for table, seed in seeds.items()}

    def draw_lineups(self, tables: np.ndarray, players: int) -> np.ndarray:
        """For a new game at each of these tables, the index of the agent in each seat: (len(tables), players)."""
        lineups = self._random.integers(len(self._agents), size=(len(tables), players))
        for row, stream in self._own_streams(tables):
            lineups[row] = stream.integers(len(self._agents), size=players)
        return lineups

    def act(
        self, source: Source, tables: np.ndarray, agents: np.ndarray, observations: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        """An action for each row, given its table in `source`, the index of its agent, its observation and its mask."""
        actions = np.zeros(len(tables), np.int64)
        for index, agent in enumerate(self._agents):
            rows = np.flatnonzero(agents == index)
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

    def finish(self, source: Source, tables: np.ndarray, lineups: np.ndarray) -> None:
        """The games at these tables, which had these line-ups, have ended."""
        finish_games(self._agents, source, tables, np.where(np.arange(lineups.shape[1]) > 0, lineups, -1))

    def _own_streams(self, tables: np.ndarray) -> list[tuple[int, np.random.Generator]]:
        own = self._table_streams
        return [(row, own[table]) for row, table in enumerate(tables.tolist()) if table in own] if own else []
