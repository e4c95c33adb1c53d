"""An agent's chance of each action, for those who must know it and not only sample it."""

from typing import Any

import numpy as np
from scipy import special

from ..envs.core.cards import action_name
from ..envs.seating.answers import AgentError, checked_actions
from ..envs.seating.contract import call_with
from ..support.checks import InputError
from .base import Agent

_TOLERANCE = 1e-3  # of a row's sum, which half precision meets
_TRIES = 100  # of `act`, in each state that is spot-checked
_LEAST_CHANCE = 1e-9  # a count of one action that is less likely than this is no accident


class UsesChance(InputError):
    """An agent that offers no probabilities has answered one state in two ways."""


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
        self.name = agent.name
        self.is_known = contract.probabilities
        """Whether these are the agent's true probabilities."""
        self.history_form = contract.probabilities_history or contract.history
        """How it takes its histories, if at all."""
        self._calls = 0

    def __call__(self, observations: np.ndarray, masks: np.ndarray, histories: Any) -> np.ndarray:
        """(rows, 57) float64, for the arguments of `act_batch`."""
        if not self.is_known:
            return np.eye(masks.shape[1])[self._act(observations, masks, histories)]
        offered = call_with(self._agent.action_probabilities, observations.copy(), masks.copy(), histories)
        probabilities = self._checked(offered, masks)
        self._calls += 1
        is_ours = self._agent.contract.trusted or self._agent.contract.mixes  # a mixture checks its members
        if not is_ours and (self._calls <= 8 or self._calls.bit_count() == 1):
            most_mixed = int(probabilities.max(1).argmin())
            for row in sorted({most_mixed, len(masks) // 2, len(masks) - 1}):
                repeated = None if histories is None else [histories[row]] * _TRIES
                actions = self._act(observations[[row] * _TRIES], masks[[row] * _TRIES], repeated)
                self._require_sample(actions, probabilities[row])
        return probabilities

    def _act(self, observations: np.ndarray, masks: np.ndarray, histories: Any) -> np.ndarray:
        actions = call_with(self._agent.act_batch, observations, masks.copy(), histories)
        return checked_actions(self.name, actions, masks)

    def _require_sample(self, actions: np.ndarray, probabilities: np.ndarray) -> None:
        """An agent that plays otherwise than it says would get the figure of some other agent."""
        counts = np.bincount(actions, minlength=len(probabilities))
        at_least_so_often = special.bdtrc(counts - 1, len(actions), probabilities.clip(0, 1))
        action = int(at_least_so_often.argmin())
        if at_least_so_often[action] < _LEAST_CHANCE:
            raise AgentError(
                f"The agent {self.name} does not play by its action_probabilities. In one state they give "
                f"{action_name(action)} a chance of {probabilities[action]:.3g}, and it chose that {counts[action]} "
                f"times in {len(actions)}. Sample from them in act, or offer 1 for the action that act takes."
            )

    def _checked(self, offered: Any, masks: np.ndarray) -> np.ndarray:
        start = f"The action_probabilities of the agent {self.name} must"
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
