"""A match on the server. Each deed is on disk before anybody hears of it, and each screen gets its seat's view.

A match changes only on the event loop. Agents think off it, and files are written off it.
"""

import asyncio
import collections
import contextlib
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ...agents.base import Agent
from ...support.checks import InputError, printable
from ...support.files import write_file
from ..match.folder import DataFolder
from ..match.saved import Deed, SavedMatch
from .clock import Clock, Pace
from .view import view

MAX_SCREENS = 4  # for each seat
MAX_BYTES = 2_000_000  # of a saved match, of which talk may fill half
TALK_LINES, TALK_SECONDS = 10, 10
PING_SECONDS = 2

Thought = TypeVar("Thought")
# Users' bots share one thread: none is safe to call twice at once, and each changes sys.path as it runs.
_FOR_OUR_AGENTS, _FOR_USERS_AGENTS = ThreadPoolExecutor(16), ThreadPoolExecutor(1)


def think(agent: Agent, work: Callable[..., Thought], *arguments: Any) -> "asyncio.Future[Thought]":
    """Run `work`, which calls `agent` and changes no match, while the event loop answers other requests."""
    threads = _FOR_OUR_AGENTS if agent.contract.trusted else _FOR_USERS_AGENTS
    return asyncio.get_running_loop().run_in_executor(threads, work, *arguments)


class Trouble(Exception):
    """A request that cannot be met: its HTTP status, and the key of its explanation among the words' troubles."""

    def __init__(self, status: int, key: str) -> None:
        super().__init__(key)
        self.status = status
        self.key = key


@dataclass(eq=False)
class _Screen:
    """An open page. Nothing queues up for it: when it can take more, it gets the table as it then is."""

    seat: int
    pace: Pace
    stale: asyncio.Event = field(default_factory=asyncio.Event)


