"""Thousands of tables in one call: the driver under training, evaluation and the vector environments."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..support.checks import InputError, brief, fixed, flag, whole
from ..support.compiled.jit import jit_entry, jit_internal
from ..support.compiled.ops import WHOLE, add_at, as_record, copy_record, integer, prefetch
from ..support.seeds import child_seeds, seed_or_fresh
from .core import engine
from .core.cards import ACTIONS, CARDS, checked_order
from .core.log import EVENT
from .core.observation import LAYOUT, OBSERVATION_SIZE, STATE, STATE_SIZE, observe
from .core.replay import ARRAY_ROWS, blank_arrays
from .core.state import NOBODY, OVER, TABLE, Table, below, empty_tables, from_bytes, seed_stream
from .game import Game, position_of
from .histories import journal
from .histories.journal import CURRENT, ENDED, HistoryQuery, Journals, Starts, next_opening
from .history import Guesses, History
from .moves import refusal
from .observations import scale
from .rules import RULE_NAMES, Rules

MAX_TABLES = 1_000_000
MAX_REDEALS = 20
NOT_DEALT = "No cards have been dealt yet. Call reset() first."
_READ_BY_LEGAL = 256  # bytes to prefetch, which covers a table up to its hands
_EMPTY = np.zeros(0, np.int64)  # how compiled code is told that there are no seeds, order or actions

Integers = Sequence[int] | np.ndarray


class Batch(NamedTuple):
    """One row for each table. When a game has ended, the first three fields already belong to the next."""

    observations: np.ndarray
    """(count, size) uint8, or float32 if scaled: what the seat to act sees."""
    action_masks: np.ndarray
    """(count, 57) bool."""
    seats: np.ndarray
    """The seat to act, or -1 at a table that has finished its given deal."""
    rewards: np.ndarray
    """(count, players): what every seat has earned since the last call."""
    half_glasses: np.ndarray
    """(count, players): drunk so far in the game, or in all of the one that has just ended."""
    terminated: np.ndarray
    """A game was won."""
    truncated: np.ndarray
    """A game was cut off."""
    winners: np.ndarray
    """The seat that has just won, or -1."""


@fixed(RULE_NAMES | {"seed", "reward", "scaled"}, stored=["count"])
class Tables:
    """Many games side by side. Forced moves are played inside, and a finished game is followed by a new one.

    Args:
        rules: The rules of all the tables, or a list to share out over them in turn.
        count: The number of tables, up to 1,000,000.
        seed: Governs all the deals. None takes a fresh one.
        reward: "win" or "drinks".
        scaled: Whether observations and states are float32 from 0 to 1, in place of uint8 counts.
    """

    def __init__(
        self,
        rules: Rules | Sequence[Rules] | None = None,
        count: int = 1,
        seed: int | None = None,
        reward: str = "win",
        *,
        scaled: bool = False,
    ) -> None:
        kinds = list(rules) if isinstance(rules, Sequence) else [Rules() if rules is None else rules]
        count = whole("count", count, 1, MAX_TABLES)
        if not 1 <= len(kinds) <= count:
            raise InputError(f"{len(kinds)} sets of rules cannot be shared out over {count} tables.")
        self._set_up(kinds, empty_tables(kinds, count), Starts(), reward, scaled)
        self._seeds = child_seeds(seed_or_fresh(seed), self.count)

    @classmethod
    def from_games(cls, games: Sequence[Game], reward: str = "win", *, scaled: bool = False) -> Self:
        """A table for each game, on which a copy of it goes on, once, to its end. `reset()` gives the first batch.

        The games may have different rules. Only glasses drunk from here on are rewarded. What `History.imagine_many`
        returns is taken all at once, which is far quicker than a list. `reward` and `scaled` are as for `Tables`.
        """
        starts = _starts_of(games)
        starts.tables["rewarded"] = starts.tables["half_glasses"]
        kinds = [games[0].rules] if isinstance(games, Guesses) else [game.rules for game in games]
        tables = cls.__new__(cls)
        cls._set_up(tables, kinds, from_bytes(starts.tables.tobytes(), TABLE), starts, reward, scaled)
        return tables

    def _set_up(self, kinds: list[Rules], tables: np.ndarray, starts: Starts, reward: str, scaled: bool) -> None:
        self.count = len(tables)
        self._drinks = engine.is_drinks(reward)
        self._scaled = flag("scaled", scaled)
        self._kinds = kinds  # the tables take these rules in turn
        self._tables = tables
        self._ended = np.zeros(self.count, TABLE)
        self._journals = journal.blank_journals(self.count)
        self._starts = starts
        self._everywhere = np.arange(self.count)
        self._width = int(tables["players"].max())
        self._seeds = _EMPTY
        self._endless = True
        self._dealt = False

    @property
    def players(self) -> np.ndarray:
        """The size of each table."""
        return self._tables["players"].copy()

    def reset(self, deals: Integers | None = None) -> Batch:
        """Deal a new game at every table, with a random mano.

        With `deals`, table i instead plays `Game(rules, seed=deals[i])` once, to its end, and then stands idle.
        A deal that holds no decision ends in this very batch. Tables made `from_games` go back to those games.
        """
        if deals is None and len(self._starts.tables):
            self._endless = False
            _resume(self._tables, self._starts.tables, self._journals)
        else:
            seeds = self._seeds if deals is None else _checked_seeds("deals", deals, self.count)
            self._seeds = _EMPTY  # later resets go on with each table's own stream
            self._endless = deals is None
            mano = NOBODY if self._endless else 0
            _deal(self._tables, self._journals, self._everywhere, seeds, _EMPTY, mano, not self._endless)
        self._dealt = True
        return self._advance(self._everywhere, _EMPTY)

    def step(self, actions: Integers, at: Integers | None = None) -> Batch:
        """Take one of `actions` at every table, or only `at` some, in rising order. The batch has a row for each.

        One illegal action refuses the whole call. An idle table ignores its action.
        """
        indices = self._indices(at)
        chosen = whole_numbers("actions", actions, len(indices))
        row, legal = _first_illegal(self._tables, indices, chosen)
        if row >= 0:
            raise InputError(f"Table {indices[row]}: {refusal(chosen[row], legal)} No table has moved.")
        return self._advance(indices, chosen)

    def abandon(
        self, at: Integers, *, seeds: Integers | None = None, order: Integers | None = None, mano: int | None = None
    ) -> Batch:
        """Give up the games `at` some tables, with no result, and deal the next ones. The batch has a row for each.

        `seeds`, one for each of these tables, start their random streams again. `order` (the whole deck, first card
        dealt first) and `mano` (the seat that starts) hold for this one deal, at each of them.
        """
        indices = self._indices(at)
        if not self._endless:
            raise InputError("Given deals are played to their end, and cannot be abandoned.")
        tables = self._tables[indices]
        streams = _EMPTY if seeds is None else _checked_seeds("seeds", seeds, len(indices))
        first = NOBODY if mano is None else whole("mano", mano, 0, int(tables["players"].min(initial=self._width)) - 1)
        cards = _EMPTY
        if order is not None:
            for deck in np.unique(tables["deck"]):
                cards = np.array(checked_order(order, deck))
        self._ended[indices] = tables
        journal.note_ends(self._journals, indices)
        _deal(self._tables, self._journals, indices, streams, cards, first, False)
        return self._advance(indices, _EMPTY)

    def state(self) -> np.ndarray:
        """For critics: each table's observation, followed by every hand."""
        return states_of(self._tables, self._indices(None), self._tables["seat"].copy(), self._scaled)

    def final_observations(self, seats: Integers, at: Integers | None = None) -> np.ndarray:
        """What `seats` saw at the end of the last finished game of each table, or of those `at` these indices.

        There is a row for each, of zeros where no game has finished.
        """
        indices = self._indices(at)
        states = states_of(self._ended, indices, self._observers(seats, indices), self._scaled)
        return states[:, :OBSERVATION_SIZE].copy()

    def histories(
        self, seats: Integers | None = None, at: Integers | None = None, *, ended: bool = False
    ) -> list[History]:
        """A `History` for every table, or for those `at` these indices, in rising order.

        It is that of the seat to act, or that acted last, unless `seats` names one for each of these tables. With
        `ended` it is of the table's last finished or abandoned game, and None where there has been none.
        """
        query = self._query(seats, at, ended)
        logs = journal.replay(self._journals, self._starts, query)
        rules = [self._kinds[index % len(self._kinds)] for index in query.indices.tolist()]
        rows = zip(logs, rules, query.seats.tolist(), strict=True)
        return [History(kind, seat, _log=log.tobytes()) if len(log) else None for log, kind, seat in rows]  # type: ignore[misc]

    def history_arrays(
        self,
        seats: Integers | None = None,
        at: Integers | None = None,
        *,
        ended: bool = False,
        length: int = ARRAY_ROWS,
    ) -> np.ndarray:
        """(tables, length, 4) uint8: the `array(length)` of each of `histories(seats, at, ended=ended)`.

        It is far quicker than those. Zeros stand for None.
        """
        query = self._query(seats, at, ended)
        arrays = blank_arrays(len(query.indices), length)
        journal.replay(self._journals, self._starts, query, arrays)
        return arrays

    def _query(self, seats: Integers | None, at: Integers | None, ended: bool) -> HistoryQuery:
        tables, game = (self._ended, ENDED) if flag("ended", ended) else (self._tables, CURRENT)
        indices = self._indices(at)
        observers = tables["seat"][indices] if seats is None else self._observers(seats, indices)
        return HistoryQuery(tables, game, indices, observers)

    def _observers(self, seats: Integers, indices: np.ndarray) -> np.ndarray:
        observers = whole_numbers("seats", seats, len(indices))
        if ((observers < 0) | (observers >= self._tables["players"][indices])).any():
            raise InputError("seats must name a seat of each table, from 0 to players - 1.")
        return observers

    def _indices(self, at: Integers | None) -> np.ndarray:
        if not self._dealt:
            raise InputError(NOT_DEALT)
        if at is None:
            return self._everywhere
        indices = whole_numbers("at", at, np.size(at))
        if len(indices) and (indices[0] < 0 or indices[-1] >= self.count or (indices[1:] <= indices[:-1]).any()):
            raise InputError(f"at must list tables from 0 to {self.count - 1}, in rising order.")
        return indices

    def _advance(self, indices: np.ndarray, actions: np.ndarray) -> Batch:
        count = len(indices)
        batch = Batch(
            observations=np.empty((count, OBSERVATION_SIZE), np.uint8),
            action_masks=np.zeros((count, ACTIONS), bool),
            seats=np.empty(count, np.int64),
            rewards=np.zeros((count, self._width), np.float32),
            half_glasses=np.zeros((count, self._width), np.int32),
            terminated=np.zeros(count, bool),
            truncated=np.zeros(count, bool),
            winners=np.empty(count, np.int64),
        )
        most = _advance(self._tables, self._ended, self._journals, indices, actions, self._drinks, self._endless, batch)
        if most >= len(self._journals.choices):  # in two copies of a ring buffer, each choice is in its place
            self._journals = self._journals._replace(choices=np.tile(self._journals.choices, (2, 1)))
        return batch._replace(observations=scale(batch.observations)) if self._scaled else batch


