"""How many cores to use."""

from .checks import count

MAX_THREADS = 1024


def thread_count(threads: int | None, name: str = "threads") -> int:
    """The number asked for, or else the cores that affinity and a container's quota allow. An error calls it `name`."""
    if threads is not None:
        return count(name, threads, 1, MAX_THREADS)
    from joblib import cpu_count  # slow to import

    return cpu_count()
