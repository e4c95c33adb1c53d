"""Agents made of other agents."""

from dataclasses import replace
from typing import Any

from ..support.checks import whole
from .base import Agent
from .loading import MAX_SEARCH_DEALS, SEARCH_DEALS, as_agent
from .networks.agent import network_agent_in
from .search import SearchAgent


def with_search(agent: Any, deals: int = SEARCH_DEALS, seed: int | None = None) -> Agent:
    """The search, with an agent's network under it. That network's value must be the `win` reward that it expects.

    Args:
        agent: A torch module, or an agent that plays with one, loaded or by name.
        deals: The most guessed deals on which an action is played on, up to 20,000.
        seed: Governs the guesses.
    """
    deals, player = whole("deals", deals, 1, MAX_SEARCH_DEALS), network_agent_in(as_agent(agent), "with_search")
    search = SearchAgent(f"search-{deals}@{player.name}", player, deals, seed)
    if player.loaded_from:
        search.loaded_from = replace(player.loaded_from, name=search.name, deals=deals)
    return search
