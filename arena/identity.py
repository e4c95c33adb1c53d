"""Telling a result's agents apart: by their names, and by the hashes of their files."""

import collections
from collections.abc import Sequence

from ..agents.loading import AgentSource, file_hashes
from ..support.user_code import UserCode


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with those that repeat numbered in order: "ppo (1)", "ppo (2)"."""
    totals, numbered = collections.Counter(names), []
    for place, name in enumerate(names):
        numbered.append(f"{name} ({names[: place + 1].count(name)})" if totals[name] > 1 else name)
    return numbered


def input_hashes(names: Sequence[str], sources: Sequence[AgentSource | None]) -> dict[str, str]:
    """The SHA-256 of each agent's file by its name, and of any other code that it ran by that file's path.

    Where one name stands for different files, as when a run was loaded twice as it trained, the names are numbered.
    """
    hashes = file_hashes(sources)
    for label, source in zip(distinct(names), sources, strict=True):
        if source is None:
            continue
        if (
            source.file
            and len({each.file.sha256 for each in sources if each and each.file and each.name == source.name}) > 1
        ):
            hashes.pop(source.name, None)
            hashes[label] = source.file.sha256
        for code in (source.code, *source.networks):
            if isinstance(code, UserCode):
                own = source.file and source.file.sha256
                hashes |= {path: sha256 for path, sha256 in code.hashes.items() if sha256 != own}
    return hashes
