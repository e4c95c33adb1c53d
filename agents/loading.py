"""From a name, a path or a reference to an agent. Torch is imported only for an agent that needs it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from ..support.checks import InputError, brief, suggest, whole
from ..support.files import FileCopy
from ..support.user_code import UserCode, read_class
from .adapters.plain import PlainAgent
from .adapters.sb3_files import read_statistics
from .base import Agent
from .limits import MAX_WEIGHTS_BYTES, NetworkClass, OwnNetwork
from .montecarlo import DEFAULT_DEALS, MonteCarloAgent
from .scripted import HeuristicAgent, RandomAgent

AGENT_FILE, SNAPSHOTS = "agent.safetensors", "snapshots"
SEARCH_DEALS, MAX_SEARCH_DEALS = 256, 20_000
CFR_ITERATIONS = 300

BUILT_IN = {
    "random": "Picks uniformly among the legal actions.",
    "heuristic": "A scripted player: long suits first, Sotas last. The yardstick.",
    "montecarlo": f"Plays every legal action out on {DEFAULT_DEALS} guessed deals. montecarlo-N guesses N.",
    "search": "The strongest agent: it reads the others' choices, and looks ahead with ppo. Today it is search-v1.",
    "ppo": "A network trained by self-play for every table, on the observation alone. Today it is ppo-v1.",
    "ppo-memory": "The strongest network: ppo, trained on to read the history. Today it is ppo-memory-v1.",
    "ppo-sober": "ppo, trained on to drink less than the others. Today it is ppo-sober-v1.",
    "cfr": f"For the small decks: all but unbeatable, from {CFR_ITERATIONS} iterations of CFR+. cfr-N makes N.",
    "search-v1": f"Always ppo-v1 on {SEARCH_DEALS} guessed deals: cite this name. search-N and search-v1-N guess N.",
    "ppo-v1": "Always the same weights: cite this name.",
    "ppo-memory-v1": "Always the same weights: cite this name.",
    "ppo-sober-v1": "Always the same weights: cite this name.",
}
_LATEST = {"ppo": "ppo-v1", "ppo-memory": "ppo-memory-v1", "ppo-sober": "ppo-sober-v1"}
_MONTECARLO = re.compile(r"montecarlo(?:-(\d{1,12}))?")
_CFR = re.compile(r"cfr(?:-(\d{1,12}))?")
_SEARCH = re.compile(r"search(?:-v1)?(?:-(?P<deals>\d{1,12}))?(?:@(?P<network>.*))?", re.DOTALL)


@dataclass(frozen=True)
class AgentSource:
    """An agent's name, parsed, with its file as it was then. It can be sent to another process or machine."""

    name: str
    """As the user gave it."""
    kind: Literal["built-in", "checkpoint", "sb3", "code"]
    """A shipped network counts as a checkpoint, and so does a search, by the network under it."""
    target: str
    """The name without its prefixes."""
    greedy: bool = True
    """Whether a network plays its likeliest action."""
    file: FileCopy | None = None
    """The weights, the zip or the Python file."""
    code: UserCode | None = None
    """A bot's code."""
    networks: tuple[OwnNetwork, ...] = ()
    """The classes that the user has allowed a checkpoint to be built with."""
    statistics: FileCopy | None = None
    """What VecNormalize saved for an SB3 model."""
    deals: int | None = None
    """For a search, the deals that it guesses."""
    told: "AgentSource | None" = None
    """For a search, the agent that it knows to be in every other seat."""

    def load(self, seed: int | None = None) -> Agent:
        """A new agent, from the bytes that were read. The `seed` governs its own random choices."""
        agent = self._build(seed)
        agent.loaded_from = self
        return agent

    def _build(self, seed: int | None) -> Agent:
        if self.code:
            scope = self.code.scope()
            return PlainAgent(self.name, self.code.load(scope), seed, scope.entered)
        if self.file is None:
            if budget := _MONTECARLO.fullmatch(self.target):
                return MonteCarloAgent(self.name, seed, int(budget[1] or DEFAULT_DEALS))
            if budget := _CFR.fullmatch(self.target):
                from .cfr import CFRAgent

                return CFRAgent(self.name, seed, int(budget[1] or CFR_ITERATIONS))
            return (RandomAgent if self.target == "random" else HeuristicAgent)(self.name, seed)
        if self.kind == "sb3":
            from .adapters.sb3 import load_sb3

            return load_sb3(self.name, self.file, self.statistics, seed, self.greedy)
        from .networks.agent import NetworkAgent
        from .networks.checkpoint import load_network

        network, value_unit = load_network(self.file, self.networks)
        player = NetworkAgent(self.name, network, seed, self.greedy, value_unit)
        if self.deals is None:
            return player
        from .search import SearchAgent

        return SearchAgent(self.name, player, self.deals, seed, self.told.load(0) if self.told else None)


