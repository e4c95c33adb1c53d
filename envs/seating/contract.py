"""How an agent is to be called. It is settled once, and whatever plays games goes by it.

It stands here, and not in `agents`, because the one-seat environments call agents too.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from ...support.user_code.signatures import parameters_of

HistoryForm = Literal["objects", "arrays"] | None


@dataclass(frozen=True)
class Contract:
    """What an agent needs, what it offers, and how far it is trusted."""

    history: HistoryForm = None
    """The form in which it takes each row's history, if it does."""
    history_optional: bool = False
    """Whether it also plays without."""
    remembers: bool = False
    """It has `reset()`, so each of its seats, in each game, gets an instance of its own."""
    seeded: bool = True
    """It has `reseed`, and so perhaps a random stream."""
    probabilities: bool = False
    """It has `action_probabilities`."""
    probabilities_history: HistoryForm = None
    """The form in which that method takes the histories."""
    slow: bool = False
    """Its games are shared out in small pieces."""
    thread_safe: bool = False
    """Its forks may play on several threads at once."""
    trusted: bool = False
    """Only our own code sees what it is shown, so one call may hold several games of one deal."""
    mixes: bool = False
    """It has `members` and their `weights`, and each of its seats draws one of them for each game."""

    @classmethod
    def of(cls, player: Any, method: Callable[..., Any]) -> Self:
        """What a player's signatures and attributes say. `method` is the one that chooses its actions."""
        parameter, offers = history_parameter(method), _offers_probabilities(player)
        return cls(
            history="objects" if parameter else None,
            history_optional=parameter is not None and parameter.default is None,
            remembers=remembers(player),
            seeded=hasattr(player, "reseed"),
            probabilities=offers,
            probabilities_history="objects" if offers and history_parameter(player.action_probabilities) else None,
            slow=getattr(player, "slow", False) is True,
        )

    def reading(self, form: HistoryForm) -> Self:
        """The same for an agent whose every method needs the histories in this form, or with None never does."""
        return replace(self, history=form, history_optional=False, probabilities_history=form)


def history_parameter(function: Callable[..., Any] | None) -> inspect.Parameter | None:
    """The parameter by which a function asks for the history. One with a default other than None is its own affair."""
    parameters = parameters_of(function)
    found = parameters.get("histories") or parameters.get("history")
    return found if found and (found.default is None or found.default is found.empty) else None


def call_with(function: Callable[..., Any], observations: Any, masks: Any, histories: Any) -> Any:
    """Call a function that may name the history as its third argument. None is for one that does not."""
    parameter = None if histories is None else history_parameter(function)
    if parameter is None:
        return function(observations, masks)
    if parameter.kind is parameter.POSITIONAL_ONLY:
        return function(observations, masks, histories)
    return function(observations, masks, **{parameter.name: histories})


def remembers(player: Any) -> bool:
    """Whether it has a `reset()` that needs no arguments."""
    reset = getattr(player, "reset", None)
    return callable(reset) and not any(
        each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        for each in parameters_of(reset).values()
    )


def _offers_probabilities(player: Any) -> bool:
    """A subclass that changes how an agent plays does not inherit its probabilities."""
    for owner in (player, *type(player).__mro__):
        names = getattr(owner, "__dict__", {}).keys()
        if names & {"action_probabilities", "act", "act_batch", "_choose"}:
            return "action_probabilities" in names and callable(player.action_probabilities)
    return False
