"""What everybody at the table can deduce and remember about each seat.

Each card in a hand has a set of cards that it could be. A newer card's set contains an older one's, so one count for
each card says everything: `could_hold[seat, card] == k` means that the seat's k newest cards could be that card.

`lately` holds a counter for each thing that a seat can do. It is set to FRESH, and fades by one with each card that
the seat then plays or draws.
"""

from .bits import lowest
from .cards import CARDS
from .jit import helper
from .state import LATELY, Table

FRESH = 8


@helper
def note_unknown_card(table: Table, seat: int) -> None:
    counts = table.could_hold[seat]
    for card in range(CARDS):
        counts[card] += 1


@helper
def note_lacks(table: Table, seat: int, cards: int) -> None:
    counts = table.could_hold[seat]
    while cards:
        counts[lowest(cards)] = 0
        cards &= cards - 1


@helper
def note_shown(table: Table, seat: int, card: int) -> None:
    """A card has left the hand: it uses up the oldest set that allows it."""
    counts = table.could_hold[seat]
    oldest = counts[card]
    for other in range(CARDS):
        counts[other] -= counts[other] >= oldest


@helper
def fade(table: Table, seat: int) -> None:
    counters = table.lately[seat]
    for place in range(LATELY):
        counters[place] -= counters[place] > 0


@helper
def remember(table: Table, seat: int, place: int) -> None:
    table.lately[seat, place] = FRESH
