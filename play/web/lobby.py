"""The server's matches. One that is not in memory is loaded from its file when a request has one of its secrets."""

import asyncio
import re
import secrets
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict

from starlette.exceptions import HTTPException

from ...agents.base import Agent
from ...envs.rules import Rules
from ...support.checks import InputError, printable
from ..match.storage import DataFolder, MatchSetup, SavedMatch, new_match_id, new_secret
from .room import Room

MAX_MATCHES = 100
IDLE_SECONDS = 3600
_LINK = re.compile(r"[0-9a-f-]{1,40}\.[\w-]{1,40}", re.ASCII)  # a match's id, and a secret


class Lobby:
    """The open rooms, whose bots are among `agents`, and whose files are in `folder`."""

    def __init__(self, agents: Mapping[str, Agent], folder: DataFolder) -> None:
        self.folder = folder
        self._agents = agents
        self._rooms: dict[str, Room] = {}
        folder.migrate()

    async def start(self, setup: MatchSetup, seed: int) -> Room:
        rules = Rules.from_options(setup.rules)
        invitation, *seat_secrets = (new_secret() for _ in range(1 + rules.players))
        chosen = {"rules": asdict(rules), "seed": seed, "secrets": seat_secrets, "invitation": invitation}
        saved = SavedMatch.model_validate(setup.model_dump() | chosen)
        if await asyncio.to_thread(self.folder.is_full):
            raise HTTPException(507, "folder_full")
        room = self._admit(Room(new_match_id(), saved, self._agents, self.folder))
        try:
            await room.save()
        except HTTPException:
            room.close()
            raise
        return room

    def find(self, link: str, invitation: bool = False) -> tuple[Room, int]:
        """The room and the seat that a seat's link stands for. An `invitation` is a link to no seat, given as -1."""
        if not _LINK.fullmatch(link):
            raise HTTPException(404, "lost")
        match_id, secret = link.split(".")
        room = self._rooms.get(match_id)
        if room is None or room.closed:
            room = self._admit(self._load(match_id, secret))
        _check_secret(secret, [room.saved.invitation] if invitation else room.saved.secrets)
        room.last_used = time.monotonic()
        return room, -1 if invitation else room.saved.secrets.index(secret)

    def close(self) -> None:
        for room in self._rooms.values():
            room.close()

    def _load(self, match_id: str, secret: str) -> Room:
        file = self.folder.match_file(match_id)
        if not file.exists():
            raise HTTPException(404, "lost")
        try:
            saved = SavedMatch.read(file)
            _check_secret(secret, [saved.invitation, *saved.secrets])
            if missing := sorted(set(saved.opponents) - set(self._agents)):
                print(printable(f"The match in {file} needs --opponents {' '.join(missing)}"), file=sys.stderr)
                raise HTTPException(410, "lacks_bot")
            return Room(match_id, saved, self._agents, self.folder)
        except (InputError, OSError, LookupError, TypeError) as error:  # the last two: a bad event
            print(printable(f"The match in {file} cannot go on: {error}"), file=sys.stderr)
            raise HTTPException(410, "damaged") from None

    def _admit(self, new: Room) -> Room:
        """Add a room. At the limit, first close one that is finished or idle, whose file stays."""
        self._rooms = {room.id: room for room in self._rooms.values() if not room.closed}
        if len(self._rooms) >= MAX_MATCHES:
            idle_since = time.monotonic() - IDLE_SECONDS
            unused = (room for room in self._rooms.values() if not room.in_use)
            spare = next((room for room in unused if room.match.waiting == "over" or room.last_used < idle_since), None)
            if spare is None:
                raise HTTPException(429, "full")
            self._rooms.pop(spare.id).close()
        self._rooms[new.id] = new
        return new


def _check_secret(secret: str, known: list[str]) -> None:
    if not any(secrets.compare_digest(secret.encode(), ours.encode()) for ours in known):
        raise HTTPException(404, "lost")
