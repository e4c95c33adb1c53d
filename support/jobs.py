"""Running jobs in local processes, or as Ray tasks that share no disk with the caller."""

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
from typing import Any, Generic, NamedTuple, TypeVar, cast

from .checks import InputError, extra
from .files import write_file
from .system import MEMORY_ADVICE, memory_message, thread_count
from .user_code.references import describe

ATTEMPTS = 3
_PR_SET_PDEATHSIG = 1
_MAYBE_MEMORY = f" Memory may have run out. {MEMORY_ADVICE}"

Files = dict[str, bytes]  # by their paths in a folder
Result = TypeVar("Result")


@dataclass(frozen=True)
class Job(Generic[Result]):
    """A call of `function(*arguments)`. It is pickled, so all that it needs must be in its arguments."""

    function: Callable[..., Result]
    arguments: tuple[object, ...]
    folder: Path | None = None
    """A folder that it reads and writes, passed as `folder=`. On Ray, its files are copied there and back."""
    cores: int = 1


class Failure(NamedTuple):
    reason: str
    record: str | None = None
    """The game in which an agent failed, from the exception's `record`."""
    traceback: str | None = None
    """Only for an exception that may be a bug."""
    died: bool = False
    """Whether its worker died, so that another attempt may succeed."""


def run_jobs(
    jobs: Sequence[Job[Result]], workers: int | None = None, ray: str | None = None
) -> Iterator[tuple[int, Result | Failure]]:
    """Yield each job's index with its result or Failure, as they finish. A job whose worker dies is tried again.

    At most `workers` run at once: by default all that fit, on this machine or on the cluster at the address `ray`.
    """
    at_once = len(jobs) if ray and workers is None else thread_count(workers, "workers")
    if not jobs:
        return
    if workers is None and not ray:
        at_once = max(at_once // max(job.cores for job in jobs), 1)
    waiting = collections.deque(range(len(jobs)))
    deaths = [0] * len(jobs)
    pool = _Ray(ray) if ray else Processes()
    try:
        while waiting or pool.running:
            while waiting and len(pool.running) < at_once:
                index = waiting.popleft()
                pool.start(index, jobs[index])
            index, outcome = pool.finished()
            if isinstance(outcome, Failure) and outcome.died:
                deaths[index] += 1
                if deaths[index] < ATTEMPTS:
                    waiting.appendleft(index)
                    continue
                outcome = Failure(f"It failed in {ATTEMPTS} attempts. {outcome.reason}")
            yield index, outcome
    finally:
        pool.close()


@contextlib.contextmanager
def without_main_module() -> Iterator[None]:
    """Stop the workers that start in this block from running `__main__` again, so that a script needs no guard."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _run(job: Job[Result]) -> Result | Failure:
    try:
        return job.function(*job.arguments, **({"folder": job.folder} if job.folder else {}))
    except Exception as error:
        record = getattr(error, "record", None)
        if (memory := memory_message(error)) or isinstance(error, InputError):
            return Failure(memory or str(error), record)
        return Failure(describe(error), record, traceback.format_exc())
    except KeyboardInterrupt:  # a signal was sent to this worker alone: it ends, and the job is tried again
        os._exit(1)


def _serve(pipe: Connection) -> None:
    """A worker's loop: run each job from the pipe, and send back its outcome. It ends when its parent does."""

    def exit_with_parent() -> None:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    if sys.platform == "linux":  # that thread cannot run while a job holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what a job prints must not mix with the caller's result
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_run(pipe.recv()))


class Processes:
    """A pool of local workers, each with its own pipe, so that one's death leaves the others running."""

    # In loky one death fails every job. In pebble a worker that exits with status 0 leaves its job waiting for ever.

    def __init__(self) -> None:
        self.running: dict[Connection, int] = {}
        self._workers: dict[Connection, BaseProcess] = {}

    def start(self, index: int, job: Job) -> None:
        def send(message: bytes) -> None:
            with contextlib.suppress(OSError):  # the worker has died, which `finished` will find
                pipe.send_bytes(message)

        pipe = next((pipe for pipe in self._workers if pipe not in self.running), None) or self._new_worker()
        self.running[pipe] = index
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
        """Wait for a job. Returns its index with its result or Failure."""
        pipe = cast(Connection, wait(self.running)[0])
        index = self.running.pop(pipe)
        with contextlib.suppress(EOFError, OSError):
            return index, pipe.recv()
        worker = self._workers.pop(pipe)
        worker.join()
        status = worker.exitcode or 0
        how = f"was ended by signal {-status} ({signal.strsignal(-status)})" if status < 0 else None
        advice = _MAYBE_MEMORY if how and -status == signal.SIGKILL else ""
        return index, Failure(f"Its worker {how or f'exited with status {status}'}.{advice}", died=True)

    def close(self) -> None:
        workers = list(self._workers.values())  # another thread may be waiting in `finished`
        for worker in workers:
            worker.kill()  # a signal handler could not run while a job holds the GIL
        for worker in workers:
            worker.join()


def _pack(folder: Path) -> Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        write_file(folder / name, content)


def _run_on_ray(job: Job[Result], files: Files) -> tuple[Result | Failure, Files]:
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
    """Tasks on a cluster. Ray's own retries are off, since they never end for a task that runs out of memory."""

    def __init__(self, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        with extra("ray"):
            import ray
        if address not in ("auto", "local") and "://" not in address:
            _require_listener(address)
        # Ray counts the cores without regard to affinity.
        local = {"include_dashboard": False, "num_cpus": thread_count(None)} if address == "local" else {}
        try:
            ray.init(address, logging_level="error", log_to_driver=False, **local)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"Cannot reach Ray at {address}: {error}") from None
        self.running: dict[ray.ObjectRef, tuple[int, Job]] = {}
        self._ray = ray
        self._task = ray.remote(max_retries=0)(_run_on_ray)

    def start(self, index: int, job: Job) -> None:
        largest = max(node["Resources"].get("CPU", 0) for node in self._ray.nodes()) if job.cores > 1 else 1
        task = self._task.options(num_cpus=min(job.cores, max(largest, 1)))  # Ray would wait for ever for more
        self.running[task.remote(job, _pack(job.folder) if job.folder else {})] = index, job

    def finished(self) -> tuple[int, Any]:
        (task,), _ = self._ray.wait(list(self.running))
        index, job = self.running.pop(task)
        errors = self._ray.exceptions
        try:
            outcome, files = self._ray.get(task)
        except errors.OutOfMemoryError:
            return index, Failure(f"Its worker was killed by Ray.{_MAYBE_MEMORY}", died=True)
        except (errors.WorkerCrashedError, errors.NodeDiedError):
            return index, Failure("Its worker died on Ray, whose logs have its status.", died=True)
        except errors.RayError as error:
            return index, Failure(str(error))
        if job.folder:
            _unpack(files, job.folder)
        return index, outcome

    def close(self) -> None:
        self._ray.shutdown()
