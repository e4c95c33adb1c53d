"""Reading a log: playing it again on the engine, and cutting it down to what one seat saw.

A log's hidden cards are those of its DEALT, SET_ASIDE and GETS events. A replay takes them from `log.given`, in that
order, so one seat's log and one guess at those cards make a whole game.
"""

import numpy as np

from ...support.checks import whole
from ...support.compiled.jit import jit_entry, jit_inline, jit_internal, jit_shared
from ...support.compiled.ops import add_at, as_record, integer, lowest, size
from ..rules import MAX_PLAYERS, Rules
from . import engine
from . import log as kinds
from .cards import ACTIONS, CARDS, NAME_SUIT
from .deductions import note_new_hand
from .log import HIDDEN, KIND, KINDS, SEAT, VALUE, WRITTEN, Log, next_given, note, sort_cards_drawn
from .observation import LAYOUT, OBSERVATION_SIZE, observe
from .state import Table, undealt

HISTORY_SHAPE = ARRAY_ROWS, ARRAY_COLUMNS = 128, 4
MAX_ARRAY_ROWS = 4096
HISTORY_HIGHEST = np.tile(np.array([len(KINDS) - 1, MAX_PLAYERS - 1, ACTIONS, CARDS], np.uint8), (ARRAY_ROWS, 1))
"""The highest value in each cell of `History.array()`, for an observation space."""


@jit_inline
def is_private(kind: int) -> bool:
    return kinds.DEALT <= kind <= kinds.GETS


@jit_internal
def note_opening(table: Table, log: Log) -> None:
    """Begin the log of a table that has just been dealt. START is the last event of this."""
    for seat in range(table.players):
        cards = table.hands[seat]
        while cards:
            note(log, kinds.DEALT, seat, lowest(cards))
            cards &= cards - 1
    note(log, kinds.START, table.turn, table.top)


@jit_shared
def set_up(table: Table, events: np.ndarray, log: Log) -> None:
    """Set a table as the opening of `events` says, and log it. The other cards are shuffled into the stock."""
    engine.clear(table, integer(0))
    rest, suit = table.deck, -1
    for at in range(len(events)):
        kind, seat = integer(events[at, KIND]), integer(events[at, SEAT])
        value = next_given(log) if is_private(kind) else integer(events[at, VALUE])
        note(log, kind, seat, value)
        if is_private(kind):
            sort_cards_drawn(log)
            rest &= ~(1 << value)
            if kind == kinds.DEALT:
                table.hands[seat] |= 1 << value
        elif kind == kinds.DISCARDED:
            table.pile[size(table.discards)] = value
            table.discards |= 1 << value
        elif kind == kinds.SUIT:
            suit = value - NAME_SUIT
        elif kind == kinds.REVERSES:
            table.direction = -1
        elif kind == kinds.OWES:
            table.debt = value
        else:
            table.turn = table.seat = seat
            table.top, table.suit = value, engine.suit_of(value) if suit < 0 else suit
            break
    for seat in range(table.players):
        note_new_hand(table, seat, size(table.hands[seat]))
    engine.shuffle_into_stock(table, rest & ~(table.discards | 1 << table.top))


@jit_shared
def redo(table: Table, events: np.ndarray, log: Log) -> None:
    """Carry out the action, slip or share that `events` has next, at `log.counts[WRITTEN]`."""
    at = log.counts[WRITTEN]
    if kinds.PLAY <= events[at, KIND] <= kinds.SPEAK:
        engine.shared_step(table, integer(events[at, VALUE]), log)
    elif events[at, KIND] == kinds.SLIP:
        engine.penalise_slip(table, integer(events[at, SEAT]), log)
    else:
        engine.share_as_chosen(table, events[at:, VALUE], log)


def replayed(
    rules: Rules, events: np.ndarray, guesses: np.ndarray, streams: np.ndarray | int, room: int
) -> tuple[np.ndarray, np.ndarray]:
    """Play `events` with each row of `guesses` as its hidden cards. Returns the tables, and logs of `room` events."""
    tables, logs = undealt(rules, len(guesses)), np.empty((len(guesses), room, 3), np.uint8)
    tables["stream"] = streams
    _replay(tables, events, np.ascontiguousarray(guesses), logs)
    return tables, logs


@jit_entry
def _replay(tables: np.ndarray, events: np.ndarray, guesses: np.ndarray, logs: np.ndarray) -> None:
    counts = np.zeros(2, np.int64)
    for row in range(len(tables)):
        counts.fill(0)
        table, log = tables[row], Log(logs[row], guesses[row], counts)
        set_up(table, events, log)
        while counts[WRITTEN] < len(events):
            redo(table, events, log)
        undrawn = 0
        for place in range(table.stock_size):
            undrawn |= 1 << integer(table.stock[place])
        engine.shuffle_into_stock(table, undrawn)


@jit_entry
def replay_views(
    tables: np.ndarray, events: np.ndarray, guess: np.ndarray, seat: int, earlier: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A seat's observations and masks at some `earlier` lengths of the log, in rising order, and at its end."""
    observations = np.zeros((len(earlier) + 1, OBSERVATION_SIZE), np.uint8)
    masks = np.zeros((len(earlier) + 1, ACTIONS), np.bool_)
    table, log = tables[0], Log(events[:0], guess, np.zeros(2, np.int64))
    set_up(table, events, log)
    for row in range(len(masks)):
        while log.counts[WRITTEN] < (earlier[row] if row < len(earlier) else len(events)):
            redo(table, events, log)
        observe(table, seat, as_record(observations[row], LAYOUT))
        add_at(masks[row], engine.legal(table) if table.seat == seat else 0, 1, ACTIONS)
    return observations, masks


@jit_inline
def _value_seen(events: np.ndarray, at: int, seat: int) -> int:
    """An event's value, or HIDDEN for a card that the seat did not see. Nothing else hides cards."""
    kind = events[at, KIND]
    unseen = is_private(kind) and (events[at, SEAT] != seat or kind == kinds.SET_ASIDE)
    return HIDDEN if unseen else integer(events[at, VALUE])


@jit_entry
def seen_part(events: np.ndarray, seat: int) -> np.ndarray:
    """A copy of a log, with the cards that a seat did not see blanked."""
    seen = events.copy()
    for at in range(len(events)):
        seen[at, VALUE] = _value_seen(events, at, seat)
    return seen


@jit_entry
def write_rows(events: np.ndarray, observer: int, players: int, rows: np.ndarray) -> int:
    """Write the last events that a seat saw at the end of `rows`, as History.array() describes them.

    The log may be the whole one. Returns the first row in use.
    """
    row = len(rows)
    at = len(events)
    while at and row:
        at -= 1
        row -= 1
        kind = events[at, KIND]
        seat = integer(events[at, SEAT])
        value = _value_seen(events, at, observer)
        action = count = 0
        if is_private(kind):
            action = 0 if value == HIDDEN else value + 1
            count = 1
            while value == HIDDEN and at and events[at - 1, KIND] == kind and events[at - 1, SEAT] == seat:
                at -= 1
                count += 1
        elif kind <= kinds.WINS:
            action = value + 1
        else:
            count = value
        from_observer = seat - observer + (players if seat < observer else 0)
        rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = kind, from_observer, action, count
    if at:
        rows[0, 0], rows[0, 1], rows[0, 2], rows[0, 3] = kinds.OMITTED, 0, 0, 0
    return row


def blank_arrays(count: int, length: int) -> np.ndarray:
    return np.zeros((count, whole("a history's length", length, 2, MAX_ARRAY_ROWS), ARRAY_COLUMNS), np.uint8)
