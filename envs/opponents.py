"""The other seats of a one-seat environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..support.checks import InputError, brief
from ..support.seeds import seed_from
from .core.chance import uniform_actions
from .seated import SeatedAgent, Source, finish_games


class Opponents:
    """The agents that play the other seats, and the chance that they use. They always get uint8 observations.

    Args:
        agents: One agent, a list to draw from for each seat and game, or None for random play.
    """

    _table_streams: Mapping[int, np.random.Generator] = {}  # never changed in place; older pickles lack it

    def __init__(self, agents: Any) -> None:
        self._agents = list(agents) if isinstance(agents, Sequence) and not isinstance(agents, str) else [agents]
        if not self._agents or not all(agent is None or hasattr(agent, "act_batch") for agent in self._agents):
            raise InputError(f"opponents={brief(agents)} must be an agent from load_agent(...), or a list of them.")
        self._agents = _seated(self._agents)
        self.reseed(np.random.default_rng())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _agents=_seated(state["_agents"]))  # older pickles hold the agents themselves

    def reseed(self, random: np.random.Generator) -> None:
        """Take all chance from this stream. Agents are forked, so that environments which share one stay apart."""
        self._random, self._table_streams = random, {}
        for agent in self._agents:
            seed = seed_from(random)
            if agent:
                agent.reseed(seed)

    def seed_tables(self, seeds: Mapping[int, int]) -> None:
        """Give some tables, by number, streams of their own for their line-ups and for random play."""
        own = {table: np.random.default_rng(seed) for table, seed in seeds.items()}
        self._table_streams = {**self._table_streams, **own}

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
            if len(rows) and agent is None:
                uniforms = self._random.random(len(rows))
                for row, stream in self._own_streams(tables[rows]):
                    uniforms[row] = stream.random()
                actions[rows] = uniform_actions(masks[rows].astype(bool), uniforms)
            elif len(rows):
                actions[rows] = agent.act(observations[rows], masks[rows], source, tables[rows])
        return actions

    def finish(self, source: Source, tables: np.ndarray, lineups: np.ndarray) -> None:
        """The games at these tables, which had these line-ups, have ended."""
        finish_games(self._agents, source, tables, np.where(np.arange(lineups.shape[1]) > 0, lineups, -1))

    def _own_streams(self, tables: np.ndarray) -> list[tuple[int, np.random.Generator]]:
        own = self._table_streams
        return [(row, own[table]) for row, table in enumerate(tables.tolist()) if table in own] if own else []


def _seated(agents: list[Any]) -> list[Any]:
    return [each if each is None or isinstance(each, SeatedAgent) else SeatedAgent(each) for each in agents]
