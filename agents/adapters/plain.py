"""A user's function, or object or class with `act`, as an agent. It may be asynchronous."""

import asyncio
import contextlib
import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...envs.seating.answers import AgentError, checked_actions
from ...envs.seating.contract import Contract, call_with, history_parameter, remembers
from ...support.checks import InputError, brief
from ...support.seeds import seed_or_fresh
from ...support.user_code.awaiting import awaited
from ...support.user_code.references import describe
from ...support.user_code.signatures import parameters_of
from ..base import Agent


class PlainAgent(Agent):
    """Puts the Agent interface round a user's code, and blames that code for whatever goes wrong in it.

    Args:
        name, seed: As for `Agent`.
        player: The function, object or class. A class is made with no arguments.
        in_scope: Gives the context in which the code runs.
    """

    forks = False
    _method = "act"

    def __init__(
        self, name: str, player: Any, seed: int | None = None, in_scope: Callable[[], Any] = contextlib.nullcontext
    ) -> None:
        self.name = name
        self._in_scope = in_scope
        self._class = player if isinstance(player, type) else None
        owner = getattr(player, "__self__", None)
        if remembers(owner) and inspect.ismethod(player):  # `bot.act`, which must not get round `bot.reset`
            player, self._method = owner, player.__name__
        self._take(self._run(player) if self._class else player)
        if seed is not None:
            self.reseed(seed)

    def _take(self, player: Any) -> None:
        self._player, self._act = player, getattr(player, self._method, player)
        if not callable(self._act):
            raise InputError(
                f"{brief(player)} is no agent. An agent is a function (observation, action_mask) -> action, "
                "or an object with such a method named act."
            )
        # A batched method is preferred, unless it would lose the history that `act` asks for.
        batched = getattr(player, "act_batch", None) if self._method == "act" else None
        parameter = history_parameter(self._act)
        self._batched = batched is not None and bool(history_parameter(batched) or not parameter)
        if parameter and parameter.name in [*parameters_of(self._act)][:2]:
            raise InputError(f"The agent {self.name} must take (observation, action_mask, history), in that order.")

    def _settle(self) -> Contract:
        if isinstance(self._player, Agent):
            return replace(self._player.contract, thread_safe=False, trusted=False)
        return Contract.of(self._player, self._player.act_batch if self._batched else self._act)

    @property
    def inner_agents(self) -> Sequence[Agent]:
        return [self._player] if isinstance(self._player, Agent) else []

    def __getattr__(self, name: str) -> Any:
        if name != "reset" or not remembers(vars(self).get("_player")):  # we have reset() only if the player does
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return lambda: self._run(self._player.reset)

    def for_one_seat(self, copy_of: Callable[[Any], Any]) -> Self:
        twin = copy.copy(self)
        twin._take(self._run(self._class) if self._class else copy_of(self._player))  # noqa: SLF001 (its own class)
        return twin

    def reseed(self, seed: int | None) -> None:
        if hasattr(self._player, "reseed"):
            self._run(self._player.reseed, seed_or_fresh(seed))

    def action_probabilities(self, observations: np.ndarray, action_masks: np.ndarray, histories: Any = None) -> Any:
        """What the player's own method of this name gives."""
        offer = self._player.action_probabilities
        return self._run(call_with, offer, observations, np.array(action_masks, np.int8), histories)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Any = None) -> np.ndarray:
        # Copies, since user code may write to them, and a view's `base` would show it the other rows.
        # Masks are int8, as in the AEC environment.
        with self._in_scope():
            if self._batched:
                with self._blamed(0):
                    seen = observations.copy(), masks.astype(np.int8), histories
                    actions = awaited(call_with(self._player.act_batch, *seen))
                    actions = list(actions) if isinstance(actions, Iterator) else actions
            else:
                actions = []
                for row in range(len(masks)):
                    history = None if histories is None else histories[row]
                    seen = observations[row].copy(), masks[row].astype(np.int8), history
                    with self._blamed(row):
                        actions.append(awaited(call_with(self._act, *seen)))
        return checked_actions(self.name, actions, masks)

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._in_scope(), self._blamed(0):
            return awaited(function(*arguments))

    @contextlib.contextmanager
    def _blamed(self, row: int) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if isinstance(error, AgentError) and isinstance(self._player, Agent):  # it has been blamed already
                raise
            raise AgentError(f"The agent {self.name} raised {describe(error)}.", row) from error
