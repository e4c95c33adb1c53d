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
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Self

import filelock

from .checks import InputError, WrittenFloat, brief

MAX_TEXT_BYTES = 4_000_000
# These bound tomllib's memory: a kilobyte for each dot or bracket that opens a table, and the square of a key's dots.
MAX_TOML_MARKS, MAX_KEY_DOTS = 200_000, 15
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_DOTS + 1}}}""")
_REPLACE_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0)  # seconds: enough for a virus scanner or an indexer to let go

Document = dict[str, Any]  # parsed TOML or JSON, not checked yet
LOCK = ".lock"  # the name of every lock file starts with this
_NO_FLOCK = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


def expand_home(path: str | os.PathLike[str]) -> Path:
    """A path with a leading ~ replaced by the home folder, which a shell does not do in --out=~/x."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises if there is no home)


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


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A text file, however an editor saved it: UTF-8 or UTF-16 by its BOM, else UTF-8, else Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import. charset-normalizer rejects some short Windows-1252 texts

    data = FileCopy.read(path, max_bytes).content
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup if data else ""  # b"" logs a warning
    return io.StringIO(text, newline=None).read()


def read_toml(path: Path) -> Document:
    """A TOML file's values. Its floats keep their text, for `checks.count`."""
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return parse_toml(text, path)


def parse_toml(text: str, source: object) -> Document:
    if sum(map(text.count, ".[{")) > MAX_TOML_MARKS:
        raise InputError(f"{source} is too large: the limit is {MAX_TOML_MARKS:,} dots and opening brackets.")
    if deep := _DEEP_KEY.search(text):
        raise InputError(f"{source} has a key with more than {MAX_KEY_DOTS} dots, at {brief(deep[0])}.")
    try:
        return tomllib.loads(text, parse_float=WrittenFloat)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid TOML: {error}.{_toml_advice(text, str(error))}") from None


def _toml_advice(text: str, error: str) -> str:
    """The line that TOML refused, and how to fix it if the mistake is a common one."""
    position = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(position[1]) - 1] if position else text.rstrip().rpartition("\n")[2]
    mistakes = {
        r"\\": "Write a Windows path in 'single quotes', or with forward slashes.",
        "\xa0": "It holds a non-breaking space, as pasted text often does.",
        "[\u2018\u2019\u201c\u201d]": "It holds curly quotes, as pasted text often does. Use straight ones.",
        r"[=\[,]\s*[\d.]+ ?[kKMG]\b": 'Put a count with a letter in quotes, as in "100k".',
        r"=\s*\d+([,' ]\d|\.\d+[.,]\d)": "Write a number as in 100_000 or 0.5, and a list as in [2, 4].",
        r"=[\s\[]*(?i:true|false|yes|no|on|off)\b": "A switch is true or false, in small letters.",
    }
    advice = (fix for mistake, fix in mistakes.items() if re.search(mistake, line[:1000]))
    return " ".join([f" The line is {brief(line.strip())}.", *advice])


def parse_json(text: str, source: object) -> Document:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from None
    if not isinstance(document, dict):
        raise InputError(f"{source} must hold one JSON object.")
    return document


def read_json(path: Path, newest: int | None = None, key: str = "format_version") -> Document:
    """A file's JSON object. With `newest`, its `key` must state a version up to that."""
    document = parse_json(read_text(path), path)
    if newest:
        check_version(document.get(key), newest, path)
    return document


def check_version(version: object, newest: int, source: object) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"{source} does not state a valid format version.")
    if version > newest:
        raise InputError(f"{source} has a newer format than version {newest}, which this reads. Upgrade chupate-dos.")


def write_file(path: Path, content: str | bytes) -> None:
    with writing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Write a file atomically: the old one stays until the block ends, and after an error."""
    # boltons' atomic_save leaves its temporary file behind on a full disk, and cannot wait for Windows.
    path = expand_home(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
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
    for pause in _REPLACE_PAUSES:
        with contextlib.suppress(PermissionError):
            new.replace(old)
            return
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


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """Rows as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_escape_formula, columns))
    writer.writerows([_escape_formula(row.get(column, "")) for column in columns] for row in rows)
    return text.getvalue()


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")) else cell


def locked(path: Path, name: str = LOCK) -> filelock.AcquireReturnProxy:
    """Take the lock file `name` in the folder `path` for a `with` block, or refuse at once if another process has it.

    The system releases the lock however the process ends. On a disk without `flock`, such as some network ones, the
    file itself is the lock, and a killed process may leave it behind.
    """
    path = expand_home(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        return _acquire(path / name)
    except filelock.Timeout as error:
        raise InputError(
            f"Another process is writing to {path}. Stop it first, or use another folder. "
            f"If you are sure that none is, delete {error.lock_file}"
        ) from None
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None


def _acquire(file: Path) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(file).acquire(timeout=0)
    except (OSError, NotImplementedError) as error:  # FileLock's own fallback misses NFS's ENOLCK, and ENOTSUP
        if isinstance(error, OSError) and error.errno not in _NO_FLOCK:
            raise
        return filelock.SoftFileLock(f"{file}-held").acquire(timeout=0)  # FileLock has already created `file`


def as_json(report: Mapping[str, object]) -> str:
    return json.dumps(report, indent=1) + "\n"
