"""An agent as the model of the other seats, for a search that is told whom it plays."""

from dataclasses import replace

import numpy as np

from ...envs.history import History
from ...envs.rules import Rules
from ...envs.seated import call_with, remembers
from ...envs.tables import Tables
from ...support.checks import InputError
from ..base import Agent
from ..foreign import AgentError, checked_actions
from ..scripted import HeuristicAgent, RandomAgent
from .plan import Plan
from .queries import HEURISTIC, MODELS, RANDOM, TARGET

_TINY = np.float32(1e-20)
_SLIPS = 0.003  # keeps some weight on the guesses when none explains a choice
_TRIAL_POSITIONS, _SAMPLES = 256, 4


class Target:
    """A stateless agent's policy: from its `action_probabilities` if it has them, and otherwise found by asking it."""

    def __init__(self, agent: Agent) -> None:
        if remembers(agent):
            raise InputError(
                f"{agent.name} has reset(), so it keeps a memory, and a search cannot ask it about games that it has "
                "not played. Use --method train, or give it the history as an argument."
            )
        self._agent = agent
        self._model = {HeuristicAgent: HEURISTIC, RandomAgent: RANDOM}.get(type(agent), TARGET)
        self._policy = getattr(agent, "action_probabilities", None)
        self._samples: dict[Rules, int] = {}

    def told_to(self, plan: Plan) -> Plan:
        """The plan of a search that knows this agent to be in every other seat."""
        return replace(
            plan,
            prior=tuple(float(model == self._model) for model in range(MODELS)),
            sharpness=1.0,
            slips=_SLIPS,
            readers=plan.readers + (TARGET,) * self._agent._wants_history,
        )

    def samples_at(self, rules: Rules) -> int:
        """How often to ask it about each position: once, unless it answers some ordinary ones in two ways."""
        if not self._policy and rules not in self._samples:
            tables, agent = Tables(rules, _TRIAL_POSITIONS, seed=0), self._agent.fork(0)
            seen = *tables.reset()[:2], tables.histories() if agent._wants_history else []
            self._samples[rules] = 1 if np.array_equal(_ask(agent, *seen), _ask(agent, *seen)) else _SAMPLES
        return self._samples.get(rules, 1)

    def logits(
        self, observations: np.ndarray, masks: np.ndarray, histories: list[History], samples: int, seed: int
    ) -> np.ndarray:
        """(rows, 57) float32, whose softmax over the legal actions is the agent's policy."""
        if self._policy:
            probabilities = call_with(self._policy, observations, masks, histories or None)
            return np.log(np.asarray(probabilities, np.float32) + _TINY)
        agent, counts = self._agent.fork(seed), np.full(masks.shape, _TINY)
        for _ in range(samples):
            counts[np.arange(len(masks)), _ask(agent, observations, masks, histories)] += 1
        return np.log(counts)


def _ask(agent: Agent, observations: np.ndarray, masks: np.ndarray, histories: list[History]) -> np.ndarray:
    try:
        actions = call_with(agent.act_batch, observations.copy(), masks.copy(), histories or None)
        return checked_actions(agent.name, actions, masks)
    except AgentError as error:  # its row is of no real game, so it must not be shown as one
        raise InputError(f"In a game that the search had guessed: {error}") from error
