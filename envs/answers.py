"""Checking what an agent answers."""

import numbers
from collections.abc import Sized
from typing import Any

import numpy as np

from ..support.checks import InputError, brief
from .moves import is_legal, refusal


class AgentError(InputError):
    """An agent raised, or picked an illegal action.

    `row` is the row of the batch that it was answering. In an evaluation, `record` is the game so far, as the text of
    a game record.
    """

    def __init__(self, message: str, row: int = 0, record: str | None = None) -> None:
        super().__init__(message)
        self.row, self.record = row, record


def checked_actions(name: str, actions: Any, masks: np.ndarray) -> np.ndarray:
    """An agent's answer to (rows, 57) boolean masks as (rows,) int64, or an AgentError for its first bad action."""
    if not isinstance(actions, Sized) or getattr(actions, "ndim", 1) == 0:
        raise AgentError(f"The agent {name} returned {brief(actions)} for a batch. Return one action for each row.")
    if len(actions) != len(masks):
        raise AgentError(f"The agent {name} gave {len(actions)} actions for {len(masks)} observations.")
    whole = isinstance(actions, np.ndarray) and actions.ndim == 1 and actions.dtype.kind in "iu"
    answers: Any = actions
    if whole and ((answers >= 0) & (answers < masks.shape[1])).all() and masks[np.arange(len(masks)), answers].all():
        return answers.astype(np.int64)
    answers, legal_sets = list(answers), (masks @ (1 << np.arange(masks.shape[1]))).tolist()
    for row, (action, legal) in enumerate(zip(answers, legal_sets, strict=True)):
        if not is_legal(action, legal):
            raise AgentError(f"The agent {name} {_fault(action, legal)}", row)
    return np.array(answers, np.int64)


def _fault(action: Any, legal: int) -> str:
    if is_legal(action, -1) or (isinstance(action, numbers.Integral) and not isinstance(action, bool)):
        return f"broke the rules. {refusal(action, legal)}"
    way_out = "Is a return statement missing?" if action is None else "Return one number, as int(action)."
    return f"returned {brief(action)}, of type {type(action).__name__}, and an action must be an int. {way_out}"
