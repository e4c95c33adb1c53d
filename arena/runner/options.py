"""The keywords that `evaluate`, `compare`, `tournament` and `rate` share. `evaluate` documents them."""

import os
from collections.abc import Callable
from typing import Literal, TypedDict, get_args

from ...support.checks import InputError, brief, count, flag, one_of
from ...support.files import expand_home
from ...support.system import thread_count

MAX_CONCURRENCY = 1024

OnIllegal = Literal["raise", "random", "forfeit"]
Progress = Callable[[int, int], object]
"""Called with how much is done, and the total."""


class Keywords(TypedDict, total=False):
    threads: int | None
    progress: Progress | None
    processes: bool
    ray: str | None
    concurrency: int | None
    on_illegal: OnIllegal
    resume: str | os.PathLike[str] | None


def no_progress(done: int, total: int) -> None:
    pass


class Options:
    """The `Keywords` of one call, checked, and with defaults for the rest."""

    def __init__(self, keywords: Keywords) -> None:
        if unknown := keywords.keys() - Keywords.__annotations__.keys():
            raise TypeError(f"Unexpected keyword argument {min(unknown)!r}.")
        self.threads, self.ray = keywords.get("threads"), keywords.get("ray")
        self.cores = thread_count(self.threads)
        self.progress = keywords.get("progress") or no_progress
        self.processes = flag("processes", keywords.get("processes", False))
        self.on_illegal: OnIllegal = keywords.get("on_illegal", "raise")
        one_of("on_illegal", self.on_illegal, get_args(OnIllegal))
        if self.processes and self.ray is not None:
            raise InputError("Give processes or ray, not both.")
        if self.ray is not None and not (self.ray and isinstance(self.ray, str)):
            raise InputError(f"ray={brief(self.ray)} must be a cluster's address, such as auto, local or HOST:PORT.")

        resume, concurrency = keywords.get("resume"), keywords.get("concurrency")
        self.folder = expand_home(resume) if resume and isinstance(resume, str | os.PathLike) else None
        if resume is not None and (self.folder is None or self.folder.is_file()):
            raise InputError(f"resume={brief(resume)} must name a folder, in which to keep finished games.")
        self.concurrency = None if concurrency is None else count("concurrency", concurrency, 1, MAX_CONCURRENCY)
        if self.concurrency and (self.threads or self.ray or self.processes):
            raise InputError("concurrency plays on threads of its own, here. Leave out threads, processes and ray.")
