"""What everybody at the table can deduce and remember about each seat.

Each card in a hand has a set of cards that it could be. A newer card's set contains an older one's, so one count for
each card says everything: `could_hold[seat, card] == k` means that the seat's k newest cards could be that card.

`lately` holds a counter for each thing that a seat can do. It is set to FRESH, and fades by one with each card that
the seat then plays or draws.
"""

from ...support.compiled.jit import jit_inline
from ...support.compiled.ops import EVERYWHERE, add_at, at_least, copy_at
from .cards import CARDS, DECK_48
from .state import LATELY, Table

FRESH = 8


@jit_inline
def note_new_hand(table: Table, seat: int, cards: int) -> None:
    note_lacks(table, seat, DECK_48)
    add_at(table.could_hold[seat], EVERYWHERE, cards, CARDS)
    copy_at(table.lately[seat], 0, table.lately[seat], LATELY)


@jit_inline
def note_unknown_card(table: Table, seat: int) -> None:
    add_at(table.could_hold[seat], EVERYWHERE, 1, CARDS)


@jit_inline
def note_lacks(table: Table, seat: int, cards: int) -> None:
    counts = table.could_hold[seat]
    copy_at(counts, ~cards, counts, CARDS)


@jit_inline
def note_shown(table: Table, seat: int, card: int) -> None:
    """A card has left the hand: it uses up the oldest set that allows it."""
    counts = table.could_hold[seat]
    add_at(counts, at_least(counts, counts[card], CARDS), -1, CARDS)


@jit_inline
def fade(table: Table, seat: int) -> None:
    counters = table.lately[seat]
    add_at(counters, at_least(counters, 1, LATELY), -1, LATELY)


@jit_inline
def remember(table: Table, seat: int, place: int) -> None:
    table.lately[seat, place] = FRESH
