"""Exact exploitability, on the small decks."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..agents.base import Agent
from ..agents.builtin.responses import BestResponse
from ..agents.loading import as_agent
from ..agents.mixtures import Mixture
from ..agents.policies import AgentPolicy, UsesChance
from ..envs.rules import Rules
from ..envs.trees.tree import States, Tree, solvable, tree_of
from ..support.compiled.jit import jit_entry
from ..support.seeds import seed_or_fresh
from .results import ExactTournament, Exploitability
from .runner.identity import warn_of_other_rules
from .runner.scheduling import one_torch_thread

_STATES_PER_CALL = 1024
_REPEATS, _FIRST_MOVE_REPEATS = 1, 9  # checks that a choice is fixed. First moves are few, and weigh the most

Members = list[tuple[AgentPolicy, float]]
"""The policies of which an agent draws one for a game, each with its chance."""


def exploitability(
    agent: Any, rules: Rules, *, seed: int = 0, progress: Callable[[int, int], None] | None = None
) -> Exploitability:
    """An agent's exact exploitability on a small deck.

    Args:
        agent: Anything that `evaluate` takes, except an agent with `reset()`. One that uses chance must offer
            `action_probabilities(observations, action_masks)`, which returns (rows, 57), and may name `histories`.
        rules: With `deck=8` or `deck=10`.
        seed: For a search, whose choice is fixed by its seed and the history.
        progress: Called with the information states that are done, and their number.
    """
    solvable(rules)
    player = as_agent(agent)
    warn_of_other_rules([player], rules)
    members, tree = _members(player, seed_or_fresh(seed)), tree_of(rules)
    done, total = 0, len(members) * sum(len(states.keys) for states in tree.seats)

    def count(states: int) -> None:
        nonlocal done
        done += states
        if progress:
            progress(done, total)

    reaches = _reaches(members, rules, count)
    choices = [np.zeros(len(states.keys), np.int8) for states in tree.seats]
    mano, other = (_respond(tree.seats[seat], tree.values(seat, reaches[1 - seat]), choices[seat]) for seat in range(2))
    response = BestResponse(f"best response to {player.name}", rules, np.concatenate(choices))
    return Exploitability(player.name, rules, (mano, other), _has_fixed_choices(members), response)


def exact_tournament(agents: Sequence[Agent], rules: Rules, seed: int) -> ExactTournament:
    members = [_members(agent, seed) for agent in agents]
    manos, others = map(np.array, zip(*(_reaches(its, rules) for its in members), strict=True))
    as_mano = manos @ (tree_of(rules).payoffs @ others.T)
    fixed_choices = [_has_fixed_choices(its) for its in members]
    return ExactTournament([agent.name for agent in agents], rules, (as_mano - as_mano.T) / 2, fixed_choices)


def _has_fixed_choices(members: Members) -> bool:
    return not all(policy.is_known for policy, _ in members)


def _members(agent: Agent, seed: int) -> Members:
    members = zip(agent.members, agent.weights, strict=True) if isinstance(agent, Mixture) else [(agent, 1.0)]
    return [(AgentPolicy(member.fork(seed)), weight) for member, weight in members]


def _reaches(policies: Members, rules: Rules, count: Callable[[int], None] = lambda states: None) -> list[np.ndarray]:
    """An agent's realisation plan for each seat. That of a mixture is the weighted mean of its members' plans."""
    tree = tree_of(rules)
    with one_torch_thread():
        return [
            functools.reduce(np.add, (weight * _reach(policy, tree, rules, seat, count) for policy, weight in policies))
            for seat in range(2)
        ]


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
            repeats = 0 if policy.is_known else _REPEATS if depth else _FIRST_MOVE_REPEATS
            if any((policy(observations, masks, histories) != probabilities).any() for _ in range(repeats)):
                raise UsesChance(
                    f"The agent {policy.name} answers one state in two ways, so an exact figure needs its chances. "
                    "Give it action_probabilities(observations, action_masks), or play games instead, as "
                    "`chupate exploit --method search` does."
                )
            before = reach[states.parents[some]][cells // masks.shape[1]]
            reach[states.sequences_of(some)] = before * probabilities.take(cells)
            count(len(some))
    return reach


@jit_entry
def _respond(states: States, values: np.ndarray, choices: np.ndarray) -> float:
    """From the last state back, choose each one's best action, and add its value to the sequence that leads there."""
    for state in range(len(states.parents) - 1, -1, -1):
        first = best = states.bounds[state]
        for sequence in range(first, states.bounds[state + 1]):
            if values[sequence] > values[best]:
                best = sequence
        choices[state] = best - first
        values[states.parents[state]] += values[best]
    return values[0]
