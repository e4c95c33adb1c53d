"""One table with its whole log: the state behind a `Game`, a written history, a record and a game tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...support.compiled.jit import jit_entry
from ...support.compiled.ops import add_at, as_record, listed
from ..rules import Rules
from . import engine
from .cards import ACTIONS
from .log import KIND, OPENING_ROOM, SLIP, START, STEP_ROOM, WRITTEN, Log
from .observation import LAYOUT, OBSERVATION_SIZE, observe
from .replay import note_opening, redo, replayed
from .state import OVER, QUESTIONS, TABLE, from_bytes, seed_stream, undealt

NO_CARDS = np.zeros(0, np.uint8)
_UINT8, _INT8 = np.dtype(np.uint8), np.dtype(np.int8)  # NumPy would look these up at every step
_FIRST_ROOM = OPENING_ROOM + 4 * STEP_ROOM  # enough for most games


@dataclass(slots=True, eq=False)
class Position:
    """Its methods check no input, and show every card. `draws` are uint8 cards to draw, as in `Log.given`."""

    rules: Rules
    tables: np.ndarray
    """(1,): the table, as compiled code takes it."""
    log: np.ndarray
    """(room, 3) uint8, of which the first `length` rows are written."""
    length: int
    legal: int
    """The set of actions open to `seat`, which is empty once the game is over."""
    seat: int
    seeded: bool = False
    """Whether the game follows from its seed, order and mano."""
    room: int = STEP_ROOM
    """The most events that one step can write."""

    @classmethod
    def dealt(cls, rules: Rules, seed: int, order: Sequence[int] | None, mano: int) -> Self:
        tables = undealt(rules)
        log = np.empty((_FIRST_ROOM, 3), np.uint8)
        stacked = NO_CARDS if order is None else np.array(order, np.uint8)
        return cls(rules, tables, log, *_deal(tables, log, seed, stacked, mano), seeded=True)

    @classmethod
    def replayed(cls, rules: Rules, events: np.ndarray, cards: np.ndarray, stream: int = 0) -> Self:
        """Where a log leads with these cards as its hidden ones. `stream` shuffles the stock."""
        tables, (log,) = replayed(rules, events, np.array([cards], np.uint8), stream, len(events))
        return cls(rules, tables, log, len(log), *to_act(tables), room=STEP_ROOM + sum(tables["missed"][0].tolist()))

    def copy(self, with_past: bool = True) -> Self:
        """A copy without its past is for trying a step out: its `events` are then those of that step alone."""
        tables = from_bytes(self.tables.tobytes(), TABLE)
        log, length = (self.log.copy(), self.length) if with_past else (np.empty((self.room, 3), np.uint8), 0)
        return type(self)(self.rules, tables, log, length, self.legal, self.seat, self.seeded, self.room)

    def __reduce__(self) -> tuple[object, ...]:
        log = self.log[: self.length]  # the rest is unwritten memory
        return type(self), (self.rules, self.tables, log, self.length, self.legal, self.seat, self.seeded, self.room)

    def step(self, action: int, draws: np.ndarray = NO_CARDS) -> int:
        """Returns the half-glasses that the whole table has drunk so far."""
        self._make_room()
        self.length, self.legal, self.seat, drunk = _step(self.tables, self.log, self.length, draws, action)
        return drunk

    def redo(self, events: Sequence[tuple[int, int, int]], draws: np.ndarray = NO_CARDS) -> None:
        """Write a slip or the winner's shares at the end of the log, and play that as a replay would."""
        if events[0][KIND] == SLIP:
            self.room += 1  # the turn that it owes may be missed in any later step
        self._make_room()
        self.log[self.length : self.length + len(events)] = events
        self.length, self.legal, self.seat = _redo(self.tables, self.log, self.length, draws)

    def _make_room(self) -> None:
        if self.length + self.room > len(self.log):
            self.log = np.concatenate([self.log, np.empty((self.length + self.room, 3), np.uint8)])

    @property
    def events(self) -> np.ndarray:
        """(events, 3): all that has happened, hidden cards included."""
        return self.log[: self.length]

    @property
    def opening(self) -> np.ndarray:
        """The events up to the first top."""
        return self.events[: np.argmax(self.events[:, KIND] == START) + 1]

    @property
    def question(self) -> str | None:
        return None if self["question"] == OVER else QUESTIONS[self["question"]]

    @property
    def stock(self) -> list[int]:
        """The next card to be drawn is the last."""
        return self.tables["stock"][0, : self["stock_size"]].tolist()

    @property
    def discards(self) -> list[int]:
        return self.tables["pile"][0, : self["discards"].bit_count()].tolist()

    def __getitem__(self, field: str) -> int:
        return self.tables[field].item()

    def hand(self, seat: int) -> list[int]:
        return listed(self.tables["hands"][0, seat])

    def observe(self, seat: int) -> dict[str, np.ndarray]:
        observation = np.zeros(OBSERVATION_SIZE, _UINT8)
        mask = np.zeros(ACTIONS, _INT8)
        _observe(self.tables, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def take_rewards(self, drinks: bool) -> list[float]:
        """What each seat has earned since the last call."""
        rewards = np.zeros(self.rules.players)
        _pay(self.tables, drinks, rewards)
        return rewards.tolist()


@jit_entry
def to_act(tables: np.ndarray) -> tuple[int, int]:
    """The set of legal actions at a table, and whose they are."""
    return engine.legal(tables[0]), tables[0].seat


@jit_entry
def _deal(tables: np.ndarray, events: np.ndarray, seed: int, order: np.ndarray, mano: int) -> tuple[int, int, int]:
    table = tables[0]
    log = Log(events, order[:0], np.zeros(2, np.int64))
    seed_stream(table, seed)
    engine.shuffle_into_stock(table, table.deck)
    engine.stack(table, order)
    engine.deal(table, mano)
    note_opening(table, log)
    return log.counts[WRITTEN], engine.legal(table), table.seat


@jit_entry
def _step(tables: np.ndarray, events: np.ndarray, length: int, draws: np.ndarray, action: int) -> tuple[int, ...]:
    table, log = tables[0], Log(events, draws, np.array((length, 0)))
    engine.shared_step(table, action, log)
    return log.counts[WRITTEN], engine.legal(table), table.seat, table.half_glasses[: table.players].sum()


@jit_entry
def _redo(tables: np.ndarray, events: np.ndarray, length: int, draws: np.ndarray) -> tuple[int, int, int]:
    log = Log(events, draws, np.array((length, 0)))
    redo(tables[0], events, log)
    return log.counts[WRITTEN], engine.legal(tables[0]), tables[0].seat


@jit_entry
def _observe(tables: np.ndarray, seat: int, observation: np.ndarray, mask: np.ndarray) -> None:
    observe(tables[0], seat, as_record(observation, LAYOUT))
    if seat == tables[0].seat:
        add_at(mask, engine.legal(tables[0]), 1, ACTIONS)


@jit_entry
def _pay(tables: np.ndarray, drinks: bool, rewards: np.ndarray) -> None:
    engine.pay(tables[0], drinks, rewards)
