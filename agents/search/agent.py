"""The agent that searches, and the loop that answers many searches' queries together."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...envs.history import History, log_of
from ...envs.seating.contract import HistoryForm
from ...support.checks import InputError, brief
from ...support.seeds import seed_from
from ..base import Agent
from ..networks.agent import NetworkAgent
from .plan import Plan, learned_to_win
from .queries import NETWORK, TARGET, Answer, Asking, Query, Result
from .targets import COMPILED, Target
from .values import Estimate, advantage, choose, estimate

_SIDE_BY_SIDE = 24  # searches. More would take memory, and make the network no faster


class SearchAgent(Agent, built_in=True):
    """Guesses the hidden cards from the other seats' choices, and plays each action on with a network.

    It sees the history and nothing else. Its chance comes from its seed and the history, so it answers one history in
    one way, whatever it was asked before or is asked at the same time.

    Args:
        name, seed: As for any `Agent`.
        player: The network, which proposes actions, plays them on, and is one model of the other seats.
        deals: The most guessed deals on which an action is played on.
        target: The agent in every other seat, if the search is to be told.
    """

    slow = True
    """Evaluation shares its games out in small pieces."""

    def __init__(
        self, name: str, player: NetworkAgent, deals: int, seed: int | None = None, target: Agent | None = None
    ) -> None:
        self._network_agent, self._target = player, Target(target) if target else None
        forms: dict[int, HistoryForm] = {NETWORK: "arrays"} if player.contract.history else {}
        trusted = learned_to_win(player.facts)
        plan = Plan(deals, trusts_values=trusted, trained_on=player.trained_on, history_forms=forms)
        self._plan = self._target.told_to(plan) if self._target else plan
        self.forks = player.forks and (target is None or target.contract.thread_safe)
        super().__init__(name, seed)

    @property
    def inner_agents(self) -> Sequence[Agent]:
        return [self._network_agent]

    def reseed(self, seed: int | None) -> None:
        """Start the agent's random stream again from `seed`, or with None from a fresh one."""
        super().reseed(seed)
        self._seed = seed_from(self._random)

    def model_seats(self, opponents: Sequence[Agent | None]) -> None:
        """Tell a new search who is in each seat after its own, by seat number, with None for one that it must infer.

        They may be `random`, `heuristic`, its own network (`inner_agents[0]`), and one other agent.
        """
        known = tuple(
            None if agent is None else NETWORK if agent is self._network_agent else COMPILED.get(type(agent), TARGET)
            for agent in opponents
        )
        if target := dict(zip(known, opponents, strict=True)).get(TARGET):
            self._target = Target(target)
            self._plan = replace(self._target.told_to(self._plan), prior=self._plan.prior)
        # The network learned its values against itself, so against any other agent a playout goes on to the end.
        trusted = self._plan.trusts_values and set(known) <= {NETWORK, None}
        self._plan = replace(self._plan, known=known, trusts_values=trusted)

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
        self, routine: Callable[..., Asking[Result]], histories: Sequence[History], *more: Sequence[Any]
    ) -> list[Result]:
        """Run a routine on each history, and its item of `more`. They share calls of the models, and nothing else."""
        for history in histories:
            if not isinstance(history, History):
                raise InputError(f"{self.name} needs a History, such as game.seen_by(seat), not {brief(history)}.")
        samples = max((self._target.samples_at(each.rules) for each in histories), default=1) if self._target else 1
        results: list[Any] = [None] * len(histories)
        each = zip(histories, *more, strict=True)
        unstarted = enumerate(routine(history, self._plan, self._stream(history), *rest) for history, *rest in each)
        waiting: dict[int, tuple[Asking[Result], Query]] = {}

        def resume(place: int, search: Asking[Result], answer: Any) -> None:
            try:
                waiting[place] = search, search.send(answer)
            except StopIteration as end:
                results[place] = end.value

        while True:
            while len(waiting) < _SIDE_BY_SIDE and (started := next(unstarted, None)):
                resume(*started, None)
            if not waiting:
                return results
            for model in (NETWORK, TARGET):
                asking = [(place, *waiting.pop(place)) for place in list(waiting) if waiting[place][1].model == model]
                answers = self._answer(model, [query for _, _, query in asking], samples) if asking else []
                for (place, search, _), answer in zip(asking, answers, strict=True):
                    resume(place, search, answer)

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
        if self._target and model == TARGET:
            logits = self._target.logits(observations, masks, histories, samples, seed_from(self._random))
            values = np.zeros(len(masks), np.float32)
        else:
            logits, values = self._network_agent.outputs(observations, masks, histories)
            if not np.isfinite(values).all():
                raise InputError(f"The network under {self.name} gave a value that is not finite.")
        edges = [0, *itertools.accumulate(len(query.masks) for query in queries)]
        return [Answer(logits[start:end], values[start:end]) for start, end in itertools.pairwise(edges)]
