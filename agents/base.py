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

    A subclass defines `_choose(observations, masks)`, which gets the arrays of `act_batch` once they are checked, and
    draws any chance from the NumPy generator `self._random`.

    Args:
        name: What results and records call the agent. It is kept as `name`.
        seed: Governs the agent's own random choices. None takes a fresh one.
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
        """Start the agent's random stream again from `seed`, or with None from a fresh one."""
        self._random = np.random.default_rng(seed_or_fresh(seed))

    def fork(self, seed: int) -> Self:
        """The same player with a random stream of its own, started from `seed`. All else is shared, not copied."""
        twin = copy.copy(self)
        twin.reseed(seed)
        return twin

    def act(self, observation: np.ndarray, action_mask: np.ndarray) -> int:
        """A legal action, from 0 to 56, for one seat.

        Args:
            observation: (observation size,) uint8: what the seat sees.
            action_mask: (57,): true or 1 for each legal action, of which there must be one at least.
        """
        return int(self.act_batch(np.asarray(observation)[None], np.asarray(action_mask)[None])[0])

    def act_batch(self, observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        """A legal action for each row, as (rows,) int64.

        Args:
            observations: (rows, observation size) uint8: what each seat sees.
            action_masks: (rows, 57): true or 1 for each legal action, of which every row needs one at least.
        """
        rows = as_rows(observations)
        masks = as_masks(action_masks, len(rows))
        return self._choose(rows, masks) if len(rows) else np.zeros(0, np.int64)

    @abc.abstractmethod
    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(rows,) legal actions, for uint8 observations and boolean masks of one row or more."""
