"""This machine: its cores, its memory, and the versions that are installed on it."""

import contextlib
import errno
import platform
import re
import sys
from collections.abc import Iterator
from importlib import metadata

from .checks import count

MAX_THREADS = 1024
MEMORY_ADVICE = "Use fewer --threads or --workers, or a smaller agent. In training, lower --batch-size or --tables."
# Torch raises a plain RuntimeError on the CPU and on Apple's GPUs.
_TORCH = re.compile(r"DefaultCPUAllocator|out of memory|bad_alloc|bad allocation|can't start new thread", re.IGNORECASE)
_LIBRARIES = ("chupate-dos", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib", "gymnasium", "pettingzoo")


def thread_count(threads: int | None, name: str = "threads") -> int:
    """`threads`, checked as the option `name`. By default, the cores that affinity and a container's quota allow."""
    if threads is not None:
        return count(name, threads, 1, MAX_THREADS)
    from joblib import cpu_count  # slow to import

    return cpu_count()


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Limit the threads inside each torch operation, if torch has been imported. With 1, sums have a fixed order."""
    with contextlib.ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        yield


def memory_message(error: BaseException | None) -> str | None:
    """A sentence with advice, if the error or one that led to it means that memory ran out."""
    seen = set()
    while error is not None and id(error) not in seen:
        by_system = isinstance(error, OSError) and error.errno == errno.ENOMEM
        by_torch = isinstance(error, RuntimeError) and _TORCH.search(str(error))
        if isinstance(error, MemoryError) or by_system or by_torch:
            return f"There is too little memory for that. {MEMORY_ADVICE}"
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}}