def load_agent(
    agent: Any,
    seed: int | None = None,
    *,
    greedy: bool = True,
    network: NetworkClass | str | None = None,
) -> Agent:
    """Load an agent by name.

    Args:
        agent: A built-in name, a checkpoint, a run folder, `file.py:name`, `module:name` or `sb3:model.zip`. Or
            your own function, object or class, which is given the interface of an `Agent`.
        seed: Governs the agent's own random choices.
        greedy: Whether a network plays its likeliest action. If not, or with the prefix `sample:`, it samples.
        network: For a checkpoint of one's own class: that class, or `file.py:Class`. Other agents need none.
    """
    if callable(agent) or (hasattr(agent, "act") and not isinstance(agent, Agent)):
        own = as_agent(agent)
        return own if seed is None else own.fork(seed)
    networks = [] if network is None else [own_class("network", network)]
    return read_agent(agent, greedy, networks).load(seed)


def own_class(option: str, given: Any) -> Any:
    """A class as it is, and `file.py:Class` as its code. Errors name the `option` that it was `given` for."""
    return read_class(option, given) if isinstance(given, str) else given


def read_agent(
    agent: str | os.PathLike[str], greedy: bool = True, networks: Sequence[OwnNetwork] = (), folder: Path = Path()
) -> AgentSource:
    """Parse a name and read its files: the one place that does either.

    Args:
        agent, greedy: As for `load_agent`.
        networks: The classes that a checkpoint may be built with.
        folder: Where relative paths start.
    """
    if not isinstance(agent, str | os.PathLike):
        raise InputError(f"load_agent takes a name or a path, not {brief(agent)}.")
    name = target = os.fspath(agent)
    if isinstance(agent, str):
        greedy, agent = greedy and not name.startswith("sample:"), name.removeprefix("sample:")
        target = agent.removeprefix("sb3:")
        if agent in ("random", "heuristic") or _MONTECARLO.fullmatch(agent) or _CFR.fullmatch(agent):
            return AgentSource(name, "built-in", target)
        if search := _SEARCH.fullmatch(agent):
            return _read_search(name, search, greedy, networks, folder)
        if agent.startswith("sb3:"):
            file = FileCopy.read(folder / Path(target).expanduser(), MAX_WEIGHTS_BYTES)
            return AgentSource(name, "sb3", target, greedy, file, statistics=read_statistics(file))
        if code := UserCode.read(agent, folder):
            return AgentSource(name, "code", target, file=code.file, code=code)
    file = FileCopy.read(_checkpoint_path(agent, folder), MAX_WEIGHTS_BYTES)
    return AgentSource(name, "checkpoint", target, greedy, file, networks=tuple(networks))


def _read_search(
    name: str, parts: re.Match[str], greedy: bool, networks: Sequence[OwnNetwork], folder: Path
) -> AgentSource:
    """`search-N@NETWORK`. The mark is no colon, since `search:name` is a function in a module called search."""
    deals = whole("search's deals", int(parts["deals"] or SEARCH_DEALS), 1, MAX_SEARCH_DEALS)
    if not greedy:
        raise InputError(f"{name}: a search takes its best action, and has no policy to sample from.")
    under = read_agent("ppo-v1" if parts["network"] is None else parts["network"], True, networks, folder)
    if under.kind != "checkpoint" or under.deals or not under.greedy:
        raise InputError(
            f"{name}: after the @ comes a shipped network, a checkpoint or a run folder, as in search@ppo."
        )
    return replace(under, name=name, deals=deals)


def _checkpoint_path(agent: str | os.PathLike[str], folder: Path) -> Path:
    """The weights behind a shipped agent's name, a run folder or a file."""
    if isinstance(agent, str) and agent.startswith("ppo") and agent in BUILT_IN:
        return Path(str(resources.files("chupate.checkpoints") / f"{_LATEST.get(agent, agent)}.safetensors"))
    name = os.fspath(agent)
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (never raises)
    if path.suffix.lower() == ".zip":
        raise InputError(
            f"{name} looks like an SB3 model, and loading one runs the pickles inside it. "
            f"If you trust the file, ask for sb3:{name}."
        )
    if path.suffix.lower() == ".py":
        raise InputError(f"Name the function or object in the file as well: {name}:my_bot.")
    if name and os.path.isdir(path):  # noqa: PTH112 (never raises)
        if not (path / AGENT_FILE).is_file():
            raise InputError(f"The folder {name} holds no {AGENT_FILE}, so it is not a run folder.")
        return path / AGENT_FILE
    if name and os.path.exists(path):  # noqa: PTH110 (never raises)
        return path
    if path.suffix or len(Path(name).parts) > 1 or name.startswith("."):
        raise InputError(f"There is no file or folder {name}.")
    raise InputError(
        f"Unknown agent {brief(name)}: no built-in, file or folder has that name. {suggest(name, BUILT_IN)}"
    )


def as_agent(agent: Any) -> Agent:
    """An agent from whatever a caller has: one already, something to load, a function, or an object with `act`."""
    if isinstance(agent, Agent):
        return agent
    if isinstance(agent, str | os.PathLike):
        return load_agent(agent)
    if isinstance(agent, AgentSource):
        return agent.load()
    return PlainAgent(str(getattr(agent, "name", getattr(agent, "__name__", type(agent).__name__))), agent)


def snapshots(run: Path) -> list[tuple[int, Path]]:
    """A run folder's snapshots, each with the decisions that it was trained on, oldest first."""
    found = (run / SNAPSHOTS).glob("*.safetensors")
    return sorted((int(path.stem), path) for path in found if path.stem.isdecimal())
