"""How games are played: where, how many at once, what an illegal answer costs, and where finished ones are kept."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...agents.loading import AgentSource
from ...support.checks import InputError, brief, count, flag, one_of
from ...support.cores import thread_count
from ...support.files import expand_home

MAX_CONCURRENCY = 1024


@dataclass(frozen=True)
class Playing:
    """The keyword arguments of these names, as `evaluate` describes them."""

    threads: int | None = None
    processes: bool = False
    ray: str | None = None
    concurrency: int | None = None
    on_illegal: str = "raise"
    resume: Any = None
    fixed_order: bool = False

    def __post_init__(self) -> None:
        thread_count(self.threads)
        flag("fixed_order", self.fixed_order)
        one_of("on_illegal", self.on_illegal, ["raise", "random", "forfeit"])
        if flag("processes", self.processes) and self.ray is not None:
            raise InputError("Give processes or ray, not both.")
        if self.ray is not None and not (self.ray and isinstance(self.ray, str)):
            raise InputError(f"ray={brief(self.ray)} must be a cluster's address, such as auto, local or HOST:PORT.")
        is_path = self.resume and isinstance(self.resume, str | os.PathLike)
        if self.resume is not None and (not is_path or expand_home(self.resume).is_file()):
            raise InputError(f"resume={brief(self.resume)} must name a folder, in which to keep finished games.")
        if self.concurrency is not None:
            object.__setattr__(self, "concurrency", count("concurrency", self.concurrency, 1, MAX_CONCURRENCY))
            if self.threads or self.ray or self.processes:
                raise InputError("concurrency plays on threads of its own, here. Leave out threads, processes and ray.")

    @property
    def folder(self) -> Path | None:
        """Where finished work is kept."""
        return None if self.resume is None else expand_home(self.resume)

    @property
    def about(self) -> dict[str, Any]:
        """Those of these that change figures."""
        concurrency = "given" if self.concurrency else "not given"
        return {"on_illegal": self.on_illegal, "concurrency": concurrency, "fixed_order": bool(self.fixed_order)}

    def require_names(self, agents: Sequence[Any]) -> None:
        """Refuse agents that cannot be loaded in another process, if the games may be played in one."""
        for agent in agents if self.processes or self.ray else ():
            if not isinstance(agent, AgentSource):
                raise InputError(
                    f"Workers load their own agents, so give {brief(agent)} by its name, path or file.py:name."
                )
