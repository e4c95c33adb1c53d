"""From Python 3.14 on, reading a signature evaluates its annotations, unless it is told not to."""

import sys
from pathlib import Path

from chupate.arena import evaluate

BOT = """
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chupate.envs import History
    from numpy import ndarray

class Bot:
    def reset(self, seed: ndarray = None) -> None: ...

    def act(self, observation: ndarray, action_mask: ndarray, history: History) -> int:
        assert history.seat in (0, 1)
        return action_mask.argmax()
"""


def test_a_bots_annotations_may_name_what_is_imported_only_for_type_checkers():
    Path("bot.py").write_text("from __future__ import annotations" * (sys.version_info < (3, 14)) + BOT)
    assert evaluate("bot.py:Bot", "random", games=2).games == 2
