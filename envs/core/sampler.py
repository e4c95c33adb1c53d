"""Matching hidden cards to the slots that allow them, and with that, dealing the hands that fit one observation.

guessing.py deals every other determinisation, from a whole history. Dealing from an observation is kept for
`montecarlo` alone, which is a frozen baseline.
"""

import numpy as np

from ...support.compiled.jit import jit_inline, jit_internal, record
from ...support.compiled.ops import at_least, integer, lowest, size
from ..rules import MAX_PLAYERS, Rules
from .cards import CARDS, cards_in
from .observation import MAX_BYTE, View, deck_of
from .state import NOBODY, OVER, Table, any_of

# Each hidden card lies in a slot, in a hand or in the stock. The sampler matches cards to slots.
SLOTS = record(
    [
        ("count", "i8"),
        ("hidden", "i8"),  # the set of cards to place
        ("allowed", "i8", CARDS),  # by slot: the set of cards that it could hold
        ("holder", "i8", CARDS),  # by slot: a seat. The stock's slots come last, and have none
        ("card", "i8", CARDS),  # by slot: the card placed in it
        ("slot", "i8", CARDS),  # by card: the slot that it is placed in
        ("reached_from", "i8", CARDS),  # by card, while repairing
        ("queue", "i8", CARDS + 1),
    ]
)
_USUAL_STEPS = Rules().max_steps


@jit_inline
def _add_slot(slots: np.record, holder: int, allowed: int) -> None:
    """Insert a slot behind those that allow fewer cards and so choose first."""
    place = slots.count
    while place and size(slots.allowed[place - 1]) > size(allowed):
        slots.allowed[place], slots.holder[place] = slots.allowed[place - 1], slots.holder[place - 1]
        place -= 1
    slots.allowed[place], slots.holder[place] = allowed, holder
    slots.count += 1


@jit_internal
def read_view(view: View, table: Table, slots: np.record) -> bool:
    """Set a table as the seat to act sees it, with that seat as 0, and list its slots. Returns whether they add up.

    That is enough to play on by rules of thumb. It has no past, so the other seats' views of it are not true ones.
    """
    table.players, table.deck = min(max(view.players, 2), MAX_PLAYERS), deck_of(view)
    table.speech, table.dos_on_dos, table.rey_can_finish = view.speech, view.dos_on_dos, view.rey_can_finish
    table.steps, table.max_steps = 0, view.steps_left if view.steps_left < MAX_BYTE else _USUAL_STEPS
    table.question = lowest(at_least(view.question, 1, OVER) | 1 << OVER)
    table.seat, table.direction, table.winner, table.stuck_at = 0, 1, NOBODY, -1
    table.turn = lowest(at_least(view.turn, 1, MAX_PLAYERS) or 1) % table.players
    table.top, table.suit = lowest(cards_in(view.top) or 1), lowest(at_least(view.suit, 1, 4) or 1)
    table.debt, table.stock_size = view.debt, view.stock_size
    table.discards, table.recycled = cards_in(view.discards), cards_in(view.recycled)
    table.hands[0], table.missed[0] = cards_in(view.hand), view.missed_turns[0]
    for seat in range(1, table.players):
        table.hands[seat], table.missed[seat] = 0, view.missed_turns[seat]

    hidden = table.deck & ~(table.hands[0] | table.discards | 1 << table.top)
    slots.count, slots.hidden = 0, hidden
    if integer(view.hand_sizes[1 : table.players].sum()) + table.stock_size != size(hidden):
        return False

    for seat in range(1, table.players):
        for age in range(view.hand_sizes[seat]):
            _add_slot(slots, seat, at_least(view.could_hold[seat], age + 1, CARDS) & hidden)
    for place in range(slots.count, slots.count + table.stock_size):
        slots.allowed[place] = (table.recycled or hidden) & hidden
    slots.count += table.stock_size
    return True


@jit_internal
def deal_slots(table: Table, slots: np.record) -> bool:
    """Fill the slots at random. Returns False if no deal fits them, which a real game never causes."""
    if not match(table, slots):
        return False
    for seat in range(table.players):
        table.hands[seat] &= ~slots.hidden
    in_hands = slots.count - table.stock_size
    for slot in range(in_hands):
        table.hands[slots.holder[slot]] |= 1 << slots.card[slot]
    for place in range(table.stock_size):
        table.stock[place] = slots.card[in_hands + place]
    return True


@jit_internal
def match(table: Table, slots: np.record) -> bool:
    """Give every slot a card at random, though not evenly. Returns False if that cannot be done."""
    free = slots.hidden
    for slot in range(slots.count):
        card = _place_card(table, slots, slot, free)
        if card < 0:
            return False
        free &= ~(1 << card)
    return True


@jit_inline
def _place_card(table: Table, slots: np.record, new: int, free: int) -> int:
    """Give a slot a card, and return the free card that this used up, or -1.

    When every card that the slot allows is taken, the shortest chain of other slots that can make way does so.
    """
    slots.queue[0], head, tail, visited = new, 0, 1, 0
    while head < tail:
        slot = slots.queue[head]
        head += 1
        if slots.allowed[slot] & free:
            used = card = any_of(table, slots.allowed[slot] & free)
            while True:
                given_up = slots.card[slot]
                slots.card[slot], slots.slot[card] = card, slot
                if slot == new:
                    return used
                card, slot = given_up, slots.reached_from[given_up]
        taken = slots.allowed[slot] & ~visited
        visited |= taken
        while taken:
            card = any_of(table, taken)
            taken &= ~(1 << card)
            slots.reached_from[card], slots.queue[tail] = slot, slots.slot[card]
            tail += 1
    return -1
