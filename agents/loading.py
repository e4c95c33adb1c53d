"""From a name, a path or a reference to an agent. Torch is imported only for an agent that needs it."""

import base64
import contextlib
import copy
import io
import json
import os
import pickletools
import re
import sys
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any, Literal, Protocol, cast

from ..support.checks import InputError, brief, flag, suggest, whole
from ..support.files import FileCopy
from ..support.user_code.imports import read_modules
from ..support.user_code.references import UserCode, describe, read_class
from .adapters.plain import PlainAgent, Scope
from .base import MAX_WEIGHTS_BYTES, Agent, NetworkClass, OwnNetwork, parts_of
from .builtin.montecarlo import DEFAULT_DEALS, MonteCarloAgent
from .builtin.scripted import HeuristicAgent, RandomAgent

AGENT_FILE, SNAPSHOTS = "agent.safetensors", "snapshots"
SEARCH_DEALS, MAX_SEARCH_DEALS = 256, 20_000
CFR_ITERATIONS, MAX_CFR_ITERATIONS = 300, 100_000

SHIPPED = ("ppo-v1", "ppo-sober-v1", "ppo-memory-v1", "ppo-house-v1")
BUILT_IN = {
    "random": "Picks uniformly among the legal actions.",
    "heuristic": "A scripted player: long suits first, Sotas last. The yardstick.",
    "montecarlo": f"Plays every legal action out on {DEFAULT_DEALS} guessed deals. montecarlo-N guesses N.",
    "search": "The strongest agent: it reads the others' choices, and looks ahead with ppo. Today it is search-v1.",
    "ppo": "A network trained by self-play for every table, on the observation alone. Today it is ppo-v1.",
    "ppo-memory": "The strongest network: ppo, trained on to read the history. Today it is ppo-memory-v1.",
    "ppo-house": "ppo, trained on for the house rules too. Today it is ppo-house-v1.",
    "ppo-sober": "ppo, trained on to drink less than the others. Today it is ppo-sober-v1.",
    "cfr": f"For the small decks: all but unbeatable, from {CFR_ITERATIONS} iterations of CFR+. cfr-N makes N.",
    "search-v1": f"Always ppo-v1 on {SEARCH_DEALS} guessed deals: cite this name. search-N and search-v1-N guess N.",
    **dict.fromkeys(SHIPPED, "Always the same weights: cite this name."),
}
_PREFIXES = {True: "greedy:", False: "sample:"}
_MONTECARLO = re.compile(r"montecarlo(?:-(\d{1,12}))?")
_CFR = re.compile(r"cfr(?:-(\d{1,12}))?")
_SEARCH = re.compile(r"search(?P<version>-v1)?(?:-(?P<deals>\d{1,12}))?(?:@(?P<network>.*))?", re.DOTALL)
_MODULE = re.compile(r"\w{1,100}(\.\w{1,100}){0,20}")


