"""What `Tables` remembers of each game: its deal, and a byte for each real choice.

That is nearly free to keep, even through a long run of forced moves. A history is made by playing the game again.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...support.bits import integer, lowest, size
from ...support.checks import InputError
from ...support.jit import jit_entry, jit_inline, jit_internal, record
from ...support.rows import EVERYWHERE, copy_at
from ..core import engine
from ..core.cards import CARDS
from ..core.log import OPENING_ROOM, STEP_ROOM, WRITTEN, Log
from ..core.replay import hide, note_opening, write_rows
from ..core.state import TABLE, Table, tables_from_bytes
from ..game import Game
from ..history import HISTORY_SHAPE, History, log_from_bytes
from ..rules import SWITCHES, Rules
from .guesses import Guesses

UNKNOWN, DEALT, GIVEN = range(3)  # how a game began. Tables that an older version pickled did not note it.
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
# A table's n-th choice is in row n % len(choices), so that tables that move together write one stretch of memory.
MADE, OLDEST = range(2)  # its cursors: the number of its next choice, and of the oldest that must be kept


class Journal:
    """The journals of `count` tables. With `games`, each table begins where one of them stands."""

    def __init__(self, count: int, games: Sequence[Game] = ()) -> None:
        self.openings, self.cursors = np.zeros((count, 2), OPENING), np.zeros((count, 2), np.int64)
        self.choices = np.zeros((16, count), np.uint8)  # always a power of two
        self._guesses = games if isinstance(games, Guesses) else None
        if self._guesses is None:
            self.starts = tables_from_bytes(b"".join(game._tables.tobytes() for game in games))
            self._pasts = log_from_bytes(b"".join(game._whole_log().tobytes() for game in games))
            self._bounds = np.cumsum([0, *(game._logged for game in games)])
        else:
            self.starts = self._guesses._replayed(slice(None), keep_logs=False)[0]
        self.starts["rewarded"] = self.starts["half_glasses"]

    def make_room(self, kept: int) -> None:
        """Make room for one more choice than are `kept`. In two copies of the rows, each choice is in its new place."""
        if kept >= len(self.choices):
            self.choices = np.concatenate([self.choices, self.choices])

    def arrays(self, tables: np.ndarray, places: np.ndarray, seats: np.ndarray, ended: bool) -> np.ndarray:
        """`History.array()` for a seat of each of some `tables`, which are those in play or else the `ended` ones."""
        arrays = np.zeros((len(places), *HISTORY_SHAPE), np.uint8)
        _write_arrays(arrays, tables, places, seats, *self._sources(tables, places, ended))
        return arrays

    def histories(self, tables: np.ndarray, places: np.ndarray, seats: np.ndarray, ended: bool) -> list[Any]:
        """As `arrays`, but the objects, with None for a table that has no game."""
        sources = self._sources(tables, places, ended)
        events = sources[-1]
        decks = np.bitwise_count(tables["deck"][places])
        kinds = zip(decks.tolist(), *(tables[name][places].tolist() for name in _OPTIONS), strict=True)
        rules: dict[tuple[Any, ...], Rules] = {}
        found: list[History | None] = []
        for kind, place, seat in zip(kinds, places.tolist(), seats.tolist(), strict=True):
            length = _write_log(tables, place, seat, *sources)
            if length and kind not in rules:
                rules[kind] = Rules(**dict(zip(("deck", *_OPTIONS), kind, strict=True)))
            found.append(History(rules[kind], seat, _log=events[:length].tobytes()) if length else None)
        return found

    def _sources(self, tables: np.ndarray, places: np.ndarray, ended: bool) -> tuple[Any, ...]:
        """What the compiled code plays games again from, and last, room for the longest log."""
        if self._guesses is not None:
            logs = self._guesses._replayed(slice(None), keep_logs=True)[1]
            self._pasts, self._bounds = logs.reshape(-1, 3), np.arange(len(logs) + 1) * logs.shape[1]
            self._guesses = None
        which = ENDED if ended else CURRENT
        if ((self.openings["began"][places, which] == UNKNOWN) & (tables["players"][places] > 0)).any():
            raise InputError("These games were pickled by an older version, and have no histories. The next ones will.")
        # Each turn that a given game's seats owe is missed once, and was at least one event of its past.
        room = (
            OPENING_ROOM + STEP_ROOM * tables["steps"][places].max(initial=0) + 2 * np.diff(self._bounds).max(initial=0)
        )
        events, spare = np.empty((room, 3), np.uint8), np.zeros(1, TABLE)
        return which, self.openings, self.choices, self.starts, self._pasts, self._bounds, spare, events


_OPTIONS = ("players", "max_steps", *SWITCHES)


@jit_inline
def next_opening(openings: np.ndarray, cursors: np.ndarray, place: int) -> Any:
    """Begin the journal of a table's next game, right after the last one that ended."""
    opening = openings[place, CURRENT]
    opening.first = cursors[place, MADE] = openings[place, ENDED].end
    return opening


