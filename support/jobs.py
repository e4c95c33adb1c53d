"""The one seam between work and where it runs: local processes, or Ray tasks that share no disk with the caller."""

import collections
import contextlib
import ctypes
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import tempfile
import threading
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple, cast

from .checks import InputError
from .cores import thread_count
from .files import write_file
from .memory import MEMORY_ADVICE, memory_message
from .user_code.references import describe

ATTEMPTS = 3
_PR_SET_PDEATHSIG = 1

Files = dict[str, bytes]


@dataclass(frozen=True)
class Job:
    """A call of `function(*arguments)`. All that it needs travels in its arguments."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    folder: Path | None = None
    """A folder that it reads and writes, passed as `folder=`. Its files travel too, there and back."""
    name: str = "this job"
    """What its Failure calls it if the worker dies."""
    cores: int = 1


class Failure(NamedTuple):
    """What a job gives in place of a result."""

    reason: str
    record: str | None = None
    """The `record` of the exception, if it has one."""
    traceback: str | None = None
    """That of an exception which may be a bug."""


class Death(NamedTuple):
    """What is left of a job whose worker has gone."""

    how: str
    blames_memory: bool


def run_jobs(jobs: Sequence[Job], workers: int | None = None, ray: str | None = None) -> Iterator[tuple[int, Any]]:
    """Yield each job's index with its result or Failure, as they finish. A job whose worker dies is tried again.

    At most `workers` run at once: by default all that fit, on this machine or on the cluster at the address `ray`.
    """
    most = len(jobs) if ray and workers is None else thread_count(workers, "workers")
    if not jobs:
        return
    if workers is None and not ray:
        most = max(most // max(job.cores for job in jobs), 1)
    waiting = collections.deque(range(len(jobs)))
    deaths = [0] * len(jobs)
    pool = _Ray(ray) if ray else Processes()
    try:
        while waiting or pool.running:
            while waiting and len(pool.running) < most:
                index = waiting.popleft()
                pool.start(index, jobs[index])
            index, outcome = pool.finished()
            if isinstance(outcome, Death):
                deaths[index] += 1
                if deaths[index] < ATTEMPTS:
                    waiting.appendleft(index)
                    continue
                advice = f" Memory may have run out. {MEMORY_ADVICE}" * outcome.blames_memory
                outcome = Failure(f"The worker for {jobs[index].name} {outcome.how}, in {ATTEMPTS} attempts.{advice}")
            yield index, outcome
    finally:
        pool.close()


@contextlib.contextmanager
def without_the_callers_script() -> Iterator[None]:
    """A spawned worker first runs the main script again, which would start the same work again. Meanwhile none does."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _run(job: Job) -> Any:
    try:
        return job.function(*job.arguments, **({"folder": job.folder} if job.folder else {}))
    except Exception as error:
        record = getattr(error, "record", None)
        if (memory := memory_message(error)) or isinstance(error, InputError):
            return Failure(memory or str(error), record)
        return Failure(describe(error), record, traceback.format_exc())
    except KeyboardInterrupt:  # a signal was sent to this worker alone: it ends, and the job is tried again
        os._exit(1)


def _serve(line: Connection) -> None:
    """A worker: it answers each job that comes down the line, and ends with its caller."""

    def follow_caller() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    threading.Thread(target=follow_caller, daemon=True).start()
    if sys.platform == "linux":  # that thread cannot run while a job holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what a job prints must not mix with the caller's result
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            line.send(_run(line.recv()))


class Processes:
    """Local workers, each with a line of its own, so that one's death leaves the others alone."""

    def __init__(self) -> None:
        self.running: dict[Connection, int] = {}
        self._workers: dict[Connection, BaseProcess] = {}

    def start(self, index: int, job: Job) -> None:
        def send(message: bytes) -> None:
            with contextlib.suppress(OSError):  # the worker has died, which `finished` will find
                line.send_bytes(message)

        line = next((each for each in self._workers if each not in self.running), None) or self._new_worker()
        self.running[line] = index
        threading.Thread(target=send, args=[pickle.dumps(job)], daemon=True).start()  # a new worker is slow to read

    def _new_worker(self) -> Connection:
        context = multiprocessing.get_context("spawn")  # torch's and numba's threads do not survive a fork
        ours, theirs = context.Pipe()
        worker = context.Process(target=_serve, args=[theirs])
        with theirs:
            worker.start()
        self._workers[ours] = worker
        return ours

    def finished(self) -> tuple[int, Any]:
        line = cast(Connection, wait(self.running)[0])
        index = self.running.pop(line)
        with contextlib.suppress(EOFError, OSError):
            return index, line.recv()
        worker = self._workers.pop(line)
        worker.join()
        status = worker.exitcode or 0
        if status >= 0:
            return index, Death(f"exited with status {status}", False)
        return index, Death(f"was ended by signal {-status} ({signal.strsignal(-status)})", -status == signal.SIGKILL)

    def close(self) -> None:
        workers = list(self._workers.values())  # another thread may be waiting in `finished`
        for worker in workers:
            worker.kill()  # it could not be asked while a job holds the GIL
        for worker in workers:
            worker.join()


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


def _require_listener(address: str) -> None:
    """Ray itself would keep trying a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        raise InputError(f"No Ray cluster answers at {address}. Give HOST:PORT of its head, or auto.") from None


class _Ray:
    """Tasks on a cluster. Ray must not retry them: it would do so for ever with one that runs out of memory."""

    def __init__(self, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            import ray
        except ModuleNotFoundError:
            raise InputError('--ray needs Ray. Install the extra from a checkout: pip install ".[ray]"') from None
        if address not in ("auto", "local") and "://" not in address:
            _require_listener(address)
        # Ray counts the cores without regard to affinity.
        local = {"include_dashboard": False, "num_cpus": thread_count(None)} if address == "local" else {}
        try:
            ray.init(address, logging_level="error", log_to_driver=False, **local)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"Cannot reach Ray at {address}: {error}") from None
        self.running: dict[Any, tuple[int, Job]] = {}
        self._ray = ray
        self._task = ray.remote(max_retries=0)(_run_on_ray)

    def start(self, index: int, job: Job) -> None:
        largest = max(node["Resources"].get("CPU", 0) for node in self._ray.nodes()) if job.cores > 1 else 1
        task = self._task.options(num_cpus=min(job.cores, max(largest, 1)))  # Ray would wait for ever for more
        self.running[task.remote(job, _pack(job.folder))] = index, job

    def finished(self) -> tuple[int, Any]:
        (task,), _ = self._ray.wait(list(self.running))
        index, job = self.running.pop(task)
        errors = self._ray.exceptions
        try:
            outcome, files = self._ray.get(task)
        except errors.OutOfMemoryError:
            return index, Death("was killed by Ray", True)
        except (errors.WorkerCrashedError, errors.NodeDiedError):
            return index, Death("died on Ray, whose logs have its status", False)
        except errors.RayError as error:
            return index, Failure(str(error))
        if job.folder:
            _unpack(files, job.folder)
        return index, outcome

    def close(self) -> None:
        self._ray.shutdown()
