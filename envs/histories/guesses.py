"""Many games that fit one history, kept as arrays."""

import copy
from collections.abc import Sequence
from typing import Any, Self, overload

import numpy as np

from ...support.checks import InputError
from ..core.guessing import guess
from ..core.replay import replay
from ..core.state import undealt
from ..game import Game
from ..history import History

MAX_CARDS = 10**9


class Guesses(Sequence[Game]):
    """What `History.imagine_many` returns. A whole number picks a `Game`. A slice or an array picks more `Guesses`.

    `guesses[np.repeat(np.arange(len(guesses)), 3)]` holds each game three times, with the same stock each time.
    """

    def __init__(self, history: History, seeds: np.ndarray) -> None:
        self.history = history
        """The history that they all fit."""
        self._log, tables = history._events(), undealt(history.rules, len(seeds))
        if len(seeds) * len(self._log) > MAX_CARDS:
            raise InputError(f"This history is so long that count can be {MAX_CARDS // len(self._log):,} at most.")
        cards = guess(tables, self._log, seeds)
        assert cards is not None
        self._cards = cards
        self._seeds, self._streams = seeds, tables["stream"].copy()

    @property
    def cards(self) -> np.ndarray:
        """(count, n) uint8: in each game, the cards that were dealt, seat by seat, and then those drawn, in order."""
        return self._cards.copy()

    def __len__(self) -> int:
        return len(self._seeds)

    @overload
    def __getitem__(self, index: int) -> Game: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> Self: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            tables, logs = self._replayed([index], keep_logs=True)
            return Game._from_log(self.history.rules, int(self._seeds[index]), tables, logs[0])
        chosen = copy.copy(self)
        chosen._cards, chosen._seeds, chosen._streams = self._cards[index], self._seeds[index], self._streams[index]
        if chosen._seeds.ndim != 1:
            raise InputError("Guesses are picked by a whole number, a slice or an array of one dimension.")
        return chosen

    def _replayed(self, rows: Any, keep_logs: bool) -> tuple[np.ndarray, np.ndarray]:
        """Some of the games as tables, and their whole logs, which are empty unless kept."""
        cards = np.array(self._cards[rows])
        tables = undealt(self.history.rules, len(cards))
        tables["stream"] = self._streams[rows]
        logs = np.empty((len(cards), len(self._log) * keep_logs, 3), np.uint8)
        replay(tables, self._log, cards, logs)
        return tables, logs
