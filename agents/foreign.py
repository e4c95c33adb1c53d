"""Other people's agents: a function, or an object with `act`."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..envs.game import is_legal, refusal
from ..support.checks import InputError, brief
from ..support.seeds import seed_or_fresh
from ..support.user_code import ImportScope, UserCode, describe
from .base import Agent


class AgentError(InputError):
    """An agent raised, or picked an illegal action.

    `row` is the row of the batch that it was answering. In an evaluation, `record` is the game so far, as the text of
    a game record.
    """

    def __init__(self, message: str, row: int = 0, record: str | None = None) -> None:
        super().__init__(message)
        self.row, self.record = row, record


class ForeignAgent(Agent):
    """Puts the Agent interface round a user's code, and checks every answer."""

    forks = False

    def __init__(
        self, name: str, player: Any, seed: int | None = None, in_scope: Callable[[], Any] = contextlib.nullcontext
    ) -> None:
        self._player, self._act, self._in_scope = player, getattr(player, "act", player), in_scope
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
            with self._in_scope(), self._blamed(0):
                self._player.reseed(seed_or_fresh(seed))

    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        # Copies, since user code may write to them. Masks are int8, as in the AEC environment.
        observations, flags = observations.copy(), masks.astype(np.int8)
        if hasattr(self._player, "act_batch"):
            with self._in_scope(), self._blamed(0):
                actions = list(self._player.act_batch(observations, flags))
            if len(actions) != len(masks):
                raise AgentError(f"The agent {self.name} gave {len(actions)} actions for {len(masks)} observations.")
        else:
            actions = []
            with self._in_scope():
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


def load_bot(name: str, code: UserCode, seed: int | None) -> ForeignAgent:
    """The function or object that a reference names. A class is made with no arguments."""
    scope = ImportScope(code.folder)
    player = code.load(scope)
    if isinstance(player, type):
        with scope.entered(), code.blamed():
            player = player()
    return ForeignAgent(name, player, seed, scope.entered)
