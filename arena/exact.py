"""Exact exploitability, on the small decks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..agents.loading import as_agent
from ..agents.policies import AgentPolicy
from ..envs.rules import Rules
from ..envs.trees.tree import States, Tree, solvable, tree_of
from ..support.jit import jit_entry
from ..support.seeds import seed_or_fresh
from .identity import warn_of_other_rules
from .results import Exploitability
from .scheduling import one_torch_thread

_STATES_PER_CALL = 1024


def exploitability(
    agent: Any, rules: Rules, *, seed: int = 0, progress: Callable[[int, int], None] | None = None
) -> Exploitability:
    """An agent's exact exploitability on a small deck.

    Args:
        agent: Anything that `evaluate` takes, except an agent with `reset()`. One of your own may offer
            `action_probabilities(observations, action_masks)`, which returns (rows, 57), and may name `histories`.
        rules: With `deck=8` or `deck=10`.
        seed: Governs the choices of an agent that offers no probabilities.
        progress: Called with the information states that are done, and their number.
    """
    solvable(rules)
    player = as_agent(agent).fork(seed_or_fresh(seed))
    warn_of_other_rules([player], rules)
    policy, tree = AgentPolicy(player), tree_of(rules)
    done, total = 0, sum(len(states.keys) for states in tree.seats)

    def count(states: int) -> None:
        nonlocal done
        done += states
        if progress:
            progress(done, total)

    with one_torch_thread():
        reaches = [_reach(policy, tree, rules, seat, count) for seat in range(2)]
    mano, other = (_best_value(tree.seats[seat], tree.values(seat, reaches[1 - seat])) for seat in range(2))
    return Exploitability(player.name, rules, (mano, other), not policy.is_known)


def _reach(policy: AgentPolicy, tree: Tree, rules: Rules, seat: int, count: Callable[[int], None]) -> np.ndarray:
    """The agent's chance of playing each sequence of a seat. It is not asked about states that it never comes to."""
    states = tree.seats[seat]
    reach = np.zeros(states.sequences)
    reach[0] = 1
    for depth in range(states.depths.max(initial=0) + 1):
        level = np.flatnonzero(states.depths == depth)
        reached = level[reach[states.parents[level]] > 0]
        count(len(level) - len(reached))
        for start in range(0, len(reached), _STATES_PER_CALL):
            some = reached[start : start + _STATES_PER_CALL]
            observations, masks, histories = tree.views(rules, seat, some, policy.history_form)
            probabilities, cells = policy(observations, masks, histories), np.flatnonzero(masks)
            before = reach[states.parents[some]][cells // masks.shape[1]]
            reach[states.sequences_of(some)] = before * probabilities.take(cells)
            count(len(some))
    return reach


@jit_entry
def _best_value(states: States, values: np.ndarray) -> float:
    """From the last state back, add the value of each one's best action to the sequence that leads to it."""
    for state in range(len(states.parents) - 1, -1, -1):
        best = -np.inf
        for sequence in range(states.bounds[state], states.bounds[state + 1]):
            best = max(best, values[sequence])
        values[states.parents[state]] += best
    return values[0]
