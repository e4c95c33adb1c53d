"""Waiting for a user's coroutine from ordinary code."""

import asyncio
import functools
import inspect
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import TypeVar

from ..checks import InputError

_starting = threading.Lock()
_THREAD = "chupate-event-loop"

Result = TypeVar("Result")


def awaited(value: Awaitable[Result] | Result) -> Result:
    """Await a value if it is awaitable, and return the result.

    One event loop on its own thread runs them all, since an HTTP client is bound to one loop and a notebook's is busy.
    """
    if not inspect.isawaitable(value):
        return value
    if threading.current_thread().name == _THREAD:
        raise InputError("An asynchronous bot cannot call another through act. Await the other's function.")

    async def relay() -> None:
        try:
            outcome.set_result(await value)
        except BaseException as error:  # a bot's SystemExit would end the loop, as it ends anyio's blocking portal
            outcome.set_exception(error)

    outcome: Future[Result] = Future()
    with _starting:
        loop = _loop_of(os.getpid())
    asyncio.run_coroutine_threadsafe(relay(), loop).result()
    return outcome.result()


@functools.cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    """A loop for each process, since a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop
