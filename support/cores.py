"""How many cores to use."""

import os

from .checks import count

MAX_THREADS = 1024


def thread_count(threads: int | None, name: str = "threads") -> int:
    """`threads`, checked as the option `name`. By default, the cores that affinity and a container's quota allow."""
    if threads is not None:
        return count(name, threads, 1, MAX_THREADS)
    from joblib import cpu_count  # slow to import

    return cpu_count()


def torchrun_processes() -> int:
    """How many processes torchrun, or a launcher that sets its variables, has started on all machines. Else 1."""
    return int(os.environ["WORLD_SIZE"]) if {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys() else 1
