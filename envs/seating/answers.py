"""Checking what an agent answers."""

import contextlib
import numbers
from typing import Any

import numpy as np

from ...support.checks import InputError, brief
from ..core.cards import action_number
from ..moves import is_legal, refusal

ILLEGAL = -1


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
