"""Saying who played: by name, by the hashes of their files, and by what they were trained for."""

import collections
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from ..agents.base import Agent
from ..agents.loading import AgentSource
from ..agents.mixtures import Mixture
from ..envs.rules import Rules
from ..support.user_code import UserCode


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with those that repeat numbered in order: "ppo (1)", "ppo (2)"."""
    totals, numbered = collections.Counter(names), []
    for place, name in enumerate(names):
        numbered.append(f"{name} ({names[: place + 1].count(name)})" if totals[name] > 1 else name)
    return numbered


def input_hashes(
    names: Sequence[str], sources: Sequence[AgentSource | None], unsaved: Sequence[str | None] | None = None
) -> dict[str, str]:
    """The SHA-256 of each agent's file by its name, and of any other code that it ran by that file's path.

    Where one name stands for different files, as when a run was loaded twice as it trained, the names are numbered.
    An SB3 model's statistics follow it, as "NAME (VecNormalize)". `unsaved` has a hash for each agent whose weights
    are in no file.
    """
    files = [source.file.sha256 if source and source.file else None for source in sources]
    own = [weights or file for weights, file in zip(unsaved or files, files, strict=True)]
    hashes = {}
    for name, label, source, file, sha256 in zip(names, distinct(names), sources, files, own, strict=True):
        if sha256:
            is_ambiguous = len({each for other, each in zip(names, own, strict=True) if other == name and each}) > 1
            hashes[label if is_ambiguous else name] = sha256
        if source and source.statistics:
            hashes[f"{name} (VecNormalize)"] = source.statistics.sha256
        for code in (source.code, *source.networks) if source else ():
            if isinstance(code, UserCode):
                hashes |= {path: sha256 for path, sha256 in code.hashes.items() if sha256 != file}
    return hashes


def played_hashes(agents: Sequence[Agent]) -> dict[str, str]:
    """`input_hashes` for loaded agents. A network that no file holds as it is now gets the hash of its weights."""
    agents = [*agents, *(member for agent in agents if agent.contract.mixes for member in agent.inner_agents)]
    networks = [[] if agent.contract.mixes else list(_networks_in(agent)) for agent in agents]
    unsaved = [next(filter(None, (each.unsaved_sha256() for each in its)), None) for its in networks]
    return input_hashes([agent.name for agent in agents], [agent.loaded_from for agent in agents], unsaved)


def ways_of_playing(agents: Sequence[Agent]) -> dict[str, list[Any]]:
    """What their names and hashes may not tell: which of their networks sample, and what each mixture holds."""
    mixtures = [agent for agent in agents if isinstance(agent, Mixture)]
    return {
        "greedy": [each.greedy for agent in agents for each in _networks_in(agent)],
        "members": [member.name for each in mixtures for member in each.members],
        "weights": [weight for each in mixtures for weight in each.weights],
    }


def warn_of_other_rules(agents: Sequence[Agent], rules: Rules) -> None:
    """Say, in a line for each, which agents were never trained at such a table."""
    for name, trained in {each.name: each.trained_on for agent in agents for each in _networks_in(agent)}.items():
        unmet = [key for key, values in trained.items() if getattr(rules, key) not in values]
        if unmet:
            then = ", ".join(f"{key}={' or '.join(map(str, trained[key]))}" for key in unmet)
            now = ", ".join(f"{key}={getattr(rules, key)}" for key in unmet)
            warnings.warn(f"{name} was trained with {then}, and plays here with {now}.", stacklevel=5)


def _networks_in(agent: Agent) -> Iterator[Any]:
    """The agents that play with a network, among this one and those that it is made of."""
    if hasattr(agent, "unsaved_sha256"):
        yield agent
    for inner in agent.inner_agents:
        yield from _networks_in(inner)
