"""Agents with a table of the small decks' information states: CFR+, and a best response.

CFR+ is regret matching+, with alternating updates and an average that weights iteration t by t.
"""

import functools
import threading
from collections.abc import Callable

import numpy as np

from ...envs.core.walk import keys_of
from ...envs.observations import as_history_arrays
from ...envs.rules import SMALL_DECKS, Rules
from ...envs.seating.contract import Histories
from ...envs.trees.tree import States, Tree, solvable, tree_of
from ...support.checks import InputError
from ...support.compiled.cache import Arrays, cached_arrays
from ...support.compiled.jit import jit_entry
from ..base import Agent

_solving = threading.Lock()  # an evaluation's threads wait for one solution


class TabularAgent(Agent, built_in=True):
    """Samples from a table of each information state's probabilities, in either seat.

    Args:
        name, seed: As for `Agent`.
        table: For some rules, gives the arrays of `_index`, and as "policy" the chance of each sequence's action.
    """

    def __init__(self, name: str, seed: int | None, table: Callable[[Rules], Arrays]) -> None:
        super().__init__(name, seed)
        self._table = table

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories
    ) -> np.ndarray:
        """(rows, 57): the chance of each action. The arguments are those of `act_batch`."""
        _, masks, seen = self._checked(observations, action_masks, histories)
        probabilities, keys = masks.astype(float), keys_of(as_history_arrays(seen))
        groups: dict[Rules, list[int]] = {}  # rows may come from different tables, each with its own solution
        for row, history in enumerate(seen):
            groups.setdefault(history.rules, []).append(row)
        for rules, rows in groups.items():
            if rules.deck not in SMALL_DECKS:
                raise InputError(f"The agent {self.name} plays only the small decks, of 8 or 10 cards. Use deck=8.")
            if len(chosen := np.compress(masks[rows].sum(1) > 1, rows)):
                probabilities[chosen] = self._look_up(solvable(rules), masks[chosen], keys[chosen])
        return probabilities

    def _look_up(self, rules: Rules, masks: np.ndarray, keys: np.ndarray) -> np.ndarray:
        with _solving:
            solved = self._table(rules)
        states = np.searchsorted(solved["keys"], keys).clip(max=len(solved["keys"]) - 1)
        if not len(solved["keys"]) or (solved["keys"][states] != keys).any():
            raise InputError(
                f"The agent {self.name} knows only the games that begin with a deal, and this history is of none."
            )
        places = solved["firsts"][states, None] + masks.cumsum(1) - 1
        weights = solved["policy"].take(places, mode="clip").astype(float) * masks
        return weights / weights.sum(1, keepdims=True)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Histories) -> np.ndarray:  # type: ignore[override]
        totals = self.action_probabilities(observations, masks, histories).cumsum(1)
        return (totals > self._random.random((len(masks), 1)) * totals[:, -1:]).argmax(1)


@functools.lru_cache(maxsize=2)
def _index(rules: Rules) -> Arrays:
    """Both seats' states in the order of their keys, each with the place in a policy of its first action."""
    mano, other = tree_of(rules).seats
    keys = np.concatenate([mano.keys, other.keys])
    firsts, order = np.concatenate([mano.bounds[:-1], other.bounds[:-1] + mano.sequences]), keys.argsort()
    return {"keys": keys[order], "firsts": firsts[order]}


def fixed_table(policy: np.ndarray, own_rules: Rules, rules: Rules) -> Arrays:
    """The table of a `policy`, such as a best response, that was made for `own_rules` alone."""
    if rules != solvable(own_rules):
        raise InputError(f"A best response plays only the games that begin with a deal, under {own_rules}.")
    return _index(rules) | {"policy": policy}


@functools.lru_cache(maxsize=8)
def cfr_table(iterations: int, rules: Rules) -> Arrays:
    """The average policy after some iterations of CFR+, each of which updates both seats."""

    def compute() -> Arrays:
        return _index(rules) | {"policy": np.concatenate(solve(tree_of(rules), iterations), dtype=np.float32)}

    doing = f"Solving the game of {rules.deck} cards with {iterations:,} iterations of CFR+"
    return cached_arrays("cfr", doing, compute)


def solve(tree: Tree, iterations: int) -> list[np.ndarray]:
    """For each seat, the average policy: the chance of each sequence's action in its information state."""
    regrets, policies, reaches, totals = ([np.zeros(states.sequences) for states in tree.seats] for _ in range(4))
    for seat, states in enumerate(tree.seats):
        _match_regrets(states, regrets[seat], policies[seat], reaches[seat])
    for iteration in range(1, iterations + 1):
        for seat, states in enumerate(tree.seats):
            _add_regrets(states, policies[seat], tree.values(seat, reaches[1 - seat]), regrets[seat])
            _match_regrets(states, regrets[seat], policies[seat], reaches[seat])
            totals[seat] += iteration * reaches[seat]
    for seat, states in enumerate(tree.seats):
        _match_regrets(states, totals[seat], policies[seat], reaches[seat])
    return policies


@jit_entry
def _match_regrets(states: States, weights: np.ndarray, policy: np.ndarray, reach: np.ndarray) -> None:
    """Write the policy in proportion to the weights, uniform where all are 0, and its reach of each sequence."""
    policy[0] = reach[0] = 1
    for state in range(len(states.parents)):
        first, end = states.bounds[state], states.bounds[state + 1]
        total = weights[first:end].sum()
        for sequence in range(first, end):
            policy[sequence] = weights[sequence] / total if total > 0 else 1 / (end - first)
            reach[sequence] = reach[states.parents[state]] * policy[sequence]


@jit_entry
def _add_regrets(states: States, policy: np.ndarray, values: np.ndarray, regrets: np.ndarray) -> None:
    """From the last state back, `values` become counterfactual values. Regrets never fall below 0."""
    for state in range(len(states.parents) - 1, -1, -1):
        first, end, mean = states.bounds[state], states.bounds[state + 1], 0.0
        for sequence in range(first, end):
            mean += policy[sequence] * values[sequence]
        for sequence in range(first, end):
            regrets[sequence] = max(regrets[sequence] + values[sequence] - mean, 0.0)
        values[states.parents[state]] += mean