class Room:
    """The match that `saved` describes, which is kept in `folder` under its `id`."""

    def __init__(self, match_id: str, saved: SavedMatch, agents: Mapping[str, Agent], folder: DataFolder) -> None:
        self.id = match_id
        self.saved = saved
        self.touched = time.monotonic()
        self.closed = False
        self.reviews: dict[tuple[int, int], asyncio.Future[Any]] = {}
        """By the seat and the game's number. Each is made once."""
        self._agents = agents
        self._folder = folder
        self._turn = asyncio.Lock()  # held through a command, so that the game stands still while a bot thinks
        self._saving = asyncio.Lock()  # held while the match is ahead of its file
        self._screens: list[_Screen] = []
        self._clock = Clock(self._time_is_up)
        self._talked = [collections.deque[float](maxlen=TALK_LINES) for _ in saved.secrets]
        self._trouble: str | None = None  # why the clock has stopped
        self._bytes = 0
        self._restore()

    @property
    def in_use(self) -> bool:
        return bool(self._screens) or self._turn.locked()

    @property
    def may_save(self) -> bool:
        """Whether finished games' records are given out. In version 1 a game's seed tells the later deals."""
        return self.saved.version > 1 or self.match.waiting == "over"

    async def settled(self) -> None:
        """Wait until all that `match` holds is on disk. It stays so until the caller next waits."""
        async with self._saving:
            pass

    async def view(self, seat: int, language: str, since: int = 0) -> dict[str, Any]:
        await self.settled()
        invites = self.match.empty and seat in self.match.people
        return view(self.match, seat, language, since) | {
            "id": f"{self.id}.{self.saved.secrets[seat]}",
            "version": self.version,
            "invitation": f"{self.id}.{self.saved.invitation}" if invites else None,
            "away": self._away(),
            "clock": self._clock.seconds_to_speak(),
            "trouble": self._trouble,
            "may_save": self.may_save,
        }

    async def watch(self, seat: int, language: str, pace: Pace) -> AsyncIterator[dict[str, Any] | None]:
        """A seat's view now and after each change, with None whenever nothing has changed for a while.

        A view's lines start with the last of the one before, so that the page can tell that it has missed none.
        """
        since = 0
        screen = _Screen(seat, pace)
        self._screens.append(screen)
        for oldest in [each for each in self._screens if each.seat == seat][:-MAX_SCREENS]:
            self._screens.remove(oldest)  # and not the newest, since a phone leaves dead connections behind
        try:
            self._changed()
            while screen in self._screens and not self.closed:
                if screen.stale.is_set():
                    screen.stale.clear()
                    shown = await self.view(seat, language, since)
                    since = max((line["number"] for line in shown["lines"]), default=0)
                    yield shown
                else:
                    yield None
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(PING_SECONDS):
                        await screen.stale.wait()
        finally:
            if screen in self._screens:
                self._screens.remove(screen)
            self._changed()

    def require(self, seat: int, version: int, talking: bool = False) -> None:
        """Refuse what was sent twice, or answers a position that has passed. Other people's talk changes neither."""
        if not max(self._answered[seat], 0 if talking else self._moved) <= version <= self.version:
            raise Trouble(409, "moved_on")

    async def open(self) -> None:
        """Write a new match's file."""
        async with self._saving:
            await self._save(with_record=False)

    async def do(self, deed: Deed, version: int) -> None:
        """A person's deed, done on seeing that version of the table."""
        async with self._turn:
            self.require(deed.seat, version, deed.word == "talk")
            if deed.word == "talk":
                self._limit_talk(deed.seat)
            await self._commit(deed)

    async def advance(self, seat: int, version: int) -> None:
        """Let the bots act without waiting for the clock."""
        async with self._turn:
            self.require(seat, version)
            await self._let_bots_act()

    async def join(self, name: str) -> int:
        """Give a friend the first empty seat."""
        async with self._turn:
            if not self.match.empty:
                raise Trouble(409, "no_seat")
            seat = self.match.empty[0]
            await self._commit(Deed(seat, "sit", name))
            return seat

    async def give_to_bot(self, seat: int, asker: int) -> None:
        """The host gives a seat to its bot, if nobody is in it."""
        async with self._turn:
            if self.match.people[:1] != [asker] or seat == asker or seat not in self.match.empty + self._away():
                raise Trouble(403, "not_yours")
            await self._commit(Deed(seat, "let_bot_play", True))

    async def come_back(self, seat: int) -> None:
        """A person takes their seat back from its bot."""
        async with self._turn:
            await self._commit(Deed(seat, "let_bot_play", False))

    async def leave(self, seat: int) -> None:
        """A person leaves their seat to its bot. The last to go takes the match's file along, and not its records."""
        async with self._turn:
            if self.match.people == [seat]:
                self._folder.match_file(self.id).unlink(missing_ok=True)
                self.close()
            elif seat in self.match.people:
                await self._commit(Deed(seat, "let_bot_play", True))

    def close(self) -> None:
        """Stop the clock and end every stream. From now on nothing is written."""
        self.closed = True
        self._changed()

    def _away(self) -> list[int]:
        return [seat for seat in self.match.people if all(screen.seat != seat for screen in self._screens)]

    def _limit_talk(self, seat: int) -> None:
        times = self._talked[seat]
        if self._bytes > MAX_BYTES / 2:
            raise Trouble(429, "talked_enough")
        if len(times) == TALK_LINES and time.monotonic() - times[0] < TALK_SECONDS:
            raise Trouble(429, "talks_too_fast")
        times.append(time.monotonic())

    def _restore(self) -> None:
        self.match = self.saved.set_up(self._agents)
        self.version = 0
        """How many deeds there have been, apart from hints, which no other seat hears of."""
        self._moved = 0  # the version with which the present position came about
        self._answered = [0] * len(self.match.seats)  # the version that each seat's last deed led to
        for deed in self.saved.deeds:
            if deed.word == "bot_acts":
                next(self.match.bots_to_act()).recall(self.match.game)
            self._apply(deed)

    def _apply(self, deed: Deed) -> None:
        before = self.match.position
        deed.do(self.match)
        self.version += deed.word != "hint"
        if self.match.position != before:
            self._moved = self.version
        if deed.word in ("act", "talk", "next_game"):
            self._answered[deed.seat] = self.version

    async def _commit(self, deed: Deed) -> None:
        if self.closed or self._bytes > MAX_BYTES:
            raise Trouble(404, "lost") if self.closed else Trouble(429, "too_long")
        async with self._saving:
            before = self.match.position
            self._apply(deed)
            self.saved.deeds.append(deed)
            try:
                await self._save(with_record=self.match.game.over and self.match.position[:2] != before[:2])
            except Trouble:
                self.saved.deeds.pop()
                self._restore()
                raise
        if deed.word != "hint":
            self._trouble = None
            self._changed()

    async def _save(self, with_record: bool) -> None:
        def write() -> None:
            if with_record:  # first, so that a kill between the two loses nothing: the move is made and recorded again
                self._folder.keep_game(self.id, self.match)
            self._folder.prepare()
            write_file(self._folder.match_file(self.id), content)

        content = self.saved.model_dump_json().encode()
        try:
            await asyncio.to_thread(write)
        except OSError as error:
            print(error, file=sys.stderr)
            raise Trouble(507, "disk") from None
        self._bytes = len(content)

    async def _let_bots_act(self) -> None:
        for bot in self.match.bots_to_act():
            try:
                action = await think(bot.agent, bot.act, self.match.game)
            except InputError as error:  # its message may name cards in the bot's hand
                print(printable(str(error)), file=sys.stderr)
                raise Trouble(500, "bot_failed") from None
            await self._commit(Deed(self.match.game.seat, "bot_acts", action))

    async def _time_is_up(self, moved: int) -> None:
        async with self._turn:
            if moved != self._moved:
                return
            try:
                if self.match.waiting == "bot":
                    await self._let_bots_act()
                else:
                    await self._commit(Deed(self.match.game.seat, "time_is_up"))
            except Trouble as trouble:
                self._trouble = trouble.key
                self._changed()

    def _changed(self) -> None:
        self.touched = time.monotonic()
        running = not self._trouble and not self.closed
        self._clock.set(self._moved, self.match.waiting, [screen.pace for screen in self._screens if running])
        for screen in self._screens:
            screen.stale.set()
