"""A run folder: who may write to it, and what lies in it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from ..agents.loading import AGENT_FILE, SNAPSHOTS
from ..support.checks import InputError, quoted
from ..support.files import unused_folder, write_file
from .settings import Settings

_LOCK, _PARTIAL = ".lock", ".*.partial"
_MAY_CHANGE = ("minutes", "steps", "threads", "device", "out")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings, self.agent = path / "settings.toml", path / AGENT_FILE
        self.state, self.metrics, self.curve = path / "resume.safetensors", path / "metrics.csv", path / "curve.png"

    def snapshot(self, steps: int) -> Path:
        return self.path / SNAPSHOTS / f"{steps:013d}.safetensors"

    def resumed_settings(self, asked: Settings | None = None) -> Settings:
        """The settings to carry on with. Those asked for may differ from the run's own in budget and hardware only."""
        if not self.settings.is_file():
            raise InputError(f"{self.path} holds no {self.settings.name}, so there is no run to resume.")
        saved = Settings.from_toml(self.settings)
        for name, value in vars(asked or saved).items():
            if name not in _MAY_CHANGE and value != getattr(saved, name):
                raise InputError(
                    f"A resumed run keeps its {name}={getattr(saved, name)}. "
                    f"To train on with other settings, start a new run with --init {quoted(self.path)}."
                )
        return (asked or saved).changed({"out": self.path})

    def require_unused(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. The run needs a new or empty folder.")
        if self.path.exists() and any(each.name != _LOCK and not each.match(_PARTIAL) for each in self.path.iterdir()):
            resume = f", or carry that run on with --resume {quoted(self.path)}" if self.settings.exists() else "."
            raise InputError(f"{self.path} is not empty, and a run never overwrites. Choose another --out{resume}")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the one process that writes to a folder. The system releases the lock however the process ends."""
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / _LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {path}. Stop it first, or use another folder.") from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def open_run(settings: Settings, resume: bool) -> Iterator[RunFolder]:
    folder = RunFolder(Path(settings.out).expanduser() if settings.out else unused_folder("runs"))
    if not resume and not folder.settings.exists():
        folder.require_unused()  # before a lock file is left in somebody's folder
    with locked(folder.path):
        if not resume:
            folder.require_unused()
        for leftover in folder.path.rglob(_PARTIAL):
            leftover.unlink()
        write_file(folder.settings, settings.as_toml())
        yield folder
