"""From a name, a path or a reference to an agent. Torch is imported only for an agent that needs it."""

import contextlib
import copy
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any, Literal, Protocol

from ..support.checks import InputError, brief, flag, suggest, whole
from ..support.files import FileCopy
from ..support.user_code.references import UserCode, read_class
from .adapters.plain import PlainAgent
from .adapters.sb3_files import read_modules_named, read_statistics
from .base import Agent
from .builtin.montecarlo import DEFAULT_DEALS, MonteCarloAgent
from .builtin.scripted import HeuristicAgent, RandomAgent
from .limits import MAX_WEIGHTS_BYTES, NetworkClass, OwnNetwork
from .mixtures import Mixture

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
_PREFIXES = {True: "greedy:", False: "sample:"}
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
    greedy: bool | None = None
    """Whether a network plays its likeliest action. None leaves that to its file."""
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
    modules: UserCode | None = None
    """For an SB3 model, the modules of the working folder that its pickles name."""

    def load(self, seed: int | None = None) -> Agent:
        """A new agent, from the bytes that were read. The `seed` governs its own random choices."""
        agent = _check_greedy(None if self.deals else self.greedy, self._build(seed))  # a search is greedy anyway
        agent.loaded_from = self
        return agent

    def _build(self, seed: int | None) -> Agent:
        if self.code:
            scope = self.code.scope()
            return _adapted(self.name, self.code.load(scope), seed, self.greedy, scope.entered)
        if self.file is None:
            if budget := _MONTECARLO.fullmatch(self.target):
                return MonteCarloAgent(self.name, seed, int(budget[1] or DEFAULT_DEALS))
            if budget := _CFR.fullmatch(self.target):
                from .builtin.cfr import CFRAgent

                return CFRAgent(self.name, seed, int(budget[1] or CFR_ITERATIONS))
            return (RandomAgent if self.target == "random" else HeuristicAgent)(self.name, seed)
        if self.kind == "sb3":
            from .adapters.sb3 import load_sb3

            with self.modules.scope().entered() if self.modules else contextlib.nullcontext():
                return load_sb3(self.name, self.file, self.statistics, seed, self.greedy is not False)
        from .networks.agent import NetworkAgent

        player = NetworkAgent.from_checkpoint(self.name, self.file, self.networks, seed, self.greedy)
        if self.deals is None:
            return player
        from .search import SearchAgent

        return SearchAgent(self.name, player, self.deals, seed, self.told.load(0) if self.told else None)


class Bot(Protocol):
    """An object with `act(observation, action_mask)`, which may also take `history`."""

    @property
    def act(self) -> Callable[..., object]: ...


class SB3Model(Protocol):
    """A Stable-Baselines3 model, described here so that naming it does not import torch."""

    @property
    def predict(self) -> Callable[..., object]: ...


AgentLike = str | os.PathLike[str] | Agent | AgentSource | Bot | SB3Model | Callable[..., object]
"""All that `load_agent` accepts. A function, a class and a torch module are the callables."""


def load_agent(
    agent: AgentLike,
    seed: int | None = None,
    *,
    greedy: bool | None = None,
    network: NetworkClass | str | None = None,
) -> Agent:
    """An agent, from a name or from something in memory.

    Args:
        agent: A built-in name, a checkpoint, a run folder, `file.py:name`, `module:name` or `sb3:model.zip`. Or a
            torch module or an SB3 model, which is not copied. Or your own function, object or class. Or a loaded agent.
        seed: Governs the agent's own random choices.
        greedy: Whether a network plays its likeliest action, or samples, as the prefixes `greedy:` and `sample:` say.
            By default it is greedy, unless its checkpoint says that it is not.
        network: For a checkpoint of one's own class: that class, or `file.py:Class`. Other agents take none.
    """
    greedy = None if greedy is None else flag("greedy", greedy)
    if isinstance(agent, str | os.PathLike):
        loaded = read_agent(agent, greedy, [] if network is None else [own_class("network", network)]).load(seed)
    elif isinstance(agent, AgentSource):
        return load_agent(agent.load(seed), greedy=greedy, network=network)
    elif callable(agent) or hasattr(agent, "act") or _is_sb3_model(agent):
        loaded = agent if isinstance(agent, Agent) else _adapted(_name_of(agent), agent, None, greedy)
        loaded = _check_greedy(greedy, loaded if seed is None else loaded.fork(seed))
        if greedy is not None and getattr(loaded, "greedy", greedy) != greedy:
            loaded = copy.copy(loaded)
            loaded.greedy = greedy  # type: ignore[attr-defined]
            loaded.name = _PREFIXES[greedy] + loaded.name.removeprefix(_PREFIXES[not greedy])
    else:
        raise InputError(f"load_agent takes a name or a path, a module, a function or an object, not {brief(agent)}.")
    if network is not None and not (isinstance(agent, str | os.PathLike) and _has_own_class(loaded)):
        raise InputError(f"network= is for a checkpoint of your own class, and {loaded.name} is not one. Leave it out.")
    return loaded


def _check_greedy(greedy: bool | None, agent: Agent) -> Agent:
    if greedy is not None and not hasattr(agent, "greedy"):
        raise InputError(f"{agent.name}: greedy=, greedy: and sample: are for a network, and this is not one.")
    return agent


