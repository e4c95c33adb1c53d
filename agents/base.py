"""What every agent offers."""

import abc
import copy
from typing import TYPE_CHECKING, Self

import numpy as np

from ..envs.decoding import as_masks, as_rows
from ..support.seeds import seed_or_fresh

if TYPE_CHECKING:
    from .loading import AgentSource


class Agent(abc.ABC):
    """Observation and mask in, action out.

    An agent keeps nothing between calls but its random stream, because one object serves many seats and repeated
    deals. An agent with memory belongs in the AEC environment.
    """

    forks = True
    """Whether `fork` gives an independent agent, which may play on another thread."""
    _source: "AgentSource | None" = None  # what it was loaded from

    def __init__(self, name: str, seed: int | None = None) -> None:
        self.name = name
        self.reseed(seed)

    def __repr__(self) -> str:
        return f"<agent {self.name}>"

    def reseed(self, seed: int | None) -> None:
        """Start the agent's random stream again."""
        self._random = np.random.default_rng(seed_or_fresh(seed))

    def fork(self, seed: int) -> Self:
        """The same player with a random stream of its own."""
        twin = copy.copy(self)
        twin.reseed(seed)
        return twin

    def act(self, observation: np.ndarray, action_mask: np.ndarray) -> int:
        """A legal action for one seat."""
        return int(self.act_batch(np.asarray(observation)[None], np.asarray(action_mask)[None])[0])

    def act_batch(self, observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        """A legal action for each row."""
        rows = as_rows(observations)
        masks = as_masks(action_masks, len(rows))
        return self._choose(rows, masks) if len(rows) else np.zeros(0, np.int64)

    @abc.abstractmethod
    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Act on rows that have been checked."""
