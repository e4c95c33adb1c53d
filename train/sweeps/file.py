"""A sweep's TOML file: settings that all runs share, a grid of those that vary, any variants, and the seeds."""

import functools
import hashlib
import itertools
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from ...arena.evaluation import MAX_GAMES
from ...envs.rules import SMALL_DECKS, Rules
from ...support.checks import InputError, brief, count, errors_at, one_of, suggest
from ...support.files import check_version, expand_home, read_toml
from ...support.seeds import MAX_SEED
from ...support.user_code.arguments import parameters_of, takes
from ...support.user_code.references import UserCode, read_class
from ...support.validation import Count, Model, checked_by
from ..runs.inputs import POSITIONAL, OwnAlgorithm, read_algorithm, with_class_defaults
from ..settings import Name, Settings, unused_by

FORMAT_VERSION = 1
MAX_RUNS = 10_000
_CLASSES = ("network", "algorithm")
_BUDGET = {"minutes", "steps"}
_SET_BY_THE_SWEEP = {
    "seed": "List the seeds at the top: seeds = [1, 2, 3].",
    "out": "Use --out.",
    "threads": "Each run takes one core, or one for each of its processes; use --workers.",
}

Table = dict[str, Any]


def _table(title: str, table: object) -> Table:
    """Some settings. Each argument of a class gets an entry of its own, as in "algorithm_kwargs.magnet"."""
    if not isinstance(table, Mapping) or not all(isinstance(name, str) for name in table):
        raise InputError(f"{title} must be a table of settings: [{title}].")
    flat: Table = {}
    for name, value in table.items():
        if name in _SET_BY_THE_SWEEP:
            raise InputError(f"The sweep sets {name} itself. {_SET_BY_THE_SWEEP[name]}")
        if name in SweepFile.model_fields:
            raise InputError(f"{name} belongs at the top of the file, and not under [{title}].")
        is_arguments = _plain(name) in POSITIONAL and isinstance(value, Mapping)
        flat |= {f"{name}.{key}": argument for key, argument in value.items()} if is_arguments else {name: value}
    return flat


def _listed(name: str, values: object) -> list[object]:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(values, list | tuple | range) or not values:
        raise InputError(f"{name}={brief(values)} must be a list of one value or more.")
    return list(values)


def _seeds(name: str, values: object) -> list[int]:
    seeds = [count("a seed", seed, 0, MAX_SEED) for seed in _listed(name, values)]
    if len(set(seeds)) < len(seeds):
        raise InputError("A seed is listed twice. The same run would be counted twice.")
    return seeds


def _grid(title: str, table: object) -> Table:
    return {name: _listed(name, values) for name, values in _table(title, table).items()}


def _named_tables(title: str, tables: object) -> dict[str, Table]:
    if not isinstance(tables, Mapping) or not all(re.fullmatch(r"\w[\w -]*", str(name)) for name in tables):
        raise InputError("Give each variant a table, named in letters, digits and dashes: [variants.NAME].")
    return {str(name): _table(f"{title}.{name}", table) for name, table in tables.items()}


class SweepFile(Model):
    """A sweep as it is written."""

    format_version: int = FORMAT_VERSION
    seeds: Annotated[list[int], checked_by(_seeds)] = Field([1, 2, 3])
    metric: Literal["win_rate", "exploitability"] = "win_rate"
    baseline: Name | None = None
    opponent: Name = "heuristic"
    games: Count = Field(40_000, ge=1, le=MAX_GAMES)
    eval_seed: Count = Field(0, ge=0, le=MAX_SEED)
    settings: Annotated[Table, checked_by(_table)] = Field({})
    grid: Annotated[Table, checked_by(_grid)] = Field({})
    test_rules: Annotated[Table, checked_by(_grid)] = Field({})
    variants: Annotated[dict[str, Table], checked_by(_named_tables)] = Field({})


