"""Asking an agent for its moves. Whatever plays games does it here, so memory and checks are the same everywhere."""

import copy
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...support.checks import InputError
from ...support.seeds import seed_from, uniforms_of
from ..game import Game
from ..history import History, at_decisions, continues
from ..tables import Tables, seats_and_games
from .contract import AgentError, Contract, Histories, IllegalActionError, call_with, checked_actions

ONLY_TABLE = np.zeros(1, np.int64)
"""The table's number when the source is one `Game`."""

Source = Tables | Game
_GENERATORS = {
    np.random.Generator: np.random.default_rng,
    np.random.RandomState: np.random.RandomState,
    random.Random: random.Random,
}


class Copier:
    """Deep copies of one object. They share its torch parameters, and each has random generators of its own."""

    def __init__(self, original: object) -> None:
        self._original = original
        memo: dict[int, Any] = {}
        try:
            copy.deepcopy(original, memo)
        except Exception as error:
            raise InputError(
                f"A {type(original).__name__} keeps state, so each game needs a copy of it, and it cannot be "
                f"copied ({error}). Give its class in place of the object, or define __deepcopy__."
            ) from error
        parts = memo.get(id(memo), [])  # deepcopy lists there every object that it has copied
        self._weights = [part for part in parts if type(part).__module__ == "torch.nn.parameter"]
        self._generators = [part for part in parts if type(part) in _GENERATORS]
        self._sums = self._weight_sums()

    def copy(self, seeds: np.random.Generator) -> object:
        memo = {id(weight): weight for weight in self._weights}
        memo |= {id(old): _GENERATORS[type(old)](seed_from(seeds) % 2**32) for old in self._generators}
        return copy.deepcopy(self._original, memo)

    def require_unchanged(self) -> None:
        if not np.array_equal(self._sums, self._weight_sums(), equal_nan=True):
            raise InputError(
                "An agent changed its torch weights as it played, and its copies share them, so one seat could tell "
                "another. Give its class in place of the object."
            )

    def _weight_sums(self) -> list[float]:
        return [weight.detach().sum().item() for weight in self._weights]


