"""An agent's chance of each action, for those who must know it and not only sample it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..envs.seated import call_with, history_parameter, remembers
from ..envs.trees.tree import HistoryForm
from ..support.checks import InputError
from .adapters.plain import AgentError, ForeignAgent, checked_actions
from .base import Agent

_OFFER = "action_probabilities"
_TOLERANCE = 1e-3  # of a row's sum, which half precision meets


class AgentPolicy:
    """The probabilities that an agent offers, checked. One that offers none gets a 1 for the action that it takes.

    Args:
        agent: One without `reset()`.
    """

    def __init__(self, agent: Agent) -> None:
        if remembers(agent):
            raise InputError(
                f"The agent {agent.name} has reset(), so it keeps a memory, and cannot be asked about other games. "
                "Give it the history in place of a memory of its own."
            )
        self._agent = player = agent
        while isinstance(player, ForeignAgent):
            player = player._player
        self._offer: Callable[..., Any] | None = getattr(player, _OFFER) if _offers(player) else None
        self.is_known = self._offer is not None
        """Whether these are the agent's true probabilities."""
        arrays = getattr(player if self._offer else agent, "_takes_arrays", False)
        wanted = bool(history_parameter(self._offer)) if self._offer and not arrays else agent._wants_history
        self.history_form: HistoryForm = None if not wanted else "arrays" if arrays else "objects"
        """How it takes its histories, if at all."""

    def __call__(self, observations: np.ndarray, masks: np.ndarray, histories: Any) -> np.ndarray:
        """(rows, 57) float64, for the arguments of `act_batch`."""
        agent = self._agent
        if self._offer is None:
            actions = call_with(agent.act_batch, observations, masks.copy(), histories)
            return np.eye(masks.shape[1])[checked_actions(agent.name, actions, masks)]
        if not isinstance(agent, ForeignAgent):
            return self._checked(call_with(self._offer, observations, masks.copy(), histories), masks)
        with agent._in_scope(), agent._blamed(0):
            offered = call_with(self._offer, observations, masks.astype(np.int8), histories)
        return self._checked(offered, masks)

    def _checked(self, offered: Any, masks: np.ndarray) -> np.ndarray:
        start = f"The {_OFFER} of the agent {self._agent.name} must"
        try:
            probabilities = np.asarray(offered, float)
        except (TypeError, ValueError, RuntimeError) as error:
            raise AgentError(f"{start} return an array of numbers: {error}") from None
        if probabilities.shape != masks.shape:
            raise AgentError(f"{start} return the shape {masks.shape}, not {probabilities.shape}.")
        sums = np.einsum("ij,ij->i", probabilities, masks)[:, None]
        if not (probabilities.min() >= 0 and abs(sums - 1).max() <= _TOLERANCE):
            raise AgentError(f"{start} be 0 or more, and add up to 1 over each row's legal actions.")
        if (probabilities.sum(1, keepdims=True) - sums).max() > _TOLERANCE:
            raise AgentError(f"{start} give the illegal actions 0.")
        return probabilities / sums


def _offers(player: Any) -> bool:
    """A subclass that changes how an agent plays does not inherit its probabilities."""
    for owner in (player, *type(player).__mro__):
        names = getattr(owner, "__dict__", {})
        if _OFFER in names:
            return callable(getattr(player, _OFFER))
        if names.keys() & {"act", "act_batch", "_choose"}:
            break
    return False
