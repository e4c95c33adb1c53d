"""Starting a run's processes, or joining those that torchrun has started, and ending them together."""

import contextlib
import datetime
import functools
import ipaddress
import os
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import torch.distributed as dist

from ...support.checks import InputError
from ...support.jobs import Job, Processes, without_main_module
from .ranks import RankLost, Ranks, pickled

# A rank's death closes its sockets, so the limit has only to outlast the slowest evaluation.
_TIMEOUT = datetime.timedelta(days=7)
_SECONDS_TO_REPORT = 3


@contextlib.contextmanager
def local_ranks(count: int, work: Callable[[Ranks], object]) -> Iterator[Ranks]:
    """Be rank 0 of `count` on this machine, while the others call `work`. If one fails, the error here says why."""
    message, others, causes = pickled(work), Processes(), list[str]()

    def start(function: Callable[..., None], *arguments: object) -> None:
        for rank in range(1, count):
            others.start(rank, Job(function, (message, rank, *arguments)))

    def watch() -> None:
        while others.running and not causes:
            rank, outcome = others.finished()
            if outcome is not None:
                causes.append(f"Process {rank} of the run failed. {outcome.traceback or outcome.reason}")
                others.close()  # which ends any exchange that this rank waits in

    with tempfile.TemporaryDirectory() as folder, contextlib.closing(others):
        # Joining cannot be interrupted, so first see that every rank has started and can load the work.
        with without_main_module():
            start(_load)
        watch()
        if causes:
            raise InputError(causes[0])
        store = str(Path(folder, "store"))
        start(_follow, count, store)
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield _join_locally(0, count, store)
        except RankLost as lost:
            watcher.join(_SECONDS_TO_REPORT)
            lost.cause = causes[0] if causes else lost.cause
            raise lost from None


def _load(message: bytes, rank: int) -> None:
    cloudpickle.loads(message)


def _follow(message: bytes, rank: int, count: int, store: str) -> None:
    with contextlib.suppress(RankLost, KeyboardInterrupt):  # rank 0 reports these
        cloudpickle.loads(message)(_join_locally(rank, count, store))


def _join_locally(rank: int, count: int, store: str) -> Ranks:
    """They meet through a file, and talk over loopback, so no port is open to other machines."""
    return _join(dist.FileStore(store), rank, count, hostname="127.0.0.1")


def _join(store: dist.Store, rank: int, count: int, **device: str) -> Ranks:
    """`device` is the address or interface to listen at. Left alone, gloo would take the address of the hostname."""
    gloo: Any = dist.ProcessGroupGloo
    with contextlib.ExitStack() as stack:
        # With every core busy, one of gloo's threads would push another aside and wait for it, for 3 ms an exchange.
        # They inherit this policy, under which a thread never preempts.
        with contextlib.suppress(OSError):  # some containers refuse
            if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        options = gloo._Options()  # noqa: SLF001 (torch has no public way to give the address)
        options._devices, options._timeout = [gloo.create_device(**device)], _TIMEOUT  # noqa: SLF001
        return Ranks(gloo(store, rank, count, options))


@functools.cache
def _join_torchrun() -> tuple[dist.Store, Ranks]:
    """The group lasts as long as the process, for any later runs."""
    store, rank, count = next(dist.rendezvous("env://"))
    store = dist.PrefixStore(f"chupate/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}", store)
    store.set(f"head/{rank}", _route_to(os.environ["MASTER_ADDR"])[1])
    if interface := os.environ.get("GLOO_SOCKET_IFNAME"):
        return store, _join(store, rank, count, interface=interface.split(",")[0])
    # On the first machine its own name may mean loopback, so it listens where the others have found it.
    heads = [store.get(f"head/{other}").decode() for other in (rank, *range(count))]
    head = min(heads, key=lambda address: ipaddress.ip_address(address).is_loopback)
    return store, _join(store, rank, count, hostname=_route_to(head)[0])


def _route_to(host: str) -> tuple[str, str]:
    """This machine's address on the way to a host, and the host's. Connecting a UDP socket sends nothing."""
    family, kind, _, _, address = min(socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM))  # IPv4, if it has one
    with socket.socket(family, kind) as route:
        route.connect(address)
        return route.getsockname()[0], route.getpeername()[0]


@contextlib.contextmanager
def torchrun_ranks(asked: Mapping[str, object]) -> Iterator[Ranks]:
    """The ranks that torchrun has started, each of which was `asked` for some settings.

    Only the first rank to fail raises its error. The others exit in silence.
    """
    store, ranks = _join_torchrun()
    try:
        if asked.get("processes", ranks.count) != ranks.count:
            raise InputError(f"torchrun has started {ranks.count} processes. Leave processes={asked['processes']} out.")
        pairs = {(name, repr(value)) for name, value in asked.items() if name != "out"}
        first, *others = ranks.all_gather("the start", pairs)
        if differing := {name for other in others for name, _ in first ^ other}:
            raise InputError(
                f"torchrun's processes make one run, but {min(differing)} differs between them. "
                "For a separate run in each, give processes=1."
            )
        yield ranks
    except (Exception, KeyboardInterrupt):
        with contextlib.suppress(RuntimeError):  # the store has gone with its machine
            if store.add("failures", 1) > 1:
                time.sleep(_SECONDS_TO_REPORT)  # once a rank exits, torchrun ends the one that is reporting
                raise SystemExit(1) from None
        raise