@dataclass(frozen=True)
class Variant:
    """A method. A sweep that names none has one, with no name."""

    name: str
    settings: Table
    networks: tuple[UserCode, ...]
    algorithm: OwnAlgorithm
    label: str
    """What a figure calls it."""

    @functools.cached_property
    def classes(self) -> dict[str, Callable[..., Any]]:
        """By the setting that holds its arguments. The built-in ones would import torch, so they have stand-ins."""
        return {
            "network_kwargs": self.networks[0].load() if self.networks else _default_network,
            "algorithm_kwargs": self.algorithm.load() if isinstance(self.algorithm, UserCode) else _default_algorithm,
        }

    def completed(self, settings: Settings) -> Settings:
        """Settings as its run would record them. An argument that its classes do not take is refused."""
        settings = settings.for_network(bool(self.networks)).for_algorithm(self.classes["algorithm_kwargs"])
        return with_class_defaults(settings, *self.classes.values())

    def follows(self, name: str) -> bool:
        """Whether a shared or swept entry applies: not if the variant sets it, or its class lacks that argument."""
        setting, _, key = _plain(name).partition(".")
        is_taken = not key or setting not in POSITIONAL or takes(self.classes[setting], key, POSITIONAL[setting])
        is_taken &= name != "width" or "width" in parameters_of(self.classes["network_kwargs"])
        is_taken &= setting not in unused_by(self.classes["algorithm_kwargs"])
        synonyms = _BUDGET if name in _BUDGET else {_plain(name)}
        return is_taken and synonyms.isdisjoint(map(_plain, self.settings))


def _default_network(width: int | None = None) -> None: ...
def _default_algorithm(settings: Settings, network: object) -> None: ...


class Point(NamedTuple):
    """One variant at one combination of the grid."""

    variant: Variant
    settings: Settings
    cells: Table
    """The variant's name and the values of the grid, as cells of a CSV file."""
    grid_values: list[str]
    """Those that apply to it, as in "entropy=0.05"."""

    @property
    def legend(self) -> str:
        values = (re.sub(r"^\w+_kwargs\.", "", value) for value in self.grid_values)
        return ", ".join(filter(None, [self.variant.label, *values])) or "Mean"


class Sweep(NamedTuple):
    file: Path | None
    asked: SweepFile
    points: dict[str, Point]
    """By a label such as "entropy=0.05"."""

    def tests(self, label: str) -> dict[str, Rules]:
        """A point's tables of [test_rules], by names such as "draw=one". The other rules listed are at default."""
        tested = {_plain(name): values for name, values in self.asked.test_rules.items()}
        trained = vars(self.points[label].settings.first_rules())
        own = {name: value for name, value in trained.items() if name not in tested}
        changes = [(name, value) for name, values in tested.items() for value in values]
        with errors_at("[test_rules]"):
            return {f"{name}={_shown(value)}": Rules.from_options(own | {name: value}) for name, value in changes}


def read_sweep(study: object, networks: Sequence[str] = (), algorithm: str | None = None) -> Sweep:
    """From a file or a dictionary. The classes are for the variants that name none. All are loaded, to be checked."""
    own_networks = tuple(read_class("--network", name) for name in networks)
    own_algorithm = read_algorithm(algorithm)
    if isinstance(study, Mapping):
        return _parsed(None, dict(study), own_networks, own_algorithm)
    if not isinstance(study, str | os.PathLike):
        raise InputError(f"A sweep is a TOML file, or a dictionary of the same, and not {brief(study)}.")
    path = expand_home(study)
    written = read_toml(path)
    check_version(written.get("format_version", 1), FORMAT_VERSION, path)
    with errors_at(path):
        return _parsed(path, written, own_networks, own_algorithm)


def point_folder(out: Path, label: str, labels: Iterable[str]) -> Path:
    """A name that a person can read, unless the folder has an older one, or another label differs only in case."""
    older, readable = (out / _folder_name(label, letters) for letters in ("a-z0-9_", r"\w"))
    clashes = not readable.exists() and sum(other.lower() == label.lower() for other in labels) > 1
    return older if older.exists() or clashes else readable


def _folder_name(label: str, letters: str) -> str:
    """A name that every file system takes. A hash tells apart the labels that had to be changed."""
    name = label.replace(", ", ",")
    safe = re.sub(f"[^{letters}=,.-]+", "_", name).encode()[:100].decode(errors="ignore").rstrip(".")
    return name if safe == name else f"{safe}-{hashlib.sha256(label.encode()).hexdigest()[:6]}"


