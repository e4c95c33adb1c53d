"""Thousands of tables in one call: the driver under training, evaluation and the vector environments."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..support.attributes import fixed
from ..support.checks import InputError, brief, flag, whole
from ..support.compiled.bits import integer, listed
from ..support.compiled.jit import announce, jit_entry, jit_inline, jit_internal
from ..support.compiled.rows import WHOLE, add_at, as_record, copy_record, prefetch
from ..support.seeds import child_seeds, seed_or_fresh
from .core import engine
from .core.cards import ACTIONS
from .core.chance import below, seed_stream
from .core.observation import LAYOUT, OBSERVATION_SIZE, STATE, STATE_SIZE, observe, show_all
from .core.replay import log_from_bytes
from .core.rewards import is_drinks, pay
from .core.state import NOBODY, OVER, TABLE, Table, empty_tables, rules_at, tables_from_bytes
from .game import Game, position_of
from .histories import journal
from .histories.journal import CURRENT, ENDED, GIVEN, Notes, Starts, Witnesses, next_opening
from .history import Guesses, History, history_in
from .moves import refusal
from .observations.scaling import scale
from .rules import RULE_NAMES, Rules

announce(__name__, "Tables", 8)

MAX_TABLES = 1_000_000
MAX_REDEALS = 20
_READ_BY_LEGAL = 256  # bytes of a table: as far as its hands, wherever the cache's lines fall
_EMPTY = np.zeros(0, np.int64)  # how compiled code is told that there are no seeds, order or actions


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
        self._set_up(empty_tables(kinds, count), Starts(), reward, scaled)
        self._seeds: np.ndarray | None = child_seeds(seed_or_fresh(seed), self.count)

    @classmethod
    def from_games(cls, games: Sequence[Game], reward: str = "win", *, scaled: bool = False) -> Self:
        """A table for each game, on which a copy of it goes on, once, to its end. `reset()` gives the first batch.

        The games may have different rules. Only glasses drunk from here on are rewarded. What `History.imagine_many`
        returns is taken all at once, which is far quicker than a list. `reward` and `scaled` are as for `Tables`.
        """
        starts = _starts_of(games)
        starts.tables["rewarded"] = starts.tables["half_glasses"]
        tables = cls.__new__(cls)
        cls._set_up(tables, tables_from_bytes(starts.tables.tobytes()), starts, reward, scaled)
        return tables

    def _set_up(self, tables: np.ndarray, starts: Starts, reward: str, scaled: bool) -> None:
        self.count = len(tables)
        self._drinks = is_drinks(reward)
        self._scaled = flag("scaled", scaled)
        self._tables = tables
        self._ended = np.zeros(self.count, TABLE)
        self._notes = journal.blank_notes(self.count)
        self._starts = starts
        self._everywhere = np.arange(self.count)
        self._width = int(tables["players"].max())
        self._seeds = None
        self._endless = True
        self._dealt = False

    @property
    def players(self) -> np.ndarray:
        """The size of each table."""
        return self._tables["players"].copy()

    def reset(self, deals: Sequence[int] | np.ndarray | None = None) -> Batch:
        """Deal a new game at every table, with a random mano.

        With `deals`, table i instead plays `Game(rules, seed=deals[i])` once, to its end, and then stands idle.
        A deal that holds no decision ends in this very batch. Tables made `from_games` go back to those games.
        """
        if deals is None and len(self._starts.tables):
            self._endless = False
            self._dealt = True
            _resume(self._tables, self._starts.tables, self._notes)
            return self._advance(self._everywhere, _EMPTY)
        seeds = self._seeds if deals is None else whole_numbers("deals", deals, self.count)
        if seeds is not None and seeds.min() < 0:
            raise InputError("deals are seeds, which cannot be negative.")
        self._seeds = None
        self._endless = deals is None
        self._dealt = True
        streams = _EMPTY if seeds is None else seeds
        _deal(self._tables, self._notes, self._everywhere, streams, self._endless, _EMPTY, NOBODY)
        return self._advance(self._everywhere, _EMPTY)

    def step(self, actions: Sequence[int] | np.ndarray, at: Sequence[int] | np.ndarray | None = None) -> Batch:
        """Take one of `actions` at every table, or only `at` some, in rising order. The batch has a row for each.

        One illegal action refuses the whole call. An idle table ignores its action.
        """
        places = self._places(at)
        chosen = whole_numbers("actions", actions, len(places))
        row, legal = _first_illegal(self._tables, places, chosen)
        if row >= 0:
            raise InputError(f"Table {places[row]}: {refusal(chosen[row], legal)} No table has moved.")
        return self._advance(places, chosen)

    def abandon(
        self,
        at: Sequence[int] | np.ndarray,
        *,
        seeds: Sequence[int] | np.ndarray | None = None,
        order: Sequence[int] | np.ndarray | None = None,
        mano: int | None = None,
    ) -> Batch:
        """Give up the games `at` some tables, with no result, and deal the next ones. The batch has a row for each.

        `seeds`, one for each of these tables, start their random streams again. `order` (the whole deck, first card
        dealt first) and `mano` (the seat that starts) hold for this one deal, at each of them.
        """
        places = self._places(at)
        if not self._endless:
            raise InputError("Given deals are played to their end, and cannot be abandoned.")
        tables = self._tables[places]
        streams = _EMPTY if seeds is None else whole_numbers("seeds", seeds, len(places))
        if (streams < 0).any():
            raise InputError("seeds cannot be negative.")
        first = NOBODY if mano is None else whole("mano", mano, 0, int(tables["players"].min(initial=self._width)) - 1)
        cards = _EMPTY if order is None else whole_numbers("order", order, np.size(order))
        if order is not None and any(sorted(cards) != listed(deck) for deck in np.unique(tables["deck"])):
            raise InputError(f"order={brief(order)} must hold each card of the deck once.")
        self._ended[places] = tables
        journal.note_ends(self._notes, places)
        _deal(self._tables, self._notes, places, streams, True, cards, first)
        return self._advance(places, _EMPTY)

    def state(self) -> np.ndarray:
        """For critics: each table's observation, followed by every hand."""
        states = np.zeros((len(self._places(None)), STATE_SIZE), np.uint8)
        show_states(self._tables, states)
        return scale(states) if self._scaled else states

    def final_observations(
        self, seats: Sequence[int] | np.ndarray, at: Sequence[int] | np.ndarray | None = None
    ) -> np.ndarray:
        """What `seats` saw at the end of the last finished game of each table, or of those `at` some places.

        There is a row for each, of zeros where no game has finished.
        """
        places = self._places(at)
        observers = self._observers(seats, places)
        observations = np.zeros((len(places), OBSERVATION_SIZE), np.uint8)
        _observe_ended(self._ended, places, observers, observations)
        return scale(observations) if self._scaled else observations

    def histories(
        self,
        seats: Sequence[int] | np.ndarray | None = None,
        at: Sequence[int] | np.ndarray | None = None,
        *,
        ended: bool = False,
    ) -> list[History]:
        """A `History` for every table, or for those `at` some places, in rising order.

        It is that of the seat to act, or that acted last, unless `seats` names one for each of these tables. With
        `ended` it is of the table's last finished or abandoned game, and None where there has been none.
        """
        asked = self._witnesses(seats, at, ended)
        logs = journal.whole_logs(self._notes, self._starts, asked)
        each = zip(logs, rules_at(asked.tables, asked.places), asked.seats.tolist(), strict=True)
        return [rules and history_in(log, rules, seat) for log, rules, seat in each]

    def history_arrays(
        self,
        seats: Sequence[int] | np.ndarray | None = None,
        at: Sequence[int] | np.ndarray | None = None,
        *,
        ended: bool = False,
    ) -> np.ndarray:
        """(tables, 128, 4) uint8: the `array()` of each of `histories(seats, at, ended=ended)`, far more quickly.

        Zeros stand for None.
        """
        return journal.history_arrays(self._notes, self._starts, self._witnesses(seats, at, ended))

    def _witnesses(self, seats: Any, at: Any, ended: bool) -> Witnesses:
        tables, which = (self._ended, ENDED) if flag("ended", ended) else (self._tables, CURRENT)
        places = self._places(at)
        observers = tables["seat"][places] if seats is None else self._observers(seats, places)
        return Witnesses(tables, which, places, observers)

    def _observers(self, seats: Sequence[int] | np.ndarray, places: np.ndarray) -> np.ndarray:
        observers = whole_numbers("seats", seats, len(places))
        if ((observers < 0) | (observers >= self._tables["players"][places])).any():
            raise InputError("seats must name a seat of each table, from 0 to players - 1.")
        return observers

    def _places(self, at: Sequence[int] | np.ndarray | None) -> np.ndarray:
        if not self._dealt:
            raise InputError("No cards have been dealt yet. Call reset() first.")
        if at is None:
            return self._everywhere
        places = whole_numbers("at", at, np.size(at))
        if len(places) and (places[0] < 0 or places[-1] >= self.count or (places[1:] <= places[:-1]).any()):
            raise InputError(f"at must list tables from 0 to {self.count - 1}, in rising order.")
        return places

    def _advance(self, places: np.ndarray, actions: np.ndarray) -> Batch:
        count = len(places)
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
        kept = _advance(self._tables, self._ended, self._notes, places, actions, self._drinks, self._endless, batch)
        if kept >= len(self._notes.choices):
            self._notes = journal.with_more_room(self._notes)
        return batch._replace(observations=scale(batch.observations)) if self._scaled else batch


