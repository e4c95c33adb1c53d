"""The other seats of a one-seat environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..support.checks import InputError, brief
from ..support.seeds import seed_from
from .core.chance import uniform_actions


class Opponents:
    """One agent, a list to draw from, or None for random play."""

    def __init__(self, agents: Any) -> None:
        self._agents = list(agents) if isinstance(agents, Sequence) and not isinstance(agents, str) else [agents]
        if not self._agents or not all(agent is None or hasattr(agent, "act_batch") for agent in self._agents):
            raise InputError(f"opponents={brief(agents)} must be an agent from load_agent(...), or a list of them.")
        self.reseed(np.random.default_rng())

    def reseed(self, random: np.random.Generator) -> None:
        """Take all chance from this stream. Agents are forked, so that environments which share one stay apart."""
        self._random = random
        for place, agent in enumerate(self._agents):
            seed = seed_from(random)
            if hasattr(agent, "fork"):
                self._agents[place] = agent.fork(seed)
            elif hasattr(agent, "reseed"):
                agent.reseed(seed)

    def draw(self, *shape: int) -> np.ndarray:
        """Who sits in each of so many seats."""
        return self._random.integers(len(self._agents), size=shape)

    def act(self, sitters: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        actions = np.zeros(len(sitters), np.int64)
        for place, agent in enumerate(self._agents):
            rows = np.flatnonzero(sitters == place)
            if len(rows) and agent is None:
                actions[rows] = uniform_actions(masks[rows].astype(bool), self._random.random(len(rows)))
            elif len(rows):
                actions[rows] = agent.act_batch(observations[rows], masks[rows])
        return actions