def _has_own_class(agent: Agent) -> bool:
    facts = (getattr(each, "facts", {}) for each in (agent, *agent.inner_agents))
    return any("class" in each.get("architecture", ()) for each in facts)


def _is_sb3_model(player: Any) -> bool:
    sb3 = sys.modules.get("stable_baselines3.common.base_class")
    return sb3 is not None and isinstance(player, sb3.BaseAlgorithm)


def _name_of(player: Any) -> str:
    return str(getattr(player, "name", getattr(player, "__name__", type(player).__name__)))


def _adapted(
    name: str, player: Any, seed: int | None, greedy: bool | None, in_scope: Callable[[], Any] = contextlib.nullcontext
) -> Agent:
    """Whatever a user has made, as an agent."""
    if isinstance(player, Mixture):  # its members stay where a seat can draw them
        mixed = player.with_members(
            lambda one: one if one.contract.trusted else PlainAgent(one.name, one, None, in_scope), name
        )
        return mixed if seed is None else mixed.fork(seed)
    if _is_sb3_model(player) and not hasattr(player, "act"):
        from .adapters.sb3 import sb3_agent

        return sb3_agent(name, player, seed, greedy is not False)
    torch = sys.modules.get("torch")
    if torch and isinstance(player, torch.nn.Module) and not hasattr(player, "act"):
        from .adapters.modules import module_agent

        return module_agent(name, player, seed, greedy is not False, in_scope)
    return PlainAgent(name, player, seed, in_scope)


def own_class(option: str, given: Any) -> Any:
    """A class as it is, and `file.py:Class` as its code. Errors name the `option` that it was `given` for."""
    return read_class(option, given) if isinstance(given, str) else given


def read_agent(
    agent: str | os.PathLike[str],
    greedy: bool | None = None,
    networks: Sequence[OwnNetwork] = (),
    folder: Path = Path(),
) -> AgentSource:
    """Parse a name and read its files: the one place that does either.

    Args:
        agent, greedy: As for `load_agent`.
        networks: The classes that a checkpoint may be built with.
        folder: Where relative paths start.
    """
    name = target = os.fspath(agent)
    if isinstance(agent, str):
        for plays_greedily, prefix in _PREFIXES.items():
            if name.startswith(prefix) and not _is_in_a_module_called_greedy(name, folder):
                greedy, agent = plays_greedily, name.removeprefix(prefix)
        target = agent.removeprefix("sb3:")
        if agent in ("random", "heuristic") or _MONTECARLO.fullmatch(agent) or _CFR.fullmatch(agent):
            return AgentSource(name, "built-in", target, greedy)
        if search := _SEARCH.fullmatch(agent):
            return _read_search(name, search, greedy, networks, folder)
        if agent.startswith("sb3:"):
            path = folder / Path(target).expanduser()
            zipped = Path(f"{path}.zip")  # SB3's own `save` and `load` add the suffix
            file = FileCopy.read(zipped if zipped.is_file() and not path.is_file() else path, MAX_WEIGHTS_BYTES)
            modules = read_modules_named(file, folder.resolve())
            return AgentSource(name, "sb3", target, greedy, file, statistics=read_statistics(file), modules=modules)
        if code := UserCode.read(agent, folder):
            return AgentSource(name, "code", target, greedy, file=code.file, code=code)
    file = FileCopy.read(_checkpoint_path(agent, folder), MAX_WEIGHTS_BYTES)
    return AgentSource(name, "checkpoint", target, greedy, file, networks=tuple(networks))


def _is_in_a_module_called_greedy(name: str, folder: Path) -> bool:
    """`greedy:play` is a function in greedy.py, unless `play` is an agent by itself."""
    module, _, rest = name.partition(":")
    exists = module == "greedy" and ((folder / "greedy.py").is_file() or importlib.util.find_spec(module))
    return bool(exists) and rest.isidentifier() and rest not in BUILT_IN and not (folder / rest).exists()


def _read_search(
    name: str, parts: re.Match[str], greedy: bool | None, networks: Sequence[OwnNetwork], folder: Path
) -> AgentSource:
    """`search-N@NETWORK`. The mark is no colon, since `search:name` is a function in a module called search."""
    deals = whole("search's deals", int(parts["deals"] or SEARCH_DEALS), 1, MAX_SEARCH_DEALS)
    if greedy is False:
        raise InputError(f"{name}: a search takes its best action, and has no policy to sample from.")
    under = read_agent("ppo-v1" if parts["network"] is None else parts["network"], None, networks, folder)
    if under.kind != "checkpoint" or under.deals or under.greedy is False:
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


def as_agent(agent: AgentLike) -> Agent:
    """An agent from whatever a caller has: one already, something to load, a function, or an object with `act`."""
    if isinstance(agent, Agent):
        return agent
    if isinstance(agent, str | os.PathLike):
        return load_agent(agent)
    if isinstance(agent, AgentSource):
        return agent.load()
    return _adapted(_name_of(agent), agent, None, None)


def snapshots(run: Path) -> list[tuple[int, Path]]:
    """A run folder's snapshots, each with the decisions that it was trained on, oldest first."""
    found = (run / SNAPSHOTS).glob("*.safetensors")
    return sorted((int(path.stem), path) for path in found if path.stem.isdecimal())
