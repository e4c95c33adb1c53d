"""All that one seat has witnessed, and nothing else."""

import copy
import os
from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self, overload

import numpy as np

from ..support.checks import InputError, brief, errors_at, whole
from ..support.files import read_text
from ..support.seeds import child_seeds, seed_or_fresh
from .core import replay
from .core.guessing import any_guess, guess
from .core.log import EVENT, KIND, KINDS, PLAY, SEAT, SPEAK, VALUE
from .core.position import Position
from .core.state import from_bytes, undealt
from .histories import notation
from .histories.following import Follower
from .histories.story import story
from .moves import Event
from .render.words import describe, rules_text
from .rules import Rules

if TYPE_CHECKING:
    from .game import Game

MAX_GUESSES = 1_000_000
MAX_GUESSED_EVENTS = 10**9


@dataclass(frozen=True, repr=False)
class History:
    """All that one seat has witnessed of a game. It never changes. Equal histories hash alike, and str() writes it out.

    Get one from `Game.seen_by`, `Tables.histories`, `History.parse` or `History.load`.
    """

    rules: Rules
    seat: int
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
        from .game import Game, position_of  # Game and History name each other

        seat, opening, moves = notation.read(text)
        game = Game.position(**opening)
        notation.follow(Follower(position_of(game), seat), moves)
        return game.seen_by(seat)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "History":
        """`parse` the text file at `path`."""
        text = read_text(Path(path))
        with errors_at(path):
            return History.parse(text)

    @property
    def events(self) -> tuple[Event, ...]:
        """Everything witnessed, from the deal on. Seats have their numbers at the table."""
        log = log_of(self)
        rows = np.zeros((len(log), replay.ARRAY_COLUMNS), np.uint8)
        first = replay.write_rows(log, self.seat, self.rules.players, rows)
        return tuple(
            Event(KINDS[kind], (self.seat + seat) % self.rules.players, action - 1 if action else None, count)
            for kind, seat, action, count in rows[first:].tolist()
        )

    def array(self, length: int = replay.ARRAY_ROWS) -> np.ndarray:
        """(length, 4) uint8: the last events, one a row, with the newest in the last row and zeros before the oldest.

        The columns are the kind's number, the seat counted from this one in the first direction of play, the action
        plus 1 (0 for None) and the count. If there are more events than `length`, which may be up to 4,096, the
        first row has the kind 1, "omitted".
        """
        rows = replay.blank_arrays(1, length)[0]
        replay.write_rows(log_of(self), self.seat, self.rules.players, rows)
        return rows

    def observe(self) -> dict[str, np.ndarray]:
        """The seat's observation and action mask now, as `Game.observe` gives them."""
        observations, masks = self._views(np.zeros(0, np.int64))
        return {"observation": observations[0], "action_mask": masks[0].view(np.int8)}

    def decisions(self, start: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """What the seat was shown each time that it had to act, forced moves included, leaving out the first `start`.

        Returns observations, (n, 829) uint8, and action masks, (n, 57) bool. If it is to act now, that is the last row.
        """
        taken = _own_actions(self)
        observations, masks = self._views(taken[whole("start", start, 0, len(taken) + 1) :])
        keeps_now = masks[-1].any() and start <= len(taken)
        return (observations, masks) if keeps_now else (observations[:-1], masks[:-1])

    def describe(self) -> str:
        """The position now, in words, as the seat sees it. `rules_text` says the rules, and str() the moves so far.

        If the seat is to act, the last line is "Legal moves: " and their names, which `action_number` reads.
        """
        return describe(self.imagine(0), self.seat)  # what the seat sees is the same in every imagined game

    def imagine(self, seed: int | None = None) -> "Game":
        """A game that gives this seat this history. It has a whole past, so every seat's view of it is a true one.

        All the deals that fit are equally likely: the other seats' choices are not read. `seed` picks one.
        """
        return Guesses(self, np.array([seed_or_fresh(seed)]))[0]

    def imagine_many(self, count: int, seed: int | None = None) -> "Guesses":
        """`count` independent games as from `imagine`, in a sequence that `Tables.from_games` takes all at once."""
        return Guesses(self, child_seeds(seed_or_fresh(seed), whole("count", count, 1, MAX_GUESSES)))

    def __str__(self) -> str:
        return story(self.rules, self.seat, self.events)

    def __repr__(self) -> str:
        return f"<History of seat {self.seat} of {self.rules.players}: {len(self.events)} events>"

    def _views(self, earlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The seat's observations and masks at some `earlier` lengths of its log, and now. Any guess gives the same."""
        log = log_of(self)
        cards = any_guess(self.rules, log)
        assert cards is not None
        return replay.replay_views(undealt(self.rules), log, cards, self.seat, earlier)


class Guesses(Sequence["Game"]):
    """What `History.imagine_many` returns. A whole number picks a `Game`. A slice or an array picks more `Guesses`.

    `guesses[np.repeat(np.arange(len(guesses)), 3)]` holds each game three times, with the same stock each time.
    """

    def __init__(self, history: History, seeds: np.ndarray) -> None:
        self._rules, self._log = history.rules, log_of(history)
        if len(seeds) > (most := MAX_GUESSED_EVENTS // len(self._log)):
            raise InputError(f"This history is so long that count can be {most:,} at most.")
        tables = undealt(history.rules, len(seeds))
        cards = guess(tables, self._log, seeds)
        assert cards is not None
        self._cards = cards  # (count, n): those dealt, seat by seat, and then those drawn
        self._seeds = seeds
        self._streams = tables["stream"].copy()

    def __len__(self) -> int:
        return len(self._seeds)

    @overload
    def __getitem__(self, index: int) -> "Game": ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> Self: ...
    def __getitem__(self, index: int | slice | Sequence[int] | np.ndarray) -> "Game | Self":
        from .game import game_at  # Game and History name each other

        if isinstance(index, int | np.integer):
            position = Position.replayed(self._rules, self._log, self._cards[index], self._streams[index])
            return game_at(position, int(self._seeds[index]))
        if self._seeds[index].ndim != 1:
            raise InputError("Guesses are picked by a whole number, a slice or an array of one dimension.")
        chosen = copy.copy(self)
        vars(chosen).update({name: vars(self)[name][index] for name in ("_cards", "_seeds", "_streams")})
        return chosen

    def replayed(self) -> tuple[np.ndarray, np.ndarray]:
        """For `Tables.from_games`: all the games as tables, and their whole logs, (count, events, 3)."""
        return replay.replayed(self._rules, self._log, self._cards, self._streams, len(self._log))


def prompt(history: History) -> str:
    """For a language model: the rules, all that a seat has witnessed, its position, and how to answer.

    `read_move` reads the reply. The text starts with `rules_text`, so a server can cache that part.
    """
    if not isinstance(history, History):
        raise InputError(f"prompt takes a History, such as game.seen_by(seat), not {brief(history)}.")
    now = [line for line in history.describe().splitlines() if not line.startswith("Discards")]  # the notes have them
    form = ['End your reply with "Move: " and one legal move.'] * now[-1].startswith("Legal moves")
    return "\n".join([rules_text(history.rules), "", "Your notes on this game:", str(history), "", *now, *form])


# For use inside the project. As methods these would be public.


def history_in(events: np.ndarray, rules: Rules, seat: int) -> History:
    """What a seat witnessed of a log."""
    return History(rules, seat, _log=replay.seen_part(events, seat).tobytes())


def log_of(history: History) -> np.ndarray:
    """(events, 3) uint8: a copy of the seat's log, as core/log.py describes it."""
    return from_bytes(history._content, EVENT)  # noqa: SLF001 (this is the one way in)


def continues(history: History, earlier: History) -> bool:
    """Whether a history is the same seat's view of the same game as another, later on."""
    now, before = log_of(history).tobytes(), log_of(earlier).tobytes()
    return len(now) > len(before) and now.startswith(before)


def at_decisions(history: History) -> list[History]:
    """A history as it stood before each of the seat's own actions, and lastly as it is."""
    log = log_of(history)
    return [*(History(history.rules, history.seat, _log=log[:at].tobytes()) for at in _own_actions(history)), history]


def actions_taken(history: History) -> np.ndarray:
    """The seat's own actions so far, forced ones included."""
    return log_of(history)[_own_actions(history), VALUE]


def _own_actions(history: History) -> np.ndarray:
    """The places in the log at which the seat took an action."""
    log = log_of(history)
    return np.flatnonzero((log[:, KIND] >= PLAY) & (log[:, KIND] <= SPEAK) & (log[:, SEAT] == history.seat))
