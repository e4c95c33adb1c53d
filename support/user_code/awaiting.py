"""Waiting for a user's coroutine from ordinary code."""

import asyncio
import functools
import inspect
import os
import threading
from typing import Any

from ..checks import InputError

_starting = threading.Lock()
_THREAD = "chupate-event-loop"


def awaited(value: Any) -> Any:
    """What an awaitable gives, or any other value as it is.

    All run on one event loop, on a thread of its own: a client is bound to its loop, and a notebook's is busy.
    """
    if not inspect.isawaitable(value):
        return value
    if threading.current_thread().name == _THREAD:
        raise InputError("An asynchronous bot cannot call another through act. Await the other's function.")

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await value, None
        except BaseException as error:  # SystemExit would end the loop
            return None, error

    with _starting:
        loop = _loop_of(os.getpid())
    result, error = asyncio.run_coroutine_threadsafe(outcome(), loop).result()
    if error:
        raise error
    return result


@functools.cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """A forked process needs its own, since no thread comes with it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop
