"""Being the one process that writes to a folder."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

import filelock

from .checks import InputError
from .files import expand_home

LOCK = ".lock"
"""The name of every lock file starts with this."""
_NO_FLOCK = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


@contextlib.contextmanager
def locked(path: Path, name: str = LOCK) -> Iterator[None]:
    """Hold the lock file `name` in the folder `path`, or refuse at once if another process does.

    The system releases the lock however the process ends. On a disk without `flock`, such as some network ones, the
    file itself is the lock, and a killed process may leave it behind.
    """
    path = expand_home(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = _acquire(path / name)
    except filelock.Timeout as error:
        raise InputError(
            f"Another process is writing to {path}. Stop it first, or use another folder. "
            f"If you are sure that none is, delete {error.lock_file}"
        ) from None
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def _acquire(file: Path) -> filelock.BaseFileLock:
    lock: filelock.BaseFileLock = filelock.FileLock(file)
    try:
        lock.acquire(timeout=0)
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_FLOCK:
            raise
        lock = filelock.SoftFileLock(f"{file}-held")  # the attempt above has made a file of the first name
        lock.acquire(timeout=0)
    return lock
