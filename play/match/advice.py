"""What the search teaches a person: a hint for one move, and the review of a game."""

from typing import TYPE_CHECKING, NamedTuple, cast

from ...agents.base import Agent
from ...arena.results import Decision
from ...arena.reviewing import review
from ...envs.core.cards import SAY_DOS
from ...envs.history import History
from ...envs.moves import Slip
from ...envs.records import retrace
from ...envs.render.scene import Scene
from .language import percent
from .story import Line

if TYPE_CHECKING:
    from ...agents.search import SearchAgent


class Choice(NamedTuple):
    """A decision, and the table as its seat then saw it."""

    decision: Decision
    scene: Scene


class GameReview(NamedTuple):
    choices: list[Choice]
    """The person's real ones, in order."""
    slips: list[Line]
    """One for each "dos" in the talk that they paid for."""
    won: bool

    @property
    def mistakes(self) -> list[Choice]:
        """Costliest first."""
        return sorted((each for each in self.choices if each.decision.mistake), key=lambda each: -each.decision.cost)


def hint(history: History, adviser: Agent) -> dict[int, float]:
    """Each legal action's chance of winning, best first. The `adviser` is a search, or a network to put under one."""
    return _search(adviser).action_values(history)


def reviewed(history: History, adviser: Agent) -> GameReview:
    """The review of a person's game. Nobody is asked whether to say "Dos", so that is no choice of theirs."""
    seat = history.seat
    decisions = {each.number: each for each in review(history, agent=_search(adviser)).decisions}
    game = history.imagine(0)  # every game that fits the history shows this seat the same
    choices, slips = [], []
    for (number, event), before in zip(enumerate(game.history, 1), retrace(game), strict=False):
        if number in decisions and SAY_DOS not in decisions[number].values:
            choices.append(Choice(decisions[number], Scene.of_game(before, seat)))
        elif isinstance(event, Slip) and event.seat == seat and before.seat == seat:
            chance = max(hint(before.seen_by(seat), adviser).values())
            slips.append(Line("slipped_at", cards=(before.top,), text=percent(chance)))
        elif isinstance(event, Slip) and event.seat == seat:  # the search values only a seat's own turns
            slips.append(Line("slipped", cards=(before.top,)))
    return GameReview(choices, slips, game.winner == seat)


def _search(adviser: Agent) -> "SearchAgent":
    from ...agents import with_search  # these import torch, which a replay does without
    from ...agents.search import SearchAgent

    return cast("SearchAgent", adviser if isinstance(adviser, SearchAgent) else with_search(adviser, seed=0))
