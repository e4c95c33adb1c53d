"""The one seam between work and where it runs: local processes, or Ray tasks that share no disk with the caller."""

import collections
import contextlib
import itertools
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from .checks import InputError
from .cores import thread_count
from .files import write_file
from .memory import MEMORY_ADVICE, memory_message
from .user_code import describe

ATTEMPTS = 3

Files = dict[str, bytes]


@dataclass(frozen=True)
class Job:
    """A call of `function(*arguments)`, on one core. All that it needs travels in its arguments."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    folder: Path | None = None
    """A folder that it reads and writes, passed as `folder=`. Its files travel too, there and back."""


class Failure(NamedTuple):
    """What a job gives in place of a result."""

    reason: str
    record: str | None = None
    """The `record` of the exception, if it has one."""


def run_jobs(jobs: Sequence[Job], workers: int | None = None, ray: str | None = None) -> Iterator[tuple[int, Any]]:
    """Yield each job's index with its result or Failure, as they finish. A job whose worker dies is tried again.

    At most `workers` run at once: by default one for each core, or on the cluster at the address `ray` all that fit.
    """
    most = len(jobs) if ray and workers is None else thread_count(workers, "workers")
    if not jobs:
        return iter(())
    return _on_ray(jobs, ray, most) if ray else _in_processes(jobs, most)


def _died(job: Job) -> Failure:
    return Failure(f"Its worker died, in each of {ATTEMPTS} attempts, perhaps for want of memory. {MEMORY_ADVICE}")


def _run(job: Job) -> Any:
    try:
        return job.function(*job.arguments, **({"folder": job.folder} if job.folder else {}))
    except Exception as error:
        reason = str(error) if isinstance(error, InputError | OSError) else describe(error)
        return Failure(memory_message(error) or reason, getattr(error, "record", None))
    except KeyboardInterrupt:  # a signal was sent to this worker alone: it ends, and the job is tried again
        os._exit(1)


def _follow_caller(lifeline: Connection) -> None:
    """End this worker when the caller closes the line, or dies."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what a job prints must not mix with the caller's result
    threading.Thread(target=watch, daemon=True).start()


def _in_processes(jobs: Sequence[Job], workers: int) -> Iterator[tuple[int, Any]]:
    context = multiprocessing.get_context("spawn")  # torch's and numba's threads do not survive a fork
    lifeline, our_end = context.Pipe(duplex=False)
    waiting = collections.deque((index, 1) for index in range(len(jobs)))
    # A pool for each worker, since one death breaks a whole pool.
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future[Any], tuple[ProcessPoolExecutor, int, int]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                pool = idle.pop() if idle else ProcessPoolExecutor(1, context, _follow_caller, (lifeline,))
                index, attempt = waiting.popleft()
                running[pool.submit(_run, jobs[index])] = pool, index, attempt
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                pool, index, attempt = running.pop(future)
                if not isinstance(future.exception(), BrokenProcessPool):
                    idle.append(pool)
                    yield index, future.result()
                elif attempt < ATTEMPTS:
                    waiting.appendleft((index, attempt + 1))
                else:
                    yield index, _died(jobs[index])
    finally:
        our_end.close()
        for pool in [*idle, *(pool for pool, _, _ in running.values())]:
            pool.shutdown()


def _pack(folder: Path | None) -> Files:
    found = folder.rglob("[!.]*") if folder else []
    return {path.relative_to(folder or "").as_posix(): path.read_bytes() for path in found if path.is_file()}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        write_file(folder / name, content)


def _run_on_ray(job: Job, files: Files) -> tuple[Any, Files]:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        _unpack(files, Path("run"))
        return _run(replace(job, folder=job.folder and Path("run"))), _pack(Path("run"))


def _connect(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ModuleNotFoundError:
        raise InputError('--ray needs Ray. Install the extra from a checkout: pip install ".[ray]"') from None
    if address not in ("auto", "local") and "://" not in address:
        _require_listener(address)
    try:
        local = {"include_dashboard": False} if address == "local" else {}
        ray.init(address, logging_level="error", log_to_driver=False, **local)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot reach Ray at {address}: {error}") from None
    return ray


def _require_listener(address: str) -> None:
    """Ray itself would keep trying a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        raise InputError(f"No Ray cluster answers at {address}. Give HOST:PORT of its head, or auto.") from None


def _on_ray(jobs: Sequence[Job], address: str, workers: int) -> Iterator[tuple[int, Any]]:
    ray = _connect(address)
    try:
        task = ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1)(_run_on_ray)
        submitted = ((task.remote(job, _pack(job.folder)), index) for index, job in enumerate(jobs))
        running = dict(itertools.islice(submitted, workers))
        while running:
            (finished,), _ = ray.wait(list(running))
            index = running.pop(finished)
            running.update(itertools.islice(submitted, 1))
            try:
                result, files = ray.get(finished)
            except ray.exceptions.RayError as error:
                died = isinstance(error, ray.exceptions.WorkerCrashedError | ray.exceptions.OutOfMemoryError)
                result, files = _died(jobs[index]) if died else Failure(str(error)), {}
            if folder := jobs[index].folder:
                _unpack(files, folder)
            yield index, result
    finally:
        ray.shutdown()
