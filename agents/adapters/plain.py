"""A user's function, or object or class with `act`, as an agent. It may be asynchronous."""

import asyncio
import contextlib
import copy
import functools
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...envs.seating import contract
from ...envs.seating.contract import AgentError, Contract, Histories, Result, call_with, checked_actions, remembers
from ...support.checks import InputError, brief
from ...support.seeds import seed_or_fresh
from ...support.user_code.arguments import parameters_of
from ...support.user_code.references import describe
from ..base import Agent

Scope = Callable[[], contextlib.AbstractContextManager[object]]
_starting = threading.Lock()
_THREAD = "chupate-event-loop"


class PlainAgent(Agent):
    """Adapts a user's code to `Agent`, and reports whatever goes wrong in that code as an `AgentError`.

    Args:
        name, seed: As for `Agent`.
        player: The function, object or class. A class is made with no arguments.
        scope: Gives the context in which the code runs.
    """

    forks = False

    def __init__(self, name: str, player: Any, seed: int | None = None, scope: Scope = contextlib.nullcontext) -> None:
        self.name, self._scope, self._method = name, scope, "act"
        self._class = player if isinstance(player, type) else None
        owner = getattr(player, "__self__", None)
        if remembers(owner) and inspect.ismethod(player):  # given `bot.act`, each seat still needs its own `bot`
            player, self._method = owner, player.__name__
        self._set_player(self._run(self._class) if self._class else player)
        if seed is not None:
            self.reseed(seed)

    def _set_player(self, player: Any) -> None:
        self._player, self._act = player, getattr(player, self._method, player)
        self.inner_agents = [player] if isinstance(player, Agent) else []
        if not callable(self._act):
            raise InputError(
                f"{brief(player)} is no agent. An agent is a name or a path, a torch module, a function "
                "(observation, action_mask) -> action, or an object with such a method named act."
            )
        # A batched method is preferred, unless it would lose the history that `act` asks for.
        batched = getattr(player, "act_batch", None) if self._method == "act" else None
        parameter = contract.history_parameter(self._act)
        self._batched = batched is not None and bool(contract.history_parameter(batched) or not parameter)
        if parameter and parameter.name in [*parameters_of(self._act)][:2]:
            raise InputError(f"The agent {self.name} must take (observation, action_mask, history), in that order.")

    @functools.cached_property
    def contract(self) -> Contract:
        if isinstance(self._player, Agent):
            return replace(self._player.contract, thread_safe=False, trusted=False)
        return Contract.of(self._player, self._player.act_batch if self._batched else self._act)

    def reset(self) -> None:
        if self.contract.remembers:
            self._run(self._player.reset)

    def for_one_seat(self, copy_of: Callable[[object], object]) -> Self:
        twin = copy.copy(self)
        twin._set_player(self._run(self._class) if self._class else copy_of(self._player))  # noqa: SLF001 (its own class)
        return twin

    def reseed(self, seed: int | None) -> None:
        if hasattr(self._player, "reseed"):
            self._run(self._player.reseed, seed_or_fresh(seed))

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories = None
    ) -> Any:
        masks = np.array(action_masks, np.int8)
        return self._run(call_with, self._player.action_probabilities, observations, masks, histories)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: Histories = None) -> np.ndarray:
        # The player gets copies, since it may write to them, and a view's `base` would show it the other rows.
        # Masks are int8, as in the AEC environment.
        with self._scope():
            if self._batched:
                seen: tuple[object, ...] = observations.copy(), masks.astype(np.int8), histories
                actions: Any = self._call(0, call_with, self._player.act_batch, *seen)
                actions = self._call(0, list, actions) if isinstance(actions, Iterator) else actions
            else:
                actions = []
                for row, history in enumerate([None] * len(masks) if histories is None else histories):
                    seen = observations[row].copy(), masks[row].astype(np.int8), history
                    actions.append(self._call(row, call_with, self._act, *seen))
        return checked_actions(self.name, actions, masks)

    def _run(self, function: Callable[..., Result], *arguments: object) -> Result:
        with self._scope():
            return self._call(0, function, *arguments)

    def _call(self, row: int, function: Callable[..., Result], *arguments: object) -> Result:
        try:
            return awaited(function(*arguments))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if isinstance(error, AgentError) and isinstance(self._player, Agent):  # it names the agent already
                raise
            raise AgentError(f"The agent {self.name} raised {describe(error)}.", row) from error


def awaited(value: Awaitable[Result] | Result) -> Result:
    """Await a value if it is awaitable, and return the result.

    One event loop on its own thread runs them all, since an HTTP client is bound to one loop and a notebook's is busy.
    """
    if not inspect.isawaitable(value):
        return value
    if threading.current_thread().name == _THREAD:
        raise InputError("An asynchronous bot cannot call another through act. Await the other's function.")

    async def relay() -> None:
        try:
            outcome.set_result(await value)
        except BaseException as error:  # a bot's SystemExit would end the loop, as it ends anyio's blocking portal
            outcome.set_exception(error)

    outcome: Future[Result] = Future()
    with _starting:
        loop = _loop_of(os.getpid())
    asyncio.run_coroutine_threadsafe(relay(), loop).result()
    return outcome.result()


@functools.cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    """A loop for each process, since a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop
