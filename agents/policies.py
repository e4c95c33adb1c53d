"""An agent's probability of each action, for the exact solvers, mixtures and the search."""

from typing import Any

import numpy as np
from scipy import special

from ..envs.core.cards import action_name
from ..envs.seating.contract import AgentError, Histories, call_with, checked_actions
from ..support.checks import InputError
from .base import Agent

_TOLERANCE = 1e-3  # of a row's sum, which half precision meets
_TRIES = 100  # of `act`, in each state that is spot-checked
_SIGNIFICANCE = 1e-9  # the p-value below which a spot check fails


class UsesChance(InputError):
    """An agent that offers no probabilities has answered one state in two ways."""


class AgentPolicy:
    """The probabilities that an agent offers, checked. One that offers none gets a 1 for the action that it takes."""

    def __init__(self, agent: Agent) -> None:
        contract = agent.contract
        if contract.remembers:
            raise InputError(
                f"The agent {agent.name} has reset(), so it keeps a memory, and cannot be asked about other games. "
                "Give it the history in place of a memory of its own."
            )
        self.agent: Any = agent
        self.is_known = contract.probabilities
        """Whether these are the agent's true probabilities."""
        self.history_form = contract.probabilities_history or contract.history
        self._calls = 0

    def __call__(self, observations: np.ndarray, masks: np.ndarray, histories: Histories) -> np.ndarray:
        """(rows, 57) float64, for the arguments of `act_batch`."""
        if not self.is_known:
            return np.eye(masks.shape[1])[self._act(observations, masks, histories)]
        offered = call_with(self.agent.action_probabilities, observations.copy(), masks.copy(), histories)
        probabilities = self._checked(offered, masks)
        self._calls += 1
        is_trusted = self.agent.contract.trusted or self.agent.contract.mixes  # a mixture checks its members
        if not is_trusted and (self._calls <= 8 or self._calls.bit_count() == 1):  # ever rarer spot checks
            most_mixed = int(probabilities.max(1).argmin())
            for row in sorted({most_mixed, len(masks) // 2, len(masks) - 1}):
                repeated: Any = None if histories is None else [histories[row]] * _TRIES
                actions = self._act(observations[[row] * _TRIES], masks[[row] * _TRIES], repeated)
                self._require_sample(actions, probabilities[row])
        return probabilities

    def _act(self, observations: np.ndarray, masks: np.ndarray, histories: Histories) -> np.ndarray:
        actions = call_with(self.agent.act_batch, observations, masks.copy(), histories)
        return checked_actions(self.agent.name, actions, masks)

    def _require_sample(self, actions: np.ndarray, probabilities: np.ndarray) -> None:
        """Refuse actions that cannot be samples of the probabilities, which would then describe another agent."""
        counts = np.bincount(actions, minlength=len(probabilities))
        p_values = special.bdtrc(counts - 1, len(actions), probabilities.clip(0, 1))
        action = int(p_values.argmin())
        if p_values[action] < _SIGNIFICANCE:
            raise AgentError(
                f"The agent {self.agent.name} does not play by its action_probabilities. In one state they give "
                f"{action_name(action)} a chance of {probabilities[action]:.3g}, and it chose that {counts[action]} "
                f"times in {len(actions)}. Sample from them in act, or offer 1 for the action that act takes."
            )

    def _checked(self, offered: object, masks: np.ndarray) -> np.ndarray:
        start = f"The action_probabilities of the agent {self.agent.name} must"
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
