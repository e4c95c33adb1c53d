"""A match on the server. Each event is on disk before any page hears of it, and each page gets its own seat's view.

A match changes only on the event loop. Agents run, and files are written, on other threads.
The detail of an HTTPException is a key of [errors] in the words files.
"""

import asyncio
import collections
import contextlib
import sys
import time
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel
from starlette.exceptions import HTTPException

from ...agents.base import Agent
from ...envs.core.cards import CALL_OUT
from ...support.checks import InputError, printable
from ...support.files import write_file
from ..match.language import Json
from ..match.seats import clean_name
from ..match.storage import HANDLERS, DataFolder, MatchEvent, SavedMatch, new_secret
from .view import table_view

MAX_PAGES = 4  # for each seat
MAX_BYTES = 2_000_000  # of a saved match, of which talk may fill half
TALK_LINES, TALK_SECONDS = 10, 10
PING_SECONDS = 2

Pace = Literal["slow", "normal", "fast", "instant", "paused"]
# Seconds before a bot moves, and seconds that people have to speak. Both include the page's animation.
BOT_SECONDS = {"slow": 2.4, "normal": 1.33, "fast": 0.48, "instant": 0.0}
SPEECH_SECONDS = {"slow": 8.6, "normal": 4.4, "fast": 3.2, "instant": 3.0}

# Users' bots share one thread: their code may not be thread-safe, and each changes sys.path as it runs.
AGENT_THREADS, _USER_AGENT_THREAD = ThreadPoolExecutor(16), ThreadPoolExecutor(1)


class Command(BaseModel, extra="forbid", strict=True):
    """What a page asks. "act" takes the `action`, "talk" the `text`, "share" the `counts`, and a host's the `seat`."""

    version: int
    """Of the table that the person saw. It makes a stale or repeated request harmless."""
    do: Literal["act", "advance", "talk", "share", "next_game", "give_to_bot", "offer", "come_back"]
    action: int = -1
    text: str = ""
    counts: list[int] = []
    seat: int = -1


@dataclass(eq=False)
class _Page:
    """An open page. Views are not queued for it: when it is ready for one, it gets the current table."""

    seat: int
    pace: Pace
    stale: asyncio.Event = field(default_factory=asyncio.Event)


