"""What `Tables` remembers of each game: its deal, and a byte for each real choice.

That is nearly free to keep, even through a long run of forced moves. A history is made by playing the game again.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...support.compiled.bits import integer, lowest, size
from ...support.compiled.jit import announce, jit_entry, jit_inline, jit_internal, record
from ...support.compiled.rows import EVERYWHERE, copy_at, copy_record
from ..core import engine
from ..core.cards import CARDS
from ..core.log import KIND, OPENING_ROOM, SEAT, STEP_ROOM, VALUE, WRITTEN, Log, note
from ..core.replay import HISTORY_SHAPE, note_opening, write_rows
from ..core.state import TABLE, Table

announce(__name__, "the histories of Tables", 6)

DEALT, GIVEN = 1, 2  # how a game began. It is 0 before a table's first game
OPENING = record(
    [
        ("stream", "u8"),
        ("first", "i8"),  # the number of its first choice, among all those of its table
        ("end", "i8"),  # and once it has ended, that of the next game's
        ("deck", "u1", CARDS),  # as it lay in the stock
        ("mano", "u1"),
        ("began", "u1"),
        ("shows_first_move", "?"),  # even if it is forced
    ],
    align=True,
)
CURRENT, ENDED = range(2)  # a table's two openings
MADE, OLDEST = range(2)  # its cursors: the number of its next choice, and of the oldest that must be kept
_EVENTS_AT_ONCE = 2**14
_NO_ARRAYS = np.zeros((0, *HISTORY_SHAPE), np.uint8)


class Notes(NamedTuple):
    """The journals of some tables."""

    openings: np.ndarray
    """(tables, 2) of OPENING."""
    cursors: np.ndarray
    """(tables, 2) int64."""
    choices: np.ndarray
    """(a power of two, tables) uint8. Choice n is in row n % rows: tables that move together write one stretch."""


class Starts(NamedTuple):
    """The games at which the tables were GIVEN to begin, if any."""

    tables: np.ndarray = np.zeros(0, TABLE)
    events: np.ndarray = np.zeros((0, 3), np.uint8)
    """(events, 3): their whole logs, one after another."""
    bounds: np.ndarray = np.zeros(1, np.int64)
    """(tables + 1,): where each log begins, and where the last ends."""


class Witnesses(NamedTuple):
    """Whose histories are wanted: for each of some places, a seat at that one of the tables."""

    tables: np.ndarray
    which: int
    """CURRENT or ENDED: which games the tables hold."""
    places: np.ndarray
    seats: np.ndarray


class _Pad(NamedTuple):
    """Room in which to play games again."""

    tables: np.ndarray
    """(1,)."""
    events: np.ndarray
    """Logs, one after another. One of any length fits after the first _EVENTS_AT_ONCE rows."""
    ends: np.ndarray
    """For each witness, where its log ends."""


def blank_notes(count: int) -> Notes:
    return Notes(np.zeros((count, 2), OPENING), np.zeros((count, 2), np.int64), np.zeros((16, count), np.uint8))


def starts_of_one_length(tables: np.ndarray, logs: np.ndarray) -> Starts:
    return Starts(tables, logs.reshape(-1, 3), np.arange(len(logs) + 1) * logs.shape[1])


def with_more_room(notes: Notes) -> Notes:
    """In two copies of the rows, each choice is in its new place."""
    return notes._replace(choices=np.concatenate([notes.choices, notes.choices]))


def history_arrays(notes: Notes, starts: Starts, asked: Witnesses) -> np.ndarray:
    """`History.array()` for each witness, or zeros where its table has no game."""
    arrays = np.zeros((len(asked.places), *HISTORY_SHAPE), np.uint8)
    _write(notes, starts, asked, 0, _pad_for(starts, asked), arrays)
    return arrays


def whole_logs(notes: Notes, starts: Starts, asked: Witnesses) -> Iterator[np.ndarray]:
    """The log of each witness's table, which is empty if it has no game. Later ones overwrite earlier ones."""
    pad = _pad_for(starts, asked)
    done = 0
    while done < len(asked.places):
        first, done = done, _write(notes, starts, asked, done, pad, _NO_ARRAYS)
        for start, end in itertools.pairwise([0, *pad.ends[first:done].tolist()]):
            yield pad.events[start:end]


