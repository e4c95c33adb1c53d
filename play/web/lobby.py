"""The server's matches. One that is not in memory is read from its file when somebody brings one of its secrets."""

import asyncio
import re
import secrets
import sys
import time
from collections.abc import Mapping
from typing import Any

from ...agents.base import Agent
from ...support.checks import InputError, printable
from ..match.folder import DataFolder, new_id
from ..match.saved import SavedMatch
from .room import Room, Trouble

_LINK = re.compile(r"([0-9a-f-]{1,40})\.([\w-]{1,40})", re.ASCII)  # a match's id, and a secret


class Lobby:
    """The open rooms, whose bots are among `agents`, and whose files are in `folder`."""

    def __init__(self, agents: Mapping[str, Agent], folder: DataFolder, most: int, idle_seconds: float) -> None:
        self._agents = agents
        self._folder = folder
        self._most = most
        self._idle_seconds = idle_seconds
        self._rooms: dict[str, Room] = {}
        folder.migrate()

    async def start(self, **setup: Any) -> Room:
        """A new match, from the arguments of `SavedMatch` apart from the secrets."""
        tokens = [secrets.token_urlsafe(16) for _ in range(setup["rules"]["players"])]
        saved = SavedMatch(**setup, secrets=tokens, invitation=secrets.token_urlsafe(16))
        if await asyncio.to_thread(self._folder.is_full):
            raise Trouble(507, "folder_full")
        room = self._admit(Room(new_id(), saved, self._agents, self._folder))
        try:
            await room.open()
        except Trouble:
            room.close()
            raise
        return room

    def seat(self, link: str) -> tuple[Room, int]:
        """The room and the seat that a link stands for."""
        room, secret = self._find(link)
        if secret not in room.saved.secrets:
            raise Trouble(404, "lost")
        return room, room.saved.secrets.index(secret)

    def invited(self, link: str) -> Room:
        """The room that an invitation is to."""
        room, secret = self._find(link)
        if secret != room.saved.invitation:
            raise Trouble(404, "lost")
        return room

    def close(self) -> None:
        for room in self._rooms.values():
            room.close()

    def _find(self, link: str) -> tuple[Room, str]:
        found = _LINK.fullmatch(link)
        if not found:
            raise Trouble(404, "lost")
        match_id, secret = found.groups()
        room = self._rooms.get(match_id)
        if room is None or room.closed:
            room = self._admit(self._read(match_id, secret))
        _require_known(secret, room.saved)
        room.touched = time.monotonic()
        return room, secret

    def _read(self, match_id: str, secret: str) -> Room:
        file = self._folder.match_file(match_id)
        if not file.exists():
            raise Trouble(404, "lost")
        try:
            saved = SavedMatch.read(file)
            _require_known(secret, saved)
            if missing := sorted(set(saved.opponents) - set(self._agents)):
                print(printable(f"The match in {file} needs --opponents {' '.join(missing)}"), file=sys.stderr)
                raise Trouble(410, "lacks_bot")
            return Room(match_id, saved, self._agents, self._folder)
        except (InputError, OSError, LookupError, TypeError, StopIteration) as error:  # the last three: from a deed
            print(printable(f"The match in {file} cannot go on: {error}"), file=sys.stderr)
            raise Trouble(410, "damaged") from None

    def _admit(self, room: Room) -> Room:
        """With the most rooms open, one that is finished or idle is closed first. Its file stays."""
        self._rooms = {match_id: each for match_id, each in self._rooms.items() if not each.closed}
        if len(self._rooms) >= self._most:
            idle = time.monotonic() - self._idle_seconds
            unused = (each for each in self._rooms.values() if not each.in_use)
            spare = next((each for each in unused if each.match.waiting == "over" or each.touched < idle), None)
            if spare is None:
                raise Trouble(429, "full")
            self._rooms.pop(spare.id).close()
        self._rooms[room.id] = room
        return room


def _require_known(secret: str, saved: SavedMatch) -> None:
    if not any(secrets.compare_digest(secret.encode(), each.encode()) for each in (*saved.secrets, saved.invitation)):
        raise Trouble(404, "lost")