@dataclass(frozen=True)
class AgentSource:
    """An agent's name, parsed, with its file as it was then. It can be sent to another process or machine."""

    name: str
    """As the user gave it."""
    kind: Literal["built-in", "checkpoint", "onnx", "sb3", "code"]
    """A shipped network counts as a checkpoint, and so does a search, by the network under it."""
    target: str
    """The name without its prefixes."""
    greedy: bool | None = None
    """Whether a network plays its likeliest action. None leaves that to its file."""
    file: FileCopy | None = None
    code: UserCode | None = None
    """A bot's code. For an SB3 model, the modules of the working folder that its pickles name."""
    networks: tuple[OwnNetwork, ...] = ()
    """The classes that the user has allowed a checkpoint to be built with."""
    statistics: FileCopy | None = None
    """What VecNormalize saved for an SB3 model."""
    deals: int | None = None
    """For a search, the deals that it guesses."""
    opponent_model: "AgentSource | None" = None
    """For a search, the agent that it knows to be in every other seat."""
    house: "AgentSource | None" = None
    """For a search whose name fixes no network, the search that takes its place under house rules."""

    def load(self, seed: int | None = None) -> Agent:
        """A new agent, from the bytes that were read. The `seed` governs its own random choices."""
        agent = _with_greedy(self._build(seed), self.greedy, self.name)
        if self.deals:
            from .networks.agent import network_agent_in
            from .search.agent import SearchAgent

            opponent = self.opponent_model.load(0) if self.opponent_model else None
            agent = SearchAgent(self.name, network_agent_in(agent, "A search"), self.deals, seed, opponent)
            agent.house = cast(Any, self.house and self.house.load(seed))
        agent.loaded_from = self
        return agent

    def _build(self, seed: int | None) -> Agent:
        if self.code and self.kind == "code":
            scope = self.code.scope()
            return _adapt(self.name, self.code.load(scope), seed, scope.entered)
        if self.file is None:
            return _built_in(self.name, self.target, seed)
        if self.kind == "sb3":
            from .adapters.sb3 import load_sb3

            with self.code.scope().entered() if self.code else contextlib.nullcontext():
                return load_sb3(self.name, self.file, self.statistics, seed)
        if self.kind == "onnx":
            from .adapters.onnx import load_onnx

            return load_onnx(self.name, self.file, seed)
        from .networks.agent import NetworkAgent

        return NetworkAgent.from_checkpoint(self.name, self.file, self.networks, seed)


class Bot(Protocol):
    """An object with `act(observation, action_mask)`, which may also take `history`."""

    def act(self, *arguments: Any, **named: Any) -> object: ...


