"""Loading the agents, and saying who played: their names, their files' hashes, and the `identity` that they declare."""

import collections
import os
import warnings
from collections.abc import Sequence
from typing import Any

from ...agents.adapters.plain import PlainAgent
from ...agents.base import Agent, parts_of
from ...agents.loading import AgentLike, AgentSource, load_agent, read_agent
from ...agents.mixtures import Mixture
from ...envs.rules import Rules, as_stored
from ...support.checks import InputError, brief
from ...support.user_code.references import UserCode
from .options import Options
from .resuming import check_unchanged


def load_agents(given: Sequence[AgentLike], rules: Rules, options: Options, **arguments: object) -> list[Agent]:
    """Load the agents that are to play. A resume is refused unless they, the rules and `arguments` are as before."""
    # Read every file first, since building an agent can take seconds.
    sources = [read_agent(agent) if isinstance(agent, str | os.PathLike) else agent for agent in given]
    for source in sources:
        if (options.processes or options.ray) and not isinstance(source, AgentSource):
            raise InputError(
                f"Workers load their own agents, so give {brief(source)} by its name, path or file.py:name."
            )
    agents = [load_agent(source).under(rules) for source in sources]
    warn_of_other_rules(agents, rules)
    if options.folder:
        labelled = dict(zip(distinct([agent.name for agent in agents]), agents, strict=True))
        mixtures = [agent for agent in agents if isinstance(agent, Mixture)]
        facts = {
            "agents": [agent.name for agent in agents],
            "sha256": played_hashes(agents),
            "rules": as_stored(rules),
            "identities": {label: identity_of(agent) for label, agent in labelled.items()},
            "greedy": [network.greedy for agent in agents for network in networks_in(agent)],
            "members": [member.name for mixture in mixtures for member in mixture.members],
            "weights": [weight for mixture in mixtures for weight in mixture.weights],
            "on_illegal": options.on_illegal,
            "concurrency": "given" if options.concurrency else "not given",
        }
        unidentified = [label for label, agent in labelled.items() if not _is_identified(agent)]
        check_unchanged(options.folder, facts | arguments, unidentified)
    return agents


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with those that repeat numbered in order: "ppo (1)", "ppo (2)"."""
    totals = collections.Counter(names)
    return [f"{name} ({names[:end].count(name)})" if totals[name] > 1 else name for end, name in enumerate(names, 1)]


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
            versions = {digest for other, digest in zip(names, own, strict=True) if other == name and digest}
            hashes[label if len(versions) > 1 else name] = sha256
        if source and source.statistics:
            hashes[f"{name} (VecNormalize)"] = source.statistics.sha256
        for code in (source.code, *source.networks) if source else ():
            if isinstance(code, UserCode):
                hashes |= {path: digest for path, digest in code.hashes.items() if digest != sha256}
    return hashes


def played_hashes(agents: Sequence[Agent]) -> dict[str, str]:
    """`input_hashes` for loaded agents and those inside them. A network that differs from its file is hashed anew."""
    agents = [*agents, *(member for agent in agents if agent.contract.mixes for member in agent.inner_agents)]
    wrapped = (part for agent in agents if isinstance(agent, PlainAgent) for part in parts_of(agent)[1:])
    agents = [*agents, *(part for part in wrapped if part.loaded_from)]
    networks = [[] if agent.contract.mixes else networks_in(agent) for agent in agents]
    unsaved = [next(filter(None, (network.unsaved_sha256() for network in own)), None) for own in networks]
    return input_hashes([agent.name for agent in agents], [agent.loaded_from for agent in agents], unsaved)


def identity_of(agent: Agent) -> str | None:
    """What an agent declares itself to be, followed by what the agents inside it declare."""
    return "; ".join(filter(None, map(_declared, parts_of(agent)))) or None


def _declared(agent: Agent) -> str | None:
    player = getattr(agent, "_player" if isinstance(agent, PlainAgent) else "network", None)
    holders = [agent] if isinstance(player, Agent) else [agent, player, getattr(player, "__self__", None)]
    values = (getattr(holder, "identity", None) for holder in holders)
    # A method or a layer of that name, such as nn.Identity(), declares nothing.
    return next((str(value) for value in values if value is not None and not callable(value)), None)


def _is_identified(agent: Agent) -> bool:
    """Whether we would notice another agent in its place: by a name, a hash or a declared identity."""
    source, is_our_code = agent.loaded_from, agent.contract.trusted
    is_hashed = source and source.file and all(isinstance(code, UserCode) and code.file for code in source.networks)
    if _declared(agent) or is_hashed or (is_our_code and (source or hasattr(agent, "unsaved_sha256"))):
        return True
    is_our_wrapper = agent._built_in and agent.inner_agents  # noqa: SLF001 (a mixture or a search)
    return bool(is_our_wrapper) and all(map(_is_identified, agent.inner_agents))


def warn_of_other_rules(agents: Sequence[Agent], rules: Rules) -> None:
    for name, trained in {part.name: part.trained_on for agent in agents for part in networks_in(agent)}.items():
        if unmet := [key for key, values in trained.items() if getattr(rules, key) not in values]:
            then = ", ".join(f"{key}={' or '.join(map(str, trained[key]))}" for key in unmet)
            now = ", ".join(f"{key}={getattr(rules, key)}" for key in unmet)
            warnings.warn(f"{name} was trained with {then}, and plays here with {now}.", stacklevel=5)


def networks_in(agent: Agent) -> list[Any]:
    """The `NetworkAgent`s among an agent and its parts. Naming that class would import torch."""
    return [part for part in parts_of(agent) if hasattr(part, "unsaved_sha256")]
