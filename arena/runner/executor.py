"""One ordered `map` over tasks, which run on this thread, on several, in worker processes or on Ray."""

import contextlib
import copy
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from ...agents.base import Agent
from ...agents.loading import AgentSource
from ...envs.seating.contract import AgentError
from ...support.checks import InputError
from ...support.jobs import Failure, Job, run_jobs
from ...support.system import torch_threads
from .identity import identity_of
from .options import Options

TICK = 0.5  # seconds
_JOBS_AT_ONCE = 512  # bounds the memory that jobs and their results take

R = TypeVar("R")


@dataclass(frozen=True)
class Task(Generic[R]):
    """A call of `work(*agents)`. For a worker, `work` must be picklable."""

    name: str
    """What an error from a worker calls it."""
    work: Callable[..., R]
    agents: Sequence[Agent] = ()
    """These are not pickled: a worker loads them again from their sources."""
    folder: Path | None = None
    """One that it reads and writes, passed as `folder=`. Its files are copied to a Ray worker and back."""
    on_done: Callable[[R], object] = lambda result: None
    """Called on the caller's thread with the result, without waiting for earlier tasks."""

    def run(self) -> R:
        return self.work(*self.agents, **({"folder": self.folder} if self.folder else {}))


@dataclass
class Executor:
    """Runs tasks on Ray or in processes if the options say so, and otherwise in this process. It serves one `map`."""

    options: Options
    worth_processes: bool
    """Whether there is enough work to repay starting processes."""
    threads: int = 1
    """How many tasks may run at once in this process. With 1, they run on the caller's thread."""
    stop_timeout: float | None = None
    """The seconds that a stop waits for running threads, before it leaves them behind."""
    tick: Callable[[], None] = lambda: None
    """Called on the caller's thread, every TICK seconds, while it waits for other threads."""
    may_stop: bool = False
    """Whether the caller may need no more results. Threads then never run far ahead of a task that is held up."""
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set when the threads are to stop: after an error, Ctrl-C or `close`. A long task should watch it."""

    @property
    def uses_workers(self) -> bool:
        return bool(self.options.ray or (self.options.processes and self.worth_processes))

    def map(self, tasks: Iterable[Task[R]]) -> Generator[R]:
        """Yield each task's result, in order. Closing the generator stops the work.

        A task starts when a thread or worker is free, during a `next`.
        """
        if self.uses_workers:
            finished = self._in_workers(enumerate(tasks))
        elif self.threads > 1:
            finished = self._on_threads(enumerate(tasks))
        else:
            finished = ((index, task, task.run()) for index, task in enumerate(tasks))
        ready: dict[int, R] = {}
        due = 0
        with torch_threads(1), contextlib.closing(finished):
            for index, task, result in finished:
                task.on_done(result)
                ready[index] = result
                while due in ready:
                    yield ready.pop(due)
                    due += 1

    def _on_threads(self, tasks: Iterator[tuple[int, Task[R]]]) -> Generator[tuple[int, Task[R], R]]:
        # Not ThreadPoolExecutor: Python waits for its threads at exit, so a bot that hangs would block Ctrl-C.
        waiting: queue.SimpleQueue[tuple[int, Task[R]] | None] = queue.SimpleQueue()
        finished: queue.SimpleQueue[tuple[int, Task[R], R] | BaseException] = queue.SimpleQueue()
        running: set[int] = set()

        def serve() -> None:  # one task after another, since a bot may keep a session for each thread
            try:
                for index, task in iter(waiting.get, None):
                    finished.put((index, task, task.run()))
            except BaseException as error:
                finished.put(error)

        def wait() -> Iterator[tuple[int, Task[R], R]]:
            self.tick()
            try:
                outcome = finished.get(timeout=TICK)
            except queue.Empty:
                return
            if isinstance(outcome, BaseException):
                raise outcome
            running.remove(outcome[0])
            yield outcome

        threads = [threading.Thread(target=serve, daemon=True) for _ in range(self.threads)]
        lead = 2 * self.threads if self.may_stop else math.inf
        try:
            for index, task in tasks:
                while len(running) == self.threads or index - min(running, default=index) > lead:
                    yield from wait()
                running.add(index)
                waiting.put((index, task))
                if index < len(threads):
                    threads[index].start()
            while running:
                yield from wait()
        finally:
            self.stopping.set()
            for _ in threads:
                waiting.put(None)
            deadline = self.stop_timeout and time.monotonic() + self.stop_timeout
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(deadline and deadline - time.monotonic())

    def _in_workers(self, tasks: Iterator[tuple[int, Task[R]]]) -> Generator[tuple[int, Task[R], R]]:
        def job(task: Task[R]) -> Job:
            sources = [(agent.loaded_from, identity_of(agent)) for agent in task.agents]
            return Job(_run_in_worker, (task.work, sources), task.folder)

        while batch := list(itertools.islice(tasks, _JOBS_AT_ONCE)):
            for position, result in run_jobs([job(task) for _, task in batch], self.options.threads, self.options.ray):
                index, task = batch[position]
                if isinstance(result, Failure):
                    raise AgentError(f"{task.name}: {result.reason}", record=result.record)
                yield index, task, result


def _run_in_worker(work: Callable[..., R], sources: Sequence[tuple[AgentSource, str | None]], **folder: Path) -> R:
    agents = [source.load() for source, _ in sources]
    for agent, (source, here) in zip(agents, sources, strict=True):
        if (there := identity_of(agent)) != here:  # a machine of a cluster has its own environment variables
            raise InputError(f"{source.name} is {there!r} in a worker, and {here!r} here. Give both one environment.")
    with torch_threads(1):
        return copy.deepcopy(work)(*agents, **folder)  # Ray hands its arrays over read-only