class SB3Model(Protocol):
    """A Stable-Baselines3 model, described here so that naming it does not import torch."""

    def predict(self, *arguments: Any, **named: Any) -> object: ...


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
        agent: A built-in name, a checkpoint, a run folder, an .onnx file, `file.py:name`, `module:name` or
            `sb3:model.zip`. Or a torch module or an SB3 model, which is not copied. Or your own function, object or
            class. Or a loaded agent.
        seed: Governs the agent's own random choices.
        greedy: Whether a network plays its likeliest action, or samples, as the prefixes `greedy:` and `sample:` say.
            By default it is greedy, unless its checkpoint says that it is not.
        network: For a checkpoint of one's own class: that class, or `file.py:Class`. Other agents take none.
    """
    greedy = None if greedy is None else flag("greedy", greedy)
    if isinstance(agent, str | os.PathLike):
        loaded = read_agent(agent, greedy, [] if network is None else [read_class("network", network)]).load(seed)
    elif isinstance(agent, AgentSource):
        loaded = _with_greedy(agent.load(seed), greedy)
    elif isinstance(agent, Agent):
        loaded = _with_greedy(agent if seed is None else agent.fork(seed), greedy)
    else:
        name = str(getattr(agent, "name", getattr(agent, "__name__", type(agent).__name__)))
        loaded = _with_greedy(_adapt(name, agent, seed), greedy, name)
    own = ("class" in getattr(part, "facts", {}).get("architecture", ()) for part in parts_of(loaded))
    if network is not None and not (isinstance(agent, str | os.PathLike) and any(own)):
        raise InputError(f"network= is for a checkpoint of your own class, and {loaded.name} is not one. Leave it out.")
    return loaded


def with_search(agent: AgentLike, deals: int = SEARCH_DEALS, seed: int | None = None) -> Agent:
    """The search, with an agent's network under it. A bare module's value is not trusted: playouts go to the end.

    Args:
        agent: A torch module, or an agent that plays with one, loaded or by name.
        deals: The most guessed deals on which an action is played out, up to 20,000.
        seed: Governs the guesses.
    """
    from .networks.agent import network_agent_in  # these import torch
    from .search.agent import SearchAgent

    deals, player = whole("deals", deals, 1, MAX_SEARCH_DEALS), network_agent_in(load_agent(agent), "with_search")
    search = SearchAgent(f"search-{deals}@{player.name}", player, deals, seed)
    if player.loaded_from:
        search.loaded_from = replace(player.loaded_from, name=search.name, deals=deals)
    return search


def _with_greedy(agent: Agent, greedy: bool | None, name: str | None = None) -> Agent:
    """The agent, or a copy if it does not yet play as `greedy` says. The copy takes `name`, or else a prefix."""
    if greedy is False and (algorithm := getattr(agent, "greedy_algorithm", None)):
        raise InputError(f"{agent.name}: a {algorithm} takes its best action, and has no policy to sample from.")
    if greedy is None or getattr(agent, "greedy", None) == greedy:
        return agent
    if not hasattr(agent, "greedy"):
        raise InputError(f"{agent.name}: greedy=, greedy: and sample: are for a network, and this is not one.")
    agent = copy.copy(agent)
    agent.greedy = greedy
    agent.name = _PREFIXES[greedy] + agent.name.removeprefix(_PREFIXES[not greedy]) if name is None else name
    return agent


def _built_in(name: str, target: str, seed: int | None) -> Agent:
    if budget := _MONTECARLO.fullmatch(target):
        return MonteCarloAgent(name, seed, int(budget[1] or DEFAULT_DEALS))
    if budget := _CFR.fullmatch(target):
        from .builtin.tabular import TabularAgent, cfr_table  # SciPy's sparse matrices are slow to import

        iterations = whole("cfr's iterations", int(budget[1] or CFR_ITERATIONS), 1, MAX_CFR_ITERATIONS)
        return TabularAgent(name, seed, partial(cfr_table, iterations))
    return (RandomAgent if target == "random" else HeuristicAgent)(name, seed)


def _adapt(name: str, player: object, seed: int | None, scope: Scope = contextlib.nullcontext) -> Agent:
    """Whatever a user has made, in memory or in a file of code, as an agent."""
    if isinstance(player, Agent) and hasattr(player, "with_members"):  # a mixture's members are seated in its place
        mixed = player.with_members(
            lambda member: member if member.contract.trusted else PlainAgent(member.name, member, None, scope), name
        )
        return mixed if seed is None else mixed.fork(seed)
    sb3, torch = sys.modules.get("stable_baselines3.common.base_class"), sys.modules.get("torch")
    if sb3 and isinstance(player, sb3.BaseAlgorithm) and (hasattr(player, "optimize") or not hasattr(player, "act")):
        from .adapters.sb3 import sb3_agent  # the `act` of our trainer is not a bot's

        return sb3_agent(name, player, seed)
    if not (torch and isinstance(player, torch.nn.Module)) or hasattr(player, "act"):
        return PlainAgent(name, player, seed, scope)
    from .networks.agent import NetworkAgent
    from .networks.checkpoint import try_out

    try:
        with scope():
            try_out(player, rows=1)  # shows whether it has the `forward` of a network
    except Exception as error:
        raise InputError(
            f"{name} cannot play. A network's forward takes uint8 observations (rows, 829) and boolean masks (rows, "
            f"57), and gives logits (rows, 57) and values (rows,). Otherwise, define act. It raised {describe(error)}"
        ) from error
    return NetworkAgent(name, player, seed)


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
        for is_greedy, prefix in _PREFIXES.items():
            if name.startswith(prefix):
                if greedy not in (None, is_greedy):
                    raise InputError(f"greedy={greedy} contradicts the prefix of {name}. Leave one of the two out.")
                greedy, agent = is_greedy, name.removeprefix(prefix)
        target = agent.removeprefix("sb3:")
        if agent in ("random", "heuristic") or _MONTECARLO.fullmatch(agent) or _CFR.fullmatch(agent):
            return AgentSource(name, "built-in", target, greedy)
        if search := _SEARCH.fullmatch(agent):
            return _read_search(name, search, greedy, networks, folder)
        if agent.startswith("sb3:"):
            path = folder / Path(target).expanduser()
            zipped = Path(f"{path}.zip")  # SB3's own `save` and `load` add the suffix
            file = FileCopy.read(zipped if zipped.is_file() and not path.is_file() else path, MAX_WEIGHTS_BYTES)
            modules = _read_modules_named(file, folder.resolve())
            return AgentSource(name, "sb3", target, greedy, file, code=modules, statistics=_read_statistics(file))
        if code := UserCode.read(agent, folder):
            return AgentSource(name, "code", target, greedy, file=code.file, code=code)
    file = FileCopy.read(_checkpoint_path(agent, folder), MAX_WEIGHTS_BYTES)
    if file.path.suffix.lower() == ".onnx":
        return AgentSource(name, "onnx", target, greedy, file)
    return AgentSource(name, "checkpoint", target, greedy, file, networks=tuple(networks))


def _read_search(
    name: str, parts: re.Match[str], greedy: bool | None, networks: Sequence[OwnNetwork], folder: Path
) -> AgentSource:
    """`search-N@NETWORK`. It takes no colon, since `search:name` is a function in a module called search."""
    deals = whole("search's deals", int(parts["deals"] or SEARCH_DEALS), 1, MAX_SEARCH_DEALS)
    if greedy is False:
        raise InputError(f"{name}: a search takes its best action, and has no policy to sample from.")
    network = read_agent("ppo-v1" if parts["network"] is None else parts["network"], None, networks, folder)
    if network.kind not in ("checkpoint", "onnx") or network.deals or network.greedy is False:
        raise InputError(
            f"{name}: after the @ comes a shipped network, a checkpoint, an .onnx or a run, as in search@ppo."
        )
    house = None if parts["version"] or parts["network"] else read_agent(f"{parts[0]}@ppo-house-v1")
    return replace(network, name=name, deals=deals, house=house)


def versioned(agent: str) -> str:
    """A shipped network's fixed name, such as ppo-v1 for ppo. Any other name stays."""
    return f"{agent}-v1" if f"{agent}-v1" in SHIPPED else agent