class SeatedAgent:
    """An agent at some tables.

    Args:
        agent: An `Agent`, a type that this layer cannot import.
        lenient: Whether an illegal answer is passed on as ILLEGAL, in place of raising.
    """

    def __init__(self, agent: Any, lenient: bool = False) -> None:
        self.agent, self.lenient = agent, lenient
        self.contract: Contract = agent.contract
        self._members = [SeatedAgent(member, lenient) for member in agent.members] if self.contract.mixes else []
        # For an agent with `reset()`, by table and seat: its instance, the last history shown, and its decisions in it.
        self._seats: dict[tuple[int, int], tuple[Any, History | None, int]] = {}
        self._seed, self._random = 0, np.random.default_rng(0)
        self._copier: Copier | None = None

    def reseed(self, seed: int) -> "SeatedAgent":
        """Take all chance from `seed`. The agent is forked, so that others who share it are not disturbed."""
        self.agent = self.agent.fork(seed)
        self._seed, self._random = seed, np.random.default_rng(seed)
        for member in self._members:
            member.reseed(seed_from(self._random))
        return self

    def act(self, observations: np.ndarray, masks: np.ndarray, source: Source, tables: np.ndarray) -> np.ndarray:
        """The agent's actions, checked, for the seats to act at these tables of `source`: (rows,) int64."""
        if not len(tables):
            return np.zeros(0, np.int64)
        if self.contract.mixes:
            return self._act_as_members(observations, masks, source, tables)
        if self.contract.remembers:
            answers = self._ask_instances(tables, _histories(source, tables))
        else:
            histories: Histories = None
            if isinstance(self.contract.history, int) and isinstance(source, Tables):
                histories = source.history_arrays(at=tables, length=self.contract.history)
            elif self.contract.history:
                histories = _histories(source, tables)
            shown = (observations, masks) if self.contract.trusted else (observations.copy(), masks.copy())
            answers = self._catch_illegal(call_with, self.agent.act_batch, *shown, histories)
        return self._catch_illegal(checked_actions, self.agent.name, answers, masks > 0)

    def act_in(self, game: Game) -> int:
        """The agent's action for the seat to act in the one game that it has been seated for."""
        if self.contract.mixes:
            return self._members[self._member_indices(np.array([game.seat]), np.array([self._seed]))[0]].act_in(game)
        seen = game.observe(game.seat)
        return int(self.act(seen["observation"][None], seen["action_mask"][None] > 0, game, ONLY_TABLE)[0])

    def finish(self, source: Source, tables: np.ndarray, seat: int) -> None:
        """The games at these tables have ended. The instances in that seat see their last forced moves."""
        if not self.contract.remembers or not len(tables):
            return
        if self.contract.mixes:
            drawn = self._member_indices(np.full(len(tables), seat), _seats_and_games(source, tables, ended=True)[1])
            for index, member in enumerate(self._members):
                member.finish(source, tables[drawn == index], seat)
            return
        self._ask_instances(tables, _histories(source, tables, seat))
        for table in tables.tolist():
            del self._seats[table, seat]

    def _member_indices(self, seats: np.ndarray, games: np.ndarray) -> np.ndarray:
        """The member in each of some seats. It is a hash of the game's seed, so it need not be stored."""
        return np.searchsorted(np.cumsum(self.agent.weights)[:-1], uniforms_of(games, seats), side="right")

    def _act_as_members(
        self, observations: np.ndarray, masks: np.ndarray, source: Source, tables: np.ndarray
    ) -> np.ndarray:
        drawn, actions = self._member_indices(*_seats_and_games(source, tables)), np.zeros(len(tables), np.int64)
        for index in np.unique(drawn):
            rows = np.flatnonzero(drawn == index)
            try:
                actions[rows] = self._members[index].act(observations[rows], masks[rows], source, tables[rows])
            except AgentError as error:
                error.row = int(rows[error.row])
                raise
        return actions

    def _catch_illegal(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except IllegalActionError as error:
            if not self.lenient:
                raise
            return error.actions

    def _ask_instances(self, tables: np.ndarray, histories: Sequence[History]) -> list[object]:
        answers = []
        for row, (table, history) in enumerate(zip(tables.tolist(), histories, strict=True)):
            try:
                answers.append(self._catch_up((table, history.seat), history))
            except InputError as error:
                error.row = row  # type: ignore[attr-defined]
                raise
        if self._copier:
            self._copier.require_unchanged()
        return answers

    def _catch_up(self, key: tuple[int, int], history: History) -> object:
        """Show a seat's instance each move that it has not seen, as the AEC loop would, and return its last answer."""
        instance, earlier, shown = self._seats.pop(key, (None, None, 0))
        if earlier is None or not continues(history, earlier):
            instance, shown = self.agent.for_one_seat(self._copy), 0
            instance.reseed(seed_from(self._random))
            instance.reset()
        observations, masks = history.decisions(shown)
        histories = at_decisions(history)[shown:] if self.contract.history else None
        answer = None
        for row in range(len(masks)):
            seen = observations[row : row + 1].copy(), masks[row : row + 1].copy(), histories and [histories[row]]
            answer = self._catch_illegal(call_with, instance.act_batch, *seen)[0]
        self._seats[key] = instance, history, shown + len(masks)
        return answer

    def _copy(self, original: object) -> object:
        self._copier = self._copier or Copier(original)
        return self._copier.copy(self._random)


def finish_games(agents: Sequence[SeatedAgent | None], source: Source, tables: np.ndarray, seating: np.ndarray) -> None:
    """The games at these tables have ended. `seating` is (tables, players): the index of the agent in each seat."""
    for index, agent in enumerate(agents):
        if agent and agent.contract.remembers:
            for seat in range(seating.shape[1]):
                agent.finish(source, tables[seating[:, seat] == index], seat)


def _seats_and_games(source: Source, tables: np.ndarray, ended: bool = False) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(source, Game):
        return np.full(len(tables), source.seat), np.full(len(tables), source.seed)
    return seats_and_games(source, tables, ended)


def _histories(source: Source, tables: np.ndarray, ended_seat: int | None = None) -> list[History]:
    """Those of the seats to act, or of one seat in the games that have just ended."""
    if isinstance(source, Game):
        return [source.seen_by(source.seat if ended_seat is None else ended_seat)]
    if ended_seat is None:
        return source.histories(at=tables)
    return source.histories(np.full(len(tables), ended_seat), tables, ended=True)
