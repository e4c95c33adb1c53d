"""Guessing the hidden cards of a whole past, with equal chances for all the guesses that fit a seat's log.

Each card that was dealt or drawn is a slot, and so is each place in the stock at the end. The log says which cards a
slot allows. Everybody sees which cards a reshuffle puts in the stock, so each stock is a problem of its own: a perfect
matching of its cards to its slots. We find one at random, and then mix it with a Markov chain whose stationary
distribution is uniform.
"""

import numpy as np

from ...support.compiled.jit import jit_entry, jit_inline, jit_internal, record
from ...support.compiled.ops import EVERYWHERE, copy_at, integer, lowest, size
from ..rules import MAX_PLAYERS, Rules
from . import log as kinds
from .cards import CARDS, NAME_SUIT
from .engine import playable, suit_of
from .log import HIDDEN, KIND, SEAT, VALUE
from .replay import is_private
from .sampler import SLOTS, match
from .state import DRAW_UNTIL, Table, below, seed_stream, undealt

SWEEPS = 2  # of the chain. docs/history.md gives the distance from uniform that this leaves.
_FEWEST_CYCLES = 12  # in a sweep
_LONGEST_CYCLE = 400  # a cycle of more moves is undone

_ASIDE = MAX_PLAYERS  # an extra seat, which holds the cards that are set aside

_CHAIN = record(
    [
        ("reaches", "i8", CARDS),  # by slot: the slots whose cards it could get, by way of others
        ("choices", "u1", CARDS),  # by card: how many slots allow it
        ("options", "u1", (CARDS, CARDS)),  # by card: those slots
        ("card", "u1", CARDS),  # by slot
        ("saved", "u1", CARDS),
    ],
    align=True,
)
_SCRATCH = record([("slots", SLOTS), ("chain", _CHAIN)], align=True)


@jit_inline
def _read_forward(table: Table, events: np.ndarray, allowed: np.ndarray, lacks: np.ndarray) -> int:
    """By event, write the cards that a slot could be when drawn, and those that a forced draw rules out of a hand.

    The table follows the top and the suit, so that the engine says what is playable. Returns the cards of the last
    stock that nobody has played.
    """
    unplayed = table.deck
    discards = wanted = newest = 0
    must_be_played = table.suit = -1
    for at in range(len(events)):
        kind = events[at, KIND]
        value = integer(events[at, VALUE])
        if is_private(kind):
            fits = at + 1 < len(events) and events[at + 1, KIND] == kinds.FITS
            allowed[at] = unplayed & (EVERYWHERE if value == HIDDEN else 1 << value) & (wanted if fits else ~wanted)
            newest = at
            wanted = wanted if table.draw == DRAW_UNTIL and not fits else 0
        elif kind == kinds.FITS:
            must_be_played = newest
        elif kind == kinds.DRAWS and events[at + 1, KIND] != kinds.TAKES_DEBT:
            wanted = playable(table)
            lacks[at] = wanted if not table.may_draw or events[at + 1, KIND] == kinds.NO_CARD else 0
        elif kind == kinds.NO_CARD:
            wanted = 0
        elif kind == kinds.PLAY:
            if must_be_played >= 0:
                allowed[must_be_played] &= 1 << value
            must_be_played = -1
            unplayed &= ~(1 << value)
            discards |= 1 << table.top
            table.top, table.suit = value, suit_of(value)
        elif kind in (kinds.NAME, kinds.SUIT):
            table.suit = value - NAME_SUIT
        elif kind == kinds.RESHUFFLE:
            unplayed = discards
            discards = 0
        elif kind == kinds.DISCARDED:
            discards |= 1 << value
        elif kind == kinds.START:
            table.top, table.suit = value, suit_of(value) if table.suit < 0 else table.suit
            unplayed &= ~(discards | 1 << value)
            for dealt in range(at):
                allowed[dealt] &= unplayed
    return unplayed


@jit_inline
def _read_backward(events: np.ndarray, ruled_out: np.ndarray, allowed: np.ndarray, lacks: np.ndarray) -> None:
    """Keep for each slot the cards that could then have stayed in that hand, until it played them or until the end."""
    for at in range(len(events) - 1, -1, -1):
        kind = events[at, KIND]
        seat = integer(events[at, SEAT])
        if is_private(kind):
            allowed[at] &= ~ruled_out[_ASIDE if kind == kinds.SET_ASIDE else seat]
        elif kind == kinds.PLAY:
            card = 1 << integer(events[at, VALUE])
            for holder in range(len(ruled_out)):
                ruled_out[holder] |= card
            ruled_out[seat] &= ~card
        else:
            ruled_out[seat] |= lacks[at]


