"""All that one seat has witnessed, and nothing else."""

import os
from dataclasses import InitVar, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..support.checks import InputError, whole
from ..support.files import read_text
from ..support.seeds import child_seeds, seed_or_fresh
from .core.cards import ACTIONS, CARDS
from .core.guessing import guess
from .core.log import KIND, KINDS, PLAY, SEAT, SPEAK
from .core.observation import OBSERVATION_SIZE
from .core.replay import ARRAY_COLUMNS, ARRAY_ROWS, as_rows, replay_views
from .core.state import undealt
from .rules import MAX_PLAYERS, Rules

if TYPE_CHECKING:
    from .game import Game
    from .histories.guesses import Guesses

HISTORY_SHAPE = (ARRAY_ROWS, ARRAY_COLUMNS)
HISTORY_HIGHEST = np.tile(np.array([len(KINDS) - 1, MAX_PLAYERS - 1, ACTIONS, CARDS], np.uint8), (ARRAY_ROWS, 1))
"""The highest value in each cell of `History.array()`, for an observation space."""
MAX_GUESSES = 1_000_000


class Event(NamedTuple):
    """One thing that a seat witnessed. docs/history.md lists the kinds."""

    kind: str
    """Such as "play", "draw", "gets" or "reshuffle"."""
    seat: int
    """Who did it, or to whom it happened."""
    action: int | None = None
    """The action taken or the card concerned. None if there is none, or if the card was not seen."""
    count: int = 0  # type: ignore[assignment]
    """How many cards were dealt, got or owed, or how many half-glasses were given."""


@dataclass(frozen=True, repr=False)
class History:
    """All that one seat has witnessed of a game. It never changes. Equal histories hash alike, and str() tells it.

    Get one from `Game.seen_by`, `Tables.histories`, `History.parse` or `History.load`.
    """

    rules: Rules
    """The rules of the table."""
    seat: int
    """The seat whose history this is."""
    # Not a field, so that dataclasses.replace cannot pair a log with another seat or other rules.
    _log: InitVar[bytes] = field(kw_only=True)
    _content: bytes = field(init=False)

    def __post_init__(self, _log: bytes) -> None:
        object.__setattr__(self, "_content", _log)

    @staticmethod
    def parse(text: str) -> "History":
        """Read a history as str() writes it, or in the shorter forms of docs/history.md.

        One that cannot have happened is refused, with the first line that cannot be.
        """
        from .histories.notation import parse

        return parse(text)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "History":
        """`parse` the text file at `path`."""
        text = read_text(Path(path))
        try:
            return History.parse(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @property
    def events(self) -> tuple[Event, ...]:
        """Everything witnessed, from the deal on. Seats have their numbers at the table."""
        log = self._events()
        rows = np.zeros((len(log), ARRAY_COLUMNS), np.uint8)
        first = as_rows(log, 0, self.rules.players, rows)
        return tuple(
            Event(KINDS[kind], seat, action - 1 if action else None, count)
            for kind, seat, action, count in rows[first:].tolist()
        )

    def array(self) -> np.ndarray:
        """(128, 4) uint8: the last events, one a row, with the newest in the last row and zeros before the oldest.

        The columns are the kind's number, the seat counted from this one in the first direction of play, the action
        plus 1 (0 for None) and the count. If there are more than 128 events, the array keeps the last 127, and its
        first row has the kind 1, "omitted".
        """
        rows = np.zeros(HISTORY_SHAPE, np.uint8)
        as_rows(self._events(), self.seat, self.rules.players, rows)
        return rows

    def observe(self) -> dict[str, np.ndarray]:
        """The seat's observation and action mask now, as `Game.observe` gives them."""
        observations, masks = self._views(1)
        return {"observation": observations[0], "action_mask": masks[0].view(np.int8)}

    def decisions(self, start: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """What the seat was shown each time that it had to act, forced moves included, leaving out the first `start`.

        Returns observations, (n, 829) uint8, and action masks, (n, 57) bool. If it is to act now, that is the last row.
        """
        taken = len(self._own_actions())
        observations, masks = self._views(taken + 1 - whole("start", start, 0, taken + 1))
        return (observations, masks) if masks[-1:].any() else (observations[:-1], masks[:-1])

    def imagine(self, seed: int | None = None) -> "Game":
        """A game that gives this seat this history. It has a whole past, so every seat's view of it is a true one.

        All the deals that fit are equally likely: the other seats' choices are not read. `seed` picks one.
        """
        from .histories.guesses import Guesses

        return Guesses(self, np.array([seed_or_fresh(seed)]))[0]

    def imagine_many(self, count: int, seed: int | None = None) -> "Guesses":
        """`count` independent games as from `imagine`, in a sequence that `Tables.from_games` takes all at once."""
        from .histories.guesses import Guesses

        return Guesses(self, child_seeds(seed_or_fresh(seed), whole("count", count, 1, MAX_GUESSES)))

    def __str__(self) -> str:
        from .render.text import story

        return story(self)

    def __repr__(self) -> str:
        return f"<History of seat {self.seat} of {self.rules.players}: {len(self.events)} events>"

    def _continues(self, earlier: "History | None") -> bool:
        """Whether this is the same seat's view of the same game, later on."""
        return (
            earlier is not None
            and len(self._content) > len(earlier._content)
            and self._content.startswith(earlier._content)
        )

    def _at_decisions(self) -> list["History"]:
        """The history as it stood before each of the seat's own actions, and lastly this one."""
        width = self._events().shape[1]
        return [*(replace(self, _log=self._content[: width * at]) for at in self._own_actions()), self]

    def _own_actions(self) -> np.ndarray:
        log = self._events()
        return np.flatnonzero((log[:, KIND] >= PLAY) & (log[:, KIND] <= SPEAK) & (log[:, SEAT] == self.seat))

    def _events(self) -> np.ndarray:
        return log_from_bytes(self._content)

    def _views(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Any guess at the hidden cards shows this seat the same, so one is replayed."""
        observations, masks = np.zeros((count, OBSERVATION_SIZE), np.uint8), np.zeros((count, ACTIONS), bool)
        tables, log = undealt(self.rules), self._events()
        cards = guess(tables, log, np.zeros(1, np.int64), sweeps=0)
        assert cards is not None
        replay_views(tables, log, cards[0], self.seat, observations, masks)
        return observations, masks


def log_from_bytes(content: bytes) -> np.ndarray:
    """A log as the (events, 3) array that compiled code takes."""
    return np.frombuffer(bytearray(content), np.uint8).reshape(-1, 3)
