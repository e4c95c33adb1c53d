"""Thousands of guesses at a history's hidden cards, as the steps of one Markov chain.

`History.imagine_many` starts the same chain afresh for each guess, to make them independent. That takes longer than a
call of the network, and a search can do without it.
"""

import numpy as np

from ...envs.core import log as kinds
from ...envs.core.chance import seed_stream
from ...envs.core.guessing import (
    _CHAIN,
    ANYWHERE,
    SWEEPS,
    _count_slots,
    _cycle,
    _list_options,
    _match,
    _read_backward,
    _read_forward,
)
from ...envs.core.log import KIND
from ...envs.core.replay import is_private
from ...envs.core.sampler import SLOTS
from ...envs.core.state import undealt
from ...envs.history import History
from ...support.bits import integer, size
from ...support.jit import jit_entry
from ...support.rows import EVERYWHERE

_MOST_CARDS = 400_000  # a very long history gets fewer guesses, so that it takes no longer
_FEWEST_GUESSES = 32


def guess_cards(history: History, count: int, seed: int) -> np.ndarray:
    """(up to `count`, n) uint8: in each guess, the cards that were dealt and drawn. All that fit are equally likely."""
    events = history._events()
    slots = _count_slots(events)
    guesses = np.empty((min(count, max(_MOST_CARDS // slots, _FEWEST_GUESSES)), slots), np.uint8)
    _walk(undealt(history.rules), events, ANYWHERE.copy(), seed, guesses, np.zeros(1, SLOTS), np.zeros(1, _CHAIN))
    return guesses


@jit_entry
def _walk(
    tables: np.ndarray,
    events: np.ndarray,
    ends: np.ndarray,
    seed: int,
    guesses: np.ndarray,
    scratch: np.ndarray,
    chains: np.ndarray,
) -> None:
    table, slots, chain = tables[0], scratch[0], chains[0]
    allowed, lacks = np.zeros(len(events), np.int64), np.zeros(len(events), np.int64)
    unplayed = _read_forward(table, events, ends, allowed, lacks)
    _read_backward(events, ends, allowed, lacks)
    seed_stream(table, seed)

    first, undrawn, discards = 0, size(table.deck) - 1, 0
    slots.hidden = EVERYWHERE
    for at in range(len(events) + 1):
        kind = integer(events[at, KIND]) if at < len(events) else kinds.RESHUFFLE
        discards += kind in (kinds.PLAY, kinds.DISCARDED)
        undrawn -= is_private(kind) or kind == kinds.DISCARDED
        if is_private(kind):
            slots.allowed[slots.count] = allowed[at]
            slots.count += 1
        if kind != kinds.RESHUFFLE:
            continue
        drawn = slots.count  # all the slots of one stock have been read
        slots.count += undrawn
        for slot in range(drawn, slots.count):
            slots.allowed[slot] = unplayed
        _match(table, slots)
        for slot in range(slots.count):
            chain.card[slot] = slots.card[slot]
        _list_options(slots, chain)
        for row in range(-SWEEPS, len(guesses)):
            for slot in range(drawn):
                if slots.allowed[slot] & slots.allowed[slot] - 1:
                    _cycle(table, chain, slot)
            for slot in range(drawn):
                guesses[max(row, 0), first + slot] = chain.card[slot]
        first, undrawn, discards, slots.count = first + drawn, discards, 0, 0
