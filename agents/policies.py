"""An agent's chance of each action, for those who must know it and not only sample it."""

from typing import Any

import numpy as np

from ..envs.answers import AgentError, checked_actions
from ..envs.contract import call_with
from ..support.checks import InputError
from .base import Agent

_TOLERANCE = 1e-3  # of a row's sum, which half precision meets


class AgentPolicy:
    """The probabilities that an agent offers, checked. One that offers none gets a 1 for the action that it takes.

    Args:
        agent: One without `reset()`.
    """

    def __init__(self, agent: Agent) -> None:
        contract = agent.contract
        if contract.remembers:
            raise InputError(
                f"The agent {agent.name} has reset(), so it keeps a memory, and cannot be asked about other games. "
                "Give it the history in place of a memory of its own."
            )
        self._agent: Any = agent
        self.is_known = contract.probabilities
        """Whether these are the agent's true probabilities."""
        self.history_form = contract.probabilities_history if self.is_known else contract.history
        """How it takes its histories, if at all."""

    def __call__(self, observations: np.ndarray, masks: np.ndarray, histories: Any) -> np.ndarray:
        """(rows, 57) float64, for the arguments of `act_batch`."""
        agent = self._agent
        if self.is_known:
            return self._checked(call_with(agent.action_probabilities, observations, masks.copy(), histories), masks)
        actions = call_with(agent.act_batch, observations, masks.copy(), histories)
        return np.eye(masks.shape[1])[checked_actions(agent.name, actions, masks)]

    def _checked(self, offered: Any, masks: np.ndarray) -> np.ndarray:
        start = f"The action_probabilities of the agent {self._agent.name} must"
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
