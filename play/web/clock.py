"""The pause before a bot's move, and the time that people have to speak."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Literal

Pace = Literal["slow", "normal", "fast", "instant", "paused"]
# Seconds from one position to the next, the flight of its cards on the page included.
BOT_SECONDS = {"slow": 2.4, "normal": 1.33, "fast": 0.48, "instant": 0.0}
SPEECH_SECONDS = {"slow": 8.6, "normal": 4.4, "fast": 3.2, "instant": 3.0}


class Clock:
    """It goes at the slowest pace of the screens that are not paused, and stands still while there are none.

    When the time is up it calls `ring`, with the position that it was set for.
    """

    def __init__(self, ring: Callable[[int], Coroutine[Any, Any, None]]) -> None:
        self._ring = ring
        self._setting: tuple[int, bool, float] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._ringing: set[asyncio.Task[None]] = set()  # the event loop does not keep its tasks alive

    def set(self, position: int, waiting: str, paces: Iterable[Pace]) -> None:
        """Start afresh if the position or the pace is a new one."""
        times = {"bot": BOT_SECONDS, "ultima": SPEECH_SECONDS, "call_out": SPEECH_SECONDS}.get(waiting, {})
        seconds = max((times[pace] for pace in paces if pace in times), default=None)
        setting = None if seconds is None else (position, waiting != "bot", seconds)
        if setting == self._setting:
            return
        if self._timer:
            self._timer.cancel()
        self._setting = setting
        self._timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self._start, position)

    def seconds_to_speak(self) -> float | None:
        """What is left of the time to speak, if that is running."""
        if self._timer and self._setting and self._setting[1]:
            return max(round(self._timer.when() - asyncio.get_running_loop().time(), 2), 0)
        return None

    def _start(self, position: int) -> None:
        task = asyncio.create_task(self._ring(position))
        self._ringing.add(task)
        task.add_done_callback(self._ringing.discard)
