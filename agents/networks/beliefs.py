"""Turning a seat's deductions into chances, as if every deal that fits them were equally likely.

Each hidden place, in a hand or in the stock, holds one of the cards that it allows, in proportion to their weights.
What one seat cannot hold is likelier to be elsewhere, so the weights are balanced, by Sinkhorn's method, until each
card's chances over all the places add up to about one.
"""

import numpy as np

from ...envs.core.cards import CARDS, cards_in
from ...envs.core.observation import View
from ...support.compiled.jit import jit_inline, record
from ...support.compiled.ops import EVERYWHERE, add_at, at_least, copy_at, invert, multiply, size, total_at

BELIEF = record(
    [
        ("holds", "i8"),  # the size of the hand
        ("allowed", "i8", CARDS),  # for each of its cards, newest first: the set that it could be
        ("share", "f8", CARDS),  # for each of its cards: one over the weight of that set
        ("weights", "f4", (CARDS, CARDS)),  # for each of its cards: a weight for each card of the deck
        ("chance", "f4", CARDS),  # for each card of the deck: that it is in the hand
    ]
)
ROUNDS = 4
_TINY = 1e-9


@jit_inline
def _claim(claims: np.ndarray, weights: np.ndarray, allowed: int, places: int) -> float:
    """Some places each take one card of a set. Returns the chance that this gives a card, for each unit of weight."""
    share = places / (total_at(weights, allowed, CARDS) + _TINY)
    add_at(claims, allowed, share, CARDS)
    return share


@jit_inline
def start_claims(view: View, unseen: int, weights: np.ndarray, claims: np.ndarray) -> None:
    """Begin a round of balancing with the stock's claims."""
    claims.fill(_TINY)
    _claim(claims, weights, (cards_in(view.recycled) or unseen) & unseen, view.stock_size)


@jit_inline
def balance(view: View, players: int, unseen: int, weights: np.ndarray, claims: np.ndarray) -> None:
    """Set the cards' weights. `claims` is scratch space."""
    weights.fill(1)
    for _ in range(ROUNDS):
        start_claims(view, unseen, weights, claims)
        for row in range(1, players):
            for age in range(min(view.hand_sizes[row], CARDS)):
                _claim(claims, weights, at_least(view.could_hold[row], age + 1, CARDS), 1)
        invert(weights, claims, CARDS)


@jit_inline
def believe(view: View, row: int, weights: np.ndarray, belief: np.record) -> None:
    """Work out the belief about one row of seats. Row 0 stands for a seat that is absent."""
    belief.holds = min(view.hand_sizes[row], CARDS) if row else 0
    belief.chance.fill(0)
    for age in range(belief.holds):
        copy_at(belief.weights[age], EVERYWHERE, weights, CARDS)
        belief.allowed[age] = at_least(view.could_hold[row], age + 1, CARDS)
        belief.share[age] = _claim(belief.chance, weights, belief.allowed[age], 1)
    multiply(belief.chance, weights, CARDS)


@jit_inline
def chance_of_any(belief: np.record, cards: int) -> float:
    """That the hand holds at least one card of a set."""
    none, taken = 1.0, 0.0
    for age in range(belief.holds - 1, -1, -1):
        open_to_it = belief.allowed[age] & cards
        chance = total_at(belief.weights[age], open_to_it, CARDS) * belief.share[age]
        # Given that the older cards are none of the set, all of it is left for this one.
        none *= max(1 - chance * size(open_to_it) / max(size(open_to_it) - taken, _TINY), 0.0)
        taken += chance
    return 1 - none


@jit_inline
def expected(belief: np.record, cards: int) -> float:
    """How many cards of a set the hand holds, on average."""
    return total_at(belief.chance, cards, CARDS)