@jit_inline
def note_deal(opening: Any, table: Table, shows_first_move: bool) -> None:
    """Call this right after the deal, which leaves the dealt cards in the stock's array."""
    copy_at(opening.deck, EVERYWHERE, table.stock, CARDS)
    opening.stream, opening.mano = table.stream, table.turn
    opening.began, opening.shows_first_move = DEALT, shows_first_move


@jit_inline
def note_choice(choices: np.ndarray, cursors: np.ndarray, place: int, action: int) -> int:
    """Returns how many of the table's choices must be kept."""
    made = cursors[place, MADE]
    choices[made & len(choices) - 1, place] = action
    cursors[place, MADE] = made + 1
    return made + 1 - cursors[place, OLDEST]


@jit_inline
def note_end(openings: np.ndarray, cursors: np.ndarray, place: int) -> None:
    openings[place, ENDED] = openings[place, CURRENT]
    openings[place, ENDED].end, cursors[place, OLDEST] = cursors[place, MADE], openings[place, ENDED].first


@jit_entry
def note_ends(openings: np.ndarray, cursors: np.ndarray, places: np.ndarray) -> None:
    for place in places:
        note_end(openings, cursors, place)


@jit_internal
def _play_again(table: Table, steps: int, opening: Any, choices: np.ndarray, log: Log) -> None:
    if opening.began == DEALT:
        copy_at(table.stock, EVERYWHERE, opening.deck, CARDS)
        table.stream, table.stock_size = opening.stream, size(table.deck)
        engine.deal(table, integer(opening.mano))
        note_opening(table, log)
    made = 0
    while table.steps < steps:
        legal = engine.legal(table)
        if size(legal) > 1 or (opening.shows_first_move and not made):
            engine.step(table, integer(choices[opening.first + made & len(choices) - 1]), log)
            made += 1
        else:
            engine.step(table, lowest(legal), log)


@jit_entry
def _write_log(
    tables: np.ndarray,
    place: int,
    seat: int,
    which: int,
    openings: np.ndarray,
    choices: np.ndarray,
    starts: np.ndarray,
    pasts: np.ndarray,
    bounds: np.ndarray,
    spare: np.ndarray,
    events: np.ndarray,
) -> int:
    """Write a seat's log at the start of `events`, and return its length, which is 0 if the table has no game."""
    if not tables[place].players:
        return 0
    opening, log = openings[place, which], Log(events, np.zeros(0, np.uint8), np.zeros(2, np.int64))
    spare[0] = starts[place] if opening.began == GIVEN else tables[place]
    if opening.began == GIVEN:
        log.counts[WRITTEN] = bounds[place + 1] - bounds[place]
        for at in range(log.counts[WRITTEN]):
            for column in range(3):
                events[at, column] = pasts[bounds[place] + at, column]
    _play_again(spare[0], tables[place].steps, opening, choices[:, place], log)
    hide(events[: log.counts[WRITTEN]], seat)
    return log.counts[WRITTEN]


@jit_entry
def _write_arrays(
    arrays: np.ndarray,
    tables: np.ndarray,
    places: np.ndarray,
    seats: np.ndarray,
    which: int,
    openings: np.ndarray,
    choices: np.ndarray,
    starts: np.ndarray,
    pasts: np.ndarray,
    bounds: np.ndarray,
    spare: np.ndarray,
    events: np.ndarray,
) -> None:
    for row in range(len(places)):
        place, seat = places[row], seats[row]
        length = _write_log(tables, place, seat, which, openings, choices, starts, pasts, bounds, spare, events)
        write_rows(events[:length], seat, tables[place].players, arrays[row])
