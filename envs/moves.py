"""What `Game.history` lists: all that the seats did."""

from typing import NamedTuple

import numpy as np

from .core import log as kinds
from .core.cards import ACTIONS
from .rules import MAX_PLAYERS


class Move(NamedTuple):
    """A seat took an action."""

    seat: int
    action: int


class Slip(NamedTuple):
    """A seat said "Dos" out of turn, and paid for it."""

    seat: int


class Share(NamedTuple):
    """The winner chose who drinks the winning card's half-glasses."""

    counts: tuple[int, ...]


RecordEntry = Move | Slip | Share

MOVES = [[Move(seat, action) for action in range(ACTIONS)] for seat in range(MAX_PLAYERS)]


def moves_in(log: np.ndarray) -> tuple[int, list[RecordEntry]]:
    """A log's mano, and its `Game.history`."""
    mano, events, shares = 0, list[RecordEntry](), []
    first, last, start, slip, share = map(int, (kinds.PLAY, kinds.SPEAK, kinds.START, kinds.SLIP, kinds.SHARE))
    for kind, seat, value in log.tolist():
        if first <= kind <= last:
            events.append(MOVES[seat][value])
        elif kind == start:
            mano = seat
        elif kind == slip:
            events.append(Slip(seat))
        elif kind == share:
            shares.append(value)
    return mano, [*events, Share(tuple(shares))] if shares else events
