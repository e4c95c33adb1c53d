"""Exact exploitability, on the small decks."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..agents.base import Agent
from ..agents.builtin.tabular import TabularAgent, fixed_table
from ..agents.loading import AgentLike, load_agent
from ..agents.mixtures import Mixture
from ..agents.policies import AgentPolicy, UsesChance
from ..envs.rules import Rules
from ..envs.trees.tree import States, Tree, solvable, tree_of
from ..support.compiled.jit import jit_entry
from ..support.seeds import seed_or_fresh
from ..support.system import torch_threads
from .reports import Block, Fields, Grid, Report, pick, provenance, table_in_words
from .runner.identity import played_hashes, warn_of_other_rules
from .runner.options import Progress, no_progress

_STATES_PER_CALL = 1024
_REPEATS, _FIRST_MOVE_REPEATS = 1, 9  # how often a state is asked again, to catch an agent that uses chance


def exploitability(
    agent: AgentLike, rules: Rules, *, seed: int = 0, progress: Progress | None = None
) -> "Exploitability":
    """An agent's exact exploitability on a small deck.

    Args:
        agent: Anything that `evaluate` takes, except an agent with `reset()`. One that uses chance must offer
            `action_probabilities(observations, action_masks)`, which returns (rows, 57), and may name `histories`.
        rules: With `deck=8` or `deck=10`.
        seed: For a search, whose choice is fixed by its seed and the history.
        progress: Called with the information states that are done, and their number.
    """
    solvable(rules)
    player, seed = load_agent(agent).under(rules), seed_or_fresh(seed)
    warn_of_other_rules([player], rules)
    plans, fixed_choices = _realisation_plans(player, rules, seed, progress or no_progress)
    tree = tree_of(rules)
    choices = [np.zeros(states.sequences, bool) for states in tree.seats]
    mano, other = (_respond(tree.seats[seat], tree.values(seat, plans[1 - seat]), choices[seat]) for seat in range(2))
    response = TabularAgent(f"best response to {player.name}", 0, partial(fixed_table, np.concatenate(choices), rules))
    return Exploitability(player.name, rules, (mano, other), fixed_choices, response, seed, played_hashes([player]))


@dataclass(frozen=True)
class Exploitability(Report):
    """What a best response with perfect recall earns against an agent, in the `win` reward: from -1 to 1 a game."""

    agent: str
    rules: Rules
    by_seat: tuple[float, float]
    """What the best response earns as the mano, and as the other seat."""
    fixed_choices: bool
    """Whether the agent offered no probabilities, and was measured as the choice that it repeated in each state."""
    best_response: Agent = field(repr=False, compare=False)
    """An agent that earns that. It plays either seat, under these rules alone."""
    seed: int = field(compare=False)
    sha256: dict[str, str] = field(compare=False)

    @property
    def value(self) -> float:
        """The mean over the two seats, which is half of NashConv. It is 0 for a Nash equilibrium."""
        return sum(self.by_seat) / 2

    def as_dict(self) -> Fields:
        figures = {"exploitability": self.value} | pick(self, "agent", "rules", "by_seat", "fixed_choices", "seed")
        return figures | provenance(self.sha256)

    def blocks(self) -> list[Block]:
        rows = [["As the mano", f"{self.by_seat[0]:+.6f}"], ["As the other seat", f"{self.by_seat[1]:+.6f}"]]
        return [
            f"The exploitability of {self.agent} ({table_in_words(self.rules)}) is {self.value:.6f}.",
            Grid(["A best response", "Mean reward"], rows),
            "The agent offers no probabilities, so this measures the choice that it repeated in each state."
            if self.fixed_choices
            else "That is exact, from the agent's own probabilities.",
        ]


@dataclass(frozen=True)
class ExactTournament(Report):
    """What `tournament` returns with `exact=True`. Agents are in the order given."""

    names: list[str]
    rules: Rules
    payoffs: np.ndarray
    """(agents, agents): the row's mean `win` reward against the column, over both seats."""
    fixed_choices: list[bool]
    """For each agent, as in `Exploitability`."""

    def blocks(self) -> list[Block]:
        rows = [
            [f"{number}. {name}", *(f"{payoff:+.4f}" for payoff in self.payoffs[number - 1])]
            for number, name in enumerate(self.names, 1)
        ]
        fixed = ", ".join(itertools.compress(self.names, self.fixed_choices))
        caveat = f"With no probabilities, these are measured by the choice that they repeated in each state: {fixed}."
        return [
            f"{table_in_words(self.rules)}: each row's exact mean reward against the column's agent.",
            Grid(["Agent", *(str(index + 1) for index in range(len(rows)))], rows),
            *([caveat] if fixed else []),
        ]


