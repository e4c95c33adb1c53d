"""One seat in words, for a language model: a prompt out, and a free reply in."""

import string
from typing import Any

from gymnasium import spaces

from ...support.checks import InputError, brief
from ..history import prompt
from ..render.words import read_move
from .aec import Info
from .single_seat import SingleSeatEnv

_LETTERS = string.printable + "ú"


class TextEnv(SingleSeatEnv):
    """Takes the keywords of `OneSeat`, apart from `scaled` and `history`. Forced moves are played for the learner.

    An observation is `prompt(info["history"])`. An action is any text. It is illegal if `read_move` finds no move.
    """

    _skips_forced = True

    def __init__(self, **keywords: Any) -> None:
        if given := keywords.keys() & {"scaled", "history"}:
            raise InputError(f"{min(given)} is for arrays. A prompt is text, and always tells the history.")
        super().__init__(**keywords, history=True)
        self.observation_space = spaces.Text(5000 + 300 * self.rules.max_steps, charset=_LETTERS)
        self.action_space = spaces.Text(1000, min_length=0, charset=_LETTERS)  # type: ignore[assignment]

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:  # type: ignore[override]
        """Play the move in a reply, and on to the learner's next real choice."""
        move = read_move(action, self.action_masks())
        if move is None and self._raises and self._in_progress:
            raise InputError(f'The reply {brief(action)} does not end with "Move: " and a legal move.')
        return super().step(-1 if move is None else move)

    def _observe(self) -> tuple[str, Info]:
        _, info = super()._observe()
        return prompt(info["history"]), info
