"""How commands take agents: by name, with --network for a checkpoint of one's own class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import tyro

from ..agents.loading import AgentSource, read_agent
from ..envs.rules import Rules
from ..support.checks import InputError
from ..support.user_code import read_class
from .output import given

_HELP = "The class of a checkpoint that holds your own network. Repeat the flag for each such class."

Networks = Annotated[
    tyro.conf.UseAppendAction[tuple[str, ...]],
    tyro.conf.arg(metavar="FILE.py:CLASS", help=_HELP, help_behavior_hint=""),
]


def read_agents(names: Sequence[str], networks: Sequence[str]) -> list[AgentSource]:
    """Read each agent's file, once. A --network that none of them is built with is refused."""
    classes = [read_class("--network", reference) for reference in networks]
    sources = {name: read_agent(name, networks=classes) for name in dict.fromkeys(names)}
    if classes:
        from ..agents.networks.checkpoint import own_class_for

        used = [own_class_for(source) for source in sources.values()]
        for code in classes:
            if code not in used:
                raise InputError(f"--network {code} has no effect: none of these agents is a checkpoint of that class.")
    return [sources[name] for name in names]


def seated_against(
    others: list[AgentSource], rules: Rules, arguments: Sequence[str]
) -> tuple[AgentSource | list[AgentSource], Rules]:
    """The opponents and rules for `evaluate`. One opponent fills the table, and several set its size."""
    if not others:
        raise InputError("Name an opponent, such as heuristic.")
    if len(others) == 1:
        return others[0], rules
    return others, rules if "players" in given(arguments) else replace(rules, players=len(others) + 1)
