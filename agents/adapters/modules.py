"""A torch module in memory, as an agent."""

import contextlib
from collections.abc import Callable
from typing import Any

from torch import nn

from ...envs.game import Game
from ...support.checks import InputError
from ...support.user_code.references import describe
from ..base import Agent
from ..networks.agent import NetworkAgent
from ..networks.running import forked_rng
from .plain import PlainAgent


def module_agent(name: str, module: nn.Module, seed: int | None, greedy: bool, in_scope: Callable[[], Any]) -> Agent:
    """A module that gives logits and values plays as a network. One whose `forward` gives an action is a plain bot."""
    game = Game(seed=0)
    seen: Any = *game.observe(0).values(), game.seen_by(0)
    with in_scope(), forked_rng():
        try:
            NetworkAgent(name, module).assess(*seen)
            return NetworkAgent(name, module, seed, greedy)
        except Exception as error:
            with contextlib.suppress(InputError):
                PlainAgent(name, module).act(*seen)
                return PlainAgent(name, module, seed, in_scope)
            raise InputError(
                f"{name} cannot play. A network's forward takes uint8 observations (rows, 829) and boolean masks "
                f"(rows, 57), and gives logits (rows, 57) and values (rows,). It raised {describe(error)}"
            ) from error
