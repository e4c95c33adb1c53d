"""Other people's agents: a function, or an object with `act`."""

import contextlib
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..envs.checks import InputError, brief, seed_or_fresh
from ..envs.game import is_legal, refusal
from .base import Agent

_HERE = Path(__file__).parent


class AgentError(InputError):
    """An agent raised, or picked an illegal action. In an evaluation, `record` is the text of the game so far."""

    def __init__(self, message: str, row: int = 0, record: str | None = None) -> None:
        super().__init__(message)
        self.row, self.record = row, record


def describe(error: BaseException) -> str:
    """An exception in somebody's code, with the place where it was raised."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent != _HERE]
    known = frames and not frames[-1].filename.startswith("<frozen")
    return f"{type(error).__name__}: {error}" + (f" ({frames[-1].filename}, line {frames[-1].lineno})" if known else "")


class ForeignAgent(Agent):
    """Puts the Agent interface round a user's code, and checks every answer."""

    forks = False

    def __init__(
        self, name: str, player: Any, seed: int | None = None, at_home: Callable[[], Any] = contextlib.nullcontext
    ) -> None:
        self._player, self._act, self._at_home = player, getattr(player, "act", player), at_home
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
            with self._at_home(), self._blamed(0):
                self._player.reseed(seed_or_fresh(seed))

    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        # Copies, since user code may write to them. Masks are int8, as in the AEC environment.
        observations, flags = observations.copy(), masks.astype(np.int8)
        if hasattr(self._player, "act_batch"):
            with self._at_home(), self._blamed(0):
                actions = list(self._player.act_batch(observations, flags))
            if len(actions) != len(masks):
                raise AgentError(f"The agent {self.name} gave {len(actions)} actions for {len(masks)} observations.")
        else:
            actions = []
            with self._at_home():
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
