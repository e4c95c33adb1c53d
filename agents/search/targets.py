"""An agent as the model of the other seats, for a search that is told whom it plays."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...envs.rules import Rules
from ...envs.seating.answers import AgentError
from ...envs.tables import Tables
from ...support.checks import InputError
from ..base import Agent
from ..builtin.scripted import HeuristicAgent, RandomAgent
from ..policies import AgentPolicy
from .plan import Plan
from .queries import HEURISTIC, MODELS, RANDOM, TARGET, Histories

COMPILED: dict[type, int] = {HeuristicAgent: HEURISTIC, RandomAgent: RANDOM}
_TINY = np.float32(1e-20)
_SLIPS = 0.003  # keeps some weight on the guesses when none explains a choice
_TRIAL_GAMES, _TRIAL_STEPS, _SAMPLES = 32, 40, 4


class Target:
    """A stateless agent's policy: from its `action_probabilities` if it has them, and otherwise found by asking it."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._policy = agent, AgentPolicy(agent)
        self._model = COMPILED.get(type(agent), TARGET)
        self._samples: dict[Rules, int] = {}

    def told_to(self, plan: Plan) -> Plan:
        """The plan of a search that knows this agent to be in every other seat."""
        form = self._policy.history_form
        return replace(
            plan,
            prior=tuple(float(model == self._model) for model in range(MODELS)),
            slips=_SLIPS,
            history_forms={**plan.history_forms, **({TARGET: form} if form else {})},
        )

    def samples_at(self, rules: Rules) -> int:
        """How often to ask it about each position: once, unless it answers some ordinary ones in two ways."""
        if not self._policy.is_known and rules not in self._samples:
            self._samples[rules] = _SAMPLES if self._uses_chance(rules) else 1
        return self._samples.get(rules, 1)

    def logits(
        self, observations: np.ndarray, masks: np.ndarray, histories: Histories, samples: int, seed: int
    ) -> np.ndarray:
        """(rows, 57) float32, whose softmax over the legal actions is the agent's policy."""
        policy = self._policy if self._policy.is_known else AgentPolicy(self._agent.fork(seed))
        answers = [_ask(policy, observations, masks, histories) for _ in range(samples)]
        return np.log(np.sum(answers, 0, np.float32) + _TINY)

    def _uses_chance(self, rules: Rules) -> bool:
        tables, policy = Tables(rules, _TRIAL_GAMES, seed=0), AgentPolicy(self._agent.fork(0))
        batch = tables.reset()
        for _ in range(_TRIAL_STEPS):
            histories: Any = tables.history_arrays if policy.history_form == "arrays" else tables.histories
            seen = batch.observations, batch.action_masks, histories() if policy.history_form else None
            first = _ask(policy, *seen)
            if not np.array_equal(first, _ask(policy, *seen)):
                return True
            batch = tables.step(first.argmax(1))
        return False


def _ask(policy: AgentPolicy, observations: np.ndarray, masks: np.ndarray, histories: Histories) -> np.ndarray:
    try:
        return policy(observations.copy(), masks, histories)
    except AgentError as error:  # its row is of no real game, so it must not be shown as one
        raise InputError(f"In a game that the search had guessed: {error}") from error