def exact_tournament(agents: Sequence[Agent], rules: Rules, seed: int) -> ExactTournament:
    plans, fixed_choices = zip(*(_realisation_plans(agent, rules, seed, no_progress) for agent in agents), strict=True)
    manos, others = map(np.array, zip(*plans, strict=True))
    as_mano = manos @ (tree_of(rules).payoffs @ others.T)
    return ExactTournament([agent.name for agent in agents], rules, (as_mano - as_mano.T) / 2, list(fixed_choices))


def _realisation_plans(agent: Agent, rules: Rules, seed: int, progress: Progress) -> tuple[list[np.ndarray], bool]:
    """An agent's plan for each seat, and its `fixed_choices`. A mixture's plan is the weighted mean of its members'."""
    members, weights = (agent.members, agent.weights) if isinstance(agent, Mixture) else ([agent], [1.0])
    policies, tree = [AgentPolicy(member.fork(seed)) for member in members], tree_of(rules)
    done, total = 0, len(policies) * sum(len(states.keys) for states in tree.seats)

    def count(states: int) -> None:
        nonlocal done
        done += states
        progress(done, total)

    plans = [np.zeros(states.sequences) for states in tree.seats]
    with torch_threads(1):
        for seat, plan in enumerate(plans):
            for policy, weight in zip(policies, weights, strict=True):
                plan += weight * _reach(policy, tree, rules, seat, count)
    return plans, not all(policy.is_known for policy in policies)


def _reach(policy: AgentPolicy, tree: Tree, rules: Rules, seat: int, count: Callable[[int], None]) -> np.ndarray:
    """A realisation plan: the chance of playing each sequence of a seat. States that it never reaches are skipped."""
    states = tree.seats[seat]
    reach = np.zeros(states.sequences)
    reach[0] = 1
    for depth in range(states.depths.max(initial=0) + 1):
        level = np.flatnonzero(states.depths == depth)
        reached = level[reach[states.parents[level]] > 0]
        count(len(level) - len(reached))
        for start in range(0, len(reached), _STATES_PER_CALL):
            batch = reached[start : start + _STATES_PER_CALL]
            observations, masks, histories = tree.views(rules, seat, batch, policy.history_form)
            probabilities, cells = policy(observations, masks, histories), np.flatnonzero(masks)
            repeats = 0 if policy.is_known else _REPEATS if depth else _FIRST_MOVE_REPEATS
            if any((policy(observations, masks, histories) != probabilities).any() for _ in range(repeats)):
                raise UsesChance(
                    f"The agent {policy.agent.name} answers one state in two ways, so an exact figure needs its "
                    "chances. Give it action_probabilities(observations, action_masks), or play games instead, as "
                    "`chupate exploit --method search` does."
                )
            owners = batch[cells // masks.shape[1]]  # the state of each legal action, in rising order
            sequences = states.bounds[owners] + np.arange(len(owners)) - np.searchsorted(owners, owners)
            reach[sequences] = reach[states.parents[owners]] * probabilities.take(cells)
            count(len(batch))
    return reach


@jit_entry
def _respond(states: States, values: np.ndarray, choices: np.ndarray) -> float:
    """From the last state back, choose each one's best action, and add its value to the sequence that leads there."""
    for state in range(len(states.parents) - 1, -1, -1):
        first, end = states.bounds[state], states.bounds[state + 1]
        best = first + values[first:end].argmax()
        choices[best] = True
        values[states.parents[state]] += values[best]
    return values[0]
