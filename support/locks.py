"""Lock files, which keep a second process from writing to a folder."""

import errno
from pathlib import Path

import filelock

from .checks import InputError
from .files import expand_home

LOCK = ".lock"  # the name of every lock file starts with this
_NO_FLOCK = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


def locked(path: Path, name: str = LOCK) -> filelock.AcquireReturnProxy:
    """Take the lock file `name` in the folder `path` for a `with` block, or refuse at once if another process has it.

    The system releases the lock however the process ends. On a disk without `flock`, such as some network ones, the
    file itself is the lock, and a killed process may leave it behind.
    """
    path = expand_home(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        return _acquire(path / name)
    except filelock.Timeout as error:
        raise InputError(
            f"Another process is writing to {path}. Stop it first, or use another folder. "
            f"If you are sure that none is, delete {error.lock_file}"
        ) from None
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}.") from None


def _acquire(file: Path) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(file).acquire(timeout=0)
    except (OSError, NotImplementedError) as error:  # FileLock's own fallback misses NFS's ENOLCK, and ENOTSUP
        if isinstance(error, OSError) and error.errno not in _NO_FLOCK:
            raise
        return filelock.SoftFileLock(f"{file}-held").acquire(timeout=0)  # FileLock has already created `file`
