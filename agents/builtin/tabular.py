"""Agents with a table of the small decks' information states: CFR+, and a best response.

CFR+ is regret matching+, with alternating updates and an average that weights iteration t by t.
"""

import functools
import threading

import numpy as np

from ...envs.core.cards import ACTIONS
from ...envs.core.log import PLAY, SPEAK
from ...envs.core.observation import LAYOUT, UNSEEN_SWITCHES
from ...envs.core.walk import keys_of
from ...envs.observations.decoding import as_history_arrays
from ...envs.rules import SMALL_DECKS, SWITCHES, Rules
from ...envs.seating.contract import Histories
from ...envs.trees.tree import LONGEST_GAME, States, Tree, tree_of
from ...support.checks import InputError, whole
from ...support.compiled.cache import Arrays, cached_arrays
from ...support.compiled.jit import jit_entry
from ..base import Agent

MAX_ITERATIONS = 100_000
_solving = threading.Lock()  # an evaluation's threads wait for one solution
_SHOWN_SWITCHES = [name for name in SWITCHES if name not in UNSEEN_SWITCHES]


class CFRAgent(Agent, built_in=True):
    """Samples from the average policy of CFR+. It solves each small game when it first meets it.

    Args:
        name, seed: As for `Agent`.
        iterations: Of CFR+. Each updates both seats.
    """

    _history_form = "objects" if UNSEEN_SWITCHES else "arrays"

    def __init__(self, name: str, seed: int | None, iterations: int) -> None:
        super().__init__(name, seed)
        self.iterations = whole("cfr's iterations", iterations, 1, MAX_ITERATIONS)

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories
    ) -> np.ndarray:
        """(rows, 57): the chance of each action. The arguments are those of `act_batch`."""
        rows, masks, seen = self._checked(observations, action_masks, histories)
        arrays = as_history_arrays(seen) if UNSEEN_SWITCHES else seen
        views = rows.view(LAYOUT)[:, 0]
        probabilities = masks.astype(float)
        if not np.isin(views["deck_48"], list(SMALL_DECKS)).all():
            raise InputError(f"The agent {self.name} plays only the small decks, of 8 or 10 cards. Use deck=8.")
        steps = ((arrays[:, :, 0] >= PLAY) & (arrays[:, :, 0] <= SPEAK)).sum(1)
        options = {"deck": views["deck_48"], "max_steps": np.minimum(steps + views["steps_left"], LONGEST_GAME)}
        options |= {name: views[name] > 0 for name in _SHOWN_SWITCHES}
        options |= {name: np.array([getattr(history.rules, name) for history in seen]) for name in UNSEEN_SWITCHES}
        # Rows may come from tables with different rules, and each set of rules has its own solution.
        numbered = np.ravel_multi_index(list(options.values()), (256, 256, *[2] * len(SWITCHES)))
        _, examples, groups = np.unique(numbered, return_index=True, return_inverse=True)
        for group, example in enumerate(examples):
            rules = Rules.from_options({name: values[example] for name, values in options.items()})
            chosen = np.flatnonzero((groups == group) & (masks.sum(1) > 1))
            if len(chosen):
                probabilities[chosen] = self._look_up(rules, masks[chosen], keys_of(arrays[chosen]))
        return probabilities

    def _look_up(self, rules: Rules, masks: np.ndarray, keys: np.ndarray) -> np.ndarray:
        with _solving:
            solved = _solution(rules, self.iterations)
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


@functools.lru_cache(maxsize=8)
def _solution(rules: Rules, iterations: int) -> Arrays:
    """Both seats' states in the order of their keys, each with the place in `policy` of its first action."""

    def compute() -> Arrays:
        tree = tree_of(rules)
        mano, other = tree.seats
        keys, order = _sorted_keys(rules)
        firsts = np.concatenate([mano.bounds[:-1], other.bounds[:-1] + mano.sequences])
        policy = np.concatenate(solve(tree, iterations), dtype=np.float32)
        return {"keys": keys, "firsts": firsts[order], "policy": policy}

    doing = f"Solving the game of {rules.deck} cards with {iterations:,} iterations of CFR+"
    return cached_arrays("cfr", doing, compute)


def solve(tree: Tree, iterations: int) -> list[np.ndarray]:
    """For each seat, the average policy: the chance of each sequence's action in its information state."""

    def zeros() -> list[np.ndarray]:
        return [np.zeros(states.sequences) for states in tree.seats]

    regrets, policies, reaches, totals = zeros(), zeros(), zeros(), zeros()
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
        first, end, total = states.bounds[state], states.bounds[state + 1], 0.0
        for sequence in range(first, end):
            total += weights[sequence]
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


class BestResponse(Agent, built_in=True):
    """Makes one fixed choice in each information state, in either seat.

    Args:
        name: As for `Agent`.
        rules: The only rules that it plays.
        choices: For each of the mano's states and then the other seat's, the place of its action among the legal ones.
    """

    _history_form = "arrays"

    def __init__(self, name: str, rules: Rules, choices: np.ndarray) -> None:
        super().__init__(name, 0)
        self._rules, self._choices = rules, choices

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories
    ) -> np.ndarray:
        """(rows, 57): 1 for the action that it takes. The arguments are those of `act_batch`."""
        return np.eye(ACTIONS)[self.act_batch(observations, action_masks, histories)]

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: np.ndarray) -> np.ndarray:  # type: ignore[override]
        keys, order = _sorted_keys(self._rules)
        views, asked = observations.view(LAYOUT)[:, 0], keys_of(histories)
        states, is_forced = np.searchsorted(keys, asked).clip(max=len(keys) - 1), masks.sum(1) == 1
        shown = {"deck_48": self._rules.deck} | {name: getattr(self._rules, name) for name in _SHOWN_SWITCHES}
        is_known = np.all([views[name] == value for name, value in shown.items()], 0) & (keys[states] == asked)
        if not (is_forced | is_known).all():
            raise InputError(f"The {self.name} plays only the games that begin with a deal, under {self._rules}.")
        places = np.where(is_forced, 0, self._choices[order[states]])
        return (masks.cumsum(1) > places[:, None]).argmax(1)


@functools.lru_cache(maxsize=2)
def _sorted_keys(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Both seats' states in the order of their keys, and the number of each."""
    keys = np.concatenate([states.keys for states in tree_of(rules).seats])
    order = keys.argsort()
    return keys[order], order