def _checkpoint_path(agent: str | os.PathLike[str], folder: Path) -> Path:
    """The weights behind a shipped agent's name, a run folder or a file."""
    if isinstance(agent, str) and versioned(agent) in SHIPPED:
        return Path(str(resources.files("chupate.checkpoints") / f"{versioned(agent)}.safetensors"))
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


def snapshots(run: Path) -> list[tuple[int, Path]]:
    """A run folder's snapshots, each with the decisions that it was trained on, oldest first."""
    paths = (run / SNAPSHOTS).glob("*.safetensors")
    return sorted((int(path.stem), path) for path in paths if path.stem.isdecimal())


def _read_statistics(model: FileCopy) -> FileCopy | None:
    """The statistics saved beside an SB3 model's zip, if it was trained under VecNormalize and there are any."""
    if _sb3_attributes(model).get("_last_original_obs") is None:  # SB3 keeps these under that wrapper alone
        return None
    stem = model.path.stem
    words = ("vecnormalize", "vec_normalize")
    names = [f"{stem}{joint}{word}.pkl" for word in words for joint in "_.-"]
    if checkpoint := re.fullmatch(r"(.*)_(\d+_steps)", stem):  # as CheckpointCallback names them
        names.append(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl")
    names += [f"{stem}/vecnormalize.pkl", *(f"{word}.pkl" for word in words), f"{stem}.pkl"]
    paths = (model.path.parent / name for name in names)
    return next((FileCopy.read(path, MAX_WEIGHTS_BYTES) for path in paths if path.is_file()), None)


def _read_modules_named(model: FileCopy, folder: Path) -> UserCode | None:
    """The modules in a folder that an SB3 model's pickles name, such as its features extractor's. None is run."""
    words = set()
    for value in _sb3_attributes(model).values():
        with contextlib.suppress(KeyError, TypeError, ValueError):  # not every value is a pickle
            words |= {word for _, word, _ in pickletools.genops(base64.b64decode(value[":serialized:"]))}
    modules = read_modules((word for word in words if isinstance(word, str) and _MODULE.fullmatch(word)), folder)
    return UserCode("", "", None, folder, modules) if modules else None


def _sb3_attributes(model: FileCopy) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(io.BytesIO(model.content)) as archive, archive.open("data") as data:
            return dict(json.loads(data.read(MAX_WEIGHTS_BYTES)))
    except Exception:  # loading the model says what is wrong with it
        return {}
