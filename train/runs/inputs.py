"""All that a run reads besides its settings: other agents' files, and the user's classes. Each is read once."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ...agents.limits import OwnNetwork
from ...agents.loading import AgentSource, read_agent
from ...arena.runner.identity import input_hashes
from ...support.checks import InputError, quoted
from ...support.user_code.references import UserCode
from ..settings import Settings

Reader = Callable[[str], AgentSource]
OwnAlgorithm = type | UserCode | None
"""A user's subclass, the code that holds one, or None for PPO."""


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
    """Where relative names were looked up."""

    @classmethod
    def read(
        cls,
        settings: Settings,
        networks: Sequence[OwnNetwork] = (),
        algorithm: OwnAlgorithm = None,
        folder: Path = Path(),
        with_init: bool = True,
        read: Reader | None = None,
    ) -> Self:
        """`read` is the caller's own reader, if it has read some of these files already."""
        read = read or reader(networks, folder)
        opponents = tuple(map(read, settings.named_opponents))
        init = read(settings.init) if settings.init and with_init else None
        if init and (init.kind != "checkpoint" or init.deals):
            raise InputError(f"{settings.init} has no weights of its own. Start from ppo, a checkpoint or a run.")
        return cls(opponents, read(settings.eval_opponent), init, tuple(networks), algorithm, folder.resolve())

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
        return "".join(f" {flag} {quoted(code)}" for flag, code in self._code)
