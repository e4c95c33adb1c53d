"""The folders in which play is kept. The first is safe to publish, and the second is private.

FOLDER/ID-1.json          the record of a match's first game, as `chupate replay` and `chupate rate` read it
FOLDER-matches/ID.json    a match of the browser, with its seed and its secrets
"""

import contextlib
import os
import secrets
import time
from pathlib import Path

import platformdirs

from ...support.files import expand_home, write_file
from .match import Match

MAX_FILES = 100_000


def new_id() -> str:
    """What a match's files are called. It sorts by time, and holds nothing that anybody typed."""
    return f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(4)}"


class DataFolder:
    """At `path`, or else at CHUPATE_DATA, or else in the platform's folder for user data."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = expand_home(path or os.environ.get("CHUPATE_DATA") or platformdirs.user_data_dir("chupate", False))
        self.matches = Path(f"{self.path.resolve()}-matches")

    def prepare(self) -> None:
        """Make both folders, that of the matches for its owner's eyes alone."""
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
                with contextlib.suppress(OSError):  # until it is empty
                    old.parent.rmdir()

    def is_full(self) -> bool:
        return sum(1 for folder in (self.path, self.matches) for _ in folder.glob("*.json")) >= MAX_FILES

    def match_file(self, match_id: str) -> Path:
        return self.matches / f"{match_id}.json"

    def keep_game(self, match_id: str, match: Match) -> None:
        """Write the record of a match's present game. It replaces any earlier one of that game."""
        write_file(self.path / f"{match_id}-{len(match.games)}.json", match.record(len(match.games) - 1))
