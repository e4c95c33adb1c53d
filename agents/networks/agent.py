"""The agent that plays with a network."""

from typing import Any

import numpy as np
from torch import nn

from ...envs.contract import Contract
from ...envs.core.cards import ACTIONS
from ...envs.observations.decoding import as_masks, as_observations
from ..base import Agent
from .running import infer, is_stateless, pick, reads_history


class NetworkAgent(Agent, built_in=True):
    """Plays a network's likeliest action, or samples from its policy."""

    def __init__(
        self, name: str, network: nn.Module, seed: int | None = None, greedy: bool = True, value_unit: float = 1.0
    ) -> None:
        super().__init__(name, seed)
        self.network, self.greedy, self._value_unit = network, greedy, value_unit
        self.forks = is_stateless(network)

    def _settle(self) -> Contract:
        return super()._settle().reading("arrays" if reads_history(self.network) else None)

    @property
    def value_unit(self) -> float:
        """The reward that one unit of the network's value stands for."""
        return self._value_unit

    def assess(self, observation: np.ndarray, action_mask: np.ndarray, history: Any = None) -> tuple[np.ndarray, float]:
        """The probability of each of the 57 actions, and the reward that the network expects from here on.

        The arguments are those of `act`.
        """
        histories = self._checked_histories(None if history is None else [history], 1)
        masks = as_masks(np.asarray(action_mask)[None], 1)
        logits, values = infer(self.network, as_observations(np.asarray(observation)[None]), masks, histories)
        return _softmax(logits, masks)[0], float(values[0]) * self._value_unit

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Any = None
    ) -> np.ndarray:
        """(rows, 57): the chance of each action, 1 or 0 if it is greedy. The arguments are those of `act_batch`."""
        rows = as_observations(observations)
        masks = as_masks(action_masks, len(rows))
        logits = infer(self.network, rows, masks, self._checked_histories(histories, len(rows)))[0]
        return np.eye(ACTIONS)[pick(logits, masks, True, self._random)] if self.greedy else _softmax(logits, masks)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Any = None) -> np.ndarray:
        return pick(infer(self.network, observations, masks, histories)[0], masks, self.greedy, self._random)


def _softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    legal = np.where(masks, logits.astype(float), -np.inf)
    weights = np.exp(legal - legal.max(1, keepdims=True), out=np.zeros(masks.shape), where=masks)
    return weights / weights.sum(1, keepdims=True)
