"""A mixed strategy: each seat draws one member for a whole game."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from ..envs.history import History, actions_taken, at_decisions
from ..envs.observations.decoding import as_masks, as_observations
from ..envs.seating.contract import Contract, call_with
from ..support.checks import InputError
from ..support.seeds import seed_from
from .base import Agent
from .policies import AgentPolicy


class Mixture(Agent, built_in=True):
    """Whatever plays games seats the members themselves. Called directly, it is one seat, which `reset()` draws for.

    Args:
        name, seed: As for `Agent`.
        members: None of them is a mixture.
        weights: The chance of each.
    """

    def __init__(self, name: str, members: Sequence[Agent], weights: Sequence[float], seed: int | None = None) -> None:
        super().__init__(name, seed)
        self.members, self.weights = tuple(members), tuple(weights)
        self._drawn: Agent | None = None
        self._policies: list[AgentPolicy] = []

    def _settle(self) -> Contract:
        members = [member.contract for member in self.members]
        return Contract(
            history="objects",
            history_optional=True,
            remembers=any(each.remembers for each in members),
            probabilities=True,
            probabilities_history="objects",
            slow=any(each.slow for each in members),
            thread_safe=all(each.thread_safe for each in members),
            trusted=all(each.trusted for each in members),
            mixes=True,
        )

    @property
    def inner_agents(self) -> Sequence[Agent]:
        return self.members

    def with_members(self, change: Callable[[Agent], Agent], name: str | None = None) -> Self:
        """The same mixture of what `change` makes of each member."""
        changed = type(self)(name or self.name, [change(member) for member in self.members], self.weights)
        changed.identity = self.identity
        return changed

    def reset(self) -> None:
        """Draw the member that `act` plays in the next game."""
        member = self.members[self._random.choice(len(self.members), p=self.weights)]
        self._drawn = member.fork(seed_from(self._random))
        if member.contract.remembers:
            self._drawn = self._drawn.for_one_seat(copy.deepcopy)
            self._drawn.reset()  # type: ignore[attr-defined]

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Any = None) -> np.ndarray:
        if self._drawn is None or len(masks) > 1:
            raise InputError(
                f"{self.name} keeps one member for a whole game. To call it yourself, make one for each seat, call its "
                "reset() before each game, and give it one observation at a time."
            )
        return call_with(self._drawn.act_batch, observations, masks, histories)

    def action_probabilities(self, observations: np.ndarray, action_masks: np.ndarray, histories: Any) -> np.ndarray:
        """(rows, 57): the members' chances, each weighted by its chance of having played as the seat has."""
        as_masks(action_masks, len(as_observations(observations)))
        self._policies = self._policies or [AgentPolicy(member) for member in self.members]
        return np.array([self._after(history) for history in self._checked_histories(histories, len(action_masks))])

    def _after(self, history: History) -> np.ndarray:
        observations, masks = history.decisions()
        chances = np.array([policy(observations, masks, at_decisions(history)) for policy in self._policies])
        taken = actions_taken(history)
        posterior = self.weights * chances[:, np.arange(len(taken)), taken].prod(1)
        posterior = posterior if posterior.any() else np.array(self.weights)  # no member plays so
        return posterior / posterior.sum() @ chances[:, -1]
