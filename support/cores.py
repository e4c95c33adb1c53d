"""How many cores to use."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

from .checks import count

MAX_THREADS = 1024
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def thread_count(threads: int | None, name: str = "threads") -> int:
    """The number asked for, or else one for each core that this process may use. An error calls it `name`."""
    if threads is not None:
        return count(name, threads, 1, MAX_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas()])


def _quotas() -> Iterator[int]:
    """The CPU quotas on this process, in cores, rounded up. A container sees all of its host's cores despite them."""
    for group in _cpu_groups():
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # cgroups v2, and v1
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join((group / name).read_text() for name in files).split())
                if quota > 0 and period > 0:
                    yield math.ceil(quota / period)


def _cpu_groups() -> Iterator[Path]:
    """The folders of this process's control groups, and of those above them."""
    try:
        lines = _OWN_CGROUPS.read_text().splitlines()
    except (OSError, ValueError):
        return
    for line in lines:
        _, controllers, place = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own = Path(place.lstrip("/"))
            yield from (_CGROUPS / ("cpu" if controllers else "") / group for group in (own, *own.parents))
