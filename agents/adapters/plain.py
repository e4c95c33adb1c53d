"""Other people's agents: a function, or an object or class with `act`."""

import contextlib
import copy
import inspect
import numbers
from collections.abc import Callable, Iterator, Sized
from typing import Any, Self

import numpy as np

from ...envs.game import is_legal, refusal
from ...envs.seated import call_with, history_parameter, remembers
from ...support.checks import InputError, brief
from ...support.seeds import seed_or_fresh
from ...support.user_code import UserCode, describe
from ..base import Agent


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
    _method = "act"

    def __init__(
        self, name: str, player: Any, seed: int | None = None, in_scope: Callable[[], Any] = contextlib.nullcontext
    ) -> None:
        self.name, self._in_scope = name, in_scope
        self._class = player if isinstance(player, type) else None
        owner = getattr(player, "__self__", None)
        if remembers(owner) and inspect.ismethod(player):  # `bot.act`, which must not get round `bot.reset`
            player, self._method = owner, player.__name__
        self._take(self._made() if self._class else player)
        if seed is not None:
            self.reseed(seed)

    def _made(self) -> Any:
        with self._in_scope(), self._blamed(0):
            return self._class()  # type: ignore[misc]

    def _take(self, player: Any) -> None:
        self._player, self._act = player, getattr(player, self._method, player)
        if not callable(self._act):
            raise InputError(
                f"{brief(player)} is no agent. An agent is a function (observation, action_mask) -> action, "
                "or an object with such a method named act."
            )
        # A batched method is preferred, unless it would lose the history that `act` asks for.
        batched = getattr(player, "act_batch", None) if self._method == "act" else None
        self._batched = batched is not None and bool(history_parameter(batched) or not history_parameter(self._act))
        self._parameter = history_parameter(batched if self._batched else self._act)

        if self._parameter and self._parameter.name in [*inspect.signature(self._act).parameters][:2]:
            raise InputError(f"The agent {self.name} must take (observation, action_mask, history), in that order.")

    def __getattr__(self, name: str) -> Any:
        if name != "reset" or not remembers(vars(self).get("_player")):  # we have reset() only if the player does
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._reset

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_class": None, "_in_scope": state.get("_at_home")} | state)  # as version 1.0 pickled it
        self._take(self._player)

    def _reset(self) -> None:
        with self._in_scope(), self._blamed(0):
            self._player.reset()

    def _for_one_seat(self, copy_of: Callable[[Any], Any]) -> Self:
        twin = copy.copy(self)
        twin._take(self._made() if self._class else copy_of(self._player))
        return twin

    @property
    def _wants_history(self) -> bool:
        return self._player._wants_history if isinstance(self._player, Agent) else self._parameter is not None

    @property
    def _needs_history(self) -> bool:
        return self._parameter is not None and self._parameter.default is self._parameter.empty

    def reseed(self, seed: int | None) -> None:
        if hasattr(self._player, "reseed"):
            with self._in_scope(), self._blamed(0):
                self._player.reseed(seed_or_fresh(seed))

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Any = None) -> np.ndarray:
        # Copies, since user code may write to them, and a view's `base` would show it the other rows.
        # Masks are int8, as in the AEC environment.
        if self._batched:
            with self._in_scope(), self._blamed(0):
                actions = call_with(self._player.act_batch, observations.copy(), masks.astype(np.int8), histories)
                actions = list(actions) if isinstance(actions, Iterator) else actions
        else:
            actions = []
            with self._in_scope():
                for row in range(len(masks)):
                    seen = observations[row].copy(), masks[row].astype(np.int8), histories and histories[row]
                    with self._blamed(row):
                        actions.append(call_with(self._act, *seen))
        return checked_actions(self.name, actions, masks)

    @contextlib.contextmanager
    def _blamed(self, row: int) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise AgentError(f"The agent {self.name} raised {describe(error)}.", row) from error


def is_built_in(agent: Agent) -> bool:
    """Whether only our own code sees what an agent is shown. A user's subclass, network or SB3 model is not."""
    return agent.forks and type(agent).__module__.startswith("chupate.")


def checked_actions(name: str, actions: Any, masks: np.ndarray) -> np.ndarray:
    """An agent's answer to (rows, 57) boolean masks as (rows,) int64, or an AgentError for its first bad action."""
    if not isinstance(actions, Sized) or getattr(actions, "ndim", 1) == 0:
        raise AgentError(f"The agent {name} returned {brief(actions)} for a batch. Return one action for each row.")
    if len(actions) != len(masks):
        raise AgentError(f"The agent {name} gave {len(actions)} actions for {len(masks)} observations.")
    whole = isinstance(actions, np.ndarray) and actions.ndim == 1 and actions.dtype.kind in "iu"
    answers: Any = actions
    if whole and ((answers >= 0) & (answers < masks.shape[1])).all() and masks[np.arange(len(masks)), answers].all():
        return answers.astype(np.int64)
    answers, legal_sets = list(answers), (masks @ (1 << np.arange(masks.shape[1]))).tolist()
    for row, (action, legal) in enumerate(zip(answers, legal_sets, strict=True)):
        if not is_legal(action, legal):
            raise AgentError(f"The agent {name} {_fault(action, legal)}", row)
    return np.array(answers, np.int64)


def _fault(action: Any, legal: int) -> str:
    if is_legal(action, -1) or (isinstance(action, numbers.Integral) and not isinstance(action, bool)):
        return f"broke the rules. {refusal(action, legal)}"
    way_out = "Is a return statement missing?" if action is None else "Return one number, as int(action)."
    return f"returned {brief(action)}, of type {type(action).__name__}, and an action must be an int. {way_out}"


def load_bot(name: str, code: UserCode, seed: int | None) -> ForeignAgent:
    """The function or object that a reference names. A class is made with no arguments."""
    scope = code.scope()
    return ForeignAgent(name, code.load(scope), seed, scope.entered)
