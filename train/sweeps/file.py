"""A sweep's TOML file: settings that all runs share, a grid of those that vary, and the seeds."""

import hashlib
import itertools
import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...arena.evaluation import MAX_GAMES
from ...support.checks import InputError, brief, count, one_of
from ...support.files import check_version, read_toml
from ...support.seeds import MAX_SEED
from ..settings import Settings

FORMAT_VERSION = 1
MAX_RUNS = 10_000
_KEYS = ("format_version", "seeds", "opponent", "games", "eval_seed", "settings", "grid")
_SET_BY_THE_SWEEP = {
    "seed": "List the seeds at the top: seeds = [1, 2, 3].",
    "out": "Use --out.",
    "threads": "Each run takes one core; use --workers.",
}


@dataclass(frozen=True)
class Sweep:
    file: Path = field(compare=False)
    points: dict[str, Settings]
    """Each combination of the grid, by a label such as "entropy=0.05"."""
    seeds: list[int]
    opponent: str
    games: int
    eval_seed: int
    swept: dict[str, dict[str, Any]]
    """For each label, the values of the grid's settings, as cells of a CSV file."""


def read_sweep(path: Path) -> Sweep:
    found = read_toml(path)
    check_version(found.get("format_version", 1), FORMAT_VERSION, path)
    try:
        return _parsed(path, {key.replace("-", "_"): value for key, value in found.items()})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def folder_name(label: str) -> str:
    """A label as a name that every file system takes. A hash tells apart the labels that had to be changed."""
    name = label.replace(", ", ",")
    safe = re.sub(r"[^a-z0-9=,._-]+", "_", name)[:100].rstrip(".")
    return name if safe == name else f"{safe}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"


def _parsed(path: Path, found: dict[str, Any]) -> Sweep:
    for key in found:
        if key in vars(Settings()) and key not in _SET_BY_THE_SWEEP:
            raise InputError(f"{key} is a setting, so it belongs under [settings] or [grid].")
        one_of("key", key, _KEYS)
    shared, grid, seeds = found.get("settings", {}), found.get("grid", {}), found.get("seeds", [1, 2, 3])
    if not isinstance(shared, dict) or not isinstance(grid, dict):
        raise InputError("settings and grid must be tables: [settings] and [grid].")
    for name in (*shared, *grid):
        if name in _SET_BY_THE_SWEEP:
            raise InputError(f"The sweep sets {name} itself. {_SET_BY_THE_SWEEP[name]}")
        if name in _KEYS:
            raise InputError(f"{name} belongs at the top of the file, above [settings] and [grid].")
        if name in shared and name in grid:
            raise InputError(f"{name} is under both [settings] and [grid]. Keep one.")
    for name, values in {**grid, "seeds": seeds}.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{name}={brief(values)} must be a list of one value or more.")
    runs = len(seeds) * math.prod(map(len, grid.values()))
    if runs > MAX_RUNS:
        raise InputError(f"This sweep has {brief(runs)} runs, and the limit is {MAX_RUNS:,}.")

    points, swept = {}, {}
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        settings = Settings().changed(shared | point)
        label = ", ".join(f"{name}={_shown(value)}" for name, value in point.items()) or "settings"
        names = [name.replace("-", "_") for name in grid]
        points[label], swept[label] = settings, {name: _cell(getattr(settings, name)) for name in names}
    seeds = [count("a seed", seed, 0, MAX_SEED) for seed in seeds]
    if len(set(points.values())) * len(set(seeds)) < runs:
        raise InputError("A seed, or a value of the grid, is listed twice. The same run would be counted twice.")
    opponent = found.get("opponent", "heuristic")
    if not isinstance(opponent, str) or not opponent:
        raise InputError(f"opponent={brief(opponent)} must be one agent's name.")
    games = count("games", found.get("games", 40_000), 1, MAX_GAMES)
    return Sweep(
        path, points, seeds, opponent, games, count("eval_seed", found.get("eval_seed", 0), 0, MAX_SEED), swept
    )


def _cell(value: Any) -> Any:
    """A setting as it was understood, so that "1M" is a number. A list of one value is that value."""
    if isinstance(value, tuple):
        return value[0] if len(value) == 1 else _shown(value)
    return value


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
