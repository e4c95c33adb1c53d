"""What the search teaches the person: a hint for one move, and the review of a game."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from ..agents.base import Agent
from ..agents.loading import SEARCH_DEALS
from ..arena.reviewing import Review, review
from ..envs.core.cards import SAY_DOS
from ..envs.history import History
from ..envs.render.scene import Scene

if TYPE_CHECKING:
    from ..agents.networks.agent import NetworkAgent
    from ..agents.search import SearchAgent


def hint(history: History, adviser: Agent) -> dict[int, float]:
    """Each legal action's chance of winning, best first. The `adviser` is a search, or a network to put under one."""
    return _search(adviser).action_values(history)


def reviewed(history: History, adviser: Agent) -> Review:
    """The review of a person's game. Nobody is asked whether to say "Dos", so that is no choice of theirs."""
    found = review(history, agent=_search(adviser))
    return replace(found, decisions=[each for each in found.decisions if SAY_DOS not in each.values])


def scene_at(history: History) -> Scene:
    """The table as a seat saw it. Every game that fits its history shows it the same."""
    return Scene.of_game(history.imagine(0), history.seat)


def _search(adviser: Agent) -> "SearchAgent":
    from ..agents.search import SearchAgent  # it imports torch, which a replay does without

    if isinstance(adviser, SearchAgent):
        return adviser
    return SearchAgent(adviser.name, cast("NetworkAgent", adviser), SEARCH_DEALS, seed=0)