@jit_inline
def _list_options(slots: np.record, chain: np.record) -> None:
    """List the slots that each card has in some perfect matching, given one: those on a cycle of exchanges with it."""
    for slot in range(slots.count):
        chain.reaches[slot] = 0
        cards = slots.allowed[slot]
        while cards:
            chain.reaches[slot] |= 1 << slots.slot[lowest(cards)]
            cards &= cards - 1
    for via in range(slots.count):
        onward = chain.reaches[via]
        for slot in range(slots.count):
            chain.reaches[slot] |= onward & -(chain.reaches[slot] >> via & 1)
    copy_at(chain.choices, 0, chain.choices, CARDS)
    for slot in range(slots.count):
        cards = slots.allowed[slot]
        while cards:
            card = lowest(cards)
            cards &= cards - 1
            if chain.reaches[slots.slot[card]] >> slot & 1:
                chain.options[card, chain.choices[card]] = slot
                chain.choices[card] += 1
            else:
                slots.allowed[slot] &= ~(1 << card)


@jit_inline
def _cycle(table: Table, chain: np.record, hole: int) -> None:
    """Lift a slot's card. It takes any slot that allows it, whose card does the same, until one takes the empty slot.

    The same walk backwards moves the same cards, and so is as likely. That keeps all the matchings equally likely.
    """
    copy_at(chain.saved, EVERYWHERE, chain.card, CARDS)
    card = chain.card[hole]
    for _ in range(_LONGEST_CYCLE):
        slot = chain.options[card, below(table, integer(chain.choices[card]))]
        card, chain.card[slot] = chain.card[slot], card
        if slot == hole:
            return
    copy_at(chain.card, EVERYWHERE, chain.saved, CARDS)


@jit_internal
def _read_stock(
    events: np.ndarray, at: int, undrawn: int, allowed: np.ndarray, left_over: int, slots: np.record
) -> tuple[int, int, int]:
    """List the slots of the stock of `undrawn` cards that begins at an event: first those drawn, and then the rest.

    Returns where the next stock begins, how many cards were drawn from this one, and how many the next one has.
    """
    slots.count = discards = 0
    slots.hidden = EVERYWHERE  # the slots allow only cards of their own stock, which has as many cards as slots
    while at < len(events) and events[at, KIND] != kinds.RESHUFFLE:
        kind = integer(events[at, KIND])
        discards += kind in (kinds.PLAY, kinds.DISCARDED)
        undrawn -= is_private(kind) or kind == kinds.DISCARDED
        if is_private(kind):
            slots.allowed[slots.count] = allowed[at]
            slots.count += 1
        at += 1
    drawn = slots.count
    slots.count += undrawn
    for slot in range(drawn, slots.count):
        slots.allowed[slot] = left_over
    return at + 1, drawn, discards


@jit_entry
def _guess(
    tables: np.ndarray, events: np.ndarray, seeds: np.ndarray, sweeps: int, guesses: np.ndarray, scratch: np.ndarray
) -> bool:
    one_chain = len(guesses) > len(tables)  # otherwise each guess has a table, and a chain, of its own
    slots, chain = scratch[0].slots, scratch[0].chain
    allowed = np.zeros(len(events), np.int64)
    lacks = np.zeros(len(events), np.int64)
    unplayed = _read_forward(tables[0], events, allowed, lacks)
    _read_backward(events, np.zeros(_ASIDE + 1, np.int64), allowed, lacks)
    for row in range(len(tables)):
        seed_stream(tables[row], seeds[row])

    at = first = integer(0)
    size_of_stock = size(tables[0].deck) - 1
    start = -sweeps if one_chain else 0  # the rows before 0 are its burn-in
    while at <= len(events):
        at, drawn, size_of_stock = _read_stock(events, at, size_of_stock, allowed, unplayed, slots)
        for row in range(start, len(guesses)):
            table = tables[0 if one_chain else row]
            if row == start or not one_chain:
                if not match(table, slots):
                    return False
                for slot in range(slots.count):
                    chain.card[slot] = slots.card[slot]
            if sweeps and row == start:
                _list_options(slots, chain)
            for cycle in range(drawn if one_chain or not drawn else sweeps * max(drawn, _FEWEST_CYCLES)):
                if not one_chain or size(slots.allowed[cycle]) > 1:
                    _cycle(table, chain, cycle % drawn)
            for slot in range(drawn):
                guesses[max(row, 0), first + slot] = chain.card[slot]
        first += drawn
    return True


def guess(
    tables: np.ndarray, events: np.ndarray, seeds: np.ndarray, sweeps: int = SWEEPS, count: int = 0
) -> np.ndarray | None:
    """(len(tables), slots) uint8: for each table, a card for each private event of a seat's log. None if none fit.

    `events` must be the engine's own. Each table's stream starts from its seed. With no sweeps, it is not uniform.
    One table gives `count` guesses, each a sweep on from the last: not independent, and far quicker to make.
    """
    guesses = np.empty((count or len(tables), count_slots(events)), np.uint8)
    return guesses if _guess(tables, events, seeds, sweeps, guesses, np.zeros(1, _SCRATCH)) else None


def any_guess(rules: Rules, events: np.ndarray) -> np.ndarray | None:
    """(slots,): some cards that fit a seat's log, or None if there are none."""
    guesses = guess(undealt(rules), events, np.zeros(1, np.int64), sweeps=0)
    return None if guesses is None else guesses[0]


def count_slots(events: np.ndarray) -> int:
    return int(np.count_nonzero((events[:, KIND] >= kinds.DEALT) & (events[:, KIND] <= kinds.GETS)))