def _pad_for(starts: Starts, asked: Witnesses) -> _Pad:
    tables, _, places, _ = asked
    # Each turn that a given game's seats owe is missed once, and was at least one event of its past.
    longest_past = np.diff(starts.bounds).max(initial=0)
    room = OPENING_ROOM + STEP_ROOM * tables["steps"][places].max(initial=0) + 2 * longest_past
    return _Pad(np.zeros(1, TABLE), np.empty((room + _EVENTS_AT_ONCE, 3), np.uint8), np.empty_like(places))


@jit_inline
def next_opening(notes: Notes, place: int) -> Any:
    """Begin the journal of a table's next game, right after the last one that ended."""
    opening = notes.openings[place, CURRENT]
    opening.first = notes.cursors[place, MADE] = notes.openings[place, ENDED].end
    return opening


@jit_inline
def note_deal(opening: Any, table: Table, shows_first_move: bool) -> None:
    """Call this right after the deal, which leaves the dealt cards in the stock's array."""
    copy_at(opening.deck, EVERYWHERE, table.stock, CARDS)
    opening.stream = table.stream
    opening.mano = table.turn
    opening.began = DEALT
    opening.shows_first_move = shows_first_move


@jit_inline
def note_choice(notes: Notes, place: int, action: int) -> int:
    """Returns how many of the table's choices must be kept."""
    made = notes.cursors[place, MADE]
    notes.choices[made & len(notes.choices) - 1, place] = action
    notes.cursors[place, MADE] = made + 1
    return made + 1 - notes.cursors[place, OLDEST]


@jit_inline
def note_end(notes: Notes, place: int) -> None:
    copy_record(notes.openings[place, ENDED], notes.openings[place, CURRENT])
    notes.openings[place, ENDED].end = notes.cursors[place, MADE]
    notes.cursors[place, OLDEST] = notes.openings[place, ENDED].first


@jit_entry
def note_ends(notes: Notes, places: np.ndarray) -> None:
    for place in places:
        note_end(notes, place)


@jit_internal
def _play_again(table: Table, steps: int, opening: Any, choices: np.ndarray, log: Log) -> None:
    if opening.began == DEALT:
        copy_at(table.stock, EVERYWHERE, opening.deck, CARDS)
        table.stream = opening.stream
        table.stock_size = size(table.deck)
        engine.deal(table, integer(opening.mano))
        note_opening(table, log)
    made = 0
    while table.steps < steps:
        legal = engine.legal(table)
        action = lowest(legal)
        if size(legal) > 1 or (opening.shows_first_move and not made):
            action = integer(choices[opening.first + made & len(choices) - 1])
            made += 1
        engine.shared_step(table, action, log)


@jit_inline
def _write_log(notes: Notes, starts: Starts, asked: Witnesses, place: int, table: Table, log: Log) -> None:
    opening = notes.openings[place, asked.which]
    copy_record(table, starts.tables[place] if opening.began == GIVEN else asked.tables[place])
    if opening.began == GIVEN:
        for at in range(starts.bounds[place], starts.bounds[place + 1]):
            note(log, starts.events[at, KIND], starts.events[at, SEAT], starts.events[at, VALUE])
    _play_again(table, asked.tables[place].steps, opening, notes.choices[:, place], log)


@jit_entry
def _write(notes: Notes, starts: Starts, asked: Witnesses, row: int, pad: _Pad, arrays: np.ndarray) -> int:
    """From a row of witnesses on, fill in `arrays`, or without any fill the pad with logs. Returns the next row."""
    log = Log(pad.events, np.zeros(0, np.uint8), np.zeros(2, np.int64))
    while row < len(asked.places) and log.counts[WRITTEN] <= _EVENTS_AT_ONCE:
        players = asked.tables[asked.places[row]].players
        if players:
            _write_log(notes, starts, asked, asked.places[row], pad.tables[0], log)
        pad.ends[row] = log.counts[WRITTEN]
        if len(arrays):
            write_rows(pad.events[: pad.ends[row]], asked.seats[row], players, arrays[row])
            log.counts[WRITTEN] = 0
        row += 1
    return row
