"""The agent that plays with a network."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from ...envs.core.cards import ACTIONS
from ...envs.observations.decoding import as_masks, as_observations
from ...envs.rules import Rules
from ...envs.seating.contract import Contract
from ...support.checks import InputError, flag, number
from ...support.files import FileCopy
from ..base import Agent
from ..limits import OwnNetwork
from .checkpoint import build_network, unpack_tensors
from .running import infer, is_stateless, pick, reads_history


class NetworkAgent(Agent, built_in=True):
    """Plays a network's likeliest action, or samples from its policy."""

    facts: Mapping[str, Any] = {}
    """What its checkpoint says, if it came from one."""
    _saved_sha256: str | None = None

    def __init__(
        self, name: str, network: nn.Module, seed: int | None = None, greedy: bool = True, value_unit: float = 1.0
    ) -> None:
        super().__init__(name, seed)
        self.network, self.greedy, self._value_unit = network, greedy, value_unit
        self.forks = is_stateless(network)

    @classmethod
    def from_checkpoint(
        cls, name: str, file: FileCopy, own: Sequence[OwnNetwork], seed: int | None, greedy: bool | None
    ) -> Self:
        """`own` are the classes that it may be built with. With `greedy=None` it plays as the file says."""
        weights, facts = unpack_tensors(file, "checkpoint")
        network = build_network(facts.get("architecture"), weights, own, file.path)
        greedy = flag(f"{file.path}: greedy", facts.get("greedy", True)) if greedy is None else greedy
        agent = cls(name, network, seed, greedy, number(f"{file.path}: value_unit", facts.get("value_unit"), 1e-6, 1e6))
        agent.facts = facts
        return agent.noted_as_saved()

    def noted_as_saved(self) -> Self:
        """Note that the weights are now those of the file that they came from."""
        self._saved_sha256 = _sha256(self.network)
        return self

    def unsaved_sha256(self) -> str | None:
        """The hash of the weights, unless they are still those of its file."""
        now = _sha256(self.network)
        return None if now == self._saved_sha256 else now

    @property
    def trained_on(self) -> dict[str, list[Any]]:
        """The values that each rule had in its training, as far as its checkpoint says. The cut-off is left out."""
        said = self.facts.get("rules")
        names = [field.name for field in fields(Rules) if field.name != "max_steps"] if isinstance(said, dict) else []
        return {name: sorted(set(np.ravel(said[name]).tolist())) for name in names if name in said}  # type: ignore[index, operator]

    def _settle(self) -> Contract:
        return super()._settle().reading("arrays" if reads_history(self.network) else None)

    @property
    def value_unit(self) -> float:
        """The reward that one unit of the network's value stands for."""
        return self._value_unit

    def outputs(self, observations: np.ndarray, masks: np.ndarray, histories: Any) -> tuple[np.ndarray, np.ndarray]:
        """Logits and values, for arrays that have been checked. A module in training mode leaves it meanwhile."""
        training = [] if self.forks else [module for module in self.network.modules() if module.training]
        try:
            return infer(self.network.eval() if training else self.network, observations, masks, histories)
        finally:
            for module in training:
                module.training = True

    def assess(self, observation: np.ndarray, action_mask: np.ndarray, history: Any = None) -> tuple[np.ndarray, float]:
        """The probability of each of the 57 actions, and the reward that the network expects from here on.

        The arguments are those of `act`.
        """
        histories = self._checked_histories(None if history is None else [history], 1)
        masks = as_masks(np.asarray(action_mask)[None], 1)
        logits, values = self.outputs(as_observations(np.asarray(observation)[None]), masks, histories)
        return _softmax(logits, masks)[0], float(values[0]) * self._value_unit

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Any = None
    ) -> np.ndarray:
        """(rows, 57): the chance of each action, 1 or 0 if it is greedy. The arguments are those of `act_batch`."""
        rows = as_observations(observations)
        masks = as_masks(action_masks, len(rows))
        logits = self.outputs(rows, masks, self._checked_histories(histories, len(rows)))[0]
        return np.eye(ACTIONS)[pick(logits, masks, True, self._random)] if self.greedy else _softmax(logits, masks)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Any = None) -> np.ndarray:
        return pick(self.outputs(observations, masks, histories)[0], masks, self.greedy, self._random)


def network_agent_in(agent: Agent, asked_by: str) -> NetworkAgent:
    """An agent that plays with a network, unwrapped if it came from a user's file. Any other is refused."""
    while not isinstance(agent, NetworkAgent):
        if agent.contract.slow or agent.contract.mixes or len(agent.inner_agents) != 1:
            raise InputError(f"{asked_by} takes a torch module, or an agent that plays with one, and not {agent.name}.")
        (agent,) = agent.inner_agents
    return agent


def _sha256(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for weights in network.state_dict().values():
        if isinstance(weights, torch.Tensor):
            digest.update(weights.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    legal = np.where(masks, logits.astype(float), -np.inf)
    weights = np.exp(legal - legal.max(1, keepdims=True), out=np.zeros(masks.shape), where=masks)
    return weights / weights.sum(1, keepdims=True)