def _starts_of(games: Sequence[Game]) -> Starts:
    if isinstance(games, Guesses):
        whole("len(games)", len(games), 1, MAX_TABLES)
        return journal.starts_of_one_length(*games.replayed())
    if not isinstance(games, Sequence) or not all(isinstance(game, Game) for game in games):
        raise InputError(f"games={brief(games)} must be a list of Game objects.")
    whole("len(games)", len(games), 1, MAX_TABLES)
    positions = [position_of(game) for game in games]
    return Starts(
        tables=tables_from_bytes(b"".join(each.tables.tobytes() for each in positions)),
        events=log_from_bytes(b"".join(each.events.tobytes() for each in positions)),
        bounds=np.cumsum([0, *(each.length for each in positions)]),
    )


def seats_and_games(tables: Tables, at: np.ndarray, ended: bool) -> tuple[np.ndarray, np.ndarray]:
    """For the games in play, or the last ended, `at` some tables: the seat to act, and a number for the game."""
    asked = tables._witnesses(None, at, ended)  # noqa: SLF001 (a method would be public)
    return asked.seats, tables._notes.openings["stream"][asked.places, asked.which]  # noqa: SLF001


def whole_numbers(name: str, values: Sequence[int] | np.ndarray, count: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (count,) or (count and array.dtype.kind not in "iu"):
        raise InputError(f"{name} must be {count} whole numbers, not an array of {array.dtype} of shape {array.shape}.")
    return array.astype(np.int64, order="C")


@jit_internal
def _deal_next(table: Table, opening: Any, order: np.ndarray, mano: int) -> None:
    """Deal until a game holds a decision. If none does, as under a tiny `max_steps`, its first move stands for one.

    The deck is shuffled if `order` is empty, and the mano is drawn if it is NOBODY.
    """
    for attempt in range(MAX_REDEALS + 1):
        engine.shuffle_into_stock(table, table.deck)
        engine.stack(table, order)
        engine.deal(table, below(table, table.players) if mano == NOBODY else mano)
        journal.note_deal(opening, table, attempt == MAX_REDEALS)
        if attempt < MAX_REDEALS:
            engine.play_forced(table, None)
        if table.question != OVER:
            return


@jit_entry
def _deal(
    tables: np.ndarray, notes: Notes, places: np.ndarray, seeds: np.ndarray, endless: bool, order: np.ndarray, mano: int
) -> None:
    for row in range(len(places)):
        table = tables[places[row]]
        opening = next_opening(notes, places[row])
        if len(seeds):
            seed_stream(table, seeds[row])
        if endless:
            _deal_next(table, opening, order, mano)
        else:
            engine.shuffle_into_stock(table, table.deck)
            engine.deal(table, integer(0))
            journal.note_deal(opening, table, False)
            engine.play_forced(table, None)


@jit_entry
def _resume(tables: np.ndarray, starts: np.ndarray, notes: Notes) -> None:
    for place in range(len(tables)):
        copy_record(tables[place], starts[place])
        opening = next_opening(notes, place)
        opening.began = GIVEN
        opening.shows_first_move = False
        engine.play_forced(tables[place], None)


@jit_entry
def _first_illegal(tables: np.ndarray, places: np.ndarray, actions: np.ndarray) -> tuple[int, int]:
    for row in range(len(places)):
        prefetch(tables[places[min(row + 8, len(places) - 1)]], _READ_BY_LEGAL)
        legal = engine.legal(tables[places[row]])
        if legal and not (0 <= actions[row] < ACTIONS and legal >> actions[row] & 1):
            return row, legal
    return -1, 0


@jit_inline
def _report(table: Table, drinks: bool, batch: Batch, row: int) -> None:
    pay(table, drinks, batch.rewards[row])
    for seat in range(table.players):
        batch.half_glasses[row, seat] = table.half_glasses[seat]
    if table.question == OVER:
        batch.winners[row] = table.winner
        batch.terminated[row], batch.truncated[row] = table.winner != NOBODY, table.winner == NOBODY


@jit_entry
def _advance(
    tables: np.ndarray,
    ended: np.ndarray,
    notes: Notes,
    places: np.ndarray,
    actions: np.ndarray,
    drinks: bool,
    endless: bool,
    batch: Batch,
) -> int:
    """Take the actions, if there are any, and fill in the batch. Returns the most choices that a table has to keep."""
    no_order = places[:0]
    most = 0
    for row in range(len(places)):
        ahead = min(row + 3, len(places) - 1)  # many tables do not fit in the cache
        prefetch(tables[places[ahead]], WHOLE)
        prefetch(as_record(batch.observations[ahead], LAYOUT), WHOLE)
        table = tables[places[row]]
        batch.winners[row] = NOBODY
        moves = len(actions) > 0 and table.question != OVER
        if moves:
            most = max(most, journal.note_choice(notes, places[row], actions[row]))
            engine.step(table, actions[row], None)
            engine.play_forced(table, None)
        # Glasses drunk before a game's first decision are paid with its first step.
        if moves or (len(actions) == 0 and table.question == OVER):
            _report(table, drinks, batch, row)
            if table.question == OVER:
                prefetch(notes.openings[places[row], CURRENT], WHOLE)
                prefetch(notes.openings[places[row], ENDED], WHOLE)
                copy_record(ended[places[row]], table)
                journal.note_end(notes, places[row])
                if endless:
                    _deal_next(table, next_opening(notes, places[row]), no_order, integer(NOBODY))

        batch.observations[row].fill(0)  # here, so that each row is brought into the cache once
        batch.seats[row] = NOBODY if table.question == OVER else table.seat
        if table.question != OVER:
            observe(table, table.seat, as_record(batch.observations[row], LAYOUT))
            add_at(batch.action_masks[row], engine.legal(table), 1, ACTIONS)
    return most


@jit_entry
def show_states(tables: np.ndarray, states: np.ndarray) -> None:
    for place in range(len(tables)):
        show_all(tables[place], as_record(states[place], STATE))


@jit_entry
def _observe_ended(ended: np.ndarray, places: np.ndarray, seats: np.ndarray, observations: np.ndarray) -> None:
    for row in range(len(places)):
        if ended[places[row]].players:
            observe(ended[places[row]], seats[row], as_record(observations[row], LAYOUT))
