"""What a seat sees. The layout is fixed under "-v0", and docs/environment.md describes it."""

from typing import Any

import numpy as np

from .bits import lowest, size, unpack
from .cards import CARDS, DECK_40, DECK_48
from .engine import MAX_DEBT, playable, seat_after
from .jit import helper, routine
from .knowledge import FRESH
from .rules import MAX_PLAYERS
from .state import DRAWN_CARD, LATELY, OVER, QUESTIONS, Table

OBSERVATION_VERSION = 0
MAX_BYTE, MAX_MISSED = 255, 7

View = Any  # one element of an array of LAYOUT

# Name, shape and highest value. Rows of seats start at the observer, and follow the current direction.
FIELDS: list[tuple[str, tuple[int, ...], int]] = [
    ("hand", (CARDS,), 1),
    ("top", (CARDS,), 1),
    ("discards", (CARDS,), 1),
    ("recycled", (CARDS,), 1),
    ("suit", (4,), 1),
    ("question", (len(QUESTIONS),), 1),
    ("debt", (), MAX_DEBT),
    ("stock_size", (), CARDS),
    ("reversed", (), 1),
    ("steps_left", (), MAX_BYTE),
    ("players", (), MAX_PLAYERS),
    ("deck_48", (), 1),
    ("speech", (), 1),
    ("dos_on_dos", (), 1),
    ("rey_can_finish", (), 1),
    ("to_act", (MAX_PLAYERS,), 1),
    ("turn", (MAX_PLAYERS,), 1),
    ("hand_sizes", (MAX_PLAYERS,), CARDS),
    ("missed_turns", (MAX_PLAYERS,), MAX_MISSED),
    ("half_glasses", (MAX_PLAYERS,), MAX_BYTE),
    ("lately", (MAX_PLAYERS, LATELY), FRESH),
    ("could_hold", (MAX_PLAYERS, CARDS), CARDS),
]
LAYOUT = np.dtype([(name, "u1", shape) for name, shape, _ in FIELDS])
OBSERVATION_SIZE = LAYOUT.itemsize
HIGHEST = np.concatenate([np.full(shape, high, np.uint8).ravel() for _, shape, high in FIELDS])

# The state is the observation of the seat to act, then every hand in the same order of seats.
STATE = np.dtype([("seen", LAYOUT), ("hands", "u1", (MAX_PLAYERS, CARDS))])
STATE_SIZE = STATE.itemsize
STATE_HIGHEST = np.concatenate([HIGHEST, np.ones(STATE_SIZE - OBSERVATION_SIZE, np.uint8)])


@routine
def observe(table: Table, observer: int, view: View) -> None:
    """Fill in a view that is all zeros."""
    unpack(table.hands[observer], view.hand)
    unpack(table.discards, view.discards)
    unpack(table.recycled, view.recycled)
    view.top[table.top] = view.suit[table.suit] = 1
    view.debt, view.stock_size, view.reversed = table.debt, table.stock_size, table.direction < 0
    view.steps_left = min(table.max_steps - table.steps, MAX_BYTE)
    view.players, view.deck_48, view.speech = table.players, table.deck == DECK_48, table.speech
    view.dos_on_dos, view.rey_can_finish = table.dos_on_dos, table.rey_can_finish
    if table.question != OVER:
        view.question[table.question] = 1

    seat = observer
    for row in range(table.players):
        view.to_act[row] = seat == table.seat and table.question != OVER
        view.turn[row] = seat == table.turn
        view.hand_sizes[row] = size(table.hands[seat])
        view.missed_turns[row] = min(table.missed[seat], MAX_MISSED)
        view.half_glasses[row] = min(table.half_glasses[seat], MAX_BYTE)
        for place in range(LATELY):
            view.lately[row, place] = table.lately[seat, place]
        _show_deductions(table, seat, view, row)
        seat = seat_after(table, seat)


@helper
def _show_deductions(table: Table, seat: int, view: View, row: int) -> None:
    known, counts = table.could_hold[seat], view.could_hold[row]
    in_use = _IN_DECK_48 if table.deck == DECK_48 else _IN_DECK_40
    # The observer's own row is what the others can deduce, so its hand is not ruled out there.
    other = np.uint8(row > 0)
    for card in range(CARDS):
        seen = view.discards[card] | view.top[card] | view.hand[card] & other
        counts[card] = known[card] if in_use[card] > seen else 0
    if table.question == DRAWN_CARD and seat == table.turn:
        drawn = playable(table) & table.deck & ~table.discards & ~(1 << table.top)
        while drawn:
            counts[lowest(drawn)] += not (other and view.hand[lowest(drawn)])
            drawn &= drawn - 1


_IN_DECK_40, _IN_DECK_48 = ((deck >> np.arange(CARDS) & 1).astype(np.uint8) for deck in (DECK_40, DECK_48))


@routine
def show_all(table: Table, state: Any) -> None:
    """Fill in a state that is all zeros."""
    seat = table.seat
    observe(table, seat, state.seen)
    for row in range(table.players):
        unpack(table.hands[seat], state.hands[row])
        seat = seat_after(table, seat)
