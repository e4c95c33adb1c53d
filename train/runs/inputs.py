"""All that a run reads besides its settings: other agents' files, and the user's classes. Each is read once."""

import functools
import inspect
import linecache
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ...agents.base import NetworkClass, OwnNetwork
from ...agents.loading import AgentSource, read_agent
from ...arena.runner.identity import input_hashes
from ...support.checks import InputError, one_of, quoted
from ...support.user_code.arguments import parameters_of, with_defaults
from ...support.user_code.references import UserCode, read_class
from ..settings import ALGORITHMS, Settings

Reader = Callable[[str], AgentSource]
OwnAlgorithm = type | UserCode | None
"""A user's subclass, the code that holds one, or None for PPO."""
POSITIONAL = {"algorithm_kwargs": 2, "network_kwargs": 0}
"""The parameters that the trainer fills itself: an algorithm gets the settings and the network."""
_LIBRARIES = ("chupate", "torch", "stable_baselines3", "sb3_contrib", "abc", "builtins", "typing")


def read_algorithm(given: Any) -> OwnAlgorithm:
    """From a built-in name, `file.py:Class` or a class."""
    if isinstance(given, str) and ":" not in given and not given.endswith(".py"):
        given = ALGORITHMS[one_of("algorithm", given.lower(), ALGORITHMS)]
    return read_class("--algorithm", given)


def reader(networks: Sequence[OwnNetwork], folder: Path = Path()) -> Reader:
    """Reads the file behind each name once, however often it is asked."""
    return functools.cache(lambda name: read_agent(name, networks=networks, folder=folder))


@dataclass(frozen=True)
class Inputs:
    """It can be sent to another process or machine."""

    opponents: tuple[AgentSource, ...]
    eval_opponent: AgentSource
    init: AgentSource | None
    networks: tuple[OwnNetwork, ...]
    """The learner's class, if it is the user's, and then any others that opponents are built with."""
    algorithm: OwnAlgorithm
    working_folder: Path
    """Where a new run has looked relative names up."""

    @classmethod
    def read(cls, settings: Settings, networks: Sequence[OwnNetwork], algorithm: OwnAlgorithm, read: Reader) -> Self:
        opponents = tuple(map(read, settings.named_opponents))
        init = read(settings.init) if settings.init else None
        if init and (init.kind != "checkpoint" or init.deals):
            raise InputError(f"{settings.init} has no weights to train. Start from ppo, a checkpoint or a run.")
        return cls(opponents, read(settings.eval_opponent), init, tuple(networks), algorithm, Path.cwd())

    @property
    def agent_hashes(self) -> dict[str, str]:
        sources = [*self.opponents, self.eval_opponent, *filter(None, [self.init])]
        return input_hashes([source.name for source in sources], [replace(source, networks=()) for source in sources])

    @property
    def _code(self) -> list[tuple[str, UserCode]]:
        named = [*(("--network", network) for network in self.networks), ("--algorithm", self.algorithm)]
        return [(flag, code) for flag, code in named if isinstance(code, UserCode)]

    @property
    def code_hashes(self) -> dict[str, list[str]]:
        return {f"{flag} {code.name}": sorted(code.hashes.values()) for flag, code in self._code}

    @property
    def flags(self) -> str:
        """The user's classes as a command line names them, after a space."""
        return "".join(f" {flag} {quoted(code)}" for flag, code in self._code if str(code) not in ALGORITHMS.values())


def with_class_defaults(settings: Settings, network: NetworkClass, algorithm: Callable[..., object]) -> Settings:
    name = "algorithm_kwargs"
    arguments = {name: with_defaults(name, algorithm, settings.algorithm_kwargs, POSITIONAL[name])}
    if not settings.init:  # there, the checkpoint's arguments come before the defaults
        width = {"width": settings.width} if "width" in parameters_of(network) else {}
        arguments["network_kwargs"] = with_defaults("network_kwargs", network, width | settings.network_kwargs)
        if "width" not in settings.network_kwargs:
            arguments["network_kwargs"].pop("width", None)  # it has a setting of its own
    return settings.changed(arguments)


def source_files(classes: Iterable[object]) -> list[tuple[str, bytes]]:
    """The names and contents of the files, or notebook cells, that define some classes and their own parents."""
    files = []
    for given in filter(None, classes):
        if isinstance(given, UserCode) and given.file:
            files += [(file.path.relative_to(given.folder).as_posix(), file.content) for file in given.beside.values()]
            if given.module not in given.beside:
                files.append((given.file.path.name, given.file.content))
            continue
        kind = given.load() if isinstance(given, UserCode) else getattr(given, "func", given)  # a partial's
        for parent in getattr(kind, "__mro__", [kind]):
            if str(getattr(parent, "__module__", "")).partition(".")[0] not in _LIBRARIES:
                files += _defining_files(parent)
    return files


def _defining_files(kind: object) -> list[tuple[str, bytes]]:
    """They are found by the functions' code, since `inspect` cannot find a class in a notebook."""
    functions = [inspect.unwrap(member) for member in (kind, *vars(kind).values()) if inspect.isfunction(member)]
    paths = {function.__code__.co_filename for function in functions if inspect.isfunction(function)}
    files = []
    for path in sorted(paths or {getattr(inspect.getmodule(kind), "__file__", None) or ""}):
        linecache.checkcache(path)
        if text := "".join(linecache.getlines(path)):
            files.append((Path(path).name if path.endswith(".py") else "cell.py", text.encode()))
    return files
