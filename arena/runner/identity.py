"""Saying who played: by name, by the hashes of their files, by what they declare, and by what they were trained for."""

import collections
import warnings
from collections.abc import Sequence
from typing import Any

from ...agents.adapters.plain import PlainAgent
from ...agents.base import Agent
from ...agents.loading import AgentSource
from ...agents.mixtures import Mixture
from ...envs.rules import Rules
from ...support.checks import InputError
from ...support.user_code.references import UserCode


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
    for name, label, source, sha256 in zip(names, distinct(names), sources, own, strict=True):
        if sha256:
            is_ambiguous = len({each for other, each in zip(names, own, strict=True) if other == name and each}) > 1
            hashes[label if is_ambiguous else name] = sha256
        if source and source.statistics:
            hashes[f"{name} (VecNormalize)"] = source.statistics.sha256
        for code in (source.code, source.modules, *source.networks) if source else ():
            if isinstance(code, UserCode):
                hashes |= {path: of_code for path, of_code in code.hashes.items() if of_code != sha256}
    return hashes


def played_hashes(agents: Sequence[Agent]) -> dict[str, str]:
    """`input_hashes` for loaded agents. A network that no file holds as it is now gets the hash of its weights."""
    agents = [*agents, *(member for agent in agents if agent.contract.mixes for member in agent.inner_agents)]
    wrapped = (part for agent in agents if isinstance(agent, PlainAgent) for part in _parts(agent)[1:])
    agents = [*agents, *(part for part in wrapped if part.loaded_from)]
    networks = [[] if agent.contract.mixes else networks_in(agent) for agent in agents]
    unsaved = [next(filter(None, (each.unsaved_sha256() for each in its)), None) for its in networks]
    return input_hashes([agent.name for agent in agents], [agent.loaded_from for agent in agents], unsaved)


def identity_of(agent: Agent) -> str | None:
    """What an agent declares itself to be, followed by what the agents inside it declare."""
    return "; ".join(filter(None, map(_declared, _parts(agent)))) or None


def load_in_worker(source: AgentSource, identity: str | None) -> Agent:
    """Load an agent again, and refuse if it is now another. A machine of a cluster has an environment of its own."""
    if (there := identity_of(agent := source.load())) != identity:
        raise InputError(f"{source.name} is {there!r} in a worker, and {identity!r} here. Give both one environment.")
    return agent


def _declared(agent: Agent) -> str | None:
    player = getattr(agent, "_player" if isinstance(agent, PlainAgent) else "network", None)
    holders = [agent] if isinstance(player, Agent) else [agent, player, getattr(player, "__self__", None)]
    values = (getattr(holder, "identity", None) for holder in holders)
    # A method or a layer of that name, such as nn.Identity(), declares nothing.
    return next((str(value) for value in values if value is not None and not callable(value)), None)


def is_identified(agent: Agent) -> bool:
    """Whether another agent in its place would show: in a name, a hash or a declared identity."""
    source, is_our_code = agent.loaded_from, agent.contract.trusted
    is_hashed = source and source.file and all(isinstance(code, UserCode) and code.file for code in source.networks)
    if _declared(agent) or is_hashed or (is_our_code and (source or hasattr(agent, "unsaved_sha256"))):
        return True
    is_our_wrapper = agent._built_in and agent.inner_agents  # noqa: SLF001 (a mixture or a search)
    return bool(is_our_wrapper) and all(map(is_identified, agent.inner_agents))


def ways_of_playing(agents: Sequence[Agent]) -> dict[str, list[Any]]:
    """What their names and hashes may not tell: which of their networks sample, and what each mixture holds."""
    mixtures = [agent for agent in agents if isinstance(agent, Mixture)]
    return {
        "greedy": [each.greedy for agent in agents for each in networks_in(agent)],
        "members": [member.name for each in mixtures for member in each.members],
        "weights": [weight for each in mixtures for weight in each.weights],
    }


def warn_of_other_rules(agents: Sequence[Agent], rules: Rules) -> None:
    """Say, in a line for each, which agents were never trained at such a table."""
    for name, trained in {each.name: each.trained_on for agent in agents for each in networks_in(agent)}.items():
        unmet = [key for key, values in trained.items() if getattr(rules, key) not in values]
        if unmet:
            then = ", ".join(f"{key}={' or '.join(map(str, trained[key]))}" for key in unmet)
            now = ", ".join(f"{key}={getattr(rules, key)}" for key in unmet)
            warnings.warn(f"{name} was trained with {then}, and plays here with {now}.", stacklevel=5)


def networks_in(agent: Agent) -> list[Any]:
    """The agents that play with a network, among this one and those that it is made of."""
    return [part for part in _parts(agent) if hasattr(part, "unsaved_sha256")]


def _parts(agent: Agent) -> list[Agent]:
    return [agent, *(part for inner in agent.inner_agents for part in _parts(inner))]
