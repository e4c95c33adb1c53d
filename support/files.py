"""Reading the files that people bring, and writing ours so that nothing is lost."""

import codecs
import contextlib
import csv
import hashlib
import io
import itertools
import json
import os
import time
import tomllib
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from .checks import InputError

MAX_TEXT_BYTES = 4_000_000


@dataclass(frozen=True)
class FileCopy:
    """A file's bytes at one moment, so that what is hashed is what is used, whatever happens to the file later."""

    path: Path
    content: bytes = field(repr=False)

    @classmethod
    def read(cls, path: Path, max_bytes: int) -> Self:
        if not path.is_file():
            raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise InputError(f"{path} is too large: the limit is {max_bytes // 10**6:,} MB.")
            return cls(path, file.read())

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def read_text(path: Path) -> str:
    return decode_text(FileCopy.read(path, MAX_TEXT_BYTES).content, path)


def decode_text(data: bytes, path: Path) -> str:
    """A text file, however an editor saved it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if wide else ["utf-8-sig", "cp1252"]:
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode(encoding)
            if "\0" not in text:
                return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{path} is not a text file. Save it as UTF-8.")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        hint = " Write a Windows path in 'single quotes', or with forward slashes." if "\\" in text else ""
        hint += " It holds a non-breaking space, as pasted text often does." if "\xa0" in text else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None


def parse_json(text: str, source: object) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except RecursionError:
        raise InputError(f"{source} is nested too deeply.") from None
    except ValueError as error:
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
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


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
