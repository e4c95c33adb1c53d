"""The server's open matches, and the threads on which their bots think."""

import asyncio
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from ..agents.base import Agent
from .match import Match

THREADS = 16
Thought = TypeVar("Thought")


@dataclass
class OpenMatch:
    """A match, the number of commands carried out in it, and when it was last used."""

    match: Match
    version: int = 0
    touched: float = field(default_factory=time.monotonic)
    busy: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held through a command or a hint, so that the game stands still while an agent thinks about it."""
    reviews: dict[int, "asyncio.Future[Any]"] = field(default_factory=dict)
    """By the game's number. Each is made once."""

    def require(self, version: int) -> None:
        """Refuse a request that was made in another position."""
        if version != self.version:
            raise HTTPException(409, "The table has moved on since that was sent, so nothing was done.")


class Lobby:
    """The open matches, under names that cannot be guessed."""

    def __init__(self) -> None:
        self._matches: dict[str, OpenMatch] = {}
        # Users' bots share one thread: none is safe to call twice at once, and each changes sys.path as it runs.
        self._for_ours, self._for_users = ThreadPoolExecutor(THREADS), ThreadPoolExecutor(1)

    def add(self, match: Match, most: int, idle_seconds: float) -> str:
        """Keep a match, and return its name. With `most` open, one that is finished or idle is dropped first."""
        if len(self._matches) >= most:
            idle = time.monotonic() - idle_seconds
            done = [name for name, its in self._matches.items() if its.match.waiting == "over" or its.touched < idle]
            if not done:
                raise HTTPException(429, f"{most} matches are open, which is the limit. Finish one first.")
            self.remove(done[0])
        name = secrets.token_urlsafe(16)
        self._matches[name] = OpenMatch(match)
        return name

    def find(self, name: str) -> OpenMatch:
        """The match of that name, which now counts as used."""
        if name not in self._matches:
            raise HTTPException(404, "There is no such match. Start a new one.")
        self._matches[name].touched = time.monotonic()
        return self._matches[name]

    def remove(self, name: str) -> None:
        """Forget the match of that name, if there is one."""
        self._matches.pop(name, None)

    def think(self, agent: Agent, work: Callable[..., Thought], *arguments: Any) -> "asyncio.Future[Thought]":
        """Run `work`, which calls `agent` and changes no match, while the event loop answers other requests."""
        threads = self._for_ours if agent.contract.trusted else self._for_users
        return asyncio.get_running_loop().run_in_executor(threads, work, *arguments)
