"""Resuming: the agents' answers are logged as they come, and the same call later replays them."""

import base64
import contextlib
import json
import threading
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...envs.seating.contract import Contract
from ...support.checks import InputError, brief
from ...support.files import as_json, read_json, write_file

FORMAT_VERSION = 2
_SAVE_EVERY = 0.5  # seconds of a bot's answers
_WRITING = threading.Lock()


def check_unchanged(folder: Path, about: Mapping[str, object], unidentified: Sequence[str] = ()) -> None:
    """Record all that the figures depend on. Refuse to resume if it has changed, or if an agent is `unidentified`."""
    path, now = folder / "about.json", json.loads(as_json(about))
    if not any(folder.rglob("*.log")):
        write_file(path, as_json({"format_version": FORMAT_VERSION} | now))
        return
    if unidentified:
        raise InputError(
            f"{folder} holds unfinished work, and nothing shows that {unidentified[0]} is the agent that did it. To "
            "start again, use another folder, and give the agent an `identity` attribute: text that changes whenever "
            f'it does. If you are sure that it is the same, also write that text in {path}, as "identities": '
            f'{{"{unidentified[0]}": "TEXT"}}, and the work carries on.'
        )
    if change := _first_change(read_json(path, FORMAT_VERSION) | {"format_version": None}, now):
        raise InputError(
            f"{folder} holds unfinished work, and {change}. Put that back to carry on. To start again, use another "
            "folder or delete that one."
        )


def _first_change(then: dict[str, object], now: dict[str, object], within: str = "") -> str | None:
    for key in then | now:
        old, new = then.get(key), now.get(key)
        if old == new or (key not in then and not new):  # an option that is newer than the folder may be off
            continue
        if within == "identities":
            return f"the identity of {key} was {old!r}, not {new!r}"
        if not (isinstance(old, dict | None) and isinstance(new, dict)):
            return f"{key} has changed since" if within == "sha256" else f"{key} was {brief(old)}, not {brief(new)}"
        if change := _first_change(old or {}, new, key):
            return change
    return None


class WorkLog:
    """Bytes by key, appended to `folder/name.log`. A damaged line is skipped. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None = None, name: str = "games") -> None:
        self._path = folder and folder / f"{name}.log"
        self.earlier: dict[str, bytes] = {}  # what an earlier call last put under each key
        for line in self._path.read_bytes().splitlines() if self._path and self._path.exists() else ():
            with contextlib.suppress(ValueError, zlib.error):  # zlib has a checksum
                key, _, packed = line.decode().rpartition(" ")
                self.earlier[key] = zlib.decompress(base64.b64decode(packed))

    def put(self, key: str, content: bytes) -> None:
        if (path := self._path) is None or self.earlier.get(key) == content:
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with _WRITING, path.open("ab") as file:
                file.write(f"\n{key} ".encode() + base64.b64encode(zlib.compress(content, 1)))
        except OSError as error:
            raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None

    def close(self) -> None:
        """Write nothing more. A hung call may return later, when another evaluation has the folder."""
        self._path = None


class Answers:
    """All that the agents answer in one task, in order. Logged answers are replayed without calling the agents."""

    def __init__(self, log: WorkLog, key: str, logged: bytes | None) -> None:
        self._log, self._key = log, key
        self.was_finished = bool(logged and logged[0])
        self._logged = np.frombuffer(logged or b"", np.int8)[1:]
        self._given: list[np.ndarray] = []
        self._unsaved_seconds = 0.0

    def replay_or_ask(self, contract: Contract, rows: int, ask: Callable[[], np.ndarray]) -> np.ndarray:
        """The answers to the next call. In an unfinished task, an agent with state is asked again, to rebuild it."""
        known, self._logged = self._logged[:rows], self._logged[rows:]
        is_stateless = not (contract.seeded or contract.remembers)
        if len(known) == rows and (self.was_finished or is_stateless):
            self._given.append(known)
            return known.astype(np.int64)
        start, actions = time.monotonic(), ask()
        self._given.append(actions.astype(np.int8))
        if not np.array_equal(actions, known):  # the games have gone another way, so the rest of the log is useless
            self._logged = self._logged[:0]
        self._unsaved_seconds += (time.monotonic() - start) * is_stateless
        if self._unsaved_seconds > _SAVE_EVERY:
            self.save(finished=False)
        return actions

    def save(self, finished: bool) -> bytes:
        """Log the answers so far, after a byte that says whether the task is finished. Returns what was logged."""
        self._unsaved_seconds = 0.0
        content = b"".join([bytes([finished]), *(actions.tobytes() for actions in self._given)])
        self._log.put(self._key, content)
        return content
