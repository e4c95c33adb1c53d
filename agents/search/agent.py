"""The agent that searches, and the loop that answers many searches' queries together."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...envs.history import History, log_of
from ...envs.rules import MAX_PLAYERS, Rules, house_rules
from ...envs.seating.contract import AgentError, Histories, Result
from ...envs.tables import Tables
from ...support.checks import InputError, brief
from ...support.seeds import seed_from
from ..base import Agent
from ..builtin.scripted import HeuristicAgent, RandomAgent
from ..networks.agent import NetworkAgent
from ..policies import AgentPolicy
from .queries import HEURISTIC, NETWORK, OPPONENT, RANDOM, Answer, Plan, Query, Routine, learned_to_win
from .values import Estimate, advantage, choose, estimate

_CONCURRENT_SEARCHES = 24  # more would take memory, and make the network no faster
_COMPILED: dict[type, int] = {HeuristicAgent: HEURISTIC, RandomAgent: RANDOM}
_OPPONENT_EPSILON = 0.003  # keeps some weight on the guesses when none explains a known opponent's choice
_TRIAL_GAMES, _TRIAL_STEPS, _SAMPLES = 32, 40, 4
_TINY = np.float32(1e-20)


class SearchAgent(Agent, built_in=True):
    """Guesses the hidden cards from the other seats' choices, and plays each action out with a network.

    It sees the history and nothing else. Its chance comes from its seed and the history, so it answers one history in
    one way, whatever it was asked before or is asked at the same time.

    Args:
        name, seed: As for any `Agent`.
        player: The network, which proposes actions, plays them out, and is one model of the other seats.
        deals: The most guessed deals on which an action is played out.
        opponent: The agent in every other seat, if that is known.
    """

    slow = True
    house: "SearchAgent | None" = None
    """The search that takes its place under house rules, if it has one."""

    def __init__(
        self, name: str, player: NetworkAgent, deals: int, seed: int | None = None, opponent: Agent | None = None
    ) -> None:
        super().__init__(name, seed)
        self._player, self.inner_agents = player, [player]
        self._opponent: OpponentModel | None = None
        trusted = player.trained_on if learned_to_win(player.facts) else {}
        self._plan = Plan(deals, trusted, {NETWORK: player.contract.history})
        if opponent:
            self._set_opponent(opponent)
            self._plan = replace(self._plan, known=(_COMPILED.get(type(opponent), OPPONENT),) * (MAX_PLAYERS - 1))
        self.forks = player.forks and (opponent is None or opponent.contract.thread_safe)

    def _set_opponent(self, agent: Agent) -> None:
        self._opponent = OpponentModel(agent)
        forms = {**self._plan.history_forms, OPPONENT: self._opponent.policy.history_form}
        self._plan = replace(self._plan, epsilon=_OPPONENT_EPSILON, history_forms=forms)

    def reseed(self, seed: int | None) -> None:
        super().reseed(seed)
        self._seed = seed_from(self._random)

    def under(self, rules: Rules) -> "SearchAgent":
        self._player.under(rules)
        return self.house if self.house and house_rules(rules) else self

    def model_seats(self, opponents: Sequence[Agent | None]) -> None:
        """Tell a new search who is in each seat after its own, by seat number, with None for one that it must infer.

        They may be `random`, `heuristic`, its own network (`inner_agents[0]`), and one other agent.
        """
        known = tuple(
            None if agent is None else NETWORK if agent is self._player else _COMPILED.get(type(agent), OPPONENT)
            for agent in opponents
        )
        if opponent := dict(zip(known, opponents, strict=True)).get(OPPONENT):
            self._set_opponent(opponent)
        # The network learned its values against itself, so against any other agent a playout runs to the end.
        trusted = self._plan.trusted_rules if set(known) <= {NETWORK, None} else {}
        self._plan = replace(self._plan, known=known, trusted_rules=trusted)

    def action_values(self, history: History) -> dict[int, float]:
        """Each legal action's chance of winning, from 0 to 1, best first. The history's seat must be to act."""
        return self.estimates([history])[0].values

    def estimates(self, histories: Sequence[History]) -> list[Estimate]:
        """`action_values` with their standard errors, for many histories at once."""
        if not isinstance(histories, Sequence):
            raise InputError(f"estimates takes a list of histories, not {brief(histories)}. Try action_values.")
        return self._run(estimate, histories)

    def advantages(self, histories: Sequence[History], actions: Sequence[int | None]) -> list[tuple[int, float]]:
        """For each history and legal action: the network's own action, and how much likelier a win is with this one."""
        return self._run(advantage, histories, actions)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Sequence[History]) -> np.ndarray:  # type: ignore[override]
        actions, open_rows = masks.argmax(1), np.flatnonzero(masks.sum(1) > 1)
        actions[open_rows] = self._run(choose, [histories[row] for row in open_rows.tolist()])
        if not masks[np.arange(len(masks)), actions].all():
            raise InputError(f"{self.name} was given a history and an action mask of different moments.")
        return actions

    def _run(
        self, routine: Callable[..., Routine[Result]], histories: Sequence[History], *more: Sequence[object]
    ) -> list[Result]:
        """Run a routine on each history, and its item of `more`. They share calls of the models, and nothing else."""
        for history in histories:
            if not isinstance(history, History):
                raise InputError(f"{self.name} needs a History, such as game.seen_by(seat), not {brief(history)}.")
        opponent = self._opponent
        samples = max((opponent.samples_at(history.rules) for history in histories), default=1) if opponent else 1
        results: list[Any] = [None] * len(histories)
        owners = [self.under(history.rules) for history in histories]
        plans, streams = (owner._plan for owner in owners), map(self._stream, histories)  # noqa: SLF001
        unstarted = enumerate(map(routine, histories, plans, streams, *more))
        waiting: dict[int, tuple[Routine[Result], Query]] = {}

        def resume(index: int, search: Routine[Result], answer: Any) -> None:
            try:
                waiting[index] = search, search.send(answer)
            except StopIteration as end:
                results[index] = end.value

        while True:
            while len(waiting) < _CONCURRENT_SEARCHES and (started := next(unstarted, None)):
                resume(*started, None)
            if not waiting:
                return results
            for owner, model in itertools.product(dict.fromkeys(owners), (NETWORK, OPPONENT)):
                due = [index for index, (_, query) in waiting.items() if (owners[index], query.model) == (owner, model)]
                asking = [(index, *waiting.pop(index)) for index in due]
                answers = owner._answer(model, [query for *_, query in asking], samples) if asking else []  # noqa: SLF001
                for (index, search, _), answer in zip(asking, answers, strict=True):
                    resume(index, search, answer)

    def _stream(self, history: History) -> np.random.Generator:
        digest = hashlib.blake2b(log_of(history).tobytes(), digest_size=8).digest()
        return np.random.default_rng([self._seed, int.from_bytes(digest, "little")])

    def _answer(self, model: int, queries: list[Query], samples: int) -> list[Answer]:
        observations = np.concatenate([query.observations for query in queries])
        masks = np.concatenate([query.masks for query in queries])
        parts: Any = [query.histories for query in queries if query.histories is not None]
        histories: Any = None
        if parts:
            histories = np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [*itertools.chain(*parts)]
        if self._opponent and model == OPPONENT:
            logits = self._opponent.logits(observations, masks, histories, samples, seed_from(self._random))
            values = np.zeros(len(masks), np.float32)
        else:
            logits, values = self._player.outputs(observations, masks, histories)
            if not np.isfinite(values if self._plan.trusted_rules else logits[masks]).all():
                raise InputError(f"The network under {self.name} gave a number that is not finite.")
        edges = [0, *itertools.accumulate(len(query.masks) for query in queries)]
        return [(logits[start:end], values[start:end]) for start, end in itertools.pairwise(edges)]


