"""What a search assumes of the other seats, and how it asks a model what one of them would do."""

import math
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...envs.core import engine
from ...envs.core.cards import ACTIONS
from ...envs.core.observation import LAYOUT, OBSERVATION_SIZE, observe
from ...envs.rules import SMALL_DECKS, Rules
from ...envs.seating.contract import Histories, HistoryForm, Result
from ...support.compiled.jit import jit_entry, jit_inline
from ...support.compiled.ops import add_at, as_record, integer, lowest
from ..networks.checkpoint import Facts

# The models of a seat. The first two answer queries: the searcher's own network, and an opponent that it was given.
# The next two are compiled. MODELS is their number.
NETWORK, OPPONENT, HEURISTIC, RANDOM, MODELS = range(5)
_HORIZON_OF_TWO, _HORIZON = 4, 2  # a round of a larger table costs more calls of the network
_LONG_GAME = 200  # actions. At any table, fewer than 1 game in 100 takes longer
HASH_FACTOR = 0x2545F4914F6CDD1D


@dataclass(frozen=True)
class Plan:
    """The defaults, like the constants of this package, are those of `search-v1`. Other values need another name."""

    deals: int
    """The most guessed deals on which an action is played out."""
    trusted_rules: Mapping[str, list[int]]
    """The values of each rule under which the network's value is a chance of winning. Empty if it never is."""
    history_forms: Mapping[int, HistoryForm]
    """How NETWORK and OPPONENT take histories, if they do."""
    known: tuple[int | None, ...] = ()
    """The true model of each seat after the searcher's, by seat number. Where there is none, it is inferred."""
    epsilon: float = 0.02
    """The probability that a seat leaves its model for one choice, and makes it at random."""

    def horizon_at(self, rules: Rules, steps: int) -> int:
        """At which of the searcher's next decisions a playout takes the network's value, after so many `steps`.

        It is 0, and playouts run to the end, wherever that value cannot be read as the chance of winning.
        """
        if not self.trusted_rules or rules.deck in SMALL_DECKS:  # whose playouts are short
            return 0
        if rules.max_steps - steps < _LONG_GAME:  # a network has seldom seen the cut-off
            return 0
        if any(getattr(rules, name) not in met for name, met in self.trusted_rules.items()):
            return 0
        return _HORIZON_OF_TWO if rules.players == 2 else _HORIZON


def learned_to_win(facts: Facts) -> bool:
    """Whether a checkpoint says that its network was trained so that its value is a chance of winning."""
    settings = facts.get("settings")
    return (
        isinstance(settings, dict)
        and settings.get("reward") == "win"
        and settings.get("gamma", 1) == 1
        and settings.get("vf_coef") != 0
        and settings.get("max_steps") not in range(_LONG_GAME)
        and not facts.get("algorithm")  # a subclass may have rewards of its own
    )


class Query(NamedTuple):
    """Some distinct decisions, for one model."""

    model: int
    """NETWORK or OPPONENT."""
    observations: np.ndarray
    masks: np.ndarray
    histories: Histories
    """One for each row, in the form that the model takes."""


Answer = tuple[np.ndarray, np.ndarray]
"""Logits (rows, 57), and values (rows,): the `win` reward that the network expects. Both are float32."""
Routine = Generator[Query, Answer, Result]
"""A computation that yields queries, is sent their answers, and returns a result."""


@jit_entry
def observe_rows(tables: np.ndarray, rows: np.ndarray, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The observations and masks of the seat to act at each of `tables[rows]`, if it holds that one of `hands`."""
    observations, masks = np.zeros((len(rows), OBSERVATION_SIZE), np.uint8), np.zeros((len(rows), ACTIONS), np.bool_)
    for row in range(len(rows)):
        table = tables[rows[row]]
        table.hands[table.seat] = hands[row]
        observe(table, table.seat, as_record(observations[row], LAYOUT))
        add_at(masks[row], engine.legal(table), 1, ACTIONS)
    return observations, masks


@jit_entry
def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its index and its inverse, by hashing."""
    capacity = 64
    while capacity < 2 * len(keys):
        capacity *= 2
    cells, count = np.full(capacity, -1), 0
    first, inverse = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        cell = (keys[row] ^ keys[row] >> 24) * HASH_FACTOR >> 40 & capacity - 1
        while cells[cell] >= 0 and keys[first[cells[cell]]] != keys[row]:
            cell = cell + 1 & capacity - 1
        if cells[cell] < 0:
            cells[cell], first[count] = count, row
            count += 1
        inverse[row] = cells[cell]
    return first[:count], inverse


@jit_inline
def likeliest(logits: np.ndarray, legal: int) -> int:
    best = lowest(legal)
    while legal:
        if logits[lowest(legal)] > logits[best]:
            best = lowest(legal)
        legal &= legal - 1
    return integer(best)


@jit_inline
def probability(logits: np.ndarray, legal: int, action: int, sharpness: float) -> float:
    """An action's share of the softmax of `sharpness * logits` over the legal actions."""
    highest, total = logits[likeliest(logits, legal)], 0.0
    while legal:
        total += math.exp(sharpness * (logits[lowest(legal)] - highest))
        legal &= legal - 1
    return math.exp(sharpness * (logits[action] - highest)) / total
