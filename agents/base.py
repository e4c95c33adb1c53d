"""What every agent offers, and what is known of networks before torch is imported."""

import abc
import copy
import functools
from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..envs.core.observation import OBSERVATION_SIZE
from ..envs.history import History
from ..envs.observations import as_history_arrays, as_masks, as_observations
from ..envs.rules import Rules
from ..envs.seating.contract import Contract, Histories, HistoryForm, call_with
from ..support.checks import InputError, brief
from ..support.seeds import seed_or_fresh
from ..support.user_code.references import UserCode

if TYPE_CHECKING:
    from torch import nn

ARCHITECTURE_NAMES = ("shared-suits-1", "memory-1")
MIN_WIDTH, MAX_WIDTH = 8, 2048
MAX_WEIGHTS_BYTES = 2 * 10**9

NetworkClass = Callable[..., "nn.Module"]
OwnNetwork = NetworkClass | UserCode
"""A user's class of network, or the code that holds it."""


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
    identity: object = None
    """Text that says what the agent is, where no file does. It is saved with results, and checked on a resume."""
    loaded_from: Any = None
    """The `AgentSource` that it was loaded from, with the bytes of its files, or None."""
    inner_agents: Sequence["Agent"] = ()
    """The agents that this one plays through, such as the network under a search."""
    _history_form: HistoryForm = "objects"  # for a built-in agent whose `_choose` has the parameter `histories`
    _built_in = False

    def __init_subclass__(cls, built_in: bool = False, **options: object) -> None:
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
        contract = Contract.of(self, self._choose if type(self).act_batch is Agent.act_batch else self.act_batch)
        if self._built_in and contract.history:
            form, optional = self._history_form, self._history_form == "objects" and contract.history_optional
            contract = replace(contract, history=form, history_optional=optional, probabilities_history=form)
        return replace(contract, thread_safe=self.forks, trusted=self.forks and self._built_in)

    def reseed(self, seed: int | None) -> None:
        """Start the agent's random stream again from `seed`, or with None from a fresh one."""
        self._random = np.random.default_rng(seed_or_fresh(seed))

    def fork(self, seed: int) -> Self:
        """The same player with a random stream of its own, started from `seed`. All else is shared, not copied."""
        twin = copy.copy(self)
        twin.reseed(seed)
        return twin

    def under(self, rules: Rules) -> "Agent":
        """The agent that plays for this one under some `rules`: usually itself. It refuses rules it cannot play."""
        for part in self.inner_agents:
            part.under(rules)
        return self

    def for_one_seat(self, copy_of: Callable[[Any], Any]) -> Self:
        """For an agent with `reset()`: an instance to play one seat of one game. `copy_of` makes a deep copy."""
        return copy_of(self)

    def act(self, observation: np.ndarray, action_mask: np.ndarray, history: History | np.ndarray | None = None) -> int:
        """A legal action, from 0 to 56, for one seat.

        Args:
            observation: (829,) uint8: what the seat sees.
            action_mask: (57,): true or 1 for each legal action, of which there must be one at least.
            history: The seat's `History`, for an agent that reads it. A network also takes its array.
        """
        histories: Any = [history] if history is not None and self.contract.history else None
        rows = np.asarray(observation)[None], np.asarray(action_mask)[None]
        return int(call_with(self.act_batch, *rows, histories)[0])

    def act_batch(self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories = None) -> np.ndarray:
        """A legal action for each row, as (rows,) int64.

        Args:
            observations: (rows, 829) uint8: what each seat sees.
            action_masks: (rows, 57): true or 1 for each legal action, of which every row needs one at least.
            histories: A `History` for each row, for an agent that reads them. A network also takes their arrays.
        """
        if np.shape(observations) == (0, OBSERVATION_SIZE):
            return np.zeros(0, np.int64)
        return call_with(self._choose, *self._checked(observations, action_masks, histories))

    def _checked(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories = None
    ) -> tuple[np.ndarray, np.ndarray, Any]:
        """The arguments of `act_batch` as `_choose` gets them, with the histories in the form of its contract."""
        rows = as_observations(observations)
        masks = as_masks(action_masks, len(rows))
        if not self.contract.history or (histories is None and self.contract.history_optional):
            return rows, masks, None
        if histories is None:
            raise InputError(
                f"The agent {self.name} reads the history. Pass history=game.seen_by(seat), or histories=."
            )
        if not isinstance(histories, Sized) or len(histories) != len(rows):
            raise InputError(f"histories={brief(histories)} must hold a history for each of {len(rows)} observations.")
        if isinstance(self.contract.history, int):
            return rows, masks, as_history_arrays(histories, self.contract.history)
        if not all(isinstance(history, History) for history in histories):
            raise InputError(
                f"The agent {self.name} takes History objects, from game.seen_by(seat) or info['history']."
            )
        return rows, masks, list(histories)

    @abc.abstractmethod
    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(rows,) legal actions, for uint8 observations and boolean masks of one row or more."""


def parts_of(agent: Agent) -> list[Agent]:
    """An agent, and then all that it plays through, at any depth."""
    return [agent, *(part for inner in agent.inner_agents for part in parts_of(inner))]
