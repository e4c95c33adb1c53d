"""From a name, a path or a reference to an agent. Torch is imported only for an agent that needs it."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..envs.checks import InputError, brief, suggest
from .base import Agent
from .bot_files import load_bot
from .foreign import ForeignAgent
from .montecarlo import DEFAULT_DEALS, MonteCarloAgent
from .scripted import HeuristicAgent, RandomAgent

if TYPE_CHECKING:
    from .checkpoint import NetworkClass

AGENT_FILE, SNAPSHOTS = "agent.safetensors", "snapshots"

BUILT_IN = {
    "random": "Picks uniformly among the legal actions.",
    "heuristic": "A scripted player: long suits first, Sotas last. The yardstick.",
    "montecarlo": f"Plays every legal action out on {DEFAULT_DEALS} guessed deals. montecarlo-N guesses N.",
    "ppo": "The strongest agent, trained by self-play for every table. Today it is ppo-v1.",
    "ppo-sober": "ppo, trained on to drink less than the others. Today it is ppo-sober-v1.",
    "ppo-v1": "Always the same weights: cite this name.",
    "ppo-sober-v1": "Always the same weights: cite this name.",
}
_LATEST = {"ppo": "ppo-v1", "ppo-sober": "ppo-sober-v1"}
_MONTECARLO = re.compile(r"montecarlo(?:-(\d{1,12}))?")
_REFERENCE = re.compile(r"(.+\.py|[^\W\d][\w.]*):([^\W\d]\w*)", re.IGNORECASE)


def load_agent(
    agent: str | os.PathLike[str],
    seed: int | None = None,
    *,
    greedy: bool = True,
    network: "NetworkClass | None" = None,
) -> Agent:
    """Load a built-in name, a checkpoint, a run folder, `file.py:name`, `module:name` or `sb3:model.zip`.

    A network plays its likeliest action, or samples from its policy with `greedy=False` or the prefix `sample:`.
    A checkpoint of one's own class needs that class as `network`.
    """
    if not isinstance(agent, str | os.PathLike):
        raise InputError(f"load_agent takes a name or a path, not {brief(agent)}.")
    name = os.fspath(agent)
    if isinstance(agent, str):
        greedy, agent = greedy and not name.startswith("sample:"), name.removeprefix("sample:")
        if agent in ("random", "heuristic"):
            return RandomAgent(name, seed) if agent == "random" else HeuristicAgent(name, seed)
        if budget := _MONTECARLO.fullmatch(agent):
            return MonteCarloAgent(name, seed, int(budget[1] or DEFAULT_DEALS))
        if agent.startswith("sb3:"):
            from .network import NetworkAgent
            from .stock import load_stock

            return NetworkAgent(name, load_stock(Path(agent.removeprefix("sb3:")).expanduser()), seed, greedy)
        if reference := _REFERENCE.fullmatch(agent):
            return load_bot(name, reference[1], reference[2], seed)

    path = checkpoint_path(agent)
    from .checkpoint import load_network
    from .network import NetworkAgent

    module, value_unit = load_network(path, network)
    return NetworkAgent(name, module, seed, greedy, value_unit)


def checkpoint_path(agent: str | os.PathLike[str]) -> Path:
    """The weights behind a shipped agent's name, a run folder or a file."""
    if isinstance(agent, str) and agent.startswith("ppo") and agent in BUILT_IN:
        return Path(str(resources.files("chupate.checkpoints") / f"{_LATEST.get(agent, agent)}.safetensors"))
    name = os.fspath(agent)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (never raises)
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
    if path.suffix or len(path.parts) > 1 or name.startswith("."):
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
    return ForeignAgent(str(getattr(agent, "name", getattr(agent, "__name__", type(agent).__name__))), agent)


def agent_file(name: str) -> tuple[str, Path | None, str]:
    """An agent's name split round the file that it needs, if any: what comes before it, the file, and what after."""
    before = "sample:" if name.startswith("sample:") else ""
    name = name.removeprefix(before)
    reference = _REFERENCE.fullmatch(name)
    if name.startswith("sb3:"):
        return f"{before}sb3:", Path(name.removeprefix("sb3:")).expanduser(), ""
    if reference and reference[1].lower().endswith(".py"):
        return before, Path(reference[1]).expanduser(), f":{reference[2]}"
    if reference or name in ("random", "heuristic") or _MONTECARLO.fullmatch(name):
        return before + name, None, ""
    return before, checkpoint_path(name), ""


def snapshots(run: Path) -> list[tuple[int, Path]]:
    """A run folder's snapshots, each with the decisions that it was trained on, oldest first."""
    found = (run / SNAPSHOTS).glob("*.safetensors")
    return sorted((int(path.stem), path) for path in found if path.stem.isdecimal())
