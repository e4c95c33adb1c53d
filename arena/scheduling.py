"""Where the pieces of an evaluation are played: on threads, in processes or on Ray. They come back in order."""

import collections
import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from typing import Any, TypeVar

from ..envs.answers import AgentError
from ..support.jobs import Failure, Job, run_jobs

TICK = 0.5  # seconds between reports of progress
_JOBS_AT_ONCE = 512  # bounds the memory that jobs and their results take

Task = TypeVar("Task")
Result = TypeVar("Result")


def one_torch_thread() -> contextlib.AbstractContextManager[None]:
    """One thread inside torch, if an agent has loaded it: the sums then have one order, and chunks run side by side."""
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    from ..agents.networks.running import torch_threads

    return torch_threads(1)


def on_threads(
    play: Callable[[Task], Result], tasks: Iterable[Task], pool: Executor, ahead: int, tick: Callable[[], None]
) -> Iterator[Result]:
    """Each task's result, with at most `ahead` more under way. `tick` is called on this thread while it waits."""
    submitted = (pool.submit(play, task) for task in tasks)
    running: collections.deque[Future[Result]] = collections.deque(itertools.islice(submitted, ahead))
    while running:
        running.extend(itertools.islice(submitted, 1))
        while not wait([running[0]], TICK).done:
            tick()
        yield running.popleft().result()


def on_workers(jobs: Iterator[Job], workers: int | None, ray: str | None, done: Callable[[Any], None]) -> Iterator[Any]:
    """Each job's result, from processes or from Ray. `done` is given each as soon as it is ready."""
    while some := list(itertools.islice(jobs, _JOBS_AT_ONCE)):
        ready, due = {}, 0
        for index, result in run_jobs(some, workers, ray):
            if isinstance(result, Failure):
                raise AgentError(result.reason, record=result.record)
            ready[index] = result
            done(result)
            while due in ready:
                yield ready.pop(due)
                due += 1
