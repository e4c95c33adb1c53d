"""How an agent is to be called. It is here, and not in `agents`, because the one-seat environments call agents too."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeVar

import numpy as np

from ...support.user_code.signatures import parameters_of
from ..history import History

HistoryForm = Literal["objects", "arrays"] | None
Histories = Sequence[History] | np.ndarray | None
"""A `History` for each row, or their arrays (rows, 128, 4), or None for an agent that reads none."""
Result = TypeVar("Result")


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
    """Its games are divided among the workers in small batches."""
    thread_safe: bool = False
    """Its forks may play on several threads at once."""
    trusted: bool = False
    """Only our own code sees what it is shown, so one call may hold several games of one deal."""
    mixes: bool = False
    """It has `members` and their `weights`, and each of its seats draws one of them for each game."""

    @classmethod
    def of(cls, player: object, method: Callable[..., object]) -> Self:
        """What a player's signatures and attributes say. `method` is the one that chooses its actions."""
        parameter, probabilities = history_parameter(method), _probabilities_method(player)
        return cls(
            history="objects" if parameter else None,
            history_optional=parameter is not None and parameter.default is None,
            remembers=remembers(player),
            seeded=hasattr(player, "reseed"),
            probabilities=callable(probabilities),
            probabilities_history="objects" if history_parameter(probabilities) else None,
            slow=getattr(player, "slow", False) is True,
        )


def history_parameter(function: Callable[..., object] | None) -> inspect.Parameter | None:
    """The parameter by which a function asks for the history. It is ignored if it has a default other than None."""
    parameters = parameters_of(function)
    history = parameters.get("histories") or parameters.get("history")
    return history if history and (history.default is None or history.default is history.empty) else None


def call_with(
    function: Callable[..., Result], observations: np.ndarray, masks: np.ndarray, histories: Histories | History
) -> Result:
    """Call a function on observations and masks, and on the histories too if there are any and it asks for them."""
    parameter = None if histories is None else history_parameter(function)
    if parameter is None:
        return function(observations, masks)
    if parameter.kind is parameter.POSITIONAL_ONLY:
        return function(observations, masks, histories)
    return function(observations, masks, **{parameter.name: histories})


def remembers(player: object) -> bool:
    """Whether it has a `reset()` that needs no arguments."""
    reset = getattr(player, "reset", None)
    return callable(reset) and not any(
        argument.default is argument.empty and argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
        for argument in parameters_of(reset).values()
    )


def _probabilities_method(player: object) -> Callable[..., object] | None:
    """Its `action_probabilities`, unless they are inherited by a subclass that changes how it plays."""
    for owner in (player, *type(player).__mro__):
        names = getattr(owner, "__dict__", {}).keys()
        if names & {"action_probabilities", "act", "act_batch", "_choose"}:
            return getattr(player, "action_probabilities", None) if "action_probabilities" in names else None
    return None