def _starts_of(games: Sequence[Game]) -> Starts:
    if isinstance(games, Guesses):
        whole("len(games)", len(games), 1, MAX_TABLES)
        tables, logs = games.replayed()
        return Starts(tables, logs.reshape(-1, 3), np.arange(len(logs) + 1) * logs.shape[1])
    if not isinstance(games, Sequence) or not all(isinstance(game, Game) for game in games):
        raise InputError(f"games={brief(games)} must be a list of Game objects.")
    whole("len(games)", len(games), 1, MAX_TABLES)
    positions = [position_of(game) for game in games]
    return Starts(
        tables=from_bytes(b"".join(position.tables.tobytes() for position in positions), TABLE),
        events=from_bytes(b"".join(position.events.tobytes() for position in positions), EVENT),
        bounds=np.cumsum([0, *(position.length for position in positions)]),
    )


def seats_and_games(tables: Tables, at: np.ndarray, ended: bool) -> tuple[np.ndarray, np.ndarray]:
    """For the games in play, or the last ended, `at` some tables: the seat to act, and a number for the game."""
    query = tables._query(None, at, ended)  # noqa: SLF001 (a method would be public)
    return query.seats, tables._journals.openings["stream"][query.indices, query.game]  # noqa: SLF001


def whole_numbers(name: str, values: Integers, count: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (count,) or (count and array.dtype.kind not in "iu"):
        raise InputError(f"{name} must be {count} whole numbers, not an array of {array.dtype} of shape {array.shape}.")
    return array.astype(np.int64, order="C")


def _checked_seeds(name: str, values: Integers, count: int) -> np.ndarray:
    seeds = whole_numbers(name, values, count)
    if (seeds < 0).any():
        raise InputError(f"{name} holds seeds, which cannot be negative.")
    return seeds


def states_of(tables: np.ndarray, indices: np.ndarray, seats: np.ndarray, scaled: bool) -> np.ndarray:
    """(indices, 1213): a seat's observation at each of some tables, followed by every hand. Zeros if it has no game."""
    states = np.zeros((len(indices), STATE_SIZE), np.uint8)
    _write_states(tables, indices, seats, states)
    return scale(states) if scaled else states


@jit_internal
def _deal_next(table: Table, opening: np.record, order: np.ndarray, mano: int, once: bool) -> None:
    """Deal until a game holds a decision. If none does, as under a tiny `max_steps`, ask for the first move.

    The deck is shuffled if `order` is empty, and the mano is drawn if it is NOBODY. `once` keeps the first deal.
    """
    for attempt in range(MAX_REDEALS + 1):
        engine.shuffle_into_stock(table, table.deck)
        engine.stack(table, order)
        engine.deal(table, below(table, table.players) if mano == NOBODY else mano)
        journal.note_deal(opening, table, attempt == MAX_REDEALS)
        if attempt < MAX_REDEALS:
            engine.play_forced(table, None)
        if once or table.question != OVER:
            return


@jit_entry
def _deal(
    tables: np.ndarray, journals: Journals, at: np.ndarray, seeds: np.ndarray, order: np.ndarray, mano: int, once: bool
) -> None:
    for row in range(len(at)):
        table, opening = tables[at[row]], next_opening(journals, at[row])
        if len(seeds):
            seed_stream(table, seeds[row])
        _deal_next(table, opening, order, mano, once)


@jit_entry
def _resume(tables: np.ndarray, starts: np.ndarray, journals: Journals) -> None:
    for index in range(len(tables)):
        copy_record(tables[index], starts[index])
        opening = next_opening(journals, index)
        opening.given = True
        opening.asks_first_move = False
        engine.play_forced(tables[index], None)


@jit_entry
def _first_illegal(tables: np.ndarray, indices: np.ndarray, actions: np.ndarray) -> tuple[int, int]:
    for row in range(len(indices)):
        prefetch(tables[indices[min(row + 8, len(indices) - 1)]], _READ_BY_LEGAL)
        legal = engine.legal(tables[indices[row]])
        if legal and not (0 <= actions[row] < ACTIONS and legal >> actions[row] & 1):
            return row, legal
    return -1, 0


@jit_entry
def _advance(
    tables: np.ndarray,
    ended: np.ndarray,
    journals: Journals,
    indices: np.ndarray,
    actions: np.ndarray,
    drinks: bool,
    endless: bool,
    batch: Batch,
) -> int:
    """Take the actions, if there are any, and fill in the batch. Returns the most choices that a table has to keep."""
    no_order = indices[:0]
    most = 0
    for row in range(len(indices)):
        ahead = min(row + 3, len(indices) - 1)  # many tables do not fit in the cache
        prefetch(tables[indices[ahead]], WHOLE)
        prefetch(as_record(batch.observations[ahead], LAYOUT), WHOLE)
        table = tables[indices[row]]
        batch.winners[row] = NOBODY
        moves = len(actions) > 0 and table.question != OVER
        if moves:
            most = max(most, journal.note_choice(journals, indices[row], actions[row]))
            engine.step(table, actions[row], None)
            engine.play_forced(table, None)
        # Glasses drunk before a game's first decision are paid with its first step.
        if moves or (len(actions) == 0 and table.question == OVER):
            engine.pay(table, drinks, batch.rewards[row])
            for seat in range(table.players):
                batch.half_glasses[row, seat] = table.half_glasses[seat]
            if table.question == OVER:
                batch.winners[row] = table.winner
                batch.terminated[row], batch.truncated[row] = table.winner != NOBODY, table.winner == NOBODY
                prefetch(journals.openings[indices[row], CURRENT], WHOLE)
                prefetch(journals.openings[indices[row], ENDED], WHOLE)
                copy_record(ended[indices[row]], table)
                journal.note_end(journals, indices[row])
                if endless:
                    _deal_next(table, next_opening(journals, indices[row]), no_order, integer(NOBODY), False)

        batch.observations[row].fill(0)  # here, so that each row is brought into the cache once
        batch.seats[row] = NOBODY if table.question == OVER else table.seat
        if table.question != OVER:
            observe(table, table.seat, as_record(batch.observations[row], LAYOUT))
            add_at(batch.action_masks[row], engine.legal(table), 1, ACTIONS)
    return most


@jit_entry
def _write_states(tables: np.ndarray, indices: np.ndarray, seats: np.ndarray, states: np.ndarray) -> None:
    for row in range(len(indices)):
        table, seat, state = tables[indices[row]], seats[row], as_record(states[row], STATE)
        if table.players:
            observe(table, seat, state.seen)
        for place in range(table.players):
            add_at(state.hands[place], table.hands[seat], 1, CARDS)
            seat = engine.seat_after(table, seat)
