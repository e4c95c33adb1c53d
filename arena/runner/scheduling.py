"""Where the pieces of an evaluation are played: on threads, in processes or on Ray."""

import contextlib
import itertools
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, TypeVar

from ...envs.seating.answers import AgentError
from ...support.jobs import Failure, Job, run_jobs

TICK = 0.5  # seconds between reports of progress
_JOBS_AT_ONCE = 512  # bounds the memory that jobs and their results take

Task = TypeVar("Task")
Result = TypeVar("Result")


def one_torch_thread() -> contextlib.AbstractContextManager[None]:
    """One thread inside torch, if an agent has loaded it: the sums then have one order, and chunks run side by side."""
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    from ...agents.networks.running import torch_threads

    return torch_threads(1)


class DaemonPool(Executor):
    """A thread pool that a hung task cannot hold up: it is left behind after `patience` seconds, and at exit."""

    def __init__(self, threads: int, patience: float | None) -> None:
        self._size, self._patience, self._started = threads, patience, 0
        self._tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._unfinished: set[Future[Any]] = set()

    def submit(self, work: Callable[..., Result], /, *arguments: Any) -> Future[Result]:  # type: ignore[override]
        future: Future[Result] = Future()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        self._tasks.put((future, work, arguments))
        if self._started < self._size:
            self._started += 1
            threading.Thread(target=self._serve, daemon=True).start()
        return future

    def _serve(self) -> None:
        for future, work, arguments in iter(self._tasks.get, None):
            try:
                future.set_result(work(*arguments))
            except BaseException as error:
                future.set_exception(error)

    def __exit__(self, *_: object) -> None:
        for _thread in range(self._started):
            self._tasks.put(None)
        wait(self._unfinished.copy(), self._patience)


def on_threads(
    play: Callable[[Task], Result], tasks: Iterable[Task], pool: Executor, at_once: int, tick: Callable[[], None]
) -> Iterator[tuple[int, Result]]:
    """Each task's number and result, as they finish. `tick` is called on this thread while it waits."""
    submitted = ((pool.submit(play, task), number) for number, task in enumerate(tasks))
    running = dict(itertools.islice(submitted, at_once + 1))  # one waits, so that no thread does
    while running:
        for finished in wait(running, TICK, FIRST_COMPLETED).done:
            result = finished.result()
            running.update(itertools.islice(submitted, 1))
            yield running.pop(finished), result
        tick()


def on_workers(jobs: Iterator[Job], workers: int | None, ray: str | None) -> Iterator[tuple[int, Any]]:
    """Each job's number and result, from processes or from Ray, as they finish."""
    first = 0
    while some := list(itertools.islice(jobs, _JOBS_AT_ONCE)):
        for index, result in run_jobs(some, workers, ray):
            if isinstance(result, Failure):
                raise AgentError(result.reason, record=result.record)
            yield first + index, result
        first += len(some)


def in_order(numbered: Iterable[tuple[int, Result]]) -> Iterator[Result]:
    """Results by their numbers, from 0, whatever order they come in."""
    ready: dict[int, Result] = {}
    due = 0
    for number, result in numbered:
        ready[number] = result
        while due in ready:
            yield ready.pop(due)
            due += 1
