"""What a seat sees. The layout is fixed under "-v0", and docs/environment.md describes it."""

import numpy as np

from ...support.compiled.jit import jit_inline, jit_internal, record
from ...support.compiled.ops import EVERYWHERE, add_at, copy_at, size
from ..rules import MAX_PLAYERS
from .cards import CARDS, DECK_8, DECK_10, DECK_40, DECK_48
from .deductions import FRESH
from .engine import MAX_DEBT, is_small, playable, seat_after
from .state import DRAWN_CARD, LATELY, OVER, QUESTIONS, Table

OBSERVATION_VERSION = 0
MAX_BYTE, MAX_MISSED = 255, 7

View = np.record  # one element of an array of LAYOUT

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
    ("deck_48", (), 1),  # a small deck has its number of cards here, and a space of its own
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
LAYOUT = record([(name, "u1", shape) for name, shape, _ in FIELDS])
OBSERVATION_SIZE = LAYOUT.itemsize
DECK_BYTE = LAYOUT.fields["deck_48"][1]  # type: ignore[index]
HIGHEST = np.concatenate([np.full(shape, high, np.uint8).ravel() for _, shape, high in FIELDS])

# The state is the observation of the seat to act, then every hand in the same order of seats.
STATE = record([("seen", LAYOUT), ("hands", "u1", (MAX_PLAYERS, CARDS))])
STATE_SIZE = STATE.itemsize
STATE_HIGHEST = np.concatenate([HIGHEST, np.ones(STATE_SIZE - OBSERVATION_SIZE, np.uint8)])


@jit_inline
def deck_of(view: View) -> int:
    """The set of cards in use."""
    if view.deck_48 <= 1:
        return DECK_48 if view.deck_48 else DECK_40
    return DECK_8 if view.deck_48 == size(DECK_8) else DECK_10


@jit_internal
def observe(table: Table, observer: int, view: View) -> None:
    """Fill in a view that is all zeros."""
    add_at(view.hand, table.hands[observer], 1, CARDS)
    add_at(view.discards, table.discards, 1, CARDS)
    add_at(view.recycled, table.recycled, 1, CARDS)
    view.top[table.top] = view.suit[table.suit] = 1
    view.debt, view.stock_size, view.reversed = table.debt, table.stock_size, table.direction < 0
    view.steps_left = min(table.max_steps - table.steps, MAX_BYTE)
    view.players, view.speech = table.players, table.speech
    view.deck_48 = size(table.deck) if is_small(table) else table.deck == DECK_48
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
        copy_at(view.lately[row], EVERYWHERE, table.lately[seat], LATELY)
        # The observer's own row is what the others can deduce, so its hand is not ruled out there.
        unseen = table.deck & ~(table.discards | 1 << table.top | (table.hands[observer] if row else 0))
        copy_at(view.could_hold[row], unseen, table.could_hold[seat], CARDS)
        if table.question == DRAWN_CARD and seat == table.turn:
            add_at(view.could_hold[row], unseen & playable(table), 1, CARDS)
        seat = seat_after(table, seat)