class OpponentModel:
    """A stateless agent's policy: its `action_probabilities` if it has them, and otherwise samples of its actions."""

    def __init__(self, agent: Agent) -> None:
        self.policy = AgentPolicy(agent)
        self._samples: dict[Rules, int] = {}

    def samples_at(self, rules: Rules) -> int:
        """How often to ask it about each position: once, unless it answers some ordinary ones in two ways."""
        if not self.policy.is_known and rules not in self._samples:
            self._samples[rules] = _SAMPLES if self._is_stochastic(rules) else 1
        return self._samples.get(rules, 1)

    def logits(
        self, observations: np.ndarray, masks: np.ndarray, histories: Histories, samples: int, seed: int
    ) -> np.ndarray:
        """(rows, 57) float32, whose softmax over the legal actions is the agent's policy."""
        policy = self.policy if self.policy.is_known else AgentPolicy(self.policy.agent.fork(seed))
        answers = [_ask(policy, observations, masks, histories) for _ in range(samples)]
        return np.log(np.sum(answers, 0, np.float32) + _TINY)

    def _is_stochastic(self, rules: Rules) -> bool:
        tables, policy = Tables(rules, _TRIAL_GAMES, seed=0), AgentPolicy(self.policy.agent.fork(0))
        batch, form = tables.reset(), policy.history_form
        for _ in range(_TRIAL_STEPS):
            histories = tables.histories() if form else None
            first, second = (_ask(policy, batch.observations, batch.action_masks, histories) for _ in range(2))
            if not np.array_equal(first, second):
                return True
            batch = tables.step(first.argmax(1))
        return False


def _ask(policy: AgentPolicy, observations: np.ndarray, masks: np.ndarray, histories: Histories) -> np.ndarray:
    try:
        return policy(observations.copy(), masks, histories)
    except AgentError as error:  # its row is of no real game, so it must not be shown as one
        raise InputError(f"In a game that the search had guessed: {error}") from error
