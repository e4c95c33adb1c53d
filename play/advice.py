"""What the search teaches the person: a hint for one move, and the review of a game."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ..agents.base import Agent
from ..agents.loading import SEARCH_DEALS
from ..arena.display import COSTLIEST
from ..arena.reviewing import Decision, Review, review
from ..envs.core.cards import SAY_DOS
from ..envs.history import History

if TYPE_CHECKING:
    from ..agents.networks.agent import NetworkAgent
    from ..agents.search import SearchAgent


class Hint(NamedTuple):
    """What each move is worth. Chances run from 0 to 1."""

    choices: list[tuple[int, float]]
    """Each legal action with its chance of winning the game, best first."""
    win_chance: float
    """The best one's."""


def hint(history: History, adviser: Agent) -> Hint:
    """The hint for the seat whose history this is. The `adviser` is a search, or a network to put under one."""
    choices = list(_search(adviser).action_values(history).items())
    return Hint(choices, choices[0][1])


def reviewed(history: History, adviser: Agent) -> Review:
    """The review of a person's game. Nobody is asked whether to say "Dos", so that is no choice of theirs."""
    found = review(history, agent=_search(adviser))
    return replace(found, decisions=[each for each in found.decisions if SAY_DOS not in each.values])


def review_view(history: History, adviser: Agent) -> dict[str, Any]:
    """A review as the browser gets it: every choice of the seat, and the places among them of the costliest."""
    found = reviewed(history, adviser)
    places = {decision.number: place for place, decision in enumerate(found.decisions)}
    return {
        "choices": [_choice(decision) for decision in found.decisions],
        "costliest": [places[decision.number] for decision in found.mistakes[:COSTLIEST]],
        "won": history.imagine(0).winner == history.seat,
    }


def _choice(decision: Decision) -> dict[str, Any]:
    game = decision.history.imagine(0)  # only what every such game shares is sent
    return {
        "move": decision.action,
        "chance": decision.chance,
        "best": decision.best,
        "best_chance": decision.values[decision.best],
        "chances": list(decision.values.items()),
        "top": game.top,
        "suit": game.suit,
        "debt": game.debt,
        "direction": game.direction,
        "hand": game.hand(decision.history.seat),
        "holds": [len(game.hand(seat)) for seat in range(game.rules.players)],
    }


def _search(adviser: Agent) -> "SearchAgent":
    from ..agents.search import SearchAgent  # it imports torch, which a replay does without

    if isinstance(adviser, SearchAgent):
        return adviser
    return SearchAgent(adviser.name, cast("NetworkAgent", adviser), SEARCH_DEALS, seed=0)
