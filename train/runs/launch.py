"""Starting a run's processes, or joining those that torchrun has started, and ending them together."""

import atexit
import contextlib
import datetime
import functools
import os
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import torch.distributed as dist

from ...support.checks import InputError
from ...support.cores import torchrun_processes
from ...support.jobs import Death, Failure, Job, Processes, without_the_callers_script
from ..rollouts.ranks import RankLost, Ranks, pickled

# Here a rank's death closes its sockets, so the limit has only to outlast the slowest evaluation.
_LOCAL_TIMEOUT = datetime.timedelta(days=7)
_SECONDS_TO_TELL = 3
_STARTING = threading.Lock()


@contextlib.contextmanager
def started_here(count: int, work: Callable[[], Any]) -> Iterator[None]:
    """Be rank 0 of `count` on this machine, while the others call `work`. If one fails, the error here says why."""
    message, others, causes = pickled(work), Processes(), list[str]()

    def start(function: Callable[..., None], *arguments: Any) -> None:
        for rank in range(1, count):
            others.start(rank, Job(function, (message, rank, *arguments)))

    def watch() -> None:
        while others.running and not causes:
            rank, outcome = others.finished()
            if outcome is not None:
                causes.append(f"Process {rank} of the run {_how_it_ended(outcome)}")
                others.close()  # which ends any exchange that this rank waits in

    with contextlib.ExitStack() as stack:
        if dist.is_initialized() or not _STARTING.acquire(blocking=False):
            raise InputError(f"processes={count} needs torch.distributed's default group, which is already in use.")
        stack.callback(_STARTING.release)
        store = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "store"))
        stack.callback(others.close)
        # Joining cannot be interrupted, so first see that every rank has started and can load the work.
        with without_the_callers_script():
            start(_load)
        watch()
        if causes:
            raise InputError(causes[0])
        start(_follow, count, store)
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        _join_here(0, count, store)
        stack.callback(dist.destroy_process_group)
        try:
            yield
        except RankLost as lost:
            watcher.join(_SECONDS_TO_TELL)
            lost.cause = causes[0] if causes else lost.cause
            raise lost from None


def _how_it_ended(outcome: Death | Failure) -> str:
    if isinstance(outcome, Death):
        return f"{outcome.how}."
    return f"failed.\n{outcome.traceback}" if outcome.traceback else f"failed. {outcome.reason}"


def _load(message: bytes, rank: int) -> None:
    cloudpickle.loads(message)


def _follow(message: bytes, rank: int, count: int, store: str) -> None:
    _join_here(rank, count, store)
    with contextlib.suppress(RankLost, KeyboardInterrupt):  # rank 0 tells of these
        cloudpickle.loads(message)()


def _join_here(rank: int, count: int, store: str) -> None:
    """They meet through a file, and talk over loopback, so no port is open to other machines."""
    name, usual = "GLOO_SOCKET_IFNAME", os.environ.get("GLOO_SOCKET_IFNAME")
    os.environ[name] = next(interface for _, interface in socket.if_nameindex() if interface.startswith("lo"))
    try:
        _join(dist.FileStore(store), rank, count, timeout=_LOCAL_TIMEOUT)
    finally:
        del os.environ[name]
        os.environ.update({name: usual} if usual else {})


def _join(store: dist.Store, rank: int, count: int, **options: Any) -> None:
    usual = sys.excepthook  # torch's would begin every line of a later traceback with the rank
    with _new_threads_never_preempt():
        dist.init_process_group("gloo", store=store, rank=rank, world_size=count, **options)
    sys.excepthook = usual


@contextlib.contextmanager
def _new_threads_never_preempt() -> Iterator[None]:
    """With every core busy, one of gloo's threads would push another aside and wait for it, for 3 ms an exchange."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # some containers refuse
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


@functools.cache
def _torchruns_store() -> dist.Store:
    """Joins torchrun's group, unless the user's script has. It lasts as long as the process, for any later runs."""
    store, rank, count = next(dist.rendezvous("env://"))
    store = dist.PrefixStore(f"chupate/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}", store)
    if not dist.is_initialized():
        _join(store, rank, count)
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
    return store


@contextlib.contextmanager
def under_torchrun(asked: dict[str, Any]) -> Iterator[Ranks]:
    """The ranks that torchrun has started, each of which was `asked` for some settings. Without torchrun there is one.

    Only the first rank to fail raises its error. The others exit in silence.
    """
    count = torchrun_processes()
    if count == 1 or asked.get("processes") == 1:
        yield Ranks()
        return
    store = _torchruns_store()
    try:
        ranks = Ranks(count)
        if asked.get("processes", count) != count:
            raise InputError(f"torchrun has started {count} processes. Leave processes={asked['processes']} out.")
        first, *others = ranks.share("the start", {(name, repr(its)) for name, its in asked.items() if name != "out"})
        for name, _ in sorted(pair for other in others for pair in first ^ other)[:1]:
            raise InputError(
                f"torchrun's processes make one run, but {name} differs between them. "
                "For a separate run in each, give processes=1."
            )
        yield ranks
    except (Exception, KeyboardInterrupt):
        with contextlib.suppress(RuntimeError):  # the store has gone with its machine
            if store.add("failures", 1) > 1:
                time.sleep(_SECONDS_TO_TELL)  # once a rank exits, torchrun ends the one that is telling
                raise SystemExit(1) from None
        raise
