"""The event log, which the engine writes as it plays. With None for the log, nothing is written, at no cost.

An event is three bytes:  | kind | seat | value |
"""

from typing import NamedTuple

import numpy as np

from ...support.compiled.jit import jit_inline, jit_internal
from ...support.compiled.ops import integer
from .state import Table

EVENT = np.dtype((np.uint8, 3))
KIND, SEAT, VALUE = range(3)
HIDDEN = 255  # in place of a card that a seat did not see

# History.array() numbers the kinds by their places here, so a new one goes at the end.
KINDS = (
    *("padding", "omitted"),
    *("play", "name_suit", "draw", "speak"),
    *("dealt", "set_aside", "gets"),
    *("discarded", "suit", "start", "wins"),
    *("owes", "takes_debt", "share"),
    *("fits", "no_card", "reshuffle", "goes_on", "skipped", "reverses", "misses_turn"),
    *("slip", "dos_penalty", "ultima_penalty", "gets_away", "cut_off"),
)
PADDING, OMITTED = map(integer, range(2))
PLAY, NAME, DRAWS, SPEAK = map(integer, range(2, 6))  # the value is an action
DEALT, SET_ASIDE, GETS = map(integer, range(6, 9))  # a card, or HIDDEN
DISCARDED, SUIT, START, WINS = map(integer, range(9, 13))  # a card, or a suit's action
OWES, TAKES_DEBT, SHARE = map(integer, range(13, 16))  # a count. The rest have zero
FITS, NO_CARD, RESHUFFLE, GOES_ON, SKIPPED, REVERSES, MISSES_TURN = map(integer, range(16, 23))
SLIP, DOS_PENALTY, ULTIMA_PENALTY, GETS_AWAY, CUT_OFF = map(integer, range(23, 28))

OPENING_ROOM = 52  # events before the first action: one for each card, and the suit, debt and direction
STEP_ROOM = 72  # events of one action, which may draw every card, apart from missed turns that slips have piled up
WRITTEN, DRAWN = range(2)


class Log(NamedTuple):
    """Where the engine writes what happens, and where it may be told which cards to draw."""

    events: np.ndarray
    """(room, 3) uint8. Events beyond the room are counted, and not kept."""
    given: np.ndarray
    """uint8: the cards to draw, in order. Past its end, or for one that is not in the stock, the top is drawn."""
    counts: np.ndarray
    """(2,) int64: the events WRITTEN and the cards DRAWN so far."""


@jit_inline
def note(log: Log | None, kind: int, seat: int, value: int = 0) -> None:
    if log is not None:
        at = log.counts[WRITTEN]
        if at < len(log.events):
            log.events[at, KIND], log.events[at, SEAT], log.events[at, VALUE] = kind, seat, value
        log.counts[WRITTEN] = at + 1


@jit_inline
def sort_cards_drawn(log: Log | None) -> None:
    """Put the newest card in order among those dealt or drawn with it, since their order tells a seat nothing."""
    if log is not None:
        events, at = log.events, log.counts[WRITTEN] - 1
        while 0 < at < len(events) and events[at - 1, VALUE] > events[at, VALUE]:
            if events[at - 1, KIND] != events[at, KIND] or events[at - 1, SEAT] != events[at, SEAT]:
                break
            events[at - 1, VALUE], events[at, VALUE] = events[at, VALUE], events[at - 1, VALUE]
            at -= 1


@jit_internal
def next_given(log: Log) -> int:
    at = log.counts[DRAWN]
    log.counts[DRAWN] = at + 1
    return integer(log.given[at]) if at < len(log.given) else HIDDEN


@jit_inline
def move_given_card_to_top(table: Table, log: Log | None) -> None:
    if log is not None:
        card, top = next_given(log), table.stock_size - 1
        for place in range(0 if card == HIDDEN else top):
            if table.stock[place] == card:
                table.stock[place], table.stock[top] = table.stock[top], card
                break
