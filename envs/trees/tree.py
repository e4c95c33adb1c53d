"""The whole game of a small deck, in sequence form. Seat 0 is the mano, and the reward is `win`."""

import functools
import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...support.checks import InputError
from ...support.compiled.cache import Arrays, cached_arrays
from ...support.compiled.ops import listed
from ..core import walk
from ..core.cards import ACTIONS, DECKS
from ..core.observation import OBSERVATION_SIZE
from ..core.state import undealt
from ..rules import SMALL_DECKS, Rules, checked_rules, hand_size
from ..seating.contract import Histories, HistoryForm, histories_in

LONGEST_GAME = 100  # actions. No game comes near it, so all higher limits share one tree.
_MAX_STATES = 1 << 21  # of one seat
_DEALS_PER_CALL, _MAX_ENDINGS = 2520, 1 << 21  # compiled code cannot be interrupted, so each call is kept short


class States(NamedTuple):
    """One seat's information states with a choice, each after the one that leads to it. core/walk.py has the terms."""

    keys: np.ndarray
    """(states,) uint64: a hash of each one's history."""
    parents: np.ndarray
    """(states,): the sequence that leads to it."""
    bounds: np.ndarray
    """(states + 1,): state i has the sequences from `bounds[i]` up to `bounds[i + 1]`, one for each legal action."""
    depths: np.ndarray
    """(states,): how many choices the seat has made before it."""
    deals: np.ndarray
    paths: np.ndarray
    """With `deals`, a game that leads to each."""

    @property
    def sequences(self) -> int:
        """How many there are, with the empty one."""
        return int(self.bounds[-1])


@dataclass(frozen=True)
class Tree:
    """Both seats' information states, and what each pair of last choices pays."""

    seats: tuple[States, States]
    payoffs: sparse.csr_array
    """(seat 0's sequences, seat 1's): seat 0's reward in the games that end after both, times their chance."""
    orders: np.ndarray
    """(deals, cards) uint8: every deal, with every order of its stock."""

    def values(self, seat: int, others_reach: np.ndarray) -> np.ndarray:
        """For each sequence of a seat, what it earns in the games where that is its last, against the other's play."""
        return -(others_reach @ self.payoffs) if seat else self.payoffs @ others_reach

    def views(
        self, rules: Rules, seat: int, states: np.ndarray, form: HistoryForm
    ) -> tuple[np.ndarray, np.ndarray, Histories]:
        """The observations, action masks and histories of one state or more, as an agent is given them."""
        count, own = len(states), self.seats[seat]
        observations, masks = np.zeros((count, OBSERVATION_SIZE), np.uint8), np.zeros((count, ACTIONS), bool)
        logs = np.empty((count, walk.ARRAY_ROWS, 3), np.uint8)
        games = self.orders[own.deals[states]], own.paths[states]
        lengths = walk.revisit(undealt(rules), *games, observations, masks, logs)
        return observations, masks, histories_in(logs, np.arange(count), lengths, np.full(count, seat), rules, form)


def solvable(rules: Rules) -> Rules:
    """These rules with `max_steps` capped, so that equal trees share a cache. A full deck is refused."""
    if checked_rules(rules).deck not in SMALL_DECKS:
        raise InputError(f"deck={rules.deck} is far too large to solve exactly. Use a small deck, of 8 or 10 cards.")
    return replace(rules, max_steps=min(rules.max_steps, LONGEST_GAME))


def tree_of(rules: Rules) -> Tree:
    """The tree of a small deck. It is built once, and then kept on disk."""
    return _tree_of(solvable(rules))


@functools.lru_cache(maxsize=2)
def _tree_of(rules: Rules) -> Tree:
    doing = f"Walking every game of {rules.deck} cards"
    arrays = cached_arrays("tree", doing, lambda: build(rules))
    mano, other = (States(*(arrays[f"{name}_{seat}"] for name in States._fields)) for seat in range(2))
    cells = arrays["payoffs"] / len(arrays["orders"]), arrays["columns"], arrays["rows"]
    return Tree((mano, other), sparse.csr_array(cells, (mano.sequences, other.sequences)), arrays["orders"])


def build(rules: Rules) -> Arrays:
    orders, room = _orders(rules), _MAX_STATES
    states, slots = np.empty((2, room), walk.INFORMATION_STATE), np.zeros((2, 2 * room), np.int32)
    stack = undealt(rules, walk.MAX_CHOICES + 1), np.zeros(walk.MAX_CHOICES + 1, walk.NODE)
    counts, endings, parts = np.array([[0, 1], [0, 1]]), np.empty(_MAX_ENDINGS, walk.ENDING), []
    for deals in np.arange(len(orders)).reshape(-1, _DEALS_PER_CALL):
        ended = walk.walk(*stack, orders, deals, states, slots, counts, endings)
        if ended < 0:
            raise InputError(
                f"Under these rules the game is too large to solve: the solver holds {room:,} information states for "
                "each seat. Use deck=8."
            )
        parts.append(np.column_stack([endings["sequences"][:ended], endings["payoff"][:ended]]))
    rows, columns, won = np.concatenate(parts).T
    payoffs = sparse.csr_array((won, (rows, columns)), tuple(counts[:, walk.SEQUENCES]))  # adds up equal cells
    payoffs.eliminate_zeros()

    arrays = {"orders": orders, "payoffs": payoffs.data, "columns": payoffs.indices, "rows": payoffs.indptr}
    for seat, (count, sequences) in enumerate(counts):
        own = states[seat, :count]
        bounds = np.append(own["first"], np.int32(sequences))
        own_states = States(own["key"], own["parent"], bounds, own["depth"].astype(np.uint8), own["deal"], own["path"])
        arrays |= {f"{name}_{seat}": np.ascontiguousarray(array) for name, array in own_states._asdict().items()}
    return arrays


def _orders(rules: Rules) -> np.ndarray:
    deck, hand = listed(DECKS[rules.deck]), hand_size(rules)
    orders = []
    for first in itertools.combinations(deck, hand):
        rest = [card for card in deck if card not in first]
        for second in itertools.combinations(rest, hand):
            dealt = tuple(card for pair in zip(first, second, strict=True) for card in pair)
            orders += [dealt + end for end in itertools.permutations(card for card in rest if card not in second)]
    return np.array(orders, np.uint8)
