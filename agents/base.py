"""What every agent offers."""

import abc
import copy
import functools
from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..envs.history import History
from ..envs.observations.decoding import as_history_arrays, as_masks, as_observations
from ..envs.seating.contract import Contract, call_with
from ..support.checks import InputError, brief
from ..support.seeds import seed_or_fresh


class Agent(abc.ABC):
    """Observation and mask in, action out.

    An agent keeps nothing between calls but its random stream, because one object serves many seats and repeated
    deals. For memory, name `histories`, or define `reset()` to get a copy for each seat and game.

    A subclass defines `_choose(observations, masks)`, which gets the arrays of `act_batch` once they are checked, and
    draws any chance from the NumPy generator `self._random`. As `_choose(observations, masks, histories)` it also gets
    a `History` for each row.

    Args:
        name: What results and records call the agent. It is kept as `name`.
        seed: Governs the agent's own random choices. None takes a fresh one.
    """

    forks = True
    """Whether `fork` gives an independent agent, which may play on another thread."""
    identity: Any = None
    """Text that says what the agent is, where no file does. It is saved with results, and checked on a resume."""
    _built_in = False
    _source: Any = None

    def __init_subclass__(cls, built_in: bool = False, **options: Any) -> None:
        """Our own classes say `built_in=True`. A subclass of one does not inherit that."""
        super().__init_subclass__(**options)
        cls._built_in = built_in

    def __init__(self, name: str, seed: int | None = None) -> None:
        self.name = name
        self.reseed(seed)

    def __repr__(self) -> str:
        return f"<agent {self.name}>"

    @functools.cached_property
    def contract(self) -> Contract:
        """How the agent is called: what it needs, whether it keeps state, and how far it is trusted."""
        return self._settle()

    def _settle(self) -> Contract:
        written = self._choose if type(self).act_batch is Agent.act_batch else self.act_batch
        return replace(Contract.of(self, written), thread_safe=self.forks, trusted=self.forks and self._built_in)

    @property
    def loaded_from(self) -> Any:
        """The `AgentSource` that it was loaded from, with the bytes of its files, or None."""
        return self._source

    @loaded_from.setter
    def loaded_from(self, source: Any) -> None:
        self._source = source

    @property
    def inner_agents(self) -> Sequence["Agent"]:
        """The agents that this one plays through, such as the network under a search."""
        return ()

    def reseed(self, seed: int | None) -> None:
        """Start the agent's random stream again from `seed`, or with None from a fresh one."""
        self._random = np.random.default_rng(seed_or_fresh(seed))

    def fork(self, seed: int) -> Self:
        """The same player with a random stream of its own, started from `seed`. All else is shared, not copied."""
        twin = copy.copy(self)
        twin.reseed(seed)
        return twin

    def for_one_seat(self, copy_of: Callable[[Any], Any]) -> Self:
        """For an agent with `reset()`: an instance to play one seat of one game. `copy_of` makes a deep copy."""
        return copy_of(self)

    def act(self, observation: np.ndarray, action_mask: np.ndarray, history: Any = None) -> int:
        """A legal action, from 0 to 56, for one seat.

        Args:
            observation: (829,) uint8: what the seat sees.
            action_mask: (57,): true or 1 for each legal action, of which there must be one at least.
            history: The seat's `History`, for an agent that reads it. A network also takes its array.
        """
        histories = [history] if history is not None and self.contract.history else None
        return int(
            call_with(self.act_batch, np.asarray(observation)[None], np.asarray(action_mask)[None], histories)[0]
        )

    def act_batch(self, observations: np.ndarray, action_masks: np.ndarray, histories: Any = None) -> np.ndarray:
        """A legal action for each row, as (rows,) int64.

        Args:
            observations: (rows, 829) uint8: what each seat sees.
            action_masks: (rows, 57): true or 1 for each legal action, of which every row needs one at least.
            histories: A `History` for each row, for an agent that reads them. A network also takes their arrays.
        """
        rows = as_observations(observations)
        masks = as_masks(action_masks, len(rows))
        if not len(rows):
            return np.zeros(0, np.int64)
        return call_with(self._choose, rows, masks, self._checked_histories(histories, len(rows)))

    def _checked_histories(self, histories: Any, count: int) -> Any:
        if not self.contract.history or (histories is None and self.contract.history_optional):
            return None
        if histories is None:
            raise InputError(
                f"The agent {self.name} reads the history. Pass history=game.seen_by(seat), or histories=."
            )
        if not isinstance(histories, Sized) or len(histories) != count:
            raise InputError(f"histories={brief(histories)} must hold one history for each of {count} observations.")
        if self.contract.history == "arrays":
            return as_history_arrays(histories)
        if not all(isinstance(each, History) for each in histories):  # type: ignore[attr-defined]
            raise InputError(
                f"The agent {self.name} takes History objects, from game.seen_by(seat) or info['history']."
            )
        return list(histories)  # type: ignore[call-overload]

    @abc.abstractmethod
    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(rows,) legal actions, for uint8 observations and boolean masks of one row or more."""
