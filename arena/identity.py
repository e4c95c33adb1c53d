"""Telling a result's agents apart: by their names, and by the hashes of their files."""

import collections
from collections.abc import Sequence

from ..agents.loading import AgentSource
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
    An SB3 model's statistics follow it, as "NAME (VecNormalize)".
    """
    files = [source.file.sha256 if source and source.file else None for source in sources]
    hashes = {}
    for name, label, source, file in zip(names, distinct(names), sources, files, strict=True):
        if source and file:
            is_ambiguous = len({each for other, each in zip(names, files, strict=True) if other == name and each}) > 1
            hashes[label if is_ambiguous else source.name] = file
        if source and source.statistics:
            hashes[f"{source.name} (VecNormalize)"] = source.statistics.sha256
        for code in (source.code, *source.networks) if source else ():
            if isinstance(code, UserCode):
                hashes |= {path: sha256 for path, sha256 in code.hashes.items() if sha256 != file}
    return hashes
