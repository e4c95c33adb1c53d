"""Reading the files that people bring, and writing ours so that nothing is lost."""

import contextlib
import csv
import errno
import hashlib
import io
import itertools
import json
import os
import re
import time
import tomllib
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from .checks import InputError, WrittenFloat, brief

MAX_TEXT_BYTES = 4_000_000
# A dot or a bracket may open a table, for which tomllib takes a kilobyte. A key costs the square of its dots.
MAX_TOML_MARKS, MAX_KEY_DOTS = 200_000, 15
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_DOTS + 1}}}""")
_REPLACE_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2)  # seconds: enough for a virus scanner or an indexer to let go


def expand_home(path: str | os.PathLike[str]) -> Path:
    """A path with a leading ~ replaced by the home folder. Python never does that unasked, nor a shell in --out=~/x."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)


@dataclass(frozen=True)
class FileCopy:
    """A file's bytes at one moment, so that what is hashed is what is used, whatever happens to the file later."""

    path: Path
    content: bytes = field(repr=False)

    @classmethod
    def read(cls, path: Path, max_bytes: int) -> Self:
        path = expand_home(path)
        if not path.is_file():
            raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is too large: the limit is {max_bytes // 10**6:,} MB.")
        return cls(path, path.read_bytes())

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def read_text(path: Path) -> str:
    return decode_text(FileCopy.read(path, MAX_TEXT_BYTES).content)


def decode_text(data: bytes) -> str:
    """A text file, however an editor saved it: UTF-8 or UTF-16 by its BOM, else UTF-8, else Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import

    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup if data else ""  # or it logs a fault
    return io.StringIO(text, newline=None).read()


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's values. Its floats keep their text, for `checks.count`."""
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return parse_toml(text, path)


def parse_toml(text: str, source: object) -> dict[str, Any]:
    if sum(map(text.count, ".[{")) > MAX_TOML_MARKS:
        raise InputError(f"{source} is too large: the limit is {MAX_TOML_MARKS:,} dots and opening brackets.")
    if deep := _DEEP_KEY.search(text):
        raise InputError(f"{source} has a key with more than {MAX_KEY_DOTS} dots, at {brief(deep[0])}.")
    try:
        return tomllib.loads(text, parse_float=WrittenFloat)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid TOML: {error}.{_toml_advice(text, str(error))}") from None


def _toml_advice(text: str, error: str) -> str:
    """The line that was refused, and the way out where its mistake is a common one."""
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    mistakes = {
        r"\\": "Write a Windows path in 'single quotes', or with forward slashes.",
        "\xa0": "It holds a non-breaking space, as pasted text often does.",
        "[\u2018\u2019\u201c\u201d]": "It holds curly quotes, as pasted text often does. Use straight ones.",
        r"[=\[,]\s*[\d.]+ ?[kKMG]\b": 'Put a count with a letter in quotes, as in "100k".',
        r"=\s*\d+([,' ]\d|\.\d+[.,]\d)": "Write a number as in 100_000 or 0.5, and a list as in [2, 4].",
        r"=[\s\[]*(?i:true|false|yes|no|on|off)\b": "A switch is true or false, in small letters.",
    }
    advice = (way_out for mistake, way_out in mistakes.items() if re.search(mistake, line[:1000]))
    return " ".join([f" The line is {brief(line.strip())}.", *advice])


def parse_json(text: str, source: object) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from None
    if not isinstance(found, dict):
        raise InputError(f"{source} must hold one JSON object.")
    return found


def check_version(found: object, newest: int, source: object) -> None:
    if type(found) is not int or found < 1:
        raise InputError(f"{source} does not state a valid format version.")
    if found > newest:
        raise InputError(f"{source} has a newer format than version {newest}, which this reads. Upgrade chupate-dos.")


def write_file(path: Path, content: str | bytes) -> None:
    """Write all of a file or none of it: whatever was there stays until its successor is whole."""
    path = expand_home(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _replace(new: Path, old: Path) -> None:
    """Windows refuses to replace a file while another program has it open."""
    for pause in (*_REPLACE_PAUSES, 0):
        try:
            new.replace(old)
            return
        except PermissionError:
            time.sleep(pause)
    raise PermissionError(errno.EACCES, "it is read-only, or another program such as Excel has it open. Close it there")


def unused_folder(parent: str) -> Path:
    """Make a new folder named after the time."""
    stamp = time.strftime("%Y-%m-%d-%H%M%S")
    Path(parent).mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        path = Path(parent, stamp if attempt == 1 else f"{stamp}-{attempt}")
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path


def csv_text(rows: Iterable[Mapping[str, Any]]) -> str:
    """Rows as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value

    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(cell, columns))
    writer.writerows([cell(row.get(column, "")) for column in columns] for row in rows)
    return text.getvalue()