class Room:
    """The match that `saved` describes, which is kept in `folder` under its `id`."""

    def __init__(self, match_id: str, saved: SavedMatch, agents: Mapping[str, Agent], folder: DataFolder) -> None:
        self.id = match_id
        self.saved = saved
        self.last_used = time.monotonic()
        self.closed = False
        self._agents = agents
        self._folder = folder
        self._command_lock = asyncio.Lock()  # so that the game stands still while a bot thinks
        self._save_lock = asyncio.Lock()  # held while the match is ahead of its file
        self._pages: list[_Page] = []
        self._timer: asyncio.TimerHandle | None = None
        self._timer_setting: tuple[int, float | None] = -1, None  # the position, and the seconds that it allows
        self._time_left = 1.0  # as a share of those
        self._tasks: set[asyncio.Task[None]] = set()  # the event loop does not keep its tasks alive
        self._talk_times = [collections.deque[float](maxlen=TALK_LINES) for _ in saved.secrets]
        self._failure: str | None = None  # why the clock has stopped
        self._file_size = len(saved.model_dump_json().encode())
        self._replay()

    @property
    def in_use(self) -> bool:
        return bool(self._pages) or self._command_lock.locked()

    @property
    def may_save(self) -> bool:
        """Whether finished games' records are given out. In version 1 a game's seed reveals the later deals."""
        return self.saved.version > 1 or self.match.waiting == "over"

    async def wait_until_saved(self) -> None:
        """Wait until all that `match` holds is on disk. That stays true until the caller's next await."""
        async with self._save_lock:
            pass

    async def view(self, seat: int, language: str, since: int = 0) -> dict[str, Json]:
        await self.wait_until_saved()
        timer = self._timer if self.match.waiting != "bot" else None
        return table_view(self.match, seat, language, since) | {
            "id": f"{self.id}.{self.saved.secrets[seat]}",
            "version": self.version,
            "position": self._moved_at,
            "invitation": f"{self.id}.{self.saved.invitation}" if self.match.open else None,
            "away": self._away(),
            **{command: self._seats_for(command, seat) for command in ("give_to_bot", "offer")},
            "clock": max(round(timer.when() - asyncio.get_running_loop().time(), 2), 0) if timer else None,
            "failure": self._failure,
            "may_save": self.may_save,
        }

    async def watch(self, seat: int, language: str, pace: Pace) -> AsyncIterator[Json]:
        """A seat's view now and after each change, and None as a ping while nothing changes.

        Each view repeats the last line of the one before, so that the page can tell whether it has missed any.
        """
        since = 0
        page = _Page(seat, pace)
        self._pages.append(page)
        for oldest in [other for other in self._pages if other.seat == seat][:-MAX_PAGES]:
            self._pages.remove(oldest)  # rather than refuse the newest, since a phone leaves dead connections behind
        try:
            self._notify()
            while page in self._pages and not self.closed:
                view = None
                if page.stale.is_set():
                    page.stale.clear()
                    view = await self.view(seat, language, since)
                    if page not in self._pages:  # its link has ended meanwhile
                        return
                    since = max((number for number, _ in self.match.lines_for(seat)), default=0)
                yield view
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(PING_SECONDS):
                        await page.stale.wait()
        finally:
            if page in self._pages:
                self._pages.remove(page)
            self._notify()

    def check_version(self, version: int, earliest: int | None = None) -> None:
        """Refuse a request that was made before `earliest`, which is by default when the current position arose."""
        if not (self._moved_at if earliest is None else earliest) <= version <= self.version:
            raise HTTPException(409, "moved_on")

    async def handle(self, seat: int, command: Command) -> None:
        """Carry out a person's command, or refuse it and change nothing."""
        secret = self.saved.secrets[seat]
        async with self._command_lock:
            if secret != self.saved.secrets[seat]:  # the seat was offered while this waited
                raise HTTPException(404, "lost")
            if command.do in ("give_to_bot", "offer"):
                if command.seat not in self._seats_for(command.do, seat):
                    raise HTTPException(403, "not_yours")
                if command.do == "offer":
                    return await self._commit(MatchEvent(command.seat, "offer"), new_secret())
                return await self._commit(MatchEvent(command.seat, "let_bot_play", True))
            if command.do == "come_back":
                return await self._commit(MatchEvent(seat, "let_bot_play", False))
            self.check_version(command.version, self._answered_at[seat])  # or it was sent twice
            if command.do != "talk" and not (command.action == CALL_OUT and self.match.waiting_for(seat) == "call_out"):
                self.check_version(command.version)
            if command.do == "advance":  # without waiting for the clock
                return await self._let_bots_act()
            if command.do == "talk":
                self._limit_talk(seat)
            values: dict[str, int | str | list[int]]
            values = {"act": command.action, "talk": command.text, "share": command.counts}
            await self._commit(MatchEvent(seat, command.do, values.get(command.do)))

    async def note_hint(self, seat: int, version: int) -> None:
        async with self._command_lock:
            self.check_version(version)
            await self._commit(MatchEvent(seat, "hint"))

    async def join(self, name: str, secret: str) -> int:
        """Give a friend an open seat, their old one if they had it. Their page chose the secret, to ask again."""
        async with self._command_lock:
            if secret not in self.saved.secrets:
                if not self.match.open:
                    raise HTTPException(409, "no_seat")
                folded = clean_name(name).casefold()
                seat = min(self.match.open, key=lambda at: self.match.names[at].casefold() != folded)
                await self._commit(MatchEvent(seat, "sit", name), secret)
            return self.saved.secrets.index(secret)

    async def leave(self, seat: int, sequel: str | None) -> None:
        """A person leaves their seat to its bot, perhaps with an invitation. The last to go deletes the file."""
        async with self._command_lock:
            others = (number for number, chair in enumerate(self.match.seats) if chair.taken and number != seat)
            if all(map(self.saved.has_left, others)):
                self._folder.match_file(self.id).unlink(missing_ok=True)
                return self.close()
            if sequel:
                await self._commit(MatchEvent(seat, "invite", sequel))
            if seat in self.match.people:
                await self._commit(MatchEvent(seat, "let_bot_play", True))
            await self._commit(MatchEvent(seat, "leave"))

    def close(self) -> None:
        """Stop the clock and end every stream. From now on nothing is written."""
        self.closed = True
        self._notify()

    async def save(self, with_record: bool = False) -> None:
        """Write the match's file. The record goes first: after a kill between the two, the move is just made again."""
        content = self.saved.model_dump_json().encode()

        def write() -> None:
            if with_record:
                self._folder.save_game(self.id, self.match)
            self._folder.prepare()
            write_file(self._folder.match_file(self.id), content)

        try:
            await asyncio.to_thread(write)
        except OSError as error:
            print(error, file=sys.stderr)
            raise HTTPException(507, "disk") from None
        self._file_size = len(content)

    def _away(self) -> list[int]:
        return [seat for seat in self.match.people if all(page.seat != seat for page in self._pages)]

    def _seats_for(self, command: str, seat: int) -> list[int]:
        """The seats that a person may "give_to_bot" or "offer". The first person who is present acts as the host."""
        match, away = self.match, set(self._away()) - {seat}
        host = min(set(match.people) - away, default=seat)  # with none, whoever waits for a deal or has a stand-in
        if seat != host or match.waiting == "over" or not self.saved.friends:
            return []
        if command == "offer" and len(match.games) == match.rules.players:  # no deal follows the last
            return []
        bots = {number for number, chair in enumerate(match.seats) if chair.bot and not chair.offered} - {seat}
        return sorted({*away, *(bots if command == "offer" else match.empty)})

    def _limit_talk(self, seat: int) -> None:
        times = self._talk_times[seat]
        if self._file_size > MAX_BYTES / 2:
            raise HTTPException(429, "talked_enough")
        if len(times) == TALK_LINES and time.monotonic() - times[0] < TALK_SECONDS:
            raise HTTPException(429, "talks_too_fast")
        times.append(time.monotonic())

    def _replay(self) -> None:
        self.match = self.saved.set_up(self._agents)
        self.version = 0  # the number of events, apart from hints, which other seats must not notice
        self._moved_at = 0  # the version at which the current position arose
        self._answered_at = [0] * len(self.match.seats)  # the version after each seat's last command
        for event in self.saved.events:
            if event.kind == "bot_acts":
                next(self.match.bots_to_act()).to_replay.append(self.match.game.copy())
            self._apply(event)

    def _apply(self, event: MatchEvent) -> None:
        before = self.match.position
        HANDLERS[event.kind](self.match, event.value, event.seat)
        self.version += event.kind != "hint"
        if self.match.position != before:
            self._moved_at = self.version
        if event.kind in ("act", "talk", "next_game"):
            self._answered_at[event.seat] = self.version

    async def _commit(self, event: MatchEvent, secret: str | None = None) -> None:
        """Apply an event, save it and tell the pages, or else undo it. A new `secret` ends its seat's old link."""
        if self.closed or self._file_size > MAX_BYTES:
            raise HTTPException(404, "lost") if self.closed else HTTPException(429, "too_long")
        if event.kind in ("let_bot_play", "offer") and self.match.waiting_for(event.seat) == "share":
            await self._commit(MatchEvent(event.seat, "share", [0] * len(self.match.seats)))  # no bot gives theirs
        async with self._save_lock:
            before, old_secret = self.match.position, self.saved.secrets[event.seat]
            self._apply(event)
            self.saved.events.append(event)
            self.saved.secrets[event.seat] = secret or old_secret
            try:
                await self.save(with_record=self.match.game.over and self.match.position[:2] != before[:2])
            except HTTPException:
                self.saved.events.pop()
                self.saved.secrets[event.seat] = old_secret
                self._replay()
                raise
            self._pages = [page for page in self._pages if not (secret and page.seat == event.seat)]
        if event.kind != "hint":
            self._failure = None
            self._notify()

    async def _let_bots_act(self) -> None:
        for bot in self.match.bots_to_act():
            threads = AGENT_THREADS if bot.agent.contract.trusted else _USER_AGENT_THREAD
            try:
                action = await asyncio.wrap_future(threads.submit(bot.act, self.match.game))
            except InputError as error:  # its message may name cards in the bot's hand
                print(printable(str(error)), file=sys.stderr)
                raise HTTPException(500, "bot_failed") from None
            await self._commit(MatchEvent(self.match.game.seat, "bot_acts", action))

    def _notify(self) -> None:
        self.last_used = time.monotonic()
        self._set_clock()
        for page in self._pages:
            page.stale.set()

    def _set_clock(self) -> None:
        """It goes at the slowest pace of the pages that are not paused, and restarts only for a new position."""
        times = {"bot": BOT_SECONDS, "ultima": SPEECH_SECONDS, "call_out": SPEECH_SECONDS}.get(self.match.waiting, {})
        paces = [] if self._failure or self.closed else [page.pace for page in self._pages]
        seconds = max((times[pace] for pace in paces if pace in times), default=None)
        if self._timer_setting == (self._moved_at, seconds):
            return
        loop, (moved_at, allowed) = asyncio.get_running_loop(), self._timer_setting
        if self._timer:
            self._timer.cancel()
            self._time_left = max(self._timer.when() - loop.time(), 0) / (allowed or 1)
        self._time_left = self._time_left if moved_at == self._moved_at else 1.0
        self._timer, self._timer_setting = None, (self._moved_at, seconds)
        if seconds is not None:
            self._timer = loop.call_later(seconds * self._time_left, self._start_timeout, self._moved_at)

    def _start_timeout(self, moved_at: int) -> None:
        task = asyncio.create_task(self._time_is_up(moved_at))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _time_is_up(self, moved_at: int) -> None:
        async with self._command_lock:
            if moved_at != self._moved_at:
                return
            try:
                if self.match.waiting == "bot":
                    await self._let_bots_act()
                else:
                    await self._commit(MatchEvent(self.match.game.seat, "time_is_up"))
            except HTTPException as error:
                self._failure = error.detail
                self._notify()