def _parsed(path: Path | None, written: Table, networks: tuple[UserCode, ...], algorithm: OwnAlgorithm) -> Sweep:
    written = {_plain(key): value for key, value in written.items()}
    for key in written.keys() & {*Settings.model_fields, *_CLASSES} - _SET_BY_THE_SWEEP.keys():
        raise InputError(f"{key} is a setting, so it belongs under [settings], [grid] or a variant.")
    file = SweepFile(**written)
    for name in file.grid:
        if name in _CLASSES:
            raise InputError(f"To compare several of {name}, give each its own table: [variants.NAME].")
        if _plain(name) in map(_plain, file.settings):
            raise InputError(f"{name} is under both [settings] and [grid]. Keep one.")
    shared = {name: value for name, value in file.settings.items() if name not in _CLASSES}
    variants = _variants(file, networks, algorithm)
    points = _points(variants, shared, file.grid, len(file.seeds))
    if file.baseline:
        one_of("baseline", file.baseline, dict.fromkeys(word for one in variants for word in (one.name, one.label)))
    decks = {point.settings.first_rules().deck for point in points.values()}
    if file.metric == "exploitability" and decks - SMALL_DECKS.keys():
        raise InputError("Exploitability is measured only on the small decks. Set deck = 8 or deck = 10.")
    return Sweep(path, file, points)


def _variants(file: SweepFile, networks: tuple[UserCode, ...], algorithm: OwnAlgorithm) -> list[Variant]:
    variants = []
    for name, table in (file.variants or {"": {}}).items():
        own = {option: file.settings[option] for option in _CLASSES if option in file.settings} | table
        code = {option: _code(option, own.pop(option)) for option in _CLASSES if option in own}
        own_networks = (code["network"], *networks[1:]) if "network" in code else networks
        if not isinstance(label := own.pop("label", name), str):
            raise InputError(f"label={brief(label)} must be text.")
        variants.append(Variant(name, own, own_networks, code.get("algorithm", algorithm), label))
    for flag, given in (("--network", networks and networks[0]), ("--algorithm", algorithm)):
        if given and not any(given in (*variant.networks, variant.algorithm) for variant in variants):
            raise InputError(f"{flag} {given} has no effect, since the sweep names its own for every run.")
    return variants


def _code(option: str, reference: object) -> Any:
    if not isinstance(reference, str):
        raise InputError(f"{option}={brief(reference)} must be text, as in 'file.py:Class': other processes load it.")
    return read_class(option, reference) if option == "network" else read_algorithm(reference)


def _points(variants: list[Variant], shared: Table, grid: Table, seeds: int) -> dict[str, Point]:
    applying = [[name for name in (*shared, *grid) if variant.follows(name)] for variant in variants]
    runs = seeds * sum(math.prod(len(grid[name]) for name in grid if name in names) for names in applying)
    if runs > MAX_RUNS:
        raise InputError(f"This sweep has {brief(runs)} runs, and the limit is {MAX_RUNS:,}.")
    for name in (*shared, *grid):
        if not any(name in names for names in applying):
            _refuse_idle(name, variants)

    points, seen = {}, set()
    for variant, names in zip(variants, applying, strict=True):
        common = {name: value for name, value in shared.items() if name in names} | variant.settings
        swept = [name for name in grid if name in names]
        for values in itertools.product(*(grid[name] for name in swept)):
            point = dict(zip(swept, values, strict=True))
            settings = variant.completed(Settings().changed(common | point))
            words = [variant.name, *(f"{name}={_shown(value)}" for name, value in point.items())]
            label = ", ".join(filter(None, words)) or "settings"
            if (key := (repr(settings), variant.networks, variant.algorithm)) in seen:
                raise InputError(f"{label} is listed twice, or under two names. The same run would be counted twice.")
            seen.add(key)
            cells: Table = {"variant": variant.name} if variant.name else {}
            cells |= {_plain(name): _cell(settings, name) for name in grid}
            points[label] = Point(variant, settings, cells, words[1:])
    return points


def _refuse_idle(name: str, variants: list[Variant]) -> None:
    setting, _, key = _plain(name).partition(".")
    if key and setting in POSITIONAL:
        parameters = (list(parameters_of(variant.classes[setting])) for variant in variants)
        known = [name for names in parameters for name in names[POSITIONAL[setting] :]]
        if key not in known:
            raise InputError(f"No class of this sweep takes {name}. {suggest(key, known)}".strip())
    raise InputError(f"{name} has no effect, since every variant sets it itself or has a class that does not take it.")


def _plain(name: object) -> str:
    return str(name).replace("-", "_")


def _cell(settings: Settings, name: str) -> object:
    """A setting as it was understood, so that "1M" is a number. A list of one value is that value."""
    setting, _, key = _plain(name).partition(".")
    value = getattr(settings, setting).get(key) if key else getattr(settings, setting)
    if isinstance(value, tuple) and len(value) == 1:
        return value[0]
    return _shown(value) if isinstance(value, tuple | list | dict) else value


def _shown(value: object) -> str:
    if isinstance(value, str | os.PathLike | np.generic):
        return str(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
