"""What play keeps on disk. The first folder is safe to publish, and the second is private.

FOLDER/ID-1.json          the record of a match's first game, as `chupate replay` and `chupate rate` read it
FOLDER-matches/ID.json    a match of the browser: its set-up, its secrets, and the events that replay it
"""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import platformdirs
from pydantic import BaseModel, Field, ValidationError

from ...agents.base import Agent
from ...envs.rules import MAX_PLAYERS, Rules
from ...support.checks import InputError, one_of
from ...support.files import expand_home, read_json, write_file
from .match import Match
from .seats import HOST, NAMES

VERSION = 3  # version 2 brought secret seeds, and 3 the events "offer", "invite" and "leave"
MAX_FILES = 100_000

# What each kind of event does with its value and its seat. The keys are part of the file format, and never change.
HANDLERS: dict[str, Callable[[Match, Any, int], None]] = {
    "sit": Match.sit,
    "let_bot_play": Match.let_bot_play,
    "offer": lambda match, _, seat: match.offer(seat),
    "invite": Match.invite,
    "leave": lambda *_: None,  # only `SavedMatch.has_left` reads it
    "act": Match.act,
    "talk": Match.talk,
    "share": Match.share,
    "next_game": lambda match, _, seat: match.next_game(seat),
    "hint": lambda match, _, seat: match.note_hint(seat),
    "bot_acts": lambda match, action, _: match.bot_acts(action),
    "time_is_up": lambda match, *_: match.time_is_up(),
}


class MatchEvent(NamedTuple):
    """One thing that was done in a seat: by its person, by its bot or by the clock."""

    seat: int
    kind: str
    value: bool | int | str | list[int] | None = None


class MatchSetup(BaseModel, extra="forbid"):
    """The arguments of `Match` apart from its seed, with the opponents by name."""

    rules: dict[str, int | bool | str]
    opponents: list[str] = Field(max_length=MAX_PLAYERS)
    name: str = NAMES[HOST]
    friends: list[int] = Field([], max_length=MAX_PLAYERS)
    hints: bool | None = None


class SavedMatch(MatchSetup, serialize_by_alias=True):
    format: Literal["chupate-match"] = "chupate-match"
    version: int = VERSION
    seed: int
    secrets: list[str]
    """One for each seat."""
    invitation: str
    events: list[MatchEvent] = Field([], alias="deeds")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(read_json(path, VERSION, "version"))
        except ValidationError:  # its message would quote the secrets, as would that of validation.Model
            raise InputError(f"{path} is not a saved match of Chúpate Dos.") from None

    def set_up(self, agents: Mapping[str, Agent]) -> Match:
        """The match before its first event. Its opponents must be among `agents`: a file never loads one."""
        opponents = [agents[one_of("opponent", name, agents)] for name in self.opponents]
        return Match(Rules.from_options(self.rules), opponents, self.seed, self.name, self.friends, self.hints)

    def has_left(self, seat: int) -> bool:
        """Whether a seat's person has gone to another match, and done nothing here since. Being away is not that."""
        done = [event for event in self.events if event.seat == seat and event.kind not in ("bot_acts", "time_is_up")]
        own = [event for event in done if event != (seat, "let_bot_play", True)]  # which the host may have done
        return own[-1:] == [MatchEvent(seat, "leave")]


def new_match_id() -> str:
    """The stem of a match's files. It sorts by time, and holds nothing that anybody typed."""
    return f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(4)}"


def new_secret() -> str:
    return secrets.token_urlsafe(16)


class DataFolder:
    """At `path`, or else at CHUPATE_DATA, or else in the platform's folder for user data."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = expand_home(path or os.environ.get("CHUPATE_DATA") or platformdirs.user_data_dir("chupate", False))
        self.matches = Path(f"{self.path.resolve()}-matches")

    def prepare(self) -> None:
        """Make both folders. Only its owner may read the one for matches."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.matches.mkdir(0o700, exist_ok=True)

    def migrate(self) -> None:
        """Move out the matches that 1.2 and earlier kept in FOLDER/matches, half-written ones too."""
        for old in list(self.path.glob("matches/*")):
            if old.is_file() and b'"chupate-match"' in (content := old.read_bytes()):
                self.prepare()
                new = self.matches / old.name
                if not new.exists() or new.stat().st_size < len(content):  # a match's file only grows
                    write_file(new, content)
                old.unlink()
                with contextlib.suppress(OSError):  # fails until the folder is empty
                    old.parent.rmdir()

    def is_full(self) -> bool:
        return sum(1 for folder in (self.path, self.matches) for _ in folder.glob("*.json")) >= MAX_FILES

    def match_file(self, match_id: str) -> Path:
        return self.matches / f"{match_id}.json"

    def save_game(self, match_id: str, match: Match) -> None:
        """Write the record of a match's current game. It replaces any earlier one of that game."""
        write_file(self.path / f"{match_id}-{len(match.games)}.json", match.record(len(match.games) - 1))
