"""Agents made of other agents."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..support.checks import InputError, brief, number, whole
from .base import Agent
from .loading import MAX_SEARCH_DEALS, SEARCH_DEALS, as_agent
from .mixtures import Mixture

MAX_MEMBERS = 10_000
ROUNDING = 1e-9  # a linear program's solution may have such a weight just below 0


def mixture(
    agents: Sequence[Any], weights: Sequence[float] | np.ndarray | None = None, seed: int | None = None
) -> Agent:
    """An agent of which each seat, in each game, is one of `agents` throughout.

    That is not the agent that averages their probabilities at each move, and its exploitability is another.

    Args:
        agents: Up to 10,000, in any form that `evaluate` takes.
        weights: In proportion to the chance of each. By default they are equal.
        seed: Governs the draws when you call the agent yourself. In our games they follow from the deal's seed.
    """
    if not isinstance(agents, list | tuple) or not 1 <= len(agents) <= MAX_MEMBERS:
        raise InputError(f"mixture takes a list of 1 to {MAX_MEMBERS:,} agents, not {brief(agents)}.")
    weights = [1] * len(agents) if weights is None else weights
    if np.shape(weights) != (len(agents),):
        raise InputError(f"weights={brief(weights)} must hold one number for each of {len(agents)} agents.")
    given: Any = weights.tolist() if hasattr(weights, "tolist") else weights  # an array or a tensor
    shares = np.array([number("a weight", weight, -1e300, 1e300) for weight in given])
    if shares.min() < -ROUNDING * shares.max():
        raise InputError(f"weights cannot be negative, and one is {shares.min():g}.")
    shares = shares.clip(min=0)
    if not shares.any():
        raise InputError("weights cannot all be 0.")
    members: list[Agent] = []
    chances, labels = [], []
    for agent, share in zip(map(as_agent, agents), shares / shares.sum(), strict=True):
        if share:
            inner = agent if isinstance(agent, Mixture) else Mixture("", [agent], [1.0])
            members += inner.members
            chances += [share * weight for weight in inner.weights]
            labels.append(f"{share:.0%} {agent.name}")
    return Mixture(f"mixture of {', '.join(labels) if len(labels) <= 3 else len(labels)}", members, chances, seed)


def with_search(agent: Any, deals: int = SEARCH_DEALS, seed: int | None = None) -> Agent:
    """The search, with an agent's network under it. A bare module's value is not trusted: playouts go to the end.

    Args:
        agent: A torch module, or an agent that plays with one, loaded or by name.
        deals: The most guessed deals on which an action is played on, up to 20,000.
        seed: Governs the guesses.
    """
    from .networks.agent import network_agent_in  # these import torch
    from .search import SearchAgent

    deals, player = whole("deals", deals, 1, MAX_SEARCH_DEALS), network_agent_in(as_agent(agent), "with_search")
    search = SearchAgent(f"search-{deals}@{player.name}", player, deals, seed)
    if player.loaded_from:
        search.loaded_from = replace(player.loaded_from, name=search.name, deals=deals)
    return search
