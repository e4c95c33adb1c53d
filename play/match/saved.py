"""A match as a file: how it was set up, and everything done since. Doing it all again gives the same match."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ...agents.base import Agent
from ...envs.rules import Rules
from ...support.checks import InputError, one_of
from ...support.files import check_version, parse_json, read_text
from .match import Match

VERSION = 2  # version 1 has no secret seeds

# The words of the format, which never change, and what each does with its value and its seat.
_DEEDS: dict[str, Callable[[Match, Any, int], None]] = {
    "sit": Match.sit,
    "let_bot_play": Match.let_bot_play,
    "act": Match.act,
    "talk": Match.talk,
    "share": Match.share,
    "next_game": lambda match, _, seat: match.next_game(seat),
    "hint": lambda match, _, seat: match.note_hint(seat),
    "bot_acts": lambda match, action, _: match.bot_acts(action),
    "time_is_up": lambda match, *_: match.time_is_up(),
}


class Deed(NamedTuple):
    """One thing that was done in a seat: by its person, by its bot or by the clock."""

    seat: int
    word: str
    value: bool | int | str | list[int] | None = None

    def do(self, match: Match) -> None:
        _DEEDS[self.word](match, self.value, self.seat)


class SavedMatch(BaseModel):
    """The arguments of `Match`, with the opponents by their names, the secrets that let people in, and the deeds."""

    model_config = ConfigDict(extra="forbid")

    format: Literal["chupate-match"] = "chupate-match"
    version: int = VERSION
    rules: dict[str, int | bool]
    opponents: list[str]
    seed: int
    name: str
    friends: list[int]
    hints: bool | None
    secrets: list[str]
    """One for each seat."""
    invitation: str
    deeds: list[Deed] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        found = parse_json(read_text(path), path)
        check_version(found.get("version"), VERSION, path)
        try:
            return cls.model_validate(found)
        except ValidationError:  # its message would quote the secrets
            raise InputError(f"{path} is not a saved match of Chúpate Dos.") from None

    def set_up(self, agents: Mapping[str, Agent]) -> Match:
        """The match before any deed. A file never has an agent loaded: each must be among `agents`."""
        opponents = [agents[one_of("opponent", name, agents)] for name in self.opponents]
        return Match(Rules.from_options(self.rules), opponents, self.seed, self.name, self.friends, self.hints)
