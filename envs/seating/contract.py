"""How an agent is called, and its answers checked. It is in `envs` because the one-seat environments call agents."""

import contextlib
import inspect
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

import numpy as np

from ...support.checks import InputError, brief
from ...support.compiled.jit import jit_entry
from ...support.user_code.arguments import parameters_of
from ..core.cards import action_number
from ..core.replay import blank_arrays, write_rows
from ..history import History, history_in
from ..moves import is_legal, refusal
from ..rules import Rules

HistoryForm = Literal["objects"] | int | None
"""A number asks for arrays of that length."""
Histories = Sequence[History] | np.ndarray | None
"""A `History` for each row, or their arrays (rows, length, 4), or None for an agent that reads none."""
Result = TypeVar("Result")
ILLEGAL = -1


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


def histories_in(
    logs: np.ndarray, rows: np.ndarray, lengths: np.ndarray, seats: np.ndarray, rules: Rules, form: HistoryForm
) -> Histories:
    """For some `rows` of whole `logs`: one seat's part of the first so many events, in the form that an agent takes."""
    if isinstance(form, int):
        arrays = blank_arrays(len(rows), form)
        _write_arrays(logs, rows, lengths, seats, rules.players, arrays)
        return arrays
    parts = zip(rows, lengths, seats, strict=True)
    return [history_in(logs[row, :length], rules, int(seat)) for row, length, seat in parts] if form else None


@jit_entry
def _write_arrays(
    logs: np.ndarray, rows: np.ndarray, lengths: np.ndarray, seats: np.ndarray, players: int, arrays: np.ndarray
) -> None:
    for index in range(len(rows)):
        write_rows(logs[rows[index], : lengths[index]], seats[index], players, arrays[index])


def remembers(player: object) -> bool:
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


class AgentError(InputError):
    """An agent raised, or picked an illegal action.

    `row` is the row of the batch that it was answering. In an evaluation, `record` is the game so far, as the text of
    a game record.
    """

    def __init__(self, message: str, row: int = 0, record: str | None = None) -> None:
        super().__init__(message)
        self.row, self.record = row, record


class IllegalActionError(AgentError):
    """Some answers were illegal. `actions` has one for each row, with ILLEGAL for those."""

    actions: np.ndarray


def checked_actions(name: str, actions: Any, masks: np.ndarray) -> np.ndarray:
    """An agent's answers to (rows, 57) boolean masks, each an action's number or its name, as (rows,) int64."""
    if not hasattr(actions, "__len__") or getattr(actions, "ndim", 1) == 0:
        raise AgentError(f"The agent {name} returned {brief(actions)} for a batch. Return one action for each row.")
    if len(actions) != len(masks):
        raise AgentError(f"The agent {name} gave {len(actions)} actions for {len(masks)} observations.")
    if isinstance(actions, np.ndarray) and actions.ndim == 1 and actions.dtype.kind in "iu":
        in_range = ((actions >= 0) & (actions < masks.shape[1])).all()
        if in_range and masks[np.arange(len(masks)), actions].all():
            return actions.astype(np.int64)
    answers, legal_sets = list(map(_numbered, actions)), (masks @ (1 << np.arange(masks.shape[1]))).tolist()
    pairs = zip(answers, legal_sets, strict=True)
    checked = np.array([answer if is_legal(answer, legal) else ILLEGAL for answer, legal in pairs], np.int64)
    if ILLEGAL in checked:
        row = int(checked.argmin())
        error = IllegalActionError(f"The agent {name} {_fault(answers[row], legal_sets[row])}", row)
        error.actions = checked
        raise error
    return checked


def _numbered(answer: Any) -> Any:
    """A whole number or an action's name as an int, and anything else as it is."""
    with contextlib.suppress(InputError):
        return action_number(answer) if isinstance(answer, str) else int(answer) if is_legal(answer, -1) else answer
    return answer


def _fault(action: object, legal: int) -> str:
    if isinstance(action, str | numbers.Integral) and not isinstance(action, bool):
        return f"broke the rules. {refusal(action, legal)}"  # type: ignore[arg-type]
    way_out = "Is a return statement missing?" if action is None else "Return one number, as int(action)."
    return f"returned {brief(action)}, of type {type(action).__name__}, which is no action's number or name. {way_out}"
