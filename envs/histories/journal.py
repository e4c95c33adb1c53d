"""What `Tables` remembers of each game: its deal, and a byte for each real choice.

That is nearly free to keep, even through a long run of forced moves. A history is made by playing the game again.
"""

from typing import NamedTuple

import numpy as np

from ...support.compiled.jit import jit_entry, jit_inline, jit_internal, record
from ...support.compiled.ops import EVERYWHERE, copy_at, copy_record, integer, lowest, size
from ..core import engine
from ..core.cards import CARDS
from ..core.log import KIND, OPENING_ROOM, SEAT, STEP_ROOM, VALUE, WRITTEN, Log, note
from ..core.replay import HISTORY_SHAPE, note_opening, seen_part, write_rows
from ..core.state import TABLE, Table

OPENING = record(
    [
        ("stream", "u8"),
        ("first", "i8"),  # the number of its first choice, counted over all the games of its table
        ("end", "i8"),  # once it has ended, the number after that of its last choice
        ("deck", "u1", CARDS),  # as it lay in the stock
        ("mano", "u1"),
        ("given", "?"),  # whether the game comes from `Starts`, and not from this deck
        ("asks_first_move", "?"),  # whether the first move counts as a choice even if it is forced
    ],
    align=True,
)
CURRENT, ENDED = range(2)  # a table keeps the opening of the game in play, and of the last that ended
MADE, OLDEST = range(2)  # a table's cursors: the number of its next choice, and of the oldest that must be kept
_NO_ARRAYS = np.zeros((0, *HISTORY_SHAPE), np.uint8)


class Journals(NamedTuple):
    openings: np.ndarray
    """(tables, 2) of OPENING."""
    cursors: np.ndarray
    """(tables, 2) int64."""
    choices: np.ndarray
    """(a power of two, tables) uint8: a ring buffer for each table, with choice n in row n % rows."""


class Starts(NamedTuple):
    """The games that were given to `Tables.from_games`, if any."""

    tables: np.ndarray = np.zeros(0, TABLE)
    events: np.ndarray = np.zeros((0, 3), np.uint8)
    """(events, 3): their whole logs, one after another."""
    bounds: np.ndarray = np.zeros(1, np.int64)
    """(tables + 1,): where each log begins, and where the last ends."""


class HistoryQuery(NamedTuple):
    """Whose histories are wanted: row i asks for that of `seats[i]` at `tables[indices[i]]`."""

    tables: np.ndarray
    game: int
    """CURRENT or ENDED: which game the tables hold."""
    indices: np.ndarray
    seats: np.ndarray


def blank_journals(count: int) -> Journals:
    return Journals(np.zeros((count, 2), OPENING), np.zeros((count, 2), np.int64), np.zeros((16, count), np.uint8))


def replay(journals: Journals, starts: Starts, query: HistoryQuery, out: np.ndarray = _NO_ARRAYS) -> list[np.ndarray]:
    """Play the query's games again, and return the logs as the seats saw them. A table with no game has an empty one.

    Given blank arrays as `out`, it writes each `History.array()` there instead.
    """
    # A given game needs room for its past, and for the missed turns that it owes: at most one for each past event.
    longest_past = np.diff(starts.bounds).max(initial=0)
    room = OPENING_ROOM + STEP_ROOM * query.tables["steps"][query.indices].max(initial=0) + 2 * longest_past
    return _replay(journals, starts, query, np.zeros(1, TABLE), np.empty((room, 3), np.uint8), out)


@jit_inline
def next_opening(journals: Journals, index: int) -> np.record:
    """Begin the journal of a table's next game, right after the last one that ended."""
    opening = journals.openings[index, CURRENT]
    opening.first = journals.cursors[index, MADE] = journals.openings[index, ENDED].end
    return opening


@jit_inline
def note_deal(opening: np.record, table: Table, asks_first_move: bool) -> None:
    """Call this right after the deal, which leaves the dealt cards in the stock's array."""
    copy_at(opening.deck, EVERYWHERE, table.stock, CARDS)
    opening.stream = table.stream
    opening.mano = table.turn
    opening.given = False
    opening.asks_first_move = asks_first_move


@jit_inline
def note_choice(journals: Journals, index: int, action: int) -> int:
    """Returns how many of the table's choices must be kept."""
    made = journals.cursors[index, MADE]
    journals.choices[made & len(journals.choices) - 1, index] = action
    journals.cursors[index, MADE] = made + 1
    return made + 1 - journals.cursors[index, OLDEST]


@jit_inline
def note_end(journals: Journals, index: int) -> None:
    copy_record(journals.openings[index, ENDED], journals.openings[index, CURRENT])
    journals.openings[index, ENDED].end = journals.cursors[index, MADE]
    journals.cursors[index, OLDEST] = journals.openings[index, ENDED].first


@jit_entry
def note_ends(journals: Journals, indices: np.ndarray) -> None:
    for index in indices:
        note_end(journals, index)


@jit_internal
def _write_log(journals: Journals, starts: Starts, query: HistoryQuery, index: int, table: Table, log: Log) -> None:
    """Play a game again on `table`, from its opening and its choices."""
    opening, choices = journals.openings[index, query.game], journals.choices[:, index]
    if opening.given:
        copy_record(table, starts.tables[index])
        for at in range(starts.bounds[index], starts.bounds[index + 1]):
            note(log, starts.events[at, KIND], starts.events[at, SEAT], starts.events[at, VALUE])
    else:
        copy_record(table, query.tables[index])
        copy_at(table.stock, EVERYWHERE, opening.deck, CARDS)
        table.stream = opening.stream
        table.stock_size = size(table.deck)
        engine.deal(table, integer(opening.mano))
        note_opening(table, log)
    made = 0
    while table.steps < query.tables[index].steps:
        legal = engine.legal(table)
        action = lowest(legal)
        if size(legal) > 1 or (opening.asks_first_move and not made):
            action = integer(choices[opening.first + made & len(choices) - 1])
            made += 1
        engine.shared_step(table, action, log)


@jit_entry
def _replay(
    journals: Journals, starts: Starts, query: HistoryQuery, scratch: np.ndarray, events: np.ndarray, arrays: np.ndarray
) -> list[np.ndarray]:
    log = Log(events, np.zeros(0, np.uint8), np.zeros(2, np.int64))
    seen = []
    for row in range(len(query.indices)):
        log.counts[WRITTEN] = 0
        players = query.tables[query.indices[row]].players
        if players:
            _write_log(journals, starts, query, query.indices[row], scratch[0], log)
        if len(arrays):
            write_rows(events[: log.counts[WRITTEN]], query.seats[row], players, arrays[row])
        else:
            seen.append(seen_part(events[: log.counts[WRITTEN]], query.seats[row]))
    return seen
