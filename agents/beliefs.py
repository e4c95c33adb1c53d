"""Turning a seat's deductions into chances, as if every deal that fits them were equally likely."""

from typing import Any

import numpy as np

from ..envs.bits import lowest, size
from ..envs.cards import CARDS
from ..envs.jit import helper, routine
from ..envs.observation import View
from ..envs.rows import at_least

Belief = Any  # one element of an array of BELIEF

BELIEF = np.dtype(
    [
        ("holds", "i8"),  # the size of the hand
        ("allowed", "i8", CARDS + 1),  # for each of its cards, newest first: the set that it could be
        ("share", "f8", CARDS),  # for each of its cards: one over its choices, once the older cards have theirs
        ("chance", "f8", CARDS),  # for each card of the deck: that it is in the hand
    ]
)


@routine
def believe(view: View, row: int, belief: Belief) -> None:
    """Work out the belief about one row of seats. Row 0 stands for a seat that is absent."""
    holds = belief.holds = min(view.hand_sizes[row], CARDS) if row else 0
    counts, lacks = view.could_hold[row], 1.0
    belief.chance.fill(0)
    for age in range(holds):
        allowed = belief.allowed[age] = at_least(counts, age + 1, CARDS)
        belief.share[age] = 1 / max(size(allowed) - (holds - 1 - age), 1)
    belief.allowed[holds] = 0
    for age in range(holds):
        lacks *= 1 - belief.share[age]
        no_older = belief.allowed[age] & ~belief.allowed[age + 1]
        while no_older:
            belief.chance[lowest(no_older)] = 1 - lacks
            no_older &= no_older - 1


@helper
def chance_of_any(belief: Belief, cards: int) -> float:
    """That the hand holds at least one card of a set."""
    none = 1.0
    for age in range(belief.holds):
        none *= max(1 - size(belief.allowed[age] & cards) * belief.share[age], 0.0)
    return 1 - none


@helper
def expected(belief: Belief, cards: int) -> float:
    """How many cards of a set the hand holds, on average."""
    total = 0.0
    while cards:
        total += belief.chance[lowest(cards)]
        cards &= cards - 1
    return total
