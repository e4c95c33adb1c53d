"""Keeping finished work in a folder as it goes, so that the same call can carry on."""

import base64
import contextlib
import json
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...support.checks import InputError, brief
from ...support.files import check_version, parse_json, read_text, write_file
from ...support.formats import as_json

FORMAT_VERSION = 2


def check_unchanged(folder: Path, about: dict[str, Any], unidentified: Sequence[str] = ()) -> None:
    """Note all that the figures depend on. Refuse work that was done otherwise, or by an `unidentified` agent."""
    path, now = folder / "about.json", json.loads(as_json(about))
    if not any(folder.rglob("*.log")):
        write_file(path, as_json({"format_version": FORMAT_VERSION} | now))
        return
    then = parse_json(read_text(path), path)
    check_version(then.pop("format_version", None), FORMAT_VERSION, path)
    if unidentified:
        raise InputError(
            f"{folder} holds unfinished work, and nothing shows that {unidentified[0]} is the agent that did it. To "
            "start again, use another folder, and give the agent an `identity` attribute: text that changes whenever "
            f'it does. If you are sure that it is the same, also write that text in {path}, as "identities": '
            f'{{"{unidentified[0]}": "TEXT"}}, and the work carries on.'
        )
    if change := _first_change(then, now):
        raise InputError(
            f"{folder} holds unfinished work, and {change}. Put that back to carry on. To start again, use another "
            "folder or delete that one."
        )


def _first_change(then: dict[str, Any], now: dict[str, Any], within: str = "") -> str | None:
    for key in then | now:
        old, new = then.get(key), now.get(key)
        if old == new or (key not in then and not new):  # or an option that a later version added, and that is off
            continue
        if within == "identities":
            return f"the identity of {key} was {old!r}, not {new!r}"
        if not (isinstance(old, dict | None) and isinstance(new, dict)):
            return f"{key} has changed since" if within == "sha256" else f"{key} was {brief(old)}, not {brief(new)}"
        if change := _first_change(old or {}, new, key):
            return change
    return None


class WorkLog:
    """Bytes by key, in a file that only grows, a line for each. A line that a kill has cut costs only itself.

    Args:
        folder: Where the file lies. With None, nothing is kept.
        name: Tells it from the folder's other logs.
    """

    def __init__(self, folder: Path | None = None, name: str = "games") -> None:
        self._path = folder and folder / f"{name}.log"
        self._lock = threading.Lock()
        self._earlier: dict[str, bytes] = {}
        for line in self._path.read_bytes().splitlines() if self._path and self._path.exists() else ():
            with contextlib.suppress(ValueError, zlib.error):  # zlib has a checksum
                key, _, packed = line.decode().rpartition(" ")
                self._earlier[key] = zlib.decompress(base64.b64decode(packed))

    def get(self, key: str) -> bytes | None:
        """What an earlier call last put under a key."""
        return self._earlier.get(key)

    def put(self, key: str, content: bytes) -> None:
        if (path := self._path) is None or self._earlier.get(key) == content:
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, path.open("ab") as file:
                file.write(f"\n{key} ".encode() + base64.b64encode(zlib.compress(content, 1)))
        except OSError as error:
            raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None

    def close(self) -> None:
        """Keep nothing more. A call that was left behind may answer when another agent has the folder."""
        self._path = None
