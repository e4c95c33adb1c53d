"""Asking an agent for its moves. Whatever plays games out does it here, so that memory works the same everywhere.

An agent comes in three kinds: it sees the observation alone; it also names `histories`; or it has `reset()`, and then
each of its seats, in each game, gets an instance of its own.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.checks import InputError
from ..support.copies import Copier
from ..support.seeds import seed_from
from .game import Game
from .history import History
from .tables import Tables

ONLY_TABLE = np.zeros(1, np.int64)
"""The table's number when the source is one `Game`."""

Source = Tables | Game


def history_parameter(function: Callable[..., Any] | None) -> inspect.Parameter | None:
    """The parameter by which a function asks for the history. One with a default other than None is its own affair."""
    parameters = _parameters(function)
    found = parameters.get("histories") or parameters.get("history")
    return found if found and (found.default is None or found.default is found.empty) else None


def remembers(agent: Any) -> bool:
    """Whether it has a `reset()` that needs no arguments."""
    reset = getattr(agent, "reset", None)
    return callable(reset) and not any(
        each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        for each in _parameters(reset).values()
    )


def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # not callable, or written in C
        return {}


def call_with(function: Callable[..., Any], observations: Any, masks: Any, histories: Any) -> Any:
    """Call a function that may name the history as its third argument. None is for one that does not."""
    parameter = None if histories is None else history_parameter(function)
    if parameter is None:
        return function(observations, masks)
    if parameter.kind is parameter.POSITIONAL_ONLY:
        return function(observations, masks, histories)
    return function(observations, masks, **{parameter.name: histories})


@dataclass
class _Seat:
    """The instance in one seat of one game, and what it has been shown."""

    instance: Any
    history: History | None = None
    shown: int = 0


class SeatedAgent:
    """An agent at some tables: anything with `act_batch`."""

    def __init__(self, agent: Any) -> None:
        self.agent, self.remembers = agent, remembers(agent)
        self._wants_history = getattr(agent, "_wants_history", bool(history_parameter(agent.act_batch)))
        self._seats: dict[tuple[int, int], _Seat] = {}
        self._random = np.random.default_rng(0)
        self._copier: Copier | None = None

    def reseed(self, seed: int) -> "SeatedAgent":
        """Take all chance from `seed`. The agent is forked, so that others who share it are not disturbed."""
        if hasattr(self.agent, "fork"):
            self.agent = self.agent.fork(seed)
        elif hasattr(self.agent, "reseed"):
            self.agent.reseed(seed)
        if self.remembers:
            self._random = np.random.default_rng(seed)
        return self

    def act(self, observations: np.ndarray, masks: np.ndarray, source: Source, tables: np.ndarray) -> Any:
        """The agent's answer, unchecked, for the seats to act at these tables of `source`: one for each row."""
        if not len(tables):
            return np.zeros(0, np.int64)
        if self.remembers:
            return self._show_each(tables, _histories(source, tables))
        if not self._wants_history:
            return self.agent.act_batch(observations, masks)
        if getattr(self.agent, "_takes_arrays", False) and isinstance(source, Tables):
            return self.agent.act_batch(observations, masks, source.history_arrays(at=tables))
        return call_with(self.agent.act_batch, observations, masks, _histories(source, tables))

    def finish(self, source: Source, tables: np.ndarray, seat: int) -> None:
        """The games at these tables have ended. The instances in that seat see their last forced moves, and go."""
        if not self.remembers or not len(tables):
            return
        self._show_each(tables, _histories(source, tables, seat))
        for table in tables.tolist():
            del self._seats[table, seat]

    def _show_each(self, tables: np.ndarray, histories: Sequence[History]) -> list[Any]:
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

    def _catch_up(self, key: tuple[int, int], history: History) -> Any:
        """Show a seat's instance each move that it has not seen, as the AEC loop would, and return its last answer."""
        seat = self._seats.get(key)
        if seat is None or not history._continues(seat.history):
            seat = self._seats[key] = _Seat(self._new_instance())
        observations, masks = history.decisions(seat.shown)
        moments = history._at_decisions()[seat.shown :] if self._wants_history else None
        answer = None
        for at in range(len(masks)):
            rows = observations[at : at + 1].copy(), masks[at : at + 1].copy()
            answer = call_with(seat.instance.act_batch, *rows, moments and [moments[at]])[0]
        seat.history, seat.shown = history, seat.shown + len(masks)
        return answer

    def _new_instance(self) -> Any:
        own_way = getattr(self.agent, "_for_one_seat", None)
        instance = own_way(self._copy) if own_way else self._copy(self.agent)
        seed = seed_from(self._random)
        if hasattr(instance, "reseed"):
            instance.reseed(seed)
        instance.reset()
        return instance

    def _copy(self, original: Any) -> Any:
        self._copier = self._copier or Copier(original)
        return self._copier.copy(self._random)


def finish_games(agents: Sequence[SeatedAgent | None], source: Source, tables: np.ndarray, seating: np.ndarray) -> None:
    """The games at these tables have ended. `seating` is (tables, players): the index of the agent in each seat."""
    for index, agent in enumerate(agents):
        for seat in range(seating.shape[1]) if agent and agent.remembers else ():
            agent.finish(source, tables[seating[:, seat] == index], seat)  # type: ignore[union-attr]


def _histories(source: Source, tables: np.ndarray, ended_seat: int | None = None) -> list[History]:
    """Those of the seats to act, or of one seat in the games that have just ended."""
    if isinstance(source, Game):
        return [source.seen_by(source.seat if ended_seat is None else ended_seat)]
    if ended_seat is None:
        return source.histories(at=tables)
    return source.histories(np.full(len(tables), ended_seat), tables, ended=True)
