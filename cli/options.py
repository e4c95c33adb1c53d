"""Reading a command line into a dataclass, and the flags that name agents and say how their games are played."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from ..agents.loading import AGENT_FILE, BUILT_IN, AgentSource, read_agent
from ..arena.evaluation import Opponents
from ..arena.runner.options import Keywords, OnIllegal
from ..envs.rules import RULE_NAMES, Rules
from ..support.checks import InputError, number, read_count
from ..support.files import expand_home
from ..support.user_code.references import read_class
from .output import Output

Options = TypeVar("Options")
_HELP = "The class of a checkpoint that holds your own network. Repeat the flag for each such class."

Networks = Annotated[
    tyro.conf.UseAppendAction[tuple[str, ...]],
    tyro.conf.arg(metavar="FILE.py:CLASS", help=_HELP, help_behavior_hint=""),
]
OneAgent = Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]
Agents = Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENTS")]


def parse(options: type[Options], command: str, arguments: Sequence[str]) -> tuple[Options, set[str]]:
    """A dataclass of options from a command line, and the names of those that were typed."""
    markers = [tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone]
    typed = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    registry = ConstructorRegistry()

    def count(word: str) -> int:
        flags = [earlier for earlier in typed[: typed.index(word)] if earlier.startswith("--")]
        try:
            return read_count(flags[-1], word)
        except InputError as error:  # tyro would drop a ValueError's reason when the flag takes several values
            raise SystemExit(str(error)) from None

    @registry.primitive_rule
    def read_counts_and_paths(flag: PrimitiveTypeInfo) -> PrimitiveConstructorSpec | None:
        if flag.type not in (int, Path):
            return None
        return PrimitiveConstructorSpec(
            nargs=1,
            metavar=flag.type.__name__.upper(),
            instance_from_str=lambda words: count(words[0]) if flag.type is int else expand_home(words[0]),
            is_instance=lambda value: isinstance(value, flag.type),
            str_from_instance=lambda value: [str(value)],
        )

    parsed = tyro.cli(options, prog=f"chupate {command}", args=arguments, config=markers, registry=registry)
    return parsed, {word[2:].replace("-", "_").removeprefix("no_") for word in typed if word.startswith("--")}


@dataclass(frozen=True, kw_only=True)
class PlayOptions:
    """The flags of every command that plays agents against each other."""

    rules: Rules
    network: Networks = ()
    seed: int = 0
    """Governs the deals, the agents' own chance, and every other random choice."""
    threads: Annotated[int | None, tyro.conf.arg(aliases=["--workers"])] = None
    """The most cores to use. It changes no figure."""
    ray: str | None = None
    """Play on the Ray cluster at this address. It changes no figure."""
    concurrency: int | None = None
    """For a bot that waits, such as a language model: keep this many of its calls in flight."""
    on_illegal: OnIllegal = "raise"
    """Whether an illegal answer stops the command, is replaced by a random legal move, or loses the game."""

    @property
    def keywords(self) -> Keywords:
        """These flags as `evaluate` takes them. A command may always start processes."""
        where = Keywords(threads=self.threads, processes=self.ray is None and self.concurrency is None, ray=self.ray)
        return where | {"concurrency": self.concurrency, "on_illegal": self.on_illegal}


@dataclass(frozen=True, kw_only=True)
class TestOptions(PlayOptions, Output):
    """Those of a command that can stop when its answer is known."""

    sequential: bool = False
    """Stop once the answer is better, worse or equal. --games is then the most to play."""
    margin: float | None = None
    """With --sequential: the difference, in points, below which it says equal. By default 1."""

    @property
    def test_keywords(self) -> dict[str, Any]:
        margin = None if self.margin is None else number("--margin", self.margin, 0, 20) / 100
        return {**self.keywords, "seed": self.seed, "sequential": self.sequential, "margin": margin}


def read_agents(names: Sequence[str], networks: Sequence[str]) -> list[AgentSource]:
    """Read each agent's file, once. A --network that none of them is built with is refused."""
    classes = [read_class("--network", reference) for reference in networks]
    sources = {name: read_agent(name, networks=classes) for name in dict.fromkeys(names)}
    if classes:
        from ..agents.networks.checkpoint import require_used

        require_used(classes, sources.values())
    return [sources[name] for name in names]


def seated_against(others: list[AgentSource], rules: Rules, typed: set[str]) -> tuple[Opponents, Rules]:
    """The opponents and rules for `evaluate`. One opponent fills the table, and several set its size."""
    if not others:
        raise InputError("A game needs two agents at least. Name them, as in: ppo heuristic")
    if len(others) == 1:
        return others[0], rules
    return others, rules if "players" in typed else replace(rules, players=len(others) + 1)


def holds_games(name: str) -> bool:
    """Whether a name is that of saved games, and not of an agent."""
    path = expand_home(name)
    is_agent = name in BUILT_IN or os.path.exists(path / AGENT_FILE)  # noqa: PTH110 (never raises)
    return not is_agent and (path.suffix == ".json" or any(path.glob("*.json")))


def refuse_playing_flags(typed: set[str], given: str) -> None:
    if flags := typed & {"games", "sequential", "concurrency", "on_illegal", *RULE_NAMES}:
        raise InputError(f"--{min(flags).replace('_', '-')} is for games yet to be played, so it goes without {given}.")
