"""The agent that plays with a network."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from torch import nn

from ...envs.core.cards import ACTIONS
from ...envs.history import History
from ...envs.rules import Rules
from ...envs.seating.contract import Histories
from ...support.checks import InputError, errors_at, flag, number
from ...support.files import FileCopy
from ..base import Agent, OwnNetwork
from .checkpoint import Facts, build_network, sha256_of, unpack_tensors
from .memory import MemoryNetwork
from .memory_filter import NO_FREE_DRAWS
from .running import history_length, infer, is_stateless, pick


class NetworkAgent(Agent, built_in=True):
    """Plays a network's likeliest action, or samples. `value_unit` is the reward that a value of 1 stands for."""

    greedy_algorithm: str | None = None
    """The algorithm that trained it, such as DQN, if that learns no policy to sample from."""

    def __init__(
        self, name: str, network: nn.Module, seed: int | None = None, greedy: bool = True, value_unit: float = 1.0
    ) -> None:
        super().__init__(name, seed)
        self.network, self.greedy, self.value_unit = network, greedy, value_unit
        self.forks = is_stateless(network)
        self.facts: Facts = {}
        """The metadata of its checkpoint, if it came from one."""
        self._history_form = history_length(network)
        self._saved_sha256: str | None = None

    @classmethod
    def from_checkpoint(cls, name: str, file: FileCopy, own: Sequence[OwnNetwork], seed: int | None) -> Self:
        """The agent in a file. `own` are the classes that it may be built with."""
        weights, facts = unpack_tensors(file, "checkpoint")
        network = build_network(facts.get("architecture"), weights, own, file.path)
        with errors_at(file.path):
            return cls(name, network, seed).with_facts(facts)

    def with_facts(self, facts: Facts) -> Self:
        """Take the metadata of the file that the network has just come from, and note that these are its weights."""
        self.facts, self.value_unit = facts, number("value_unit", facts.get("value_unit"), 1e-6, 1e6)
        self.greedy = flag("greedy", facts.get("greedy", True))
        self._saved_sha256 = sha256_of(self.network.state_dict().values())
        return self

    def unsaved_sha256(self) -> str | None:
        """The hash of the weights, unless they are still those of its file."""
        now = sha256_of(self.network.state_dict().values())
        return None if now == self._saved_sha256 else now

    @property
    def trained_on(self) -> dict[str, list[int]]:
        """The values that each rule had in its training, if its checkpoint says. The cut-off is left out."""
        if not isinstance(stated := self.facts.get("rules"), dict):
            return {}
        rules = {name: stated.get(name, usual) for name, usual in vars(Rules()).items() if name != "max_steps"}
        return {name: sorted(set(np.ravel(values).tolist())) for name, values in rules.items()}

    def under(self, rules: Rules) -> Agent:
        if rules.may_draw and any(isinstance(module, MemoryNetwork) for module in self.network.modules()):
            raise InputError(f"{self.name}: {NO_FREE_DRAWS}")
        return self

    def outputs(
        self, observations: np.ndarray, masks: np.ndarray, histories: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Logits (rows, 57) and values (rows,), for arrays that have been checked."""
        logits, values = infer(self.network, observations, masks, histories)
        if (np.isnan(logits) & masks).any():
            raise InputError(f"{self.name} gives NaN for a legal action. Has its training diverged?")
        return logits, values

    def assess(
        self, observation: np.ndarray, action_mask: np.ndarray, history: History | np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """For the arguments of `act`: each action's probability, (57,), and the reward that the network expects."""
        histories: Any = None if history is None else [history]
        rows, masks, arrays = self._checked(np.asarray(observation)[None], np.asarray(action_mask)[None], histories)
        logits, values = self.outputs(rows, masks, arrays)
        return _softmax(logits, masks)[0], float(values[0]) * self.value_unit

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories = None
    ) -> np.ndarray:
        """(rows, 57): the chance of each action, 1 or 0 if it is greedy. The arguments are those of `act_batch`."""
        rows, masks, arrays = self._checked(observations, action_masks, histories)
        logits = self.outputs(rows, masks, arrays)[0]
        return np.eye(ACTIONS)[pick(logits, masks, True, self._random)] if self.greedy else _softmax(logits, masks)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: np.ndarray | None = None) -> np.ndarray:
        return pick(self.outputs(observations, masks, histories)[0], masks, self.greedy, self._random)


def network_agent_in(agent: Agent, asked_by: str) -> NetworkAgent:
    """An agent that plays with a network, unwrapped if it came from a user's file. Others are refused."""
    while not isinstance(agent, NetworkAgent):
        if agent.contract.slow or agent.contract.mixes or len(agent.inner_agents) != 1:
            raise InputError(f"{asked_by} takes a torch module, or an agent that plays with one, and not {agent.name}.")
        (agent,) = agent.inner_agents
    return agent


def _softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """SciPy's takes twice as long, since it does not skip the illegal actions."""
    legal = np.where(masks, logits.astype(float), -np.inf)
    weights = np.exp(legal - legal.max(1, keepdims=True), out=np.zeros(masks.shape), where=masks)
    return weights / weights.sum(1, keepdims=True)
