"""A mixed strategy: each seat draws one member for a whole game."""

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from ..envs.history import History, actions_taken, at_decisions
from ..envs.rules import Rules
from ..envs.seating.contract import Contract, Histories, call_with
from ..support.checks import InputError, brief, number
from ..support.seeds import seed_from
from .base import Agent
from .loading import AgentLike, load_agent
from .policies import AgentPolicy

MAX_MEMBERS = 10_000
ROUNDING = 1e-9  # a linear program's solution may have such a weight just below 0


def mixture(
    agents: Sequence[AgentLike], weights: Sequence[float] | np.ndarray | None = None, seed: int | None = None
) -> Agent:
    """A mixed strategy: each seat draws one of `agents` for a whole game.

    Averaging their probabilities at each move would be another strategy, with another exploitability.

    Args:
        agents: Up to 10,000, in any form that `evaluate` takes.
        weights: In proportion to the chance of each. By default they are equal.
        seed: Governs the draws when you call the agent yourself. In our games they follow from the deal's seed.
    """
    if not isinstance(agents, list | tuple) or not 1 <= len(agents) <= MAX_MEMBERS:
        raise InputError(f"mixture takes a list of 1 to {MAX_MEMBERS:,} agents, not {brief(agents)}.")
    weights = [1] * len(agents) if weights is None else weights
    if np.shape(weights) != (len(agents),):
        raise InputError(f"weights={brief(weights)} must hold one number for each of {len(agents)} agents.")
    given = weights.tolist() if hasattr(weights, "tolist") else weights  # an array or a tensor
    shares = np.array([number("a weight", weight, -1e300, 1e300) for weight in given])
    if shares.min() < -ROUNDING * shares.max():
        raise InputError(f"weights cannot be negative, and one is {shares.min():g}.")
    shares = shares.clip(min=0)
    if not shares.any():
        raise InputError("weights cannot all be 0.")
    members: list[Agent] = []
    chances, labels = [], []
    for agent, share in zip(map(load_agent, agents), shares / shares.sum(), strict=True):
        if share:
            inner = agent if isinstance(agent, Mixture) else Mixture("", [agent], [1.0])
            members += inner.members
            chances += [share * weight for weight in inner.weights]
            labels.append(f"{share:.0%} {agent.name}")
    return Mixture(f"mixture of {', '.join(labels) if len(labels) <= 3 else len(labels)}", members, chances, seed)


class Mixture(Agent, built_in=True):
    """In our games the members are seated in its place. Called directly, it plays the member that `reset()` drew.

    Args:
        name, seed: As for `Agent`.
        members: None of them is a mixture.
        weights: The chance of each.
    """

    def __init__(self, name: str, members: Sequence[Agent], weights: Sequence[float], seed: int | None = None) -> None:
        super().__init__(name, seed)
        self.members, self.weights = tuple(members), tuple(weights)
        self.inner_agents = self.members
        self._drawn: Agent | None = None
        self._policies: list[AgentPolicy] = []

    @functools.cached_property
    def contract(self) -> Contract:
        contracts = [member.contract for member in self.members]
        return replace(
            Contract.of(self, self._choose),
            remembers=any(contract.remembers for contract in contracts),
            slow=any(contract.slow for contract in contracts),
            thread_safe=all(contract.thread_safe for contract in contracts),
            trusted=all(contract.trusted for contract in contracts),
            mixes=True,
        )

    def with_members(self, change: Callable[[Agent], Agent], name: str | None = None) -> Self:
        changed = type(self)(name or self.name, [change(member) for member in self.members], self.weights)
        changed.identity = self.identity
        return changed

    def under(self, rules: Rules) -> Agent:
        is_unchanged = all(member.under(rules) is member for member in self.members)
        return self if is_unchanged else self.with_members(lambda member: member.under(rules))

    def reset(self) -> None:
        """Draw the member that `act` plays in the next game."""
        member = self.members[self._random.choice(len(self.members), p=self.weights)]
        self._drawn = member.fork(seed_from(self._random))
        if member.contract.remembers:
            self._drawn = self._drawn.for_one_seat(copy.deepcopy)
            self._drawn.reset()  # type: ignore[attr-defined]

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Histories = None) -> np.ndarray:
        if self._drawn is None or len(masks) > 1:
            raise InputError(
                f"{self.name} keeps one member for a whole game. To call it yourself, make one for each seat, call its "
                "reset() before each game, and give it one observation at a time."
            )
        return call_with(self._drawn.act_batch, observations, masks, histories)

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories
    ) -> np.ndarray:
        """(rows, 57): the members' chances, each weighted by its chance of having played as the seat has."""
        self._policies = self._policies or [AgentPolicy(member) for member in self.members]
        return np.array([self._mixed(history) for history in self._checked(observations, action_masks, histories)[2]])

    def _mixed(self, history: History) -> np.ndarray:
        observations, masks = history.decisions()
        chances = np.array([policy(observations, masks, at_decisions(history)) for policy in self._policies])
        taken = actions_taken(history)
        posterior = self.weights * chances[:, np.arange(len(taken)), taken].prod(1)
        posterior = posterior if posterior.any() else np.array(self.weights)  # no member would have played so
        return posterior / posterior.sum() @ chances[:, -1]
