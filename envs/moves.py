"""All that seats do, as `Game.history` lists it: reading it from a log, checking it, and carrying it out."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..support.checks import InputError, brief, whole
from ..support.compiled.ops import listed
from .core import log as kinds
from .core.cards import ACTIONS, action_name, rank_of
from .core.position import NO_CARDS, Position
from .core.state import NOBODY
from .rules import MAX_PLAYERS, SMALL_DECKS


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

_PLAY, _SPEAK, _SLIP, _SHARE = map(int, (kinds.PLAY, kinds.SPEAK, kinds.SLIP, kinds.SHARE))
_MOVES = [[Move(seat, action) for action in range(ACTIONS)] for seat in range(MAX_PLAYERS)]


class Event(NamedTuple):
    """One thing that a seat witnessed. docs/history.md lists the kinds."""

    kind: str
    """Such as "play", "draw", "gets" or "reshuffle"."""
    seat: int
    """Who did it, or to whom it happened."""
    action: int | None = None
    """The action taken or the card concerned. None if there is none, or if the card was not seen."""
    count: int = 0  # type: ignore[assignment]
    """How many cards were dealt, got or owed, or how many half-glasses were given."""


def moves_in(events: np.ndarray) -> list[RecordEntry]:
    """What the seats did in a stretch of a log."""
    entries: list[RecordEntry] = []
    shares = []
    flat = events.tobytes()  # quicker to read than the array
    for kind, seat, value in zip(flat[::3], flat[1::3], flat[2::3], strict=True):
        if _PLAY <= kind <= _SPEAK:
            entries.append(_MOVES[seat][value])
        elif kind == _SLIP:
            entries.append(Slip(seat))
        elif kind == _SHARE:
            shares.append(value)
    return [*entries, Share(tuple(shares))] if shares else entries


def carry_out(position: Position, entry: RecordEntry, draws: np.ndarray = NO_CARDS) -> None:
    """Check an entry against the rules, and carry it out. One that is refused changes nothing."""
    if isinstance(entry, Share):
        position.redo([(_SHARE, seat, count) for seat, count in enumerate(_checked_shares(position, entry.counts))])
        return
    seat = whole("seat", entry.seat, 0, position.rules.players - 1)
    require_going(position)
    if isinstance(entry, Slip):
        if (deck := position.rules.deck) in SMALL_DECKS:
            raise InputError(f"deck={deck} is a game without speech, so nobody slips. Use 40 or 48 cards.")
        position.redo([(_SLIP, seat, 0)], draws)
    elif seat != position.seat:
        raise InputError(f"Seat {position.seat} is to act, not seat {seat}.")
    elif not is_legal(entry.action, position.legal):
        raise InputError(refusal(entry.action, position.legal))
    else:
        position.step(int(entry.action), draws)


def events_from(position: Position, entry: RecordEntry, draws: Sequence[int]) -> np.ndarray:
    """`carry_out` an entry, and return the events that it logged."""
    before = position.length
    carry_out(position, entry, np.array(draws, np.uint8))
    return position.log[before : position.length]


def require_going(position: Position) -> None:
    if not position.legal:
        raise InputError("The game is over. Start a new one.")


def is_legal(action: int, legal: int) -> bool:
    """Whether something that a user passed is a whole number in a set of actions."""
    try:
        number = operator.index(action)
    except TypeError:
        return False
    return 0 <= number < ACTIONS and bool(legal >> number & 1) and not isinstance(action, bool)


def refusal(action: int, legal: int) -> str:
    name = f" ({action_name(int(action))})" if is_legal(action, -1) else ""
    choices = ", ".join(f"{choice} ({action_name(choice)})" for choice in listed(legal))
    return f"Action {brief(action)}{name} is not legal here. The legal actions are: {choices}."


def _checked_shares(position: Position, counts: Sequence[int]) -> list[int]:
    if position["winner"] == NOBODY:
        raise InputError("Only a winner shares out glasses, and this game has none.")
    if position.length and position.log[position.length - 1, kinds.KIND] == kinds.SHARE:
        raise InputError("The glasses of this game have been shared already.")
    players = position.rules.players
    if not isinstance(counts, Sequence | np.ndarray) or len(counts) != players:
        raise InputError(f"counts={brief(counts)} must hold one number for each of {players} seats.")
    most = rank_of(position["top"])
    chosen = [whole("a share", count, 0, most) for count in counts]
    if chosen[position["winner"]] or sum(chosen) > most:
        raise InputError(f"counts={chosen}: the winner takes none, and shares {most} half-glasses at most.")
    return chosen
