"""Other people's agents: a function, or an object with `act`, from Python, a file or a module."""

import contextlib
import hashlib
import importlib
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..envs.checks import InputError, brief, seed_or_fresh, suggest
from ..envs.files import read_text
from ..envs.game import is_legal, refusal
from .base import Agent


class AgentError(InputError):
    """An agent raised, or picked an illegal action. In an evaluation, `record` is the text of the game so far."""

    def __init__(self, message: str, row: int = 0, record: str | None = None) -> None:
        super().__init__(message)
        self.row, self.record = row, record


def describe(error: BaseException) -> str:
    """An exception in somebody's code, with the place where it was raised."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    known = frames and not frames[-1].filename.startswith("<frozen")
    return f"{type(error).__name__}: {error}" + (f" ({frames[-1].filename}, line {frames[-1].lineno})" if known else "")


class ForeignAgent(Agent):
    """Puts the Agent interface round a user's code, and checks every answer."""

    forks = False

    def __init__(self, name: str, player: Any, seed: int | None = None) -> None:
        self._player, self._act = player, getattr(player, "act", player)
        if isinstance(player, type) or not callable(self._act):
            raise InputError(
                f"{brief(player)} is no agent. An agent is a function (observation, action_mask) -> action, "
                "or an object with such a method named act."
            )
        self.name = name
        if seed is not None:
            self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        if hasattr(self._player, "reseed"):
            self._player.reseed(seed_or_fresh(seed))

    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        # Copies, since user code may write to them. Masks are int8, as in the AEC environment.
        observations, flags = observations.copy(), masks.astype(np.int8)
        if hasattr(self._player, "act_batch"):
            with self._blamed(0):
                actions = list(self._player.act_batch(observations, flags))
            if len(actions) != len(masks):
                raise AgentError(f"The agent {self.name} gave {len(actions)} actions for {len(masks)} observations.")
        else:
            actions = []
            for row in range(len(masks)):
                with self._blamed(row):
                    actions.append(self._act(observations[row], flags[row]))
        for row, legal in enumerate((masks @ (1 << np.arange(masks.shape[1]))).tolist()):
            if not is_legal(actions[row], legal):
                raise AgentError(f"The agent {self.name} broke the rules. {refusal(actions[row], legal)}", row)
        return np.array(actions, np.int64)

    @contextlib.contextmanager
    def _blamed(self, row: int) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise AgentError(f"The agent {self.name} raised {describe(error)}.", row) from error


def import_player(source: str, name: str) -> Any:
    """The function or object called `name` in a file or a module. A class is made with no arguments."""
    try:
        module = _run_file(Path(source).expanduser()) if source.lower().endswith(".py") else _import(source)
        if not hasattr(module, name):
            public = [each for each in vars(module) if not each.startswith("_")]
            raise InputError(f"{source} has nothing named {brief(name)}. {suggest(name, public)}")
        player = getattr(module, name)
        return player() if isinstance(player, type) else player
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {source}:{name}. {describe(error)}") from error


@contextlib.contextmanager
def _importable(folder: Path) -> Iterator[None]:
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _import(module: str) -> types.ModuleType:
    with _importable(Path.cwd()):
        return importlib.import_module(module)


def _run_file(path: Path) -> types.ModuleType:
    code = compile(read_text(path), str(path), "exec", dont_inherit=True)
    # A name of its own, so that a file called random.py or agents.py replaces no real module.
    module = types.ModuleType(f"bot_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with _importable(path.resolve().parent):
        exec(code, vars(module))
    return module
